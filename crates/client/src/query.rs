use std::sync::Arc;
use std::time::Duration;

use throng_link::{self as link, Request, Value};

use crate::shared::Shared;
use crate::{Answer, Error};

/// Asks for a network's results in the area around this client, wherever its own location reports put it. The
/// gateway judges the terms, and `docs/moving.md` has their defaults.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct MovingQuery(pub(crate) link::Query);

/// Which predicted places get graphs first, while the cap lasts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum PrepareBy {
    /// The likeliest.
    Probability,
    /// Those with the fewest events.
    Cost,
    /// Both weigh in.
    Both,
}

/// Which of the prepared graphs a switch takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SwitchBy {
    /// The one that shares the most area with the client's interest.
    Overlap,
    /// The one that misses the fewest of the interest's events.
    Completeness,
    /// The one with the fewest events from outside it.
    Effectiveness,
}

/// A moving query that runs. It outlives connections. Dropping it cancels the query.
#[must_use = "dropping it cancels the query"]
pub struct Answers {
    pub(crate) shared: Arc<Shared>,
    pub(crate) number: u64,
}

impl MovingQuery {
    /// The network reads the events within `radius` metres, from `history` ago on. The area follows each time that the
    /// client has gone `sensitivity` metres.
    pub fn new(network: impl Into<String>, radius: f64, history: Duration, sensitivity: f64) -> Self {
        MovingQuery(link::Query { network: network.into(), ..link::Query::default() })
            .term("radius", Value::Float(radius))
            .term("history", Value::Int(history.as_millis().try_into().unwrap_or(i64::MAX)))
            .term("sensitivity", Value::Float(sensitivity))
    }

    /// The way ahead, as up to 1,024 latitudes and longitudes. Without it, the last reports predict the way.
    pub fn route(mut self, points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        self.0.route = points.into_iter().map(Into::into).collect();
        self
    }

    /// Prepares graphs this many switches ahead, and with 0 none. Without it, that adapts to how long graphs take.
    pub fn eagerness(self, steps: u32) -> Self {
        self.term("eagerness", Value::Int(steps.into()))
    }

    /// The most graphs for each switch ahead.
    pub fn graphs(self, count: u32) -> Self {
        self.term("graphs", Value::Int(count.into()))
    }

    /// The most events of history that the graphs that are prepared may be expected to read.
    pub fn cap(self, events: u32) -> Self {
        self.term("cap", Value::Int(events.into()))
    }

    /// A prepared graph restarts once its prediction has moved this many metres.
    pub fn drift(self, metres: f64) -> Self {
        self.term("drift", Value::Float(metres))
    }

    /// The least that a prepared graph must offer, each from 0 to 1. If none does, a fresh one runs.
    pub fn quality(self, completeness: f64, effectiveness: f64) -> Self {
        self.term("completeness", Value::Float(completeness)).term("effectiveness", Value::Float(effectiveness))
    }

    /// See [`PrepareBy`].
    pub fn prepare_by(self, policy: PrepareBy) -> Self {
        let name = match policy {
            PrepareBy::Probability => "probability",
            PrepareBy::Cost => "cost",
            PrepareBy::Both => "both",
        };
        self.term("prepare_by", Value::Text(name.into()))
    }

    /// See [`SwitchBy`].
    pub fn switch_by(self, policy: SwitchBy) -> Self {
        let name = match policy {
            SwitchBy::Overlap => "overlap",
            SwitchBy::Completeness => "completeness",
            SwitchBy::Effectiveness => "effectiveness",
        };
        self.term("switch_by", Value::Text(name.into()))
    }

    fn term(mut self, name: &str, value: Value) -> Self {
        self.0.terms.retain(|(other, _)| other != name);
        self.0.terms.push((name.into(), value));
        self
    }
}

impl Answers {
    /// Waits for the next answer. Each comes once, and in order. The gateway sends no more than this takes. Cancel-safe.
    ///
    /// # Errors
    /// [`Error::Query`] once the query has been refused or cannot go on, or the client is closed. It says why.
    pub async fn next(&mut self) -> Result<Answer, Error> {
        let answer = self.shared.until(|| self.shared.books().queries.take(self.number)).await;
        self.shared.sendable.notify_one();
        answer.map_err(Error::Query)
    }

    /// Replaces the route. With no points, the last reports predict the way again.
    ///
    /// # Errors
    /// [`Error::Query`] for more than 1,024 points.
    pub fn set_route(&self, points: impl IntoIterator<Item = (f64, f64)>) -> Result<(), Error> {
        let route = Vec::from_iter(points.into_iter().map(Into::into));
        check(&Request::Route(route.clone()))?;
        self.shared.books().queries.reroute(self.number, route);
        self.shared.sendable.notify_one();
        Ok(())
    }
}

impl Drop for Answers {
    fn drop(&mut self) {
        self.shared.books().queries.cancel(self.number);
        self.shared.sendable.notify_one();
    }
}

impl std::fmt::Debug for Answers {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Answers").field("number", &self.number).finish_non_exhaustive()
    }
}

pub(crate) fn check(request: &Request) -> Result<(), Error> {
    request.check().map_err(|error| Error::Query(error.to_string()))
}
