//! The order in which a join extends an event to whole rows, and the indexes that it needs for that.

use throng_epl::{Expr, Origin, Source, Statement, Subquery};

use super::Lookup;
use crate::eval::Env;
use crate::operator::Entry;

#[derive(Debug)]
pub struct Joins {
    pub joining: Joining,
    /// By source: the ways in which its events are filed.
    pub(super) filings: Vec<Vec<Lookup>>,
}

#[derive(Debug)]
pub enum Joining {
    /// For each source that can set the statement off, the probes into the others in the order of `from`.
    Inner(Vec<Vec<Probe>>),
    /// By source. Each joins the join of those before it.
    Outer(Vec<OuterProbes>),
}

#[derive(Debug)]
pub struct OuterProbes {
    /// From a row of the sources before it into this one.
    pub forth: Option<Probe>,
    /// From its event into one of those sources that every partner has, or else a scan of each in turn.
    pub back: Vec<Probe>,
}

/// Extends a partial row by one source.
#[derive(Clone, Debug)]
pub struct Probe {
    pub source: usize,
    pub lookup: Lookup,
    /// Which of the source's filings serves it.
    pub(crate) filing: usize,
}

#[derive(Debug)]
pub struct SubqueryPlan {
    /// Absent if its aggregates are kept up as its events come and go.
    pub probe: Option<Probe>,
    pub(crate) filings: Vec<Lookup>,
}

/// How a table or a named window is filed for those that look it up.
pub(super) struct Filings {
    /// Whether it is a reference table, whose rows are only ever replaced all at once.
    pub is_fixed: bool,
    pub ways: Vec<Lookup>,
}

impl Joins {
    pub(super) fn new(statement: &Statement, optimize: bool, stores: &mut [Filings]) -> Joins {
        let (sources, count) = (&statement.sources, statement.sources.len());
        let mut filings = vec![Vec::new(); count];
        let mut probe =
            |source: usize, lookup| Probe::new(source, &sources[source], lookup, &mut filings[source], stores);
        let sets_off =
            |source: usize| !sources[source].is_passive() && statement.trigger().is_none_or(|only| only == source);
        let joining = if sources.iter().any(|source| source.join.is_some()) {
            let of_source = |source: usize| {
                let Some(join) = &sources[source].join else { return OuterProbes { forth: None, back: Vec::new() } };
                let forth = Some(probe(source, Lookup::choose(&join.on, source, (1 << source) - 1, optimize)));
                let mut lookups = (0..source).map(|left| (left, Lookup::choose(&join.on, left, 1 << source, optimize)));
                let back = match lookups.find(|(_, lookup)| source == 1 || finds_no_missing(lookup)) {
                    _ if !(source..count).any(sets_off) => Vec::new(),
                    Some((left, lookup)) => vec![probe(left, lookup)],
                    None => (0..source).map(|left| probe(left, Lookup::Scan)).collect(),
                };
                OuterProbes { forth, back }
            };
            Joining::Outer((0..count).map(of_source).collect())
        } else {
            let from_source = |first: usize| {
                let mut known = 1 << first;
                let next = |source: usize| {
                    let lookup = Lookup::choose(&statement.condition, source, known, optimize);
                    known |= 1 << source;
                    probe(source, lookup)
                };
                (0..count).filter(|&source| source != first && sets_off(first)).map(next).collect()
            };
            Joining::Inner((0..count).map(from_source).collect())
        };
        Joins { joining, filings }
    }
}

impl Probe {
    fn new(number: usize, source: &Source, lookup: Lookup, own: &mut Vec<Lookup>, stores: &mut [Filings]) -> Probe {
        let (filings, lookup) = match source.origin {
            Origin::Store(store) if stores[store].is_fixed => {
                (&mut stores[store].ways, lookup.among_fixed_rows(number))
            }
            Origin::Store(store) => (&mut stores[store].ways, lookup),
            _ => (own, lookup),
        };
        let filing = filings.iter().position(|known| known.files_like(&lookup)).unwrap_or_else(|| {
            filings.push(lookup.clone());
            filings.len() - 1
        });
        Probe { source: number, lookup, filing }
    }
}

impl SubqueryPlan {
    pub(super) fn new(query: &Subquery, optimize: bool, stores: &mut [Filings]) -> SubqueryPlan {
        let (mut filings, lookup) = (Vec::new(), Lookup::choose(&query.condition, 0, 1 << 1, optimize));
        SubqueryPlan {
            probe: (!query.is_running()).then(|| Probe::new(0, &query.source, lookup, &mut filings, stores)),
            filings,
        }
    }
}

/// Whether the condition behind a lookup fails for a row that lacks the source which it looks in.
fn finds_no_missing(lookup: &Lookup) -> bool {
    match lookup {
        Lookup::Scan => false,
        Lookup::Equal { key, .. } => key.iter().any(is_null_when_missing),
        Lookup::Overlap { shape, .. } => is_null_when_missing(shape),
        Lookup::Near { key, spot, .. } => key.iter().chain([&spot.lat]).any(is_null_when_missing),
    }
}

/// Of an expression over one event as source 0.
pub fn is_null_when_missing(expr: &Expr) -> bool {
    Env::new(&[Entry::missing()][..], 0).value(expr).is_null()
}
