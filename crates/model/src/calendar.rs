//! Moments that recur, by the clock or by the calendar of a time zone.

use jiff::tz::{TimeZone, TimeZoneDatabase};

use crate::Time;
use crate::time::next_boundary;

#[derive(Clone, Debug, PartialEq)]
pub enum Schedule {
    /// The multiples of this many milliseconds since the epoch.
    Every(i64),
}

impl Schedule {
    /// Its first moment after `time`, if it has one.
    pub fn next_after(&self, time: Time) -> Option<Time> {
        match self {
            Schedule::Every(period) => Some(next_boundary(time, *period)),
        }
    }
}

/// A zone of the database that the binary carries, so that no answer depends on a host's.
pub fn zone(name: &str) -> Option<TimeZone> {
    TimeZoneDatabase::bundled().get(name).ok()
}
