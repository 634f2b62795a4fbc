//! Geometry on the sphere. Angles are degrees, and lengths metres.

/// The mean radius of the Earth.
pub const EARTH_RADIUS: f64 = 6_371_008.8;

/// The length of one degree of latitude.
pub const METRES_PER_DEGREE: f64 = EARTH_RADIUS * std::f64::consts::PI / 180.0;

/// False for NaN too.
#[inline]
pub fn on_globe(lat: f64, lon: f64) -> bool {
    lat.abs() <= 90.0 && lon.abs() <= 180.0
}

/// The great-circle distance. Swapping the points gives the same bits.
#[inline]
pub fn distance(lat_a: f64, lon_a: f64, lat_b: f64, lon_b: f64) -> f64 {
    let half_sine = |degrees: f64| (degrees.abs().to_radians() / 2.0).sin();
    let (north, east) = (half_sine(lat_a - lat_b), half_sine(lon_a - lon_b));
    let haversine = north * north + lat_a.to_radians().cos() * lat_b.to_radians().cos() * (east * east);
    2.0 * EARTH_RADIUS * haversine.sqrt().min(1.0).asin()
}

/// The same as `distance(…) <= metres`, but mostly with no trigonometry where that holds.
#[inline]
pub fn is_within(lat_a: f64, lon_a: f64, lat_b: f64, lon_b: f64, metres: f64) -> bool {
    // No shorter than the way that is straight in degrees: the series lies above the cosine.
    let square = 0.0_f64.clamp(lat_a.min(lat_b), lat_a.max(lat_b)).to_radians().powi(2);
    let (north, east) = (lat_a - lat_b, (lon_a - lon_b) * (1.0 - square / 2.0 * (1.0 - square / 12.0)));
    let longest = (north * north + east * east).sqrt() * METRES_PER_DEGREE;
    longest * (1.0 + 1e-6) + 1e-6 < metres || distance(lat_a, lon_a, lat_b, lon_b) <= metres
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` is not a distance; write it like 50, 50m or 1.5km")]
pub struct DistanceError(String);

/// Reads `50`, `50 m` or `1.5km` as metres.
pub fn parse_distance(text: &str) -> Result<f64, DistanceError> {
    let lower = text.trim().to_ascii_lowercase();
    let (number, unit) = match lower.strip_suffix("km") {
        Some(number) => (number, 1_000.0),
        None => (lower.strip_suffix('m').unwrap_or(&lower), 1.0),
    };
    let metres = number.trim().parse::<f64>().map(|number| number * unit);
    metres.ok().filter(|metres| metres.is_finite() && *metres >= 0.0).ok_or_else(|| DistanceError(text.to_owned()))
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    #[test]
    fn distances_hold_at_the_poles_and_the_antimeridian() {
        let degree = |d: f64| d / METRES_PER_DEGREE;
        assert!((degree(distance(0.0, 179.5, 0.0, -179.5)) - 1.0).abs() < 1e-12);
        assert!((degree(distance(89.5, 10.0, 89.5, -170.0)) - 1.0).abs() < 1e-12);
        assert!((degree(distance(90.0, 0.0, -90.0, 0.0)) - 180.0).abs() < 1e-9);
        assert!(distance(90.0, 0.0, 90.0, 120.0) < 1e-8);
    }

    #[test]
    fn being_within_a_distance_is_decided_as_by_measuring_it() {
        let random = &mut ChaCha8Rng::seed_from_u64(1);
        for _ in 0..100_000 {
            let (lat, lon, step) = (
                random.random_range(-90.0..90.0),
                random.random_range(-180.0..180.0),
                10_f64.powi(random.random_range(-9..3)),
            );
            let [other_lat, other_lon] = [(lat, 90.0), (lon, 180.0)].map(|(at, limit): (f64, f64)| {
                (at + step * f64::from(random.random_range(-2..=2))).clamp(-limit, limit)
            });
            let apart = distance(lat, lon, other_lat, other_lon);
            for metres in [apart.next_down(), apart, apart * 0.999, apart * 1.01] {
                assert_eq!(is_within(lat, lon, other_lat, other_lon, metres), apart <= metres, "{lat} {lon} {step}");
            }
        }
    }

    #[test]
    fn distances_are_read_with_their_unit() {
        assert_eq!(["50", "50 m", "0.05KM"].map(parse_distance), [Ok(50.0), Ok(50.0), Ok(50.0)]);
        assert!(["", "-5", "NaN", "inf", "50 ft"].iter().all(|text| parse_distance(text).is_err()));
    }
}
