use serde::{Deserialize, Serialize};
use throng_model::{Order, Rank, Row, Value};

use super::empty_aggregates;
use super::groups::{Group, Groups};
use super::tuple::{Entries, Tuple, rank_in_section};
use crate::Overflow;
use crate::eval::{Env, Fields, Key};
use crate::output::{Fired, Output};
use crate::plan::Step;
use crate::state::Share;

/// A plain statement's results worked out afresh from all its rows: for a snapshot, or for a batch that replaces the last.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Whole {
    #[serde(skip)]
    groups: Groups,
    /// Rows that wait for their group's aggregates, each with the group's number.
    #[serde(skip)]
    waiting: Vec<(Entries, usize)>,
    /// The groups of the last batch, each of which gives one more row if it has vanished.
    previous: Groups,
    /// Whether this firing, and the last, had anything: rows of `from` for a batch, results for a snapshot.
    #[serde(skip)]
    has_any: bool,
    pub had_any: bool,
}

impl Whole {
    /// Takes a row of `from`. A weight above 1 stands for as many that differ only in what nothing reads.
    #[inline]
    pub fn add(
        &mut self,
        step: &Step,
        tuple: &(impl Tuple + ?Sized),
        weight: i64,
        out: &mut Output,
    ) -> Result<(), Overflow> {
        let (statement, env) = (&step.statement, Env::new(tuple, out.now));
        if !statement.is_aggregated() {
            return self.add_result(step, tuple, &[], out);
        }
        self.has_any |= step.is_batched;
        let group = self.groups.find(env.key(&statement.group_by), &statement.aggregates, tuple, false);
        self.groups.0[group].apply(&statement.aggregates, &env, weight);
        if !step.per_group {
            self.waiting.push((tuple.entries(), group));
        }
        out.limits.check_groups(self.groups.0.len())?;
        out.limits.check_rows(self.waiting.len())
    }

    /// Takes an event of a lone source that no window holds, for the one group of all.
    #[inline]
    pub fn add_unheld(&mut self, step: &Step, event: (&Order, &Row), out: &mut Output) -> Result<(), Overflow> {
        self.add(step, &event, 1, out)?;
        out.limits.check_window(self.groups.0[0].rows as usize)
    }

    /// Takes all the events of such a source at once.
    pub fn add_folded(&mut self, all: Group, out: &Output) -> Result<(), Overflow> {
        out.limits.check_window(all.rows as usize)?;
        self.groups.0.insert(Key::new(), all);
        self.has_any = true;
        Ok(())
    }

    /// Takes a row of `from` whose aggregates are known already.
    #[inline]
    pub fn add_result(
        &mut self,
        step: &Step,
        tuple: &(impl Tuple + ?Sized),
        aggregates: &[Value],
        out: &mut Output,
    ) -> Result<(), Overflow> {
        self.has_any |= offer(step, tuple, aggregates, || tuple.rank(), out)? || step.is_batched;
        Ok(())
    }

    /// Notes that there were rows of `from`, whose results someone else has emitted, if they had any.
    pub fn add_answered(&mut self, step: &Step, had_results: bool) {
        self.has_any |= had_results || step.is_batched;
    }

    /// Empty after empty is no firing.
    pub fn finish(&mut self, step: &Step, out: &mut Output) -> Fired {
        let groups = std::mem::take(&mut self.groups);
        let values: Vec<_> = groups.0.values().map(|group| group.values(&step.statement.aggregates)).collect();
        for (entries, group) in std::mem::take(&mut self.waiting) {
            self.add_result(step, &entries[..], &values[group], out)?;
        }
        if step.per_group {
            for (group, values) in groups.0.values().zip(&values) {
                self.add_result(step, &group.witness[..], values, out)?;
            }
            self.finish_empty_groups(step, groups, out)?;
        }
        let fired = self.has_any || self.had_any;
        self.had_any = std::mem::take(&mut self.has_any);
        Ok(fired)
    }

    fn finish_empty_groups(&mut self, step: &Step, groups: Groups, out: &mut Output) -> Result<(), Overflow> {
        let empty = empty_aggregates(&step.statement.aggregates);
        if step.is_batched {
            for (_, group) in self.previous.0.iter().filter(|(key, _)| !groups.0.contains_key(*key)) {
                offer(step, &group.witness[..], &empty, || rank_in_section(1, &group.witness), out)?;
            }
            self.previous = Groups(groups.0.into_iter().map(|(key, group)| (key, group.emptied())).collect());
        } else if groups.0.is_empty() && step.statement.group_by.is_empty() {
            self.add_result(step, &[][..], &empty, out)?;
        }
        Ok(())
    }

    pub fn merge(&mut self, other: Whole) {
        self.had_any |= other.had_any;
        self.previous.merge(other.previous);
    }

    pub fn retain(&mut self, step: &Step, share: Share) {
        self.previous.retain(|witness| share.owns(step, witness));
    }
}

/// Emits the statement's columns if `having` holds, and says whether it did.
#[inline]
fn offer(
    step: &Step,
    fields: &(impl Fields + ?Sized),
    aggregates: &[Value],
    told: impl FnOnce() -> Rank,
    out: &mut Output,
) -> Fired {
    let (statement, env) = (&step.statement, Env::new(fields, out.now).with_aggregates(aggregates));
    let holds = env.holds(&statement.having);
    if holds && out.wanted {
        out.project(statement.target, told, &env, &statement.columns)?;
    }
    Ok(holds)
}
