//! Finds the points that lie within reach of each other.

use crate::geo;

/// Point i (as a probe) is in range of point j (as a target) if
/// `geo::distance(i, j) <= probe_reach[i] + target_reach[j]`.
#[derive(Clone, Copy)]
pub struct Points<'a> {
    pub lat: &'a [f64],
    pub lon: &'a [f64],
    pub probe_reach: &'a [f64],
    pub target_reach: &'a [f64],
}

/// An index over the points of one instant.
pub struct Grid<'a>(Points<'a>);

impl<'a> Grid<'a> {
    pub fn new(points: Points<'a>) -> Self {
        Self(points)
    }

    /// For each point, how many other points are in its range.
    pub fn count(&self, settle: impl Fn(usize, usize) -> bool + Sync) -> Vec<u32> {
        let mut found = Vec::new();
        let count = |probe| {
            self.find(probe, &settle, &mut found);
            found.len() as u32
        };
        (0..self.0.lat.len()).map(count).collect()
    }

    /// Replaces `found` with the other points in range of `probe`, in ascending order.
    pub fn find(&self, probe: usize, settle: impl Fn(usize, usize) -> bool, found: &mut Vec<u32>) {
        let Points { lat, lon, probe_reach, target_reach } = self.0;
        let plays = |i: usize, reach: &[f64]| geo::on_globe(lat[i], lon[i]) && !reach[i].is_nan();
        found.clear();
        if plays(probe, probe_reach) {
            let targets = (0..lat.len()).filter(|&j| j != probe && plays(j, target_reach) && settle(probe, j));
            found.extend(targets.map(|j| j as u32));
        }
    }
}

/// An index that changes point by point.
#[derive(Clone)]
pub struct MovingGrid<T>(Vec<([f64; 3], T)>);

impl<T> Default for MovingGrid<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> MovingGrid<T> {
    pub fn insert(&mut self, lat: f64, lon: f64, reach: f64, item: T) {
        if geo::on_globe(lat, lon) && !reach.is_nan() {
            self.0.push(([lat, lon, reach], item));
        }
    }

    pub fn remove(&mut self, lat: f64, lon: f64, reach: f64, is_item: impl Fn(&T) -> bool) {
        if let Some(at) = self.0.iter().position(|(place, item)| *place == [lat, lon, reach] && is_item(item)) {
            self.0.swap_remove(at);
        }
    }

    /// Calls `visit` on a tight superset of the items in range, until it returns true.
    pub fn any(&self, lat: f64, lon: f64, reach: f64, mut visit: impl FnMut(&T) -> bool) -> bool {
        let near = |[a, b, c]: [f64; 3]| geo::distance(lat, lon, a, b) <= reach + c + 1e-3;
        geo::on_globe(lat, lon) && self.0.iter().any(|(place, item)| near(*place) && visit(item))
    }
}
