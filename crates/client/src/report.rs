use crate::{Event, Timestamp, Value};

/// Builds an `MNLocationReport`: where a mobile node was at one time.
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct LocationReport(Event);

impl LocationReport {
    /// `id` names what was located, which need not be the client that sends. `time` is that of the fix. `lat` and `lon`
    /// are degrees on WGS 84.
    pub fn new(id: impl Into<String>, time: impl Into<Timestamp>, lat: f64, lon: f64) -> Self {
        LocationReport(Event::new("MNLocationReport", time).field("id", id.into()).field("lat", lat).field("lon", lon))
    }

    /// How far off the fix may be, in metres.
    pub fn accuracy(self, metres: f64) -> Self {
        self.field("accuracy", metres)
    }

    /// The speed over ground, in metres per second.
    pub fn speed(self, metres_per_second: f64) -> Self {
        self.field("speed", metres_per_second)
    }

    /// The course, in degrees clockwise from north.
    pub fn heading(self, degrees: f64) -> Self {
        self.field("heading", degrees)
    }

    /// The route that a vehicle serves.
    pub fn route(self, route: impl Into<String>) -> Self {
        self.field("route", route.into())
    }

    /// The trip that it is on.
    pub fn trip(self, trip: impl Into<String>) -> Self {
        self.field("trip", trip.into())
    }

    /// Which way along its route it goes.
    pub fn direction(self, direction: impl Into<String>) -> Self {
        self.field("direction", direction.into())
    }

    /// A field that the deployment has added to the type.
    pub fn field(self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        LocationReport(self.0.field(name, value))
    }
}

impl From<LocationReport> for Event {
    fn from(report: LocationReport) -> Self {
        report.0
    }
}
