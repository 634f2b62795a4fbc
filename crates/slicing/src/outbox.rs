use std::collections::BTreeMap;
use std::sync::Arc;

use throng_engine::{Message, Sink};
use throng_epl::StreamId;
use throng_model::{Order, Time};

use crate::Router;
use crate::wire::{Batch, MemberId, Origin, SliceId, Target};

/// Sorts what a gateway or a slice emits by receiver, and packs it in batches.
pub struct Outbox {
    router: Arc<Router>,
    epoch: u64,
    pub(crate) from: Origin,
    /// As last sent.
    frontier: Time,
    slices: BTreeMap<SliceId, Pile>,
    taps: BTreeMap<MemberId, Tap>,
    /// Set when a watcher is added, for whoever must then emit more.
    pub(crate) newly_tapped: bool,
}

/// A watcher's subscription.
struct Tap {
    streams: Arc<[StreamId]>,
    since: Time,
    pile: Pile,
    /// How many bytes may pile up for it.
    allowance: usize,
    state: TapState,
}

#[derive(Clone, Copy, PartialEq)]
enum TapState {
    Open,
    Overflowed,
    /// Also where none of its streams is emitted.
    Closed,
}

/// The messages for one receiver, already divided into batches.
#[derive(Default)]
struct Pile {
    batches: Vec<Vec<Message>>,
    /// Roughly the bytes in all, and in the last batch.
    bytes: [usize; 2],
}

impl Outbox {
    pub fn new(router: Arc<Router>, epoch: u64, from: Origin, start: Time) -> Self {
        let fed = (0..router.layout.stages.len()).filter(|&stage| router.senders_to(stage).contains(&from));
        let slices = fed.flat_map(|stage| router.slices(stage)).map(|slice| (slice, Pile::default())).collect();
        Outbox { router, epoch, from, frontier: start, slices, taps: BTreeMap::new(), newly_tapped: false }
    }

    pub fn frontier(&self) -> Time {
        self.frontier
    }

    /// The slices that it sends to.
    pub fn receivers(&self) -> impl Iterator<Item = SliceId> {
        self.slices.keys().copied()
    }

    /// Sends a watcher its streams from now on, or from `not_before`, if they are emitted here. For a known watcher
    /// this only renews the allowance. One that passes it is cut off and told so, as it must not hold up the rules.
    pub(crate) fn tap(&mut self, watcher: MemberId, streams: &Arc<[StreamId]>, not_before: Time, allowance: usize) {
        if let Some(tap) = self.taps.get_mut(&watcher) {
            tap.allowance = allowance;
        } else {
            let (since, is_sender) =
                (not_before.max(self.frontier), self.router.senders_of(streams).contains(&self.from));
            let state = if is_sender { TapState::Open } else { TapState::Closed };
            self.taps.insert(watcher, Tap { streams: streams.clone(), since, pile: Pile::default(), allowance, state });
            self.newly_tapped |= is_sender;
        }
    }

    pub(crate) fn retain_taps(&mut self, holds: impl Fn(MemberId, &Arc<[StreamId]>) -> bool) {
        self.taps.retain(|&watcher, tap| holds(watcher, &tap.streams));
    }

    pub(crate) fn send(&mut self, to: SliceId, message: &Message) {
        if let Some(pile) = self.slices.get_mut(&to) {
            pile.push(message);
        }
    }

    /// Promises every receiver that all before `frontier` has been sent.
    pub fn flush(&mut self, frontier: Time, batches: &mut Vec<Batch>) {
        let (epoch, from, before) = (self.epoch, self.from, std::mem::replace(&mut self.frontier, frontier));
        let mut send = |to, pile: &mut Pile| {
            let mut full = std::mem::take(pile).batches;
            let last = full.pop().unwrap_or_default();
            let batch = |messages, frontier| Batch { epoch, from, to, messages, through: frontier, frontier };
            batches.extend(full.into_iter().map(|messages| batch(messages, before)).chain([batch(last, frontier)]));
        };
        self.slices.iter_mut().for_each(|(&slice, pile)| send(Target::Slice(slice), pile));
        for (&watcher, tap) in &mut self.taps {
            match tap.state {
                TapState::Open => send(Target::Watcher { watcher, since: tap.since }, &mut tap.pile),
                TapState::Overflowed => {
                    send(Target::CutOff { watcher }, &mut tap.pile);
                    tap.state = TapState::Closed;
                }
                TapState::Closed => {}
            }
        }
    }
}

impl Sink for Outbox {
    fn wants(&self, stream: StreamId) -> bool {
        self.router.is_read(stream) || self.taps.values().any(|tap| tap.wants(stream))
    }

    fn emit(&mut self, message: &Message) {
        let slices = &mut self.slices;
        self.router.route(message, |to| slices.get_mut(&to).into_iter().for_each(|pile| pile.push(message)));
        for tap in self.taps.values_mut().filter(|tap| tap.wants(message.stream) && message.row.is_some()) {
            if message.order >= Order::frontier(tap.since) {
                tap.pile.push(message);
            }
            if tap.pile.bytes[0] > tap.allowance {
                (tap.pile, tap.state) = (Pile::default(), TapState::Overflowed);
            }
        }
    }
}

impl Tap {
    fn wants(&self, stream: StreamId) -> bool {
        self.state == TapState::Open && self.streams.contains(&stream)
    }
}

impl Pile {
    fn push(&mut self, message: &Message) {
        let bytes = message.weight();
        match self.batches.last_mut() {
            Some(last) if self.bytes[1] < BATCH_BYTES => last.push(message.clone()),
            _ => {
                self.batches.push(vec![message.clone()]);
                self.bytes[1] = 0;
            }
        }
        self.bytes = self.bytes.map(|total| total + bytes);
    }
}

/// Small enough that a receiver starts on a long firing while the rest is under way.
const BATCH_BYTES: usize = 128 << 10;
