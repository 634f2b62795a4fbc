//! Replays on several threads, where one key divides all the rules.

use std::collections::VecDeque;
use std::hash::BuildHasher;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, Mutex};

use foldhash::quality::FixedState;
use rayon::{ThreadPool, ThreadPoolBuilder};
use throng_engine::eval::{Env, Fields};
use throng_engine::plan::Method;
use throng_engine::{At, Engine, Fault, Holder, Message, Plan, Sink};
use throng_epl::{Expr, StreamId};
use throng_model::{Chunk, Order, Phase, Row, Table, Time, Value, parallel};

use crate::keys::{self, Keys};
use crate::units::Unit;

/// Engines that each run the whole plan for a share of the keys. Nothing passes between them, and their results are
/// merged into the one order.
pub struct Strands {
    engines: Vec<Engine>,
    /// Each engine stays with one of them, and so its state in one cache.
    threads: ThreadPool,
    keys: Keys,
    /// By stream.
    wanted: Vec<bool>,
    /// The number of the next event. None has 0, which is the origin of a frontier.
    next: u64,
}

/// Which strand takes each event of a chunk.
struct Deal<'a> {
    chunk: &'a Chunk,
    first: u64,
    /// By stream and row. All take a stream that has no key.
    owners: Vec<Option<Vec<u8>>>,
}

/// A strand's results, on their way to the merge.
struct Outflow<'a> {
    wanted: &'a [bool],
    /// The numbers of the events for which another strand speaks, in order.
    muted: Vec<u64>,
    batch: Results,
    /// The events and timers since the last batch.
    steps: usize,
    /// None once the run is abandoned.
    merge: Option<SyncSender<Results>>,
}

/// They have no rows, as those would be made on one thread and freed on another.
struct Results {
    /// Each with the number of its fields, if it is an event.
    heads: VecDeque<(StreamId, Order, Option<usize>)>,
    fields: VecDeque<Value>,
    /// No later result is before this.
    through: Time,
}

pub fn has_common_key(plan: &Plan) -> bool {
    common_keys(plan).is_some()
}

/// A sweep has its own way to use all cores.
fn common_keys(plan: &Plan) -> Option<Keys> {
    let (unit, sweeps) = (Unit::whole(plan), plan.running().any(|(_, step)| matches!(step.method, Method::Sweep(_))));
    (!sweeps && !unit.members.is_empty()).then(|| keys::divide(plan, &unit, &unit.internal(plan)).ok())?
}

impl Strands {
    pub fn new(plan: &Arc<Plan>, threads: usize, wanted: &[StreamId], start: Time) -> Option<Self> {
        Some(Strands {
            keys: common_keys(plan)?,
            threads: ThreadPoolBuilder::new().num_threads(threads).build().ok()?,
            engines: (0..threads).map(|_| Engine::for_strand(plan.clone(), start)).collect(),
            wanted: (0..plan.program.streams.len()).map(|stream| wanted.contains(&stream)).collect(),
            next: 1,
        })
    }

    pub fn faults(&self) -> impl Iterator<Item = &Fault> {
        self.engines.iter().flat_map(Engine::faults)
    }

    pub fn feed(&mut self, chunk: &Chunk, sink: &mut impl Sink) {
        let (count, keys, wanted) = (self.engines.len(), &self.keys, &self.wanted[..]);
        let owners = |(stream, table): (StreamId, &Table)| {
            let key = keys.get(&Holder::Stream(stream))?;
            Some(parallel::map(0..table.rows(), |row| owner(key, &At(table, row), count)))
        };
        let owners = self.threads.install(|| chunk.tables.iter().enumerate().map(owners).collect());
        let deal = Deal { chunk, first: self.next, owners };
        self.next += chunk.times.len() as u64;
        let connect = |engine| {
            let (sender, receiver) = sync_channel(BATCHES_AHEAD);
            (Mutex::new(Some((engine, sender))), (Results::NONE, receiver))
        };
        let (tasks, inflows): (Vec<_>, _) = self.engines.iter_mut().map(connect).unzip();
        self.threads.in_place_scope(|scope| {
            scope.spawn_broadcast(|_, thread| {
                let task: Option<(&mut Engine, _)> = tasks[thread.index()].lock().ok().and_then(|mut task| task.take());
                let Some((engine, sender)) = task else { return };
                let (share, numbers, muted) = deal.share(thread.index() as u8);
                let mut outflow = Outflow { wanted, muted, batch: Results::NONE, steps: 0, merge: Some(sender) };
                engine.feed_share(&share, &numbers, &mut outflow);
                outflow.flush();
            });
            merge(inflows, sink);
        });
    }
}

#[inline]
fn owner(key: &[Expr], event: &At, strands: usize) -> u8 {
    let hasher = FixedState::default();
    let hash = |part: &Expr| {
        let stored = if let Expr::Field { field, .. } = part { event.stored(0, *field) } else { None };
        stored.map_or_else(|| hasher.hash_one(Env::new(event, 0).value(part)), |value| hasher.hash_one(value))
    };
    let code = key.iter().fold(0_u64, |code, part| code.rotate_left(21) ^ hash(part));
    (((code >> 32) * strands as u64) >> 32) as u8
}

impl Deal<'_> {
    /// A strand's events and their numbers, and the numbers of those for which the first strand speaks instead.
    fn share(&self, strand: u8) -> (Chunk, Vec<u64>, Vec<u64>) {
        let Chunk { times, types, tables, clock } = self.chunk;
        let mut share = Chunk { clock: clock.or(times.last().copied()), ..Chunk::default() };
        // Every event is written, and then kept or overwritten: which it is cannot be guessed.
        let (mut places, mut kept, mut muted) = (vec![0; times.len()], 0, Vec::new());
        let mut rows = Vec::from_iter(tables.iter().map(|table| (0, 0, vec![0; table.rows()])));
        for (place, &stream) in types.iter().enumerate() {
            let ((row, count, own), owners) = (&mut rows[stream as usize], &self.owners[stream as usize]);
            let is_own = usize::from(owners.as_ref().is_none_or(|owners| owners[*row] == strand));
            if owners.is_none() && strand > 0 {
                muted.push(self.first + place as u64);
            }
            (places[kept], own[*count]) = (place, *row);
            (kept, *count, *row) = (kept + is_own, *count + is_own, *row + 1);
        }
        places.truncate(kept);
        share.times = places.iter().map(|&place| times[place]).collect();
        share.types = places.iter().map(|&place| types[place]).collect();
        let numbers = places.iter().map(|&place| self.first + place as u64).collect();
        for (table, (_, count, own)) in tables.iter().zip(rows) {
            let mut part = Table::new(table.columns.len());
            part.extend_from(table, own[..count].iter().copied());
            share.tables.push(part);
        }
        (share, numbers, muted)
    }
}

impl Results {
    const NONE: Results = Results { heads: VecDeque::new(), fields: VecDeque::new(), through: Time::MIN };

    /// Of the next result, or the earliest that it can have.
    #[inline]
    fn time(&self) -> Time {
        self.heads.front().map_or(self.through, |(_, order, _)| order.at)
    }
}

impl Outflow<'_> {
    fn flush(&mut self) {
        let room = Results {
            heads: VecDeque::with_capacity(self.batch.heads.len()),
            fields: VecDeque::with_capacity(self.batch.fields.len()),
            through: self.batch.through,
        };
        let batch = std::mem::replace(&mut self.batch, room);
        self.steps = 0;
        self.merge.take_if(|merge| merge.send(batch).is_err());
    }
}

impl Sink for Outflow<'_> {
    fn wants(&self, stream: StreamId) -> bool {
        self.wanted[stream] && self.merge.is_some()
    }

    fn emit(&mut self, message: &Message) {
        if message.order.phase == Phase::Timer || self.muted.binary_search(&message.order.root.origin).is_err() {
            self.batch.heads.push_back((message.stream, message.order.clone(), message.row.as_deref().map(<[_]>::len)));
            self.batch.fields.extend(message.row.as_deref().unwrap_or_default().iter().cloned());
        }
        if self.batch.heads.len() >= BATCH_RESULTS {
            self.flush();
        }
    }

    fn proceeds_to(&mut self, time: Time) -> bool {
        (self.batch.through, self.steps) = (time, self.steps + 1);
        if self.steps >= BATCH_STEPS {
            self.flush();
        }
        self.merge.is_some()
    }
}

/// What several strands give with one order is one result.
fn merge(mut inflows: Vec<(Results, Receiver<Results>)>, sink: &mut impl Sink) {
    let (mut clock, mut spare) = (Time::MIN, None);
    loop {
        let Some(time) = inflows.iter().map(|(ready, _)| ready.time()).min() else { return };
        if std::mem::replace(&mut clock, time) < time && !sink.proceeds_to(time) {
            return;
        }
        if let Some(place) = inflows.iter().position(|(ready, _)| ready.heads.is_empty() && ready.through == time) {
            match inflows[place].1.recv() {
                Ok(batch) => inflows[place].0 = batch,
                Err(_) => drop(inflows.remove(place)),
            }
            continue;
        }
        let ready = inflows.iter_mut().map(|(ready, _)| ready).filter(|ready| !ready.heads.is_empty());
        let Some(Results { heads, fields, .. }) = ready.min_by(|a, b| a.heads[0].1.cmp(&b.heads[0].1)) else { return };
        let Some((stream, order, count)) = heads.pop_front() else { return };
        let row = count.map(|count| Row::reusing(spare.take(), count, |_| fields.pop_front().unwrap_or_default()));
        for (Results { heads, fields, .. }, _) in inflows.iter_mut().filter(|_| order.phase == Phase::Timer) {
            if let Some((.., Some(count))) = heads.pop_front_if(|(_, other, _)| *other == order) {
                fields.drain(..count);
            }
        }
        let message = Message { stream, order, row };
        if sink.wants(stream) {
            sink.emit(&message);
        }
        spare = message.row;
    }
}

/// More than one reader of input and one merge can keep busy.
pub const MAX_THREADS: usize = 64;

/// A strand waits for the merge once it is this many batches ahead.
const BATCHES_AHEAD: usize = 64;

const BATCH_RESULTS: usize = 4_096;

/// A strand that gives nothing must still tell how far it is, and hear if the run is abandoned.
const BATCH_STEPS: usize = 8_192;
