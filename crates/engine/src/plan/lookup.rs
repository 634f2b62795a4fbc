//! Chooses how a join finds the partners of an event: in a grid, by key, or by looking at all.

use throng_epl::{Comparison, Expr, Op, Statement};

use super::{DistanceJoin, Spot};

/// Extends a partial row by one source. The join tests its whole condition afterwards, so a lookup may find too much.
#[derive(Clone, Debug)]
pub struct Probe {
    pub source: usize,
    pub lookup: Lookup,
}

#[derive(Clone, Debug)]
pub enum Lookup {
    Scan,
    /// The events whose `key` (over one event) equals `wanted` (over the partial row).
    Equal {
        key: Vec<Expr>,
        wanted: Vec<Expr>,
    },
    /// The events whose `spot` is in reach of the spot `around` of source `from`.
    Near {
        spot: Box<Spot>,
        from: usize,
        around: Box<Spot>,
    },
}

/// For each source, the probes into the others in the order of `from`.
pub fn probes(statement: &Statement, optimize: bool) -> Vec<Vec<Probe>> {
    let count = statement.sources.len();
    let from_source = |first: usize| {
        let mut bound = vec![first];
        let probe = |source| {
            let lookup = if optimize { lookup(&statement.condition, &bound, source) } else { Lookup::Scan };
            bound.push(source);
            Probe { source, lookup }
        };
        (0..count).filter(|&source| source != first).map(probe).collect()
    };
    (0..count).map(from_source).collect()
}

/// Each `=` between one source and another, in both directions.
pub fn equalities(condition: &Expr) -> Vec<[&Expr; 2]> {
    let mut found = Vec::new();
    for test in condition.conjuncts() {
        if let Expr::Call(Op::Compare(Comparison::Equal), sides) = test
            && sides.iter().all(|side| side.sources().is_power_of_two())
            && sides[0].sources() != sides[1].sources()
            && !test.reads_clock()
        {
            found.extend([[&sides[0], &sides[1]], [&sides[1], &sides[0]]]);
        }
    }
    found
}

fn lookup(condition: &Expr, bound: &[usize], source: usize) -> Lookup {
    // Always from the lower source to the higher, so that both directions split the reach alike.
    let near = |&from: &usize| Some((from, DistanceJoin::find(condition, from.min(source), from.max(source))?));
    if let Some((from, DistanceJoin { spots: [low, high], .. })) = bound.iter().find_map(near) {
        let (around, spot) = if from < source { (low, high) } else { (high, low) };
        return Lookup::Near { spot: Box::new(spot), from, around: Box::new(around) };
    }
    let (key, wanted): (Vec<_>, Vec<_>) = equalities(condition)
        .into_iter()
        .filter(|[own, other]| own.sources() == 1 << source && bound.iter().any(|b| other.sources() == 1 << b))
        .map(|[own, other]| (own.on_source(0), other.clone()))
        .unzip();
    if key.is_empty() { Lookup::Scan } else { Lookup::Equal { key, wanted } }
}
