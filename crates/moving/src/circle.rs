//! Where and since when a graph reads events.

use serde::{Deserialize, Serialize};
use throng_model::Time;
use throng_model::geo::{self, METRES_PER_DEGREE};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Place {
    pub lat: f64,
    pub lon: f64,
}

impl Place {
    pub fn distance(self, other: Place) -> f64 {
        geo::distance(self.lat, self.lon, other.lat, other.lon)
    }

    pub fn on_globe(self) -> bool {
        geo::on_globe(self.lat, self.lon)
    }

    /// The nearest point of a grid that all users have in common. It is less than `spacing` metres away, and 0.71 of
    /// that except beside a pole. A spacing of 0 is no grid.
    pub(crate) fn snapped(self, spacing: f64) -> Place {
        if spacing == 0.0 {
            return self;
        }
        let step = spacing / METRES_PER_DEGREE;
        // The sum turns -0 into 0, so that equal places have equal bits.
        let lat = ((self.lat / step).round() * step).clamp(-90.0, 90.0) + 0.0;
        let columns = (360.0 * lat.to_radians().cos() / step).ceil().max(1.0);
        let column = ((self.lon + 180.0) / 360.0 * columns).round() % columns;
        Place { lat, lon: column / columns * 360.0 - 180.0 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Circle {
    pub centre: Place,
    /// In metres.
    pub radius: f64,
}

impl Circle {
    pub fn holds(&self, place: Place) -> bool {
        self.centre.distance(place) <= self.radius
    }

    pub(crate) fn bits(&self) -> [u64; 3] {
        [self.centre.lat, self.centre.lon, self.radius].map(f64::to_bits)
    }
}

/// What a graph really reads, and so the stamp on its results.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scope {
    pub circle: Circle,
    pub from: Time,
}

/// What a user asks of a graph: this circle, and any start from `earliest` to `from`. A new graph starts at `from`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Need {
    pub circle: Circle,
    pub earliest: Time,
    pub from: Time,
}

impl Need {
    /// Only a graph with just this scope will do, as when a stream of results is to go on.
    pub fn exactly(scope: Scope) -> Need {
        Need { circle: scope.circle, earliest: scope.from, from: scope.from }
    }

    pub fn is_met_by(&self, scope: &Scope) -> bool {
        self.circle == scope.circle && (self.earliest..=self.from).contains(&scope.from)
    }

    /// That of a graph that is started for this need.
    pub fn scope(&self) -> Scope {
        Scope { circle: self.circle, from: self.from }
    }
}
