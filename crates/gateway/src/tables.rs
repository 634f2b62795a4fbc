use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::ops::Range;

use throng_engine::Message;
use throng_epl::{Program, StreamId, StreamKind};
use throng_member::{decode, encode};
use throng_model::{Row, StableHasher, Time};
use throng_slicing::wire::{Source, TableState};
use tracing::{info, warn};

use crate::versions::{Version, Versions};

/// The versions of reference tables that this gateway has logged. Only the assignment's reader logs new ones.
pub struct Tables {
    pub is_reader: bool,
    logged: BTreeMap<Key, Versions>,
    /// Those of the running rules.
    tables: BTreeMap<StreamId, (Key, TableState)>,
    /// Whether the epoch begins with no state, and has not yet been sent the versions in force at its start.
    opening: bool,
    /// The latest version of each table that is not on disk, with the time at which it takes effect.
    waiting: BTreeMap<Key, (Time, Version)>,
    writing: BTreeMap<Key, (Time, Version)>,
    /// Whether those that wait have missed their time, because a commit failed.
    delayed: bool,
}

/// A hash of a table's name and columns.
type Key = u64;

/// What came of reading a table's source.
#[derive(Debug)]
pub enum Reading {
    /// With a line for each kind of row that was skipped or mended.
    Changed(Version, Vec<String>),
    Unchanged,
    Failed(String),
}

impl Tables {
    /// `kept` is what `commit` gave to be kept.
    pub fn new(kept: &[Vec<u8>]) -> Self {
        let mut logged = BTreeMap::<Key, Versions>::new();
        for (key, at, rows) in kept.iter().filter_map(|file| decode::<(Key, Time, Row)>(file)) {
            Version::new(rows).into_iter().for_each(|version| logged.entry(key).or_default().add(at, version));
        }
        let (tables, waiting, writing) = Default::default();
        Tables { is_reader: false, logged, tables, opening: false, waiting, writing, delayed: false }
    }

    /// For a new epoch.
    pub fn begin(&mut self, program: &Program, opening: bool) {
        let mut states: BTreeMap<_, _> = std::mem::take(&mut self.tables).into_values().collect();
        for (stream, table) in program.streams.iter().enumerate().filter(|(_, of)| of.kind == StreamKind::Reference) {
            let (name, mut hasher) = (&table.schema.name, StableHasher::default());
            name.hash(&mut hasher);
            table.schema.fields.iter().for_each(|field| (&field.name, field.ty.to_string()).hash(&mut hasher));
            let state =
                states.remove(&hasher.finish()).unwrap_or(TableState { name: name.clone(), ..Default::default() });
            self.tables.insert(stream, (hasher.finish(), state));
        }
        self.opening = opening;
    }

    pub fn states(&self) -> Vec<TableState> {
        self.tables.values().filter(|_| self.is_reader).map(|(_, state)| state.clone()).collect()
    }

    /// Rules must not start before this, as they would take a table that is not there yet for an empty one.
    pub fn are_ready(&self) -> bool {
        !self.opening || self.tables.values().all(|(key, _)| self.logged.contains_key(key))
    }

    /// Returns the time at which a new version takes effect, which is not before `at`.
    pub fn take(&mut self, stream: StreamId, reading: Reading, at: Time) -> Option<Time> {
        let (key, state) = self.tables.get_mut(&stream)?;
        let (last_fault, is_first) = (std::mem::take(&mut state.fault), self.opening && !self.logged.contains_key(key));
        match reading {
            Reading::Changed(version, notes) => {
                (state.rows, state.versions) = (version.rows().len() as u64, state.versions + 1);
                (state.since, state.notes) = (at, notes);
                info!(table = state.name, rows = state.rows, since = state.since, "logged a version");
                self.waiting.insert(*key, (at, version));
                return Some(at);
            }
            Reading::Unchanged => {}
            Reading::Failed(fault) => {
                if fault != last_fault {
                    let effect = if is_first { "results wait" } else { "its last version stays in force" };
                    warn!("the table {} cannot be read, so {effect}: {fault}", state.name);
                }
                state.fault = fault;
            }
        }
        None
    }

    pub fn have_news(&self) -> bool {
        !self.waiting.is_empty()
    }

    /// The files to write, and those to remove because no epoch will start before `needed`.
    pub fn commit(&mut self, needed: Time) -> Vec<(String, Option<Vec<u8>>)> {
        let name = |key: Key, at: Time| format!("{key:016x}-{:016x}", at as u64);
        let mut files = Vec::new();
        for (key, state) in self.tables.values_mut() {
            let Some(versions) = self.logged.get_mut(key) else { continue };
            let (times, early) = versions.forget(needed);
            state.forgotten += early;
            files.extend(times.into_iter().map(|at| (name(*key, at), None)));
        }
        self.writing = std::mem::take(&mut self.waiting);
        for (&key, (at, version)) in &mut self.writing {
            *at = self.logged.get(&key).map_or(*at, |versions| versions.next_free(*at));
            files.push((name(key, *at), Some(encode(&(key, *at, version.rows())))));
        }
        files
    }

    pub fn committed(&mut self, is_on_disk: bool) {
        for (key, (at, version)) in std::mem::take(&mut self.writing) {
            match is_on_disk {
                true => self.logged.entry(key).or_default().add(at, version),
                false => drop(self.waiting.entry(key).or_insert((at, version))),
            }
        }
        self.delayed = !is_on_disk;
    }

    /// If a failed commit let time pass the versions that wait, they take effect at `at` instead. Says whether so.
    pub fn postpone(&mut self, at: Time) -> bool {
        let late = self.waiting.values_mut().filter(|_| self.delayed);
        late.map(|(from, _)| *from = at.max(*from)).count() > 0
    }

    /// The versions to send in this span, in order.
    pub fn during(&mut self, span: Range<Time>, source: &Source) -> Vec<Message> {
        let (opens, mut due) = (std::mem::take(&mut self.opening), Vec::new());
        for (&stream, versions) in self.tables.iter().filter_map(|(id, (key, _))| Some((id, self.logged.get(key)?))) {
            let opening = versions
                .in_force(span.start, |at| source.covers(at))
                .filter(|_| opens)
                .map(|version| (span.start, version));
            let later = versions.during(span.start + i64::from(opens)..span.end).filter(|(at, _)| source.covers(*at));
            due.extend(opening.into_iter().chain(later).map(|(at, version)| version.message(stream, at)));
        }
        due.sort_by(|a, b| a.order.cmp(&b.order));
        due
    }
}
