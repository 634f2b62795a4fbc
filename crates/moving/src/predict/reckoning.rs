//! Dead reckoning: the user goes straight on, or turns once on the way.

use std::collections::VecDeque;

use super::plane::{Plane, Point};
use super::{Fix, Guess, Pace};
use crate::Place;

#[derive(Default)]
pub(super) struct Track {
    fixes: VecDeque<Fix>,
    /// Where the heading was last taken. It outlasts the fixes, for a user who creeps or waits at a light.
    mark: Option<Fix>,
    /// The heading is from here to the mark.
    behind: Option<Place>,
    pace: Pace,
}

/// One way that the user may take, as far as a switch.
#[derive(Clone, Copy)]
struct Path {
    end: Point,
    heading: Point,
    way: f64,
    probability: f64,
}

impl Track {
    pub fn observe(&mut self, fix: Fix) {
        let follows = |last: &Fix| last.at < fix.at && speed(last, &fix) <= MAX_SPEED;
        if !self.fixes.back().is_some_and(follows) {
            *self = Track { mark: Some(fix), ..Track::default() };
        }
        if self.fixes.len() == FIXES {
            self.fixes.pop_front();
        }
        // The newest that is far enough, so that a turn shows as soon as it stands out from the noise.
        let mut earlier = self.fixes.iter().rev().chain(&self.mark).map(|fix| fix.place);
        if let Some(behind) = earlier.find(|place| place.distance(fix.place) >= BASELINE) {
            (self.behind, self.mark) = (Some(behind), Some(fix));
        }
        if !self.fixes.is_empty() {
            // Too high a speed only starts graphs early, but too low a one starts them late.
            let speed = self.fixes.iter().map(|earlier| speed(earlier, &fix)).fold(0.0, f64::max);
            // The median, as one pause says nothing of when the next fix comes.
            let later = self.fixes.iter().skip(1).chain([&fix]);
            let mut gaps = Vec::from_iter(self.fixes.iter().zip(later).map(|(from, to)| to.at - from.at));
            gaps.sort_unstable();
            self.pace = Pace { speed, period: gaps[(gaps.len() - 1) / 2] };
        }
        self.fixes.push_back(fix);
    }

    pub fn pace(&self) -> Pace {
        self.pace
    }

    pub fn is_parked(&self) -> bool {
        self.fixes.back().zip(self.mark).is_some_and(|(latest, mark)| latest.at - mark.at > PARKED)
    }

    /// Nothing until the user has moved.
    pub fn predict(&self, anchor: Place, sensitivity: f64, steps: usize) -> Vec<Vec<Guess>> {
        let (Some(latest), Some(mark), Some(behind)) = (self.fixes.back(), self.mark, self.behind) else {
            return Vec::new();
        };
        let plane = Plane::around(latest.place);
        let heading = (plane.point(mark.place) - plane.point(behind)).unit();
        let start = Path { end: Point::default(), heading, way: 0.0, probability: 1.0 };
        let mut paths: Vec<_> = self.fan(start, plane.point(anchor), sensitivity).collect();
        let guess = |path: &Path| Guess { place: plane.place(path.end), probability: path.probability, way: path.way };
        let predict = |step| {
            if step > 0 {
                paths = paths.iter().take(BRANCHES).flat_map(|path| self.fan(*path, path.end, sensitivity)).collect();
            }
            paths.sort_by(|a, b| b.probability.total_cmp(&a.probability));
            paths.truncate(GUESSES);
            paths.iter().map(guess).collect()
        };
        (0..steps).map(predict).collect()
    }

    /// The ways on from a path's end, out of a circle.
    fn fan(&self, from: Path, centre: Point, radius: f64) -> impl Iterator<Item = Path> {
        let straight = from.end.way_out(from.heading, centre, radius);
        // Those who go fast turn seldom.
        let turning = 1.0 - (-straight / BLOCK.max(self.pace.speed * TURN_SECONDS).max(2.0 * radius)).exp();
        let pace = self.pace;
        let path = move |before: f64, degrees: f64, probability: f64| {
            let (corner, heading) = (from.end + from.heading * before, from.heading.turned(degrees));
            let after = corner.way_out(heading, centre, radius);
            let after = after + pace.overshoot(before + after);
            let (way, probability) = (from.way + before + after, from.probability * probability);
            Path { end: corner + heading * after, heading, way, probability }
        };
        let turns = TURNS.iter().map(move |(at, degrees, share)| path(straight * at, *degrees, turning * share));
        [path(0.0, 0.0, 1.0 - turning)].into_iter().chain(turns)
    }
}

fn speed(from: &Fix, to: &Fix) -> f64 {
    from.place.distance(to.place) * 1e3 / (to.at - from.at) as f64
}

const FIXES: usize = 10;

/// In metres a second. What is faster than an airliner is a jump, and the fixes before it say nothing.
const MAX_SPEED: f64 = 400.0;

/// The metres over which a heading is taken: more than a receiver at rest wanders.
const BASELINE: f64 = 15.0;

/// After this long in one place, which is longer than a red light, nothing is prepared.
const PARKED: i64 = 180_000;

/// A user is taken to turn once in this many metres, or seconds if that is further.
const BLOCK: f64 = 300.0;
const TURN_SECONDS: f64 = 25.0;

/// After what share of the straight way, by how many degrees, and what share of all turns that is.
const TURNS: [(f64, f64, f64); 9] = [
    (0.5, 90.0, 0.18),
    (0.5, -90.0, 0.18),
    (0.1, 90.0, 0.14),
    (0.1, -90.0, 0.14),
    (0.3, 40.0, 0.13),
    (0.3, -40.0, 0.13),
    (0.1, 135.0, 0.03),
    (0.1, -135.0, 0.03),
    (0.1, 180.0, 0.04),
];

/// Only the likeliest paths of a step go on, and only the likeliest places are given, or they would grow tenfold a step.
const BRANCHES: usize = 3;
const GUESSES: usize = 12;
