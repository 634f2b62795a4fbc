//! The results of a statement that only counts each event's partners.

use std::ops::Range;

use smallvec::smallvec;
use throng_epl::{Aggregate, AggregateKind, Expr, Peaks};
use throng_model::{Rank, Time, Value, parallel};

use super::accumulator::Values;
use super::peaks::{Rivals, Spot, spot};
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

/// The statement's `having`, in two parts.
struct Having {
    /// Whether the count alone does not reject an event. It rejects most.
    by_count: Vec<bool>,
    rest: Expr,
}

/// The events that take part in a `peaks`, as they lie in the roster.
struct Contenders<'a> {
    counted: &'a Counted<'a>,
    aggregate: &'a Aggregate,
    peaks: &'a Peaks,
    /// Each with its row there.
    spots: Vec<(usize, Spot)>,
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
        let (statement, having) = (&self.step.statement, self.having());
        let results = |part| {
            let mut rows = Vec::new();
            self.visit(part, &having, |row, env| rows.push((row, env.row(&statement.columns))));
            rows
        };
        for first in (0..self.counts.len()).step_by(RESULTS_AT_ONCE) {
            let some = first..self.counts.len().min(first + RESULTS_AT_ONCE);
            for (row, result) in parallel::parts(some, parallel::PART, results).into_iter().flatten() {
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
        self.note_pairs(whole);
        if let [aggregate @ Aggregate { kind: AggregateKind::Peaks(peaks), distinct: false, .. }] =
            &onward.aggregates[..]
        {
            return self.find_peaks(&onward.condition, (aggregate, peaks), all, out);
        }
        let mut results = 0;
        self.visit(0..self.counts.len(), &self.having(), |_, env| {
            results += 1;
            if env.holds(&onward.condition) {
                all.apply(&onward.aggregates, env, 1);
            }
        });
        out.limits.check_rows(results)
    }

    /// Few are peaks, and only their values are worked out.
    fn find_peaks(
        &self,
        condition: &Expr,
        (aggregate, peaks): (&Aggregate, &Peaks),
        all: &mut Group,
        out: &Output,
    ) -> Result<(), Overflow> {
        let having = self.having();
        let parts = parallel::parts(0..self.counts.len(), parallel::PART, |part| {
            let (mut results, mut passing, mut spots) = (0, 0, Vec::new());
            self.visit(part, &having, |row, env| {
                results += 1;
                if env.holds(condition) {
                    passing += 1;
                    spots.extend(
                        env.holds(&aggregate.filter).then(|| spot(peaks, env)).flatten().map(|spot| (row, spot)),
                    );
                }
            });
            (results, passing, spots)
        });
        out.limits.check_rows(parts.iter().map(|(results, ..)| results).sum())?;
        let mut spots = Vec::with_capacity(parts.iter().map(|(.., spots)| spots.len()).sum());
        let passing = parts.iter().map(|(_, passing, _)| passing).sum();
        parts.into_iter().for_each(|(.., own)| spots.extend(own));
        all.answer(passing, Contenders { counted: self, aggregate, peaks, spots }.peaks(peaks));
        Ok(())
    }

    fn note_pairs(&self, whole: &mut Whole) {
        if self.counts.iter().any(|&count| count > 0) {
            whole.add_answered(self.step, false);
        }
    }

    fn having(&self) -> Having {
        let most = self.counts.iter().copied().max().unwrap_or(0);
        let tests = |reads_event: bool| {
            let all = self.step.statement.having.conjuncts().into_iter();
            Expr::all(all.filter(|test| (test.sources() != 0) == reads_event).cloned())
        };
        let of_count = tests(false);
        let passes = |count: u32| count > 0 && self.with(0, count, |env| env.holds(&of_count));
        Having { by_count: (0..=most).map(passes).collect(), rest: tests(true) }
    }

    /// Those of these events that pass `having`.
    fn visit(&self, rows: Range<usize>, having: &Having, mut visit: impl FnMut(usize, &Env<Lone>)) {
        for row in rows.filter(|&row| having.by_count[self.counts[row] as usize]) {
            self.with(row, self.counts[row], |env| {
                if env.holds(&having.rest) {
                    visit(row, env);
                }
            });
        }
    }

    /// Works something out for an event with so many partners.
    #[inline]
    fn with<T>(&self, row: usize, count: u32, act: impl FnOnce(&Env<Lone>) -> T) -> T {
        let (lone, count) = (Lone(self.roster, row), Value::Int(count.into()));
        let env = Env::new(&lone, self.now);
        match self.step.statement.aggregates.len() {
            ..2 => act(&env.with_aggregates(&[count])),
            many => act(&env.with_aggregates(&Values::from_elem(count, many))),
        }
    }
}

impl Contenders<'_> {
    #[inline]
    fn work_out(&self, number: usize, expr: &Expr) -> Value {
        let row = self.spots[number].0;
        self.counted.with(row, self.counted.counts[row], |env| env.value(expr))
    }
}

impl Rivals for Contenders<'_> {
    fn count(&self) -> usize {
        self.spots.len()
    }

    fn spot(&self, row: usize) -> Spot {
        self.spots[row].1
    }

    fn key(&self, row: usize, number: usize) -> Value {
        self.work_out(row, &self.peaks.order_by[number].expr)
    }

    fn value(&self, row: usize) -> Value {
        self.work_out(row, &self.aggregate.value)
    }
}

impl Fields for Lone<'_> {
    #[inline]
    fn field(&self, source: usize, field: usize) -> Value {
        At(self.0.table(), self.1).field(source, field)
    }

    #[inline]
    fn stored(&self, _: usize, field: usize) -> Option<&Value> {
        self.0.table().columns[field].stored(self.1)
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
