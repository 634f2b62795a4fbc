//! Finds the bounds that a store of past events can serve from its own index: a circle, and an id.

use throng_epl::{Expr, Source};
use throng_model::{Schema, Type};

use super::bounds::bounds;
use super::{Lookup, Spot, Step};

/// Its expressions read the known sources.
#[derive(Clone, Copy, Debug)]
pub struct Narrowing<'l> {
    /// What the field `id` must equal.
    pub id: Option<&'l Expr>,
    /// The fields `lat` and `lon` must lie within the reach of this spot, plus so many metres.
    pub around: Option<(&'l Spot, f64)>,
}

impl<'l> Narrowing<'l> {
    /// Of a lookup among events of this type, if it has either bound.
    pub(crate) fn of(lookup: &'l Lookup, schema: &Schema) -> Option<Self> {
        let is_field = |expr: &Expr, name: &str, ty: Type| match *expr {
            Expr::Field { field, .. } => &*schema.fields[field].name == name && schema.fields[field].ty == ty,
            _ => false,
        };
        let (Lookup::Equal { key, wanted } | Lookup::Near { key, wanted, .. }) = lookup else { return None };
        let id = key.iter().position(|part| is_field(part, "id", Type::String)).map(|place| &wanted[place]);
        let around = match lookup {
            Lookup::Near { spot, around, .. }
                if is_field(&spot.lat, "lat", Type::Double) && is_field(&spot.lon, "lon", Type::Double) =>
            {
                Some((&**around, bounds(&spot.reach)[1])).filter(|(_, more)| more.is_finite())
            }
            _ => None,
        };
        (id.is_some() || around.is_some()).then_some(Narrowing { id, around })
    }
}

/// One `#history` of a statement.
#[derive(Clone, Copy, Debug)]
pub struct Recall<'s> {
    /// Among the statement's sources, and then those of its subqueries.
    pub place: usize,
    pub source: &'s Source,
    pub(crate) filings: &'s [Lookup],
}

impl Step {
    pub fn recalls(&self) -> impl Iterator<Item = Recall<'_>> {
        let histories = self.statement.all_sources().enumerate().filter(|(_, source)| source.is_history);
        histories.map(|(place, source)| match place.checked_sub(self.statement.sources.len()) {
            Some(subquery) => Recall { place, source, filings: &self.subqueries[subquery].filings },
            None => Recall { place, source, filings: self.filings(place) },
        })
    }
}

impl<'s> Recall<'s> {
    /// One for each way in which it is looked up, unless some way has no bound.
    pub fn narrowings(&self) -> Option<Vec<Narrowing<'s>>> {
        self.filings.iter().map(|lookup| Narrowing::of(lookup, &self.source.schema)).collect()
    }
}
