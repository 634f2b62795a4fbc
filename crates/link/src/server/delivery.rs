use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};

use crate::{EncodedEvent, Event, Grant, Hello, Verdict, WireError};

/// Consecutive events of one client: at least one.
///
/// Dropping it unacknowledged closes the connection, and the client sends the events again.
#[derive(Debug)]
pub struct Delivery {
    pub caller: Arc<Caller>,
    pub first_sequence: u64,
    pub events: Vec<Brought>,
    /// Kept apart, as the gateway may take the events out.
    count: usize,
    reply: oneshot::Sender<Vec<Verdict>>,
}

/// An event, or why one that came by another protocol is beyond the limits of this one.
pub type Brought = Result<EncodedEvent, WireError>;

/// Who sends.
#[derive(Debug)]
pub struct Caller {
    pub hello: Hello,
    /// None where no token is needed, and all is allowed.
    pub grant: Option<Grant>,
    /// Unique in a deployment, or 0 for a way in that has no connections.
    pub connection: u64,
}

/// The way into a server's queue of deliveries, for its connections and for other protocols.
#[derive(Clone, Debug)]
pub struct Intake {
    pub(super) queue: mpsc::UnboundedSender<(Delivery, OwnedSemaphorePermit)>,
    /// Bounds the queue, in bytes. It is fair, so that a busy client cannot starve the rest.
    pub(super) room: Arc<Semaphore>,
    /// By `Fault`.
    pub(super) faults: Arc<[AtomicU64; 3]>,
}

/// What the server's counters count, on any way in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    RefusedConnection,
    Malformed,
    Unauthorized,
}

pub(super) type Reply = oneshot::Receiver<Vec<Verdict>>;

impl Delivery {
    /// Gives one verdict for each event that was delivered; any other number acknowledges nothing. Never blocks, and
    /// works on any thread. Deliveries may be acknowledged in any order, and the client hears of them in its own.
    pub fn acknowledge(self, verdicts: Vec<Verdict>) {
        if verdicts.len() != self.count {
            tracing::error!(events = self.count, verdicts = verdicts.len(), "a delivery needs one verdict per event");
            return;
        }
        // If the connection is gone, the client will ask again.
        self.reply.send(verdicts).ok();
    }
}

impl Intake {
    /// Waits for room, and then for the verdicts. None if the gateway could not take the events. `bytes` is their size
    /// as they came.
    pub async fn submit(&self, caller: Caller, first: u64, events: &[Event], bytes: usize) -> Option<Vec<Verdict>> {
        let events = events.iter().map(EncodedEvent::new).collect();
        self.push(self.reserve(bytes).await?, Arc::new(caller), first, events).await.ok()
    }

    pub fn count(&self, fault: Fault) {
        self.faults[fault as usize].fetch_add(1, Relaxed);
    }

    pub(super) fn counted(&self, fault: Fault) -> u64 {
        self.faults[fault as usize].load(Relaxed)
    }

    pub(super) async fn reserve(&self, bytes: usize) -> Option<OwnedSemaphorePermit> {
        self.room.clone().acquire_many_owned(bytes.clamp(MIN_COST, MAX_QUEUED_BYTES) as u32).await.ok()
    }

    /// If the queue has closed, the reply fails.
    pub(super) fn push(
        &self,
        room: OwnedSemaphorePermit,
        caller: Arc<Caller>,
        first_sequence: u64,
        events: Vec<Brought>,
    ) -> Reply {
        let (reply, receiver) = oneshot::channel();
        self.queue.send((Delivery { caller, first_sequence, count: events.len(), events, reply }, room)).ok();
        receiver
    }
}

/// Of frames that wait for the gateway: a report from each of 16,000 nodes. Beyond it, connections are not read, and
/// QUIC's flow control slows their clients.
pub(super) const MAX_QUEUED_BYTES: usize = 4 * 1024 * 1024;

/// What even the smallest delivery takes in memory.
pub(super) const MIN_COST: usize = 256;
