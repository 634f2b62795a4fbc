//! An index over filters, so that an event meets only the few among many rules that it may concern.

use std::ops::Range;

use foldhash::HashMap;
use smallvec::SmallVec;
use throng_epl::{Comparison, Expr, Op};
use throng_model::{Row, Value};

use crate::eval::{Env, Key};

/// It files each filter by one or two of its tests. Readers still apply the whole of it, so it may find too many.
#[derive(Default)]
pub struct Sieve {
    /// The readers whose filters have no test to file them by.
    always: Vec<usize>,
    by_value: Vec<(Expr, Lists)>,
    by_range: Vec<(Expr, Vec<Interval>)>,
    /// The numbers that the readers which are filed by value bound besides.
    bounded: Vec<Expr>,
}

type Lists = HashMap<Value, SmallVec<[Listed; 1]>>;

/// To hold a second test here spares reading the statement of a reader that rejects the event.
#[derive(Clone, Copy)]
struct Listed {
    reader: usize,
    /// The place of a number among the `bounded`, and its bounds.
    range: Option<(usize, [f64; 2])>,
}

/// Intervals are sorted by `low`. The middle one of a list is the root of a tree whose branches are the two halves.
struct Interval {
    low: f64,
    high: f64,
    /// The greatest `high` in its tree.
    highest: f64,
    reader: usize,
}

impl Sieve {
    pub fn new(filters: &[(usize, Expr)]) -> Self {
        let mut sieve = Sieve::default();
        for &(reader, ref filter) in filters {
            let tests = filter.conjuncts();
            if let Some((subject, values)) = tests.iter().find_map(|test| listed(test)) {
                let range = narrowest(&tests).map(|(number, ends)| (place(&mut sieve.bounded, number), ends));
                let (table, listed) = (filed(&mut sieve.by_value, subject), Listed { reader, range });
                values.into_iter().for_each(|value| table.entry(value.clone()).or_default().push(listed));
            } else if let Some((subject, [low, high])) = narrowest(&tests) {
                filed(&mut sieve.by_range, subject).push(Interval { low, high, highest: high, reader });
            } else {
                sieve.always.push(reader);
            }
        }
        for (_, intervals) in &mut sieve.by_range {
            intervals.sort_by(|a, b| a.low.total_cmp(&b.low));
            grow(intervals);
        }
        sieve
    }

    /// Leaves in `found` the readers whose filters the event may pass, in order.
    pub fn find(&self, row: &Row, found: &mut Vec<usize>) {
        let env = Env::new(row, 0);
        found.clear();
        self.always.iter().for_each(|&reader| found.push(reader));
        let is_within = |(number, [low, high]): (usize, [f64; 2])| {
            let x = env.number(&self.bounded[number]);
            (low <= x) & (x <= high)
        };
        for (subject, table) in &self.by_value {
            let scratch = &mut Key::new();
            for listed in table.get(&env.key_in(std::slice::from_ref(subject), scratch)[0]).into_iter().flatten() {
                if listed.range.is_none_or(is_within) {
                    found.push(listed.reader);
                }
            }
        }
        for (subject, intervals) in &self.by_range {
            stab(intervals, 0..intervals.len(), env.number(subject), found);
        }
        if found.len() > 1 {
            found.sort_unstable();
            found.dedup();
        }
    }
}

/// Of a number, which is added if it is new.
fn place(numbers: &mut Vec<Expr>, number: &Expr) -> usize {
    numbers.iter().position(|known| known == number).unwrap_or_else(|| {
        numbers.push(number.clone());
        numbers.len() - 1
    })
}

/// A subject's file, which is opened if there is none.
fn filed<'f, T: Default>(files: &'f mut Vec<(Expr, T)>, subject: &Expr) -> &'f mut T {
    match files.iter().position(|(known, _)| known == subject) {
        Some(place) => &mut files[place].1,
        None => &mut files.push_mut((subject.clone(), T::default())).1,
    }
}

/// The expression that a test wants to be one of some constants.
pub fn listed(test: &Expr) -> Option<(&Expr, Vec<&Value>)> {
    match test {
        Expr::Call(Op::Compare(Comparison::Equal), sides) => {
            [[0, 1], [1, 0]].into_iter().find_map(|[own, other]| Some((&sides[own], vec![constant(&sides[other])?])))
        }
        Expr::Call(Op::In, all) => Some((&all[0], all[1..].iter().map(constant).collect::<Option<_>>()?)),
        _ => None,
    }
}

/// Of the numbers that the tests bound, the one with the least room.
fn narrowest<'e>(tests: &[&'e Expr]) -> Option<(&'e Expr, [f64; 2])> {
    let all: Vec<_> = tests.iter().filter_map(|test| bounded(test)).collect();
    let together = |&(subject, _): &(&'e Expr, _)| {
        let own = all.iter().filter(|(other, _)| *other == subject).map(|(_, ends)| *ends);
        (subject, own.fold([f64::NEG_INFINITY, f64::INFINITY], |a, b| [a[0].max(b[0]), a[1].min(b[1])]))
    };
    all.iter().map(together).min_by(|(_, a), (_, b)| (a[1] - a[0]).total_cmp(&(b[1] - b[0])))
}

/// The number that a test bounds by constants. The ends count as inside, which also covers the rounding of large whole numbers.
pub fn bounded(test: &Expr) -> Option<(&Expr, [f64; 2])> {
    let number = |expr| constant(expr)?.as_f64().filter(|x| !x.is_nan());
    match test {
        Expr::Call(Op::Between { negated: false, .. }, all) => {
            let (a, b) = (number(&all[1])?, number(&all[2])?);
            Some((&all[0], [a.min(b), a.max(b)]))
        }
        Expr::Call(Op::Compare(comparison), sides) => {
            let smaller = match comparison {
                Comparison::Less | Comparison::LessOrEqual => 0,
                Comparison::Greater | Comparison::GreaterOrEqual => 1,
                Comparison::Equal | Comparison::NotEqual => return None,
            };
            let (smaller, larger) = (&sides[smaller], &sides[1 - smaller]);
            let below = number(larger).map(|high| (smaller, [f64::NEG_INFINITY, high]));
            below.or_else(|| Some((larger, [number(smaller)?, f64::INFINITY])))
        }
        _ => None,
    }
}

fn constant(expr: &Expr) -> Option<&Value> {
    if let Expr::Const(value) = expr { Some(value) } else { None }
}

/// Fills in `highest`, and gives the root's.
fn grow(intervals: &mut [Interval]) -> f64 {
    let (lower, rest) = intervals.split_at_mut(intervals.len() / 2);
    let Some((root, upper)) = rest.split_first_mut() else { return f64::NEG_INFINITY };
    root.highest = root.high.max(grow(lower)).max(grow(upper));
    root.highest
}

/// Adds the readers whose intervals hold `x`. None holds NaN.
fn stab(intervals: &[Interval], tree: Range<usize>, x: f64, found: &mut Vec<usize>) {
    let middle = tree.start + tree.len() / 2;
    let Some(root) = intervals[..tree.end].get(middle).filter(|root| x <= root.highest) else { return };
    stab(intervals, tree.start..middle, x, found);
    if root.low <= x {
        found.extend((x <= root.high).then_some(root.reader));
        stab(intervals, middle + 1..tree.end, x, found);
    }
}
