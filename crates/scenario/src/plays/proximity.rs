use rand::seq::SliceRandom;
use serde_json::{Value, json};

use crate::path::Path;
use crate::plane::{Offset, ahead, gap};
use crate::stage::{Receiver, Stage};

/// What two boats do, in a patch of water of their own.
#[derive(Clone, Copy)]
enum Scene {
    /// One comes alongside the other, which lies at anchor, and leaves again.
    Visit,
    /// They join, go on side by side, and split.
    Escort,
    /// One stops short of the other.
    Aloof,
    /// One passes the other closely without stopping.
    Pass,
    /// They hold their courses for one point, until one turns away at the last moment.
    Collision,
    /// Their courses cross, but one is there much later.
    Astern,
    /// They pass on opposite courses, well apart.
    Abeam,
}

/// The time and the place at which a scene peaks, and the heading of its first boat.
struct Spot {
    time: f64,
    place: Offset,
    heading: f64,
}

pub fn play(stage: &mut Stage) {
    stage.tell("Boats meet, travel together and part, and some nearly collide. Others pass close by, or well clear");
    use Scene::*;
    let mut scenes = [Visit, Escort, Aloof, Pass, Collision, Collision, Astern, Abeam].repeat(4);
    scenes.shuffle(&mut stage.random);
    for (number, scene) in scenes.into_iter().enumerate() {
        let (round, patch) = (number / 16, number % 16);
        let place = (PATCH * ((patch % 4) as f64 - 1.5), PATCH * ((patch / 4) as f64 - 1.5));
        let time = round as f64 * 480.0 + stage.between(APPROACH, 150.0);
        let spot = Spot { time, place, heading: stage.between(0.0, 360.0) };
        let ids = ["a", "b"].map(|letter| format!("boat-{number}{letter}"));
        let paths = act(stage, scene, &spot, json!({"id": ids[0], "other": ids[1]}));
        for (id, path) in ids.into_iter().zip(paths) {
            let period = stage.between(2.0, 5.0);
            stage.report(Receiver::new(id, period, time - APPROACH..path.end().0), |time| path.at(time));
        }
    }
    // Ferries ply the channels between the patches.
    for (number, east) in [-PATCH, 0.0, PATCH].into_iter().enumerate() {
        let path = Path::from(0.0, (east, -2.0 * PATCH)).go((east, 2.0 * PATCH), stage.between(5.0, 7.0));
        stage.report(Receiver::new(format!("ferry-{number}"), 5.0, 0.0..path.end().0), |time| path.at(time));
    }
}

fn act(stage: &mut Stage, scene: Scene, spot: &Spot, pair: Value) -> [Path; 2] {
    let Spot { time, place, heading } = *spot;
    let (speed, other_speed) = (stage.between(4.0, 6.0), stage.between(4.0, 6.0));
    let (across, stay) = (heading + stage.between(60.0, 180.0), stage.between(60.0, 120.0));
    let beside = |metres| ahead(place, heading + 90.0, metres);
    let arrive = |place, heading, speed: f64| {
        Path::from(time - APPROACH, ahead(place, heading, -speed * APPROACH)).reach(place, time)
    };
    let anchored = || Path::from(time, place).stay(stay + APPROACH);
    let call = |place| onward(arrive(place, heading, speed).stay(stay), heading + 90.0, speed, APPROACH);
    let through = |place, heading, speed| onward(arrive(place, heading, speed), heading, speed, 40.0);
    let paths = match scene {
        Scene::Visit => [anchored(), call(beside(stage.between(3.0, 12.0)))],
        Scene::Aloof => [anchored(), call(beside(stage.between(45.0, 70.0)))],
        Scene::Pass => [anchored(), through(beside(stage.between(5.0, 20.0)), heading, speed)],
        Scene::Escort => [(place, -1.0), (beside(10.0), 1.0)].map(|(place, side)| {
            let together = onward(arrive(place, heading - side * 8.0, 3.0), heading, 3.0, stay / 2.0);
            onward(together, heading + side * 60.0, 3.0, APPROACH)
        }),
        Scene::Collision => {
            stage.plant("CollisionCourse", time - 35.0..time - 10.0, pair.clone());
            let held = arrive(beside(stage.between(-5.0, 5.0)), across, other_speed);
            let short = Path::from(time - APPROACH, held.at(time - APPROACH)).reach(held.at(time - 6.0), time - 6.0);
            let turned = onward(short, heading + 200.0, other_speed, 40.0);
            [through(place, heading, speed), turned]
        }
        Scene::Astern => {
            let short = ahead(place, heading + 90.0, -stage.between(130.0, 170.0));
            [through(place, heading, speed), through(short, heading + 90.0, other_speed)]
        }
        Scene::Abeam => {
            [through(place, heading, speed), through(beside(stage.between(70.0, 110.0)), heading + 180.0, other_speed)]
        }
    };
    if matches!(scene, Scene::Visit | Scene::Escort) {
        // Noise leaves it open when exactly they are within 25 m, and beyond 60 m.
        let apart = |time| gap(paths[0].at(time), paths[1].at(time));
        let first = |from: f64, holds: &dyn Fn(f64) -> bool| {
            (0..).map(|second| from + f64::from(second)).find(|&time| holds(apart(time))).expect("they meet and part")
        };
        let [near, close] = [40.0, 13.0].map(|metres| first(time - APPROACH, &|apart| apart < metres));
        let [leaving, gone] = [45.0, 75.0].map(|metres| first(time, &|apart| apart > metres));
        stage.plant("NodesMet", near + 20.0..close + 45.0, pair.clone());
        stage.plant("NodesParted", leaving + 15.0..gone + 30.0, pair);
    }
    paths
}

fn onward(path: Path, heading: f64, speed: f64, seconds: f64) -> Path {
    let to = ahead(path.end().1, heading, speed * seconds);
    path.go(to, speed)
}

/// The side of a scene's patch, in metres.
const PATCH: f64 = 1_400.0;

/// The seconds for which boats are seen before their scene peaks, and after they have turned to leave.
const APPROACH: f64 = 70.0;
