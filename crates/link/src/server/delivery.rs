use std::sync::Arc;

use tokio::sync::oneshot;

use crate::wire::Frame;
use crate::{Event, Hello, Verdict};

/// Consecutive events of one client: at least one.
///
/// Dropping it unacknowledged closes the connection, and the client sends the events again.
#[derive(Debug)]
pub struct Delivery {
    pub client: Arc<Hello>,
    pub first_sequence: u64,
    pub events: Vec<Event>,
    /// Kept apart, as the gateway may take the events out.
    count: usize,
    reply: oneshot::Sender<Vec<u8>>,
}

/// The frames that acknowledge a delivery, once the gateway has judged it.
pub(super) type Reply = oneshot::Receiver<Vec<u8>>;

impl Delivery {
    pub(super) fn new(client: Arc<Hello>, first_sequence: u64, events: Vec<Event>) -> (Delivery, Reply) {
        let (reply, receiver) = oneshot::channel();
        (Delivery { client, first_sequence, count: events.len(), events, reply }, receiver)
    }

    /// Gives one verdict for each event that was delivered; any other number acknowledges nothing. Never blocks, and
    /// works on any thread. Deliveries may be acknowledged in any order, and the client hears of them in its own.
    pub fn acknowledge(self, verdicts: Vec<Verdict>) {
        if verdicts.len() != self.count {
            tracing::error!(events = self.count, verdicts = verdicts.len(), "a delivery needs one verdict per event");
            return;
        }
        // If the connection is gone, the client will ask again.
        self.reply.send(Frame::encode_acks(self.first_sequence, &verdicts)).ok();
    }
}
