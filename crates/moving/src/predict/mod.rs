//! Where the user will be at the next switches.

pub(crate) mod plane;
mod reckoning;
mod route;

use serde::{Deserialize, Serialize};
use throng_model::Time;

use crate::Place;
use reckoning::Track;
pub use route::{MAX_ROUTE, Route, RouteError};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fix {
    /// By the device's clock.
    pub at: Time,
    pub place: Place,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Guess {
    pub place: Place,
    /// Those of one step add up to at most 1.
    pub probability: f64,
    /// The metres that the user has to go until then.
    pub way: f64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Pace {
    /// In metres a second.
    pub speed: f64,
    /// The milliseconds between fixes.
    pub period: i64,
}

impl Pace {
    /// The metres between fixes.
    pub(crate) fn stride(self) -> f64 {
        self.speed * self.period as f64 / 1e3
    }

    /// A switch is due only at a fix. So of a border that is `way` ahead, it is this far beyond.
    fn overshoot(self, way: f64) -> f64 {
        (self.stride() / 2.0).max(self.stride() - way)
    }
}

pub trait Predictor {
    /// Fixes are on the globe, and in order unless the device's clock was set back.
    fn observe(&mut self, fix: Fix);

    fn pace(&self) -> Pace;

    /// For each of up to `steps` switches, where it may be due. The first is due beyond `sensitivity` from `anchor`, and
    /// each other as far from the one before.
    fn predict(&self, anchor: Place, sensitivity: f64, steps: usize) -> Vec<Vec<Guess>>;
}

/// Predicts by the user's route while the user is on it, and otherwise by dead reckoning.
#[derive(Default)]
pub struct Navigator {
    track: Track,
    route: Option<Route>,
}

impl Navigator {
    pub(crate) fn follow(&mut self, route: Option<Route>) {
        self.route = route;
    }
}

impl Predictor for Navigator {
    fn observe(&mut self, fix: Fix) {
        self.track.observe(fix);
        if let Some(route) = &mut self.route {
            route.observe(fix.place);
        }
    }

    fn pace(&self) -> Pace {
        self.track.pace()
    }

    fn predict(&self, anchor: Place, sensitivity: f64, steps: usize) -> Vec<Vec<Guess>> {
        if self.track.is_parked() {
            return Vec::new();
        }
        let by_route = self.route.as_ref().and_then(|route| route.predict(anchor, sensitivity, steps, self.pace()));
        by_route.unwrap_or_else(|| self.track.predict(anchor, sensitivity, steps))
    }
}
