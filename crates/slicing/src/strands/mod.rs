//! Replays on several threads, where one key divides all the rules.

mod merge;

use std::sync::{Arc, Mutex};

use foldhash::quality::FixedState;
use rayon::{ThreadPool, ThreadPoolBuilder};
use throng_engine::eval::{Env, Key, hash_key, key_column};
use throng_engine::plan::Method;
use throng_engine::{At, Engine, Fault, Holder, Plan, Sink};
use throng_epl::{Expr, StreamId};
use throng_model::{Chunk, Table, Time, parallel};

use crate::keys::{self, Keys};
use crate::units::Unit;
use merge::{Outflow, Spares, connect, merge};

/// Engines that each run the whole plan for a share of the keys. Nothing passes between them, and their results are
/// merged into the one order.
pub struct Strands {
    strands: Vec<Strand>,
    /// Each strand stays with one of them, and so its state in one cache.
    threads: ThreadPool,
    keys: Keys,
    spares: Spares,
    /// The number of the next event. None has 0, which is the origin of a frontier.
    next: u64,
}

/// Being aligned, and made on its own thread, it shares no cache line with what another writes.
#[repr(align(128))]
struct Strand {
    engine: Engine,
    /// By stream.
    wanted: Vec<bool>,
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
        let (keys, threads) = (common_keys(plan)?, ThreadPoolBuilder::new().num_threads(threads).build().ok()?);
        let strands = threads.broadcast(|_| Strand {
            engine: Engine::for_strand(plan.clone(), start),
            wanted: (0..plan.program.streams.len()).map(|stream| wanted.contains(&stream)).collect(),
        });
        Some(Strands { strands, threads, keys, spares: Spares::default(), next: 1 })
    }

    pub fn faults(&self) -> impl Iterator<Item = &Fault> {
        self.strands.iter().flat_map(|strand| strand.engine.faults())
    }

    pub fn feed(&mut self, chunk: &Chunk, sink: &mut impl Sink) {
        let (count, first, spares) = (self.strands.len(), self.next, &self.spares);
        let of_stream = |(stream, table)| Some(owners(self.keys.get(&Holder::Stream(stream))?, table, count));
        let owners = self.threads.install(|| Vec::from_iter(chunk.tables.iter().enumerate().map(of_stream)));
        self.next += chunk.times.len() as u64;
        let task = |strand| {
            let (sender, inflow) = connect();
            (Mutex::new(Some((strand, sender))), inflow)
        };
        let (tasks, inflows): (Vec<_>, _) = self.strands.iter_mut().map(task).unzip();
        self.threads.in_place_scope(|scope| {
            scope.spawn_broadcast(|_, thread| {
                let task: Option<(&mut Strand, _)> = tasks[thread.index()].lock().ok().and_then(|mut task| task.take());
                let Some((Strand { engine, wanted }, sender)) = task else { return };
                // All take a stream that has no key, and the first speaks for it.
                let strand = thread.index();
                let owns = |stream: StreamId, row: usize| {
                    owners[stream].as_ref().is_none_or(|owners| usize::from(owners[row]) == strand)
                };
                let is_muted = |number| strand > 0 && owners[chunk.types[(number - first) as usize] as usize].is_none();
                let mut outflow = Outflow::new(wanted, is_muted, sender, spares);
                engine.feed_share(chunk, first, owns, &mut outflow);
                outflow.finish();
            });
            merge(inflows, spares, sink);
        });
    }
}

/// For each row, the strand of its key.
fn owners(key: &[Expr], table: &Table, strands: usize) -> Vec<u8> {
    let (hasher, rows) = (FixedState::default(), 0..table.rows());
    let owner = |code: u64| (((code >> 32) * strands as u64) >> 32) as u8;
    if let Some(ids) = key_column(key, table) {
        return parallel::map(rows, |row| owner(hash_key(&hasher, &ids[row..=row])));
    }
    parallel::map(rows, |row| owner(hash_key(&hasher, Env::new(&At(table, row), 0).key_in(key, &mut Key::new()))))
}

/// More than one reader of input and one merge can keep busy.
pub const MAX_THREADS: usize = 64;
