//! The functions of geometry.

use std::fmt;
use std::sync::{Arc, Mutex};

use throng_model::{Neighbours, Row, Surface};

/// A null operand gives null. Where an operand is a place, it is one geometry or two numbers on the variant's surface:
/// latitude and longitude, or x and y.
#[derive(Clone, Debug, PartialEq)]
pub enum Space {
    Point(Surface),
    /// A place and a radius.
    Circle(Surface),
    /// Two places.
    Box(Surface),
    /// Each of these four takes an array of geometries, and skips its nulls. The last two also take a lone geometry.
    Line,
    Polygon,
    Centroid,
    Hull,
    Parse(Surface),
    /// Each of these five takes two places.
    Distance(Surface),
    Contains(Surface),
    Intersects,
    Bearing(Surface),
    DistanceAlong(Surface),
    /// A place, a bearing and a distance.
    Destination(Surface),
    /// A place and its time, twice.
    Speed(Surface),
    PointAlong,
    Length,
    Area,
    Geohash,
    GeohashBox,
    /// Of a point, by its place in a [`Position`](throng_model::Position).
    Coordinate(Surface, usize),
    /// An array, a count and a place.
    Nearest(Nearest),
    /// For plans only: a coordinate, by its place, as [`Surface::on_globe`] moves it from the plane.
    OnGlobe(usize),
    /// For plans only: a coordinate on the globe of the centre of a circle around a geometry, and its radius.
    EnclosureCentre(usize),
    EnclosureRadius,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Nearest {
    pub surface: Surface,
    pub location: Location,
    pub last: LastSearch,
}

/// Where a member of an array is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Location {
    Itself,
    Field(usize),
    /// In the order of a [`Position`](throng_model::Position).
    Coordinates(Surface, [usize; 2]),
}

/// The array that was searched last, so that the rows of a table are indexed once. No result depends on it.
#[derive(Clone, Default)]
pub struct LastSearch(pub Arc<Mutex<Option<Searched>>>);

pub type Searched = (Row, Arc<Neighbours>);

impl Space {
    pub fn name(&self) -> &'static str {
        let on = |surface: &Surface, globe, plane| if *surface == Surface::Globe { globe } else { plane };
        match self {
            Space::Point(surface) => on(surface, "point", "planar_point"),
            Space::Circle(surface) => on(surface, "circle", "planar_circle"),
            Space::Box(surface) => on(surface, "box", "planar_box"),
            Space::Line => "line",
            Space::Polygon => "polygon",
            Space::Centroid => "centroid",
            Space::Hull => "hull",
            Space::Parse(surface) => on(surface, "geometry", "planar_geometry"),
            Space::Distance(surface) => on(surface, "distance", "planar_distance"),
            Space::Contains(surface) => on(surface, "contains", "planar_contains"),
            Space::Intersects => "intersects",
            Space::Bearing(surface) => on(surface, "bearing", "planar_bearing"),
            Space::DistanceAlong(surface) => on(surface, "distance_along", "planar_distance_along"),
            Space::Destination(surface) => on(surface, "destination", "planar_destination"),
            Space::Speed(surface) => on(surface, "speed", "planar_speed"),
            Space::PointAlong => "point_along",
            Space::Length => "length",
            Space::Area => "area",
            Space::Geohash => "geohash",
            Space::GeohashBox => "geohash_box",
            Space::Coordinate(surface, 0) => on(surface, "longitude", "planar_x"),
            Space::Coordinate(surface, _) => on(surface, "latitude", "planar_y"),
            Space::Nearest(nearest) => on(&nearest.surface, "nearest", "planar_nearest"),
            Space::OnGlobe(axis) => ["as_longitude", "as_latitude"][*axis],
            Space::EnclosureCentre(axis) => ["middle_longitude", "middle_latitude"][*axis],
            Space::EnclosureRadius => "radius",
        }
    }
}

impl PartialEq for LastSearch {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl fmt::Debug for LastSearch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("_")
    }
}
