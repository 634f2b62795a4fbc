//! The latest events of some streams, and what is known to be missing among them.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use throng_engine::Message;
use throng_epl::{Program, StreamId};
use throng_model::{Order, Phase, Row, Schema, Time, Value};

pub struct Recent {
    rings: BTreeMap<String, Ring>,
    /// By stream of the rules that run: its type, and whether it is kept.
    streams: Vec<Option<(Arc<Schema>, bool)>>,
    /// By stream: up to where earlier rules made it while it was not kept.
    unkept: BTreeMap<String, Tick>,
    /// The frontier at which the rules last changed.
    switched: Option<Tick>,
    /// From the beginning of the subscription to its frontier.
    pub span: Option<Range<Tick>>,
    /// What the subscription missed.
    holes: VecDeque<Range<Tick>>,
    flaws: VecDeque<(Tick, String)>,
    count: u64,
    bytes: usize,
    max_bytes: usize,
}

/// Each millisecond has two: that of its timers, and that of its input. A subscriber gets each whole, and the same in every
/// deployment, so a tick and a count name a place in a stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tick(pub i64);

#[derive(Clone)]
pub struct Item {
    pub tick: Tick,
    pub schema: Arc<Schema>,
    pub row: Row,
    /// Whether it came from outside, and not from a rule.
    pub is_input: bool,
    /// Its place in the one order.
    number: u64,
    bytes: u32,
}

/// What comes next for a reader.
pub enum Passage {
    /// Whole ticks, perhaps none, and the tick after them.
    Events { items: Vec<Item>, flaws: Vec<String>, next: Tick },
    /// Events may be missing up to this tick.
    Gap(Tick),
}

struct Ring {
    items: VecDeque<Item>,
    bytes: usize,
    /// It has lost nothing from here on.
    whole_from: Tick,
    /// All that it has taken.
    taken: u64,
}

impl Tick {
    pub const MIN: Tick = Tick(i64::MIN);

    pub fn new(at: Time, phase: Phase) -> Self {
        Tick(at.saturating_mul(2) + i64::from(phase == Phase::Input))
    }

    /// The first that a subscriber lacks at this frontier.
    pub fn frontier(at: Time) -> Self {
        Tick::new(at, Phase::Input)
    }

    pub fn at(self) -> Time {
        self.0 >> 1
    }

    pub fn next(self) -> Self {
        Tick(self.0.saturating_add(1))
    }
}

impl Item {
    /// Such a one keeps its place, so that the ids of the others hold.
    pub fn is_erased(&self) -> bool {
        self.row.len() < self.schema.fields.len()
    }
}

impl Recent {
    pub fn new(max_bytes: usize) -> Self {
        let (rings, streams, unkept, holes, flaws) = Default::default();
        Recent { rings, streams, unkept, switched: None, span: None, holes, flaws, count: 0, bytes: 0, max_bytes }
    }

    /// The events that follow are of these rules, and the subscription has those of `kept`.
    pub fn switch(&mut self, program: &Program, kept: &[StreamId]) {
        let frontier = self.span.as_ref().map(|span| span.end);
        // A return to a checkpoint passes through earlier rules again, and they make nothing new.
        if let Some(end) = frontier.filter(|_| frontier != self.switched) {
            let others = self.streams.iter().flatten().filter(|(_, is_kept)| !is_kept);
            self.unkept.extend(others.map(|(schema, _)| (schema.name.clone(), end)));
        }
        self.switched = frontier;
        for name in kept.iter().map(|&stream| program.name(stream)) {
            let ring = Ring { items: VecDeque::new(), bytes: 0, whole_from: Tick::MIN, taken: 0 };
            self.rings.entry(name.to_owned()).or_insert(ring);
        }
        let streams = program.streams.iter().enumerate();
        self.streams =
            streams.map(|(id, own)| own.has_events().then(|| (own.schema.clone(), kept.contains(&id)))).collect();
    }

    pub fn push(&mut self, message: &Message) {
        let Message { stream, order, row: Some(row) } = message else { return };
        let Some(Some((schema, true))) = self.streams.get(*stream) else { return };
        let Some(ring) = self.rings.get_mut(&schema.name) else { return };
        let (tick, is_input) = (Tick::new(order.at, order.phase), *order == Order::input(order.at, order.root));
        let bytes = message.weight().try_into().unwrap_or(u32::MAX);
        ring.items.push_back(Item {
            tick,
            schema: schema.clone(),
            row: row.clone(),
            is_input,
            number: self.count,
            bytes,
        });
        (ring.bytes, self.bytes) = (ring.bytes + bytes as usize, self.bytes + bytes as usize);
        (ring.taken, self.count) = (ring.taken + 1, self.count + 1);
    }

    /// All before this frontier has been pushed. The first call begins the subscription, at `from` or else there.
    pub fn advance(&mut self, from: Option<Time>, frontier: Time) {
        let start = self.span.as_ref().map_or(Tick::frontier(from.unwrap_or(frontier)), |span| span.start);
        self.span = Some(start..Tick::frontier(frontier));
        let oldest = Tick::frontier(frontier.saturating_sub(MAX_AGE));
        self.bytes -= self.rings.values_mut().map(|ring| ring.forget_before(oldest)).sum::<usize>();
        while self.bytes > self.max_bytes
            && let Some(ring) = self.rings.values_mut().filter(|ring| ring.has_older()).max_by_key(|ring| ring.bytes)
        {
            self.bytes -= ring.forget_before(ring.items[0].tick.next());
        }
    }

    pub fn miss(&mut self, from: Time, to: Time) {
        self.holes.push_back(Tick::frontier(from)..Tick::frontier(to));
        if let Some((hole, span)) =
            self.holes.drain(..self.holes.len().saturating_sub(MAX_NOTICES)).next().zip(self.span.as_mut())
        {
            span.start = span.start.max(hole.end);
        }
    }

    /// Erases the events whose `id` is this one.
    pub fn erase(&mut self, id: &str) {
        for Item { schema, row, .. } in self.rings.values_mut().flat_map(|ring| &mut ring.items) {
            if matches!(schema.position("id").and_then(|place| row.get(place)), Some(Value::Text(own)) if **own == *id)
            {
                *row = Row::new([]);
            }
        }
    }

    pub fn flaw(&mut self, text: String) {
        self.flaws.extend(self.span.as_ref().map(|span| (span.end, text)));
        self.flaws.drain(..self.flaws.len().saturating_sub(MAX_NOTICES));
    }

    /// Whether it keeps all the wanted streams of the rules that run, and of those that have run from a tick on.
    pub fn keeps(&self, wanted: impl Fn(&str) -> bool, from: Option<Tick>) -> bool {
        self.streams.iter().flatten().all(|(schema, is_kept)| *is_kept || !wanted(&schema.name))
            && from.is_none_or(|from| self.unkept(wanted).all(|until| until <= from))
    }

    /// From where it lacks none of their events. None until the subscription begins.
    pub fn whole_from(&self, wanted: impl Fn(&str) -> bool) -> Option<Tick> {
        let ends = self.rings(&wanted).map(|ring| ring.whole_from).chain(self.unkept(&wanted));
        Some(ends.fold(self.span.as_ref()?.start, Tick::max))
    }

    /// It stops at the end of the tick in which a stream passes `limit` events.
    pub fn read(&self, wanted: impl Fn(&str) -> bool + Copy, from: Tick, limit: usize) -> Passage {
        let (whole_from, frontier) = (self.whole_from(wanted), self.span.as_ref().map_or(from, |span| span.end));
        let hole = self.holes.iter().find(|hole| hole.end > from);
        if let Some(end) =
            whole_from.max(hole.filter(|hole| hole.start <= from).map(|hole| hole.end)).filter(|&end| end > from)
        {
            return Passage::Gap(end);
        }
        let cuts = self.rings(wanted).filter_map(|ring| ring.items.get(ring.place(from).saturating_add(limit)));
        let next =
            cuts.map(|item| item.tick.next()).chain(hole.map(|hole| hole.start)).fold(frontier, Tick::min).max(from);
        let items = self.rings(wanted).flat_map(|ring| ring.items.range(ring.place(from)..ring.place(next)));
        let flaws = self.flaws.iter().filter(|(tick, _)| (from..next).contains(tick)).map(|(_, text)| text.clone());
        Passage::Events { items: in_order(items), flaws: flaws.collect(), next }
    }

    /// The latest `count` events from a tick on, whatever is missing among them.
    pub fn last(&self, wanted: impl Fn(&str) -> bool, from: Tick, count: usize) -> Vec<Item> {
        let tails = self.rings(wanted).flat_map(|ring| ring.items.range(ring.place(from)..).rev().take(count));
        let mut items = in_order(tails);
        items.drain(..items.len().saturating_sub(count));
        items
    }

    /// How many events of a stream it has been given.
    pub fn taken(&self, name: &str) -> Option<u64> {
        self.rings.get(name).map(|ring| ring.taken)
    }

    fn rings(&self, wanted: impl Fn(&str) -> bool) -> impl Iterator<Item = &Ring> {
        self.rings.iter().filter(move |(name, _)| wanted(name)).map(|(_, ring)| ring)
    }

    fn unkept(&self, wanted: impl Fn(&str) -> bool) -> impl Iterator<Item = Tick> {
        self.unkept.iter().filter(move |(name, _)| wanted(name)).map(|(_, until)| *until)
    }
}

impl Ring {
    fn place(&self, tick: Tick) -> usize {
        self.items.partition_point(|item| item.tick < tick)
    }

    /// The newest tick stays however large it is, or nobody could ever read it.
    fn has_older(&self) -> bool {
        self.items.front().map(|item| item.tick) < self.items.back().map(|item| item.tick)
    }

    /// Says how many bytes that frees.
    fn forget_before(&mut self, tick: Tick) -> usize {
        let before = self.bytes;
        while let Some(item) = self.items.pop_front_if(|item| item.tick < tick) {
            (self.bytes, self.whole_from) = (self.bytes - item.bytes as usize, item.tick.next());
        }
        before - self.bytes
    }
}

fn in_order<'a>(items: impl Iterator<Item = &'a Item>) -> Vec<Item> {
    let mut items: Vec<_> = items.cloned().collect();
    items.sort_by_key(|item| item.number);
    items
}

/// In milliseconds: a night's sleep of a laptop that follows alerts.
const MAX_AGE: i64 = 12 * 3_600_000;

/// Of holes, and of flaws. Either is rare.
const MAX_NOTICES: usize = 64;

#[cfg(test)]
mod tests;
