//! Roads, and vehicles that drive along them.

use std::f64::consts::PI;
use std::ops::Range;

use crate::path::Path;
use crate::plane::{Offset, ahead, gap};
use crate::stage::{Receiver, Stage};

/// One direction of a road. Places on it are metres along it, and metres to the right of it.
pub struct Road {
    pub name: String,
    pub length: f64,
    /// Its times stand for metres.
    line: Path,
}

/// How far along its road a vehicle is, at each `STEP` from its entry.
pub struct Drive {
    entry: f64,
    metres: Vec<f64>,
}

impl Road {
    pub fn straight(name: impl Into<String>, start: Offset, heading: f64, length: f64) -> Self {
        Road::winding(name, start, length, |_| heading)
    }

    /// With a heading for each place along it.
    pub fn winding(name: impl Into<String>, start: Offset, length: f64, heading: impl Fn(f64) -> f64) -> Self {
        let line = (0..length as u32).map(f64::from).fold(Path::from(0.0, start), |line, along| {
            let next = ahead(line.end().1, heading(along), 1.0);
            line.reach(next, along + 1.0)
        });
        Road { name: name.into(), length, line }
    }

    pub fn place(&self, along: f64, right: f64) -> Offset {
        let (from, (east, north), to) = (self.line.at(along - 1.0), self.line.at(along), self.line.at(along + 1.0));
        let scale = right / gap(from, to);
        (east + (to.1 - from.1) * scale, north - (to.0 - from.0) * scale)
    }

    /// From end to end. The driver has a speed in mind for each time and place, and brakes for it at this rate, in m/s².
    pub fn drive(&self, entry: f64, braking: f64, wish: impl Fn(f64, f64) -> f64) -> Drive {
        let (mut time, mut along, mut speed) = (entry, 0.0, wish(entry, 0.0));
        let mut metres = Vec::new();
        while along < self.length {
            metres.push(along);
            speed = wish(time, along).clamp(speed - braking * STEP, speed + ACCELERATION * STEP);
            (time, along) = (time + STEP, along + speed * STEP);
        }
        Drive { entry, metres }
    }

    /// Has a vehicle report its drive, from the start of the play on. It is so far to the right at each time.
    pub fn report(&self, stage: &mut Stage, number: usize, period: f64, drive: &Drive, right: impl Fn(f64) -> f64) {
        let during = (drive.entry + 1.0).max(0.0)..drive.passes(self.length);
        let receiver = Receiver::new(format!("{}-{number}", self.name), period, during);
        stage.report(receiver, |time| self.place(drive.along(time).unwrap_or(self.length), right(time)));
    }
}

impl Drive {
    /// None once it has left the road.
    pub fn along(&self, time: f64) -> Option<f64> {
        let steps = ((time - self.entry) / STEP).max(0.0);
        let (from, to) = (self.metres.get(steps as usize)?, self.metres.get(steps as usize + 1)?);
        Some(from + (to - from) * steps.fract())
    }

    /// The time at which it comes to a place.
    pub fn passes(&self, along: f64) -> f64 {
        self.entry + (self.metres.partition_point(|&metres| metres < along) as f64 - 1.0) * STEP
    }
}

/// How much of a move to the side is done, from 0 to 1, if it starts then and takes so long.
pub fn steered(time: f64, start: f64, seconds: f64) -> f64 {
    (1.0 - (((time - start) / seconds).clamp(0.0, 1.0) * PI).cos()) / 2.0
}

/// Times of entry within a span, with gaps of up to half more or less than the mean.
pub fn entries(stage: &mut Stage, during: Range<f64>, headway: f64) -> Vec<f64> {
    let next = |time: &f64| Some(time + headway * stage.between(0.5, 1.5));
    std::iter::successors(Some(during.start), next).take_while(|&time| time < during.end).collect()
}

/// In metres.
pub const LANE: f64 = 3.5;

/// In seconds.
const STEP: f64 = 0.25;

/// In m/s².
const ACCELERATION: f64 = 2.0;
