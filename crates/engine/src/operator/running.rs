use throng_epl::Statement;

use super::groups::Groups;
use super::tuple::{Change, Tuple};
use super::{Fired, Output, empty_aggregates};

/// A statement's results as rows enter and leave one update at a time.
pub struct Running {
    pub groups: Groups,
    per_group: bool,
    removable: bool,
    /// Scratch: for each change in turn, its group and its own number.
    touched: Vec<(usize, usize)>,
}

impl Running {
    pub fn new(statement: &Statement) -> Self {
        let removable = statement.sources[0].window.present;
        Running { groups: Groups::default(), per_group: statement.is_row_per_group(), removable, touched: Vec::new() }
    }

    /// Says whether any row came of it. With `output snapshot`, none does.
    pub fn update(
        &mut self,
        statement: &Statement,
        entering: &[Change],
        leaving: &[Change],
        out: &mut Output,
    ) -> Fired {
        let mut any = false;
        if !statement.is_aggregated() {
            for change in entering {
                any |= out.offer(statement, &change.entries[..], &[], || change.rank(false))?;
            }
            return Ok(any);
        }
        let change = |number: usize| entering.get(number).unwrap_or_else(|| &leaving[number - entering.len()]);
        self.touched.clear();
        for number in 0..entering.len() + leaving.len() {
            let group =
                self.groups.find(statement, &change(number).entries[..], out.now, self.removable, &out.limits)?;
            self.touched.push((group, number));
        }
        // Departures first, so that a sum starts afresh when all its rows are replaced.
        let (arrivals, departures) = self.touched.split_at(entering.len());
        for (changes, weight) in [(departures, -1), (arrivals, 1)] {
            for &(group, number) in changes {
                self.groups.0[group].apply(statement, &change(number).entries[..], out.now, weight);
            }
        }
        if self.per_group {
            self.touched.sort_unstable();
            self.touched.dedup_by_key(|(group, _)| *group);
            self.touched.sort_unstable_by_key(|(_, number)| *number);
        }
        for &(group, number) in self.touched.iter().filter(|_| statement.snapshot.is_none()) {
            let leaves = number >= entering.len();
            if self.per_group || !leaves {
                let values = self.groups.0[group].values(statement);
                any |= out.offer(statement, &change(number).entries[..], &values, || change(number).rank(leaves))?;
            }
        }
        self.drop_empty_groups();
        Ok(any)
    }

    fn drop_empty_groups(&mut self) {
        self.touched.retain(|&(group, _)| self.groups.0[group].rows == 0);
        self.touched.sort_unstable();
        self.touched.dedup_by_key(|(group, _)| *group);
        for &(group, _) in self.touched.iter().rev() {
            self.groups.0.swap_remove_index(group);
        }
    }

    /// Lists each group of a source that has no window, and says whether any gave a row.
    pub fn snapshot(&mut self, statement: &Statement, out: &mut Output) -> Fired {
        if self.groups.0.is_empty() && statement.group_by.is_empty() {
            return out.offer(statement, &[][..], &empty_aggregates(statement), || [].rank());
        }
        self.groups.0.values_mut().try_fold(false, |any, group| {
            let values = group.values(statement);
            Ok(out.offer(statement, &group.witness[..], &values, || group.witness.rank())? || any)
        })
    }
}
