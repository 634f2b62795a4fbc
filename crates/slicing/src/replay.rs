use std::sync::Arc;

use throng_engine::{Engine, Fault, Plan, Sink};
use throng_epl::StreamId;
use throng_model::{Chunk, Row, Table, Time, Value};

use crate::strands::Strands;
use crate::{Layout, Local, TooManyResults};

/// Runs a plan in one process, from the first time of its input.
pub struct Replay {
    plan: Arc<Plan>,
    tables: Vec<(StreamId, Row)>,
    spread: Spread,
    wanted: Vec<StreamId>,
    runner: Option<Runner>,
    /// The time of the last event, unless a clock came after it.
    open_end: Option<Time>,
}

/// How the work is divided. No result depends on it.
#[derive(Clone, Copy)]
pub enum Spread {
    Whole,
    /// Through the real routing, with each stage cut into this many.
    Slices(usize),
    /// Among this many, if the rules have a common key.
    Threads(usize),
}

enum Runner {
    Whole(Box<Engine>),
    Sliced(Box<Local>),
    Stranded(Strands),
}

impl Replay {
    /// `tables` are the rows of its reference tables. If it is spread, it gives only the streams that are `wanted`.
    pub fn new(plan: Arc<Plan>, tables: Vec<(StreamId, Row)>, spread: Spread, wanted: Vec<StreamId>) -> Self {
        Replay { plan, tables, spread, wanted, runner: None, open_end: None }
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
            Some(Runner::Stranded(strands)) => strands.faults().cloned().collect(),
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
            Runner::Stranded(strands) => strands.faults().cloned().collect(),
        };
        faults.sort_by_key(|fault| fault.statement);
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
        let mut runner = match self.spread {
            Spread::Slices(count) => {
                Runner::Sliced(Box::new(Local::new(Arc::new(Layout::new(plan)), count, wanted, at)))
            }
            Spread::Threads(count @ 2..) if let Some(strands) = Strands::new(&plan, count, &wanted, at) => {
                Runner::Stranded(strands)
            }
            _ => Runner::Whole(Box::new(Engine::new(plan, at))),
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
            Runner::Stranded(strands) => strands.feed(chunk, sink),
        }
    }
}
