//! The thread behind a sink.

use std::time::Duration;

use super::{Layout, Record, Shared, weigh};
use crate::postgres::PostgresWriter;
use crate::sqlite::SqliteWriter;
use crate::{Database, Error};

pub(crate) trait Writer {
    /// Stores all or none. Says how many were new.
    fn insert(&mut self, records: &[Record]) -> Result<u64, Failure>;
}

pub(crate) enum Failure {
    /// One of the records will never be taken.
    Row(Error),
    /// The same may work later.
    Database(Error),
}

pub(super) fn work(database: &Database, layout: &Layout, shared: &Shared) {
    // The batch under way, in the parts that are still to be stored, the next one last.
    let mut parts = Vec::new();
    let mut delay = FIRST_RETRY;
    while let Err(error) = serve(database, layout, shared, &mut parts, &mut delay) {
        shared.update(|state| state.tally.fault = Some(format!("{database}: {error}")));
        if shared.wait(Some(delay), |state| state.closed).closed {
            return;
        }
        delay = LAST_RETRY.min(delay * 2);
    }
}

/// Uses one connection until it fails or the sink is closed.
fn serve(
    database: &Database,
    layout: &Layout,
    shared: &Shared,
    parts: &mut Vec<Vec<Record>>,
    delay: &mut Duration,
) -> Result<(), Error> {
    let mut writer: Box<dyn Writer> = match database {
        Database::Sqlite(path) => Box::new(SqliteWriter::open(path, layout)?),
        Database::Postgres(server) => Box::new(PostgresWriter::open(server, layout)?),
    };
    shared.update(|state| {
        state.opened = true;
        state.tally.fault.take_if(|_| parts.is_empty());
    });
    while let Some(mut part) = parts.pop().or_else(|| next_batch(shared)) {
        let outcome = match writer.insert(&part) {
            Ok(stored) => Ok(stored),
            Err(Failure::Row(error)) if part.len() == 1 => Err(error),
            // Halving finds the bad ones, and lets the others through.
            Err(Failure::Row(_)) => {
                parts.extend([part.split_off(part.len() / 2), part]);
                continue;
            }
            Err(Failure::Database(error)) => {
                parts.push(part);
                return Err(error);
            }
        };
        *delay = FIRST_RETRY;
        shared.update(|state| {
            let (tally, count) = (&mut state.tally, part.len() as u64);
            match outcome {
                Ok(stored) => (tally.stored, tally.repeats) = (tally.stored + stored, tally.repeats + count - stored),
                Err(error) => (tally.refused, tally.refusal) = (tally.refused + 1, Some(error.to_string())),
            }
            (tally.waiting, tally.fault) = (tally.waiting - count, None);
            state.bytes -= part.iter().map(weigh).sum::<usize>();
        });
    }
    Ok(())
}

/// Whatever came while the last batch was written. None once the sink is closed.
fn next_batch(shared: &Shared) -> Option<Vec<Record>> {
    let mut state = shared.wait(None, |state| state.closed || !state.queue.is_empty());
    let (mut batch, mut bytes) = (Vec::new(), 0);
    while let Some(record) = state.queue.pop_front_if(|_| bytes < BATCH_BYTES) {
        bytes += weigh(&record);
        batch.push(record);
    }
    (!state.closed).then_some(batch)
}

/// Some thousands of events, which make the cost of a commit small.
const BATCH_BYTES: usize = 1 << 20;

const FIRST_RETRY: Duration = Duration::from_millis(100);
const LAST_RETRY: Duration = Duration::from_secs(5);
