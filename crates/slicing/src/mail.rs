use std::collections::{BTreeMap, VecDeque};

use throng_engine::Message;

use crate::wire::{Batch, MemberId};

/// Batches that wait until their lane has room.
#[derive(Default)]
pub struct Mail {
    lanes: BTreeMap<Lane, Queue>,
}

/// A receiver, and one of the lanes to it.
pub type Lane = (MemberId, u32);

#[derive(Default)]
struct Queue {
    batches: VecDeque<(Batch, usize)>,
    bytes: usize,
}

impl Mail {
    pub(crate) fn post(&mut self, lane: Lane, batch: Batch) {
        let bytes = size_of::<Batch>() + batch.messages.iter().map(Message::weight).sum::<usize>();
        let queue = self.lanes.entry(lane).or_default();
        queue.bytes += bytes;
        queue.batches.push_back((batch, bytes));
    }

    /// In bytes.
    pub(crate) fn waiting(&self, lane: Lane) -> usize {
        self.lanes.get(&lane).map_or(0, |queue| queue.bytes)
    }

    /// The next batch for a lane that is not congested.
    pub fn next(&mut self, congested: impl Fn(Lane) -> bool) -> Option<(Lane, Batch)> {
        let (&lane, queue) = self.lanes.iter_mut().find(|(lane, queue)| queue.bytes > 0 && !congested(**lane))?;
        let (batch, bytes) = queue.batches.pop_front()?;
        queue.bytes -= bytes;
        Some((lane, batch))
    }

    pub(crate) fn forget(&mut self, member: MemberId) {
        self.lanes.retain(|(to, _), _| *to != member);
    }
}
