//! What the functions of geometry take and give.

use throng_model::Surface::{Globe, Plane};
use throng_model::Type::{self, Bool, Double, Geometry, Long};
use throng_model::{Schema, Surface, Value};

use super::Outcome;
use super::function::count_arguments;
use super::scope::{Scope, Typed};
use super::signature::{Refusal, Signature};
use crate::{Diagnostic, Expr, Function, LastSearch, Location, Nearest, Op, Space, Span, ast};

pub fn signatures() -> Vec<Signature> {
    let shapes = [Type::Array(Box::new(Geometry))];
    let mut all = vec![
        Signature::new("distance", &[Double, Double, Double, Double], Double, Op::Distance),
        signature(Space::Distance(Plane), &[Double, Double, Double, Double], Double),
        signature(Space::Distance(Globe), &[Geometry, Geometry], Double),
        signature(Space::Circle(Globe), &[Geometry, Double], Geometry),
        signature(Space::Line, &shapes, Geometry),
        signature(Space::Polygon, &shapes, Geometry),
        signature(Space::Centroid, &shapes, Geometry),
        signature(Space::Centroid, &[Geometry], Geometry),
        signature(Space::Hull, &shapes, Geometry),
        signature(Space::Hull, &[Geometry], Geometry),
        signature(Space::Contains(Globe), &[Geometry, Geometry], Bool),
        signature(Space::Intersects, &[Geometry, Geometry], Bool),
        signature(Space::Bearing(Globe), &[Geometry, Geometry], Double),
        signature(Space::Destination(Globe), &[Geometry, Double, Double], Geometry),
        signature(Space::Speed(Globe), &[Geometry, Double, Geometry, Double], Double),
        signature(Space::DistanceAlong(Globe), &[Geometry, Geometry], Double),
        signature(Space::PointAlong, &[Geometry, Double], Geometry),
        signature(Space::Length, &[Geometry], Double),
        signature(Space::Area, &[Geometry], Double),
        signature(Space::Geohash, &[Double, Double, Long], Type::String).prepared(check_letters),
        signature(Space::Geohash, &[Geometry, Long], Type::String).prepared(check_letters),
        signature(Space::GeohashBox, &[Type::String], Geometry),
    ];
    for surface in [Globe, Plane] {
        all.extend([
            signature(Space::Point(surface), &[Double, Double], Geometry),
            signature(Space::Circle(surface), &[Double, Double, Double], Geometry),
            signature(Space::Box(surface), &[Double, Double, Double, Double], Geometry),
            signature(Space::Parse(surface), &[Type::String], Geometry).prepared(check_text),
            signature(Space::Distance(surface), &[Geometry, Double, Double], Double),
            signature(Space::Contains(surface), &[Geometry, Double, Double], Bool),
            signature(Space::Bearing(surface), &[Double, Double, Double, Double], Double),
            signature(Space::Destination(surface), &[Double, Double, Double, Double], Geometry),
            signature(Space::Speed(surface), &[Double, Double, Double, Double, Double, Double], Double),
            signature(Space::DistanceAlong(surface), &[Geometry, Double, Double], Double),
            signature(Space::Coordinate(surface, 0), &[Geometry], Double),
            signature(Space::Coordinate(surface, 1), &[Geometry], Double),
        ]);
    }
    all
}

fn signature(space: Space, parameters: &[Type], result: Type) -> Signature {
    Signature::new(space.name(), parameters, result, Op::Function(Function::Space(space)))
}

#[expect(clippy::ptr_arg, reason = "it is a `Prepare`")]
fn check_text(op: &mut Op, operands: &mut Vec<Expr>) -> Result<(), Refusal> {
    match (op, &operands[0]) {
        (Op::Function(Function::Space(Space::Parse(surface))), Expr::Const(Value::Text(text))) => {
            let shape = throng_model::Geometry::parse(text, *surface);
            shape.map(drop).map_err(|cause| (0, format!("this is no shape, as {cause}")))
        }
        _ => Ok(()),
    }
}

#[expect(clippy::ptr_arg, reason = "it is a `Prepare`")]
fn check_letters(_: &mut Op, operands: &mut Vec<Expr>) -> Result<(), Refusal> {
    match operands.last() {
        Some(Expr::Const(Value::Int(letters))) if !(1..=12).contains(letters) => {
            Err((operands.len() - 1, "a geohash has 1 to 12 letters".to_owned()))
        }
        _ => Ok(()),
    }
}

impl Scope<'_, '_> {
    /// `nearest` or `planar_nearest`, whose result has the type of its first argument.
    pub fn nearest(&mut self, name: &str, arguments: &[ast::Expr], span: Span) -> Outcome<Typed> {
        let (surface, least) = if name == "nearest" { (Globe, 3) } else { (Plane, 4) };
        count_arguments(name, span, arguments.len(), least..=4)?;
        let among = self.collection(&arguments[0])?;
        let location = match &among.ty {
            Type::Array(member) => match &**member {
                Geometry => Some(Location::Itself),
                Type::Event(schema) => location(schema, surface),
                _ => None,
            },
            _ => None,
        };
        let location = location.ok_or_else(|| {
            Diagnostic::error(arguments[0].span, format!("`{name}` finds no places in a value of type {}", among.ty))
                .with_help(
                    "it takes an array of geometries, or of rows with `lat` and `lon`, one geometry, or `x` and `y`",
                )
        })?;
        let mut operands = vec![among.expr, self.expr_of(&arguments[1], &Long)?];
        for part in &arguments[2..] {
            operands.push(self.expr_of(part, if arguments.len() == 3 { &Geometry } else { &Double })?);
        }
        let nearest = Space::Nearest(Nearest { surface, location, last: LastSearch::default() });
        Ok(self.call(Op::Function(Function::Space(nearest)), operands, among.ty))
    }
}

/// Coordinates on the surface that is asked for come first.
fn location(schema: &Schema, surface: Surface) -> Option<Location> {
    let number = |name: &str| {
        schema.fields.iter().position(|field| field.ty.is_numeric() && field.name.eq_ignore_ascii_case(name))
    };
    let coordinates = |surface: Surface| {
        let names = if surface == Globe { GLOBE_FIELDS } else { &[["x", "y"]] };
        names.iter().find_map(|[east, north]| Some(Location::Coordinates(surface, [number(east)?, number(north)?])))
    };
    let mut shapes = (0..schema.fields.len()).filter(|&field| schema.fields[field].ty == Geometry);
    let shape = shapes.next().filter(|_| shapes.next().is_none()).map(Location::Field);
    coordinates(surface).or(shape).or_else(|| coordinates(Plane))
}

/// The last are those of GTFS.
const GLOBE_FIELDS: &[[&str; 2]] =
    &[["lon", "lat"], ["lng", "lat"], ["longitude", "latitude"], ["stop_lon", "stop_lat"]];
