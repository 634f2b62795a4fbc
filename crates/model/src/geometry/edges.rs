//! A shape's edges, in a tree.

use std::sync::OnceLock;

use ::geo::kernels::{Kernel, Orientation, RobustKernel};
use rstar::primitives::{GeomWithData, Line};
use rstar::{AABB, ParentNode, RTree, RTreeNode, RTreeObject};
use smallvec::SmallVec;

use super::{Position, Shape, Surface};
use crate::geo::EARTH_RADIUS;

pub(super) struct Edges {
    surface: Surface,
    tree: RTree<Filed>,
    /// Each edge of a path, with the length of all up to its end. Few shapes are asked for it.
    pub course: OnceLock<Vec<(Edge, f64)>>,
}

#[derive(Clone, Copy)]
pub(super) struct Edge {
    pub from: Position,
    pub to: Position,
}

/// The place on an edge that is nearest to some position.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) struct Foot {
    pub distance: f64,
    /// By its place in [`Shape::edges`].
    pub edge: u32,
    pub fraction: f64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Side {
    Inside,
    OnEdge,
    Outside,
}

/// With its number, and its ring if it has one.
type Filed = GeomWithData<Line<Position>, (u32, Option<Ring>)>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Ring {
    polygon: u32,
    /// 0 is the outer one.
    number: u32,
}

impl Edges {
    pub fn new(shape: &Shape) -> Edges {
        let of_lines = shape.lines.iter().flat_map(|line| line[1..].iter().map(|_| None));
        let of_rings = shape.polygons.iter().zip(0..).flat_map(|(rings, polygon)| {
            let numbered = rings.iter().zip(0..);
            numbered.flat_map(move |(ring, number)| ring[1..].iter().map(move |_| Some(Ring { polygon, number })))
        });
        let labels = (0..).zip(of_lines.chain(of_rings).chain(std::iter::repeat(None)));
        let filed = shape.edges().zip(labels).map(|(edge, label)| Filed::new(Line::new(edge.from, edge.to), label));
        Edges { surface: shape.surface, tree: RTree::bulk_load(filed.collect()), course: OnceLock::new() }
    }

    /// Counts, with exact arithmetic, how often each ring crosses the way east. Each ring is judged by itself, so
    /// polygons that overlap do not cancel, nor do holes.
    pub fn side(&self, at: Position) -> Side {
        let mut crossed = SmallVec::<[Ring; 8]>::new();
        let east = AABB::from_corners(at, [at[0].max(self.tree.root().envelope().upper()[0]), at[1]]);
        for filed in self.tree.locate_in_envelope_intersecting(east) {
            let Line { from, to } = *filed.geom();
            let (low, high) = if from[1] <= to[1] { (from, to) } else { (to, from) };
            match RobustKernel::orient2d(low.into(), high.into(), at.into()) {
                Orientation::Collinear if from[0].min(to[0]) <= at[0] => return Side::OnEdge,
                Orientation::CounterClockwise if at[1] < high[1] => crossed.extend(filed.data.1),
                _ => {}
            }
        }
        crossed.sort_unstable();
        let around: SmallVec<[Ring; 8]> =
            crossed.chunk_by(Ring::eq).filter(|times| times.len() % 2 == 1).map(|times| times[0]).collect();
        let mut by_polygon = around.chunk_by(|a, b| a.polygon == b.polygon);
        if by_polygon.any(|rings| matches!(rings, [Ring { number: 0, .. }])) { Side::Inside } else { Side::Outside }
    }

    /// The edges whose boxes meet that of this one.
    pub fn beside(&self, edge: Edge) -> impl Iterator<Item = Edge> {
        self.tree.locate_in_envelope_intersecting(AABB::from_corners(edge.from, edge.to)).map(Edge::from)
    }

    /// Of equally near ones, the first.
    pub fn nearest(&self, to: Position) -> Option<Foot> {
        let mut best = None;
        self.descend(self.tree.root(), to, &mut best);
        best
    }

    fn descend(&self, node: &ParentNode<Filed>, to: Position, best: &mut Option<Foot>) {
        let mut children: SmallVec<[_; 8]> =
            node.children().iter().map(|child| (self.least_distance(child.envelope(), to), child)).collect();
        children.sort_by(|a, b| a.0.total_cmp(&b.0));
        for (least, child) in children {
            match child {
                _ if best.is_some_and(|best| least > best.distance + ROUNDING) => return,
                RTreeNode::Parent(parent) => self.descend(parent, to, best),
                RTreeNode::Leaf(filed) => {
                    let (distance, fraction) = Edge::from(filed).nearest(self.surface, to);
                    let foot = Foot { distance, edge: filed.data.0, fraction };
                    *best = best.filter(|best| *best < foot).or(Some(foot));
                }
            }
        }
    }

    /// Nothing in the box is nearer.
    fn least_distance(&self, area: AABB<Position>, to: Position) -> f64 {
        let (low, high) = (area.lower(), area.upper());
        let gap = |axis: usize, at: f64| (low[axis] - at).max(at - high[axis]).max(0.0);
        let [east, north] = [gap(0, to[0]), gap(1, to[1])];
        if self.surface == Surface::Plane {
            return self.surface.distance([east, north], [0.0; 2]);
        }
        let east = east.min(gap(0, to[0] - 360.0)).min(gap(0, to[0] + 360.0));
        let haversine = |degrees: f64| (degrees.to_radians() / 2.0).sin().powi(2);
        let narrowing = to[1].to_radians().cos() * low[1].abs().max(high[1].abs()).to_radians().cos();
        2.0 * EARTH_RADIUS * (haversine(north) + narrowing * haversine(east)).sqrt().min(1.0).asin()
    }
}

impl From<&Filed> for Edge {
    fn from(filed: &Filed) -> Edge {
        Edge { from: filed.geom().from, to: filed.geom().to }
    }
}

impl Edge {
    pub fn at(self, fraction: f64) -> Position {
        let between = |a: f64, b: f64| (a + (b - a) * fraction).clamp(a.min(b), a.max(b));
        if fraction >= 1.0 { self.to } else { [0, 1].map(|axis| between(self.from[axis], self.to[axis])) }
    }

    /// Pairs of fractions that cut it into pieces which are all but straight on the surface.
    pub fn pieces(self, surface: Surface) -> impl Iterator<Item = [f64; 2]> {
        let span = (self.to[0] - self.from[0]).abs().max((self.to[1] - self.from[1]).abs());
        let count = if surface == Surface::Globe { (span / PIECE_DEGREES).ceil().max(1.0) } else { 1.0 };
        (0..count as u32).map(move |piece| [piece, piece + 1].map(|end| f64::from(end) / count))
    }

    /// The length of its first part.
    pub fn length(self, surface: Surface, fraction: f64) -> f64 {
        let begun = self.pieces(surface).take_while(|[start, _]| *start < fraction);
        begun.fold(0.0, |sum, [start, end]| sum + surface.distance(self.at(start), self.at(end.min(fraction))))
    }

    /// The least distance, and the fraction at which it is found.
    pub fn nearest(self, surface: Surface, to: Position) -> (f64, f64) {
        let along = [self.to[0] - self.from[0], self.to[1] - self.from[1]];
        // Has the sign of the rate at which the distance grows.
        let slope = |fraction: f64| match (surface, self.at(fraction)) {
            (Surface::Plane, [x, y]) => along[0] * (x - to[0]) + along[1] * (y - to[1]),
            (Surface::Globe, [lon, lat]) => {
                let (turn, rise) = ((lon - to[0]).to_radians(), (lat - to[1]).to_radians());
                let ((sine, cosine), other) = (lat.to_radians().sin_cos(), to[1].to_radians().cos());
                let northward = rise.sin() - 2.0 * sine * other * (turn / 2.0).sin().powi(2);
                along[0] * cosine * other * turn.sin() + along[1] * northward
            }
        };
        let candidates = self.pieces(surface).map(|piece| root(slope, piece).unwrap_or(piece[1])).chain([0.0]);
        let measured = candidates.map(|fraction| (surface.distance(self.at(fraction), to), fraction));
        measured.fold((f64::INFINITY, 0.0), |best, next| if next < best { next } else { best })
    }
}

/// Where a smooth function passes 0, if it is below at one end of the range and above at the other. By false position,
/// which halves the weight of an end that stays put.
pub(super) fn root(function: impl Fn(f64) -> f64, range: [f64; 2]) -> Option<f64> {
    let [mut kept, mut last] = range.map(|at| (at, function(at)));
    if !(kept.1 < 0.0 && last.1 > 0.0) {
        return None;
    }
    for _ in 0..MAX_ROOT_STEPS {
        let at = (last.0 - last.1 * (last.0 - kept.0) / (last.1 - kept.1)).clamp(range[0], range[1]);
        let (next, step) = ((at, function(at)), (at - last.0).abs());
        kept = if (next.1 < 0.0) == (last.1 < 0.0) { (kept.0, kept.1 / 2.0) } else { last };
        last = next;
        if last.1 == 0.0 || step < 1e-11 {
            break;
        }
    }
    Some(last.0)
}

/// Such a piece is as long as the great circle between its ends, to a millionth.
const PIECE_DEGREES: f64 = 0.25;

/// It takes about four.
const MAX_ROOT_STEPS: usize = 40;

/// In metres: more than two ways of working out one distance differ by.
const ROUNDING: f64 = 1e-6;
