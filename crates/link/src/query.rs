//! What a client and a gateway say about one moving query.

use crate::{EncodedEvent, Value};

#[derive(Clone, Debug, PartialEq)]
pub enum Request {
    Query(Box<Query>),
    Route(Route),
    /// The gateway may send so many more answers.
    Credit(u64),
    Cancel,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Query {
    pub network: String,
    /// By name, as the client sent them.
    pub terms: Vec<(String, Value)>,
    pub route: Route,
    /// Of the last switch that the client has, or empty.
    pub bookmark: Vec<u8>,
    /// How far it has the results of that switch.
    pub mark: Mark,
}

/// Latitudes and longitudes.
pub type Route = Vec<[f64; 2]>;

/// A place among a graph's results: after all those before `time`, and `count` of those at it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mark {
    pub time: i64,
    pub count: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    Switch(Switch),
    /// The next of the last switch's graph.
    Results(Vec<EncodedEvent>),
    Warning(String),
    /// The query is refused, or cannot go on. This alone needs no credit.
    End(String),
}

/// The results that follow are those of another graph.
#[derive(Clone, Debug, PartialEq)]
pub struct Switch {
    pub lat: f64,
    pub lon: f64,
    pub radius: f64,
    /// The graph reads the events from `from` on. Its results before `live_from` are history.
    pub from: i64,
    pub live_from: i64,
    /// The graph before it has given all its results before this.
    pub previous_until: Option<i64>,
    pub completeness: f64,
    pub effectiveness: f64,
    /// In milliseconds.
    pub delay: u64,
    pub prepared: bool,
    /// Lets any gateway go on with this graph.
    pub bookmark: Vec<u8>,
}

impl Mark {
    /// Moves past a result of this time.
    pub fn pass(&mut self, time: i64) {
        *self = Mark { time, count: if time == self.time { self.count.saturating_add(1) } else { 1 } };
    }
}
