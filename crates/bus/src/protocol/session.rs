use std::time::Duration;

use bytes::Bytes;

use super::lanes::{Lanes, Outcome, Violation};
use super::notices::Notices;
use super::repair::{REPLY_DELAY, Receiver, Sender, can_wait};
use super::{Uptime, next_beat};
use crate::limits::HEARTBEAT;
use crate::wire::{Payload, Sample};
use crate::{Address, Counters, Lane, PEER_TIMEOUT};

/// One unbroken conversation with one peer.
///
/// Each side numbers its sessions, and each sample names both numbers. A session opens when the peer echoes our number,
/// and from then on belongs to that one session of the peer's. A higher number from the peer means that it has given up
/// on us, so ours ends too. Thus no payload crosses from one conversation into another, and neither side misses an end.
pub(super) struct Session {
    local: Address,
    peer: Address,
    pub number: u64,
    /// The highest number heard from the peer. It is fixed once the session is open.
    peer_number: u64,
    open: bool,
    /// The application knows of this session: it was given a state from it, or has sent on it.
    pub visible: bool,
    pub lanes: Lanes,
    sender: Sender,
    receiver: Receiver,
    expires_at: Uptime,
    /// When to ask a silent peer for a sign of life. `None` until the session opens.
    ask_at: Option<Uptime>,
    /// When a sample must go even if there is nothing to say: a greeting until the session opens, then a heartbeat.
    speak_at: Uptime,
    greeting_pause: Duration,
    /// When a receipt or credit that is owed must go.
    reply_at: Option<Uptime>,
}

impl Session {
    pub fn new(local: Address, peer: Address, number: u64, state: Bytes, now: Uptime) -> Self {
        let mut lanes = Lanes::default();
        lanes.announce(state);
        Self {
            local,
            peer,
            number,
            peer_number: 0,
            open: false,
            visible: false,
            lanes,
            sender: Sender::new(),
            receiver: Receiver::default(),
            expires_at: now + PEER_TIMEOUT,
            ask_at: None,
            speak_at: now,
            greeting_pause: FIRST_GREETING_PAUSE,
            reply_at: None,
        }
    }

    pub fn is_superseded_by(&self, sample: &Sample) -> bool {
        self.open && sample.session > self.peer_number
    }

    pub fn has_expired(&self, now: Uptime) -> bool {
        now >= self.expires_at
    }

    pub fn receive(&mut self, sample: Sample, now: Uptime, notices: &mut Notices) -> Result<(), Violation> {
        if sample.session < self.peer_number {
            return Ok(());
        }
        if sample.session > self.peer_number {
            self.peer_number = sample.session;
            self.hurry();
        }
        if sample.peer_session != self.number {
            return Ok(());
        }
        self.open = true;
        self.expires_at = now + PEER_TIMEOUT;
        self.ask_at = Some(now + SUSPICION);
        self.sender.confirm(sample.receipt, now);
        if sample.payload.frames.is_empty() {
            if sample.payload.urgent {
                self.reply_at = Some(now);
            }
            return Ok(());
        }
        if !can_wait(&sample.payload.frames) {
            self.reply_at.get_or_insert(now + REPLY_DELAY);
        }
        if self.receiver.accept(sample.payload) {
            self.reply_at = Some(now);
        }
        while let Some(frames) = self.receiver.take() {
            for frame in frames {
                let outcome = self.lanes.accept(frame)?;
                self.visible |= matches!(outcome, Outcome::State(_));
                notices.push(self.peer, self.number, outcome);
            }
        }
        Ok(())
    }

    /// Queues a message, unless the lane is full.
    #[must_use]
    pub fn send(&mut self, lane: Lane, message: Bytes, now: Uptime) -> bool {
        if !self.open && !self.lanes.any_backlog() {
            // The first message for an undiscovered peer waits the whole timeout.
            self.expires_at = now + PEER_TIMEOUT;
        }
        self.visible = true;
        self.lanes.push(lane, message)
    }

    /// Returns credit, and says whether that moves the deadline.
    pub fn release(&mut self, lane: Lane, cost: usize) -> bool {
        self.lanes.release(lane, cost) || self.reply_at.is_none()
    }

    /// Repeats now whatever waits for an answer.
    pub fn hurry(&mut self) {
        self.sender.hurry();
        if !self.open {
            self.speak_at = Uptime::ZERO;
            self.greeting_pause = FIRST_GREETING_PAUSE;
        }
    }

    /// Appends the samples that are due, keeping at most `flight` payloads of so many `bytes` unconfirmed. Returns when
    /// to poll again.
    pub fn poll(
        &mut self,
        now: Uptime,
        flight: usize,
        bytes: usize,
        counters: &mut Counters,
        out: &mut Vec<Sample>,
    ) -> Uptime {
        let reply_due = self.reply_at.is_some_and(|at| at <= now);
        let mut payloads = Vec::new();
        if self.open {
            payloads = self.sender.repairs(now);
            counters.repaired += payloads.len() as u64;
            payloads.extend(self.sender.fresh(now, flight, || self.lanes.fill(bytes, reply_due)));
        }
        if self.ask_at.is_some_and(|at| at <= now) {
            self.ask_at = Some(now + ASKING_PAUSE);
            payloads.push(Payload { urgent: true, ..Payload::default() });
        }
        if payloads.is_empty() && (reply_due || self.speak_at <= now) {
            payloads.push(Payload::default());
        }
        if !payloads.is_empty() {
            self.reply_at = None;
            self.speak_at = if self.open { next_beat(now) } else { now + self.greeting_pause };
            self.greeting_pause = (self.greeting_pause * 3 / 2).min(HEARTBEAT);
        }
        if self.lanes.owes_credit() {
            self.reply_at.get_or_insert(now + REPLY_DELAY);
        }
        for payload in payloads {
            counters.samples_sent += 1;
            counters.bytes_sent += payload.size() as u64;
            out.push(Sample {
                from: self.local,
                to: self.peer,
                session: self.number,
                peer_session: self.peer_number,
                receipt: self.receiver.receipt(),
                payload,
            });
        }
        let deadlines = [self.reply_at, self.ask_at, self.sender.deadline()];
        deadlines.into_iter().flatten().fold(self.speak_at.min(self.expires_at), Ord::min)
    }

    /// How many messages the peer is not known to have.
    pub fn unconfirmed_messages(&self) -> usize {
        self.lanes.queued_messages() + self.sender.unconfirmed_messages()
    }
}

/// After this much silence the peer is asked to speak. Heartbeats alone are too few: at 5 % loss, five in a row would
/// go missing every few hours among ten processes.
const SUSPICION: Duration = Duration::from_millis(1250);

/// Some 17 questions fit before the timeout.
const ASKING_PAUSE: Duration = Duration::from_millis(100);

/// Greetings are lost until DDS has matched both ends, which takes a few milliseconds. The pause grows from here.
const FIRST_GREETING_PAUSE: Duration = Duration::from_millis(5);
