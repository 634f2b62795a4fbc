use rand::seq::SliceRandom;
use serde_json::json;

use crate::path::Path;
use crate::plane::{Offset, ahead};
use crate::stage::{Receiver, Stage, position};

pub fn play(stage: &mut Stage) {
    stage.tell("Crowds gather at stops until a bus takes them, while people walk by, ride by, or sit in a cafe nearby");
    let mut scenes: [fn(&mut Stage, &mut Site); 8] =
        [crowd, crowd, two_crowds, full_bus, both_sides, passing, cafe, layover];
    scenes.shuffle(&mut stage.random);
    let street = stage.between(0.0, 360.0);
    let mut stops = String::from("stop_id,stop_name,stop_lat,stop_lon,location_type\n");
    for (number, scene) in scenes.into_iter().enumerate() {
        let place = ahead((0.0, 0.0), street, 250.0 * number as f64 - 900.0);
        let mut site = Site { stop: format!("{number}a"), place, street, nodes: 0 };
        // The stop, the one across the street, and the station that they belong to.
        for (side, metres, kind) in [("a", 0.0, 0), ("b", WIDTH, 0), ("", -3.0, 1)] {
            let (lat, lon) = position(site.across(metres));
            stops += &format!("{number}{side},Avenue {number}{side},{lat},{lon},{kind}\n");
        }
        scene(stage, &mut site);
    }
    stage.file("tables/gtfs/stops.txt", stops);
}

fn crowd(stage: &mut Stage, site: &mut Site) {
    let bus = stage.between(450.0, 800.0);
    site.gather(stage, 0.0, bus, bus);
}

fn two_crowds(stage: &mut Stage, site: &mut Site) {
    site.gather(stage, 0.0, 420.0, 420.0);
    site.gather(stage, 500.0, 950.0, 950.0);
}

/// The first bus has room for only a few, so the crowd goes on.
fn full_bus(stage: &mut Stage, site: &mut Site) {
    let second = stage.between(700.0, 900.0);
    site.gather(stage, 0.0, 450.0, second);
}

/// Together they would be a crowd.
fn both_sides(stage: &mut Stage, site: &mut Site) {
    for number in 0..12 {
        let arrives = stage.between(60.0, 200.0);
        site.wait(stage, site.across(WIDTH * f64::from(number % 2)), arrives, 700.0);
    }
}

/// A school class walks by, and a full bus halts.
fn passing(stage: &mut Stage, site: &mut Site) {
    for number in 0..36 {
        let (start, reach, speed, halt) =
            if number < 18 { (stage.between(0.0, 30.0), 150.0, WALK, 0.0) } else { (400.0, 600.0, RIDE, 45.0) };
        let path = Path::from(start, ahead(site.place, site.street, -reach)).go(site.place, speed).stay(halt);
        site.report(stage, start, path.go(ahead(site.place, site.street, reach), speed), None);
    }
}

fn cafe(stage: &mut Stage, site: &mut Site) {
    for _ in 0..15 {
        let table = ahead(site.across(-60.0), stage.between(0.0, 360.0), stage.between(0.0, 8.0));
        site.report(stage, 0.0, Path::from(0.0, table).stay(700.0), None);
    }
}

fn layover(stage: &mut Stage, site: &mut Site) {
    for _ in 0..12 {
        let bay = ahead(site.place, site.street, stage.between(-20.0, 20.0));
        site.report(stage, 0.0, Path::from(0.0, bay).stay(700.0), Some("7"));
    }
}

struct Site {
    stop: String,
    place: Offset,
    /// Its heading.
    street: f64,
    nodes: usize,
}

impl Site {
    fn across(&self, metres: f64) -> Offset {
        ahead(self.place, self.street + 90.0, metres)
    }

    /// People come for some minutes. A third of them get on the first bus, and the rest on the second.
    fn gather(&mut self, stage: &mut Stage, from: f64, first_bus: f64, second_bus: f64) {
        let size = stage.between(14.0, 21.0) as usize;
        let mut arrivals = Vec::from_iter((0..size).map(|_| from + stage.between(60.0, 240.0)));
        arrivals.sort_by(f64::total_cmp);
        for (number, &arrives) in arrivals.iter().enumerate() {
            self.wait(stage, self.place, arrives, if number < size / 3 { first_bus } else { second_bus });
        }
        // The tenth makes it a crowd, when it has waited for a minute and a half.
        stage.plant("StopCrowded", arrivals[9] + 50.0..arrivals[9] + 160.0, json!({"id": self.stop}));
        stage.plant("StopCleared", second_bus..second_bus + 60.0, json!({"id": self.stop}));
    }

    fn wait(&mut self, stage: &mut Stage, stop: Offset, arrives: f64, boards: f64) {
        let spot = ahead(stop, self.street, stage.between(-12.0, 12.0));
        let home = ahead(spot, stage.between(0.0, 360.0), 60.0 * WALK);
        let path = Path::from(arrives - 60.0, home).go(spot, WALK).reach(spot, boards);
        self.report(stage, arrives - 60.0, path.go(ahead(spot, self.street, 600.0), RIDE), None);
    }

    fn report(&mut self, stage: &mut Stage, start: f64, path: Path, route: Option<&str>) {
        self.nodes += 1;
        let id = format!("{}-{}-{}", route.map_or("phone", |_| "bus"), self.stop, self.nodes);
        let receiver = Receiver::new(id, stage.between(8.0, 20.0), start..path.end().0);
        stage.report(Receiver { fields: json!({"route": route}), ..receiver }, |time| path.at(time));
    }
}

/// Metres between the stops on the two sides of the street.
const WIDTH: f64 = 22.0;

/// In metres a second.
const WALK: f64 = 1.3;
const RIDE: f64 = 9.0;
