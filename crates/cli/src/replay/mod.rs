//! `throng run`, and the replays of `throng test`.

pub mod input;
pub mod printer;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use anyhow::{Context, Result, bail};
use throng_engine::{Engine, Fault, Message, Sink};
use throng_epl::StreamId;
use throng_formats::Summary;
use throng_model::time::next_boundary;
use throng_model::{Chunk, Time};
use throng_repo::Repository;
use throng_slicing::{Layout, Local};

use crate::args::{Input, Run};
use crate::progress::{Progress, Reading};
use crate::rules::{Planned, plan, statement_name};
use printer::Printer;

pub fn run(repository: &Repository, run: &Run) -> Result<()> {
    let planned = plan(repository, &run.planning)?;
    let counts = Arc::new(Counts::default());
    let progress = Progress::start({
        let counts = counts.clone();
        move || counts.reading()
    });
    let bar = progress.bar();
    crate::signal::exit_on_signal(move || bar.finish_and_clear())?;
    let read = streams_read(&planned);
    let mut reader = input::open(repository, &planned.plan.program, &read, &run.input, counts.bytes.clone())?;
    counts.total.store(reader.events().unwrap_or(0), Relaxed);
    let mut printer = Printer::new(&planned.plan.program, &planned.emitted, Some(progress.bar()));
    let faults = replay(&planned, run.slices, &mut reader, &mut printer, &counts.replayed);
    drop(progress);
    // An error before the first event tells of the skipped rows itself.
    if faults.is_ok() || counts.replayed.load(Relaxed) > 0 {
        input::report(reader.summary());
    }
    check_faults(&planned, &faults?)
}

/// Gives the lines that `run` would print, up to `limit` bytes, and what became of the input's rows.
pub fn capture(
    repository: &Repository,
    planned: &Planned,
    input: &Input,
    slices: Option<usize>,
    limit: usize,
) -> Result<(Vec<u8>, Summary)> {
    let program = &planned.plan.program;
    let mut reader = input::open(repository, program, &streams_read(planned), input, Arc::default())?;
    let mut printer = Printer::new(program, &planned.emitted, None).keeping(limit);
    check_faults(planned, &replay(planned, slices, &mut reader, &mut printer, &AtomicU64::default())?)?;
    Ok((printer.into_kept(), reader.summary().clone()))
}

fn streams_read(planned: &Planned) -> Vec<StreamId> {
    let read = planned.plan.running().flat_map(|(_, step)| &step.statement.sources).map(|source| source.stream);
    read.chain(planned.emitted.iter().copied()).collect()
}

fn check_faults(planned: &Planned, faults: &[Fault]) -> Result<()> {
    let describe =
        |fault: &Fault| format!("{} was stopped: {}", statement_name(&planned.rules, fault.statement), fault.cause);
    if !faults.is_empty() {
        bail!("{}", faults.iter().map(describe).collect::<Vec<_>>().join("\n"));
    }
    Ok(())
}

enum Runner {
    Whole(Box<Engine>),
    Sliced(Box<Local>),
}

/// Returns the statements that were stopped.
fn replay(
    planned: &Planned,
    slices: Option<usize>,
    chunks: impl Iterator<Item = Result<Chunk, throng_formats::Error>>,
    printer: &mut Printer,
    replayed: &AtomicU64,
) -> Result<Vec<Fault>> {
    let mut runner = None;
    // The time of the last event, unless a clock line came after it.
    let mut open_end = None;
    for chunk in chunks {
        let chunk = chunk?;
        let Some(first) = chunk.times.first().copied().or(chunk.clock) else { continue };
        let mut paced = Paced { printer, ahead: &chunk.times, replayed };
        runner.get_or_insert_with(|| Runner::new(planned, slices, first)).feed(&chunk, &mut paced);
        paced.proceeds_to(Time::MAX);
        open_end = chunk.times.last().copied().filter(|_| chunk.clock.is_none());
        printer.flush()?;
    }
    let Some(mut runner) = runner else { return Ok(Vec::new()) };
    let clock = open_end.and_then(|last| planned.plan.periods().map(|period| next_boundary(last, period)).max());
    runner.feed(&Chunk { clock, ..Chunk::default() }, printer);
    let mut faults = match runner {
        Runner::Whole(engine) => engine.faults().to_vec(),
        Runner::Sliced(local) => local.finish(printer).context("--slices")?,
    };
    faults.dedup();
    printer.flush()?;
    Ok(faults)
}

impl Runner {
    fn new(planned: &Planned, slices: Option<usize>, start: Time) -> Self {
        let plan = planned.plan.clone();
        match slices {
            None => Runner::Whole(Box::new(Engine::new(plan, start))),
            Some(count) => {
                Runner::Sliced(Box::new(Local::new(Arc::new(Layout::new(plan)), count, planned.emitted.clone(), start)))
            }
        }
    }

    fn feed(&mut self, chunk: &Chunk, sink: &mut impl Sink) {
        match self {
            Runner::Whole(engine) => engine.feed(chunk, sink),
            Runner::Sliced(local) => local.feed(chunk, sink),
        }
    }
}

/// Counts the events of a chunk as time passes them, since one chunk may take long.
struct Paced<'a, 'p> {
    printer: &'a mut Printer<'p>,
    ahead: &'a [Time],
    replayed: &'a AtomicU64,
}

impl Sink for Paced<'_, '_> {
    fn wants(&self, stream: usize) -> bool {
        self.printer.wants(stream)
    }

    fn emit(&mut self, message: &Message) {
        self.printer.emit(message);
    }

    fn proceeds_to(&mut self, time: Time) -> bool {
        let passed = self.ahead.iter().take_while(|&&at| at < time).count();
        if passed > 0 {
            self.ahead = &self.ahead[passed..];
            self.replayed.fetch_add(passed as u64, Relaxed);
        }
        self.printer.proceeds_to(time)
    }
}

#[derive(Default)]
struct Counts {
    bytes: Arc<throng_formats::Progress>,
    /// Events in the file, or 0 while it is being read and for a stream.
    total: AtomicU64,
    replayed: AtomicU64,
}

impl Counts {
    fn reading(&self) -> Reading {
        match (self.total.load(Relaxed), self.replayed.load(Relaxed), self.bytes.bytes_read()) {
            (0, 0, bytes) => (
                format!("read {} MB", bytes / 1_000_000),
                self.bytes.bytes_total().map(|total| bytes as f64 / total.max(1) as f64),
            ),
            (0, replayed, _) => (format!("replayed {replayed} events"), None),
            (total, replayed, _) => {
                (format!("replayed {replayed} of {total} events"), Some(replayed as f64 / total as f64))
            }
        }
    }
}
