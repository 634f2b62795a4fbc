//! Nodes that keep their places around a point that moves.

use std::ops::Range;

use rand::RngExt;
use serde_json::json;

use crate::path::Path;
use crate::plane::{Offset, ahead, within};
use crate::stage::{Receiver, Stage};

#[derive(Clone)]
pub struct Party(pub Vec<(String, Offset)>);

impl Party {
    /// `place` gives the offset of each, from its number.
    pub fn new(stage: &mut Stage, name: &str, size: Range<usize>, place: impl Fn(&mut Stage, f64) -> Offset) -> Self {
        let size = stage.random.random_range(size);
        Party((0..size).map(|number| (format!("{name}-{number:02}"), place(stage, number as f64))).collect())
    }

    pub fn in_disc(stage: &mut Stage, name: &str, size: Range<usize>, radius: f64) -> Self {
        Party::new(stage, name, size, |stage, _| {
            ahead((0.0, 0.0), stage.between(0.0, 360.0), radius * stage.between(0.0, 1.0).sqrt())
        })
    }

    pub fn and(&self, other: &Party) -> Party {
        Party([&self.0[..], &other.0].concat())
    }

    /// Has each node report until `end`. `spread` multiplies their offsets, by the time.
    pub fn follow(&self, stage: &mut Stage, end: f64, centre: &Path, spread: impl Fn(f64) -> f64) {
        for (id, offset) in &self.0 {
            let period = stage.between(PERIODS.start, PERIODS.end);
            stage.report(Receiver::new(id, period, 0.0..end), |time| {
                let (at, spread) = (centre.at(time), spread(time));
                (at.0 + offset.0 * spread, at.1 + offset.1 * spread)
            });
        }
    }

    /// Each node rides in from afar to be in place at `stay.start`, and rides off its own way at `stay.end`.
    pub fn gather(&self, stage: &mut Stage, end: f64, centre: &Path, stay: Range<f64>) {
        for (id, offset) in &self.0 {
            let place = |time: f64| (centre.at(time).0 + offset.0, centre.at(time).1 + offset.1);
            let outward = offset.0.atan2(offset.1).to_degrees();
            let [coming, going] = [(); 2].map(|()| (outward + stage.between(-90.0, 90.0), stage.between(4.0, 10.0)));
            let period = stage.between(PERIODS.start, PERIODS.end);
            let during = (stay.start - AWAY).max(0.0)..(stay.end + AWAY).min(end);
            stage.report(Receiver::new(id, period, during), |time| {
                let there = time.clamp(stay.start, stay.end);
                let (heading, speed) = if time < there { coming } else { going };
                ahead(place(there), heading, speed * (time - there).abs())
            });
        }
    }

    /// An episode whose `members` are these.
    pub fn plant(&self, stage: &mut Stage, kind: &str, due: Range<f64>) {
        stage.plant(kind, due, json!({"members": Vec::from_iter(self.0.iter().map(|(id, _)| id))}));
    }
}

/// Nodes that each go from one random place to the next, in a square around the origin.
pub fn strangers(stage: &mut Stage, count: usize, side: f64, speeds: Range<f64>, end: f64) {
    for number in 0..count {
        let mut path = Path::from(0.0, within(side, &mut stage.random));
        while path.end().0 < end {
            path = path.go(within(side, &mut stage.random), stage.between(speeds.start, speeds.end));
        }
        Party(vec![(format!("stranger-{number:02}"), (0.0, 0.0))]).follow(stage, end, &path, |_| 1.0);
    }
}

/// A factor that is 1 until a time, and then grows by so much each second.
pub fn widening(from: f64, rate: f64) -> impl Fn(f64) -> f64 {
    move |time| 1.0 + (time - from).max(0.0) * rate
}

/// In seconds.
const PERIODS: Range<f64> = 4.0..9.0;

/// For how many seconds a node reports on its way in, and on its way out.
const AWAY: f64 = 70.0;
