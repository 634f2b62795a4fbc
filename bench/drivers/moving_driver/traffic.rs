//! The vehicles' fixes, as users' trips and as events to count.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use throng_model::Time;
use throng_model::geo::METRES_PER_DEGREE;
use throng_moving::{Census, Circle, Fix, Place};

pub const INTEREST: i64 = 60_000;

pub struct Traffic {
    pub trips: Vec<Vec<Fix>>,
    /// For each time that has fixes.
    windows: BTreeMap<Time, Window>,
}

/// The events of the temporal interest, from west to east. Over a town, a flat map is right to decimetres.
pub struct Window {
    origin: Place,
    east: Vec<f32>,
    north: Vec<f32>,
}

impl Traffic {
    /// From lines of `ts,id,lat,lon`, in order of time.
    pub fn read(text: &str) -> Result<Traffic> {
        let (mut trips, mut all) = (BTreeMap::<_, Vec<Fix>>::new(), Vec::new());
        for line in text.lines() {
            let [ts, id, lat, lon] = line.split(',').collect::<Vec<_>>()[..] else { bail!("`{line}` is no fix") };
            let fix = Fix { at: ts.parse()?, place: Place { lat: lat.parse()?, lon: lon.parse()? } };
            trips.entry(id).or_default().push(fix);
            all.push(fix);
        }
        let origin = all.first().context("there are no fixes")?.place;
        let (mut windows, mut recent) = (BTreeMap::new(), Vec::<(Time, (f32, f32))>::new());
        for instant in all.chunk_by(|a, b| a.at == b.at) {
            recent.retain(|(at, _)| *at >= instant[0].at - INTEREST);
            recent.extend(instant.iter().map(|fix| (fix.at, flat(origin, fix.place))));
            recent.sort_by(|a, b| a.1.0.total_cmp(&b.1.0));
            let (east, north) = recent.iter().map(|(_, point)| *point).unzip();
            windows.insert(instant[0].at, Window { origin, east, north });
        }
        Ok(Traffic { trips: trips.into_values().collect(), windows })
    }

    /// `now` is not before the first fix.
    pub fn window(&self, now: Time) -> &Window {
        self.windows.range(..=now).next_back().expect("a fix came first").1
    }
}

impl Census for Window {
    fn events(&self, circles: &[Circle]) -> Option<u64> {
        let [a, b] = match *circles {
            [only] => [only, only],
            [a, b] => [a, b],
            _ => return None,
        };
        let [(a, r), (b, s)] = [a, b].map(|circle| (flat(self.origin, circle.centre), circle.radius as f32));
        let strip = self.east.partition_point(|x| *x < a.0 - r)..self.east.partition_point(|x| *x <= a.0 + r);
        let within = |x: f32, y: f32, centre: (f32, f32), radius: f32| {
            (x - centre.0) * (x - centre.0) + (y - centre.1) * (y - centre.1) <= radius * radius
        };
        let points = self.east[strip.clone()].iter().zip(&self.north[strip]);
        Some(points.map(|(x, y)| u32::from(within(*x, *y, a, r) & within(*x, *y, b, s))).sum::<u32>().into())
    }
}

fn flat(origin: Place, place: Place) -> (f32, f32) {
    let east = (place.lon - origin.lon) * origin.lat.to_radians().cos();
    ((east * METRES_PER_DEGREE) as f32, ((place.lat - origin.lat) * METRES_PER_DEGREE) as f32)
}
