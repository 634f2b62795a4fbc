use throng_link::Verdict;
use throng_model::{Root, Time};

use crate::block::{Block, Entry};
use crate::verdicts::Verdicts;

/// Knows what is on disk and what is on its way there, and so what may be acknowledged and published.
///
/// `D` is whatever a delivery is acknowledged through.
pub struct Ledger<D> {
    /// Events before this are late. It never moves back, even if the clock does.
    pub watermark: Time,
    /// All that is due before this is on disk, and a restart would take no more of it.
    pub safe: Time,
    /// No entry is due at this time or later.
    pub horizon: Time,
    /// Why the last commit failed.
    pub fault: Option<String>,
    /// As it is on disk.
    lease: Time,
    waiting: Pile<D>,
    /// With its lease.
    writing: Option<(Pile<D>, Time)>,
    verdicts: Verdicts,
}

struct Pile<D> {
    entries: Vec<Entry>,
    /// Of the entries that begin runs of verdicts. They outlive the move into a block.
    roots: Vec<Root>,
    deliveries: Vec<(D, Vec<Verdict>)>,
    bytes: usize,
    /// The earliest time at which anything in it is due.
    floor: Time,
}

impl<D> Ledger<D> {
    /// `recent` are the last blocks of the log.
    pub fn new(watermark: Time, recent: impl Iterator<Item = Block>) -> Self {
        let mut ledger = Ledger {
            watermark,
            safe: Time::MIN,
            horizon: Time::MIN,
            fault: None,
            lease: Time::MIN,
            waiting: Pile::default(),
            writing: None,
            verdicts: Verdicts::default(),
        };
        for block in recent {
            ledger.lease = ledger.lease.max(block.lease);
            block.entries.iter().for_each(|entry| ledger.remember(entry, block.watermark));
            ledger.waiting.roots.clear();
        }
        (ledger.watermark, ledger.safe) = (watermark.max(ledger.lease), ledger.lease);
        ledger
    }

    /// Whether it was on time, if it is known.
    pub fn recall(&self, root: Root) -> Option<bool> {
        self.verdicts.recall(root)
    }

    pub fn add(&mut self, entry: Entry) {
        self.remember(&entry, self.watermark);
        self.hold(entry.due());
        self.waiting.bytes += entry.weight();
        self.waiting.entries.push(entry);
    }

    /// Publishes no watermark past this time until the next commit is done.
    pub fn hold(&mut self, due: Time) {
        self.waiting.floor = self.waiting.floor.min(due);
    }

    /// A retry waits for a commit too, as its first try may not be on disk yet.
    pub fn await_commit(&mut self, delivery: D, verdicts: Vec<Verdict>) {
        self.waiting.bytes += size_of::<(D, Verdict)>() + verdicts.len() * size_of::<Verdict>();
        self.waiting.deliveries.push((delivery, verdicts));
    }

    pub fn is_full(&self) -> bool {
        self.waiting.bytes > MAX_WAITING_BYTES
    }

    pub fn advance(&mut self, watermark: Time) {
        self.watermark = self.watermark.max(watermark);
        // A gateway that cannot write takes no events, and should not hold the others up.
        let lease = if self.fault.is_some() { Time::MAX } else { self.lease };
        let writing = self.writing.as_ref().map_or(Time::MAX, |(pile, _)| pile.floor);
        self.safe = self.safe.max(self.watermark.min(lease).min(self.waiting.floor).min(writing));
        self.verdicts.forget_before(self.watermark.saturating_sub(MEMORY));
    }

    /// The next block to write, unless one is being written or there is no need. Its lease covers the next `step`.
    pub fn commit(&mut self, is_wanted: bool, step: i64) -> Option<Block> {
        let is_wanted = is_wanted || self.waiting.bytes > 0 || self.lease < self.watermark + RENEWAL;
        if self.writing.is_some() || !is_wanted {
            return None;
        }
        let (mut pile, lease) = (std::mem::take(&mut self.waiting), self.watermark + LEASE.max(step));
        let entries = std::mem::take(&mut pile.entries);
        self.writing = Some((pile, lease));
        Some(Block { watermark: self.watermark, lease, entries })
    }

    /// The deliveries to acknowledge. After a failure all are dropped, and their clients try again.
    pub fn committed(&mut self, outcome: Result<(), String>) -> Vec<(D, Vec<Verdict>)> {
        let Some((mut pile, lease)) = self.writing.take() else { return Vec::new() };
        self.fault = outcome.err();
        if self.fault.is_none() {
            self.lease = lease;
        } else {
            self.verdicts.withdraw(pile.roots.drain(..).chain(std::mem::take(&mut self.waiting).roots));
            pile.deliveries.clear();
        }
        self.advance(self.watermark);
        pile.deliveries
    }

    fn remember(&mut self, entry: &Entry, watermark: Time) {
        self.horizon = self.horizon.max(entry.due().saturating_add(1));
        self.verdicts.add(entry.root, entry.late_at.is_none(), watermark, &mut self.waiting.roots);
    }
}

impl<D> Default for Pile<D> {
    fn default() -> Self {
        Pile { entries: Vec::new(), roots: Vec::new(), deliveries: Vec::new(), bytes: 0, floor: Time::MAX }
    }
}

/// How far a lease runs ahead of the watermark, and how little may be left of it. An idle gateway writes up to four times
/// a second, and one that restarts within a lease takes some events for late that were nearly so.
const LEASE: i64 = 400;
const RENEWAL: i64 = 150;

/// For how many milliseconds a retry is known as one. A later retry counts as late.
pub const MEMORY: i64 = 120_000;

/// Past this, clients wait for the disk.
const MAX_WAITING_BYTES: usize = 16 << 20;
