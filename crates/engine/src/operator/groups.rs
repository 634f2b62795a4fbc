use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use throng_epl::Statement;
use throng_model::{Time, Value};

use super::accumulator::Accumulator;
use super::tuple::{Entries, Tuple};
use crate::eval::{Env, Fields, Key};
use crate::{Limits, Overflow};

/// A statement's groups, in the order of their first rows until one is removed.
#[derive(Default)]
pub struct Groups(pub IndexMap<Key, Group, foldhash::fast::RandomState>);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Group {
    /// Its first row, which gives the grouped columns, the group's rank, and the slice that it belongs to.
    pub witness: Entries,
    pub rows: i64,
    accumulators: Vec<Accumulator>,
}

impl Groups {
    /// The number of the row's group, which is made if it is new.
    #[inline]
    pub fn find(
        &mut self,
        statement: &Statement,
        tuple: &(impl Tuple + ?Sized),
        now: Time,
        removable: bool,
        limits: &Limits,
    ) -> Result<usize, Overflow> {
        if statement.group_by.is_empty() && !self.0.is_empty() {
            return Ok(0);
        }
        let entry = self.0.entry(Env::new(tuple, now).key(&statement.group_by));
        let number = entry.index();
        entry.or_insert_with(|| Group {
            witness: tuple.entries(),
            rows: 0,
            accumulators: statement.aggregates.iter().map(|aggregate| Accumulator::new(aggregate, removable)).collect(),
        });
        limits.check_groups(self.0.len()).map(|()| number)
    }
}

impl Group {
    #[inline]
    pub fn apply(&mut self, statement: &Statement, fields: &(impl Fields + ?Sized), now: Time, weight: i64) {
        self.rows += weight;
        for (accumulator, aggregate) in self.accumulators.iter_mut().zip(&statement.aggregates) {
            accumulator.apply(aggregate, &Env::new(fields, now), weight);
        }
    }

    pub fn values(&mut self, statement: &Statement) -> SmallVec<[Value; 4]> {
        let pairs = self.accumulators.iter_mut().zip(&statement.aggregates);
        pairs.map(|(accumulator, aggregate)| accumulator.value(aggregate)).collect()
    }

    /// What is left of it once its batch has been replaced.
    pub fn emptied(self) -> Group {
        Group { witness: self.witness, rows: 0, accumulators: Vec::new() }
    }
}
