use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use throng_engine::Message;
use throng_epl::Program;
use throng_model::time::{now, until_beat};
use throng_model::{Order, Phase, Root, Time};
use throng_store::history::{Event, Shapes};
use tracing::{error, info};

use crate::folder::Part;
use crate::{Error, History, lock};

/// Stores what rules make, for a subscriber. Its thread does the writing, and ends with it.
///
/// An event's id is its time and its number among those of that time. So where a successor goes back and stores events
/// again, they are known as repeats.
pub struct Recorder {
    shared: Arc<Mutex<Shared>>,
    shapes: Shapes,
    /// The time and the phase of the last event, and how many had those.
    counted: Option<((Time, Phase), u64)>,
}

#[derive(Default)]
struct Shared {
    waiting: Vec<Event>,
    weight: usize,
    dropped: u64,
    fault: Option<String>,
    /// How many batches it has been given, and how many of those are on disk or were given up.
    given: u64,
    stored: u64,
    /// Whether somebody waits for the disk.
    is_urgent: bool,
}

impl Recorder {
    /// `host` is for the messages of those who cannot reach it.
    pub fn start(history: History, host: String) -> std::io::Result<Self> {
        let (shared, span) = (Arc::<Mutex<Shared>>::default(), tracing::Span::current());
        let own = shared.clone();
        std::thread::Builder::new()
            .name("recorder".into())
            .spawn(move || span.in_scope(|| write(&history, &host, &own)))?;
        Ok(Recorder { shared, shapes: Shapes::default(), counted: None })
    }

    /// Events come in order. Those that are input, or of streams with other `names`, are passed over.
    pub fn take(&mut self, program: &Program, names: &BTreeSet<String>, messages: &[Message]) {
        let mut events = Vec::new();
        for Message { stream, order, row } in messages {
            let schema = &program.streams[*stream].schema;
            let is_wanted = names.contains(&schema.name) && *order != Order::input(order.at, order.root);
            let Some(row) = row.as_ref().filter(|_| is_wanted) else { continue };
            let moment = (order.at, order.phase);
            let sequence = self.counted.filter(|(last, _)| *last == moment).map_or(0, |(_, count)| count);
            self.counted = Some((moment, sequence + 1));
            let origin = if order.phase == Phase::Timer { 0 } else { u64::MAX };
            events.push(self.shapes.event((order.at, Root { origin, sequence }), schema, row));
        }
        let mut shared = lock(&self.shared);
        if shared.weight > MAX_WAITING_WEIGHT {
            shared.dropped += events.len() as u64;
        } else if !events.is_empty() {
            shared.weight += events.iter().map(Event::weight).sum::<usize>();
            shared.given += 1;
            shared.waiting.append(&mut events);
        }
    }

    /// Ends once all that it has taken so far is on disk, unless the disk fails or keeps it waiting.
    pub fn stored(&self) -> impl Future<Output = ()> + Send + use<> {
        let (shared, given) = (self.shared.clone(), lock(&self.shared).given);
        let is_done = move || {
            let mut shared = lock(&shared);
            shared.is_urgent = shared.stored < given && shared.fault.is_none();
            !shared.is_urgent
        };
        async move {
            let deadline = Instant::now() + LONGEST_WAIT;
            while !is_done() && Instant::now() < deadline {
                tokio::time::sleep(GLANCE).await;
            }
        }
    }

    /// How many events it had no room for, and why it cannot write at present.
    pub fn trouble(&self) -> (u64, Option<String>) {
        let shared = lock(&self.shared);
        (shared.dropped, shared.fault.clone())
    }
}

fn write(history: &History, host: &str, shared: &Arc<Mutex<Shared>>) {
    let (mut last, mut declared) = (Instant::now(), HashMap::<String, Instant>::new());
    loop {
        let is_idle = lock(shared).waiting.is_empty();
        std::thread::sleep(if is_idle { until_beat(IDLE_GLANCE) } else { GLANCE });
        let (is_last, mut state) = (Arc::strong_count(shared) == 1, lock(shared));
        if !is_last && (!state.is_urgent && last.elapsed() < PERIOD || history.folder.is_held()) {
            continue;
        }
        let (events, given, weight) = (std::mem::take(&mut state.waiting), state.given, state.weight);
        (last, state.is_urgent) = (Instant::now(), false);
        drop(state);
        let stored = store(history, &events);
        let mut state = lock(shared);
        match &stored {
            Ok(()) => (state.stored, state.weight) = (given, state.weight - weight),
            Err(_) => drop(state.waiting.splice(..0, events.iter().cloned())),
        }
        drop(state);
        let outcome = stored.and_then(|()| {
            declared.retain(|_, since| since.elapsed() < DECLARED_FOR / 2);
            if events.iter().any(|event| !declared.contains_key(event.kind())) {
                history.declare(Part::Derived, host, now() + DECLARED_FOR.as_millis() as Time)?;
                declared.extend(events.iter().map(|event| (event.kind().to_owned(), Instant::now())));
            }
            Ok(())
        });
        let fault = outcome.err().map(|error| format!("cannot store results as history: {error}"));
        match (std::mem::replace(&mut lock(shared).fault, fault.clone()), fault) {
            (None, Some(fault)) => error!("{fault}"),
            (Some(_), None) => info!("stores results as history again"),
            _ => {}
        }
        if is_last {
            return;
        }
    }
}

fn store(history: &History, events: &[Event]) -> Result<(), Error> {
    let (shelf, keep) = (history.folder.shelf(Part::Derived), &history.folder.keep);
    if events.is_empty() && !shelf.index()?.packs.iter().any(|pack| pack.stored < keep.since(&pack.kind, now())) {
        return Ok(());
    }
    let mut revision = shelf.revise()?;
    revision.add(events.iter().cloned())?;
    revision.expire(keep, now());
    revision.commit()?;
    while revision.merge(keep)? {
        revision.commit()?;
    }
    Ok(())
}

/// A result can be read from history within this.
const PERIOD: Duration = Duration::from_secs(1);
const GLANCE: Duration = Duration::from_millis(25);
const IDLE_GLANCE: Duration = Duration::from_millis(250);

/// Checkpoints wait for it.
const LONGEST_WAIT: Duration = Duration::from_secs(1);

/// It fills only while the disk fails, or a backup holds the shelf.
const MAX_WAITING_WEIGHT: usize = 256 << 20;

/// How far ahead the checkpoint store is told that this folder gets results.
const DECLARED_FOR: Duration = Duration::from_secs(600);
