use ::geo::{Bearing, Destination, Haversine, Point};
use serde::{Deserialize, Serialize};

use super::GeometryError;
use crate::geo::{self, METRES_PER_DEGREE};

/// What coordinates mean. Lengths are metres on both.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Serialize, Deserialize)]
pub enum Surface {
    #[default]
    Globe,
    Plane,
}

/// East, then north, as in GeoJSON: longitude and latitude in degrees, or x and y in metres.
pub type Position = [f64; 2];

impl Surface {
    /// False for NaN too.
    #[inline]
    pub fn has(self, [x, y]: Position) -> bool {
        match self {
            Surface::Globe => geo::on_globe(y, x),
            Surface::Plane => x.abs() <= MAX_PLANAR && y.abs() <= MAX_PLANAR,
        }
    }

    #[inline]
    pub fn distance(self, a: Position, b: Position) -> f64 {
        let [east, north] = [a[0] - b[0], a[1] - b[1]];
        match self {
            Surface::Globe => geo::distance(a[1], a[0], b[1], b[0]),
            Surface::Plane => (east * east + north * north).sqrt(),
        }
    }

    /// The direction in which to set out, in degrees clockwise from north: at least 0, and under 360. None if there
    /// is no way to go.
    pub fn bearing(self, from: Position, to: Position) -> Option<f64> {
        let degrees = match self {
            Surface::Globe => Haversine.bearing(Point::from(from), Point::from(to)),
            Surface::Plane => (to[0] - from[0]).atan2(to[1] - from[1]).to_degrees(),
        };
        (from != to).then_some((degrees + 360.0) % 360.0)
    }

    pub fn destination(self, from: Position, bearing: f64, metres: f64) -> Option<Position> {
        let (east, north) = bearing.to_radians().sin_cos();
        let to = match self {
            Surface::Globe => Haversine.destination(Point::from(from), bearing, metres).into(),
            Surface::Plane => [from[0] + metres * east, from[1] + metres * north],
        };
        self.has(to).then_some(to)
    }

    /// A place on the globe for a position, such that no two places are farther apart than their positions. With it,
    /// the indexes and slices of the globe serve the plane too.
    #[inline]
    pub fn on_globe(self, [x, y]: Position) -> Position {
        match self {
            Surface::Globe => [x, y],
            Surface::Plane => {
                [(x / METRES_PER_DEGREE).clamp(-180.0, 180.0), (y / METRES_PER_DEGREE).clamp(-90.0, 90.0)]
            }
        }
    }

    pub(super) fn mend(self, [x, y]: Position) -> Result<Position, GeometryError> {
        match self {
            _ if self.has([x, y]) => Ok([x + 0.0, y + 0.0]),
            Surface::Globe if x.abs() <= 180.0 + OVERSHOOT && y.abs() <= 90.0 + OVERSHOOT => {
                Ok([x.clamp(-180.0, 180.0) + 0.0, y.clamp(-90.0, 90.0) + 0.0])
            }
            Surface::Globe => Err(GeometryError::OffGlobe(x, y)),
            Surface::Plane => Err(GeometryError::OffPlane(x, y)),
        }
    }
}

/// Far beyond any map, and small enough that products of coordinates stay finite.
pub(super) const MAX_PLANAR: f64 = 1e15;

/// In degrees. Files that were converted from a projection have longitudes such as 180.00000000000006.
const OVERSHOOT: f64 = 1e-5;
