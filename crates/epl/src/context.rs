use std::sync::Arc;

use throng_model::Schema;
use throng_model::calendar::Schedule;

use crate::{EventPattern, Expr, StreamId};

/// Runs a statement once for each of its partitions.
///
/// A partition's properties are its start time, its end time, and then: its key and, for each of its streams, the event
/// that opened it or null; or its label; or the tags of its start.
/// The tags of its end come last.
#[derive(Debug)]
pub struct Context {
    pub name: String,
    pub properties: Arc<Schema>,
    pub opens: Opens,
    pub end: Option<Edge>,
}

#[derive(Debug)]
pub enum Opens {
    /// At the first event of each key. The events of other streams go to all partitions.
    ByKey(Vec<KeyedBy>),
    /// One for each condition, from the start.
    Categories { stream: StreamId, filter: Expr, categories: Vec<(String, Expr)> },
    Periods {
        /// Whether one opens at once. If periods don't overlap, so does each next one.
        now: bool,
        start: Option<Edge>,
        overlapping: bool,
        /// A key over the starting event, of which each value is open once at most.
        distinct: Vec<Expr>,
    },
}

#[derive(Debug)]
pub struct KeyedBy {
    pub stream: StreamId,
    pub filter: Expr,
    pub key: Vec<Expr>,
}

/// What starts or ends a partition.
#[derive(Debug)]
pub enum Edge {
    /// The event is its one tag.
    Event {
        stream: StreamId,
        filter: Expr,
    },
    Pattern(Arc<EventPattern>),
    /// A number of seconds.
    After(Expr),
    At(Schedule),
}

impl Edge {
    /// How many of a statement's ports are its own.
    pub fn inlet_count(&self) -> usize {
        match self {
            Edge::Event { .. } => 1,
            Edge::Pattern(pattern) => pattern.atoms.len(),
            Edge::After(_) | Edge::At(_) => 0,
        }
    }
}

impl Context {
    pub const START_TIME: usize = 0;
    pub const END_TIME: usize = 1;
    /// The place of the property after those.
    pub const OWN: usize = 2;

    pub fn start(&self) -> Option<&Edge> {
        if let Opens::Periods { start, .. } = &self.opens { start.as_ref() } else { None }
    }

    /// Whether no event opens or ends a partition, so that every slice has them all.
    pub fn is_fixed(&self) -> bool {
        let by_clock = |edge: &Edge| matches!(edge, Edge::At(_) | Edge::After(Expr::Const(_)));
        !matches!(self.opens, Opens::ByKey(_)) && self.start().into_iter().chain(&self.end).all(by_clock)
    }

    /// The streams that open and end partitions, each with its filter.
    pub(crate) fn inlets(&self) -> Vec<(StreamId, &Expr)> {
        let mut inlets = Vec::new();
        if let Opens::ByKey(keys) = &self.opens {
            inlets.extend(keys.iter().map(|keyed| (keyed.stream, &keyed.filter)));
        }
        for edge in self.start().into_iter().chain(&self.end) {
            match edge {
                Edge::Event { stream, filter } => inlets.push((*stream, filter)),
                Edge::Pattern(pattern) => inlets.extend(pattern.atoms.iter().map(|atom| (atom.stream, &atom.filter))),
                Edge::After(_) | Edge::At(_) => {}
            }
        }
        inlets
    }

    /// Those that may be volatile, as keys never are.
    pub(crate) fn expressions(&self) -> Vec<&Expr> {
        let mut all: Vec<_> = self.inlets().into_iter().map(|(_, filter)| filter).collect();
        if let Opens::Categories { filter, categories, .. } = &self.opens {
            all.extend(categories.iter().map(|(_, condition)| condition).chain([filter]));
        }
        for edge in self.start().into_iter().chain(&self.end) {
            match edge {
                Edge::Pattern(pattern) => all.extend(pattern.expressions()),
                Edge::After(seconds) => all.push(seconds),
                Edge::Event { .. } | Edge::At(_) => {}
            }
        }
        all
    }
}
