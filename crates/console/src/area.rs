//! A box of longitudes and latitudes.

use std::str::FromStr;

use throng_model::geo::on_globe;

/// Where `west` is greater than `east`, it crosses the antimeridian.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Area {
    pub west: f64,
    pub south: f64,
    pub east: f64,
    pub north: f64,
}

impl Area {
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
            _ => Err("write `box` as WEST,SOUTH,EAST,NORTH, in degrees on the globe"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
