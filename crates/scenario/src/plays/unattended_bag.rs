//! Travellers come from a concourse to the benches along the walls of a hall, each with a bag.

use rand::seq::SliceRandom;
use serde_json::json;

use crate::cameras::{BAG, Cameras, PERSON};
use crate::floor::Floor;
use crate::path::Path;
use crate::plane::{Offset, ahead};
use crate::stage::Stage;

pub fn play(stage: &mut Stage) {
    stage.tell(
        "Travellers leave bags at the benches of a hall. Some stay, come back soon or leave a friend; some do not.",
    );
    let mut floor = Floor::default();
    floor.area("hall", (0.0, 0.0), HALL);
    floor.area("concourse", (0.0, MIDDLE - 10.0), (HALL.0, MIDDLE + 10.0));
    let cameras = Cameras::grid(stage, &mut floor, HALL, 30, 2.0);

    let mut plots = [Plot::Abandons, Plot::AbandonsWhereOthersPass].repeat(3);
    plots.extend([Plot::Paces, Plot::ComesBack, Plot::LeavesAFriend].repeat(2));
    plots[1..].shuffle(&mut stage.random);
    for (number, plot) in plots.into_iter().enumerate() {
        let bench = (20.0 + 40.0 * (number / 2) as f64, if number % 2 == 0 { 8.0 } else { HALL.1 - 8.0 });
        floor.area(&format!("bench {}", number + 1), (bench.0 - 3.0, bench.1 - 1.0), (bench.0 + 3.0, bench.1 + 1.0));
        let start = 35.0 * number as f64 + stage.between(0.0, 10.0);
        visit(stage, &cameras, number + 1, plot, bench, start);
    }
    floor.lay(stage);

    for number in 0..6 {
        let (start, y) = (80.0 * f64::from(number), MIDDLE + stage.between(-10.0, 10.0));
        let way = Path::from(start, (0.0, y)).go((HALL.0, y), stage.between(1.2, 1.8));
        cameras.watch(stage, PERSON, &format!("walker-{}", number + 1), start..way.end().0, |time| way.at(time));
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Plot {
    Abandons,
    /// Someone brushes past the bag after it is due, which makes no second episode.
    AbandonsWhereOthersPass,
    Paces,
    ComesBack,
    LeavesAFriend,
}

fn visit(stage: &mut Stage, cameras: &Cameras, number: usize, plot: Plot, bench: Offset, start: f64) {
    let (door, bag_id) = ((bench.0, MIDDLE), format!("bag-{number}"));
    let beside = |stage: &mut Stage, most: f64| ahead(bench, stage.between(0.0, 360.0), stage.between(0.5, most));
    let arrives = |at: f64, place: Offset| Path::from(at, door).go(place, WALK);
    let show = |stage: &mut Stage, role: &str, from: f64, way: Path| {
        cameras.watch(stage, PERSON, &format!("{role}-{number}"), from..way.end().0, |time| way.at(time));
    };
    let mut owner = arrives(start, beside(stage, 2.0)).stay(stage.between(10.0, 30.0));
    let left = owner.end().0;
    let fetched = match plot {
        Plot::Abandons | Plot::AbandonsWhereOthersPass => {
            stage.plant("UnattendedBag", left + ALONE..left + ALONE + CLEARLY_AWAY / WALK + 4.0, json!({"id": bag_id}));
            let mut alone_until = left + stage.between(80.0, 100.0);
            if plot == Plot::AbandonsWhereOthersPass {
                let passer = arrives(alone_until, beside(stage, 3.0)).go(door, WALK);
                let passed = passer.end().0;
                show(stage, "passer", alone_until, passer);
                alone_until = passed + ALONE;
            }
            let guard = arrives(alone_until, bench);
            show(stage, "guard", alone_until, guard.clone().go(door, WALK));
            guard.end().0
        }
        Plot::Paces => {
            for _ in 0..6 {
                owner = owner.go(beside(stage, 5.0), WALK).stay(stage.between(10.0, 25.0));
            }
            owner.end().0
        }
        Plot::ComesBack => {
            owner = owner.go(door, WALK).stay(stage.between(0.0, 5.0)).go(beside(stage, 2.0), WALK).stay(30.0);
            owner.end().0
        }
        Plot::LeavesAFriend => {
            let friend = arrives(start, beside(stage, 3.0)).stay(stage.between(130.0, 170.0));
            show(stage, "friend", start, friend.clone().go(door, WALK));
            friend.end().0
        }
    };
    show(stage, "owner", start, owner.go(door, WALK));
    let bag = arrives(start, bench).reach(bench, fetched).go(door, WALK);
    cameras.watch(stage, BAG, &bag_id, start..bag.end().0, |time| bag.at(time));
}

const HALL: Offset = (240.0, 90.0);
const MIDDLE: f64 = HALL.1 / 2.0;
const WALK: f64 = 1.4;

/// The seconds for which a bag must be alone.
const ALONE: f64 = 60.0;

/// At so many metres, nobody would say that an owner is still with their bag.
const CLEARLY_AWAY: f64 = 18.0;
