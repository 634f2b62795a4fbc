//! The thread that gives a sink's events to its destination.

use std::sync::Arc;
use std::time::{Duration, Instant};

use throng_model::Schema;

use super::spool::Drain;
use super::{Batch, Destination, Failure, Shared, Written};

pub(super) struct Worker {
    destination: Arc<dyn Destination>,
    /// Of the events under way, or else of the last.
    schema: Arc<Schema>,
    /// Without one, it takes the events from memory.
    spool: Option<Drain>,
    /// The batch under way, and how many of its events have been dealt with.
    batch: Option<(Batch, usize)>,
    /// After a refusal: the count of events among which the bad one is, and how many to write at once until then.
    suspects: Option<(u64, usize)>,
    last_mark: Instant,
    delay: Duration,
}

impl Worker {
    pub fn new(destination: Arc<dyn Destination>, schema: Arc<Schema>, spool: Option<Drain>) -> Self {
        let (batch, suspects, last_mark) = (None, None, Instant::now());
        Worker { destination, schema, spool, batch, suspects, last_mark, delay: FIRST_RETRY }
    }

    pub fn work(mut self, shared: &Shared) {
        while !shared.lock().closed {
            let (why, asked) = match self.serve(shared) {
                Ok(()) => continue,
                Err(Failure::Busy(why, wait)) => (why, wait.min(LONGEST_ASKED_WAIT)),
                Err(Failure::Away(why) | Failure::Refused(why)) => (why, Duration::ZERO),
            };
            self.mark(shared);
            shared.update(|state| state.tally.fault = Some(format!("{}: {why}", self.destination)));
            let mut state = shared.wait(Some(self.delay.max(asked)), |state| state.closed || state.successor.is_some());
            self.delay = LAST_RETRY.min(self.delay * 2);
            // A wrong address is mended so, and what waited for it must not stay behind.
            if let Some(successor) = state.successor.take() {
                (self.destination, self.schema, self.delay) = (successor.destination, successor.schema, FIRST_RETRY);
            }
        }
    }

    /// Uses one connection until it fails, another is needed, or the sink is closed.
    fn serve(&mut self, shared: &Shared) -> Result<(), Failure> {
        self.schema = self.batch.as_ref().map_or(&self.schema, |(batch, _)| &batch.schema).clone();
        let mut writer = self.destination.open(&self.schema).map_err(Failure::Away)?;
        shared.update(|state| {
            state.opened = true;
            state.tally.fault.take_if(|_| self.batch.is_none());
        });
        while let Some((done, most)) = self.prepare(shared)? {
            let Some((batch, begun)) = &mut self.batch else { continue };
            if batch.schema != self.schema {
                break;
            }
            let part = &batch.events[*begun..][..most.min(batch.events.len() - *begun)];
            let outcome = match writer.write(part) {
                Ok(written) => Ok(written),
                Err(Failure::Refused(why)) if part.len() == 1 => Err(why),
                // Halving finds the bad ones, and lets the others through.
                Err(Failure::Refused(_)) => {
                    self.suspects = Some((done + part.len() as u64, part.len() / 2));
                    continue;
                }
                Err(away) => return Err(away),
            };
            (*begun, self.delay) = (*begun + part.len(), FIRST_RETRY);
            let count = part.len() as u64;
            self.batch.take_if(|(batch, begun)| *begun == batch.events.len());
            if self.batch.is_none() || self.last_mark.elapsed() > MARK_EVERY {
                self.mark_at(shared, done + count);
            }
            shared.update(|state| {
                let tally = &mut state.tally;
                match outcome {
                    Ok(Written { repeats, altered }) => {
                        (tally.stored, tally.repeats) = (tally.stored + count - repeats, tally.repeats + repeats);
                        tally.altered += altered;
                    }
                    Err(why) => (tally.refused, tally.refusal) = (tally.refused + 1, Some(why)),
                }
                (state.done, tally.fault) = (done + count, None);
            });
        }
        Ok(())
    }

    /// Waits for events. Gives how many have been dealt with, and how many the next write may have. None if the sink
    /// is closed, or has another destination now.
    fn prepare(&mut self, shared: &Shared) -> Result<Option<(u64, usize)>, Failure> {
        let is_spooled = self.spool.is_some();
        let mut state = shared.wait(None, |state| {
            let has_more = state.done < if is_spooled { state.saved } else { state.taken };
            state.closed || has_more || state.successor.as_ref().is_some_and(|next| next.from <= state.done)
        });
        let (mut done, saved) = (state.done, state.saved);
        if let Some(successor) = state.successor.take_if(|next| next.from <= done) {
            (self.destination, self.schema) = (successor.destination, successor.schema);
            return Ok(None);
        } else if state.closed {
            return Ok(None);
        }
        let until = state.successor.as_ref().map_or(u64::MAX, |next| next.from);
        match &mut self.spool {
            _ if self.batch.is_some() => {}
            None => self.batch = state.pop().map(|batch| (batch, 0)),
            Some(spool) => {
                drop(state);
                let batch = spool.next(done, saved).map_err(|error| Failure::Away(error.to_string()))?;
                let lost = batch.as_ref().map_or(saved, |batch| batch.first) - done;
                done += lost;
                shared.update(|state| (state.done, state.tally.dropped) = (done, state.tally.dropped + lost));
                self.batch = batch.map(|batch| (batch, 0));
            }
        }
        self.suspects.take_if(|(end, _)| *end <= done);
        let most = self.suspects.map_or(usize::MAX, |(_, most)| most).min(self.destination.most());
        Ok(Some((done, most.min(usize::try_from(until.saturating_sub(done)).unwrap_or(usize::MAX)).max(1))))
    }

    fn mark(&mut self, shared: &Shared) {
        let done = shared.lock().done;
        self.mark_at(shared, done);
    }

    /// If it fails, the spool fills up, which tells of the trouble with the disk.
    fn mark_at(&mut self, shared: &Shared, done: u64) {
        self.last_mark = Instant::now();
        let is_new = shared.lock().marked < done;
        if self.spool.as_ref().is_some_and(|spool| is_new && spool.mark(done).is_ok()) {
            shared.update(|state| state.marked = done);
        }
    }
}

/// What was written since the last mark is repeated after a kill, and each mark waits for the disk.
const MARK_EVERY: Duration = Duration::from_millis(200);

const FIRST_RETRY: Duration = Duration::from_millis(100);
const LAST_RETRY: Duration = Duration::from_secs(5);

/// A server that asks for more is more likely wrong than busy.
const LONGEST_ASKED_WAIT: Duration = Duration::from_secs(600);
