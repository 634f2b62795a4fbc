use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use throng_epl::{Aggregate, AggregateKind};
use throng_model::{Type, Value};

use super::components::components;
use super::listing::Listing;
use super::peaks::{Candidates, Rivals};
use crate::eval::{Env, Fields};

/// The state of one aggregate for one group.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Accumulator {
    Count(i64),
    WholeSum {
        count: i64,
        sum: i64,
    },
    FloatSum(FloatSum),
    /// The least or greatest so far, where no row ever leaves; or a value that was worked out elsewhere.
    Extreme(Value),
    /// For `min`, `max`, `median`, `avedev` and `components`.
    Values(Multiset),
    /// With the sum of the squares of the differences from the mean.
    Spread {
        count: i64,
        mean: f64,
        squares: f64,
    },
    Listing(Listing),
    Distinct(Multiset, Box<Accumulator>),
    Peaks(Candidates),
}

/// Infinities and NaN are counted apart, so that the sum recovers when they leave.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct FloatSum {
    count: i64,
    finite: f64,
    /// A NaN counts as both.
    infinities: [i64; 2],
}

/// Of a list of aggregates.
pub type Values = smallvec::SmallVec<[Value; 4]>;

pub type Multiset = BTreeMap<Value, i64>;

impl Accumulator {
    /// `removable` says whether rows may leave.
    pub fn new(aggregate: &Aggregate, removable: bool) -> Self {
        let removable = removable && !aggregate.ever;
        let plain = match &aggregate.kind {
            AggregateKind::Count | AggregateKind::Level => Accumulator::Count(0),
            AggregateKind::Sum if aggregate.ty != Type::Double => Accumulator::WholeSum { count: 0, sum: 0 },
            AggregateKind::Sum | AggregateKind::Avg => Accumulator::FloatSum(FloatSum::default()),
            AggregateKind::Min | AggregateKind::Max if removable => Accumulator::Values(Multiset::new()),
            AggregateKind::Median | AggregateKind::Avedev | AggregateKind::Components { .. } => {
                Accumulator::Values(Multiset::new())
            }
            AggregateKind::Stddev => Accumulator::Spread { count: 0, mean: 0.0, squares: 0.0 },
            AggregateKind::First(_) | AggregateKind::Last(_) | AggregateKind::Window | AggregateKind::Sorted { .. } => {
                Accumulator::Listing(Listing::new(removable))
            }
            AggregateKind::Min | AggregateKind::Max => Accumulator::Extreme(Value::Null),
            AggregateKind::Peaks(_) => Accumulator::Peaks(Candidates::default()),
        };
        if aggregate.distinct { Accumulator::Distinct(Multiset::new(), Box::new(plain)) } else { plain }
    }

    /// Adds a row, or with a weight of -1 takes it away. Only counts take other weights.
    ///
    /// An outer join or a variable can make a row leave that never entered. That must do no lasting harm.
    #[inline]
    pub fn apply(&mut self, aggregate: &Aggregate, env: &Env<impl Fields + ?Sized>, weight: i64) {
        if weight < 0 && aggregate.ever || !env.holds(&aggregate.filter) {
            return;
        }
        match (self, &aggregate.kind, env.value(&aggregate.value)) {
            (Accumulator::Peaks(candidates), AggregateKind::Peaks(peaks), value) => {
                candidates.apply(peaks, env, value, weight > 0);
            }
            (Accumulator::Listing(listing), kind, value) => listing.apply(kind, env, value, weight > 0),
            (this, kind, value) => this.add(kind, &value, weight),
        }
    }

    /// The same for an aggregate that reads nothing of a row but its value.
    #[inline(always)]
    pub fn add(&mut self, kind: &AggregateKind, value: &Value, weight: i64) {
        match (&mut *self, value) {
            (Accumulator::FloatSum(sum), &Value::Float(x)) => sum.add(x, weight),
            _ => self.add_otherwise(kind, value, weight),
        }
    }

    fn add_otherwise(&mut self, kind: &AggregateKind, value: &Value, weight: i64) {
        match (self, value) {
            (_, Value::Null) => {}
            (Accumulator::Count(count), _) => *count = (*count + weight).max(0),
            (Accumulator::WholeSum { count, sum }, Value::Int(n)) => {
                *count = (*count + weight).max(0);
                *sum = if *count == 0 { 0 } else { sum.wrapping_add(n.wrapping_mul(weight)) };
            }
            (Accumulator::Spread { count, mean, squares }, value) => {
                let x = value.as_f64().unwrap_or(f64::NAN);
                *count = (*count + weight).max(0);
                let (off, weight) = (x - *mean, weight as f64);
                *mean = if *count == 0 { 0.0 } else { *mean + weight * off / *count as f64 };
                *squares = if *count < 2 { 0.0 } else { *squares + weight * off * (x - *mean) };
            }
            (Accumulator::FloatSum(sum), value) => sum.add(value.as_f64().unwrap_or(f64::NAN), weight),
            (Accumulator::Extreme(best), value) => {
                if best.is_null() || (value < best) == (*kind == AggregateKind::Min) && value != best {
                    *best = value.clone();
                }
            }
            (Accumulator::Values(values), value) => drop(tally(values, value, weight)),
            (Accumulator::Distinct(values, inner), value) => {
                if tally(values, value, weight) {
                    inner.add(kind, value, weight);
                }
            }
            (Accumulator::WholeSum { .. } | Accumulator::Peaks(_) | Accumulator::Listing(_), _) => {
                unreachable!("the checker fixed the types")
            }
        }
    }

    /// Puts its value in a place.
    #[inline(always)]
    pub fn store(&self, aggregate: &Aggregate, place: &mut Value) {
        match self {
            Accumulator::FloatSum(sum) if let Some(x) = sum.value(&aggregate.kind) => place.put(Value::Float(x)),
            _ => place.put(self.value(aggregate)),
        }
    }

    #[inline]
    pub fn value(&self, aggregate: &Aggregate) -> Value {
        match (self, &aggregate.kind) {
            (Accumulator::Count(count), _) => Value::Int(*count),
            (Accumulator::WholeSum { count: 0, .. }, _) => Value::Null,
            (Accumulator::WholeSum { sum, .. }, _) if aggregate.ty == Type::Int => Value::Int((*sum as i32).into()),
            (Accumulator::WholeSum { sum, .. }, _) => Value::Int(*sum),
            (Accumulator::FloatSum(sum), kind) => sum.value(kind).map_or(Value::Null, Value::Float),
            (Accumulator::Extreme(best), _) => best.clone(),
            (Accumulator::Values(values), AggregateKind::Min) => values.keys().next().cloned().unwrap_or_default(),
            (Accumulator::Values(values), AggregateKind::Max) => values.keys().next_back().cloned().unwrap_or_default(),
            (Accumulator::Values(rows), AggregateKind::Components { within }) => components(rows, *within),
            (Accumulator::Values(values), _) if values.is_empty() => Value::Null,
            (Accumulator::Values(values), AggregateKind::Median) => Value::Float(median(values)),
            (Accumulator::Values(values), _) => Value::Float(mean_deviation(values)),
            (Accumulator::Spread { count: ..2, .. }, _) => Value::Null,
            (Accumulator::Spread { count, squares, .. }, _) => {
                // Rounding can leave the squares of equal values just below zero.
                Value::Float((if *squares < 0.0 { 0.0 } else { *squares } / (count - 1) as f64).sqrt())
            }
            (Accumulator::Listing(listing), kind) => listing.value(kind),
            (Accumulator::Distinct(_, inner), _) => inner.value(aggregate),
            (Accumulator::Peaks(candidates), AggregateKind::Peaks(peaks)) => candidates.peaks(peaks),
            (Accumulator::Peaks(_), _) => unreachable!("only `peaks` makes candidates"),
        }
    }
}

impl FloatSum {
    #[inline]
    fn add(&mut self, x: f64, weight: i64) {
        self.count += weight;
        if self.count <= 0 {
            // Rounding must not carry over from rows that have all gone.
            *self = FloatSum::default();
        } else if x.is_finite() {
            self.finite += x * weight as f64;
        } else {
            self.infinities[0] += weight * i64::from(x != f64::INFINITY);
            self.infinities[1] += weight * i64::from(x != f64::NEG_INFINITY);
        }
    }

    /// The sum, or the mean.
    #[inline]
    fn value(&self, kind: &AggregateKind) -> Option<f64> {
        let total = match self.infinities {
            [0, 0] => self.finite,
            [_, 0] => f64::NEG_INFINITY,
            [0, _] => f64::INFINITY,
            _ => f64::NAN,
        };
        (self.count != 0).then(|| if matches!(kind, AggregateKind::Avg) { total / self.count as f64 } else { total })
    }
}

/// Says whether the value has just come in for the first time, or gone for good.
fn tally(values: &mut Multiset, value: &Value, weight: i64) -> bool {
    let count = values.entry(value.clone()).or_default();
    *count += weight;
    let (first, last) = (weight > 0 && *count == weight, *count == 0);
    if *count <= 0 {
        values.remove(value);
    }
    first || last
}

/// Each value with how often it is there, in order.
fn numbers(values: &Multiset) -> impl Iterator<Item = (f64, i64)> {
    values.iter().map(|(value, count)| (value.as_f64().unwrap_or(f64::NAN), *count))
}

fn median(values: &Multiset) -> f64 {
    let at = |mut place: i64| {
        let found = numbers(values).find(|(_, count)| {
            place -= count;
            place < 0
        });
        found.map_or(f64::NAN, |(x, _)| x)
    };
    let count: i64 = values.values().sum();
    at((count - 1) / 2).midpoint(at(count / 2))
}

fn mean_deviation(values: &Multiset) -> f64 {
    let count = values.values().sum::<i64>() as f64;
    let mean = numbers(values).map(|(x, times)| x * times as f64).sum::<f64>() / count;
    numbers(values).map(|(x, times)| (x - mean).abs() * times as f64).sum::<f64>() / count
}

/// The values of some aggregates over no rows.
pub fn empty(aggregates: &[Aggregate]) -> Values {
    aggregates.iter().map(|aggregate| Accumulator::new(aggregate, false).value(aggregate)).collect()
}
