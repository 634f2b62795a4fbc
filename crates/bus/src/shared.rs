use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::task::Wake;
use std::thread::Thread;

use tokio::sync::Notify;

use crate::Address;
use crate::protocol::Exchange;

/// What the bus's owner, its permits and its thread have in common.
pub(crate) struct Shared {
    exchange: Mutex<Exchange>,
    /// Wakes the owner when there is an event.
    pub arrivals: Notify,
    pub worker: OnceLock<Thread>,
    pub leaving: AtomicBool,
}

impl Shared {
    pub fn new(address: Address, state: bytes::Bytes, sample_bytes: usize) -> Self {
        Self {
            exchange: Mutex::new(Exchange::new(address, state, sample_bytes)),
            arrivals: Notify::new(),
            worker: OnceLock::new(),
            leaving: AtomicBool::new(false),
        }
    }

    /// For looking, and for taking events. Changes go through [`Self::update`].
    pub fn lock(&self) -> MutexGuard<'_, Exchange> {
        // Permits take the lock as they are dropped, where a second panic would abort the process.
        self.exchange.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Makes a change, and wakes whoever has work because of it.
    pub fn update<T>(&self, change: impl FnOnce(&mut Exchange) -> T) -> T {
        let mut exchange = self.lock();
        let had_notices = exchange.has_notices();
        let result = change(&mut exchange);
        let (first_notice, wants_poll) = (!had_notices && exchange.has_notices(), exchange.wants_poll());
        drop(exchange);
        if first_notice {
            self.arrivals.notify_one();
        }
        if wants_poll {
            self.wake_worker();
        }
        result
    }

    pub fn wake_worker(&self) {
        if let Some(worker) = self.worker.get() {
            worker.unpark();
        }
    }
}

impl Wake for Shared {
    fn wake(self: Arc<Self>) {
        self.wake_worker();
    }
}
