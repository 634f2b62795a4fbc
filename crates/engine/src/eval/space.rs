//! The functions of geometry.

use std::sync::{Arc, PoisonError};

use throng_epl::{Expr, Function, Location, Nearest, Op, Space};
use throng_model::{Bounds, Geometry, Neighbours, Position, Row, Surface, Value};

use super::{Env, Fields};

impl<F: Fields + ?Sized> Env<'_, F> {
    pub(super) fn space(&self, space: &Space, operands: &[Expr]) -> Value {
        self.at_once(space, operands).unwrap_or_else(|| {
            apply(space, &mut Operands(operands.iter().map(|operand| self.value(operand)))).unwrap_or_default()
        })
    }

    /// The commonest tests, on fields as they lie. Nothing for all else, and for nulls.
    #[inline]
    fn at_once(&self, space: &Space, operands: &[Expr]) -> Option<Value> {
        let shape = |expr| match self.stored(expr)? {
            Value::Geometry(shape) if shape.surface() == Surface::Globe => Some(shape),
            _ => None,
        };
        match (space, operands) {
            (Space::Contains(Surface::Globe), [own, at @ ..]) => Some(shape(own)?.holds(self.position(at)?)),
            (Space::Intersects, [own, line]) => shape(own)?.intersects_step(self.step(line)?),
            _ => None,
        }
        .map(Value::Bool)
    }

    /// Of a geometry, or a latitude and a longitude, with all within so many metres.
    #[inline]
    pub(crate) fn bounds(&self, place: &[Expr], metres: f64) -> Option<Bounds> {
        let ends = if let [line] = place { self.step(line) } else { self.position(place).map(|at| [at; 2]) };
        if let Some(ends) = ends {
            return Some(Bounds::around(Surface::Globe, ends, metres));
        }
        match Operands(place.iter().map(|part| self.value(part))).place(Surface::Globe)? {
            Place::At(surface, at) => Some(Bounds::around(surface, [at; 2], metres)),
            Place::Shape(shape) => shape.bounds(metres),
        }
    }

    /// The ends of `line({point(lat, lon), point(lat, lon)})`, which is then never built.
    #[inline]
    fn step(&self, line: &Expr) -> Option<[Position; 2]> {
        let Expr::Call(Op::Function(Function::Space(Space::Line)), points) = line else { return None };
        let [Expr::Call(Op::Row, points)] = &points[..] else { return None };
        let end = |point: &Expr| match point {
            Expr::Call(Op::Function(Function::Space(Space::Point(Surface::Globe))), at) => self.position(at),
            _ => None,
        };
        if let [from, to] = &points[..] { Some([end(from)?, end(to)?]) } else { None }
    }

    /// From two fields.
    #[inline]
    fn position(&self, at: &[Expr]) -> Option<Position> {
        let degrees = |expr: &Expr| match *expr {
            Expr::Field { source, field } => self.fields.float(source, field),
            _ => None,
        };
        let [lat, lon] = at else { return None };
        let (lat, lon) = (degrees(lat)?, degrees(lon)?);
        Surface::Globe.has([lon, lat]).then_some([lon, lat])
    }
}

fn apply(space: &Space, operands: &mut Operands<impl Iterator<Item = Value>>) -> Option<Value> {
    let shape = |geometry: Option<Geometry>| geometry.map(Value::Geometry);
    let number = |number: Option<f64>| number.map(Value::Float);
    match *space {
        Space::Point(surface) => shape(operands.place(surface)?.into_shape()),
        Space::Circle(surface) => {
            let (surface, centre) = operands.position(surface)?;
            shape(Geometry::circle(surface, centre, operands.number()?))
        }
        Space::Box(surface) => {
            shape(Geometry::rectangle(surface, operands.position(surface)?.1, operands.position(surface)?.1))
        }
        Space::Line => shape(Geometry::line(&operands.shapes()?)),
        Space::Polygon => shape(Geometry::polygon(&operands.shapes()?)),
        Space::Centroid => shape(Geometry::centroid(&operands.shapes()?)),
        Space::Hull => shape(Geometry::hull(&operands.shapes()?)),
        Space::Parse(surface) => shape(Geometry::parse(&operands.text()?, surface).ok()),
        Space::Distance(surface) => number(match (operands.place(surface)?, operands.place(surface)?) {
            (Place::At(_, a), Place::At(_, b)) => Some(surface.distance(a, b)),
            (Place::Shape(shape), Place::At(_, at)) => (shape.surface() == surface).then(|| shape.distance_to(at))?,
            (a, b) => a.into_shape()?.distance(&b.into_shape()?),
        }),
        Space::Contains(surface) => match (operands.shape()?, operands.place(surface)?) {
            (shape, Place::At(_, at)) => (shape.surface() == surface).then(|| Value::Bool(shape.holds(at))),
            (shape, Place::Shape(other)) => shape.contains(&other).map(Value::Bool),
        },
        Space::Intersects => operands.shape()?.intersects(&operands.shape()?).map(Value::Bool),
        Space::Bearing(surface) => {
            let (surface, from) = operands.position(surface)?;
            number(surface.bearing(from, operands.position_on(surface)?))
        }
        Space::Destination(surface) => {
            let (surface, from) = operands.position(surface)?;
            shape(Geometry::point(surface, surface.destination(from, operands.number()?, operands.number()?)?))
        }
        Space::Speed(surface) => {
            let ((surface, from), start) = (operands.position(surface)?, operands.number()?);
            let (to, end) = (operands.position_on(surface)?, operands.number()?);
            number(Some(surface.distance(from, to) / ((end - start).abs() / 1_000.0)).filter(|speed| speed.is_finite()))
        }
        Space::DistanceAlong(surface) => {
            let (line, (on, at)) = (operands.shape()?, operands.position(surface)?);
            number((on == line.surface()).then(|| line.distance_along(at))?)
        }
        Space::PointAlong => {
            let line = operands.shape()?;
            shape(Geometry::point(line.surface(), line.position_along(operands.number()?)?))
        }
        Space::Length => number(Some(operands.shape()?.length())),
        Space::Area => number(Some(operands.shape()?.area())),
        Space::Geohash => {
            Some(Geometry::geohash(operands.position_on(Surface::Globe)?, operands.count()?)?.as_str().into())
        }
        Space::GeohashBox => shape(Geometry::geohash_cell(&operands.text()?)),
        Space::Coordinate(surface, axis) => number(Some(operands.position_on(surface)?[axis])),
        Space::Nearest(ref nearest) => {
            let Value::Row(among) = operands.0.next()? else { return None };
            let (count, to) = (operands.count()?, operands.place(nearest.surface)?.into_shape()?);
            let places = neighbours(nearest, &among).nearest(&to, count);
            Some(Value::Row(Row::new(places.into_iter().map(|place| among[place].clone()))))
        }
        Space::OnGlobe(axis) => number(Some(Surface::Plane.on_globe([operands.number()?; 2])[axis])),
        Space::EnclosureCentre(axis) => {
            let shape = operands.shape()?;
            number(Some(shape.surface().on_globe(shape.enclosure()?.0)[axis]))
        }
        Space::EnclosureRadius => number(Some(operands.shape()?.enclosure()?.1)),
    }
}

fn neighbours(nearest: &Nearest, among: &Row) -> Arc<Neighbours> {
    let last = || nearest.last.0.lock().unwrap_or_else(PoisonError::into_inner);
    let known = last().clone().filter(|(searched, _)| searched == among).map(|(_, neighbours)| neighbours);
    let locate = |member: &Value| match (nearest.location, member) {
        (Location::Coordinates(surface, [east, north]), Value::Row(row)) => {
            Geometry::point(surface, [row[east].as_f64()?, row[north].as_f64()?])
        }
        (Location::Field(field), Value::Row(row)) => as_shape(&row[field]),
        _ => as_shape(member),
    };
    let neighbours = known.unwrap_or_else(|| Arc::new(Neighbours::new(among.iter().map(locate).collect())));
    // An equal array takes the old one's place too, so that next time their addresses settle it.
    *last() = Some((among.clone(), neighbours.clone()));
    neighbours
}

fn as_shape(value: &Value) -> Option<Geometry> {
    if let Value::Geometry(shape) = value { Some(shape.clone()) } else { None }
}

/// Each method takes the next operands, and gives `None` for a null.
struct Operands<I>(I);

/// Bare coordinates spare the allocation of a point.
enum Place {
    At(Surface, Position),
    Shape(Geometry),
}

impl<I: Iterator<Item = Value>> Operands<I> {
    fn number(&mut self) -> Option<f64> {
        self.0.next()?.as_f64()
    }

    fn count(&mut self) -> Option<usize> {
        self.number().map(|count| count as usize)
    }

    fn text(&mut self) -> Option<throng_model::Text> {
        if let Value::Text(text) = self.0.next()? { Some(text) } else { None }
    }

    fn shape(&mut self) -> Option<Geometry> {
        as_shape(&self.0.next()?)
    }

    fn shapes(&mut self) -> Option<Vec<Geometry>> {
        match self.0.next()? {
            Value::Row(members) => Some(members.iter().filter_map(as_shape).collect()),
            lone => Some(vec![as_shape(&lone)?]),
        }
    }

    /// `surface` is that of numbers.
    fn place(&mut self, surface: Surface) -> Option<Place> {
        let (first, second) = match self.0.next()? {
            Value::Geometry(shape) => return Some(Place::Shape(shape)),
            first => (first.as_f64()?, self.number()?),
        };
        let at = if surface == Surface::Globe { [second, first] } else { [first, second] };
        surface.has(at).then_some(Place::At(surface, at))
    }

    fn position(&mut self, surface: Surface) -> Option<(Surface, Position)> {
        match self.place(surface)? {
            Place::At(surface, at) => Some((surface, at)),
            Place::Shape(shape) => Some((shape.surface(), shape.position()?)),
        }
    }

    fn position_on(&mut self, surface: Surface) -> Option<Position> {
        self.position(surface).filter(|(on, _)| *on == surface).map(|(_, at)| at)
    }
}

impl Place {
    fn into_shape(self) -> Option<Geometry> {
        match self {
            Place::At(surface, at) => Geometry::point(surface, at),
            Place::Shape(shape) => Some(shape),
        }
    }
}
