use std::collections::{BTreeMap, HashSet};

use throng_model::{Root, Time};
use throng_slicing::wire::Source;
use throng_store::log::{Error, Position};

use crate::block::{Block, Entry};
use crate::tail::Journal;

/// Gives the entries of several logs, each event once, in the order in which rules get them. An event that was on time
/// at any gateway is on time.
pub struct Export<J> {
    logs: Vec<Cursor<J>>,
    pending: BTreeMap<(Time, Root), Entry>,
    /// The events that are late somewhere, and have not been given yet.
    late: HashSet<Root>,
    /// What could not be read.
    pub damage: Vec<String>,
}

struct Cursor<J> {
    journal: J,
    source: Option<Source>,
    position: Position,
    end: Position,
    /// All that is due before this has been read.
    complete: Time,
}

impl<J: Journal> Export<J> {
    /// Each log comes with its entry in the assignment, which may say that some of its events were late after all. What
    /// is logged after this call is left out.
    pub fn new(logs: Vec<(J, Option<Source>)>) -> Result<Self, Error> {
        let mut export =
            Export { logs: Vec::new(), pending: BTreeMap::new(), late: HashSet::new(), damage: Vec::new() };
        for (mut journal, source) in logs {
            let start = journal.seek(Time::MIN)?;
            let mut cursor = Cursor { journal, source, position: start, end: Position::MAX, complete: Time::MIN };
            while let Some(entries) = cursor.next(&mut export.damage)? {
                export.late.extend(entries.iter().filter(|entry| entry.late_at.is_some()).map(|entry| entry.root));
            }
            if let Some(source) = cursor.source.as_ref().filter(|source| source.end > cursor.position) {
                let (name, missing) = (source.name.escape_debug(), source.end - cursor.position);
                export.damage.push(format!("the log of the gateway {name} has lost its last {missing} bytes or more"));
            }
            export.logs.push(Cursor { position: start, end: cursor.position, complete: Time::MIN, ..cursor });
        }
        Ok(export)
    }

    pub fn read(&mut self) -> Result<Option<Entry>, Error> {
        loop {
            let Some(slowest) = self.logs.iter_mut().min_by_key(|log| log.complete) else { return Ok(None) };
            if let Some(first) = self.pending.first_entry().filter(|first| first.key().0 < slowest.complete) {
                let entry = first.remove();
                if self.late.remove(&entry.root) || entry.late_at.is_none() {
                    return Ok(Some(entry));
                }
                continue;
            }
            let Some(entries) = slowest.next(&mut Vec::new())? else {
                match self.pending.is_empty() && self.logs.iter().all(|log| log.complete == Time::MAX) {
                    true => return Ok(None),
                    false => continue,
                }
            };
            for entry in entries {
                let key = (entry.due(), entry.root);
                if entry.late_at.is_none() || !self.pending.contains_key(&key) {
                    self.pending.insert(key, entry);
                }
            }
        }
    }
}

impl<J: Journal> Cursor<J> {
    fn next(&mut self, damage: &mut Vec<String>) -> Result<Option<Vec<Entry>>, Error> {
        let read = if self.position < self.end { self.journal.read(&mut self.position) } else { Ok(None) };
        match read.map(|bytes| bytes.map(|bytes| Block::from_bytes(&bytes))) {
            Ok(Some(Some(Block { watermark, mut entries, .. }))) => {
                self.complete = self.complete.max(watermark);
                let is_in_gap = |entry: &Entry| self.source.iter().any(|source| source.gap_at(entry.due()).is_some());
                entries.iter_mut().filter(|entry| is_in_gap(entry)).for_each(|entry| entry.late_at = Some(entry.due()));
                return Ok(Some(entries));
            }
            Ok(None) => {
                self.complete = Time::MAX;
                return Ok(None);
            }
            Ok(Some(None)) => damage.push(format!("the block that ends at byte {} cannot be decoded", self.position)),
            Err(error @ Error::Io { .. }) => return Err(error),
            Err(error) => damage.push(error.to_string()),
        }
        Ok(Some(Vec::new()))
    }
}
