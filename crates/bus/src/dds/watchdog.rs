//! Keeps the bus's thread out of a deadlock in rustdds.
//!
//! Making a reader or writer waits for a write lock on the discovery database. If the discovery thread holds that lock
//! for reading while its queue to the event loop is full, and the event loop wants it too, all three wait for ever. It
//! takes a storm of discovery, such as dozens of processes that start at once.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use rustdds::dds::{CreateError, CreateResult};

/// Runs `create` on another thread, and gives up on it after `patience`.
pub(super) fn within<T: Send + 'static>(
    patience: Duration,
    create: impl FnOnce() -> CreateResult<T> + Send + 'static,
) -> CreateResult<T> {
    let (sender, receiver) = mpsc::channel();
    thread::Builder::new().spawn(move || drop(sender.send(create())))?;
    receiver
        .recv_timeout(patience)
        .unwrap_or_else(|_| Err(CreateError::Internal { reason: format!("rustdds did not answer in {patience:?}") }))
}

/// Drops something whose drop may never return.
pub(super) fn abandon<T: Send + 'static>(value: T) {
    if let Err(error) = thread::Builder::new().spawn(move || drop(value)) {
        tracing::warn!("cannot start a thread to close a DDS participant: {error}");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_that_hangs_is_an_error() {
        let (_held, never) = mpsc::channel::<()>();
        assert!(within(Duration::from_millis(10), move || Ok(never.recv())).is_err());
        assert_eq!(within(Duration::from_secs(30), || Ok(7)).unwrap(), 7);
    }
}
