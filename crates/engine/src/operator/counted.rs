//! The results of a statement that only counts each event's partners.

use std::ops::Range;

use smallvec::smallvec;
use throng_epl::Expr;
use throng_model::{Rank, Time, Value, parallel};

use super::roster::{At, Roster};
use super::tuple::{Entries, Tuple};
use super::whole::Whole;
use super::{Entry, Group};
use crate::Overflow;
use crate::eval::{Env, Fields};
use crate::output::Output;
use crate::plan::{Onward, Step};

pub struct Counted<'a> {
    pub step: &'a Step,
    /// Of the first source.
    pub roster: &'a Roster,
    pub counts: &'a [u32],
    pub now: Time,
}

/// An event paired with itself. Nothing reads the partner, and the first event alone ranks the group.
struct Lone<'a>(&'a Roster, usize);

impl Counted<'_> {
    /// Where several events may be in one group.
    pub fn group(&self, whole: &mut Whole, out: &mut Output) -> Result<(), Overflow> {
        let mut paired = self.counts.iter().enumerate().filter(|(_, count)| **count > 0);
        paired.try_for_each(|(row, &count)| whole.add(self.step, &Lone(self.roster, row), count.into(), out))
    }

    /// Where each is a group.
    pub fn give(&self, whole: &mut Whole, out: &mut Output) -> Result<(), Overflow> {
        let (statement, may_pass) = (&self.step.statement, self.may_pass());
        let results = |part| {
            let mut rows = Vec::new();
            self.visit(part, &may_pass, |row, env| rows.push((row, env.row(&statement.columns))));
            rows
        };
        for first in (0..self.counts.len()).step_by(RESULTS_AT_ONCE) {
            let some = first..self.counts.len().min(first + RESULTS_AT_ONCE);
            for (row, result) in parallel::parts(some, results).into_iter().flatten() {
                whole.add_answered(self.step, true);
                if !out.wanted {
                    return Ok(());
                }
                out.insert(statement.target, || Lone(self.roster, row).rank(), result, &statement.columns)?;
            }
        }
        self.note_pairs(whole);
        Ok(())
    }

    /// Likewise, but the results go straight into the aggregates of their reader.
    pub fn fold(&self, whole: &mut Whole, onward: &Onward, all: &mut Group, out: &Output) -> Result<(), Overflow> {
        let mut results = 0;
        self.visit(0..self.counts.len(), &self.may_pass(), |_, env| {
            results += 1;
            if env.holds(&onward.condition) {
                all.apply(&onward.aggregates, env, 1);
            }
        });
        self.note_pairs(whole);
        out.limits.check_rows(results)
    }

    fn note_pairs(&self, whole: &mut Whole) {
        if self.counts.iter().any(|&count| count > 0) {
            whole.add_answered(self.step, false);
        }
    }

    /// By count: whether that alone does not reject an event. It rejects most.
    fn may_pass(&self) -> Vec<bool> {
        let (statement, most) = (&self.step.statement, self.counts.iter().copied().max().unwrap_or(0));
        let test = Expr::all(statement.having.conjuncts().into_iter().filter(|test| test.sources() == 0).cloned());
        let passes = |count: u32| {
            let aggregates = vec![Value::Int(count.into()); statement.aggregates.len()];
            count > 0 && Env::new(&Lone(self.roster, 0), self.now).with_aggregates(&aggregates).holds(&test)
        };
        (0..=most).map(passes).collect()
    }

    /// Those of these events that pass `having`.
    fn visit(&self, rows: Range<usize>, may_pass: &[bool], mut visit: impl FnMut(usize, &Env<Lone>)) {
        let statement = &self.step.statement;
        let rest = Expr::all(statement.having.conjuncts().into_iter().filter(|test| test.sources() != 0).cloned());
        let mut aggregates = vec![Value::Null; statement.aggregates.len()];
        for row in rows.filter(|&row| may_pass[self.counts[row] as usize]) {
            aggregates.iter_mut().for_each(|aggregate| *aggregate = Value::Int(self.counts[row].into()));
            let event = Lone(self.roster, row);
            let env = Env::new(&event, self.now).with_aggregates(&aggregates);
            if env.holds(&rest) {
                visit(row, &env);
            }
        }
    }
}

impl Fields for Lone<'_> {
    #[inline]
    fn field(&self, source: usize, field: usize) -> Value {
        At(self.0.table(), self.1).field(source, field)
    }

    fn event(&self, source: usize) -> Value {
        At(self.0.table(), self.1).event(source)
    }
}

impl Tuple for Lone<'_> {
    fn entries(&self) -> Entries {
        smallvec![Entry::new(self.0.order(self.1), self.0.table().row(self.1)); 2]
    }

    fn rank(&self) -> Rank {
        Rank::new(&[0], [&self.0.order(self.1); 2])
    }
}

/// So many events give their results side by side, before the limit on rows is checked.
const RESULTS_AT_ONCE: usize = 65_536;
