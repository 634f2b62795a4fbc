//! What gateways and processing nodes say about the graphs of moving queries.

use serde::{Deserialize, Serialize};
use throng_model::Time;

use super::Digest;

/// From a gateway, about one of its holds on a graph.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Demand {
    Hold(GraphNeed),
    /// A hold lapses [`LEASE`] after the last.
    Renew,
    Release,
    /// Asks for the next results, in place of any earlier demand. The reply waits for one, or until the graph is at `until`.
    Read {
        after: Cursor,
        until: Time,
    },
    /// Asks where the events lie that the graph's network reads, this far around its centre and from this time on.
    Survey {
        radius: f64,
        from: Time,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GraphNeed {
    pub rules: Digest,
    pub network: String,
    pub lat: f64,
    pub lon: f64,
    pub radius: f64,
    /// A graph that runs will do if it began from `earliest` to `from`. A new one begins at `from`.
    pub earliest: Time,
    pub from: Time,
    /// Whether a user waits for it.
    pub urgent: bool,
}

/// After all results before `time`, and `count` of those at it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cursor {
    pub time: Time,
    pub count: u64,
}

/// From a node, about one hold.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Reply {
    /// The graph has read its history: so many events up to `until`, in so many milliseconds.
    Ready {
        from: Time,
        until: Time,
        events: u64,
        took: i64,
    },
    /// With these, encoded as on the link, the reader has all before `until`.
    Results {
        after: Cursor,
        events: Vec<Vec<u8>>,
        until: Time,
    },
    /// A sample of the places of so many events, as latitudes and longitudes.
    Surveyed {
        events: u64,
        places: Vec<[f64; 2]>,
    },
    Warning(String),
    /// The graph holds all the results that it may, and has stopped here.
    Spent(Time),
    /// The node has no such hold: it may be placed again.
    Lapsed,
    /// It would fail anywhere.
    Failed(String),
}

/// Of a gateway.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct QueryCounts {
    pub open: u64,
    /// Those that it has refused or ended.
    pub refused: u64,
    /// Switches to graphs that were prepared, and to fresh ones.
    pub prepared: u64,
    pub fresh: u64,
    /// The sum of their delays, in milliseconds.
    pub delay: u64,
    pub results: u64,
    /// Graphs that were not prepared for lack of room.
    pub shed: u64,
}

/// Of a node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GraphCounts {
    pub running: u64,
    /// More than the graphs, where those are shared.
    pub holds: u64,
    pub started: u64,
    /// Microseconds of processor time per second.
    pub load: u64,
    /// Of the results that it keeps.
    pub bytes: u64,
    /// Results that were too large for the link.
    pub dropped: u64,
}

impl GraphNeed {
    /// How many of a node's graphs may run for it to start this one. Predictions leave room for users who wait.
    pub fn room(urgent: bool, max_graphs: usize) -> usize {
        if urgent { max_graphs } else { max_graphs - max_graphs.div_ceil(4) }
    }
}

/// In milliseconds. It frees graphs where the loss of a gateway goes unnoticed.
pub const LEASE: i64 = 15_000;
