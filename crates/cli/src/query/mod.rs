//! `throng query`, and the other commands that read and write stored events.

pub mod export;
pub mod import;
pub mod upkeep;

mod access;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, bail};
use throng_engine::{Fault, Plan};
use throng_epl::StreamId;
use throng_history::{Follower, Hybrid, Mode, Reading, Selection, Step, chunks, give_way, input_of};
use throng_model::{Chunk, Row, Time};
use throng_repo::Repository;

use crate::args::Query;
use crate::replay::{Bounds, Job, Supply, execute};
use crate::terminal::note;
use access::{Access, Omissions};

pub fn query(host: &Repository, Query { range, follow, limit, timeout, planning, results }: &Query) -> Result<()> {
    let is_endless = *follow && range.to.is_none() && limit.is_none();
    if is_endless && (results.report.is_some() || results.output.as_ref().is_some_and(|path| path.as_os_str() != "-")) {
        bail!(
            "a file appears only once it is whole, so with --follow it needs --to or --limit; or redirect the output"
        );
    }
    let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
    let bounds = Bounds { results: limit.unwrap_or(u64::MAX), deadline };
    let job = Job { planning, results, files: None, sinks: false, bounds, shows_progress: !follow };
    let (mut omissions, mut past) = (Omissions::default(), None);
    execute(host, &job, |planned, _, _| {
        let (selection, mut access) = (range.of(input_of(&planned.plan, &planned.emitted))?, Access::open(host)?);
        let source = if *follow {
            let broadcast = access.follow(&selection, heard(&planned.plan, &planned.emitted, &selection))?;
            Reading::Live(Follower::new(access.history.clone(), &broadcast, selection.clone()))
        } else {
            access.reach(Some(&selection))?;
            Reading::Stored(access.history.scan(&selection)?)
        };
        if planned.plan.looks_back() {
            access.reach(Some(&Selection { times: Time::MIN..selection.times.end, ..selection.clone() }))?;
        }
        give_way();
        let proceeds = move || deadline.is_none_or(|deadline| Instant::now() < deadline);
        let hybrid = past.insert(Hybrid::new(access.history.clone(), selection, proceeds)).clone();
        let (plan, omissions) = (planned.plan.clone(), &mut omissions);
        Ok(Events {
            source,
            mode: Mode::CatchingUp,
            plan,
            hybrid,
            ready: VecDeque::new(),
            count: 0,
            omissions,
            _access: access,
        })
    })?;
    past.iter().for_each(|past| omissions.tell(&past.missing()));
    omissions.judge(range.partial)
}

struct Events<'a> {
    source: Reading,
    mode: Mode,
    plan: Arc<Plan>,
    hybrid: Arc<Hybrid>,
    ready: VecDeque<Chunk>,
    count: usize,
    omissions: &'a mut Omissions,
    _access: Access,
}

impl Supply for Events<'_> {
    fn next_chunk(&mut self) -> Result<Option<Chunk>> {
        if let Some(chunk) = self.ready.pop_front() {
            return Ok(Some(chunk));
        }
        let step = self.source.next().transpose()?;
        self.omissions.tell(self.source.missing());
        self.omissions.tell(&self.hybrid.missing());
        let Some(Step { events, frontier, mode }) = step else { return Ok(None) };
        tell(std::mem::replace(&mut self.mode, mode), mode);
        self.count += events.len();
        self.ready.extend(chunks(&self.plan.program, &events));
        // Rules begin at their first event, as in a replay.
        self.ready.push_back(Chunk { clock: frontier.filter(|_| self.count > 0), ..Chunk::default() });
        Ok(self.ready.pop_front())
    }

    fn plan(&self, plan: &Arc<Plan>, tables: &[(StreamId, Row)]) -> Result<Arc<Plan>, Fault> {
        self.hybrid.plan(plan, tables)
    }

    fn is_live(&self) -> bool {
        matches!(self.source, Reading::Live(_))
    }

    fn report(&self) {
        if self.count == 0 {
            note!("note: no stored event was selected; `throng history` lists what there is");
        }
    }
}

/// The selection's stored results, but for those that are only looked up in the store's index.
fn heard(plan: &Plan, emitted: &[StreamId], selection: &Selection) -> Vec<String> {
    let is_heard = |stream: StreamId| {
        emitted.contains(&stream)
            || plan.running().any(|(_, step)| {
                let asked = step.recalls().filter(|it| it.source.history().0 == stream && it.narrowings().is_some());
                step.statement.reads().iter().filter(|&&own| own == stream).count() > asked.count()
            })
    };
    selection.derived.iter().filter(|name| plan.program.stream_named(name).is_some_and(is_heard)).cloned().collect()
}

fn tell(last: Mode, mode: Mode) {
    match (last, mode) {
        (Mode::CatchingUp, Mode::Push) => note!("caught up, and going on live"),
        (Mode::Pull, Mode::Push) => note!("caught up again: events are pushed"),
        (Mode::Push, Mode::Pull) => note!("fell behind: events are pulled from the store"),
        _ => {}
    }
}
