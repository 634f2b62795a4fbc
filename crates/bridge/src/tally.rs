use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use throng_slicing::wire::BridgeState;

/// What the bridge's task has to tell the gateway, which announces it.
#[derive(Default)]
pub struct Tally {
    state: Mutex<BridgeState>,
    logged: Mutex<Option<Instant>>,
}

impl Tally {
    pub fn lock(&self) -> MutexGuard<'_, BridgeState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The other program hears nothing of its mistakes, so this is where its author finds them.
    pub fn complain(&self, mut complaint: String) {
        complaint.truncate(complaint.floor_char_boundary(MAX_COMPLAINT_BYTES));
        let (mut state, mut logged) = (self.lock(), self.logged.lock().unwrap_or_else(PoisonError::into_inner));
        if state.complaint != complaint && logged.is_none_or(|logged| logged.elapsed() >= LOG_PAUSE) {
            tracing::warn!("DDS programs: {complaint}");
            *logged = Some(Instant::now());
        }
        state.complaint = complaint;
    }
}

/// Other programs choose parts of it, and it is announced twice a second.
const MAX_COMPLAINT_BYTES: usize = 400;

/// A flood of bad samples must not become a flood of lines.
const LOG_PAUSE: Duration = Duration::from_secs(10);
