//! A statement's aggregates as rows enter and leave.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use throng_epl::{AggregateKind, Statement};
use throng_model::Value;

use super::accumulator::Values;
use super::groups::Groups;
use super::scene::Scene;
use super::tuple::{Change, Entries};
use super::{Entry, empty_aggregates};
use crate::eval::{Env, Key};
use crate::{Limits, Overflow};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Running {
    /// One for each level of a rollup, or else one. There is none until the first row.
    pub levels: Vec<Groups>,
    /// One for each aggregate that names a grouping of its own.
    own: Vec<Groups>,
}

/// One change, and the group that it touches at one level.
#[derive(Clone, Copy)]
pub struct Touch {
    pub level: usize,
    group: usize,
    /// Its number among the entering rows and then the leaving ones.
    pub change: usize,
    /// How many entering and leaving rows it stands for.
    pub weights: [usize; 2],
}

/// The rows that enter, and those that leave.
pub type Rows = [Vec<Change>; 2];

pub fn nth(rows: &Rows, number: usize) -> &Change {
    rows[0].get(number).unwrap_or_else(|| &rows[1][number - rows[0].len()])
}

impl Running {
    /// Finds the groups of all the rows, level by level, and makes those that are new.
    #[inline]
    pub fn touch(
        &mut self,
        scene: &Scene,
        rows: &Rows,
        removable: bool,
        touched: &mut Vec<Touch>,
        limits: &Limits,
    ) -> Result<(), Overflow> {
        let statement = &scene.step.statement;
        if self.levels.is_empty() {
            self.levels = vec![Groups::default(); level_count(statement)];
            self.own = vec![Groups::default(); scene.step.own_groupings.len()];
        }
        touched.clear();
        for (level, groups) in self.levels.iter_mut().enumerate() {
            for (change, Change { entries, .. }) in rows.iter().flatten().enumerate() {
                let group = groups.find(key(scene, level, entries), &statement.aggregates, &entries[..], removable);
                let enters = change < rows[0].len();
                touched.push(Touch { level, group, change, weights: [enters.into(), (!enters).into()] });
            }
            limits.check_groups(groups.0.len())?;
        }
        self.own.iter().try_for_each(|groups| limits.check_groups(groups.0.len()))
    }

    #[inline]
    pub fn apply(&mut self, scene: &Scene, rows: &Rows, removable: bool, touched: &[Touch]) {
        let aggregates = &scene.step.statement.aggregates;
        for touch in in_turn(rows, touched) {
            let weight = if touch.change < rows[0].len() { 1 } else { -1 };
            let env = Env::at(&nth(rows, touch.change).entries[..], scene.moment());
            self.levels[touch.level].0[touch.group].apply(aggregates, &env, weight);
            for (groups, &number) in self.own.iter_mut().zip(&scene.step.own_groupings).filter(|_| touch.level == 0) {
                let key = env.key(aggregates[number].group_by.as_deref().unwrap_or_default());
                groups.apply(key, &aggregates[number..=number], &env, removable, weight);
            }
        }
    }

    #[inline]
    pub fn values_at(&self, scene: &Scene, touch: Touch, entries: &[Arc<Entry>]) -> Values {
        let values = self.levels[touch.level].0[touch.group].values(&scene.step.statement.aggregates);
        self.complete(scene, touch.level, entries, values)
    }

    /// Of the group that this row has at this level, even if there is no such group.
    pub fn values(&self, scene: &Scene, level: usize, entries: &[Arc<Entry>]) -> Values {
        let aggregates = &scene.step.statement.aggregates;
        let group = self.levels.get(level).and_then(|groups| groups.0.get(&key(scene, level, entries)));
        self.complete(
            scene,
            level,
            entries,
            group.map_or_else(|| empty_aggregates(aggregates), |group| group.values(aggregates)),
        )
    }

    /// Fills in the aggregates that the group does not know.
    #[inline]
    fn complete(&self, scene: &Scene, level: usize, entries: &[Arc<Entry>], mut values: Values) -> Values {
        let Statement { aggregates, levels, .. } = &scene.step.statement;
        for (groups, &number) in self.own.iter().zip(&scene.step.own_groupings) {
            let key = Env::at(entries, scene.moment()).key(aggregates[number].group_by.as_deref().unwrap_or_default());
            let own = &aggregates[number..=number];
            values[number] =
                groups.0.get(&key).map_or_else(|| empty_aggregates(own), |group| group.values(own)).remove(0);
        }
        if let Some(&lacking) = levels.get(level)
            && let Some(place) = aggregates.iter().position(|aggregate| aggregate.kind == AggregateKind::Level)
        {
            values[place] = Value::Int(lacking.into());
        }
        values
    }

    /// Only the group of all rows keeps its `ever` aggregates when it is empty.
    #[inline]
    pub fn drop_empty(&mut self, statement: &Statement, touched: &[Touch]) {
        let is_empty = |touch: &&Touch| self.levels[touch.level].0[touch.group].rows <= 0;
        let mut empty: SmallVec<[_; 2]> =
            touched.iter().filter(is_empty).map(|touch| (touch.level, touch.group)).collect();
        if empty.is_empty()
            || statement.group_by.is_empty() && statement.aggregates.iter().any(|aggregate| aggregate.ever)
        {
            return;
        }
        empty.sort_unstable();
        empty.dedup();
        empty.into_iter().rev().for_each(|(level, group)| drop(self.levels[level].0.swap_remove_index(group)));
    }

    pub fn is_empty(&self) -> bool {
        self.levels.iter().chain(&self.own).all(|groups| groups.0.is_empty())
    }

    pub fn merge(&mut self, other: Running) {
        if self.levels.is_empty() {
            return *self = other;
        }
        let theirs = other.levels.into_iter().chain(other.own);
        self.levels.iter_mut().chain(&mut self.own).zip(theirs).for_each(|(groups, theirs)| groups.merge(theirs));
    }

    pub fn retain(&mut self, owns: impl Fn(&Entries) -> bool) {
        self.levels.iter_mut().chain(&mut self.own).for_each(|groups| groups.retain(&owns));
    }
}

/// Departures come first, so that a sum starts afresh when all its rows are replaced. But no row leaves before it enters.
#[inline]
fn in_turn<'t>(rows: &'t Rows, touched: &'t [Touch]) -> impl Iterator<Item = &'t Touch> {
    let turn = |touch: &Touch| match touch.change.checked_sub(rows[0].len()) {
        None => 1,
        Some(leaving) => 2 * u8::from(rows[1][leaving].fleeting),
    };
    let turns = if rows[1].is_empty() { 1..2 } else { 0..3 };
    turns.flat_map(move |now| touched.iter().filter(move |touch| turn(touch) == now))
}

/// Keeps only the first touch of each group.
#[inline]
pub fn firsts(touched: &mut Vec<Touch>) {
    if touched.len() > 1 {
        touched.sort_unstable_by_key(|touch| (touch.level, touch.group, touch.change));
        touched.dedup_by(|later, first| {
            let is_same = (later.level, later.group) == (first.level, first.group);
            if is_same {
                first.weights = [first.weights[0] + later.weights[0], first.weights[1] + later.weights[1]];
            }
            is_same
        });
        touched.sort_unstable_by_key(|touch| (touch.level, touch.change));
    }
}

pub fn level_count(statement: &Statement) -> usize {
    statement.levels.len().max(1)
}

/// The keys that a level lacks are null.
#[inline]
pub fn key(scene: &Scene, level: usize, entries: &[Arc<Entry>]) -> Key {
    let Statement { group_by, levels, .. } = &scene.step.statement;
    let mut key = Env::at(entries, scene.moment()).key(group_by);
    if let Some(lacking) = levels.get(level) {
        key.iter_mut()
            .enumerate()
            .filter(|(place, _)| lacking >> place & 1 == 1)
            .for_each(|(_, part)| *part = Value::Null);
    }
    key
}
