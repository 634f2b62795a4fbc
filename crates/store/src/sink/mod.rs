mod ids;
mod layout;
mod worker;

pub(crate) use layout::{Kind, Layout, Record};
pub(crate) use worker::{Failure, Writer};

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use throng_model::{Schema, Time, Value};

use crate::{Database, Error};
use ids::Ids;

/// Stores one stream in one table, from a thread of its own that keeps trying while the database is away.
pub struct Sink {
    layout: Arc<Layout>,
    ids: Ids,
    shared: Arc<Shared>,
    max_waiting_bytes: usize,
}

/// What became of the events. Each is in just one of the first five counts.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub stored: u64,
    /// The table had them already.
    pub repeats: u64,
    pub waiting: u64,
    /// The database would not take them, as for a constraint.
    pub refused: u64,
    /// They came while too many were waiting.
    pub dropped: u64,
    /// Events in which a NUL became U+FFFD.
    pub altered: u64,
    /// Why the last of the refused was.
    pub refusal: Option<String>,
    /// Why nothing can be stored at present.
    pub fault: Option<String>,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    queue: VecDeque<Record>,
    /// Of the queue and of the batch under way.
    bytes: usize,
    tally: Tally,
    /// Whether the table has been found or made.
    opened: bool,
    closed: bool,
}

impl Sink {
    /// Fails only for names that the database cannot have. It does not wait for the database.
    pub fn start(database: Database, table: &str, schema: Arc<Schema>) -> Result<Self, Error> {
        let (ids, shared) = (Ids::new(&schema.name), Arc::new(Shared::default()));
        let layout = Arc::new(Layout::new(&database, table, schema)?);
        let (for_worker, with_worker) = (layout.clone(), shared.clone());
        std::thread::Builder::new().spawn(move || worker::work(&database, &for_worker, &with_worker))?;
        Ok(Sink { layout, ids, shared, max_waiting_bytes: MAX_WAITING_BYTES })
    }

    /// Waits for the first attempt to reach the table, and says why it failed.
    pub fn opened(&self) -> Result<(), String> {
        let state = self.shared.wait(None, |state| state.opened || state.tally.fault.is_some());
        state.tally.fault.clone().map_or(Ok(()), Err)
    }

    /// Never waits. Events must come in order.
    pub fn offer(&mut self, at: Time, row: &[Value]) {
        let mut altered = false;
        let record = self.layout.record(&self.ids.next(at, row), at, row, &mut altered);
        let mut state = self.shared.lock();
        if state.bytes > self.max_waiting_bytes {
            state.tally.dropped += 1;
            return;
        }
        state.bytes += weigh(&record);
        state.tally.waiting += 1;
        state.tally.altered += u64::from(altered);
        state.queue.push_back(record);
        if state.queue.len() == 1 {
            self.shared.changed.notify_all();
        }
    }

    /// For a caller that can wait, so that nothing is dropped. False if nothing was stored for `patience`.
    pub fn make_room(&self, patience: Duration) -> bool {
        self.drain_to(AMPLE_BYTES, patience)
    }

    /// Waits until no event does. False if nothing was stored for `patience`.
    pub fn flush(&self, patience: Duration) -> bool {
        self.drain_to(0, patience)
    }

    fn drain_to(&self, bytes: usize, patience: Duration) -> bool {
        loop {
            let before = self.shared.lock().bytes;
            if before <= bytes {
                return true;
            } else if self.shared.wait(Some(patience), |state| state.bytes < before).bytes >= before {
                return false;
            }
        }
    }

    pub fn tally(&self) -> Tally {
        self.shared.lock().tally.clone()
    }
}

impl Drop for Sink {
    fn drop(&mut self) {
        self.shared.update(|state| state.closed = true);
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn update(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.lock());
        self.changed.notify_all();
    }

    fn wait(&self, limit: Option<Duration>, until: impl Fn(&State) -> bool) -> MutexGuard<'_, State> {
        let waited =
            self.changed.wait_timeout_while(self.lock(), limit.unwrap_or(Duration::MAX), |state| !until(state));
        waited.unwrap_or_else(PoisonError::into_inner).0
    }
}

fn weigh(record: &Record) -> usize {
    record.iter().map(|value| size_of::<Value>() + if let Value::Text(text) = value { text.len() } else { 0 }).sum()
}

/// What waits in memory while the database is away: about a million events of ten fields.
const MAX_WAITING_BYTES: usize = 256 << 20;

/// Enough to keep the database busy.
const AMPLE_BYTES: usize = 16 << 20;

#[cfg(test)]
mod tests {
    use throng_model::Type;

    use super::*;

    #[test]
    fn events_wait_for_the_database_up_to_a_limit_and_are_counted_past_it() {
        let folder = tempfile::tempdir().unwrap();
        let obstacle = folder.path().join("in the way");
        std::fs::write(&obstacle, "").unwrap();
        let schema = Arc::new(Schema::new("A", [("text", Type::String)]));
        let mut sink = Sink::start(Database::Sqlite(obstacle.join("a.db")), "a", schema).unwrap();
        assert!(sink.opened().is_err());
        sink.max_waiting_bytes = 2_500;
        (0..10).for_each(|at| sink.offer(at, &["x".repeat(1_000).as_str().into()]));
        assert!(!sink.flush(Duration::from_millis(10)));
        assert_eq!((sink.tally().waiting, sink.tally().dropped), (3, 7));

        std::fs::remove_file(&obstacle).unwrap();
        assert!(sink.flush(Duration::from_secs(60)));
        assert_eq!(sink.tally(), Tally { stored: 3, dropped: 7, ..Tally::default() });
    }
}
