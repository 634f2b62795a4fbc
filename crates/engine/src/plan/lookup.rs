//! Chooses how to find the held events that may go with some known ones: in a grid, by key, or by looking at all.

use throng_epl::{Comparison, Expr, Function, Op, Space};
use throng_model::{Surface, Value};

use super::gap::origin;
use super::{DistanceJoin, Spot};

/// Whoever looks up tests the whole condition afterwards, so a lookup may find too much. Expressions over the held event
/// read it as source 0, and the others read the known sources by their own numbers.
#[derive(Clone, Debug, PartialEq)]
pub enum Lookup {
    Scan,
    /// The events whose `key` equals `wanted`.
    Equal {
        key: Vec<Expr>,
        wanted: Vec<Expr>,
    },
    /// The events whose `spot` is in reach of the spot `around`, among those whose `key`, if any, equals `wanted`.
    Near {
        key: Vec<Expr>,
        wanted: Vec<Expr>,
        spot: Box<Spot>,
        around: Box<Spot>,
        /// The part of the condition that says so.
        test: Box<Expr>,
    },
    /// The rows of a reference table whose `shape` has bounds that come within `margin` metres of those of a `place`: a
    /// geometry, or a latitude and a longitude.
    Overlap {
        shape: Expr,
        place: Vec<Expr>,
        margin: f64,
    },
}

impl Lookup {
    /// For the events of source `held` that satisfy the condition. `known` has a bit for each source at hand.
    pub fn choose(condition: &Expr, held: usize, known: u32, optimize: bool) -> Lookup {
        if !optimize {
            return Lookup::Scan;
        }
        let (key, wanted): (Vec<_>, Vec<_>) = equalities(condition)
            .into_iter()
            .filter(|[own, other]| own.sources() == 1 << held && !own.is_volatile() && other.sources() & !known == 0)
            .map(|[own, other]| (own.on_source(0), other.clone()))
            .unzip();
        // Always from the lower sources to the higher, so that both directions split the reach alike.
        let (mut sides, own) = ([known & !(1 << held); 2], usize::from(known & ((1 << held) - 1) != 0));
        sides[own] = 1 << held;
        match DistanceJoin::between(condition, sides) {
            Some(DistanceJoin { spots, test, .. }) => {
                let (spot, around) = (Box::new(spots[own].on_source(0)), Box::new(spots[1 - own].clone()));
                Lookup::Near { key, wanted, spot, around, test: Box::new(test) }
            }
            None if key.is_empty() => Lookup::Scan,
            None => Lookup::Equal { key, wanted },
        }
    }

    /// Rows that never change are better filed by the boxes around their shapes than by circles.
    pub(crate) fn among_fixed_rows(self, held: usize) -> Lookup {
        let Lookup::Near { key, test, .. } = &self else { return self };
        let (call, margin) = match &**test {
            Expr::Call(Op::Compare(Comparison::Less | Comparison::LessOrEqual), sides) => match &sides[..] {
                [distance, Expr::Const(Value::Float(margin))] if margin.is_finite() => (distance, *margin),
                _ => return self,
            },
            test => (test, 0.0),
        };
        let Expr::Call(Op::Function(Function::Space(space)), operands) = call else { return self };
        let suits =
            matches!(space, Space::Contains(Surface::Globe) | Space::Distance(Surface::Globe) | Space::Intersects);
        // Only the first of three operands is a geometry.
        let (own, place): (Vec<_>, Vec<_>) = operands.iter().cloned().partition(|part| part.sources() & 1 << held != 0);
        match &own[..] {
            [shape]
                if suits && key.is_empty() && (operands.len() == 2 || operands.len() == 3 && *shape == operands[0]) =>
            {
                Lookup::Overlap { shape: shape.on_source(0), place, margin }
            }
            _ => self,
        }
    }

    /// Whether one index can serve both.
    pub fn files_like(&self, other: &Lookup) -> bool {
        match (self, other) {
            (Lookup::Scan, Lookup::Scan) => true,
            (Lookup::Equal { key: a, .. }, Lookup::Equal { key: b, .. }) => a == b,
            (Lookup::Near { key, spot, .. }, Lookup::Near { key: a, spot: b, .. }) => (key, spot) == (a, b),
            (Lookup::Overlap { shape: a, .. }, Lookup::Overlap { shape: b, .. }) => a == b,
            _ => false,
        }
    }

    /// For `explain`. `show` spells an expression over the known sources.
    pub fn describe(&self, show: impl Fn(&Expr) -> String) -> String {
        let list = |exprs: Vec<&Expr>| exprs.into_iter().map(&show).collect::<Vec<_>>().join(", ");
        let by_key = |wanted: &[Expr]| format!("hash lookup of {}", list(wanted.iter().collect()));
        match self {
            Lookup::Scan => "a scan of all its events".to_owned(),
            Lookup::Equal { wanted, .. } => by_key(wanted),
            Lookup::Overlap { place, .. } => format!("grid lookup around {}", list(place.iter().collect())),
            Lookup::Near { wanted, around, .. } => {
                let grid = format!("grid lookup around {}", list(origin(&around.lat, &around.lon)));
                if wanted.is_empty() { grid } else { format!("{}, then {grid}", by_key(wanted)) }
            }
        }
    }
}

/// The sides of each `=` that must hold for the condition to, in both directions.
pub fn equalities(condition: &Expr) -> Vec<[&Expr; 2]> {
    let mut found = Vec::new();
    for test in condition.conjuncts() {
        if let Expr::Call(Op::Compare(Comparison::Equal), sides) = test {
            found.extend([[&sides[0], &sides[1]], [&sides[1], &sides[0]]]);
        }
    }
    found
}
