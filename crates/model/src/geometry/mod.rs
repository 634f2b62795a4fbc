//! Shapes on the globe or in a plane.

mod bounds;
mod build;
mod edges;
mod measure;
mod neighbours;
mod relate;
mod small;
mod surface;
#[cfg(test)]
mod tests;
mod text;

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::OnceLock;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use smallvec::SmallVec;
use triomphe::Arc;

pub use self::bounds::Bounds;
use self::edges::{Edge, Edges};
pub use self::neighbours::Neighbours;
pub use self::surface::{Position, Surface};

/// A circle, or any number of points, lines and polygons. Cloning never allocates.
///
/// Edges are straight in the coordinates, and belong to the shape. Two geometries are equal if they list the same
/// positions in the same order.
#[derive(Clone)]
pub struct Geometry(Arc<Prepared>);

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum GeometryError {
    #[error("it is not GeoJSON: {0}")]
    GeoJson(String),
    #[error("it is neither GeoJSON nor WKT: {0}")]
    Wkt(String),
    #[error("longitude {0} and latitude {1} are off the globe; GeoJSON and WKT give degrees, longitude first")]
    OffGlobe(f64, f64),
    #[error("x {0:e} and y {1:e} are not within {max:e} m of the origin", max = surface::MAX_PLANAR)]
    OffPlane(f64, f64),
    #[error("a radius goes with one point, and is a number of metres from 0 up")]
    Radius,
    #[error("it passes the limit of {MAX_POSITIONS} positions")]
    TooLarge,
}

struct Prepared {
    shape: Shape,
    /// The least and the greatest coordinates, as [`Geometry::unwrapped`] gives them.
    extent: [Position; 2],
    /// Whether the shape lies on both sides of the antimeridian, and is best seen with longitudes from 0 to 360.
    wraps: bool,
    /// Whether it has only polygons, with so few edges that it is quicker to look at all than to search them.
    is_small: bool,
    edges: OnceLock<Box<Edges>>,
}

/// `Geometry` in `idl/throng.idl`. In a [`Prepared`] all numbers are finite, no list is empty, and rings are closed.
#[derive(Clone, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
struct Shape {
    surface: Surface,
    /// Above 0 only for a circle, which has one point and nothing else.
    radius: f64,
    points: SmallVec<[Position; 1]>,
    lines: Vec<Vec<Position>>,
    /// Each is its outer ring, and then its holes.
    polygons: Vec<Vec<Vec<Position>>>,
}

impl Geometry {
    /// Mends what real files get slightly wrong. Rings may also cross themselves and each other, and turn either way.
    fn new(mut shape: Shape) -> Result<Geometry, GeometryError> {
        shape.polygons.retain(|rings| rings.first().is_some_and(|outer| !outer.is_empty()));
        shape.polygons.iter_mut().for_each(|rings| rings.retain(|ring| !ring.is_empty()));
        shape.lines.retain(|line| !line.is_empty());
        shape.lines.iter_mut().filter(|line| line.len() == 1).for_each(|line| line.push(line[0]));
        for ring in shape.polygons.iter_mut().flatten() {
            while ring.len() < 4 || ring.first() != ring.last() {
                ring.push(ring[0]);
            }
        }
        let paths = shape.lines.iter_mut().chain(shape.polygons.iter_mut().flatten());
        for position in shape.points.iter_mut().chain(paths.flatten()) {
            *position = shape.surface.mend(*position)?;
        }
        let count = shape.positions().count();
        if count > MAX_POSITIONS {
            return Err(GeometryError::TooLarge);
        }
        if !(shape.radius == 0.0 || shape.radius > 0.0 && shape.radius.is_finite() && count == 1) {
            return Err(GeometryError::Radius);
        }
        let (plain, width) = (extent(shape.positions()), |[low, high]: [Position; 2]| high[0] - low[0]);
        let cut_by_greenwich = || shape.edges().any(|edge| (edge.from[0] < 0.0) != (edge.to[0] < 0.0));
        let shifted = (shape.surface == Surface::Globe && width(plain) > 180.0 && !cut_by_greenwich())
            .then(|| extent(shape.positions().map(eastward)))
            .filter(|shifted| width(*shifted) < 180.0);
        let (extent, wraps) = (shifted.unwrap_or(plain), shifted.is_some());
        let is_small = count <= MAX_SMALL_POSITIONS && shape.points.is_empty() && shape.lines.is_empty();
        Ok(Geometry(Arc::new(Prepared { shape, extent, wraps, is_small, edges: OnceLock::new() })))
    }

    pub fn surface(&self) -> Surface {
        self.0.shape.surface
    }

    /// A point's position, or a circle's centre.
    pub fn position(&self) -> Option<Position> {
        let Shape { points, lines, polygons, .. } = &self.0.shape;
        (points.len() == 1 && lines.is_empty() && polygons.is_empty()).then(|| points[0])
    }

    /// Roughly the bytes that it takes on the wire.
    pub fn weight(&self) -> usize {
        let shape = &self.0.shape;
        size_of::<Position>() * (2 + shape.points.len() + shape.paths().map(<[_]>::len).sum::<usize>())
    }

    /// The centre and the radius of a circle that holds the whole shape, rounding aside. None if the shape is empty.
    pub fn enclosure(&self) -> Option<(Position, f64)> {
        if let Some(centre) = self.position() {
            return Some((centre, self.0.shape.radius));
        }
        let (surface, [low, high]) = (self.surface(), self.0.extent);
        let centre = [0, 1].map(|axis| low[axis].midpoint(high[axis]));
        let radius = match surface {
            Surface::Globe if high[0] - low[0] > 180.0 => 180.0 * crate::geo::METRES_PER_DEGREE,
            // Up to that width, no part of a box is farther from its middle than a corner is.
            _ => surface.distance(centre, low).max(surface.distance(centre, high)),
        };
        (!self.is_empty()).then(|| (self.wrapped(centre), radius))
    }

    fn is_empty(&self) -> bool {
        self.0.extent[0][0] > self.0.extent[1][0]
    }

    fn edges(&self) -> &Edges {
        self.0.edges.get_or_init(|| Box::new(Edges::new(&self.0.shape)))
    }

    /// In coordinates that do not jump within the shape.
    fn unwrapped(&self, position: Position) -> Position {
        if self.0.wraps { eastward(position) } else { position }
    }

    fn wrapped(&self, [x, y]: Position) -> Position {
        [if self.0.wraps && x > 180.0 { x - 360.0 } else { x }, y]
    }
}

impl Shape {
    fn on(surface: Surface) -> Shape {
        Shape { surface, ..Shape::default() }
    }

    /// The lines, and then the rings.
    fn paths(&self) -> impl Iterator<Item = &[Position]> {
        self.lines.iter().chain(self.polygons.iter().flatten()).map(Vec::as_slice)
    }

    fn positions(&self) -> impl Iterator<Item = Position> {
        self.paths().flatten().chain(&self.points).copied()
    }

    /// Those of the paths in order, and then each point as an edge of no length.
    fn edges(&self) -> impl Iterator<Item = Edge> {
        let of_paths = self.paths().flat_map(|path| path.windows(2)).map(|ends| Edge { from: ends[0], to: ends[1] });
        of_paths.chain(self.points.iter().map(|&point| Edge { from: point, to: point }))
    }
}

fn eastward([lon, lat]: Position) -> Position {
    [if lon < 0.0 { lon + 360.0 } else { lon }, lat]
}

fn extent(positions: impl Iterator<Item = Position>) -> [Position; 2] {
    positions.fold([[f64::INFINITY; 2], [f64::NEG_INFINITY; 2]], |[low, high], [x, y]| {
        [[low[0].min(x), low[1].min(y)], [high[0].max(x), high[1].max(y)]]
    })
}

impl PartialEq for Geometry {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Geometry {}

impl PartialOrd for Geometry {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Geometry {
    fn cmp(&self, other: &Self) -> Ordering {
        match Arc::ptr_eq(&self.0, &other.0) {
            true => Ordering::Equal,
            false => self.0.shape.partial_cmp(&other.0.shape).expect("a shape holds no NaN"),
        }
    }
}

/// Takes the same time for a shape of any size.
impl Hash for Geometry {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let numbers = self.0.extent.into_iter().flatten().chain([self.0.shape.radius]);
        numbers.for_each(|number| state.write_u64((number + 0.0).to_bits()));
    }
}

impl fmt::Debug for Geometry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Serialize for Geometry {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.shape.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Geometry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Geometry::new(Shape::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}

/// The most detailed outlines of countries have a few million. A shape of this size fits one message on the bus.
const MAX_POSITIONS: usize = 4_000_000;

/// Up to here, a look at each edge costs less than a search of their tree, which then need not be built.
const MAX_SMALL_POSITIONS: usize = 128;
