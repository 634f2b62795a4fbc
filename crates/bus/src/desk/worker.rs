use std::mem;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::task::{Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant, SystemTime};

use bytes::Bytes;
use tokio::sync::Notify;

use super::gaps::Gaps;
use super::queue::Queue;
use crate::clock::Clock;
use crate::dds::{Arrival, PlainTopics, Raw};
use crate::limits::{HEARTBEAT, LINGER, REOPEN_PAUSE};
use crate::protocol::Uptime;
use crate::{DeskLosses, Error, Options, Topic};

/// The desk's thread. It empties the reader whatever the owner does, so that each loss is counted, and replaces what
/// rustdds can no longer be trusted with.
pub(super) struct Worker {
    trays: Arc<Trays>,
    options: Options,
    requests: Topic,
    answers: Topic,
    topics: Option<PlainTopics>,
    gaps: Gaps,
    clock: Clock,
    check_at: Uptime,
    reopen_at: Uptime,
    /// Answers wait until then.
    write_at: Uptime,
    pace: Pace,
    stalled_since: Option<Uptime>,
}

/// A volatile reader skips what was written before both ends had matched. One of Cyclone DDS also skips what it has not
/// got by the writer's first heartbeat, which in a burst is hundreds of samples. So a match is followed by a pause, a
/// single answer, and another pause.
#[derive(Clone, Copy, PartialEq)]
enum Pace {
    Free,
    One,
    /// All that wait go next, so that a stream of newcomers cannot hold them up.
    Rest,
}

/// What the desk's owner and its thread have in common.
#[derive(Default)]
pub(super) struct Trays {
    contents: Mutex<Contents>,
    /// Wakes the owner when there is a request.
    pub arrivals: Notify,
    worker: OnceLock<Thread>,
    pub closing: AtomicBool,
}

#[derive(Default)]
pub(super) struct Contents {
    pub requests: Queue<Raw>,
    pub answers: Queue<Bytes>,
    pub losses: DeskLosses,
}

impl Worker {
    pub fn open(trays: Arc<Trays>, options: &Options, requests: Topic, answers: Topic) -> Result<Self, Error> {
        Ok(Self {
            trays,
            options: options.clone(),
            requests,
            answers,
            topics: Some(PlainTopics::open(options, requests, answers)?),
            gaps: Gaps::default(),
            clock: Clock::start(),
            check_at: Uptime::ZERO,
            reopen_at: Uptime::ZERO,
            write_at: Uptime::ZERO,
            pace: Pace::Free,
            stalled_since: None,
        })
    }

    pub fn run(mut self) {
        self.trays.worker.get_or_init(thread::current);
        let waker = Waker::from(Arc::clone(&self.trays));
        while !self.trays.closing.load(Ordering::SeqCst) {
            // Reading comes first, as a participant that is replaced takes its samples with it.
            self.read(&waker);
            self.maintain(&waker);
            let count = self.allowance();
            self.write(count, &waker);
            let pause = self.write_at.saturating_sub(self.clock.uptime);
            thread::park_timeout(if pause.is_zero() { HEARTBEAT } else { pause });
        }
        self.write(self.trays.waiting_answers(), &waker);
        let confirmed = self.topics.as_ref().is_some_and(|topics| topics.flush(LINGER));
        let trays = self.trays.lock();
        let (requests, answers) = (trays.requests.count(), trays.answers.count());
        if requests + answers > 0 {
            tracing::warn!("closing the desk with {requests} requests unread and {answers} answers unsent");
        } else if !confirmed {
            tracing::debug!("closing the desk before every reader has confirmed its answers");
        }
    }

    fn read(&mut self, waker: &Waker) {
        let arrivals = self.topics.as_ref().map(|topics| topics.read(waker)).unwrap_or_default();
        if arrivals.is_empty() {
            return;
        }
        let mut trays = self.trays.lock();
        for Arrival { origin, request } in arrivals {
            let mut lost = origin.map_or(0, |(writer, number)| self.gaps.before(writer, number));
            match request {
                Some(request) => lost += u64::from(!trays.requests.push(request.size(), request)),
                None => trays.losses.undecodable_requests += 1,
            }
            // Other programs choose the sequence numbers.
            trays.losses.lost_requests = trays.losses.lost_requests.saturating_add(lost);
        }
        drop(trays);
        self.trays.arrivals.notify_one();
    }

    /// How many answers may go now.
    fn allowance(&mut self) -> usize {
        let (now, waiting) = (self.clock.uptime, self.trays.waiting_answers());
        let may_pause = self.pace == Pace::Free || waiting == 0;
        if may_pause && self.topics.as_mut().is_some_and(|topics| mem::take(&mut topics.matched)) {
            (self.pace, self.write_at) = (Pace::One, self.write_at.max(now + MATCH_PAUSE));
        }
        if now < self.write_at || waiting == 0 {
            return 0;
        }
        if self.pace == Pace::One {
            (self.pace, self.write_at) = (Pace::Rest, now + MATCH_PAUSE);
            return 1;
        }
        self.pace = Pace::Free;
        waiting
    }

    fn write(&mut self, count: usize, waker: &Waker) {
        let Some(topics) = &self.topics else { return };
        for _ in 0..count {
            let Some(answer) = self.trays.lock().answers.front().cloned() else { return };
            if !topics.write(answer, waker) {
                self.stalled_since.get_or_insert(self.clock.uptime);
                return;
            }
            self.trays.lock().answers.pop();
            self.stalled_since = None;
        }
    }

    fn maintain(&mut self, waker: &Waker) {
        let mut fault = self.clock.advance(Instant::now(), SystemTime::now());
        fault = fault.or_else(|| self.topics.as_mut()?.read_changes(waker));
        let now = self.clock.uptime;
        if self.check_at <= now {
            self.check_at = now + HEARTBEAT;
            if self.topics.as_ref().is_some_and(|topics| !topics.is_running()) {
                fault = Some("a signal has stopped rustdds's threads");
            }
        }
        if let Some(reason) = fault {
            tracing::info!("reopening the desk: {reason}");
            self.topics = None;
            self.interrupt();
        } else if self.stalled_since.is_some_and(|since| since + STALL_PATIENCE <= now) {
            tracing::warn!("a reader of the topic {} confirms no answers: going on without it", self.answers.name);
            self.topics = self.topics.take().and_then(PlainTopics::with_new_writer);
            self.interrupt();
        }
        if self.topics.is_none() && self.reopen_at <= now {
            self.topics = PlainTopics::open(&self.options, self.requests, self.answers)
                .inspect_err(|error| tracing::error!("cannot reopen the desk: {error}"))
                .ok();
            (self.reopen_at, self.write_at) = (now + REOPEN_PAUSE, now + REMATCH_PAUSE);
            // The new reader must be given the waker.
            self.trays.wake_worker();
        }
    }

    fn interrupt(&mut self) {
        self.trays.lock().losses.interruptions += 1;
        (self.stalled_since, self.pace, self.write_at) = (None, Pace::One, self.clock.uptime + REMATCH_PAUSE);
    }
}

impl Trays {
    pub fn lock(&self) -> MutexGuard<'_, Contents> {
        self.contents.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn wake_worker(&self) {
        if let Some(worker) = self.worker.get() {
            worker.unpark();
        }
    }

    fn waiting_answers(&self) -> usize {
        self.lock().answers.count()
    }
}

impl Wake for Trays {
    fn wake(self: Arc<Self>) {
        self.wake_worker();
    }
}

/// A dead reader would hold a full writer until its lease ran out. Live ones have this long to catch up.
const STALL_PATIENCE: Duration = Duration::from_secs(2);

/// Time for the other half of a match, or for a heartbeat to arrive.
const MATCH_PAUSE: Duration = Duration::from_millis(150);

/// Time for the readers to find a new writer or participant.
const REMATCH_PAUSE: Duration = Duration::from_millis(500);
