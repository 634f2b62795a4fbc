//! Boxes and circles on the globe.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::geo::{EARTH_RADIUS, distance, on_globe};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Region {
    Box(Area),
    /// The radius is in metres, along the surface.
    Circle {
        lat: f64,
        lon: f64,
        radius: f64,
    },
}

/// Where `west` is greater than `east`, it crosses the antimeridian.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Area {
    pub west: f64,
    pub south: f64,
    pub east: f64,
    pub north: f64,
}

impl Region {
    /// The edge belongs to it.
    pub fn holds(&self, lat: f64, lon: f64) -> bool {
        match *self {
            Region::Box(area) => area.holds(lat, lon),
            Region::Circle { lat: north, lon: east, radius } => distance(north, east, lat, lon) <= radius,
        }
    }

    /// A box that holds all of it.
    pub fn bounds(&self) -> Area {
        let (lat, lon, angle) = match *self {
            Region::Box(area) => return area,
            Region::Circle { lat, lon, radius } => (lat, lon, (radius * (1.0 + 1e-6) + 0.01) / EARTH_RADIUS),
        };
        let (south, north) = (lat - angle.to_degrees(), lat + angle.to_degrees());
        if south <= -90.0 || north >= 90.0 {
            return Area { west: -180.0, south: south.max(-90.0), east: 180.0, north: north.min(90.0) };
        }
        let reach = (angle.sin() / lat.to_radians().cos()).min(1.0).asin().to_degrees();
        let wrapped = |lon: f64| if lon.abs() > 180.0 { lon - 360_f64.copysign(lon) } else { lon };
        Area { west: wrapped(lon - reach), south, east: wrapped(lon + reach), north }
    }
}

impl Area {
    pub fn meets(&self, other: &Area) -> bool {
        let overlaps = |a: &Area, b: &Area| a.eastward(b.west) <= a.width();
        self.south <= other.north && other.south <= self.north && (overlaps(self, other) || overlaps(other, self))
    }

    pub fn holds(&self, lat: f64, lon: f64) -> bool {
        (self.south..=self.north).contains(&lat) && self.eastward(lon) <= self.width()
    }

    /// In degrees.
    pub fn width(&self) -> f64 {
        self.eastward(self.east)
    }

    /// How many degrees a longitude lies east of the western edge.
    pub fn eastward(&self, lon: f64) -> f64 {
        if lon < self.west { lon - self.west + 360.0 } else { lon - self.west }
    }

    /// One box or two that cross nothing, each as west, south, east and north.
    pub fn parts(&self) -> Vec<[f64; 4]> {
        let Area { west, south, east, north } = *self;
        match west <= east {
            true => vec![[west, south, east, north]],
            false => vec![[west, south, 180.0, north], [-180.0, south, east, north]],
        }
    }

    /// The narrower of the box around some positions that crosses the antimeridian, and the one that does not.
    pub fn around(positions: impl Iterator<Item = (f64, f64)>) -> Option<Area> {
        let grow = |[least, most]: [f64; 2], value: f64| [least.min(value), most.max(value)];
        let [[south, north], plain, turned] =
            positions.fold([[f64::MAX, f64::MIN]; 3], |[lats, plain, turned], (lat, lon)| {
                [grow(lats, lat), grow(plain, lon), grow(turned, if lon < 0.0 { lon + 360.0 } else { lon })]
            });
        let crosses = turned[0] <= 180.0 && turned[1] > 180.0 && turned[1] - turned[0] < plain[1] - plain[0];
        let [west, east] = if crosses { [turned[0], turned[1] - 360.0] } else { plain };
        (south <= north).then_some(Area { west, south, east, north })
    }
}

impl FromStr for Area {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.split(',').map(|number| number.trim().parse()).collect::<Result<Vec<f64>, _>>().as_deref() {
            Ok(&[west, south, east, north]) if on_globe(south, west) && on_globe(north, east) && south <= north => {
                Ok(Area { west, south, east, north })
            }
            _ => Err("write a box as WEST,SOUTH,EAST,NORTH, in degrees on the globe"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_circle_is_round_far_from_the_equator() {
        let east = 125.0 / crate::geo::METRES_PER_DEGREE / 52.76_f64.to_radians().cos();
        let circle = Region::Circle { lat: 52.76, lon: 5.0, radius: 200.0 };
        assert!(circle.holds(52.76, 5.0 + east) && circle.bounds().holds(52.76, 5.0 + east));
        assert!(!circle.holds(52.76, 5.0 + 2.0 * east));
    }

    #[test]
    fn the_bounds_of_a_circle_hold_its_rim() {
        for (lat, lon) in [(0.0, 180.0), (89.999, 3.0), (-89.0, -179.9), (60.0, 179.999), (-33.0, 0.0)] {
            for (radius, bearing) in [0.0, 500.0, 1e5, 9e6].into_iter().flat_map(|r| (0..360).map(move |b| (r, b))) {
                let [x, y] = crate::Surface::Globe.destination([lon, lat], f64::from(bearing), radius).unwrap();
                let bounds = Region::Circle { lat, lon, radius }.bounds();
                assert!(bounds.holds(y, x) && bounds.meets(&Area::around([(y, x)].into_iter()).unwrap()), "{y} {x}");
            }
        }
    }

    #[test]
    fn a_box_may_cross_the_antimeridian() {
        let (across, all): (Area, Area) = ("179,-1,-179,1".parse().unwrap(), "-180,-90,180,90".parse().unwrap());
        assert_eq!(
            [179.5, -179.5, 180.0, 0.0, 178.9].map(|lon| across.holds(0.5, lon)),
            [true, true, true, false, false]
        );
        assert!([-180.0, 0.0, 180.0].iter().all(|&lon| all.holds(90.0, lon)));
        assert_eq!(Area::around([(-1.0, 179.0), (1.0, -179.0)].into_iter()), Some(across));
        assert_eq!(Area::around([(0.0, -1.0), (1.0, 2.0)].into_iter()), "-1,0,2,1".parse().ok());
        assert_eq!(Area::around([].into_iter()), None);
        assert!(["", "1,2,3", "0,2,1,1", "0,0,181,1", "NaN,0,1,1"].iter().all(|text| text.parse::<Area>().is_err()));
    }
}
