use std::fmt;
use std::sync::Weak;

use crate::protocol::Claim;
use crate::shared::Shared;
use crate::{Address, Lane};

/// What a [`Bus`](crate::Bus) tells its owner.
#[derive(Debug)]
pub enum Event<S, M> {
    /// Another process's first state, or a changed one. States may be skipped, but never come out of order, and a
    /// message never overtakes a state that was announced before it was sent. A bus does not report its own state.
    State { from: Address, state: S },
    /// The peer left, was silent for [`PEER_TIMEOUT`](crate::PEER_TIMEOUT), or found this process silent. Whatever it
    /// had not received is dropped, up to the last message sent before this event was taken. If it comes back, a new
    /// `State` says so, and all lanes in both directions start afresh.
    Gone { from: Address },
    /// Each message arrives once, in order per sender and lane.
    Message { from: Address, lane: Lane, message: M, permit: Permit },
    /// At least one lane that was congested no longer is.
    Drained,
}

/// Holds one message's share of its lane's credit, and returns it to the sender when dropped.
pub struct Permit {
    pub(crate) shared: Weak<Shared>,
    pub(crate) claim: Claim,
}

impl Drop for Permit {
    fn drop(&mut self) {
        if let Some(shared) = self.shared.upgrade() {
            shared.update(|exchange| exchange.release(self.claim));
        }
    }
}

impl fmt::Debug for Permit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Permit").field(&self.claim).finish()
    }
}
