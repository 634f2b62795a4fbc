//! A match as its expressions see it.

use std::collections::VecDeque;

use throng_epl::{Expr, MatchTerm, Recognize};
use throng_model::{Row, Value};

use super::partition::Held;
use super::path::Path;
use crate::eval::{Env, Fields, Moment};
use crate::operator::{Accumulator, Entry};

#[derive(Clone, Copy)]
pub struct View<'a> {
    pub clause: &'a Recognize,
    pub rows: &'a VecDeque<Held>,
    /// The match so far.
    pub path: &'a Path,
    /// All of it, for `final`.
    pub whole: &'a Path,
    pub at_hand: usize,
    pub moment: Moment<'a>,
}

impl<'a> View<'a> {
    /// With the last row of `path` at hand.
    #[inline]
    pub fn new(clause: &'a Recognize, rows: &'a VecDeque<Held>, path: &'a Path, moment: Moment<'a>) -> Self {
        View { clause, rows, path, whole: path, at_hand: path.end - 1, moment }
    }

    #[inline]
    pub fn env(&self) -> Env<'_, Self> {
        Env::at(self, self.moment)
    }

    fn row(&self, number: usize) -> &Row {
        &self.rows[number].entry.row
    }

    fn term(&self, term: &MatchTerm) -> Value {
        match term {
            MatchTerm::Pick { anchor, back, value } => {
                match (self.path.find(*anchor, self.at_hand).and_then(|row| row.checked_sub(*back)), value) {
                    (None, _) => Value::Null,
                    (Some(row), Expr::Field { source: 0, field }) => self.row(row)[*field].clone(),
                    (Some(at_hand), _) => View { at_hand, ..*self }.env().value(value),
                }
            }
            MatchTerm::Rows(variable) => {
                let events: Vec<_> = self.path.rows(Some(*variable)).map(|n| Value::Row(self.row(n).clone())).collect();
                if events.is_empty() { Value::Null } else { Value::Row(Row::new(events)) }
            }
            MatchTerm::Count { of } => Value::Int(self.path.count(*of) as i64),
            MatchTerm::Aggregate { of, aggregate } => {
                let mut accumulator = Accumulator::new(aggregate, false);
                for at_hand in self.path.rows(*of) {
                    accumulator.apply(aggregate, &View { at_hand, ..*self }.env(), 1);
                }
                accumulator.value(aggregate)
            }
            MatchTerm::Classifier => {
                let run = self.path.runs().find(|(_, rows)| rows.contains(&self.at_hand));
                run.map_or(Value::Null, |(variable, _)| self.clause.variables[usize::from(variable)].name[..].into())
            }
            MatchTerm::Final(value) => View::new(self.clause, self.rows, self.whole, self.moment).env().value(value),
        }
    }
}

impl Fields for View<'_> {
    #[inline]
    fn field(&self, source: usize, field: usize) -> Value {
        match source {
            MatchTerm::SOURCE => self.term(&self.clause.terms[field]),
            _ => self.row(self.at_hand)[field].clone(),
        }
    }

    #[inline]
    fn stored(&self, source: usize, field: usize) -> Option<&Value> {
        if source == MatchTerm::SOURCE { None } else { self.row(self.at_hand).get(field) }
    }

    fn event(&self, _: usize) -> Value {
        Value::Row(self.row(self.at_hand).clone())
    }

    fn entry(&self, _: usize) -> Option<&Entry> {
        Some(&self.rows[self.at_hand].entry)
    }
}
