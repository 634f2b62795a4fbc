//! Tests input in its columns, so that no row is built of an event that every filter rejects.

use throng_epl::Expr;
use throng_model::{Column, Table, Value};

use crate::sieve::{bounded, listed};

/// For each filter on a stream, those of its tests that compare a field with constants. Readers still apply the whole
/// filter, so it may let too much through.
pub struct Gate(Vec<Vec<(usize, Test)>>);

enum Test {
    Within([f64; 2]),
    Among(Vec<Value>),
}

impl Gate {
    /// There is none if some filter has no such test.
    pub fn new<'e>(filters: impl Iterator<Item = &'e Expr>) -> Option<Gate> {
        let test = |test| {
            let among =
                || listed(test).map(|(subject, values)| (subject, Test::Among(values.into_iter().cloned().collect())));
            match bounded(test).map(|(subject, ends)| (subject, Test::Within(ends))).or_else(among)? {
                (Expr::Field { field, .. }, test) => Some((*field, test)),
                _ => None,
            }
        };
        let tests = |filter: &'e Expr| {
            Some(filter.conjuncts().into_iter().filter_map(test).collect::<Vec<_>>()).filter(|tests| !tests.is_empty())
        };
        filters.map(tests).collect::<Option<Vec<_>>>().filter(|all| !all.is_empty()).map(Gate)
    }

    /// For each row, whether it may pass some filter.
    pub fn passes(&self, table: &Table) -> Vec<bool> {
        let rows = table.rows();
        let mut any = vec![false; rows];
        for tests in &self.0 {
            let mut all = vec![true; rows];
            for (field, test) in tests {
                match (&table.columns[*field], test) {
                    (Column::Floats(floats), &Test::Within([low, high])) => {
                        keep(&mut all, floats, |&x| (low <= x) & (x <= high))
                    }
                    (Column::Ints(ints), test) => keep(&mut all, ints, |&n| test.holds(&Value::Int(n))),
                    (Column::Floats(floats), test) => keep(&mut all, floats, |&x| test.holds(&Value::Float(x))),
                    (Column::Values(values), test) => keep(&mut all, values, |value| test.holds(value)),
                    (Column::Nulls(_), _) => all.fill(false),
                }
            }
            any.iter_mut().zip(all).for_each(|(any, all)| *any |= all);
        }
        any
    }
}

impl Test {
    #[inline]
    fn holds(&self, value: &Value) -> bool {
        match self {
            Test::Within([low, high]) => value.as_f64().is_some_and(|x| *low <= x && x <= *high),
            Test::Among(values) => values.contains(value),
        }
    }
}

#[inline]
fn keep<T>(passing: &mut [bool], column: &[T], holds: impl Fn(&T) -> bool) {
    passing.iter_mut().zip(column).for_each(|(passes, value)| *passes &= holds(value));
}
