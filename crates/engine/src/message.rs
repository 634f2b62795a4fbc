use serde::{Deserialize, Serialize};
use throng_epl::StreamId;
use throng_model::{Order, Row, Time, Value};

/// An event, or with no row the end of one firing of its stream.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub stream: StreamId,
    pub order: Order,
    pub row: Option<Row>,
}

/// Where results go, in order.
pub trait Sink {
    /// Asked afresh for each row, so a sink can stop a long firing.
    fn wants(&self, stream: StreamId) -> bool;
    fn emit(&mut self, message: &Message);

    /// Tells the sink how far the run has come. If it says no, the run is abandoned.
    fn proceeds_to(&mut self, _time: Time) -> bool {
        true
    }
}

impl Message {
    /// Roughly the bytes that it takes, in memory or on the wire.
    pub fn weight(&self) -> usize {
        ENVELOPE_BYTES + self.row.as_deref().unwrap_or_default().iter().map(Value::weight).sum::<usize>()
    }
}

/// The order key and the framing.
const ENVELOPE_BYTES: usize = 96;
