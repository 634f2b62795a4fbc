use std::sync::Arc;

use throng_engine::{Engine, Fault, Plan, Sink};
use throng_epl::StreamId;
use throng_model::{Chunk, Row, Table, Time, Value};

use crate::{Layout, Local, TooManyResults};

/// Runs a plan in one thread, from the first time of its input.
pub struct Replay {
    plan: Arc<Plan>,
    tables: Vec<(StreamId, Row)>,
    slices: Option<usize>,
    wanted: Vec<StreamId>,
    runner: Option<Runner>,
    /// The time of the last event, unless a clock came after it.
    open_end: Option<Time>,
}

enum Runner {
    Whole(Box<Engine>),
    Sliced(Box<Local>),
}

impl Replay {
    /// `tables` are the rows of its reference tables. With `slices`, it goes through the real routing, and gives the
    /// streams that are `wanted`.
    pub fn new(plan: Arc<Plan>, tables: Vec<(StreamId, Row)>, slices: Option<usize>, wanted: Vec<StreamId>) -> Self {
        Replay { plan, tables, slices, wanted, runner: None, open_end: None }
    }

    pub fn feed(&mut self, chunk: &Chunk, sink: &mut impl Sink) {
        let Some(first) = chunk.times.first().copied().or(chunk.clock) else { return };
        let runner = self.runner.take().unwrap_or_else(|| self.start(first, sink));
        self.runner.insert(runner).feed(chunk, sink);
        self.open_end = chunk.times.last().copied().filter(|_| chunk.clock.is_none());
    }

    /// The statements that have been stopped so far.
    pub fn faults(&self) -> Vec<Fault> {
        match &self.runner {
            None => Vec::new(),
            Some(Runner::Whole(engine)) => engine.faults().to_vec(),
            Some(Runner::Sliced(local)) => local.faults().cloned().collect(),
        }
    }

    /// Unless the input ended with a clock, that moves on to the next boundary of each periodic output. Returns the
    /// statements that were stopped.
    pub fn finish(self, sink: &mut impl Sink) -> Result<Vec<Fault>, TooManyResults> {
        let Some(mut runner) = self.runner else { return Ok(Vec::new()) };
        let clock = self.open_end.and_then(|last| self.plan.boundaries_after(last).max());
        runner.feed(&Chunk { clock, ..Chunk::default() }, sink);
        let mut faults = match runner {
            Runner::Whole(engine) => engine.faults().to_vec(),
            Runner::Sliced(local) => local.finish(sink)?,
        };
        faults.dedup();
        Ok(faults)
    }

    /// The one version of each table comes before all other input.
    fn start(&mut self, at: Time, sink: &mut impl Sink) -> Runner {
        let (plan, wanted) = (self.plan.clone(), std::mem::take(&mut self.wanted));
        let mut versions = Chunk { tables: vec![Table::new(1); plan.program.streams.len()], ..Chunk::default() };
        for (stream, rows) in self.tables.drain(..) {
            versions.times.push(at);
            versions.types.push(stream as u32);
            versions.tables[stream].push(&[Value::Row(rows)]);
        }
        let mut runner = match self.slices {
            None => Runner::Whole(Box::new(Engine::new(plan, at))),
            Some(count) => Runner::Sliced(Box::new(Local::new(Arc::new(Layout::new(plan)), count, wanted, at))),
        };
        runner.feed(&versions, sink);
        runner
    }
}

impl Runner {
    fn feed(&mut self, chunk: &Chunk, sink: &mut impl Sink) {
        match self {
            Runner::Whole(engine) => engine.feed(chunk, sink),
            Runner::Sliced(local) => local.feed(chunk, sink),
        }
    }
}
