//! Lengths and areas, and places along a line.

use std::f64::consts::PI;

use super::edges::{Edge, root};
use super::{Geometry, Position, Surface};
use crate::geo::EARTH_RADIUS;

impl Geometry {
    /// Of its lines and rings, or around a circle.
    pub fn length(&self) -> f64 {
        match (self.position(), self.surface(), self.0.shape.radius) {
            (Some(_), Surface::Globe, radius) => 2.0 * PI * EARTH_RADIUS * (radius / EARTH_RADIUS).min(PI).sin(),
            (Some(_), Surface::Plane, radius) => 2.0 * PI * radius,
            (None, ..) => self.course().last().map_or(0.0, |(_, end)| *end),
        }
    }

    /// In square metres.
    pub fn area(&self) -> f64 {
        let (surface, radius) = (self.surface(), self.0.shape.radius);
        let flat_radius = match surface {
            Surface::Globe => 2.0 * EARTH_RADIUS * ((radius / EARTH_RADIUS).min(PI) / 2.0).sin(),
            Surface::Plane => radius,
        };
        self.0.shape.polygons.iter().fold(PI * flat_radius * flat_radius, |sum, rings| {
            let holes: f64 = rings[1..].iter().map(|hole| ring_area(surface, hole)).sum();
            sum + (ring_area(surface, &rings[0]) - holes).max(0.0)
        })
    }

    /// How far from its start the line comes nearest to the position. Several lines or rings count end to end.
    pub fn distance_along(&self, to: Position) -> Option<f64> {
        let (course, foot) = (self.course(), self.edges().nearest(to)?);
        let (edge, _) = course.get(foot.edge as usize)?;
        Some(start(course, foot.edge as usize) + edge.length(self.surface(), foot.fraction))
    }

    /// The position that far from the start, or the nearer end.
    pub fn position_along(&self, metres: f64) -> Option<Position> {
        let course = Some(self.course()).filter(|course| !course.is_empty() && !metres.is_nan())?;
        let place = course.partition_point(|(_, end)| *end < metres).min(course.len() - 1);
        let (edge, rest) = (course[place].0, metres - start(course, place));
        let fraction = root(|fraction| edge.length(self.surface(), fraction) - rest, [0.0, 1.0]);
        Some(edge.at(fraction.unwrap_or(if rest > 0.0 { 1.0 } else { 0.0 })))
    }

    fn course(&self) -> &[(Edge, f64)] {
        self.edges().course.get_or_init(|| {
            let (shape, mut sum) = (&self.0.shape, 0.0);
            let measured = |edge: Edge| {
                sum += edge.length(shape.surface, 1.0);
                (edge, sum)
            };
            shape.edges().take(shape.paths().map(|path| path.len() - 1).sum()).map(measured).collect()
        })
    }
}

fn start(course: &[(Edge, f64)], place: usize) -> f64 {
    place.checked_sub(1).map_or(0.0, |before| course[before].1)
}

/// Sums the strips between each edge and the level of the first position.
fn ring_area(surface: Surface, ring: &[Position]) -> f64 {
    let strip = |ends: &[Position]| {
        let (width, middle) = (ends[1][0] - ends[0][0], ends[0][1].midpoint(ends[1][1]));
        if surface == Surface::Plane {
            return width * (middle - ring[0][1]);
        }
        let half_rise = (ends[1][1] - ends[0][1]).to_radians() / 2.0;
        let mean_sine = middle.to_radians().sin() * if half_rise == 0.0 { 1.0 } else { half_rise.sin() / half_rise };
        EARTH_RADIUS * EARTH_RADIUS * width.to_radians() * (mean_sine - ring[0][1].to_radians().sin())
    };
    ring.windows(2).map(strip).sum::<f64>().abs()
}
