use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::Waker;
use std::thread;
use std::time::{Instant, SystemTime};

use super::gaps::Gaps;
use super::pace::Pace;
use super::trays::Trays;
use crate::clock::Clock;
use crate::dds::{Arrival, Plain};
use crate::limits::{HEARTBEAT, LINGER, REOPEN_PAUSE};
use crate::protocol::Uptime;
use crate::{Error, Options, Topic};

/// The topics' thread. It empties the readers whatever the owner does, so that each loss is counted, and replaces what
/// rustdds can no longer be trusted with.
pub(super) struct Worker<const MUTABLE: bool> {
    trays: Arc<Trays>,
    options: Options,
    participant: Option<Plain<MUTABLE>>,
    /// One for each of the participant's writers.
    paces: BTreeMap<String, Pace>,
    gaps: Gaps,
    clock: Clock,
    check_at: Uptime,
    reopen_at: Uptime,
}

impl<const MUTABLE: bool> Worker<MUTABLE> {
    pub fn open(trays: Arc<Trays>, options: &Options) -> Result<Self, Error> {
        let (written, read) = wanted(&trays);
        Ok(Self {
            trays,
            options: options.clone(),
            participant: Some(Plain::open(options, written, read)?),
            paces: BTreeMap::new(),
            gaps: Gaps::default(),
            clock: Clock::start(),
            check_at: Uptime::ZERO,
            reopen_at: Uptime::ZERO,
        })
    }

    pub fn run(mut self) {
        self.trays.worker.get_or_init(thread::current);
        let waker = Waker::from(Arc::clone(&self.trays));
        while !self.trays.closing.load(Ordering::SeqCst) {
            // Reading comes first, as a participant that is replaced takes its samples with it.
            self.read(&waker);
            self.maintain(&waker);
            self.align();
            self.write(Pace::allowance, &waker);
            let pauses = self.paces.values().map(|pace| pace.write_at.saturating_sub(self.clock.uptime));
            thread::park_timeout(pauses.filter(|pause| !pause.is_zero()).min().unwrap_or(HEARTBEAT));
        }
        self.write(|_, waiting, _| waiting, &waker);
        let confirmed = self.participant.as_ref().is_some_and(|participant| participant.flush(LINGER));
        let contents = self.trays.lock();
        let (unread, unwritten) = (contents.inbox.count(), contents.unwritten());
        if unread + unwritten > 0 {
            tracing::warn!("closing the topics for DDS programs with {unread} samples unread and {unwritten} unsent");
        } else if !confirmed {
            tracing::debug!("closing the topics for DDS programs before every reader has confirmed its samples");
        }
    }

    fn read(&mut self, waker: &Waker) {
        let arrivals = self.participant.as_ref().map(|participant| participant.read(waker)).unwrap_or_default();
        if arrivals.is_empty() {
            return;
        }
        let mut contents = self.trays.lock();
        for Arrival { origin, sample } in arrivals {
            let mut lost = origin.map_or(0, |(writer, number)| self.gaps.before(writer, number));
            if let Some((number, &skipped)) =
                origin.and_then(|(writer, number)| Some((number, contents.skipped.get(&writer)?)))
            {
                if number <= skipped {
                    continue;
                }
                lost = lost.min(number.abs_diff(skipped) - 1);
            }
            match sample {
                Some(sample) => lost += u64::from(!contents.inbox.push(sample.body.bytes.len(), sample)),
                None => contents.losses.undecodable += 1,
            }
            // Other programs choose the sequence numbers.
            contents.losses.lost = contents.losses.lost.saturating_add(lost);
        }
        drop(contents);
        self.trays.arrivals.notify_one();
    }

    fn write(&mut self, allowance: fn(&mut Pace, usize, Uptime) -> usize, waker: &Waker) {
        let (Some(participant), now) = (&mut self.participant, self.clock.uptime) else { return };
        let has_matched = mem::take(&mut participant.matched);
        for (topic, pace) in &mut self.paces {
            pace.has_matched |= has_matched;
            let waiting = self.trays.lock().outboxes.get(topic).map_or(0, |outbox| outbox.queue.count());
            for _ in 0..allowance(pace, waiting, now) {
                let front = self.trays.lock().outboxes.get(topic).and_then(|outbox| outbox.queue.front().cloned());
                let Some((sample, time)) = front else { break };
                if !participant.write(topic, sample, time, waker) {
                    pace.stalled_since.get_or_insert(now);
                    break;
                }
                self.trays.lock().outboxes.get_mut(topic).and_then(|outbox| outbox.queue.pop());
                pace.stalled_since = None;
            }
        }
    }

    fn maintain(&mut self, waker: &Waker) {
        let mut fault = self.clock.advance(Instant::now(), SystemTime::now());
        fault = fault.or_else(|| self.participant.as_mut()?.read_changes(waker));
        let now = self.clock.uptime;
        if self.check_at <= now {
            self.check_at = now + HEARTBEAT;
            if self.participant.as_mut().is_some_and(|participant| !participant.is_running()) {
                fault = Some("a signal has stopped rustdds's threads");
            }
        }
        if let Some(reason) = fault {
            tracing::info!("reopening the topics for DDS programs: {reason}");
            self.participant = None;
            self.interrupt();
        }
        for (topic, _) in self.paces.extract_if(.., |_, pace| pace.is_stuck(now)) {
            tracing::warn!("a reader of the topic {topic} confirms no samples: going on without it");
            self.participant.iter_mut().for_each(|participant| participant.close_writer(&topic));
            self.trays.lock().losses.interruptions += 1;
        }
        if self.participant.is_none() && self.reopen_at <= now {
            let (written, read) = wanted(&self.trays);
            self.participant = Plain::open(&self.options, written, read)
                .inspect_err(|error| tracing::error!("cannot reopen the topics for DDS programs: {error}"))
                .ok();
            self.reopen_at = now + REOPEN_PAUSE;
            // The new readers must be given the waker.
            self.trays.wake_worker();
        }
    }

    /// Makes the readers and writers that the owner wants, and tells it of the other programs'.
    fn align(&mut self) {
        let Some(mut participant) = self.participant.take() else { return };
        let (written, read) = wanted(&self.trays);
        if !participant.has_just(&written, &read) {
            let Some(equipped) = participant.equipped(written.clone(), read) else { return self.interrupt() };
            participant = equipped;
            self.trays.wake_worker();
        }
        self.paces.retain(|name, _| written.iter().any(|topic| topic.name == *name));
        for Topic { name, .. } in written {
            self.paces.entry(name).or_insert(Pace::new(self.clock.uptime));
        }
        if !self.trays.visitors.is_closed() && mem::take(&mut participant.has_news) {
            let now = participant.visitors();
            self.trays.visitors.send_if_modified(|known| mem::replace(known, now) != *known);
        }
        self.participant = Some(participant);
    }

    fn interrupt(&mut self) {
        self.trays.lock().losses.interruptions += 1;
        self.paces.clear();
    }
}

/// The topics to write, and those to read.
fn wanted(trays: &Trays) -> (Vec<Topic>, Vec<Topic>) {
    let contents = trays.lock();
    (contents.written(), contents.read.iter().cloned().collect())
}
