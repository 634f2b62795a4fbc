use std::ops::Range;

use serde::{Deserialize, Serialize};
use throng_model::{Area, Region, Time};

use super::Event;

/// Which stored events to read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Selection {
    /// The types of input.
    pub kinds: Vec<String>,
    /// The streams that rules made.
    pub derived: Vec<String>,
    pub times: Range<Time>,
    /// If there are any, an event must have a position in one of them.
    pub regions: Vec<Region>,
    /// The node that events must be about.
    pub id: Option<String>,
    /// Whether late events are left out.
    pub on_time: bool,
    /// Whether what was imported from files is among the input.
    pub imports: bool,
    /// Whether the clock lines that imported files began and ended with come too, as events of a type with no name.
    pub clocks: bool,
}

/// Settles many positions quickly.
pub(super) struct Sieve<'a> {
    pub selection: &'a Selection,
    /// By region.
    bounds: Vec<Area>,
}

impl Default for Selection {
    /// Of all times and places, and of no type.
    fn default() -> Self {
        Selection {
            kinds: Vec::new(),
            derived: Vec::new(),
            times: Time::MIN..Time::MAX,
            regions: Vec::new(),
            id: None,
            on_time: false,
            imports: true,
            clocks: false,
        }
    }
}

impl Selection {
    /// Whether it has the time, the place and the subject. Its type and its verdict are not looked at.
    pub fn covers(&self, event: &Event) -> bool {
        let is_inside = |(lat, lon)| self.regions.iter().any(|region| region.holds(lat, lon));
        self.times.contains(&event.at)
            && (self.regions.is_empty() || event.position().is_some_and(is_inside))
            && self.is_about(event)
    }

    /// Whether any time from `first` to `last` is among its own.
    pub fn overlaps(&self, first: Time, last: Time) -> bool {
        first < self.times.end && self.times.start <= last
    }

    pub(super) fn is_about(&self, event: &Event) -> bool {
        self.id.as_ref().is_none_or(|id| event.subject().is_some_and(|subject| subject == *id))
    }
}

impl<'a> Sieve<'a> {
    pub fn new(selection: &'a Selection) -> Self {
        Sieve { selection, bounds: selection.regions.iter().map(Region::bounds).collect() }
    }

    pub fn meets(&self, area: Option<&Area>) -> bool {
        self.bounds.is_empty() || area.is_some_and(|area| self.bounds.iter().any(|bounds| bounds.meets(area)))
    }

    pub fn holds(&self, (lat, lon): (f64, f64)) -> bool {
        let mut regions = self.bounds.iter().zip(&self.selection.regions);
        regions.any(|(bounds, region)| bounds.holds(lat, lon) && region.holds(lat, lon))
    }
}
