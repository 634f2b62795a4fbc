//! What a user asks of a moving query.

use serde::{Deserialize, Serialize};

use crate::quality;

/// Lengths are metres, and times milliseconds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Terms {
    /// The spatial interest: events this near to the user.
    pub radius: f64,
    /// The temporal interest: a graph reads at least this much of the past.
    pub interest: i64,
    /// The location sensitivity: a switch is due when the user is further than this from where the last one was due.
    pub sensitivity: f64,
    /// The least that a prepared graph must reach at a switch, from 0 to 1.
    pub completeness: f64,
    /// Likewise.
    pub effectiveness: f64,
    pub eagerness: Eagerness,
    /// The most graphs that are prepared for one step.
    pub graphs: u32,
    /// The most past events that all prepared graphs together may be expected to read.
    pub cap: Option<u64>,
    pub cover: CoverPolicy,
    pub switch: SwitchPolicy,
    /// A prepared graph restarts when its prediction has moved further than this.
    pub drift: f64,
}

/// For how many switches ahead graphs are prepared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Eagerness {
    /// 0 is lazy: a graph starts only when its switch is due.
    Fixed(u32),
    /// As many as the user makes in the time that a graph was measured to need, and at least one.
    #[default]
    Adaptive,
}

/// Which predicted place is the next to get a graph.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CoverPolicy {
    #[default]
    Probability,
    /// The one with the fewest events.
    Cost,
    /// The one with the least (1 - probability) × events.
    Both,
}

/// By what a switch chooses among the prepared graphs that are good enough.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SwitchPolicy {
    #[default]
    Overlap,
    Completeness,
    Effectiveness,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("the {term} is {value}{unit}, but must be from {least} to {most}{unit}")]
pub struct TermsError {
    pub term: &'static str,
    value: f64,
    least: f64,
    most: f64,
    unit: &'static str,
}

impl Terms {
    /// No receiver knows its place better.
    pub const MIN_LENGTH: f64 = 1.0;
    /// Enough for ships and aircraft. Up to here, overlaps reckoned on a plane are right to a thousandth.
    pub const MAX_LENGTH: f64 = 200_000.0;
    /// Every switch reads this much anew. For more there is `throng query`.
    pub const MAX_INTEREST: i64 = 86_400_000;
    /// Dead reckoning says little beyond this many steps.
    pub const MAX_EAGERNESS: u32 = 8;
    /// As many surround a user closely on all sides.
    pub const MAX_GRAPHS: u32 = 8;

    /// The three terms that have no default.
    pub fn new(radius: f64, interest: i64, sensitivity: f64) -> Terms {
        Terms {
            radius,
            interest,
            sensitivity,
            completeness: 0.9,
            effectiveness: 0.9,
            eagerness: Eagerness::default(),
            graphs: 4,
            cap: None,
            cover: CoverPolicy::default(),
            switch: SwitchPolicy::default(),
            drift: sensitivity / 2.0,
        }
    }

    pub fn validate(&self) -> Result<(), TermsError> {
        let steps = match self.eagerness {
            Eagerness::Fixed(steps) => steps,
            Eagerness::Adaptive => 0,
        };
        let bounds = [
            ("radius", self.radius, Self::MIN_LENGTH, Self::MAX_LENGTH, " m"),
            ("history", self.interest as f64 / 1e3, 0.0, Self::MAX_INTEREST as f64 / 1e3, " s"),
            ("sensitivity", self.sensitivity, Self::MIN_LENGTH, Self::MAX_LENGTH, " m"),
            ("completeness", self.completeness, 0.0, 1.0, ""),
            ("effectiveness", self.effectiveness, 0.0, 1.0, ""),
            ("eagerness", steps.into(), 0.0, Self::MAX_EAGERNESS.into(), ""),
            ("number of graphs", self.graphs.into(), 1.0, Self::MAX_GRAPHS.into(), ""),
            ("drift", self.drift, 0.0, Self::MAX_LENGTH, " m"),
        ];
        match bounds.into_iter().find(|(_, value, least, most, _)| !(least..=most).contains(&value)) {
            Some((term, value, least, most, unit)) => Err(TermsError { term, value, least, most, unit }),
            None => Ok(()),
        }
    }

    /// How far a graph's centre may be from the user, if evenly spread events are to give the quality asked for.
    pub(crate) fn tolerance(&self) -> f64 {
        quality::offset_sharing(self.completeness.max(self.effectiveness)) * self.radius
    }

    /// The spacing of the grid that centres snap to, so that users can share graphs. It is a power of two, so that
    /// similar terms have the same grid, and at most a quarter of the sensitivity and of the tolerance. With 500 m, 100 m
    /// and 0.9 that is 16 m: a centre moves by 6 m on average, which costs under 0.01 of completeness.
    pub(crate) fn spacing(&self) -> f64 {
        let most = self.sensitivity.min(self.tolerance()) / 4.0;
        if most < Self::MIN_LENGTH { 0.0 } else { f64::from(1 << (most as u32).ilog2()) }
    }
}
