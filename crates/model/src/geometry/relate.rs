//! How two shapes lie to each other. Nothing is known of shapes on different surfaces.

use ::geo::Line;
use ::geo::line_intersection::{LineIntersection, line_intersection};

use super::edges::{Edge, Side};
use super::{Geometry, Position, Surface};

impl Geometry {
    /// Whether the position, which is on the shape's surface, is inside it or on its edge.
    pub fn holds(&self, at: Position) -> bool {
        match self.position() {
            Some(centre) => self.surface().distance(centre, at) <= self.0.shape.radius,
            None => {
                let has_twin = self.surface() == Surface::Globe && at[0].abs() == 180.0;
                self.side(at) != Side::Outside || has_twin && self.side([-at[0], at[1]]) != Side::Outside
            }
        }
    }

    /// To the nearest part of the shape, so 0 inside. None if the shape is empty.
    pub fn distance_to(&self, at: Position) -> Option<f64> {
        match self.position() {
            Some(centre) => Some((self.surface().distance(centre, at) - self.0.shape.radius).max(0.0)),
            None if self.holds(at) => Some(0.0),
            None => self.nearest_by_scan(at).or_else(|| self.edges().nearest(at)).map(|foot| foot.distance),
        }
    }

    pub fn distance(&self, other: &Geometry) -> Option<f64> {
        (self.surface() == other.surface()).then_some(())?;
        let from_round = |round: &Geometry, shape: &Geometry| {
            Some((shape.distance_to(round.position()?)? - round.0.shape.radius).max(0.0))
        };
        match (self.position(), other.position()) {
            (_, Some(_)) => from_round(other, self),
            (Some(_), _) => from_round(self, other),
            _ if self.touches(other) => Some(0.0),
            _ => {
                let corners = self.corners().map(|at| (at, other)).chain(other.corners().map(|at| (at, self)));
                let least = corners.fold(f64::INFINITY, |least, (at, shape)| {
                    shape.edges().nearer_than(least, at).map_or(least, |foot| foot.distance)
                });
                least.is_finite().then_some(least)
            }
        }
    }

    /// Whether they have a position in common.
    pub fn intersects(&self, other: &Geometry) -> Option<bool> {
        (self.surface() == other.surface()).then(|| match (self.position(), other.position()) {
            (_, Some(at)) if other.0.shape.radius == 0.0 => self.holds(at),
            (Some(at), _) if self.0.shape.radius == 0.0 => other.holds(at),
            (None, None) => self.touches(other),
            _ => self.distance(other) == Some(0.0),
        })
    }

    /// The same for the line between two positions on the globe, which it seldom needs to build.
    pub fn intersects_step(&self, [from, to]: [Position; 2]) -> Option<bool> {
        let is_plain = from[0].abs().max(to[0].abs()) < 180.0 && (from[0] - to[0]).abs() <= 180.0;
        if !is_plain || self.surface() != Surface::Globe || self.position().is_some() {
            let ends = [Geometry::point(Surface::Globe, from)?, Geometry::point(Surface::Globe, to)?];
            return self.intersects(&Geometry::line(&ends)?);
        }
        let step = Edge { from, to };
        Some(match self.0.is_small {
            _ if self.holds(to) => true,
            true => self.0.shape.meets_by_scan(step),
            false => self.edges().beside(step).any(|edge| edge.meets(step)),
        })
    }

    /// Whether it holds every position of the other, which has some.
    pub fn contains(&self, other: &Geometry) -> Option<bool> {
        let (surface, [radius, inner]) = (self.surface(), [self, other].map(|shape| shape.0.shape.radius));
        (surface == other.surface()).then(|| match (self.position(), other.position()) {
            (_, Some(at)) if inner == 0.0 => self.holds(at),
            (Some(centre), Some(at)) => surface.distance(centre, at) + inner <= radius,
            (None, Some(at)) => self.holds(at) && self.edges().nearest(at).is_some_and(|foot| foot.distance >= inner),
            _ if other.is_empty() || !other.corners_pass(self) => false,
            (Some(_), None) => true,
            (None, None) => {
                other.0.shape.edges().all(|edge| self.stretches(edge).all(|at| self.holds(at)))
                    && other.0.shape.polygons.iter().filter_map(|rings| inner_position(rings)).all(|at| self.holds(at))
                    && !self.has_border_inside(other)
            }
        })
    }

    fn side(&self, at: Position) -> Side {
        let (seen, [low, high]) = (self.unwrapped(at), self.0.extent);
        let in_extent = (0..2).all(|axis| low[axis] <= seen[axis] && seen[axis] <= high[axis]);
        match in_extent {
            true if self.0.is_small => self.0.shape.side_by_scan(at),
            true => self.edges().side(at),
            false => Side::Outside,
        }
    }

    /// Its positions, and enough between them to follow edges that curve on the globe.
    fn corners(&self) -> impl Iterator<Item = Position> {
        let of_edge = |edge: Edge| edge.pieces(self.surface()).map(move |[start, _]| edge.at(start));
        self.0.shape.edges().flat_map(of_edge).chain(self.0.shape.lines.iter().filter_map(|line| line.last().copied()))
    }

    fn corners_pass(&self, outer: &Geometry) -> bool {
        match outer.position() {
            Some(_) => self.corners().all(|at| outer.holds(at)),
            // A position between two others is rounded, and may fall off an edge that the shapes share.
            None => self.0.shape.positions().all(|at| outer.holds(at)),
        }
    }

    /// For two shapes that are not round.
    fn touches(&self, other: &Geometry) -> bool {
        let (small, large) = if self.weight() <= other.weight() { (self, other) } else { (other, self) };
        let starts_in = |a: &Geometry, b: &Geometry| {
            a.0.shape.paths().map(|path| path[0]).chain(a.0.shape.points.iter().copied()).any(|at| b.holds(at))
        };
        small.0.shape.edges().any(|edge| large.holds(edge.to) || large.meetings(edge).next().is_some())
            || starts_in(small, large)
            || starts_in(large, small)
    }

    /// The fractions of the edge between which it meets each of the shape's.
    fn meetings(&self, edge: Edge) -> impl Iterator<Item = [f64; 2]> {
        let axis = usize::from((edge.to[0] - edge.from[0]).abs() < (edge.to[1] - edge.from[1]).abs());
        let fraction = move |at: Position| (at[axis] - edge.from[axis]) / (edge.to[axis] - edge.from[axis]);
        let line = |edge: Edge| Line::new(edge.from, edge.to);
        let near = self.edges().beside(edge).filter(move |own| own.from != own.to && edge.from != edge.to);
        near.filter_map(move |own| line_intersection(line(own), line(edge))).map(move |meeting| {
            let [a, b] = match meeting {
                LineIntersection::SinglePoint { intersection, .. } => [fraction(intersection.into()); 2],
                LineIntersection::Collinear { intersection } => {
                    [intersection.start, intersection.end].map(|end| fraction(end.into()))
                }
            };
            [a.min(b), a.max(b)]
        })
    }

    /// The middle of each stretch of the edge that meets none of the shape's, and so lies wholly inside or outside.
    fn stretches(&self, edge: Edge) -> impl Iterator<Item = Position> {
        let mut meetings: Vec<_> = self.meetings(edge).chain([[1.0; 2]]).collect();
        meetings.sort_by(|a, b| a[0].total_cmp(&b[0]));
        let mut reached = 0.0_f64;
        meetings.into_iter().filter_map(move |[start, end]| {
            let middle = (start > reached).then(|| edge.at(reached.midpoint(start)));
            reached = reached.max(end);
            middle
        })
    }

    /// Whether a ring of this shape runs through the other's area, as a hole there does.
    fn has_border_inside(&self, other: &Geometry) -> bool {
        let sides = self.0.shape.polygons.iter().flatten().flat_map(|ring| ring.windows(2));
        let mut middles = sides.flat_map(|ends| other.stretches(Edge { from: ends[0], to: ends[1] }));
        !other.0.shape.polygons.is_empty() && middles.any(|at| other.side(at) == Side::Inside)
    }
}

/// A position well inside a polygon, if it has any area: on a level that no corner is on, between the first two edges.
fn inner_position(rings: &[Vec<Position>]) -> Option<Position> {
    let mut levels: Vec<_> = rings[0].iter().map(|at| at[1]).collect();
    levels.sort_by(f64::total_cmp);
    let widest = levels.windows(2).max_by(|a, b| (a[1] - a[0]).total_cmp(&(b[1] - b[0])))?;
    let y = widest[0].midpoint(widest[1]);
    let crossing = rings.iter().flat_map(|ring| ring.windows(2)).filter(|ends| (ends[0][1] > y) != (ends[1][1] > y));
    let mut crossings: Vec<_> = crossing
        .map(|ends| Edge { from: ends[0], to: ends[1] }.at((y - ends[0][1]) / (ends[1][1] - ends[0][1]))[0])
        .collect();
    crossings.sort_by(f64::total_cmp);
    Some([crossings.first()?.midpoint(*crossings.get(1)?), y])
}
