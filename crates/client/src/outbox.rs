use std::collections::VecDeque;

use throng_link::{Ack, Batch, EncodedEvent, Verdict, WireError};
use tokio::sync::oneshot;
use tokio::time::Instant;

use crate::Receipt;

/// The events that have no verdict yet, and how far the present connection has got with them.
#[derive(Debug, Default)]
pub(crate) struct Outbox {
    /// The sequence number of the first entry.
    first: u64,
    entries: VecDeque<(EncodedEvent, oneshot::Sender<Verdict>)>,
    /// For each batch under way, the sequence number after its last event.
    batch_ends: VecDeque<u64>,
    /// Since when the gateway has owed a verdict and given none.
    owed_since: Option<Instant>,
}

impl Outbox {
    pub fn starting_at(first: u64) -> Self {
        Outbox { first, ..Outbox::default() }
    }

    pub fn push(&mut self, event: EncodedEvent) -> Receipt {
        let (sender, verdict) = oneshot::channel();
        let sequence = self.next_sequence();
        self.entries.push_back((event, sender));
        Receipt { sequence, verdict }
    }

    /// What to send now, if anything.
    pub fn next_batch(&mut self, now: Instant) -> Option<Batch> {
        if self.batch_ends.len() >= MAX_BATCHES_UNDER_WAY {
            return None;
        }
        let start = self.first_unsent();
        let batch = Batch::new(start, self.entries.range((start - self.first) as usize..).map(|(event, _)| event))?;
        self.batch_ends.push_back(start + batch.count() as u64);
        self.owed_since.get_or_insert(now);
        Some(batch)
    }

    /// Hands the verdicts to their receipts, and tells how many events have left.
    pub fn acknowledge(&mut self, ack: Ack, now: Instant) -> Result<usize, WireError> {
        let count = ack.verdicts.len();
        if ack.first_sequence != self.first {
            return Err(WireError::OutOfSequence { expected: self.first, found: ack.first_sequence });
        }
        if self.first + count as u64 > self.first_unsent() {
            return Err(WireError::NeverSent);
        }
        for ((_, receipt), verdict) in self.entries.drain(..count).zip(ack.verdicts) {
            // The application is free to drop a receipt.
            receipt.send(verdict).ok();
        }
        self.first += count as u64;
        self.batch_ends.retain(|&end| end > self.first);
        self.owed_since = (!self.batch_ends.is_empty()).then_some(now);
        Ok(count)
    }

    /// The connection is gone, so all must be sent again.
    pub fn rewind(&mut self) {
        self.batch_ends.clear();
        self.owed_since = None;
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn first_unacknowledged(&self) -> u64 {
        self.first
    }

    pub fn next_sequence(&self) -> u64 {
        self.first + self.entries.len() as u64
    }

    pub fn owed_since(&self) -> Option<Instant> {
        self.owed_since
    }

    fn first_unsent(&self) -> u64 {
        self.batch_ends.back().copied().unwrap_or(self.first)
    }
}

/// Enough to keep a link busy. Further events wait for a verdict, and then leave together.
const MAX_BATCHES_UNDER_WAY: usize = 8;

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use throng_link::Event;

    use super::*;

    fn push(outbox: &mut Outbox) -> Receipt {
        outbox.push(EncodedEvent::new(&Event { kind: "T".into(), time: 0, fields: vec![] }).unwrap())
    }

    fn ack(first_sequence: u64, count: usize) -> Ack {
        Ack { first_sequence, verdicts: vec![Verdict::OnTime; count] }
    }

    #[test]
    fn events_gather_while_many_batches_are_under_way() {
        let (mut outbox, now) = (Outbox::default(), Instant::now());
        for sequence in 0..MAX_BATCHES_UNDER_WAY + 5 {
            assert_eq!(push(&mut outbox).sequence(), sequence as u64);
            assert_eq!(outbox.next_batch(now).is_some(), sequence < MAX_BATCHES_UNDER_WAY);
        }
        assert_eq!(outbox.acknowledge(ack(0, 1), now), Ok(1));
        assert_eq!(outbox.next_batch(now).unwrap().count(), 5);
        outbox.rewind();
        assert_eq!(outbox.next_batch(now).unwrap().count(), MAX_BATCHES_UNDER_WAY + 4);
    }

    #[test]
    fn a_wrong_acknowledgement_removes_nothing() {
        let (mut outbox, now) = (Outbox::default(), Instant::now());
        push(&mut outbox);
        outbox.next_batch(now);
        push(&mut outbox);
        assert_eq!(outbox.acknowledge(ack(1, 1), now), Err(WireError::OutOfSequence { expected: 0, found: 1 }));
        assert_eq!(outbox.acknowledge(ack(0, 2), now), Err(WireError::NeverSent));
        assert_eq!(outbox.len(), 2);
    }

    #[test]
    fn only_a_verdict_restarts_the_wait_for_one() {
        let (mut outbox, start) = (Outbox::default(), Instant::now());
        let at = |seconds| start + Duration::from_secs(seconds);
        for second in [1, 2] {
            push(&mut outbox);
            outbox.next_batch(at(second));
        }
        assert_eq!(outbox.owed_since(), Some(at(1)));
        outbox.acknowledge(ack(0, 1), at(3)).unwrap();
        assert_eq!(outbox.owed_since(), Some(at(3)));
        outbox.acknowledge(ack(1, 1), at(4)).unwrap();
        assert_eq!(outbox.owed_since(), None);
    }
}
