//! Runs `match_recognize`.

mod automaton;
mod fold;
mod partition;
mod path;
mod plan;
mod report;
mod view;

use std::collections::BTreeSet;
use std::hint::black_box;
use std::ops::BitXor;
use std::sync::Arc;

use indexmap::IndexMap;
use indexmap::map::RawEntryApiV1;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use throng_model::{Row, Time};

use crate::eval::{Env, Key, Moment};
use crate::operator::{Ahead, Entry, Match};
use crate::{Limits, Overflow};
pub use fold::{FoldPlan, Folder};
use partition::{Partition, Turn};
pub use plan::RecognizePlan;

/// The state of one running `match_recognize`.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Recognizer {
    #[serde(with = "indexmap::map::serde_seq")]
    partitions: IndexMap<Key, Partition, foldhash::fast::RandomState>,
    /// Each partition's `due`.
    #[serde(skip)]
    timers: BTreeSet<(Time, Key)>,
    /// The sum of their weights.
    #[serde(skip)]
    weight: usize,
    /// How many partitions hold no row. They wait for their key's next match until they outnumber the others.
    #[serde(skip)]
    empty: usize,
    /// An empty partition for the next new key, so that a row that begins nothing costs no allocation.
    #[serde(skip)]
    spare: Partition,
}

impl Recognizer {
    /// Takes what has entered and left the source's window. The matches come in the order of the events that end them.
    pub fn update(
        &mut self,
        plan: &RecognizePlan,
        entered: &[Arc<Entry>],
        left: &[Arc<Entry>],
        moment: Moment,
        limits: &Limits,
        found: &mut Vec<Match>,
    ) -> Result<(), Overflow> {
        let turn = &mut Turn { plan, moment, limits, found };
        let key = |entry: &Entry| Env::at(&entry.row, moment).key(&plan.clause.partition_by);
        for entry in left {
            self.visit(plan, key(entry), |partition| partition.leave(entry, turn))?;
        }
        for entry in entered {
            self.visit(plan, key(entry), |partition| partition.enter(entry, turn))?;
            limits.check_groups(self.partitions.len() - self.empty)?;
            if self.weight > limits.partial_matches {
                return Err(Overflow::PartialMatches(limits.partial_matches));
            }
        }
        // A window may drop an event in the very change that brings it.
        if !left.is_empty()
            && let Some(newest) = entered.iter().map(|entry| &entry.order).min()
        {
            for entry in left.iter().filter(|entry| entry.order >= *newest) {
                self.visit(plan, key(entry), |partition| partition.leave(entry, turn))?;
            }
        }

        Ok(())
    }

    /// Reads a little of the partitions of the next events, which brings them into the cache.
    pub fn foresee(&self, plan: &RecognizePlan, ahead: &Ahead) {
        let hashes = ahead.hashes(&plan.clause.partition_by, self.partitions.hasher());
        let find = |&hash: &u64| self.partitions.raw_entry_v1().from_hash(hash, |_| true);
        let found: SmallVec<[_; Ahead::EVENTS]> = hashes.iter().filter_map(find).collect();
        let own = |(key, partition): &(&Key, &Partition)| {
            key.capacity() ^ partition.partials.capacity() ^ partition.waiting.len() ^ partition.rows.len()
        };
        black_box(found.iter().map(own).fold(0, BitXor::bitxor));
        let ends =
            || found.iter().flat_map(|(_, partition)| partition.rows.front().into_iter().chain(partition.rows.back()));
        black_box(ends().map(|held| held.entered).fold(0, BitXor::bitxor));
        black_box(ends().map(|held| held.entry.row.len()).fold(0, BitXor::bitxor));
    }

    /// Acts on a key's partition, which is made only if it comes to hold a row.
    fn visit<T>(&mut self, plan: &RecognizePlan, key: Key, act: impl FnOnce(&mut Partition) -> T) -> T {
        let place = self.partitions.get_index_of(&key);
        let partition = place.map_or(&mut self.spare, |place| &mut self.partitions[place]);
        let (weight, due, was_empty) = (partition.weight, partition.due, partition.rows.is_empty());
        let result = act(partition);
        partition.tidy(plan);
        self.weight = self.weight - weight + partition.weight;
        if partition.due != due {
            if let Some(due) = due {
                self.timers.remove(&(due, key.clone()));
            }
            self.timers.extend(partition.due.map(|due| (due, key.clone())));
        }
        match (place, partition.rows.is_empty()) {
            (None, false) => drop(self.partitions.insert(key, std::mem::take(&mut self.spare))),
            (Some(_), is_empty) => self.empty = self.empty + usize::from(is_empty) - usize::from(was_empty),
            (None, true) => {}
        }
        if 2 * self.empty > self.partitions.len() {
            self.partitions.retain(|_, partition| !partition.rows.is_empty());
            self.partitions.shrink_to(2 * self.partitions.len());
            self.empty = 0;
        }
        result
    }

    /// Its next timer, which lies after the moment at which it was set.
    pub fn due(&self) -> Option<Time> {
        self.timers.first().map(|(due, _)| *due)
    }

    /// Fires the timers that are due at `moment.now`.
    pub fn tick(&mut self, plan: &RecognizePlan, moment: Moment, found: &mut Vec<Match>) {
        let before = found.len();
        while let Some((_, key)) = self.timers.first().filter(|(due, _)| *due <= moment.now) {
            self.visit(plan, key.clone(), |partition| partition.release(plan, moment, found));
        }
        found[before..].sort_by(|a, b| a.witness.cmp(&b.witness));
    }

    /// Whether it holds nothing.
    pub fn is_idle(&self) -> bool {
        self.partitions.is_empty()
    }

    /// Adds the partitions of another slice.
    pub fn merge(&mut self, other: Recognizer) {
        self.partitions.extend(other.partitions.into_iter().filter(|(_, partition)| !partition.rows.is_empty()));
    }

    /// Keeps the partitions whose events pass. It is always the last call before state that has been stored or merged runs
    /// again, so it builds the indexes anew.
    pub fn retain(&mut self, keeps: &dyn Fn(&Row) -> bool) {
        self.partitions.retain(|_, partition| partition.rows.front().is_some_and(|first| keeps(&first.entry.row)));
        self.empty = 0;
        self.weight = self.partitions.values().map(|partition| partition.weight).sum();
        let timer = |(key, partition): (&Key, &Partition)| Some((partition.due?, key.clone()));
        self.timers = self.partitions.iter().filter_map(timer).collect();
    }
}
