//! What a sink and its threads have in common.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use throng_model::Schema;

use super::{Batch, Destination, Tally};

pub(super) struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
pub(super) struct State {
    /// What is only in memory, and not yet under way.
    pub queue: VecDeque<Batch>,
    pub bytes: usize,
    /// These count events since the spool began: all, those on disk, those dealt with, and those known on disk to be so.
    pub taken: u64,
    pub saved: u64,
    pub done: u64,
    pub marked: u64,
    pub max_spool: u64,
    pub tally: Tally,
    pub spool_fault: Option<String>,
    pub successor: Option<Successor>,
    /// Whether the destination has been reached.
    pub opened: bool,
    pub closed: bool,
}

/// The destination for the events after the count `from`.
pub(super) struct Successor {
    pub from: u64,
    pub destination: Arc<dyn Destination>,
    pub schema: Arc<Schema>,
}

impl Shared {
    pub fn new(state: State) -> Self {
        Shared { state: Mutex::new(state), changed: Condvar::new() }
    }

    pub fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn notify(&self) {
        self.changed.notify_all();
    }

    pub fn update(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.lock());
        self.notify();
    }

    pub fn wait(&self, limit: Option<Duration>, until: impl Fn(&State) -> bool) -> MutexGuard<'_, State> {
        let waited =
            self.changed.wait_timeout_while(self.lock(), limit.unwrap_or(Duration::MAX), |state| !until(state));
        waited.unwrap_or_else(PoisonError::into_inner).0
    }
}

impl State {
    pub fn pop(&mut self) -> Option<Batch> {
        self.queue.pop_front().inspect(|batch| self.bytes -= batch.bytes)
    }
}
