//! Finds, in a join's condition, a bound on the distance between two sources.

use throng_epl::{Arithmetic, Comparison, Expr, Function, Op, Source, Space};
use throng_model::{Row, Type, Value};

use super::bounds::{bounds, outcomes};
use super::gap::{greatest_root, least_distance, least_gap, least_root};
use crate::eval::{Env, fold};

/// The condition holds only where the distance between the two spots is at most the sum of their reaches.
#[derive(Clone, Debug, PartialEq)]
pub struct DistanceJoin {
    pub spots: [Spot; 2],
    /// The part of the condition that says so.
    pub test: Expr,
    /// Whether `test` says nothing else, rounding aside.
    pub exact: bool,
}

/// Expressions over one event, as source 0 unless said otherwise.
#[derive(Clone, Debug, PartialEq)]
pub struct Spot {
    pub lat: Expr,
    pub lon: Expr,
    pub reach: Expr,
}

impl Spot {
    pub fn position(&self, row: &Row) -> [f64; 2] {
        [&self.lat, &self.lon].map(|part| Env::new(row, 0).number(part))
    }

    pub(super) fn on_source(&self, source: usize) -> Spot {
        let [lat, lon, reach] = [&self.lat, &self.lon, &self.reach].map(|part| part.on_source(source));
        Spot { lat, lon, reach }
    }
}

/// Whether two sources hold the same events at the same positions, whatever their reaches.
pub fn same_points((a, spot_a): (&Source, &Spot), (b, spot_b): (&Source, &Spot)) -> bool {
    (&a.origin, &a.filter, &a.window, &spot_a.lat, &spot_a.lon)
        == (&b.origin, &b.filter, &b.window, &spot_b.lat, &spot_b.lon)
}

impl DistanceJoin {
    /// The tightest bound between sources `a` and `b`.
    pub fn find(condition: &Expr, a: usize, b: usize) -> Option<DistanceJoin> {
        let join = Self::between(condition, [1 << a, 1 << b])?;
        Some(DistanceJoin { spots: join.spots.each_ref().map(|spot| spot.on_source(0)), ..join })
    }

    /// The same between two sets of sources, each with a bit for each. Its spots read them by their own numbers.
    pub(super) fn between(condition: &Expr, sides: [u32; 2]) -> Option<DistanceJoin> {
        let spans = |read: u32| read & !(sides[0] | sides[1]) == 0 && sides.iter().all(|side| read & side != 0);
        let tests = condition.conjuncts().into_iter().filter(|test| spans(test.sources()));
        let joins = tests.filter(|test| !test.is_volatile()).filter_map(|test| Self::from_test(test, sides));
        joins.min_by(|x, y| x.longest().total_cmp(&y.longest()))
    }

    /// The greatest distance at which any two events can meet. It may be infinite.
    pub fn longest(&self) -> f64 {
        let sum = bounds(&self.spots[0].reach)[1] + bounds(&self.spots[1].reach)[1];
        if sum.is_nan() { f64::INFINITY } else { sum.max(0.0) }
    }

    fn from_test(test: &Expr, sides: [u32; 2]) -> Option<DistanceJoin> {
        let (smaller, larger, exact) = inequality(test, false)?;
        let (smaller, larger, exact) = match least_root(&smaller) {
            Some(root) => (root, greatest_root(&larger), false),
            None => (smaller, larger, exact),
        };
        let mut sum = Sum { sides, position: None, terms: [Vec::new(), Vec::new()], constant: 0.0, exact };
        sum.add(&larger, 1.0)?;
        sum.add(&smaller, -1.0)?;
        let (position, factor) = sum.position?;
        // Adding a source's terms first rounds otherwise than the rule does, which matters where large ones cancel.
        let regrouped = sum.terms.iter().any(|terms| terms.len() > 1);
        let spots = [0, 1].map(|side| {
            let terms = sum.terms[side].iter().map(|(term, weight)| scaled(term.clone(), weight / factor));
            let slack = terms.clone().filter(|_| regrouped).map(|term| scaled(positive_part(term), ROUNDING));
            let constant = (side == 0).then(|| number(sum.constant / factor));
            let reach = constant.into_iter().chain(terms).chain(slack).reduce(|a, b| double(Arithmetic::Add, a, b));
            let [lat, lon] = position[side].clone();
            Spot { lat, lon, reach: reach.unwrap_or(number(0.0)) }
        });
        Some(DistanceJoin { spots, test: test.clone(), exact: sum.exact && !regrouped })
    }
}

/// Two expressions of which the first is at most the second wherever `test` holds, and whether that is all it says.
fn inequality(test: &Expr, negated: bool) -> Option<(Expr, Expr, bool)> {
    use Comparison::*;
    let Expr::Call(op, operands) = test else { return None };
    let pair = |smaller: usize, larger: usize| Some((operands[smaller].clone(), operands[larger].clone(), !negated));
    match (op, negated) {
        (Op::Compare(Less | LessOrEqual), false) => pair(0, 1),
        (Op::Compare(Greater | GreaterOrEqual), false) => pair(1, 0),
        // `not` also holds where a side is NaN, so the bound must be a constant that is not.
        (Op::Compare(Greater | GreaterOrEqual), true) if is_plain(&operands[0], &operands[1]) => pair(0, 1),
        (Op::Compare(Less | LessOrEqual), true) if is_plain(&operands[1], &operands[0]) => pair(1, 0),
        (Op::Not, false) => inequality(&operands[0], true),
        (Op::Between { negated: false, .. }, false) => {
            Some((operands[0].clone(), Expr::Call(Op::Greatest, operands[1..].to_vec()), false))
        }
        (Op::Compare(Equal) | Op::Is, false) if operands[1] == Expr::TRUE => inequality(&operands[0], false),
        (Op::Compare(Equal), false) => {
            // NaN equals NaN, so here too the bound must be a constant that is not.
            let mut orders = [(0, 1), (1, 0)].into_iter();
            let (distance, other) = orders.find(|&(first, second)| is_plain(&operands[first], &operands[second]))?;
            Some((operands[distance].clone(), operands[other].clone(), false))
        }
        (_, false) => Some((least_gap(test)?, number(0.0), false)),
        _ => None,
    }
}

fn is_plain(distance: &Expr, bound: &Expr) -> bool {
    matches!(distance, Expr::Call(Op::Distance | Op::Function(Function::Space(Space::Distance(_))), _))
        && matches!(bound, Expr::Const(Value::Float(x)) if !x.is_nan())
}

/// An upper bound on `larger - smaller`: a constant, plus terms of each source, less a multiple of the distance.
struct Sum {
    sides: [u32; 2],
    position: Option<([[Expr; 2]; 2], f64)>,
    terms: [Vec<(Expr, f64)>; 2],
    constant: f64,
    exact: bool,
}

impl Sum {
    fn add(&mut self, expr: &Expr, weight: f64) -> Option<()> {
        if expr.sources() == 0 {
            self.constant += weight * fold(expr).as_f64()?;
            return self.constant.is_finite().then_some(());
        }
        if let Some(side) = self.side_of(expr) {
            self.terms[side].push((expr.clone(), weight));
            return Some(());
        }
        if let Some((least, same)) = least_distance(expr).filter(|_| weight < 0.0) {
            self.exact &= same;
            return self.add(&least, weight);
        }
        let Expr::Call(op, operands) = expr else { return None };
        self.exact &= !matches!(op, Op::Arithmetic(_, Type::Int | Type::Long));
        let factor = |expr: &Expr| match expr {
            Expr::Const(value) => value.as_f64().filter(|x| x.is_normal()),
            _ => None,
        };
        match (op, &operands[..]) {
            (Op::Arithmetic(Arithmetic::Add, _), [a, b]) => self.add(a, weight).and_then(|()| self.add(b, weight)),
            (Op::Arithmetic(Arithmetic::Subtract, _), [a, b]) => {
                self.add(a, weight).and_then(|()| self.add(b, -weight))
            }
            (Op::Arithmetic(Arithmetic::Multiply, _), [a, b]) if factor(a).is_some() => {
                self.add(b, weight * factor(a)?)
            }
            (Op::Arithmetic(Arithmetic::Multiply, _), [a, b]) if factor(b).is_some() => {
                self.add(a, weight * factor(b)?)
            }
            (Op::Arithmetic(Arithmetic::Divide, _), [a, b]) if factor(b).is_some() => self.add(a, weight / factor(b)?),
            (Op::Cast(Type::Double), [whole]) => self.add(whole, weight),
            (Op::Distance, [lat_a, lon_a, lat_b, lon_b]) if weight < 0.0 && self.position.is_none() => {
                let mut points = [[lat_a.clone(), lon_a.clone()], [lat_b.clone(), lon_b.clone()]];
                let side = |[lat, lon]: &[Expr; 2]| self.side_that_has(lat.sources() | lon.sources());
                match (side(&points[0])?, side(&points[1])?) {
                    (0, 1) => {}
                    (1, 0) => points.reverse(),
                    _ => return None,
                }
                self.position = Some((points, -weight));
                Some(())
            }
            _ => self.add_loosely(expr, op, operands, weight),
        }
    }

    /// For a term that reads both sources and is no sum.
    fn add_loosely(&mut self, expr: &Expr, op: &Op, operands: &[Expr], weight: f64) -> Option<()> {
        self.exact = false;
        let most = weight * bounds(expr)[usize::from(weight > 0.0)];
        if most.is_finite() {
            self.constant += most;
            return Some(());
        }
        if weight < 0.0 || !matches!(op, Op::Least | Op::Greatest | Op::Coalesce | Op::Case) {
            return None;
        }
        outcomes(op, operands).try_for_each(|outcome| {
            let alone = outcome.sources() == 0 || self.side_of(outcome).is_some();
            alone.then(|| self.add(&positive_part(outcome.clone()), weight))?
        })
    }

    fn side_of(&self, expr: &Expr) -> Option<usize> {
        self.side_that_has(expr.sources())
    }

    fn side_that_has(&self, sources: u32) -> Option<usize> {
        self.sides.iter().position(|side| sources != 0 && sources & !side == 0)
    }
}

/// The value if that is above zero. Else zero, also for null and NaN.
fn positive_part(expr: Expr) -> Expr {
    let expr = Expr::Call(Op::Cast(Type::Double), vec![expr]);
    let positive = Expr::Call(Op::Compare(Comparison::Greater), vec![expr.clone(), number(0.0)]);
    Expr::Call(Op::Case, vec![positive, expr, number(0.0)])
}

fn scaled(expr: Expr, factor: f64) -> Expr {
    let expr = Expr::Call(Op::Cast(Type::Double), vec![expr]);
    if factor == 1.0 { expr } else { double(Arithmetic::Multiply, number(factor), expr) }
}

pub(super) fn double(arithmetic: Arithmetic, a: Expr, b: Expr) -> Expr {
    Expr::Call(Op::Arithmetic(arithmetic, Type::Double), vec![a, b])
}

pub(super) fn number(x: f64) -> Expr {
    Expr::Const(Value::Float(x))
}

/// Thousands of times the relative error of one operation.
const ROUNDING: f64 = 1e-12;
