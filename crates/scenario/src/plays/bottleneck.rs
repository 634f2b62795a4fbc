use std::ops::Range;

use serde_json::json;

use crate::plane::ahead;
use crate::road::{Drive, Road, entries};
use crate::stage::{Receiver, Stage};

pub fn play(stage: &mut Stage) {
    stage.tell("Traffic squeezes past two obstructions. A long jam, a car park and a traffic light are no bottlenecks");
    let north = stage.between(0.0, 360.0);
    let road = |name, turn: f64| Road::straight(name, ahead((0.0, 0.0), north + turn, 300.0), north + turn, LENGTH);
    obstruction(stage, &road("first", 0.0), 40.0);
    let later = stage.between(200.0, 300.0);
    obstruction(stage, &road("second", 144.0), later);
    traffic_light(stage, &road("light", 72.0));

    // Fast vehicles pull away from a bus stop, with slow ones all along the other carriageway.
    let jam = road("jam", 216.0);
    let crawl = stage.between(2.0, 3.0);
    traffic(stage, &jam, -400.0..120.0, 8.0, |time, _| crawl * (1.0 + 0.6 * (time / 15.0).sin()));
    bus_stop(stage, &Road::straight("opposite", jam.place(LENGTH, -15.0), north + 36.0, LENGTH));

    // The same, just past a full car park.
    let street = road("street", 288.0);
    bus_stop(stage, &street);
    for number in 0..25 {
        let place = street.place(SPOT - stage.between(30.0, 120.0), stage.between(8.0, 30.0));
        stage.report(Receiver::new(format!("parked-{number}"), PERIOD, 0.0..400.0), |_| place);
    }
}

/// The road is shut for a while, and then lets vehicles by at a crawl until it is cleared.
fn obstruction(stage: &mut Stage, road: &Road, shut: f64) {
    let (opened, crawl) = (shut + stage.between(45.0, 60.0), stage.between(1.5, 2.5));
    let cleared = opened + stage.between(150.0, 200.0);
    let limit = |time, along| match (SPOT - 30.0..SPOT).contains(&along) {
        true if (shut..opened).contains(&time) => 0.0,
        true if (opened..cleared).contains(&time) => crawl,
        _ => f64::INFINITY,
    };
    traffic(stage, road, shut - 50.0..cleared, 3.8, limit);
    let place = road.place(SPOT, 0.0);
    stage.plant_near("BottleneckFormed", opened + 60.0..opened + 120.0, json!({}), place, 60.0);
    stage.plant_near("BottleneckEnded", cleared + 110.0..cleared + 165.0, json!({}), place, 150.0);
}

/// A queue builds up at each red, and is gone by the next.
fn traffic_light(stage: &mut Stage, road: &Road) {
    let cycle = stage.between(85.0, 105.0);
    let is_red = |time: f64, along| time.rem_euclid(cycle) < cycle / 2.0 && (SPOT - 30.0..SPOT).contains(&along);
    traffic(stage, road, 0.0..300.0, 4.0, |time, along| if is_red(time, along) { 0.0 } else { f64::INFINITY });
}

fn bus_stop(stage: &mut Stage, road: &Road) {
    let limit = |_, along| if (SPOT - 30.0..SPOT).contains(&along) { 1.5 } else { f64::INFINITY };
    traffic(stage, road, 0.0..300.0, 18.0, limit);
}

/// Each vehicle keeps to the limit of its time and place, and its distance from the one before.
fn traffic(stage: &mut Stage, road: &Road, during: Range<f64>, headway: f64, limit: impl Fn(f64, f64) -> f64) {
    let mut leader: Option<Drive> = None;
    for (number, entry) in entries(stage, during, headway).into_iter().enumerate() {
        let cruise = stage.between(13.0, 17.0);
        let drive = road.drive(entry, 8.0, |time, along| {
            let ahead = leader.as_ref().and_then(|leader| leader.along(time)).unwrap_or(f64::INFINITY);
            let room = (ahead - along - SPACING).max(0.0);
            cruise.min(limit(time, along)).min(room / REACTION).min(2.0 * room.sqrt())
        });
        road.report(stage, number, PERIOD, &drive, |_| 0.0);
        leader = Some(drive);
    }
}

const LENGTH: f64 = 1_000.0;

/// Where on each road its scene is.
const SPOT: f64 = 600.0;

const PERIOD: f64 = 5.0;

/// The metres from one standing vehicle to the next, and the seconds that a driver keeps beyond that.
const SPACING: f64 = 7.0;
const REACTION: f64 = 1.2;
