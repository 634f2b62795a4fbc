use std::collections::BTreeMap;

use throng_model::Time;
use throng_slicing::wire::Source;
use throng_store::log::{Error, Position, Reader};

use crate::block::{Block, Entry};

/// Reads a gateway's log, as [`Reader`] does.
pub trait Journal {
    fn seek(&mut self, time: Time) -> Result<Position, Error>;
    fn read(&mut self, position: &mut Position) -> Result<Option<Vec<u8>>, Error>;
}

/// Follows the log from some time on, and puts its entries in order of time.
pub struct Tail {
    position: Position,
    /// All that is due before this has been read.
    complete: Time,
    /// Entries that are due before this have been given, or are not wanted.
    given: Time,
    /// By the time at which they are due, as they were logged, and with their weight.
    pending: BTreeMap<Time, (Vec<Entry>, usize)>,
    pending_bytes: usize,
}

impl Tail {
    pub fn new(journal: &mut impl Journal, source: &Source, start: Time) -> Result<Self, Error> {
        let position = journal.seek(source.read_from(start))?;
        Ok(Tail { position, complete: Time::MIN, given: start, pending: BTreeMap::new(), pending_bytes: 0 })
    }

    /// The bytes that it has not given, of a log that ends at `end`.
    pub fn backlog(&self, end: Position) -> u64 {
        end.saturating_sub(self.position) + self.pending_bytes as u64
    }

    /// Reads a step's worth of the log up to `end`, which holds all that is due before `safe`. Returns the time before
    /// which it has all. What is damaged is skipped, and told to `damaged`.
    pub fn read(
        &mut self,
        journal: &mut impl Journal,
        source: &Source,
        (end, safe): (Position, Time),
        mut damaged: impl FnMut(String),
    ) -> Result<Time, Error> {
        let last = end.min(self.position + BYTES_PER_STEP);
        while self.position < last && self.complete <= self.given.saturating_add(LONGEST_READ_AHEAD) {
            match journal.read(&mut self.position).map(|bytes| bytes.map(|bytes| Block::from_bytes(&bytes))) {
                Ok(Some(Some(block))) => self.add(block, source),
                Ok(Some(None)) => damaged(format!("the block that ends at byte {} cannot be decoded", self.position)),
                Ok(None) => damaged(format!("it is damaged from byte {}", std::mem::replace(&mut self.position, end))),
                Err(error @ Error::Io { .. }) => return Err(error),
                Err(error) => damaged(error.to_string()),
            }
        }
        Ok(if self.position >= end { safe } else { self.complete.min(safe) })
    }

    fn add(&mut self, block: Block, source: &Source) {
        self.complete = self.complete.max(block.watermark);
        let mut entries = block.entries.into_iter();
        while let Some(logged) = entries.as_slice().first().map(Entry::due) {
            let count = entries.as_slice().iter().take_while(|entry| entry.due() == logged).count();
            let late_at = source.gap_at(logged).map(|gap| gap.end);
            let (run, due) = (entries.by_ref().take(count), late_at.unwrap_or(logged));
            if due < self.given || !source.covers(due) {
                run.for_each(drop);
                continue;
            }
            let (pile, bytes) = self.pending.entry(due).or_default();
            pile.extend(run.map(|mut entry| {
                entry.late_at = late_at.or(entry.late_at);
                (*bytes, self.pending_bytes) = (*bytes + entry.weight(), self.pending_bytes + entry.weight());
                entry
            }));
        }
    }

    /// Where a step that goes up to `until` should end instead, so as not to be too large.
    pub fn step_end(&self, until: Time) -> Time {
        let mut bytes = 0;
        let last = self.pending.range(..until).find(|(_, (_, weight))| {
            bytes += *weight as u64;
            bytes > BYTES_PER_STEP
        });
        last.map_or(until, |(at, _)| at + 1)
    }

    /// The entries that are due before this time, in order. Of repeats it gives the last.
    pub fn take(&mut self, until: Time) -> impl Iterator<Item = Entry> + use<> {
        let later = self.pending.split_off(&until);
        let due = std::mem::replace(&mut self.pending, later);
        self.pending_bytes -= due.values().map(|(_, bytes)| bytes).sum::<usize>();
        self.given = until;
        due.into_values().flat_map(|(mut entries, _)| {
            if !entries.is_sorted_by(|a, b| a.root < b.root) {
                entries.reverse();
                entries.sort_by_key(|entry| entry.root);
                entries.dedup_by_key(|entry| entry.root);
            }
            entries
        })
    }
}

impl Journal for Reader {
    fn seek(&mut self, time: Time) -> Result<Position, Error> {
        Reader::seek(self, time)
    }

    fn read(&mut self, position: &mut Position) -> Result<Option<Vec<u8>>, Error> {
        Reader::read(self, position)
    }
}

/// Congestion is noticed between steps.
const BYTES_PER_STEP: u64 = 1 << 20;

/// In milliseconds of event time. It keeps a long replay on disk and out of memory.
const LONGEST_READ_AHEAD: i64 = 2_000;
