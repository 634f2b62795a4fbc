//! One node's way, thinned evenly to a limit however long it is.

use serde::Serialize;
use throng_model::Time;
use utoipa::ToSchema;

#[derive(Serialize, ToSchema)]
pub struct Track {
    /// How many of its reports are stored in the range.
    total: u64,
    /// The first of each so many reports is listed, and the very last. With 1, all are.
    every: u64,
    /// Each is a time, a latitude and a longitude, oldest first.
    #[schema(value_type = Vec<[f64; 3]>)]
    points: Vec<Point>,
    /// The parts of the store that could not be read.
    pub missing: Vec<String>,
    #[serde(skip)]
    limit: usize,
}

type Point = (Time, f64, f64);

impl Track {
    /// `limit` is 2 at least.
    pub fn new(limit: usize) -> Self {
        Track { total: 0, every: 1, points: Vec::new(), missing: Vec::new(), limit }
    }

    pub fn add(&mut self, point: Point) {
        let last = self.points.pop();
        self.points.extend(last.filter(|_| (self.total - 1).is_multiple_of(self.every)));
        if self.points.len() >= self.limit {
            (self.points, self.every) = (self.points.iter().copied().step_by(2).collect(), self.every * 2);
        }
        self.points.push(point);
        self.total += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_lists_what_it_says_and_thins_no_more_than_it_must() {
        for (total, limit) in (0..70).flat_map(|total| (2..20).map(move |limit| (total, limit))) {
            let mut track = Track::new(limit);
            (0..total).for_each(|at| track.add((at, 1.0, 2.0)));
            let listed = |every| Vec::from_iter((0..total).filter(|&at| at % every == 0 || at == total - 1));
            let every = (0..).map(|power| 1 << power).find(|&every| listed(every).len() <= limit).unwrap();
            assert_eq!((track.total, track.every), (total as u64, every as u64));
            assert_eq!(Vec::from_iter(track.points.iter().map(|point| point.0)), listed(every));
        }
    }
}
