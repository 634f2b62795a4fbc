//! `throng run`, and the replays of `query` and `test`.

pub mod input;
pub mod printer;

mod counts;
mod destination;
mod output;
mod report;
mod saver;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use anyhow::{Context, Result, bail};
use throng_engine::{Fault, Message, Plan, Sink};
use throng_epl::StreamId;
use throng_formats::{Reader, Summary};
use throng_model::{Chunk, Row, Time};
use throng_repo::Repository;
use throng_slicing::{Replay, Spread, has_common_key};

use crate::args::{Input, Planning, Results, Run};
use crate::progress::Progress;
use crate::rules::{Planned, load, statement_name};
use crate::sinks::{self, Sinks};
use crate::tables::{Contents, Tables};
use crate::terminal::{described, note};
pub use counts::Counts;
pub use output::Bounds;
use output::Output;
use printer::Printer;
use report::ReportFile;
use saver::Saver;

/// What `run` and `query` have in common.
pub struct Job<'a> {
    pub planning: &'a Planning,
    pub results: &'a Results,
    /// None for stored events.
    pub files: Option<&'a Input>,
    pub sinks: bool,
    pub bounds: Bounds,
    pub shows_progress: bool,
}

/// Where a job's events come from.
pub trait Supply {
    fn next_chunk(&mut self) -> Result<Option<Chunk>>;

    /// The plan to run in place of this one, whose reference tables these are.
    fn plan(&self, plan: &Arc<Plan>, _tables: &[(StreamId, Row)]) -> Result<Arc<Plan>, Fault> {
        Ok(plan.clone())
    }

    fn is_live(&self) -> bool {
        false
    }

    /// Tells what became of them, at the end.
    fn report(&self) {}
}

pub fn run(repository: &Repository, Run { input, planning, results, sinks }: &Run) -> Result<()> {
    let job =
        Job { planning, results, files: Some(input), sinks: *sinks, bounds: Bounds::default(), shows_progress: true };
    execute(repository, &job, |planned, read, counts| {
        let reader = input::open(repository, &planned.plan.program, read, input, counts.bytes.clone())?;
        counts.total.store(reader.events().unwrap_or(0), Relaxed);
        Ok(reader)
    })
}

/// `open` is told the streams that are read.
pub fn execute<S: Supply>(
    repository: &Repository,
    job: &Job,
    open: impl FnOnce(&Planned, &[StreamId], &Counts) -> Result<S>,
) -> Result<()> {
    let mut tables = Tables::new(repository);
    let rules = load(&mut tables, &job.planning.choice)?;
    let sinks = if job.sinks { sinks::fed(repository, &rules.program)? } else { Vec::new() };
    let stored: Vec<_> = sinks.iter().map(|sink| sink.stream).collect();
    let planned = Planned::new(rules, &job.planning.emit, &stored, !job.planning.no_optimize)?;
    let tables = tables.for_replay(&planned)?;
    tables.iter().flat_map(|table| &table.notes).for_each(|line| note!("{line}"));
    let spread = job.results.slices.map_or(Spread::Threads(job.results.threads), Spread::Slices);
    if job.results.threads > 1 && !has_common_key(&planned.plan) {
        note!("--threads has no effect, as no one key divides all these rules; `throng explain` shows their stages");
    }
    let counts = Arc::new(Counts::default());
    let progress = if job.shows_progress { counts.show() } else { Progress::hidden() };
    let saver = Saver::new(job, &planned, progress.bar())?;
    let page = ReportFile::new(job, &planned)?;
    let page_draft = page.as_ref().and_then(|page| page.file.draft());
    let (bar, discard) = (progress.bar(), saver.as_ref().map(Saver::discarder));
    crate::signal::exit_on_signal(move || {
        bar.finish_and_clear();
        discard.into_iter().for_each(|discard| discard());
        drop(page_draft.map(std::fs::remove_file));
    })?;
    let mut supply = open(&planned, &[streams_read(&planned), stored].concat(), &counts)?;
    let printed = if saver.is_some() { &[][..] } else { &planned.emitted };
    let printer = Printer::new(&planned.plan.program, printed, Some(progress.bar()));
    let mut output = Output::new(printer, Sinks::start(repository, &planned.plan.program, &sinks)?);
    (output.saver, output.page, output.bounds) = (saver, page, job.bounds);
    output.sinks.opened()?;
    let faults = replay(&planned, &tables, spread, &mut supply, &mut output, &counts.replayed);
    drop(progress);
    // An error before the first event tells of the skipped rows itself.
    if faults.is_ok() || counts.replayed.load(Relaxed) > 0 {
        supply.report();
        output.page.take().map_or(Ok(()), |page| page.finish(faults.as_ref().is_ok_and(Vec::is_empty)))?;
    }
    output.sinks.finish(output.is_stalled)?;
    match faults {
        // Even a closed pipe is then a failure.
        Err(error) if job.sinks => bail!("{}; the sinks lack the rest of the input", described(&error)),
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
    let spread = slices.map_or(Spread::Whole, Spread::Slices);
    check_faults(planned, &replay(planned, tables, spread, &mut reader, &mut output, &AtomicU64::default())?)?;
    Ok((output.printer.into_kept(), reader.summary().clone()))
}

impl Supply for Reader {
    fn next_chunk(&mut self) -> Result<Option<Chunk>> {
        Ok(self.next().transpose()?)
    }

    fn report(&self) {
        input::report(self.summary());
    }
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

/// Returns the statements that were stopped.
fn replay(
    planned: &Planned,
    tables: &[Contents],
    spread: Spread,
    supply: &mut impl Supply,
    output: &mut Output,
    replayed: &AtomicU64,
) -> Result<Vec<Fault>> {
    let tables = Vec::from_iter(tables.iter().map(|table| (table.stream, table.rows.clone())));
    let plan = match supply.plan(&planned.plan, &tables) {
        Ok(plan) => plan,
        // If the time is up, that is the cause.
        Err(fault) => return Ok(output.flush().map(|()| vec![fault])?),
    };
    let mut replay = Replay::new(plan, tables, spread, output.streams());
    while output.bounds.results > 0
        && let Some(chunk) = supply.next_chunk()?
    {
        output.page.iter_mut().for_each(|page| page.report.add_input(&chunk));
        let mut paced = Paced { output, ahead: &chunk.times, replayed };
        replay.feed(&chunk, &mut paced);
        paced.proceeds_to(Time::MAX);
        output.flush()?;
        // An input that never ends would never tell of them.
        if supply.is_live() && !replay.faults().is_empty() {
            return Ok(replay.faults());
        }
    }
    let faults = replay.finish(output).context("--slices")?;
    output.flush()?;
    Ok(faults)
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
