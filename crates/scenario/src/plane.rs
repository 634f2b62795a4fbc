//! Positions, and metres around them.

use rand::RngExt;
use rand_chacha::ChaCha8Rng;
use throng_model::geo::EARTH_RADIUS;

/// Latitude and longitude.
pub type Position = (f64, f64);

/// Metres east and north of a position.
pub type Offset = (f64, f64);

pub fn within(side: f64, random: &mut ChaCha8Rng) -> Offset {
    let mut coordinate = || (random.random::<f64>() - 0.5) * side;
    (coordinate(), coordinate())
}

/// So many metres on, in a direction that is in degrees clockwise from north.
pub fn ahead(from: Offset, heading: f64, metres: f64) -> Offset {
    let (sin, cos) = heading.to_radians().sin_cos();
    (from.0 + metres * sin, from.1 + metres * cos)
}

pub fn gap(a: Offset, b: Offset) -> f64 {
    (a.0 - b.0).hypot(a.1 - b.1)
}

/// Follows a great circle, in vectors, so that neither the poles nor the antimeridian are special.
pub fn displace((lat, lon): Position, (east, north): Offset) -> Position {
    let length = east.hypot(north);
    if length == 0.0 {
        return (lat, lon);
    }
    let (sin, up) = (length / EARTH_RADIUS).sin_cos();
    let (east, north) = (east / length * sin, north / length * sin);
    let ((sin_lat, cos_lat), (sin_lon, cos_lon)) = (lat.to_radians().sin_cos(), lon.to_radians().sin_cos());
    let (outward, z) = (up * cos_lat - north * sin_lat, up * sin_lat + north * cos_lat);
    let (x, y) = (outward * cos_lon - east * sin_lon, outward * sin_lon + east * cos_lon);
    (z.atan2(x.hypot(y)).to_degrees(), y.atan2(x).to_degrees())
}

/// To 7 decimals, about a centimetre, as receivers report.
pub fn round(degrees: f64) -> f64 {
    (degrees * 1e7).round() / 1e7
}

/// The direction in which to set out, in degrees clockwise from north.
pub fn bearing(from: Position, to: Position) -> f64 {
    let ((sin_from, cos_from), (sin_to, cos_to)) = (from.0.to_radians().sin_cos(), to.0.to_radians().sin_cos());
    let (sin, cos) = (to.1 - from.1).to_radians().sin_cos();
    (sin * cos_to).atan2(cos_from * sin_to - sin_from * cos_to * cos).to_degrees().rem_euclid(360.0)
}
