//! Runs in a square, one after another, among people who stroll.

use rand::seq::SliceRandom;
use serde_json::json;

use crate::cameras::{Cameras, PERSON};
use crate::floor::Floor;
use crate::path::Path;
use crate::plane::{Offset, ahead};
use crate::stage::Stage;

pub fn play(stage: &mut Stage) {
    stage.tell("Guards chase runners across a square, where others jog, dash, cross or run apart.");
    let mut floor = Floor::default();
    floor.area("square", (0.0, 0.0), (SIDE, SIDE));
    let cameras = Cameras::grid(stage, &mut floor, (SIDE, SIDE), 40, 0.5);
    floor.lay(stage);

    let mut scenes = [&[chase as Scene; 6][..], &[jog, dash, cross, apart, alone].repeat(2)].concat();
    scenes[1..].shuffle(&mut stage.random);
    for (number, scene) in scenes.iter().enumerate() {
        let start = 8.0 + number as f64 * SCENE_SECONDS;
        let place = (stage.between(0.4, 0.6) * SIDE, stage.between(0.4, 0.6) * SIDE);
        let heading = stage.between(0.0, 360.0);
        let ids = ["a", "b"].map(|letter| format!("person-{}{letter}", number + 1));
        let cue = Cue { start, place: ahead(place, heading, -45.0), heading, ids };
        for (id, way) in cue.ids.iter().zip(scene(stage, &cue)) {
            cameras.watch(stage, PERSON, id, start - 4.0..way.end().0 + 4.0, |time| way.at(time));
        }
    }

    let end = scenes.len() as f64 * SCENE_SECONDS;
    for number in 1..=2 {
        let anywhere = |stage: &mut Stage| (stage.between(0.0, SIDE), stage.between(0.0, SIDE));
        let mut way = Path::from(0.0, anywhere(stage));
        while way.end().0 < end {
            way = way.go(anywhere(stage), stage.between(0.8, 1.8));
        }
        cameras.watch(stage, PERSON, &format!("stroller-{number}"), 0.0..end, |time| way.at(time));
    }
}

/// The ways of two people.
type Scene = fn(&mut Stage, &Cue) -> [Path; 2];

struct Cue {
    start: f64,
    place: Offset,
    heading: f64,
    ids: [String; 2],
}

impl Cue {
    /// A straight way, which starts so many metres to the right of the place.
    fn lane(&self, right: f64, speed: f64, seconds: f64) -> Path {
        let from = ahead(self.place, self.heading + 90.0, right);
        Path::from(self.start, from).go(ahead(from, self.heading, speed * seconds), speed)
    }
}

/// A guard sprints up to a runner, who swerves, and stays on their heels.
fn chase(stage: &mut Stage, cue: &Cue) -> [Path; 2] {
    let (speed, lag) = (run_speed(stage), stage.between(0.4, 1.0));
    let caught = cue.start + 5.0;
    let mut runner = cue.lane(0.0, speed, 6.0);
    let behind = ahead(cue.place, cue.heading, -stage.between(10.0, 20.0));
    let mut guard = Path::from(cue.start, behind).reach(runner.at(caught - lag), caught);
    for _ in 0..4 {
        let (time, corner) = runner.end();
        guard = guard.reach(corner, time + lag);
        let next = ahead(corner, cue.heading + stage.between(-50.0, 50.0), stage.between(12.0, 22.0));
        runner = runner.go(next, speed);
    }
    stage.plant(
        "Chase",
        cue.start + CHASE_SECONDS..caught + CHASE_SECONDS + 3.0,
        json!({"id": cue.ids[0], "other": cue.ids[1]}),
    );
    [guard.reach(runner.end().1, runner.end().0 + lag), runner]
}

/// Side by side, but too slowly.
fn jog(stage: &mut Stage, cue: &Cue) -> [Path; 2] {
    let speed = stage.between(2.5, 3.5);
    [0.0, 1.5].map(|right| cue.lane(right, speed, 25.0))
}

/// Side by side, but too briefly.
fn dash(stage: &mut Stage, cue: &Cue) -> [Path; 2] {
    let (speed, seconds) = (run_speed(stage), stage.between(2.0, 3.5));
    [0.0, 2.0].map(|right| {
        let way = cue.lane(right, speed, seconds);
        let onward = ahead(way.end().1, cue.heading, 20.0);
        way.go(onward, WALK)
    })
}

/// Two runners meet, at a right angle or more.
fn cross(stage: &mut Stage, cue: &Cue) -> [Path; 2] {
    let (speed, heading) = (run_speed(stage), cue.heading + stage.between(90.0, 270.0));
    let first = cue.lane(0.0, speed, 16.0);
    let [from, to] = [-8.0, 8.0].map(|seconds| ahead(first.at(cue.start + 8.0), heading, speed * seconds));
    [first, Path::from(cue.start, from).go(to, speed)]
}

/// The same way at the same speed, but too far apart.
fn apart(stage: &mut Stage, cue: &Cue) -> [Path; 2] {
    let speed = run_speed(stage);
    [0.0, stage.between(30.0, 45.0)].map(|right| cue.lane(right, speed, 16.0))
}

/// One runs, and the other walks after them.
fn alone(stage: &mut Stage, cue: &Cue) -> [Path; 2] {
    [cue.lane(0.0, run_speed(stage), 16.0), cue.lane(2.0, WALK, 16.0)]
}

fn run_speed(stage: &mut Stage) -> f64 {
    stage.between(5.5, 7.0)
}

const SIDE: f64 = 240.0;
const WALK: f64 = 1.4;

/// No two scenes overlap, so runners meet only where the plot says so.
const SCENE_SECONDS: f64 = 38.0;

/// How long a pursuit must last to be called a chase.
const CHASE_SECONDS: f64 = 5.0;
