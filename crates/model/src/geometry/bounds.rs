//! Boxes around shapes, in their own coordinates.

use super::{Geometry, Position, Surface};
use crate::geo::METRES_PER_DEGREE;

/// Shapes that meet have bounds that overlap. On the globe, those that reach the antimeridian or a pole take in all
/// longitudes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bounds {
    pub low: Position,
    pub high: Position,
}

impl Bounds {
    /// Of the short way between two positions, and all within so many metres of it.
    #[inline]
    pub fn around(surface: Surface, [a, b]: [Position; 2], metres: f64) -> Bounds {
        let (low, high) = ([a[0].min(b[0]), a[1].min(b[1])], [a[0].max(b[0]), a[1].max(b[1])]);
        let mut more = [if metres > 0.0 { metres * (1.0 + GUARD) + GUARD } else { 0.0 }; 2];
        if surface == Surface::Globe && metres > 0.0 {
            let north = more[1] / METRES_PER_DEGREE;
            // No way of that length gets nearer to a pole, where a metre is the most degrees. The series is under the cosine.
            let farthest = (low[1].abs().max(high[1].abs()) + north).min(90.0).to_radians().powi(2);
            let narrowing = 1.0 - farthest / 2.0 * (1.0 - farthest / 12.0 * (1.0 - farthest / 30.0));
            more = [north / narrowing.max(0.0), north];
        }
        let mut bounds =
            Bounds { low: [low[0] - more[0], low[1] - more[1]], high: [high[0] + more[0], high[1] + more[1]] };
        if surface == Surface::Globe && (bounds.low[0] <= -180.0 || bounds.high[0] >= 180.0 || high[0] - low[0] > 180.0)
        {
            (bounds.low[0], bounds.high[0]) = (-180.0, 180.0);
        }
        bounds
    }
}

impl Geometry {
    /// With all within so many metres of it. None if the shape is empty.
    pub fn bounds(&self, metres: f64) -> Option<Bounds> {
        (!self.is_empty()).then(|| Bounds::around(self.surface(), self.0.extent, self.0.shape.radius + metres.max(0.0)))
    }
}

/// As a share, and in metres: more than any distance is rounded by.
const GUARD: f64 = 1e-6;
