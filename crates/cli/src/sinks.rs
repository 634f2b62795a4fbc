//! The sinks of a repository, for `run` and for `throng sink`.

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use throng_engine::Message;
use throng_epl::{Program, StreamId};
use throng_model::Schema;
use throng_repo::{Outlet, Repository};
use throng_store::sink::{self as store, Destination, Spool, Table, Tally, Writer};

use crate::tables::database;
use crate::terminal::{counted, described, harmless, note};

#[derive(Default)]
pub struct Sinks(pub Vec<Sink>);

pub struct Sink {
    pub name: String,
    pub stream: StreamId,
    pub store: store::Sink,
}

/// A destination that this host or this build cannot make, and why. It counts as down, so that the other sinks go on
/// and its own events are kept.
struct Unusable(String);

/// All of them, as a deployment must feed each.
pub fn all(repository: &Repository, program: &Program) -> Result<Vec<throng_repo::Sink>> {
    Ok(repository.sinks(program).into_iter().map(|(_, sink)| sink).collect::<Result<_, _>>()?)
}

/// Those whose streams these rules have, of which there must be some.
pub fn fed(repository: &Repository, program: &Program) -> Result<Vec<throng_repo::Sink>> {
    let (fed, idle): (Vec<_>, Vec<_>) = repository.sinks(program).into_iter().partition(|(_, sink)| sink.is_ok());
    if fed.is_empty() {
        all(repository, program)?;
        bail!("--sinks: throng.toml has no section [sinks.NAME]");
    }
    idle.iter().for_each(|(name, _)| note!("note: these rules do not have the stream of the sink {name}"));
    Ok(fed.into_iter().filter_map(|(_, sink)| sink.ok()).collect())
}

/// All that can be checked without their secrets.
pub fn check(sinks: &[throng_repo::Sink]) -> Result<()> {
    let check = |sink: &throng_repo::Sink| {
        throng_connectors::sink::destination(&sink.outlet).map(drop).with_context(|| format!("[sinks.{}]", sink.name))
    };
    sinks.iter().try_for_each(check)
}

impl Sink {
    /// Without a spool, events wait in memory.
    pub fn start(
        repository: &Repository,
        program: &Program,
        wanted: &throng_repo::Sink,
        spool: Option<Spool>,
    ) -> Result<Self> {
        let (schema, spool) =
            (program.streams[wanted.stream].schema.clone(), spool.map(|spool| (spool, wanted.max_spool)));
        let store = store::Sink::start(destination(repository, wanted, &schema), schema, spool)?;
        Ok(Sink { name: wanted.name.clone(), stream: wanted.stream, store })
    }

    pub fn redirect(&mut self, repository: &Repository, program: &Program, wanted: &throng_repo::Sink) {
        let schema = program.streams[wanted.stream].schema.clone();
        self.store.redirect(destination(repository, wanted, &schema), schema, wanted.max_spool);
    }

    pub fn offer(&mut self, message: &Message) {
        if let Some(row) = message.row.as_ref().filter(|_| message.stream == self.stream) {
            self.store.offer(&message.order, row);
        }
    }
}

impl Sinks {
    /// Does not wait for the destinations.
    pub fn start(repository: &Repository, program: &Program, sinks: &[throng_repo::Sink]) -> Result<Self> {
        Ok(Sinks(sinks.iter().map(|sink| Sink::start(repository, program, sink, None)).collect::<Result<_>>()?))
    }

    /// Waits until each has reached its destination, or one has failed to.
    pub fn opened(&self) -> Result<()> {
        let opened = |sink: &Sink| sink.store.opened().map_err(|why| anyhow!("the sink {}: {why}", sink.name));
        self.0.iter().try_for_each(opened)
    }

    pub fn streams(&self) -> impl Iterator<Item = StreamId> {
        self.0.iter().map(|sink| sink.stream)
    }

    pub fn wants(&self, stream: StreamId) -> bool {
        self.streams().any(|stored| stored == stream)
    }

    /// Never waits.
    pub fn offer(&mut self, message: &Message) {
        self.0.iter_mut().for_each(|sink| sink.offer(message));
    }

    /// Waits for the destinations to catch up. False if one has stopped taking events.
    pub fn make_room(&self) -> bool {
        self.0.iter().all(|sink| sink.store.make_room(PATIENCE))
    }

    /// Waits for the last events of a replay, and tells what became of all. `has_waited` says that `make_room`
    /// has failed.
    pub fn finish(&self, has_waited: bool) -> Result<()> {
        let mut faults = Vec::new();
        for Sink { name, store, .. } in &self.0 {
            store.flush(if has_waited && !store.make_room(Duration::ZERO) { Duration::ZERO } else { PATIENCE });
            let tally = store.tally();
            note!("sink {name}: {}", describe(&tally));
            if tally.waiting > 0 {
                let why = tally.fault.unwrap_or_else(|| "it gets no answer".to_owned());
                faults.push(format!("the sink {name} gave up: {why}; another run gives the events the same ids"));
            } else if let Some(why) = tally.refusal {
                faults.push(format!("the destination of the sink {name} refused some events: {}", harmless(&why)));
            }
        }
        if faults.is_empty() { Ok(()) } else { bail!("{}", faults.join("\n")) }
    }
}

fn destination(repository: &Repository, sink: &throng_repo::Sink, schema: &Arc<Schema>) -> Arc<dyn Destination> {
    let make = || -> Result<Arc<dyn Destination>> {
        match &sink.outlet {
            Outlet::Table { storage, table } => {
                Ok(Arc::new(Table::new(database(storage, &repository.path(Path::new("")))?, table, schema)?))
            }
            other => throng_connectors::sink::destination(other)?.context("it has no destination"),
        }
    };
    make().unwrap_or_else(|error| Arc::new(Unusable(described(&error))))
}

impl Destination for Unusable {
    fn open(&self, _: &Arc<Schema>) -> Result<Box<dyn Writer>, String> {
        Err(self.0.clone())
    }
}

impl fmt::Display for Unusable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("its settings")
    }
}

pub fn describe(tally: &Tally) -> String {
    let others = [
        (tally.repeats, "were there already"),
        (tally.refused, "were refused"),
        (tally.waiting + tally.dropped, "were not stored"),
        (tally.altered, "had a NUL, which became U+FFFD"),
    ];
    let others = others.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("; {count} {what}"));
    format!("stored {}{}", counted(tally.stored as usize, "event"), others.collect::<String>())
}

/// How long a replay waits for a destination that takes nothing: time for a restart or a failover.
const PATIENCE: Duration = Duration::from_secs(60);
