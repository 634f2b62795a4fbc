use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64};

use tokio::sync::watch;

use crate::{Asking, Conditions, Tokens};

/// How a caller steers and watches a simulation.
#[derive(Clone, Debug, Default)]
pub struct Control {
    pub stop: Stop,
    pub progress: Arc<Progress>,
    /// Whether to keep the events that were on time.
    pub record: bool,
    pub tokens: Tokens,
    pub conditions: Conditions,
    pub asking: Option<Asking>,
}

/// Ends a simulation early: it stops sending, waits briefly for acknowledgements, and returns its outcome.
#[derive(Clone, Debug, Default)]
pub struct Stop(watch::Sender<bool>);

/// Counts that rise while a simulation runs.
#[derive(Debug, Default)]
pub struct Progress {
    /// The nodes that have made their first connection.
    pub connected: AtomicU64,
    pub sent: AtomicU64,
    pub acked: AtomicU64,
    pub reporting: AtomicBool,
}

impl Stop {
    /// Works from any thread, and before the simulation starts too.
    pub fn stop(&self) {
        self.0.send_replace(true);
    }

    pub(crate) async fn stopped(&self) {
        self.0.subscribe().wait_for(|stopped| *stopped).await.ok();
    }
}
