//! Points in space and chords between them. Unlike degrees, they have no seam and no poles.

use std::f64::consts::PI;

use crate::geo::EARTH_RADIUS;

/// Metres from the centre of the Earth, good to 1e-8 m. The point must be on the globe.
#[inline(always)]
pub(super) fn position(lat: f64, lon: f64) -> [f64; 3] {
    let sin = |degrees: f64| sine(degrees.to_radians());
    let from_axis = EARTH_RADIUS * sin(90.0 - lat.abs());
    let folded_lon = (90.0 - (90.0 - lon.abs()).abs()).copysign(lon);
    [from_axis * sin(90.0 - lon.abs()), from_axis * sin(folded_lon), EARTH_RADIUS * sin(lat)]
}

#[inline(always)]
pub(super) fn squared_gap(a: [f64; 3], b: [f64; 3]) -> f64 {
    let (x, y, z) = (a[0] - b[0], a[1] - b[1], a[2] - b[2]);
    x * x + y * y + z * z
}

/// The chord under an arc, too long by at most 1.1e-7 of it. It is negative if the arc is, and infinite if the arc
/// is more than any distance.
#[inline(always)]
pub(super) fn chord(arc: f64) -> f64 {
    if arc <= FLAT {
        arc
    } else if arc <= HALF_TURN {
        2.0 * EARTH_RADIUS * sine(arc / (2.0 * EARTH_RADIUS))
    } else {
        f64::INFINITY
    }
}

/// A reach as the kernel keeps it: [`NO_ROLE`], or a number small enough that sums of it stay finite.
#[inline(always)]
pub(super) fn narrow(reach: f64) -> f32 {
    if reach > f64::NEG_INFINITY { reach.clamp(-MAX_REACH, MAX_REACH) as f32 } else { NO_ROLE }
}

/// For angles up to a quarter turn either way. Unlike the library's sine it has no branch, so loops over it vectorize.
#[inline(always)]
fn sine(radians: f64) -> f64 {
    let square = radians * radians;
    // Two terms a step, which halves the chain of operations that wait for each other.
    let (pairs, last) = SINE_SERIES.as_chunks::<2>();
    radians * pairs.iter().rev().fold(last[0], |sum, [low, high]| sum * (square * square) + (low + high * square))
}

/// Taylor's coefficients of x, x³, x⁵ and so on. The first one left out adds 1e-18 at a quarter turn.
pub(super) const SINE_SERIES: [f64; 11] = {
    let mut terms = [1.0; 11];
    let mut k = 1;
    while k < terms.len() {
        terms[k] = -terms[k - 1] / (2 * k * (2 * k + 1)) as f64;
        k += 1;
    }
    terms
};

/// The greatest distance.
pub(super) const HALF_TURN: f64 = PI * EARTH_RADIUS;

/// Up to this length, an arc and its chord differ by less than two roundings of an `f32`.
pub(super) const FLAT: f64 = 10_000.0;

/// The part of the guard band that grows with the lengths compared: 32 roundings of an `f32`, where 20 can add up.
pub(super) const RELATIVE_GUARD: f64 = 16.0 * f32::EPSILON as f64;

/// The fixed part of the guard band, in metres. It covers the rounding of [`position`] and of `geo::distance`.
pub(super) const ABSOLUTE_GUARD: f64 = 2e-7;

/// Stands for a reach that is NaN or minus infinity. Neither puts any pair in range.
pub(super) const NO_ROLE: f32 = f32::NEG_INFINITY;

/// Cutting a reach down to this changes a verdict only if the other reach cancels it, which is within the guard band.
const MAX_REACH: f64 = 1e30;

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;
    use crate::geo;

    #[test]
    fn rounding_uses_little_of_the_absolute_guard() {
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        let mut angle = |limit: f64| {
            let special = limit * f64::from(rng.random_range(-2..=2)) / 2.0;
            let offset = rng.random_range(-1.0..1.0) * 10f64.powi(rng.random_range(-15..3));
            (special + offset).clamp(-limit, limit)
        };
        for _ in 0..100_000 {
            let (a, b) = ((angle(90.0), angle(180.0)), (angle(90.0), angle(180.0)));
            let ours = squared_gap(position(a.0, a.1), position(b.0, b.1)).sqrt();
            let theirs = 2.0 * EARTH_RADIUS * (geo::distance(a.0, a.1, b.0, b.1) / (2.0 * EARTH_RADIUS)).sin();
            assert!((ours - theirs).abs() < ABSOLUTE_GUARD / 10.0, "{a:?} {b:?}: {ours} and {theirs}");
        }
    }
}
