//! Chooses how to find the held events that may go with some known ones: in a grid, by key, or by looking at all.

use throng_epl::{Comparison, Expr, Op};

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
    /// The events whose `spot` is in reach of the spot `around`.
    Near {
        spot: Box<Spot>,
        around: Box<Spot>,
    },
}

impl Lookup {
    /// For the events of source `held` that satisfy the condition. `known` has a bit for each source at hand.
    pub fn choose(condition: &Expr, held: usize, known: u32, optimize: bool) -> Lookup {
        if !optimize {
            return Lookup::Scan;
        }
        // Always from the lower source to the higher, so that both directions split the reach alike.
        let near = |from: usize| Some((from, DistanceJoin::find(condition, from.min(held), from.max(held))?));
        let mut known_sources = (0..u32::BITS as usize).filter(|source| known >> source & 1 == 1);
        if let Some((from, DistanceJoin { spots: [low, high], .. })) = known_sources.find_map(near) {
            let (Spot { lat, lon, reach }, spot) = if from < held { (low, high) } else { (high, low) };
            let around = Spot { lat: lat.on_source(from), lon: lon.on_source(from), reach: reach.on_source(from) };
            return Lookup::Near { spot: Box::new(spot), around: Box::new(around) };
        }
        let (key, wanted): (Vec<_>, Vec<_>) = equalities(condition)
            .into_iter()
            .filter(|[own, other]| own.sources() == 1 << held && !own.is_volatile() && other.sources() & !known == 0)
            .map(|[own, other]| (own.on_source(0), other.clone()))
            .unzip();
        if key.is_empty() { Lookup::Scan } else { Lookup::Equal { key, wanted } }
    }

    /// Whether one index can serve both.
    pub fn files_like(&self, other: &Lookup) -> bool {
        match (self, other) {
            (Lookup::Scan, Lookup::Scan) => true,
            (Lookup::Equal { key: a, .. }, Lookup::Equal { key: b, .. }) => a == b,
            (Lookup::Near { spot: a, .. }, Lookup::Near { spot: b, .. }) => a == b,
            _ => false,
        }
    }

    /// For `explain`. `show` spells an expression over the known sources.
    pub fn describe(&self, show: impl Fn(&Expr) -> String) -> String {
        match self {
            Lookup::Scan => "a scan of all its events".to_owned(),
            Lookup::Equal { wanted, .. } => {
                format!("hash lookup of {}", wanted.iter().map(show).collect::<Vec<_>>().join(", "))
            }
            Lookup::Near { around, .. } => format!("grid lookup around {}, {}", show(&around.lat), show(&around.lon)),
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
