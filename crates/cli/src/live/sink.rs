//! `throng sink`: a watcher that stores what it sees.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};
use throng_bus::{Event, Permit};
use throng_model::Time;
use throng_repo::Repository;
use throng_slicing::wire::{Member, Role, STATUS_PERIOD, SinkState};
use throng_slicing::{Directory, Seen, Watch};
use throng_store::Tally;
use tokio::time::{Instant, MissedTickBehavior, interval};
use tracing::{info, warn};

use super::deployment::Bus;
use crate::sinks::{self, Sinks, describe};
use crate::terminal::{brief, clock};

pub struct Storing {
    sinks: Sinks,
    /// By sink.
    tracks: Vec<Track>,
    watch: Watch<Permit>,
}

/// What the process knows of one sink, besides its counts.
struct Track {
    /// Holds the time up to which all events have been stored, so that the next process can tell what it missed.
    mark: PathBuf,
    /// A time up to which all will have been stored once this many events have been dealt with.
    pending: Option<(Time, u64)>,
    gaps: u64,
    /// As last logged.
    told: Tally,
}

impl Storing {
    pub fn new(repository: &Repository, directory: Directory) -> Result<Self> {
        let program = &directory.layout.plan.program;
        let sinks = Sinks::start(repository, program, &sinks::all(repository, program)?)?;
        if sinks.0.is_empty() {
            bail!("throng.toml has no section [sinks.NAME], so there is nothing to store");
        }
        let marks = repository.folder()?.join("data/sinks");
        let track = |name| Track { mark: marks.join(name), pending: None, gaps: 0, told: Tally::default() };
        let tracks = sinks.0.iter().map(|sink| track(&sink.name)).collect();
        let mut streams: Vec<_> = sinks.streams().collect();
        streams.sort_unstable();
        streams.dedup();
        Ok(Storing { sinks, tracks, watch: Watch::new(directory, streams).from_the_past() })
    }

    /// Runs until it is dropped, or fails.
    pub async fn serve(&mut self, bus: &mut Bus) -> Result<()> {
        let mut status = interval(STATUS_PERIOD);
        status.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                biased;
                _ = status.tick() => {
                    self.review();
                    bus.announce(&self.announcement());
                }
                event = bus.next() => match event {
                    Event::State { from, state } => {
                        let epoch = self.watch.directory.me().epoch;
                        self.watch.observe(from.0, state);
                        if self.watch.directory.me().epoch != epoch {
                            status.reset_immediately();
                        }
                    }
                    Event::Gone { from } => self.watch.directory.forget(from.0),
                    Event::Message { message, permit, .. } => self.watch.receive(message, permit),
                    Event::Drained => {}
                },
            }
            self.watch.poll().into_iter().try_for_each(|seen| self.take(seen))?;
        }
    }

    /// Stores what it can in the time that it is given to stop.
    pub fn stop(mut self) {
        let end = Instant::now() + LAST_CHANCE;
        for sink in &self.sinks.0 {
            sink.store.flush(end.saturating_duration_since(Instant::now()));
            match sink.store.tally() {
                tally if tally.waiting > 0 => warn!("the sink {} {}", sink.name, describe(&tally)),
                tally => info!("the sink {} {}", sink.name, describe(&tally)),
            }
        }
        self.review();
    }

    fn take(&mut self, seen: Seen) -> Result<()> {
        match seen {
            Seen::Events(events) => events.iter().for_each(|event| self.sinks.offer(event)),
            Seen::Begun => {
                let Some(begun) = self.watch.span().map(|span| span.start) else { return Ok(()) };
                // Before the deployment's own start there was nothing to miss.
                let is_first = self.watch.directory.assignment().is_some_and(|(first, _)| first.start == begun);
                for place in (0..self.tracks.len()).filter(|_| !is_first) {
                    if let Some(reached) = self.tracks[place].marked().filter(|&reached| reached < begun) {
                        self.missed(place, reached, begun);
                    }
                }
            }
            Seen::Gap(from, to) => (0..self.tracks.len()).for_each(|place| self.missed(place, from, to)),
            Seen::GatewayLost => warn!("a gateway was lost with the reports that it held; results may lack them"),
            Seen::CutOff => bail!("events came faster than they were taken, so the deployment stopped sending them"),
        }
        Ok(())
    }

    fn missed(&mut self, place: usize, from: Time, to: Time) {
        self.tracks[place].gaps += 1;
        warn!("the sink {} missed any events from {} to {} UTC", self.sinks.0[place].name, clock(from), clock(to));
    }

    /// Logs what has changed for the worse or the better, and moves the marks.
    fn review(&mut self) {
        for (sinks::Sink { name, store, .. }, track) in self.sinks.0.iter().zip(&mut self.tracks) {
            let tally = store.tally();
            match &tally.fault {
                fault if *fault == track.told.fault => {}
                Some(fault) => warn!("the sink {name} cannot store, and keeps trying: {}", brief(fault)),
                None => info!("the sink {name} stores again"),
            }
            if let Some(refusal) = tally.refusal.as_ref().filter(|_| tally.refusal != track.told.refusal) {
                warn!("the database of the sink {name} refused an event: {}", brief(refusal));
            }
            if tally.dropped > 0 && track.told.dropped == 0 {
                warn!("too many events wait for the sink {name}, so it drops new ones; `throng status` counts them");
            }
            let done = tally.stored + tally.repeats + tally.refused;
            let latest = self.watch.span().map(|span| (span.end, done + tally.waiting));
            track.pending = track.pending.filter(|_| tally.waiting > 0).or(latest);
            if let Some((time, _)) = track.pending.take_if(|(_, count)| *count <= done)
                && let Err(error) = track.set_mark(time)
            {
                tracing::debug!("{}: {error}", track.mark.display());
            }
            track.told = tally;
        }
    }

    fn announcement(&self) -> Member {
        let directory = &self.watch.directory;
        let state = |(sink, Track { gaps, told, .. }): (&sinks::Sink, &Track)| SinkState {
            name: sink.name.clone(),
            stream: directory.layout.plan.program.name(sink.stream).to_owned(),
            stored: told.stored,
            repeats: told.repeats,
            waiting: told.waiting,
            refused: told.refused,
            dropped: told.dropped,
            altered: told.altered,
            gaps: *gaps,
            fault: told.fault.as_deref().map(brief).unwrap_or_default(),
        };
        directory.announcement(Role::Sink(self.sinks.0.iter().zip(&self.tracks).map(state).collect()))
    }
}

impl Track {
    fn marked(&self) -> Option<Time> {
        fs::read_to_string(&self.mark).ok()?.trim().parse().ok()
    }

    fn set_mark(&self, time: Time) -> io::Result<()> {
        let folder = self.mark.parent().unwrap_or(&self.mark);
        fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        writeln!(file, "{time}")?;
        file.persist(&self.mark).map(drop).map_err(|lost| lost.error)
    }
}

/// Less than `up` waits for a child to stop.
const LAST_CHANCE: Duration = Duration::from_secs(2);
