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
    fn distances_are_read_with_their_unit() {
        assert_eq!(["50", "50 m", "0.05KM"].map(parse_distance), [Ok(50.0), Ok(50.0), Ok(50.0)]);
        assert!(["", "-5", "NaN", "inf", "50 ft"].iter().all(|text| parse_distance(text).is_err()));
    }
}
