//! Shapes as GeoJSON and WKT. GeoJSON has neither circles nor planes, so they are the members `radius` and `planar`.

use std::fmt;

use geojson::{GeoJson, GeometryValue, JsonObject};
use serde::Deserialize;
use wkt::TryFromWkt;

use super::{Geometry, GeometryError, Position, Shape, Surface};

impl Geometry {
    /// Reads WKT or GeoJSON. A feature stands for its geometry, and a collection for all its members. `surface` holds
    /// unless the text says that it is planar.
    pub fn parse(text: &str, surface: Surface) -> Result<Geometry, GeometryError> {
        let (text, mut shape) = (text.trim(), Shape::on(surface));
        if !text.starts_with('{') {
            shape.add_wkt(read_wkt(text).map_err(GeometryError::Wkt)?);
            return Geometry::new(shape);
        }
        if let Ok(Polygon { coordinates, .. }) = serde_json::from_str(text) {
            return Geometry::new(Shape { polygons: vec![coordinates], ..shape });
        }
        let geometries = match serde_json::from_str(text).map_err(|error| GeometryError::GeoJson(error.to_string()))? {
            GeoJson::Geometry(geometry) => vec![geometry],
            GeoJson::Feature(feature) => feature.geometry.into_iter().collect(),
            GeoJson::FeatureCollection(all) => all.features.into_iter().filter_map(|one| one.geometry).collect(),
        };
        geometries.iter().try_for_each(|geometry| shape.add_geojson(geometry))?;
        Geometry::new(shape)
    }
}

/// What most shapes in files are. It is read several times as fast as GeoJSON in general.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Polygon {
    #[serde(rename = "type")]
    _kind: Kind,
    coordinates: Vec<Vec<Position>>,
}

#[derive(Deserialize)]
enum Kind {
    Polygon,
}

/// As GeoJSON, which [`Geometry::parse`] reads back exactly.
impl fmt::Display for Geometry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Shape { surface, radius, points, lines, polygons } = &self.0.shape;
        let mut parts = Vec::new();
        match &points[..] {
            [] => {}
            [point] => parts.push(GeometryValue::new_point(*point)),
            _ => parts.push(GeometryValue::new_multi_point(points.clone())),
        }
        match &lines[..] {
            [] => {}
            [line] => parts.push(GeometryValue::new_line_string(line.clone())),
            _ => parts.push(GeometryValue::new_multi_line_string(lines.clone())),
        }
        match &polygons[..] {
            [] => {}
            [rings] => parts.push(GeometryValue::new_polygon(rings.clone())),
            _ => parts.push(GeometryValue::new_multi_polygon(polygons.clone())),
        }
        let value = if parts.len() == 1 { parts.remove(0) } else { GeometryValue::new_geometry_collection(parts) };
        let mut members = JsonObject::new();
        members.extend((*surface == Surface::Plane).then(|| ("planar".to_owned(), true.into())));
        members.extend((*radius > 0.0).then(|| ("radius".to_owned(), (*radius).into())));
        let geometry = geojson::Geometry { bbox: None, value, foreign_members: Some(members) };
        f.write_str(&serde_json::to_string(&geometry).map_err(|_| fmt::Error)?)
    }
}

impl Shape {
    fn add_geojson(&mut self, geometry: &geojson::Geometry) -> Result<(), GeometryError> {
        let member = |name: &str| geometry.foreign_members.as_ref()?.get(name).filter(|value| !value.is_null());
        if member("planar").is_some_and(|planar| *planar == true) {
            self.surface = Surface::Plane;
        }
        if let Some(radius) = member("radius") {
            self.radius = radius.as_f64().ok_or(GeometryError::Radius)?;
        }
        match &geometry.value {
            GeometryValue::Point { coordinates } if coordinates.is_empty() => {}
            GeometryValue::Point { coordinates } => self.points.push(position(coordinates)?),
            GeometryValue::MultiPoint { coordinates } => self.points.extend(path(coordinates)?),
            GeometryValue::LineString { coordinates } => self.lines.push(path(coordinates)?),
            GeometryValue::MultiLineString { coordinates } => self.lines.extend(paths(coordinates)?),
            GeometryValue::Polygon { coordinates } => self.polygons.push(paths(coordinates)?),
            GeometryValue::MultiPolygon { coordinates } => {
                for rings in coordinates {
                    self.polygons.push(paths(rings)?);
                }
            }
            GeometryValue::GeometryCollection { geometries } => {
                geometries.iter().try_for_each(|member| self.add_geojson(member))?;
            }
        }
        Ok(())
    }

    fn add_wkt(&mut self, geometry: ::geo::Geometry) {
        use ::geo::Geometry::*;
        let path = |line: &::geo::LineString| line.coords().map(|&at| at.into()).collect::<Vec<Position>>();
        let rings = |area: &::geo::Polygon| [area.exterior()].into_iter().chain(area.interiors()).map(path).collect();
        match geometry {
            Point(point) => self.points.push(point.into()),
            MultiPoint(points) => self.points.extend(points.into_iter().map(Position::from)),
            Line(line) => self.lines.push(path(&line.into())),
            LineString(line) => self.lines.push(path(&line)),
            MultiLineString(lines) => self.lines.extend(lines.iter().map(path)),
            Polygon(polygon) => self.polygons.push(rings(&polygon)),
            Rect(rectangle) => self.polygons.push(rings(&rectangle.into())),
            Triangle(triangle) => self.polygons.push(rings(&triangle.into())),
            MultiPolygon(polygons) => self.polygons.extend(polygons.iter().map(rings)),
            GeometryCollection(members) => members.into_iter().for_each(|member| self.add_wkt(member)),
        }
    }
}

/// A height is dropped.
fn position(numbers: &geojson::Position) -> Result<Position, GeometryError> {
    let pair = numbers.as_slice().first_chunk().copied();
    pair.ok_or_else(|| GeometryError::GeoJson("a position needs two numbers".to_owned()))
}

fn path(positions: &[geojson::Position]) -> Result<Vec<Position>, GeometryError> {
    positions.iter().map(position).collect()
}

fn paths(lines: &[Vec<geojson::Position>]) -> Result<Vec<Vec<Position>>, GeometryError> {
    lines.iter().map(|line| path(line)).collect()
}

fn read_wkt(text: &str) -> Result<::geo::Geometry, String> {
    // PostGIS puts the number of the coordinate system first.
    let text = text.split_once(';').filter(|(head, _)| head.starts_with("SRID=")).map_or(text, |(_, rest)| rest);
    let mut depth = 0_usize;
    for (at, bracket) in text.match_indices(['(', ')']) {
        depth = if bracket == "(" { depth + 1 } else { depth.saturating_sub(1) };
        if depth > MAX_WKT_DEPTH {
            return Err(format!("its brackets nest more than {MAX_WKT_DEPTH} deep"));
        }
        // The library stops at the end of the first shape.
        if depth == 0 && at + 1 < text.len() {
            return Err("there is more text after the shape".to_owned());
        }
    }
    ::geo::Geometry::try_from_wkt_str(text).map_err(|error| error.to_string())
}

/// Collections are read by recursion. Polygons in a collection need 4.
const MAX_WKT_DEPTH: usize = 32;
