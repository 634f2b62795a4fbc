use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use throng_epl::Aggregate;
use throng_model::Value;

use super::accumulator::{Accumulator, Values};
use super::tuple::{Entries, Tuple};
use crate::eval::{Env, Fields, Key};

/// Groups by their keys, in the order of their first rows until one is removed.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Groups(#[serde(with = "indexmap::map::serde_seq")] pub IndexMap<Key, Group, foldhash::fast::RandomState>);

#[derive(Clone, Serialize, Deserialize)]
pub struct Group {
    /// Its first row, which gives the grouped columns, the group's rank, and the slice that it belongs to.
    pub witness: Entries,
    pub rows: i64,
    accumulators: Box<[Accumulator]>,
}

impl Groups {
    /// The number of a key's group, which is made from this row if it is new.
    #[inline]
    pub fn find(
        &mut self,
        key: Key,
        aggregates: &[Aggregate],
        tuple: &(impl Tuple + ?Sized),
        removable: bool,
    ) -> usize {
        if key.is_empty() && !self.0.is_empty() {
            return 0;
        }
        let entry = self.0.entry(key);
        let number = entry.index();
        entry.or_insert_with(|| Group::new(tuple.entries(), aggregates, removable));
        number
    }

    /// Adds a row to its group or takes it away, and keeps no empty group but that of all rows.
    pub fn apply(
        &mut self,
        key: Key,
        aggregates: &[Aggregate],
        env: &Env<[std::sync::Arc<super::Entry>]>,
        removable: bool,
        weight: i64,
    ) {
        let (is_total, number) = (key.is_empty(), self.find(key, aggregates, env.fields(), removable));
        self.0[number].apply(aggregates, env, weight);
        if self.0[number].rows <= 0 && !(is_total && aggregates.iter().any(|aggregate| aggregate.ever)) {
            self.0.swap_remove_index(number);
        }
    }

    pub fn in_order(&self) -> Vec<&Group> {
        let mut groups: Vec<_> = self.0.values().collect();
        groups.sort_by(|a, b| a.witness.cmp(&b.witness));
        groups
    }

    pub fn merge(&mut self, other: Groups) {
        self.0.extend(other.0);
        self.0.sort_by(|_, a, _, b| a.witness.cmp(&b.witness));
    }

    pub fn retain(&mut self, owns: impl Fn(&Entries) -> bool) {
        self.0.retain(|_, group| owns(&group.witness));
    }
}

impl Group {
    pub fn new(witness: Entries, aggregates: &[Aggregate], removable: bool) -> Self {
        let accumulators = aggregates.iter().map(|aggregate| Accumulator::new(aggregate, removable)).collect();
        Group { witness, rows: 0, accumulators }
    }

    #[inline]
    pub fn apply(&mut self, aggregates: &[Aggregate], env: &Env<impl Fields + ?Sized>, weight: i64) {
        self.rows += weight;
        for (accumulator, aggregate) in self.accumulators.iter_mut().zip(aggregates) {
            accumulator.apply(aggregate, env, weight);
        }
    }

    /// In place of all its rows, for a group with one aggregate.
    pub fn answer(&mut self, rows: usize, value: Value) {
        (self.rows, self.accumulators) = (rows as i64, Box::new([Accumulator::Extreme(value)]));
    }

    #[inline]
    pub fn values(&self, aggregates: &[Aggregate]) -> Values {
        self.accumulators.iter().zip(aggregates).map(|(accumulator, aggregate)| accumulator.value(aggregate)).collect()
    }

    /// What is left of it once its batch has been replaced.
    pub fn emptied(self) -> Group {
        Group { witness: self.witness, rows: 0, accumulators: Box::default() }
    }
}
