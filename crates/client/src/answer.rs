use std::ops::{Range, RangeInclusive};
use std::time::Duration;

use throng_link as link;

use crate::{Timestamp, Value, event};

/// What a [`MovingQuery`](crate::MovingQuery) gives.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Answer {
    /// The results that follow are those of another area, from its history on.
    Switch(Switch),
    /// An event that the network put out.
    Result(Finding),
    /// Results may be missing or wrong, for this reason. The query goes on.
    Warning(String),
}

/// A circle on the globe.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Region {
    /// Of its centre, in degrees.
    pub lat: f64,
    /// Likewise.
    pub lon: f64,
    /// In metres.
    pub radius: f64,
}

/// The query has turned to another graph: one run of the network, on the events of one region.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Switch {
    /// Where the graph's events lie.
    pub region: Region,
    /// The events that it had read by the switch. It goes on live from there.
    pub history: Range<Timestamp>,
    /// The graph before it has given all its results before this time.
    pub previous_until: Option<Timestamp>,
    /// The share of the recent events around the client that lie in the region.
    pub completeness: f64,
    /// The share of the region's recent events that lie around the client.
    pub effectiveness: f64,
    /// From the report that called for the switch until the graph had read its history.
    pub delay: Duration,
    /// Whether the graph was started ahead of the client. If not, it is fresh.
    pub prepared: bool,
}

/// One result of a moving query.
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub(crate) event: link::Event,
    pub(crate) region: Region,
    pub(crate) history: Range<Timestamp>,
}

impl Switch {
    pub(crate) fn of(switch: &link::Switch) -> Self {
        Switch {
            region: Region { lat: switch.lat, lon: switch.lon, radius: switch.radius },
            history: Timestamp(switch.from)..Timestamp(switch.live_from),
            previous_until: switch.previous_until.map(Timestamp),
            completeness: switch.completeness,
            effectiveness: switch.effectiveness,
            delay: Duration::from_millis(switch.delay),
            prepared: switch.prepared,
        }
    }
}

impl Finding {
    /// The name of its stream.
    pub fn kind(&self) -> &str {
        &self.event.kind
    }

    /// Its event time.
    pub fn time(&self) -> Timestamp {
        Timestamp(self.event.time)
    }

    /// Where the events lie that it was made from.
    pub fn region(&self) -> Region {
        self.region
    }

    /// The times of the events that it was made from.
    pub fn interval(&self) -> RangeInclusive<Timestamp> {
        self.history.start..=self.time()
    }

    /// Whether it dates from before the switch to its region.
    pub fn is_history(&self) -> bool {
        self.time() < self.history.end
    }

    /// A field, or null.
    pub fn get(&self, name: &str) -> Value {
        event::get(&self.event.fields, name)
    }

    /// The fields that are not null.
    pub fn fields(&self) -> impl Iterator<Item = (&str, Value)> {
        self.event.fields.iter().map(|(name, value)| (name.as_str(), Value(value.clone())))
    }
}
