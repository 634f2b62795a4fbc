//! One ordered stream of payloads over samples that may be lost, repeated or reordered.
//!
//! Receipts never wait for the application, so this stream always flows. Slow receivers are the business of credit.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use super::Uptime;
use super::beat::LONGEST_PAUSE;
use crate::limits::{HEARTBEAT, MAX_FLIGHT, SAMPLE_BYTES};
use crate::wire::{Frame, Payload, Receipt};

/// Numbers payloads, and keeps each until a receipt covers it.
pub(super) struct Sender {
    /// The number of the flight's first payload.
    first: u64,
    flight: VecDeque<InFlight>,
    /// Counts transmissions. A payload is lost if one that was transmitted after it has arrived.
    transmissions: u64,
    window: Window,
    /// The payloads below this number are covered by a receipt that was asked for at once.
    urgent_before: u64,
    probe_at: Option<Uptime>,
    patience: Duration,
}

/// Puts payloads back in order.
#[derive(Default)]
pub(super) struct Receiver {
    next: u64,
    early: BTreeMap<u64, Vec<Frame>>,
}

struct InFlight {
    frames: Vec<Frame>,
    transmission: u64,
    fate: Fate,
}

#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Travelling,
    Lost,
    Arrived,
}

/// How many payloads may travel at once. It halves on loss and grows slowly, and so finds what the receiver's socket
/// buffer and the network hold.
struct Window {
    size: usize,
    arrivals: usize,
    /// Losses up to this transmission have already been answered.
    shrunk_at: u64,
}

impl Sender {
    pub fn new() -> Self {
        Self {
            first: 0,
            flight: VecDeque::new(),
            transmissions: 0,
            window: Window { size: FIRST_WINDOW, arrivals: 0, shrunk_at: 0 },
            urgent_before: 0,
            probe_at: None,
            patience: FIRST_PATIENCE,
        }
    }

    pub fn confirm(&mut self, receipt: Receipt, now: Uptime) {
        let mut latest = None;
        for (number, payload) in (self.first..).zip(&mut self.flight) {
            let arrived = number.checked_sub(receipt.next).is_none_or(|bit| (receipt.later >> bit.min(63)) & 1 == 1);
            if arrived && payload.fate != Fate::Arrived {
                payload.fate = Fate::Arrived;
                latest = latest.max(Some(payload.transmission));
                self.window.grow();
            }
        }
        let Some(latest) = latest else { return };
        for payload in &mut self.flight {
            if payload.fate == Fate::Travelling && payload.transmission < latest {
                payload.fate = Fate::Lost;
                self.window.shrink(payload.transmission, self.transmissions);
            }
        }
        while self.flight.pop_front_if(|payload| payload.fate == Fate::Arrived).is_some() {
            self.first += 1;
        }
        self.patience = FIRST_PATIENCE;
        self.probe_at = None;
        self.arm_probe(now);
    }

    /// The payloads that must go again.
    pub fn repairs(&mut self, now: Uptime) -> Vec<Payload> {
        let lost = (0..self.flight.len()).filter(|&index| self.flight[index].fate == Fate::Lost);
        let mut due: Vec<usize> = lost.take(self.room()).collect();
        if self.probe_at.take_if(|at| *at <= now).is_some() {
            self.patience = (self.patience * 2).min(HEARTBEAT);
            if due.is_empty() {
                // The receipt for the last payload shows every hole before it.
                due.extend(self.flight.iter().rposition(|payload| payload.fate != Fate::Arrived));
            }
        }
        let repairs = due.into_iter().map(|index| self.transmit(index, true)).collect();
        self.arm_probe(now);
        repairs
    }

    /// New payloads, for as long as there is room within `limit` and `fill` has frames.
    pub fn fresh(&mut self, now: Uptime, limit: usize, mut fill: impl FnMut() -> Vec<Frame>) -> Vec<Payload> {
        let room = self.room().min(limit.saturating_sub(self.flight.len()));
        let start = self.flight.len();
        let batch = std::iter::repeat_with(&mut fill).take(room).take_while(|frames| !frames.is_empty());
        self.flight.extend(batch.map(|frames| InFlight { frames, transmission: 0, fate: Fate::Travelling }));
        let end = self.flight.len();

        // A trickle of small payloads can wait for receipts that ride on other traffic. A first or heavy one cannot.
        let heavy = self.first == 0
            || end * 2 >= self.window.size.min(limit)
            || self.flight.range(start..).flat_map(|payload| &payload.frames).map(Frame::size).sum::<usize>()
                >= SAMPLE_BYTES / 2;
        let stride = self.window.size.div_ceil(RECEIPTS_PER_WINDOW);
        let urgent = |index: usize| heavy && (index + 1 == end || (index + 1 - start).is_multiple_of(stride));
        let payloads = (start..end).map(|index| self.transmit(index, urgent(index))).collect();
        self.arm_probe(now);
        payloads
    }

    /// Makes the next [`Self::repairs`] ask for a receipt without waiting.
    pub fn hurry(&mut self) {
        self.patience = FIRST_PATIENCE;
        self.probe_at = self.probe_at.and(Some(Uptime::ZERO));
    }

    pub fn deadline(&self) -> Option<Uptime> {
        self.probe_at
    }

    /// How many messages end in a payload that the peer has not confirmed in order.
    pub fn unconfirmed_messages(&self) -> usize {
        let frames = self.flight.iter().flat_map(|payload| &payload.frames);
        frames.filter(|frame| matches!(frame, Frame::Message { piece, .. } if piece.last)).count()
    }

    fn room(&self) -> usize {
        self.window.size.saturating_sub(self.flight.iter().filter(|payload| payload.fate == Fate::Travelling).count())
    }

    fn transmit(&mut self, index: usize, urgent: bool) -> Payload {
        let number = self.first + index as u64;
        if urgent {
            self.urgent_before = self.urgent_before.max(number + 1);
        }
        self.transmissions += 1;
        let payload = &mut self.flight[index];
        payload.transmission = self.transmissions;
        payload.fate = Fate::Travelling;
        Payload { number, urgent, frames: payload.frames.clone() }
    }

    fn arm_probe(&mut self, now: Uptime) {
        if !self.flight.is_empty() {
            let delay = match self.flight.iter().all(|payload| can_wait(&payload.frames)) {
                _ if self.first < self.urgent_before => Duration::ZERO,
                true => LONGEST_PAUSE,
                false => REPLY_DELAY,
            };
            let at = now + delay + self.patience;
            self.probe_at = Some(self.probe_at.map_or(at, |armed| armed.min(at)));
        }
    }
}

impl Window {
    fn grow(&mut self) {
        self.arrivals += 1;
        if self.arrivals >= self.size {
            self.arrivals = 0;
            self.size = (self.size + 1).min(MAX_FLIGHT);
        }
    }

    fn shrink(&mut self, lost: u64, transmissions: u64) {
        if lost > self.shrunk_at {
            *self = Self { size: (self.size / 2).max(MIN_WINDOW), arrivals: 0, shrunk_at: transmissions };
        }
    }
}

impl Receiver {
    /// Takes a payload, and says whether its receipt should go at once: a gap or a repeat means trouble at the sender.
    pub fn accept(&mut self, payload: Payload) -> bool {
        let in_order = payload.number == self.next && self.early.is_empty();
        if (self.next..self.next + MAX_FLIGHT as u64).contains(&payload.number) {
            self.early.entry(payload.number).or_insert(payload.frames);
        }
        payload.urgent || !in_order
    }

    /// The frames of the next payload, if it is here.
    pub fn take(&mut self) -> Option<Vec<Frame>> {
        self.early.remove(&self.next).inspect(|_| self.next += 1)
    }

    pub fn receipt(&self) -> Receipt {
        Receipt { next: self.next, later: self.early.keys().map(|number| 1 << (number - self.next)).sum() }
    }
}

/// Whether the receipt for these may wait for the next heartbeat. A lost state is missed at once if a message follows.
pub(super) fn can_wait(frames: &[Frame]) -> bool {
    frames.iter().all(|frame| matches!(frame, Frame::State(_)))
}

/// How long a receipt or a small credit waits for a sample to ride on. Peers that talk 20 times a second need no
/// others.
pub(super) const REPLY_DELAY: Duration = Duration::from_millis(60);

/// How long a receipt may be overdue before the sender asks again: far above a round trip. It doubles on each try.
pub(super) const FIRST_PATIENCE: Duration = Duration::from_millis(15);

/// Full samples that fit in Linux's default socket buffer.
const FIRST_WINDOW: usize = 16;

/// Enough that a later payload usually shows up a loss, with no need for the timer. On Ethernet a full sample takes
/// some seven packets, so a loss of 5 % of packets costs 30 % of samples.
pub(super) const MIN_WINDOW: usize = 8;

/// In a burst, receipts come often enough that the window reopens before it is spent. A window that loss has shrunk
/// gets one for each payload, or it would wait for the timer whenever its last payload is lost.
const RECEIPTS_PER_WINDOW: usize = 4;
