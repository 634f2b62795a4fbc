//! From the rows of `from` that enter and leave to the rows that a statement gives.

use std::sync::Arc;

use foldhash::HashSet;
use serde::{Deserialize, Serialize};
use throng_epl::Selector;
use throng_model::{Order, Rank, Value};

use super::running::{self, Rows, Running, Touch, firsts, level_count, nth};
use super::scene::Scene;
use super::tuple::{Change, Entries};
use super::{Entry, arrange};
use crate::Overflow;
use crate::eval::Env;
use crate::output::{Fired, Output};

/// A result that cannot go out at once. Its columns are worked out when it does.
#[derive(Clone, Serialize, Deserialize)]
pub struct Outcome {
    pub entries: Entries,
    pub aggregates: Vec<Value>,
    pub level: usize,
    /// Whether it belongs to the remove stream.
    pub leaving: bool,
    /// Whether `having` holds.
    pub passes: bool,
    /// Whether it only repeats a group that did not change.
    pub repeated: bool,
    /// How many of the rows that entered and left it stands for.
    pub weights: [usize; 2],
    pub stamp: Order,
}

/// Takes the results of one step.
pub struct Results<'r, 'o> {
    scene: &'r Scene<'r>,
    out: &'r mut Output<'o>,
    /// Absent if they go out as they come.
    pub held: Option<Vec<Outcome>>,
    any: bool,
}

impl Outcome {
    pub fn env<'e>(&'e self, scene: &'e Scene) -> Env<'e, [Arc<Entry>]> {
        Env::at(&self.entries[..], scene.moment()).with_aggregates(&self.aggregates).leaving(self.leaving)
    }
}

impl<'r, 'o> Results<'r, 'o> {
    #[inline]
    pub fn new(scene: &'r Scene<'r>, out: &'r mut Output<'o>, holds: bool) -> Self {
        Results { held: (holds || scene.step.statement.is_arranged()).then(Vec::new), scene, out, any: false }
    }

    /// Says whether there was any row.
    #[inline]
    pub fn finish(self) -> Fired {
        self.held.map_or(Ok(self.any), |held| arrange::release(self.scene, &held, self.out))
    }

    #[inline]
    fn take(
        &mut self,
        entries: &[Arc<Entry>],
        aggregates: &[Value],
        (leaving, level): (bool, usize),
        told: impl FnOnce() -> Rank,
    ) -> Result<(), Overflow> {
        let (step, env) =
            (self.scene.step, Env::at(entries, self.scene.moment()).with_aggregates(aggregates).leaving(leaving));
        let passes = env.holds(&step.statement.having);
        if let Some(held) = &mut self.held {
            let (entries, aggregates, stamp) = (entries.into(), aggregates.to_vec(), self.out.stamp(told));
            held.push(Outcome {
                entries,
                aggregates,
                level,
                leaving,
                passes,
                repeated: false,
                weights: [(!leaving).into(), leaving.into()],
                stamp,
            });
            return self.out.limits.check_rows(held.len());
        }
        if passes && step.inserts(leaving) {
            self.any = true;
            if self.out.wanted {
                self.out.project(step.statement.target, told, &env, &step.statement.columns)?;
            }
        }
        Ok(())
    }

    /// Applies one step to the aggregates, and takes what comes of it: the new rows, then the old ones.
    #[inline]
    pub fn update(
        &mut self,
        running: &mut Running,
        rows: &Rows,
        removable: bool,
        touched: &mut Vec<Touch>,
    ) -> Result<(), Overflow> {
        let (scene, step) = (self.scene, self.scene.step);
        let sides = if step.statement.selector == Selector::Arrivals { 1 } else { 2 };
        if !step.statement.is_aggregated() {
            for (side, changes) in rows[..sides].iter().enumerate() {
                for change in changes {
                    self.take(&change.entries, &[], (side == 1, 0), || change.rank(&[side as u8]))?;
                }
            }
            return Ok(());
        }
        running.touch(scene, rows, removable, touched, self.out.limits)?;
        let mut before = Vec::new();
        if step.per_group && sides == 2 {
            let mut groups = touched.clone();
            firsts(&mut groups);
            before.extend(
                groups
                    .into_iter()
                    .map(|touch| (touch, running.values_at(scene, touch, &nth(rows, touch.change).entries))),
            );
        }
        running.apply(scene, rows, removable, touched);
        if step.per_group {
            firsts(touched);
        }
        let mut take = |touch: Touch, values: &[Value], old: bool| {
            let (change, leaves) = (nth(rows, touch.change), touch.change >= rows[0].len());
            self.take(&change.entries, values, (old, touch.level), || {
                change.rank(&[old.into(), touch.level as u8, leaves.into()])
            })?;
            if let Some(outcome) = self.held.as_mut().and_then(|held| held.last_mut()) {
                outcome.weights = touch.weights;
            }
            Ok::<_, Overflow>(())
        };
        for &touch in touched.iter() {
            let old = !step.per_group && touch.change >= rows[0].len();
            if !old || sides == 2 {
                take(touch, &running.values_at(scene, touch, &nth(rows, touch.change).entries), old)?;
            }
        }
        before.iter().try_for_each(|(touch, values)| take(*touch, values, true))?;
        running.drop_empty(&step.statement, touched);
        Ok(())
    }

    /// Takes the one row of an aggregate of all rows, as it stands.
    pub fn total(&mut self, running: &Running, leaving: bool) -> Result<(), Overflow> {
        let (scene, statement) = (self.scene, &self.scene.step.statement);
        if !scene.step.per_group || !statement.group_by.is_empty() {
            return Ok(());
        }
        let nothing = Entries::from_elem(Entry::missing(), statement.sources.len());
        self.take(&nothing, &running.values(scene, 0, &nothing), (leaving, 0), Rank::default)
    }

    /// Takes a result for each of these rows, or for each of their groups, with the aggregates as they stand.
    pub fn list(&mut self, running: &Running, rows: &[Change]) -> Result<(), Overflow> {
        let (scene, statement) = (self.scene, &self.scene.step.statement);
        if rows.is_empty() {
            return self.total(running, false);
        }
        for level in 0..level_count(statement) {
            let mut seen = HashSet::default();
            for row in
                rows.iter().filter(|row| !scene.step.per_group || seen.insert(running::key(scene, level, &row.entries)))
            {
                let values = if statement.is_aggregated() {
                    running.values(scene, level, &row.entries)
                } else {
                    Default::default()
                };
                self.take(&row.entries, &values, (false, level), || row.rank(&[level as u8]))?;
            }
        }
        Ok(())
    }

    /// The same for a source that holds no rows.
    pub fn list_groups(&mut self, running: &Running) -> Result<(), Overflow> {
        if running.is_empty() {
            return self.total(running, false);
        }
        for (level, groups) in running.levels.iter().enumerate() {
            for witness in groups.in_order().into_iter().map(|group| &group.witness) {
                let told = || super::tuple::rank_in_section(level as u8, witness);
                self.take(witness, &running.values(self.scene, level, witness), (false, level), told)?;
            }
        }
        Ok(())
    }
}
