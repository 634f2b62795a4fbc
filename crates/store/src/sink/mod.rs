//! Gives streams to databases and other destinations, and keeps their events while those are away.

mod batch;
mod destination;
mod ids;
mod layout;
mod spool;
mod state;
mod table;
mod worker;

pub use destination::{Destination, Event, Failure, Writer, Written};
pub(crate) use layout::{Kind, Layout, Record};
pub use spool::Spool;
pub(crate) use table::Inserter;
pub use table::Table;

use std::io;
use std::sync::Arc;
use std::thread::{Builder, JoinHandle};
use std::time::Duration;

use throng_model::{Order, Row, Schema};

use batch::{Batch, weigh};
use ids::Ids;
use state::{Shared, State, Successor};
use worker::Worker;

/// Gives one stream to one destination, from a thread of its own that keeps trying while that is away.
pub struct Sink {
    schema: Arc<Schema>,
    ids: Ids,
    /// The last event that an earlier process put in the spool.
    spooled: Option<Order>,
    shared: Arc<Shared>,
    filler: Option<JoinHandle<()>>,
    max_waiting_bytes: usize,
}

/// What became of the events. Each is in just one of the first five counts.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub stored: u64,
    /// The destination or the spool had them already.
    pub repeats: u64,
    pub waiting: u64,
    /// The destination would not take them, as for a constraint.
    pub refused: u64,
    /// They came while too many were waiting, or were damaged in the spool.
    pub dropped: u64,
    /// Events in which a NUL became U+FFFD.
    pub altered: u64,
    pub spool_bytes: u64,
    /// Why the last of the refused was.
    pub refusal: Option<String>,
    /// Why nothing can be stored at present.
    pub fault: Option<String>,
}

impl Sink {
    /// It does not wait for the destination. Without a spool, which comes with its limit in bytes, events wait in memory.
    pub fn start(
        destination: Arc<dyn Destination>,
        schema: Arc<Schema>,
        spool: Option<(Spool, u64)>,
    ) -> io::Result<Self> {
        let ([taken, done], max_spool) = spool.as_ref().map_or(([0, 0], 0), |(spool, max)| (spool.counts, *max));
        let shared =
            Arc::new(Shared::new(State { taken, saved: taken, done, marked: done, max_spool, ..State::default() }));
        let (ids, max_waiting_bytes) = (Ids::new(&schema.name), MAX_WAITING_BYTES);
        let mut sink = Sink { schema, ids, spooled: None, shared: shared.clone(), filler: None, max_waiting_bytes };
        let mut drain = None;
        if let Some((spool, _)) = spool {
            let shared = shared.clone();
            (drain, sink.spooled) = (Some(spool.drain), spool.last);
            sink.filler = Some(Builder::new().spawn(move || spool.filler.work(&shared))?);
        }
        let worker = Worker::new(destination, sink.schema.clone(), drain);
        Builder::new().spawn(move || worker.work(&shared))?;
        Ok(sink)
    }

    /// For the events that follow. If the old destination is away, those that wait go to the new one too.
    pub fn redirect(&mut self, destination: Arc<dyn Destination>, schema: Arc<Schema>, max_spool: u64) {
        if schema.name != self.schema.name {
            self.ids = Ids::new(&schema.name);
        }
        self.schema = schema.clone();
        self.shared.update(|state| {
            let from = state.successor.as_ref().map_or(state.taken, |skipped| skipped.from);
            (state.successor, state.max_spool) = (Some(Successor { from, destination, schema }), max_spool);
        });
    }

    /// Waits for the first attempt to reach the destination, and says why it failed.
    pub fn opened(&self) -> Result<(), String> {
        let state = self.shared.wait(None, |state| state.opened || state.tally.fault.is_some());
        state.tally.fault.clone().map_or(Ok(()), Err)
    }

    /// Never waits. Events must come in order.
    pub fn offer(&mut self, order: &Order, row: &Row) {
        let event = Event { id: self.ids.next(order.at, row), at: order.at, row: row.clone() };
        let (bytes, mut state) = (weigh(&event), self.shared.lock());
        if self.spooled.as_ref().is_some_and(|last| order <= last) {
            state.tally.repeats += 1;
            return;
        } else if state.bytes > self.max_waiting_bytes {
            state.tally.dropped += 1;
            return;
        }
        let (first, order) = (state.taken, order.clone());
        match state.queue.back_mut().filter(|batch| !batch.is_full() && Arc::ptr_eq(&batch.schema, &self.schema)) {
            Some(batch) => {
                (batch.order, batch.bytes) = (order, batch.bytes + bytes);
                batch.events.push(event);
            }
            None => {
                state.queue.push_back(Batch { schema: self.schema.clone(), first, events: vec![event], order, bytes });
                self.shared.notify();
            }
        }
        (state.taken, state.bytes) = (first + 1, state.bytes + bytes);
    }

    /// How many events it has taken, and how many of them a kill would not lose.
    pub fn progress(&self) -> (u64, u64) {
        let state = self.shared.lock();
        (state.taken, state.saved.max(state.done))
    }

    /// For a caller that can wait, so that nothing is dropped. False if nothing was stored for `patience`.
    pub fn make_room(&self, patience: Duration) -> bool {
        self.drain(patience, |state| state.bytes <= AMPLE_BYTES)
    }

    /// Waits until no event does. False if nothing was stored for `patience`.
    pub fn flush(&self, patience: Duration) -> bool {
        self.drain(patience, |state| state.done == state.taken)
    }

    /// Like `flush`, but it waits for `limit` in all, and only for the spool if the destination is away.
    pub fn settle(&self, limit: Duration) {
        let is_kept = |state: &State| state.tally.fault.is_some() && state.saved == state.taken;
        drop(self.shared.wait(Some(limit), |state| state.done == state.taken || is_kept(state)));
    }

    fn drain(&self, patience: Duration, is_enough: impl Fn(&State) -> bool) -> bool {
        loop {
            let before = match self.shared.lock() {
                state if is_enough(&state) => return true,
                state => state.done,
            };
            let state = self.shared.wait(Some(patience), |state| state.done > before || is_enough(state));
            if state.done == before {
                return is_enough(&state);
            }
        }
    }

    pub fn tally(&self) -> Tally {
        let state = self.shared.lock();
        let faults = [state.spool_fault.clone(), state.tally.fault.clone()].into_iter().flatten();
        let fault = faults.reduce(|first, second| format!("{first}; {second}"));
        Tally { waiting: state.taken - state.done, fault, ..state.tally.clone() }
    }
}

impl Drop for Sink {
    /// The spool is free again afterwards.
    fn drop(&mut self) {
        self.shared.update(|state| state.closed = true);
        self.filler.take().map(JoinHandle::join);
    }
}

/// What waits in memory while there is no spool or no room in it: about a million events of ten fields.
const MAX_WAITING_BYTES: usize = 256 << 20;

/// Enough to keep the destination busy.
const AMPLE_BYTES: usize = 16 << 20;

#[cfg(test)]
mod tests;
