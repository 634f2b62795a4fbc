//! What the expressions of a running statement can read besides their row.

use std::cell::OnceCell;
use std::sync::Arc;

use throng_epl::{Origin, Read, Source};
use throng_model::{Time, Value};

use super::feed::Feed;
use super::subquery::Inner;
use super::{Entry, Indexes};
use crate::Overflow;
use crate::eval::{Env, Fields, Moment, World};
use crate::output::Output;
use crate::plan::{Probe, Step};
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

    /// Whether the source at this place is a `#history` that need keep no event.
    #[inline]
    pub fn leaves_to_past(&self, place: usize, source: &Source) -> bool {
        source.is_history && self.stores.archive().is_some_and(|past| past.covers((self.step.number, place)))
    }

    /// Visits the events of the source at this place that may satisfy a probe's condition, in their order, until `visit`
    /// says to stop. `held` has those that the statement keeps itself.
    #[inline]
    pub fn find<E>(
        &self,
        (place, source): (usize, &Source),
        held: &Indexes,
        probe: &Probe,
        known: &Env<impl Fields + ?Sized>,
        mut visit: impl FnMut(&Arc<Entry>) -> Result<(), E>,
    ) -> Result<(), E> {
        match source.origin {
            Origin::Store(store) => self.stores.find(store, probe, known, visit),
            _ if source.is_history => {
                let (times, mut visited) = (self.now.saturating_sub(source.history().1 - 1)..self.now, Ok(()));
                if let Some(archive) = self.stores.archive().filter(|_| self.failure.get().is_none()) {
                    let mut goes_on = |entry: &Arc<Entry>| {
                        visited = visit(entry);
                        visited.is_ok()
                    };
                    let at = ((self.step.number, place), source);
                    archive
                        .find(at, times.clone(), probe, known, &mut goes_on)
                        .unwrap_or_else(|cause| self.fail(cause));
                }
                visited?;
                held.find(probe, known).iter().filter(|entry| times.contains(&entry.order.at)).try_for_each(visit)
            }
            _ => held.find(probe, known).iter().try_for_each(visit),
        }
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
