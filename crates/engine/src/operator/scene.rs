//! What the expressions of a running statement can read besides their row.

use std::cell::OnceCell;

use throng_epl::Read;
use throng_model::{Time, Value};

use super::Entry;
use super::feed::Feed;
use super::subquery::Inner;
use crate::Overflow;
use crate::eval::{Moment, World};
use crate::output::Output;
use crate::plan::Step;
use crate::store::Stores;

#[derive(Clone, Copy)]
pub struct Scene<'a> {
    pub step: &'a Step,
    pub now: Time,
    pub stores: &'a Stores,
    failure: &'a OnceCell<Overflow>,
    /// Of the context's partition.
    pub properties: &'a [Value],
    pub subqueries: &'a [Inner],
    /// Empty while they are being changed.
    pub feeds: &'a [Feed],
}

impl<'a> Scene<'a> {
    #[inline]
    pub fn new<'o: 'a>(step: &'a Step, out: &Output<'o>) -> Self {
        Scene::at(step, out.now, out.stores, out.failure)
    }

    #[inline]
    pub fn at(step: &'a Step, now: Time, stores: &'a Stores, failure: &'a OnceCell<Overflow>) -> Self {
        Scene { step, now, stores, failure, properties: &[], subqueries: &[], feeds: &[] }
    }

    /// Inside a partition of the context.
    pub fn within(self, properties: &'a [Value]) -> Self {
        Scene { properties, ..self }
    }

    #[inline]
    pub fn moment(&self) -> Moment<'_> {
        Moment { now: self.now, world: Some(self) }
    }
}

impl World for Scene<'_> {
    fn read(&self, read: Read, operands: &[Value], entry: Option<(usize, &Entry)>) -> Value {
        let entry = entry.filter(|(_, entry)| !entry.is_missing());
        match (read, entry) {
            (Read::Variable { stream, settled }, _) => self.stores.variable(stream, settled),
            (Read::Context(property), _) => self.properties.get(property).cloned().unwrap_or_default(),
            (Read::Subquery(number), _) => self.subqueries[number].ask(self, number, operands),
            (Read::TableRow(table), _) => self.stores.row(table, operands),
            (Read::Prior(back), Some((_, entry))) => {
                entry.priors.as_ref().and_then(|priors| priors.get(back - 1)).cloned().unwrap_or_default()
            }
            (Read::Previous(kind), Some((source, entry))) if source < self.feeds.len() => {
                let back =
                    if let Some(Value::Int(back)) = operands.get(1) { usize::try_from(*back).ok() } else { None };
                let spec = &self.step.statement.sources[source].window;
                self.feeds[source].window.previous(spec, entry, self.feeds.len() == 1, kind, back)
            }
            (Read::Prior(_) | Read::Previous(_) | Read::Arriving, _) => Value::Null,
        }
    }

    fn fail(&self, cause: Overflow) {
        self.failure.get_or_init(|| cause);
    }
}
