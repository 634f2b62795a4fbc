use throng_epl::Statement;
use throng_model::Value;

use super::groups::Groups;
use super::tuple::{Entries, Tuple, rank_in_section};
use super::{Fired, Output, empty_aggregates};
use crate::Overflow;
use crate::state::Held;

/// A statement's results worked out afresh from all its rows: for a snapshot, or for a batch that replaces the last.
pub struct Whole {
    batched: bool,
    per_group: bool,
    groups: Groups,
    /// Rows that wait for their group's aggregates, each with the group's number.
    waiting: Vec<(Entries, usize)>,
    /// The groups of the last batch, each of which gives one more row if it has vanished.
    previous: Groups,
    /// Whether this firing, and the last, had anything: rows of `from` for a batch, results for a snapshot.
    has_any: bool,
    pub had_any: bool,
}

impl Whole {
    pub fn new(statement: &Statement, batched: bool) -> Self {
        Whole {
            batched,
            per_group: statement.is_row_per_group(),
            groups: Groups::default(),
            waiting: Vec::new(),
            previous: Groups::default(),
            has_any: false,
            had_any: false,
        }
    }

    /// Takes a row of `from`. A weight above 1 stands for as many that differ only in what nothing reads.
    #[inline]
    pub fn add(
        &mut self,
        statement: &Statement,
        tuple: &(impl Tuple + ?Sized),
        weight: i64,
        out: &mut Output,
    ) -> Result<(), Overflow> {
        if !statement.is_aggregated() {
            return self.add_result(statement, tuple, &[], out);
        }
        self.has_any |= self.batched;
        let group = self.groups.find(statement, tuple, out.now, false, &out.limits)?;
        self.groups.0[group].apply(statement, tuple, out.now, weight);
        if !self.per_group {
            self.waiting.push((tuple.entries(), group));
        }
        out.limits.check_rows(self.waiting.len())
    }

    /// Takes a row of `from` whose aggregates are known already.
    #[inline]
    pub fn add_result(
        &mut self,
        statement: &Statement,
        tuple: &(impl Tuple + ?Sized),
        aggregates: &[Value],
        out: &mut Output,
    ) -> Result<(), Overflow> {
        self.has_any |= out.offer(statement, tuple, aggregates, || tuple.rank())? || self.batched;
        Ok(())
    }

    /// Empty after empty is no firing.
    pub fn finish(&mut self, statement: &Statement, out: &mut Output) -> Fired {
        let mut groups = std::mem::take(&mut self.groups);
        let values: Vec<_> = groups.0.values_mut().map(|group| group.values(statement)).collect();
        for (entries, group) in std::mem::take(&mut self.waiting) {
            self.add_result(statement, &entries[..], &values[group], out)?;
        }
        if self.per_group {
            for (group, values) in groups.0.values().zip(&values) {
                self.add_result(statement, &group.witness[..], values, out)?;
            }
            self.finish_empty_groups(statement, groups, out)?;
        }
        let fired = self.has_any || self.had_any;
        self.had_any = std::mem::take(&mut self.has_any);
        Ok(fired)
    }

    fn finish_empty_groups(&mut self, statement: &Statement, groups: Groups, out: &mut Output) -> Result<(), Overflow> {
        let empty = empty_aggregates(statement);
        if self.batched {
            for (_, group) in self.previous.0.iter().filter(|(key, _)| !groups.0.contains_key(*key)) {
                out.offer(statement, &group.witness[..], &empty, || rank_in_section(1, &group.witness))?;
            }
            self.previous = Groups(groups.0.into_iter().map(|(key, group)| (key, group.emptied())).collect());
        } else if groups.0.is_empty() && statement.group_by.is_empty() {
            self.add_result(statement, &[][..], &empty, out)?;
        }
        Ok(())
    }

    pub fn save(&self, held: &mut Held) {
        held.had_any = self.had_any;
        held.groups.extend(self.previous.0.iter().map(|(key, group)| (key.clone(), group.clone())));
    }

    pub fn restore(&mut self, held: &mut Held) {
        self.had_any = held.had_any;
        self.previous = Groups(held.groups.drain(..).collect());
    }
}
