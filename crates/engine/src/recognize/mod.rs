//! Runs `match_recognize`.

mod automaton;
mod partition;
mod path;
mod plan;
mod report;
mod view;

use std::collections::BTreeSet;
use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use throng_model::{Row, Time};

use crate::eval::{Env, Key, Moment};
use crate::operator::{Entry, Match};
use crate::{Limits, Overflow};
use partition::{Partial, Partition, Turn};
pub use plan::RecognizePlan;

/// The state of one running `match_recognize`.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Recognizer {
    /// Each holds a row.
    #[serde(with = "indexmap::map::serde_seq")]
    partitions: IndexMap<Key, Partition, foldhash::fast::RandomState>,
    /// Each partition's `due`.
    #[serde(skip)]
    timers: BTreeSet<(Time, Key)>,
    /// The sum of their weights.
    #[serde(skip)]
    weight: usize,
    /// An empty partition for the next new key, so that a row that begins nothing costs no allocation.
    #[serde(skip)]
    spare: Partition,
    #[serde(skip)]
    scratch: Vec<Partial>,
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
        let mut scratch = std::mem::take(&mut self.scratch);
        let turn = &mut Turn { plan, moment, limits, found, scratch: &mut scratch };
        let key = |entry: &Entry| Env::at(&entry.row, moment).key(&plan.clause.partition_by);
        for entry in left {
            self.visit(plan, key(entry), |partition| partition.leave(entry, turn))?;
        }
        for entry in entered {
            self.visit(plan, key(entry), |partition| partition.enter(entry, turn))?;
            limits.check_groups(self.partitions.len())?;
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
        self.scratch = scratch;
        Ok(())
    }

    /// Acts on a key's partition, which exists only while it holds a row.
    fn visit<T>(&mut self, plan: &RecognizePlan, key: Key, act: impl FnOnce(&mut Partition) -> T) -> T {
        let place = self.partitions.get_index_of(&key);
        let partition = place.map_or(&mut self.spare, |place| &mut self.partitions[place]);
        let (weight, due) = (partition.weight, partition.due);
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
            (Some(place), true) => self.spare = self.partitions.swap_remove_index(place).unwrap_or_default().1,
            _ => {}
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
        self.partitions.extend(other.partitions);
    }

    /// Keeps the partitions whose events pass. It is always the last call before state that has been stored or merged runs
    /// again, so it builds the indexes anew.
    pub fn retain(&mut self, keeps: &dyn Fn(&Row) -> bool) {
        self.partitions.retain(|_, partition| keeps(&partition.rows[0].entry.row));
        self.weight = self.partitions.values().map(|partition| partition.weight).sum();
        let timer = |(key, partition): (&Key, &Partition)| Some((partition.due?, key.clone()));
        self.timers = self.partitions.iter().filter_map(timer).collect();
    }
}
