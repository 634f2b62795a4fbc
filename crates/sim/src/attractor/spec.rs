use std::ops::RangeInclusive;

use crate::Error;
use crate::crowd::{Crowd, MAX_SPEED};
use crate::error::require;

/// The parameters of the experiment. The defaults are the paper's.
#[derive(Clone, Debug, PartialEq)]
pub struct Attractor {
    pub crowd: Crowd,
    /// The first is at the centre.
    pub attractors: usize,
    /// The side of each attractor's square, in metres.
    pub square: f64,
    /// How fast the squares move east, in metres per second.
    pub drift: f64,
    /// For how many periods a node stays in its square, and for how many it then stays away.
    pub stay: RangeInclusive<u32>,
    /// How many periods pass before a node is first drawn in.
    pub arrive: RangeInclusive<u32>,
}

impl Default for Attractor {
    fn default() -> Self {
        Attractor { crowd: Crowd::default(), attractors: 1, square: 20.0, drift: 0.0, stay: 1..=10, arrive: 0..=0 }
    }
}

impl Attractor {
    /// Names the first field that is out of range. `attractor` does this too.
    pub fn validate(&self) -> Result<(), Error> {
        let Attractor { crowd: crowd @ Crowd { region, .. }, attractors, square, drift, ref stay, ref arrive } = *self;
        crowd.validate()?;
        require(
            (1..=MAX_ATTRACTORS).contains(&attractors),
            "attractors",
            attractors,
            format!("1 to {MAX_ATTRACTORS}"),
        )?;
        require((0.0..=region).contains(&square), "square", square, format!("0 to the region's {region} m"))?;
        require(*stay.start() > 0 && !stay.is_empty(), "stay", stay, "at least 1 period, with the lower end first")?;
        require(!arrive.is_empty(), "arrive", arrive, "a range of periods with the lower end first")?;
        require((0.0..=MAX_SPEED).contains(&drift), "drift", drift, format!("0 to {MAX_SPEED} m a second"))
    }
}

/// Keeping them apart takes quadratic time.
pub const MAX_ATTRACTORS: usize = 1_000;

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn each_bad_field_is_named() {
        type Spoil = fn(&mut Attractor);
        let cases: [(&str, Spoil); 15] = [
            ("nodes is 0, but must be 1 to 100000", |spec| spec.crowd.nodes = 0),
            ("nodes", |spec| spec.crowd.nodes = usize::MAX),
            ("period", |spec| spec.crowd.period = Duration::ZERO),
            ("duration", |spec| spec.crowd.duration = Duration::MAX),
            ("centre", |spec| spec.crowd.centre = (95.0, 0.0)),
            ("centre", |spec| spec.crowd.centre = (0.0, f64::NAN)),
            ("region", |spec| spec.crowd.region = f64::NAN),
            ("attractors", |spec| spec.attractors = 0),
            ("square", |spec| spec.square = 10_001.0),
            ("square", |spec| spec.square = -1.0),
            ("stay", |spec| spec.stay = 0..=3),
            ("stay", |spec| spec.stay = RangeInclusive::new(3, 2)),
            ("arrive", |spec| spec.arrive = RangeInclusive::new(3, 2)),
            ("connections", |spec| spec.crowd.connections = Some(0)),
            ("accuracy", |spec| spec.crowd.accuracy = Some(f64::INFINITY)),
        ];
        Attractor::default().validate().unwrap();
        for (start, spoil) in cases {
            let mut spec = Attractor::default();
            spoil(&mut spec);
            let message = spec.validate().unwrap_err().to_string();
            assert!(message.starts_with(start), "{message}");
        }
    }
}
