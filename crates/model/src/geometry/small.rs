//! Answers for polygons of few edges, by a look at each. They are those of the tree of edges, to the bit.

use std::hint::black_box;

use super::edges::{Crossing, Edge, Foot, Side};
use super::{Geometry, Position, Shape, Surface};

impl Shape {
    pub(super) fn side_by_scan(&self, at: Position) -> Side {
        let mut side = Side::Outside;
        for rings in &self.polygons {
            let mut is_inside = true;
            for (number, ring) in rings.iter().enumerate() {
                let mut is_around = false;
                for edge in edges_level_with(ring, [at[1]; 2]) {
                    match edge.crossing(at) {
                        Crossing::Through => return Side::OnEdge,
                        crossing => is_around ^= crossing == Crossing::East,
                    }
                }
                is_inside &= is_around == (number == 0);
            }
            side = if is_inside { Side::Inside } else { side };
        }
        side
    }

    pub(super) fn meets_by_scan(&self, other: Edge) -> bool {
        let levels = [other.from[1].min(other.to[1]), other.from[1].max(other.to[1])];
        self.polygons.iter().flatten().any(|ring| edges_level_with(ring, levels).any(|edge| edge.meets(other)))
    }
}

impl Geometry {
    /// Reads the outer rings of small ones, a step at a time for all of them, so that the cache misses overlap.
    pub fn warm(shapes: &[&Geometry]) {
        black_box(shapes.iter().fold(0.0, |sum, shape| sum + shape.0.extent[0][0] + shape.0.shape.radius));
        let small =
            || shapes.iter().filter(|shape| shape.0.is_small).filter_map(|shape| shape.0.shape.polygons.first());
        black_box(small().fold(0, |sum, rings| sum ^ rings.len()));
        black_box(small().fold(0, |sum, rings| sum ^ rings[0].len()));
        let read =
            |ring: &[Position]| [0, 1, 2, 3, 4].map(|part| ring[part * (ring.len() - 1) / 4][1]).iter().sum::<f64>();
        black_box(small().map(|rings| read(&rings[0])).sum::<f64>());
    }

    /// None unless the shape and the position lie in one patch that is all but flat. There a rough distance rules out most edges.
    pub(super) fn nearest_by_scan(&self, to: Position) -> Option<Foot> {
        let is_close = |corner: &Position| (corner[0] - to[0]).abs().max((corner[1] - to[1]).abs()) < PATCH_DEGREES;
        let is_flat = self.surface() == Surface::Globe && to[1].abs() < MAX_FLAT_LATITUDE && !self.0.wraps;
        (self.0.is_small && is_flat && self.0.extent.iter().all(is_close)).then_some(())?;
        let narrowing = to[1].to_radians().cos();
        let flat = |at: Position| [(at[0] - to[0]) * narrowing, at[1] - to[1]];
        let rough_square = |ends: &[Position]| {
            let (from, to) = (flat(ends[0]), flat(ends[1]));
            let along = [to[0] - from[0], to[1] - from[1]];
            let length = (along[0] * along[0] + along[1] * along[1]).max(f64::MIN_POSITIVE);
            let fraction = (-(from[0] * along[0] + from[1] * along[1]) / length).clamp(0.0, 1.0);
            (from[0] + along[0] * fraction).powi(2) + (from[1] + along[1] * fraction).powi(2)
        };
        let edges = || self.0.shape.polygons.iter().flatten().flat_map(|ring| ring.windows(2));
        let limit = edges().map(rough_square).fold(f64::INFINITY, f64::min) * DISTORTION + ROUNDING;
        let mut best = Foot::beyond(f64::INFINITY);
        edges().zip(0..).filter(|(ends, _)| rough_square(ends) <= limit).for_each(|(ends, number)| {
            Edge { from: ends[0], to: ends[1] }.approach(Surface::Globe, number, [0.0, 1.0], to, &mut best);
        });
        Some(best)
    }
}

/// Those that reach between two levels. Few do, so all are tested at once, with no branch to mispredict.
#[inline]
fn edges_level_with(ring: &[Position], [low, high]: [f64; 2]) -> impl Iterator<Item = Edge> {
    let (mut below, mut above) = (0_u128, 0_u128);
    for at in ring.iter().rev() {
        (below, above) = (below << 1 | u128::from(at[1] < low), above << 1 | u128::from(at[1] > high));
    }
    let mut left = !(below & below >> 1 | above & above >> 1) & ((1 << (ring.len() - 1)) - 1);
    std::iter::from_fn(move || {
        let place = (left != 0).then(|| left.trailing_zeros() as usize)?;
        left &= left - 1;
        Some(Edge { from: ring[place], to: ring[place + 1] })
    })
}

const _: () = assert!(super::MAX_SMALL_POSITIONS <= u128::BITS as usize);

/// Each edge in such a patch is one piece, and a degree of longitude varies in length by 1 % at most.
const PATCH_DEGREES: f64 = 0.1;
const MAX_FLAT_LATITUDE: f64 = 80.0;

/// Of the squares of two rough distances: more than the larger can be, where the true distance is the smaller.
const DISTORTION: f64 = 1.1;

/// The square of a millimetre, in degrees.
const ROUNDING: f64 = 1e-16;
