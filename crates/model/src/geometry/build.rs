//! Shapes from numbers and from other shapes. What makes no shape gives `None`.

use ::geo::{Centroid, ConvexHull, GeometryCollection, LineString, MultiPoint, Point, Polygon};
use smallvec::smallvec;

use super::edges::Edge;
use super::{Geometry, Position, Shape, Surface, eastward};

impl Geometry {
    pub fn point(surface: Surface, at: Position) -> Option<Geometry> {
        Geometry::circle(surface, at, 0.0)
    }

    pub fn circle(surface: Surface, centre: Position, radius: f64) -> Option<Geometry> {
        surface.has(centre).then_some(())?;
        Geometry::new(Shape { radius: radius + 0.0, points: smallvec![centre], ..Shape::on(surface) }).ok()
    }

    /// On the globe it runs east from the first corner to the second, across the antimeridian if need be.
    pub fn rectangle(surface: Surface, a: Position, b: Position) -> Option<Geometry> {
        (surface.has(a) && surface.has(b)).then_some(())?;
        let (south, north) = (a[1].min(b[1]), a[1].max(b[1]));
        let part = |west: f64, east: f64| vec![vec![[west, south], [east, south], [east, north], [west, north]]];
        let polygons = match surface {
            Surface::Globe if a[0] > b[0] => vec![part(a[0], 180.0), part(-180.0, b[0])],
            _ => vec![part(a[0].min(b[0]), a[0].max(b[0]))],
        };
        Geometry::new(Shape { polygons, ..Shape::on(surface) }).ok()
    }

    /// Through the points in turn. Each step goes the short way round, and is cut where it meets the antimeridian.
    pub fn line(points: &[Geometry]) -> Option<Geometry> {
        let (surface, positions) = positions(points)?;
        let (mut lines, mut line) = (Vec::new(), vec![positions[0]]);
        for step in positions.windows(2) {
            if surface == Surface::Globe && (step[1][0] - step[0][0]).abs() > 180.0 {
                let lat = antimeridian_latitude(eastward(step[0]), eastward(step[1]));
                let lon = 180.0_f64.copysign(step[0][0]);
                line.push([lon, lat]);
                lines.push(std::mem::replace(&mut line, vec![[-lon, lat]]));
            }
            line.push(step[1]);
        }
        lines.push(line);
        Geometry::new(Shape { lines, ..Shape::on(surface) }).ok()
    }

    /// With the points as its corners.
    pub fn polygon(points: &[Geometry]) -> Option<Geometry> {
        let (surface, ring) = positions(points)?;
        Geometry::new(Shape { polygons: vec![vec![ring]], ..Shape::on(surface) }).ok()
    }

    /// The centre of mass, in the coordinates, of the polygons, or else the lines, or else the points and circles.
    pub fn centroid(shapes: &[Geometry]) -> Option<Geometry> {
        let all = Geometry::gather(shapes, |_| None)?;
        let (shape, path) =
            (&all.0.shape, |path: &Vec<Position>| path.iter().map(|&at| all.unwrapped(at)).collect::<LineString>());
        let polygon = |rings: &Vec<_>| Polygon::new(path(&rings[0]), rings[1..].iter().map(path).collect());
        let points = shape.points.iter().map(|&at| ::geo::Geometry::from(Point::from(all.unwrapped(at))));
        let lines = shape.lines.iter().map(|line| path(line).into());
        let parts = points.chain(lines).chain(shape.polygons.iter().map(|rings| polygon(rings).into()));
        let (centre, [low, high]): (Position, _) =
            (GeometryCollection(parts.collect()).centroid()?.into(), all.0.extent);
        // Rounding, or a ring that crosses itself, can put it outside.
        Geometry::point(shape.surface, all.wrapped([0, 1].map(|axis| centre[axis].clamp(low[axis], high[axis]))))
    }

    /// The least convex shape around them: a point or a line if that is enough.
    pub fn hull(shapes: &[Geometry]) -> Option<Geometry> {
        let all = Geometry::gather(shapes, Geometry::rim).filter(|all| !all.is_empty())?;
        let mut hull = Shape::on(all.surface());
        let whole = convex_ring(all.0.shape.positions().map(|at| all.unwrapped(at)));
        if !all.0.wraps {
            hull.add_convex(whole);
            return Geometry::new(hull).ok();
        }
        // Each half is made from the positions as given, which shifting would round.
        let crossing = whole.windows(2).filter(|ends| ends[0][0].min(ends[1][0]) <= 180.0);
        let crossing = crossing.filter(|ends| ends[0][0].max(ends[1][0]) >= 180.0);
        let cuts: Vec<_> = crossing.map(|ends| antimeridian_latitude(ends[0], ends[1])).collect();
        for lon in [180.0, -180.0] {
            let half = all.0.shape.positions().filter(|at| (at[0] < 0.0) == (lon < 0.0));
            hull.add_convex(convex_ring(half.chain(cuts.iter().map(|&lat| [lon, lat]))));
        }
        Geometry::new(hull).ok()
    }

    /// The cell of that many letters, from 1 to 12, that holds the position.
    pub fn geohash([lon, lat]: Position, letters: usize) -> Option<String> {
        // The cells leave out their northern and eastern edges, which at the ends of the map no other cell has.
        let inside = [lon.min(180.0 - 1e-9), lat.min(90.0 - 1e-9)];
        Surface::Globe.has([lon, lat]).then(|| geohash::encode(inside.into(), letters).ok())?
    }

    pub fn geohash_cell(hash: &str) -> Option<Geometry> {
        let cell = (!hash.is_empty()).then(|| geohash::decode_bbox(&hash.to_ascii_lowercase()).ok())??;
        Geometry::rectangle(Surface::Globe, cell.min().into(), cell.max().into())
    }

    /// All their parts in one shape. A circle counts as its centre, unless `rim` gives points for it.
    fn gather(shapes: &[Geometry], rim: impl Fn(&Geometry) -> Option<Vec<Position>>) -> Option<Geometry> {
        let mut all = Shape::on(shapes.first()?.surface());
        let mut in_paths = 0;
        for geometry in shapes {
            let shape = &geometry.0.shape;
            in_paths += shape.paths().map(<[_]>::len).sum::<usize>();
            (shape.surface == all.surface && in_paths + all.points.len() <= super::MAX_POSITIONS).then_some(())?;
            all.points.extend(shape.points.iter().copied().chain(rim(geometry).into_iter().flatten()));
            all.lines.extend_from_slice(&shape.lines);
            all.polygons.extend_from_slice(&shape.polygons);
        }
        Geometry::new(all).ok()
    }

    /// The corners of a polygon just around a circle.
    fn rim(&self) -> Option<Vec<Position>> {
        let centre = self.position().filter(|_| self.0.shape.radius > 0.0)?;
        let step = 360.0 / f64::from(RIM_CORNERS);
        let reach = self.0.shape.radius * RIM_MARGIN / (step / 2.0).to_radians().cos();
        (0..RIM_CORNERS).map(|corner| self.surface().destination(centre, f64::from(corner) * step, reach)).collect()
    }
}

impl Shape {
    fn add_convex(&mut self, mut ring: Vec<Position>) {
        ring.dedup();
        match ring[..] {
            [point] => self.points.push(point),
            [a, b] | [a, b, _] => self.lines.push(vec![a, b]),
            _ => self.polygons.push(vec![ring]),
        }
    }
}

fn positions(points: &[Geometry]) -> Option<(Surface, Vec<Position>)> {
    let surface = points.first()?.surface();
    let positions = points.iter().map(|point| point.position().filter(|_| point.surface() == surface));
    Some((surface, positions.collect::<Option<_>>()?))
}

/// Closed, counterclockwise from its least position, whatever the order of the positions.
fn convex_ring(positions: impl Iterator<Item = Position>) -> Vec<Position> {
    let mut positions: Vec<_> = positions.collect();
    positions.sort_by(|a, b| a[0].total_cmp(&b[0]).then(a[1].total_cmp(&b[1])));
    positions.dedup();
    let hull = MultiPoint::from(positions.clone()).convex_hull();
    let mut ring: Vec<Position> = hull.exterior().coords().skip(1).map(|&at| at.into()).collect();
    let first = ring.iter().position(|at| Some(at) == positions.first()).unwrap_or(0);
    ring.rotate_left(first);
    ring.extend(ring.first().or(positions.first()).copied());
    ring
}

/// Where an edge, in longitudes from 0 to 360, meets 180.
fn antimeridian_latitude(from: Position, to: Position) -> f64 {
    Edge { from, to }.at(if from[0] == to[0] { 0.0 } else { (180.0 - from[0]) / (to[0] - from[0]) })[1]
}

/// The polygon is then a few thousandths wider than its circle.
const RIM_CORNERS: u32 = 64;
const RIM_MARGIN: f64 = 1.001;
