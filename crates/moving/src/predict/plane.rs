//! A flat map around one place, on which poles and the antimeridian are nothing special.

use std::ops::{Add, Mul, Sub};

use throng_model::geo::EARTH_RADIUS;

use crate::Place;

/// The azimuthal equidistant projection: distances and directions from the origin are true.
pub(crate) struct Plane {
    east: [f64; 3],
    north: [f64; 3],
    up: [f64; 3],
}

/// Metres east and north of the origin.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Point(pub f64, pub f64);

impl Plane {
    pub fn around(origin: Place) -> Plane {
        let ((sin_lat, cos_lat), (sin_lon, cos_lon)) =
            (origin.lat.to_radians().sin_cos(), origin.lon.to_radians().sin_cos());
        Plane {
            east: [-sin_lon, cos_lon, 0.0],
            north: [-sin_lat * cos_lon, -sin_lat * sin_lon, cos_lat],
            up: [cos_lat * cos_lon, cos_lat * sin_lon, sin_lat],
        }
    }

    pub fn point(&self, place: Place) -> Point {
        let vector = Plane::around(place).up;
        let along = |axis: [f64; 3]| (0..3).map(|i| axis[i] * vector[i]).sum::<f64>();
        let flat = Point(along(self.east), along(self.north));
        flat.unit() * (flat.length().atan2(along(self.up)) * EARTH_RADIUS)
    }

    pub fn place(&self, point: Point) -> Place {
        let (sin, cos) = (point.length() / EARTH_RADIUS).sin_cos();
        let flat = point.unit() * sin;
        let [x, y, z] = [0, 1, 2].map(|i| self.east[i] * flat.0 + self.north[i] * flat.1 + self.up[i] * cos);
        Place { lat: z.atan2(Point(x, y).length()).to_degrees(), lon: y.atan2(x).to_degrees() }
    }
}

impl Point {
    pub fn dot(self, other: Point) -> f64 {
        self.0 * other.0 + self.1 * other.1
    }

    pub fn length(self) -> f64 {
        self.dot(self).sqrt()
    }

    /// North, if it has no length.
    pub fn unit(self) -> Point {
        let length = self.length();
        if length > 0.0 { self * (1.0 / length) } else { Point(0.0, 1.0) }
    }

    /// To the left.
    pub fn turned(self, degrees: f64) -> Point {
        let (sin, cos) = degrees.to_radians().sin_cos();
        Point(self.0 * cos - self.1 * sin, self.0 * sin + self.1 * cos)
    }

    /// How far it is from here, along the unit vector `heading`, out of a circle. 0 if this is outside.
    pub fn way_out(self, heading: Point, centre: Point, radius: f64) -> f64 {
        let offset = self - centre;
        let (ahead, room) = (offset.dot(heading), radius * radius - offset.dot(offset));
        if room < 0.0 { 0.0 } else { (ahead * ahead + room).sqrt() - ahead }
    }
}

impl Add for Point {
    type Output = Point;

    fn add(self, other: Point) -> Point {
        Point(self.0 + other.0, self.1 + other.1)
    }
}

impl Sub for Point {
    type Output = Point;

    fn sub(self, other: Point) -> Point {
        Point(self.0 - other.0, self.1 - other.1)
    }
}

impl Mul<f64> for Point {
    type Output = Point;

    fn mul(self, factor: f64) -> Point {
        Point(self.0 * factor, self.1 * factor)
    }
}
