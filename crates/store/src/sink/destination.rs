use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use throng_model::{Row, Schema, Time};

/// Where a sink's events go. `Display` names it for messages, and shows no secret.
///
/// Its calls and those of its writers come from the sink's own thread. They may block, but not for ever.
pub trait Destination: Display + Send + Sync {
    fn open(&self, schema: &Arc<Schema>) -> Result<Box<dyn Writer>, String>;

    /// How many events one write may have.
    fn most(&self) -> usize {
        usize::MAX
    }
}

/// One connection. It is dropped when the destination is away.
pub trait Writer {
    /// After a failure the same events come again, so any that did get through are repeated.
    fn write(&mut self, events: &[Event]) -> Result<Written, Failure>;
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Event {
    pub id: String,
    pub at: Time,
    pub row: Row,
}

/// Counts some of the events of a write.
#[derive(Clone, Copy, Debug, Default)]
pub struct Written {
    /// The destination had them already.
    pub repeats: u64,
    pub altered: u64,
}

#[derive(Debug)]
pub enum Failure {
    /// One of the events will never be taken.
    Refused(String),
    /// The same may work later.
    Away(String),
    /// Likewise, and the destination has said when.
    Busy(String, Duration),
}
