//! `throng run`, and the replays of `throng test`.

pub mod input;
pub mod printer;

mod destination;
mod output;
mod report;
mod saver;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use anyhow::{Context, Result, bail};
use throng_engine::{Engine, Fault, Message, Sink};
use throng_epl::StreamId;
use throng_formats::Summary;
use throng_model::{Chunk, Table, Time, Value};
use throng_repo::Repository;
use throng_slicing::{Layout, Local};

use crate::args::{Input, Run};
use crate::progress::{Progress, Reading};
use crate::rules::{Planned, load, statement_name};
use crate::sinks::{self, Sinks};
use crate::tables::{Contents, Tables};
use crate::terminal::note;
use output::Output;
use printer::Printer;
use report::ReportFile;
use saver::Saver;

pub fn run(repository: &Repository, run: &Run) -> Result<()> {
    let mut tables = Tables::new(repository);
    let rules = load(&mut tables, &run.planning.choice)?;
    let sinks = if run.sinks { sinks::fed(repository, &rules.program)? } else { Vec::new() };
    let stored: Vec<_> = sinks.iter().map(|sink| sink.stream).collect();
    let planned = Planned::new(rules, &run.planning.emit, &stored, !run.planning.no_optimize)?;
    let tables = tables.for_replay(&planned)?;
    tables.iter().flat_map(|table| &table.notes).for_each(|line| note!("{line}"));
    let counts = Arc::new(Counts::default());
    let progress = Progress::start({
        let counts = counts.clone();
        move || counts.reading()
    });
    let saver = Saver::new(run, &planned, progress.bar())?;
    let page = ReportFile::new(run, &planned)?;
    let page_draft = page.as_ref().and_then(|page| page.file.draft());
    let (bar, discard) = (progress.bar(), saver.as_ref().map(Saver::discarder));
    crate::signal::exit_on_signal(move || {
        bar.finish_and_clear();
        discard.into_iter().for_each(|discard| discard());
        drop(page_draft.map(std::fs::remove_file));
    })?;
    let read = [streams_read(&planned), stored].concat();
    let mut reader = input::open(repository, &planned.plan.program, &read, &run.input, counts.bytes.clone())?;
    counts.total.store(reader.events().unwrap_or(0), Relaxed);
    let printed = if saver.is_some() { &[][..] } else { &planned.emitted };
    let printer = Printer::new(&planned.plan.program, printed, Some(progress.bar()));
    let mut output = Output::new(printer, Sinks::start(repository, &planned.plan.program, &sinks)?);
    (output.saver, output.page) = (saver, page);
    output.sinks.opened()?;
    let faults = replay(&planned, &tables, run.slices, &mut reader, &mut output, &counts.replayed);
    drop(progress);
    // An error before the first event tells of the skipped rows itself.
    if faults.is_ok() || counts.replayed.load(Relaxed) > 0 {
        input::report(reader.summary());
        output.page.take().map_or(Ok(()), |page| page.finish(faults.as_ref().is_ok_and(Vec::is_empty)))?;
    }
    output.sinks.finish(output.is_stalled)?;
    match faults {
        // Even a closed pipe is then a failure.
        Err(error) if run.sinks => bail!("{error:#}; the sinks lack the rest of the input"),
        faults => check_faults(&planned, &faults?)?,
    }
    Ok(output.saver.map_or(Ok(()), Saver::finish)?)
}

/// Gives the lines that `run` would print, up to `limit` bytes, and what became of the input's rows.
pub fn capture(
    repository: &Repository,
    planned: &Planned,
    tables: &[Contents],
    input: &Input,
    slices: Option<usize>,
    limit: usize,
) -> Result<(Vec<u8>, Summary)> {
    let program = &planned.plan.program;
    let mut reader = input::open(repository, program, &streams_read(planned), input, Arc::default())?;
    let mut output = Output::new(Printer::new(program, &planned.emitted, None).keeping(limit), Sinks::default());
    check_faults(planned, &replay(planned, tables, slices, &mut reader, &mut output, &AtomicU64::default())?)?;
    Ok((output.printer.into_kept(), reader.summary().clone()))
}

fn streams_read(planned: &Planned) -> Vec<StreamId> {
    let read = planned.plan.running().flat_map(|(_, step)| step.statement.ports()).map(|port| port.stream);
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
    tables: &[Contents],
    slices: Option<usize>,
    chunks: impl Iterator<Item = Result<Chunk, throng_formats::Error>>,
    output: &mut Output,
    replayed: &AtomicU64,
) -> Result<Vec<Fault>> {
    let mut runner = None;
    // The time of the last event, unless a clock line came after it.
    let mut open_end = None;
    for chunk in chunks {
        let chunk = chunk?;
        output.page.iter_mut().for_each(|page| page.report.add_input(&chunk));
        let Some(first) = chunk.times.first().copied().or(chunk.clock) else { continue };
        let runner = runner.get_or_insert_with(|| {
            let mut runner = Runner::new(planned, slices, output.streams(), first);
            runner.feed(&versions(planned, tables, first), output);
            runner
        });
        let mut paced = Paced { output, ahead: &chunk.times, replayed };
        runner.feed(&chunk, &mut paced);
        paced.proceeds_to(Time::MAX);
        open_end = chunk.times.last().copied().filter(|_| chunk.clock.is_none());
        output.flush()?;
    }
    let Some(mut runner) = runner else { return Ok(Vec::new()) };
    let clock = open_end.and_then(|last| planned.plan.boundaries_after(last).max());
    runner.feed(&Chunk { clock, ..Chunk::default() }, output);
    let mut faults = match runner {
        Runner::Whole(engine) => engine.faults().to_vec(),
        Runner::Sliced(local) => local.finish(output).context("--slices")?,
    };
    faults.dedup();
    output.flush()?;
    Ok(faults)
}

/// The one version of each table, as input that comes before all other.
fn versions(planned: &Planned, tables: &[Contents], at: Time) -> Chunk {
    let mut chunk = Chunk { tables: vec![Table::new(1); planned.plan.program.streams.len()], ..Chunk::default() };
    for Contents { stream, rows, .. } in tables {
        chunk.times.push(at);
        chunk.types.push(*stream as u32);
        chunk.tables[*stream].push(&[Value::Row(rows.clone())]);
    }
    chunk
}

impl Runner {
    fn new(planned: &Planned, slices: Option<usize>, wanted: Vec<StreamId>, start: Time) -> Self {
        let plan = planned.plan.clone();
        match slices {
            None => Runner::Whole(Box::new(Engine::new(plan, start))),
            Some(count) => Runner::Sliced(Box::new(Local::new(Arc::new(Layout::new(plan)), count, wanted, start))),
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
    output: &'a mut Output<'p>,
    ahead: &'a [Time],
    replayed: &'a AtomicU64,
}

impl Sink for Paced<'_, '_> {
    fn wants(&self, stream: usize) -> bool {
        self.output.wants(stream)
    }

    fn emit(&mut self, message: &Message) {
        self.output.emit(message);
    }

    fn proceeds_to(&mut self, time: Time) -> bool {
        let passed = self.ahead.iter().take_while(|&&at| at < time).count();
        if passed > 0 {
            self.ahead = &self.ahead[passed..];
            self.replayed.fetch_add(passed as u64, Relaxed);
        }
        self.output.proceeds_to(time)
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
