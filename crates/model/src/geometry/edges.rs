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

/// How an edge lies to the way east from a position.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Crossing {
    Through,
    East,
    None,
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
            match Edge::from(filed).crossing(at) {
                Crossing::Through => return Side::OnEdge,
                Crossing::East => crossed.extend(filed.data.1),
                Crossing::None => {}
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
        self.nearer_than(f64::INFINITY, to)
    }

    pub fn nearer_than(&self, distance: f64, to: Position) -> Option<Foot> {
        let mut best = Foot::beyond(distance);
        self.search_node(self.tree.root(), to, &mut best);
        (best.edge != u32::MAX).then_some(best)
    }

    fn search_node(&self, node: &ParentNode<Filed>, to: Position, best: &mut Foot) {
        let children = node.children().iter().map(|child| (child.envelope(), child));
        self.search_each(children, to, best, |child, best| match child {
            RTreeNode::Parent(parent) => self.search_node(parent, to, best),
            RTreeNode::Leaf(filed) => self.search_edge(filed, [0.0, 1.0], to, best),
        });
    }

    /// Halves the part between two fractions until it is all but straight.
    fn search_edge(&self, filed: &Filed, [start, end]: [f64; 2], to: Position, best: &mut Foot) {
        let edge = Edge::from(filed);
        if edge.piece_count(self.surface) * (end - start) <= 1.0 {
            return edge.approach(self.surface, filed.data.0, [start, end], to, best);
        }
        let halves = [[start, start.midpoint(end)], [start.midpoint(end), end]];
        let halves = halves.map(|half| (AABB::from_corners(edge.at(half[0]), edge.at(half[1])), half));
        self.search_each(halves.into_iter(), to, best, |half, best| self.search_edge(filed, half, to, best));
    }

    /// Searches the parts whose boxes may hold something nearer than the best, the most promising first.
    fn search_each<P>(
        &self,
        parts: impl Iterator<Item = (AABB<Position>, P)>,
        to: Position,
        best: &mut Foot,
        search: impl Fn(P, &mut Foot),
    ) {
        let mut parts: SmallVec<[_; 8]> = parts.map(|(area, part)| (self.least_distance(area, to), part)).collect();
        parts.sort_by(|a, b| a.0.total_cmp(&b.0));
        for (least, part) in parts {
            if least <= best.distance + ROUNDING {
                search(part, best);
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

impl Foot {
    /// On no edge.
    pub fn beyond(distance: f64) -> Foot {
        Foot { distance, edge: u32::MAX, fraction: 0.0 }
    }
}

impl Edge {
    /// For a position that is level with some part of it. Its upper end is no crossing.
    #[inline]
    pub fn crossing(self, at: Position) -> Crossing {
        let Edge { from, to } = self;
        let (low, high) = if from[1] <= to[1] { (from, to) } else { (to, from) };
        match turn(low, high, at) {
            Orientation::Collinear if (from[0].min(to[0])..=from[0].max(to[0])).contains(&at[0]) => Crossing::Through,
            Orientation::CounterClockwise if at[1] < high[1] => Crossing::East,
            _ => Crossing::None,
        }
    }

    /// Whether they have a position in common. Either may have no length.
    #[inline]
    pub fn meets(self, other: Edge) -> bool {
        let reaches =
            |a: Edge, b: Edge| (0..2).all(|axis| a.from[axis].max(a.to[axis]) >= b.from[axis].min(b.to[axis]));
        let divides = |a: Edge, b: Edge| {
            let first = turn(a.from, a.to, b.from);
            first == Orientation::Collinear || first != turn(a.from, a.to, b.to)
        };
        reaches(self, other) && reaches(other, self) && divides(self, other) && divides(other, self)
    }

    /// Takes the place of the best foot so far, if this piece of the edge of that number comes nearer.
    pub fn approach(self, surface: Surface, number: u32, piece: [f64; 2], to: Position, best: &mut Foot) {
        for fraction in self.nearest(surface, piece, to) {
            let foot = Foot { distance: surface.distance(self.at(fraction), to), edge: number, fraction };
            if foot < *best {
                *best = foot;
            }
        }
    }

    pub fn at(self, fraction: f64) -> Position {
        let between = |a: f64, b: f64| (a + (b - a) * fraction).clamp(a.min(b), a.max(b));
        if fraction >= 1.0 { self.to } else { [0, 1].map(|axis| between(self.from[axis], self.to[axis])) }
    }

    /// Pairs of fractions that cut it into pieces which are all but straight on the surface.
    pub fn pieces(self, surface: Surface) -> impl Iterator<Item = [f64; 2]> {
        let count = self.piece_count(surface);
        (0..count as u32).map(move |piece| [piece, piece + 1].map(|end| f64::from(end) / count))
    }

    /// The length of its first part.
    pub fn length(self, surface: Surface, fraction: f64) -> f64 {
        let begun = self.pieces(surface).take_while(|[start, _]| *start < fraction);
        begun.fold(0.0, |sum, [start, end]| sum + surface.distance(self.at(start), self.at(end.min(fraction))))
    }

    /// The fractions at which a piece may come nearest: one within it, or else its ends.
    fn nearest(self, surface: Surface, piece: [f64; 2], to: Position) -> impl Iterator<Item = f64> {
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
        let within = root(slope, piece);
        within.into_iter().chain(piece.into_iter().filter(move |_| within.is_none()))
    }

    fn piece_count(self, surface: Surface) -> f64 {
        let span = (self.to[0] - self.from[0]).abs().max((self.to[1] - self.from[1]).abs());
        if surface == Surface::Globe { (span / PIECE_DEGREES).ceil().max(1.0) } else { 1.0 }
    }
}

/// With exact arithmetic.
#[inline]
fn turn(a: Position, b: Position, c: Position) -> Orientation {
    RobustKernel::orient2d(a.into(), b.into(), c.into())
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
