//! What a `#history` holds besides the events that its statement has seen.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use throng_epl::{Source, StreamId};
use throng_model::geo::on_globe;
use throng_model::{Order, Row, Time, Value};

use crate::eval::{Env, Fields};
use crate::operator::{Entry, Indexes};
use crate::plan::{Narrowing, Probe, Recall};
use crate::{Fault, Overflow, Plan};

/// Whoever keeps events from before a run. Its calls may block.
pub trait Past: Send + Sync {
    /// Whether an index serves the bounds of a search in this stream. Then it answers for the times of the run too.
    fn is_indexed(&self, stream: StreamId) -> bool;

    /// Gives the events of those times in their order, until `take` says no. It may give some beyond the other bounds.
    fn search(&self, search: &Search, take: &mut dyn FnMut(Order, Row) -> bool) -> Result<(), String>;
}

#[derive(Clone, Debug)]
pub struct Search {
    pub stream: StreamId,
    pub times: Range<Time>,
    /// Latitude, longitude and a radius in metres.
    pub near: Option<[f64; 3]>,
    pub id: Option<String>,
}

pub(crate) struct Archive {
    past: Arc<dyn Past>,
    limit: usize,
    /// By statement, and by place among its sources.
    shelves: BTreeMap<(usize, usize), Shelf>,
}

enum Shelf {
    /// The past is asked at each lookup, and the statement keeps nothing.
    Asked,
    /// The events from before the run.
    Loaded(Indexes),
}

type Visit<'v> = &'v mut dyn FnMut(&Arc<Entry>) -> bool;

impl Plan {
    /// Whether some statement that runs has a `#history`.
    pub fn looks_back(&self) -> bool {
        self.running().any(|(_, step)| step.recalls().next().is_some())
    }

    /// The same plan for a run from `start`, in which each `#history` reaches into the past. What no index serves is read
    /// now, up to the timers at `start`.
    pub fn with_past(&self, start: Time, past: Arc<dyn Past>) -> Result<Plan, Fault> {
        let mut archive = Archive { past, limit: self.limits.recalled, shelves: BTreeMap::new() };
        for (statement, step) in self.running() {
            for recall in step.recalls() {
                let shelf = match archive.past.is_indexed(recall.source.history().0) && recall.narrowings().is_some() {
                    true => Shelf::Asked,
                    false => archive.load(recall, start).map_err(|cause| Fault { statement, cause })?,
                };
                archive.shelves.insert((statement, recall.place), shelf);
            }
        }
        Ok(Plan { archive: Some(Arc::new(archive)), ..self.clone() })
    }
}

impl Archive {
    fn load(&self, recall: Recall, start: Time) -> Result<Shelf, Overflow> {
        let ((stream, period), mut indexes) = (recall.source.history(), Indexes::new(recall.filings));
        let times = start.saturating_sub(period)..start.saturating_add(1);
        self.read(&Search { stream, times, near: None, id: None }, recall.source, &mut |entry| {
            let is_early = entry.order < Order::frontier(start);
            is_early.then(|| indexes.insert(recall.filings, entry)).is_some()
        })?;
        Ok(Shelf::Loaded(indexes))
    }

    fn read(&self, search: &Search, source: &Source, visit: Visit) -> Result<(), Overflow> {
        let mut count = 0;
        let searched = self.past.search(search, &mut |order, row| {
            let passes = Env::new(&row, order.at).holds(&source.filter);
            count += usize::from(passes);
            !passes || count <= self.limit && visit(&Entry::new(order, row))
        });
        searched.map_err(|cause| Overflow::Past(cause.into()))?;
        if count > self.limit { Err(Overflow::Recalled(self.limit)) } else { Ok(()) }
    }

    /// Whether the past answers for all the events of a statement's source.
    pub fn covers(&self, at: (usize, usize)) -> bool {
        matches!(self.shelves.get(&at), Some(Shelf::Asked))
    }

    /// Visits the events of these times that may satisfy a probe's condition, in their order, until `visit` says no.
    pub fn find(
        &self,
        (at, source): ((usize, usize), &Source),
        times: Range<Time>,
        probe: &Probe,
        known: &Env<impl Fields + ?Sized>,
        visit: Visit,
    ) -> Result<(), Overflow> {
        match &self.shelves[&at] {
            Shelf::Loaded(indexes) => {
                indexes.find(probe, known).iter().filter(|entry| times.contains(&entry.order.at)).all(visit);
                Ok(())
            }
            Shelf::Asked => {
                let narrowing = Narrowing::of(&probe.lookup, &source.schema).expect("each of its lookups has a bound");
                search(source.history().0, times, narrowing, known).map_or(Ok(()), |it| self.read(&it, source, visit))
            }
        }
    }
}

/// There is none if no event can satisfy the bounds.
fn search(stream: StreamId, times: Range<Time>, by: Narrowing, known: &Env<impl Fields + ?Sized>) -> Option<Search> {
    let id = match by.id.map(|id| known.value(id)) {
        Some(Value::Text(id)) => Some(id.as_str().to_owned()),
        Some(_) => return None,
        None => None,
    };
    let near = by.around.map(|(around, more)| {
        let [lat, lon, reach] = [&around.lat, &around.lon, &around.reach].map(|part| known.number(part));
        [lat, lon, reach + more + (reach.abs() + more.abs()) * RELATIVE_GUARD + GUARD_METRES]
    });
    let is_possible = !times.is_empty() && near.is_none_or(|[lat, lon, radius]| on_globe(lat, lon) && radius >= 0.0);
    is_possible.then(|| Search { stream, times, near: near.filter(|[.., radius]| radius.is_finite()), id })
}

impl fmt::Debug for Archive {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_set().entries(self.shelves.keys()).finish()
    }
}

/// A rule's own sums round otherwise than a circle's radius does. These are above the guards of the engine's own grid.
const GUARD_METRES: f64 = 0.05;
const RELATIVE_GUARD: f64 = 1e-5;
