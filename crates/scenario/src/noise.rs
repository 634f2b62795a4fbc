//! The error of a satellite fix.

use std::f64::consts::{FRAC_PI_2, TAU};

use rand::RngExt;

use crate::chance::{exponential, generator_for};
use crate::plane::Offset;

/// A Gaussian error that wanders. It is a function of the id and the time, so it keeps no state for any number of ids,
/// and does not depend on how often a node reports.
#[derive(Clone, Copy, Debug)]
pub struct Noise {
    pub seed: u64,
    /// In metres. It holds 68 % of the fixes, as the accuracy that a phone gives does.
    pub radius: f64,
}

impl Noise {
    pub fn error(self, id: &str, time: i64) -> Offset {
        let mut sum = (0.0, 0.0);
        for (span, share) in LAYERS {
            let (knot, turn) = (time.div_euclid(span), time.rem_euclid(span) as f64 / span as f64 * FRAC_PI_2);
            // The squares of the weights add up to 1, so the spread is the same between knots as at them.
            for (knot, weight) in [(knot, turn.cos()), (knot + 1, turn.sin())] {
                let mut random = generator_for(self.seed, ("noise", id, span, knot));
                let deviations = (2.0 * share * exponential(&mut random)).sqrt();
                let length = weight * deviations * self.radius / DEVIATIONS_IN_RADIUS;
                let (sin, cos) = random.random_range(0.0..TAU).sin_cos();
                sum = (sum.0 + length * sin, sum.1 + length * cos);
            }
        }
        sum
    }
}

/// The milliseconds in which each part of the error is renewed, and its share of the variance. They stand for the
/// receiver's jitter, reflections, and the slow change of the sky.
const LAYERS: [(i64, f64); 3] = [(3_000, 0.1), (31_000, 0.4), (241_000, 0.5)];

/// The radius that holds 68 % of a circular Gaussian: the root of -2 ln 0.32.
const DEVIATIONS_IN_RADIUS: f64 = 1.5096;

#[cfg(test)]
mod tests {
    use super::*;

    const NOISE: Noise = Noise { seed: 1, radius: 10.0 };

    #[test]
    fn the_radius_holds_68_in_100_and_the_error_wanders() {
        let errors = |time| Vec::from_iter((0..4_000).map(|id| NOISE.error(&id.to_string(), time)));
        for time in [0, -1_500, 120_000] {
            let inside = errors(time).iter().filter(|(east, north)| east.hypot(*north) <= 10.0).count();
            assert!((2_620..2_820).contains(&inside), "{inside}");
        }
        let product = |time| errors(0).iter().zip(errors(time)).map(|(a, b)| a.0 * b.0 + a.1 * b.1).sum::<f64>();
        let [second, minute, hour] = [1_000, 60_000, 3_600_000].map(|time| product(time) / product(0));
        assert!(second > 0.95 && (0.35..0.55).contains(&minute) && hour.abs() < 0.05, "{second} {minute} {hour}");
        assert_ne!(NOISE.error("a", 0), Noise { seed: 2, ..NOISE }.error("a", 0));
    }
}
