//! `throng sink`: a watcher that stores what it sees.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use throng_bus::Permit;
use throng_member::Shell;
use throng_model::{Schema, Time};
use throng_repo::Repository;
use throng_slicing::wire::{Member, Role, SinkState};
use throng_slicing::{Directory, Seen, Watch};
use throng_store::log;
use throng_store::sink::{Spool, Tally};
use tokio::time::Instant;
use tracing::{info, warn};

use super::edition::Edition;
use super::running::make_data_folder;
use crate::sinks::{self, Sink, describe};
use crate::terminal::{brief, clock, harmless};

pub struct Storing {
    tracks: Vec<Track>,
    watch: Watch<Permit>,
    /// Whether it knows where the last process stopped.
    is_placed: bool,
    /// All before this is in the spools.
    stored: Option<Time>,
}

/// One sink, and what the process knows of it besides its counts.
struct Track {
    sink: Sink,
    /// Its settings and its stream's type, in the rules that run.
    purpose: (throng_repo::Sink, Arc<Schema>),
    /// Until when it may go on storing what waits, after new rules have removed it.
    retired: Option<Instant>,
    /// A time up to which all will have been spooled once this many events have.
    pending: Option<(Time, u64)>,
    stored: Option<Time>,
    gaps: u64,
    /// As last logged.
    told: Tally,
}

impl Storing {
    pub fn new(directory: Directory) -> Self {
        Storing { tracks: Vec::new(), watch: Watch::new(directory, Vec::new(), None), is_placed: false, stored: None }
    }

    /// Runs until it is asked to leave, or fails.
    pub async fn serve(&mut self, shell: &mut Shell<Edition>) -> Result<()> {
        while !self.watch.directory.me().leaving {
            shell.next(&mut self.watch.directory).await;
            shell.arrivals.drain(..).for_each(|(batch, permit)| self.watch.receive(batch, permit));
            let is_due = shell.is_due(&mut self.watch.directory);
            if is_due && !self.subscribe(shell)? || !self.is_placed {
                continue;
            }
            self.watch.poll().into_iter().try_for_each(|seen| self.take(seen, shell))?;
            if is_due | std::mem::take(&mut self.watch.directory.news) {
                self.review();
                shell.announce(&self.announcement());
            }
        }
        Ok(())
    }

    /// Stores what it can in the time that it is given to stop.
    pub fn stop(self) {
        let end = Instant::now() + LAST_CHANCE;
        for Track { sink, .. } in &self.tracks {
            sink.store.settle(end.saturating_duration_since(Instant::now()));
            match sink.store.tally() {
                tally if tally.waiting > 0 => warn!("the sink {} {}", sink.name, describe(&tally) + SPOOLED),
                tally => info!("the sink {} {}", sink.name, describe(&tally)),
            }
        }
    }

    /// Asks for the streams of every version of the rules that may run. Says whether it knows enough to begin.
    fn subscribe(&mut self, shell: &Shell<Edition>) -> Result<bool> {
        for Edition { repository, layout, .. } in shell.editions.values() {
            for sink in sinks::all(repository, &layout.plan.program)? {
                let (name, names) = (layout.plan.program.name(sink.stream), &mut self.watch.subscription.names);
                names.extend((!names.iter().any(|known| known == name)).then(|| name.to_owned()));
            }
        }
        let directory = &self.watch.directory;
        let is_open = |rules| directory.layout(rules).is_some();
        if let Some(plan) = directory.assignment().filter(|plan| !self.is_placed && plan.editions().all(is_open)) {
            (self.watch.subscription.given, self.stored, self.is_placed) = (plan.stored, plan.stored, true);
            if self.watch.subscription.names.is_empty() {
                warn!("the rules that run have no section [sinks.NAME], so there is nothing to store yet");
            }
        }
        Ok(self.is_placed)
    }

    fn take(&mut self, seen: Seen, shell: &Shell<Edition>) -> Result<()> {
        let mut active = self.tracks.iter_mut().filter(|track| track.retired.is_none());
        match seen {
            Seen::Rules(rules, _) => {
                shell.editions.get(&rules).into_iter().try_for_each(|edition| self.switch(edition))?
            }
            Seen::Events(events) => active.for_each(|track| events.iter().for_each(|event| track.sink.offer(event))),
            Seen::Begun => {}
            Seen::Gap(from, to) => active.by_ref().for_each(|track| {
                track.gaps += 1;
                warn!("the sink {} missed any events from {} to {} UTC", track.sink.name, clock(from), clock(to));
            }),
            Seen::Flaw(text) => warn!("results may be wrong for a while: {}", harmless(&text)),
            Seen::CutOff => bail!("events came faster than they were taken, so the deployment stopped sending them"),
        }
        Ok(())
    }

    fn switch(&mut self, Edition { repository, layout, .. }: &Edition) -> Result<()> {
        let program = &layout.plan.program;
        self.tracks.iter_mut().for_each(|track| _ = track.retired.get_or_insert(Instant::now() + RETIREMENT));
        for wanted in sinks::all(repository, program)? {
            let purpose =
                (throng_repo::Sink { stream: 0, ..wanted.clone() }, program.streams[wanted.stream].schema.clone());
            if let Some(track) = self.tracks.iter_mut().find(|track| track.sink.name == wanted.name) {
                if track.purpose != purpose {
                    track.sink.redirect(repository, program, &wanted);
                }
                (track.retired, track.sink.stream, track.purpose) = (None, wanted.stream, purpose);
                continue;
            }
            let spool = open_spool(repository, &wanted)?;
            let spool = if self.stored.is_some() { spool } else { spool.begun_afresh() };
            let (sink, told) = (Sink::start(repository, program, &wanted, Some(spool))?, Tally::default());
            self.tracks.push(Track { sink, purpose, retired: None, pending: None, stored: self.stored, gaps: 0, told });
        }
        Ok(())
    }

    fn review(&mut self) {
        let given = self.watch.subscription.given;
        self.tracks.iter_mut().for_each(|track| track.review(given));
        self.tracks.retain(|Track { sink, retired, told, .. }| {
            let is_over = retired.is_some_and(|end| told.waiting == 0 || Instant::now() > end);
            if is_over {
                let rest = if told.waiting > 0 { SPOOLED } else { "" };
                warn!("the sink {} has ended with its rules; it {}{rest}", sink.name, describe(told));
            }
            !is_over
        });
        self.stored = self.tracks.iter().map(|track| track.stored).min().unwrap_or(given);
    }

    fn announcement(&self) -> Member {
        let state = |Track { sink, purpose, gaps, told, .. }: &Track| SinkState {
            name: sink.name.clone(),
            stream: purpose.1.name.clone(),
            stored: told.stored,
            repeats: told.repeats,
            waiting: told.waiting,
            refused: told.refused,
            dropped: told.dropped,
            altered: told.altered,
            gaps: *gaps,
            spool_bytes: told.spool_bytes,
            fault: told.fault.as_deref().map(brief).unwrap_or_default(),
        };
        let sinks = self.tracks.iter().map(state).collect();
        self.watch.announcement(|subscription| Role::Sink { subscription, stored: self.stored, sinks })
    }
}

impl Track {
    /// Logs what has changed for the worse or the better, and works out how far it has stored.
    fn review(&mut self, given: Option<Time>) {
        let (name, tally) = (&self.sink.name, self.sink.store.tally());
        match &tally.fault {
            fault if *fault == self.told.fault => {}
            Some(fault) => warn!("the sink {name} cannot store, and keeps trying: {}", brief(fault)),
            None => info!("the sink {name} stores again"),
        }
        if let Some(refusal) = tally.refusal.as_ref().filter(|_| tally.refusal != self.told.refusal) {
            warn!("the destination of the sink {name} refused an event: {}", brief(refusal));
        }
        if tally.dropped > 0 && self.told.dropped == 0 {
            warn!("too many events wait for the sink {name}, so it drops new ones; `throng status` counts them");
        }
        let (taken, kept) = self.sink.store.progress();
        self.pending = self.pending.filter(|_| kept < taken).or(given.map(|given| (given, taken)));
        self.stored = self.pending.take_if(|(_, count)| *count <= kept).map(|(time, _)| time).or(self.stored);
        self.told = tally;
    }
}

/// Each process of a host takes the first that is free, and so finds its own again.
fn open_spool(repository: &Repository, sink: &throng_repo::Sink) -> Result<Spool> {
    let (folder, name) = (make_data_folder(repository)?.join("spools"), &sink.name);
    for number in 1..=MAX_SPOOLS {
        match Spool::open(
            &folder.join(if number == 1 { name.clone() } else { format!("{name}.{number}") }),
            sink.max_spool,
        ) {
            Err(log::Error::Locked(_)) => {}
            spool => return spool.with_context(|| format!("cannot open the spool of the sink {name}")),
        }
    }
    bail!("{MAX_SPOOLS} processes run the sink {name} here already")
}

/// Of one sink on one host. Two make sense while one replaces the other.
const MAX_SPOOLS: usize = 16;

/// Less than `up` waits for a child to stop.
const LAST_CHANCE: Duration = Duration::from_secs(2);

const SPOOLED: &str = ", and what is in its spool waits for its next start";

const RETIREMENT: Duration = Duration::from_secs(60);
