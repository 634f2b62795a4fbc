use serde_json::json;

use crate::path::Path;
use crate::plane::{Offset, ahead};
use crate::stage::{Receiver, Stage};

pub fn play(stage: &mut Stage) {
    stage.tell("Buses catch each other up and leave gaps, among others that only meet, share a street or lay over");
    let turn = stage.between(0.0, 360.0);
    let [first, second, third, fourth] = [0.0, 90.0, 180.0, 270.0].map(|heading| street(stage, turn + heading));
    catch_up(stage, &first);
    turn_round(stage, &second);
    leave_gap(stage, &third);
    circle(stage, &fourth);
    // Lines that are frequent or rare, but even.
    for (route, stops, headway) in [("5", &second, 165.0), ("6", &third, 720.0)] {
        for number in 0..(1_500.0 / headway) as usize + 1 {
            let run = Run::new(stage, stops, number as f64 * headway);
            run.report(stage, route, number);
        }
    }
    for number in 10..14 {
        let bay = ahead((0.0, 0.0), turn + 45.0, stage.between(300.0, 330.0));
        let path = Path::from(stage.between(100.0, 200.0), bay).go(ahead(bay, turn, 150.0), 3.0);
        report(stage, "1", number, 0.0, &path.stay(900.0));
    }
}

/// A bus is held up until the next has come, which then stays behind it. One of another line shadows an earlier bus.
fn catch_up(stage: &mut Stage, stops: &[Offset]) {
    let mut runs = Vec::from_iter((0..6).map(|number| Run::new(stage, stops, 240.0 * f64::from(number))));
    let (held, stop) = (stage.between(1.0, 3.0) as usize, stage.between(1.0, 4.0) as usize);
    let wait = runs[held + 1].times[stop].0 - runs[held].times[stop].1;
    runs[held].hold(stop, wait);
    let following = runs[held].later(stage.between(12.0, 35.0));
    runs[held + 1].times[stop].1 = following.times[stop].1;
    runs[held + 1].times[stop + 1..].copy_from_slice(&following.times[stop + 1..]);
    plant_bunch(stage, "1", held, &runs[held + 1], stop, None);
    runs.iter().enumerate().for_each(|(number, run)| run.report(stage, "1", number));
    runs[0].later(15.0).report(stage, "7", 0);
}

/// Two buses set out together. They wait side by side at the terminus, and come back well apart, against the others.
fn turn_round(stage: &mut Stage, stops: &[Offset]) {
    let back = Vec::from_iter(stops.iter().rev().map(|&stop| ahead(stop, 0.0, 10.0)));
    let leader = Run::new(stage, stops, 0.0);
    let mut runs = vec![leader.later(0.0), leader.later(stage.between(12.0, 45.0))];
    runs.extend([400.0, 760.0].map(|start| Run::new(stage, stops, start)));
    for (number, run) in runs.iter().enumerate() {
        let home = Run::new(stage, &back, 600.0 + 330.0 * number as f64);
        if number == 1 {
            plant_bunch(stage, "2", 0, run, 0, Some(home.times[0].1));
        }
        report(stage, "2", number, run.times[0].0, &home.extend(run.path()));
    }
}

/// A bus leaves right behind the one before, and the next is long in coming.
fn leave_gap(stage: &mut Stage, stops: &[Offset]) {
    let mut runs = Vec::from([0.0, 240.0, 480.0].map(|start| Run::new(stage, stops, start)));
    runs.push(runs[2].later(stage.between(12.0, 35.0)));
    let start = 480.0 + stage.between(720.0, 840.0);
    runs.extend([start, start + 240.0].map(|start| Run::new(stage, stops, start)));
    plant_bunch(stage, "3", 2, &runs[3], 0, None);
    let fields = json!({"route": "3", "id": name("3", 4), "ahead": name("3", 3)});
    stage.plant("ServiceGap", runs[4].times[0].1..runs[4].times[3].0, fields);
    runs.iter().enumerate().for_each(|(number, run)| run.report(stage, "3", number));
}

/// Three buses go round a loop whose two sides are one street, evenly spaced.
fn circle(stage: &mut Stage, stops: &[Offset]) {
    let lap = stops[..6].iter().chain(stops[1..5].iter().rev());
    let run = Run::new(stage, &Vec::from_iter(lap.cycle().take(24).copied()), 0.0);
    for number in 0..3 {
        run.later(185.0 * number as f64).report(stage, "4", number);
    }
}

/// The bus after `leader` runs behind it from a stop on. If they are never seen apart, the bunch ends when it times out.
fn plant_bunch(stage: &mut Stage, route: &str, leader: usize, follower: &Run, stop: usize, parted: Option<f64>) {
    let fields = json!({"route": route, "buses": [name(route, leader), name(route, leader + 1)]});
    stage.plant("BunchFormed", follower.times[stop + 1].1..follower.times[stop + 3].1 + 20.0, fields.clone());
    let timeout = follower.times[STOPS - 1].0 + 600.0;
    let due = parted.map_or(timeout - 60.0..timeout + 40.0, |parted| parted..parted + 90.0);
    stage.plant("BunchEnded", due, fields);
}

/// One bus's way along some stops, with the times at which it reaches and leaves each.
struct Run {
    stops: Vec<Offset>,
    times: Vec<(f64, f64)>,
}

impl Run {
    fn new(stage: &mut Stage, stops: &[Offset], start: f64) -> Run {
        let mut now = start;
        let mut call = || {
            let (arrives, leaves) = (now, now + stage.between(10.0, 22.0));
            now = leaves + SPACING / stage.between(8.0, 9.5);
            (arrives, leaves)
        };
        Run { stops: stops.to_vec(), times: stops.iter().map(|_| call()).collect() }
    }

    fn later(&self, lag: f64) -> Run {
        Run { stops: self.stops.clone(), times: self.times.iter().map(|(from, to)| (from + lag, to + lag)).collect() }
    }

    fn hold(&mut self, stop: usize, seconds: f64) {
        let arrives = self.times[stop].0;
        self.times[stop..].iter_mut().for_each(|times| *times = (times.0 + seconds, times.1 + seconds));
        self.times[stop].0 = arrives;
    }

    fn extend(&self, path: Path) -> Path {
        let calls = self.stops.iter().zip(&self.times);
        calls.fold(path, |path, (&stop, &(arrives, leaves))| path.reach(stop, arrives).reach(stop, leaves))
    }

    fn path(&self) -> Path {
        self.extend(Path::from(self.times[0].0, self.stops[0]))
    }

    fn report(&self, stage: &mut Stage, route: &str, number: usize) {
        report(stage, route, number, self.times[0].0, &self.path());
    }
}

/// The feed names the line, but not the direction.
fn report(stage: &mut Stage, route: &str, number: usize, start: f64, path: &Path) {
    let receiver = Receiver::new(name(route, number), stage.between(5.0, 12.0), start..path.end().0);
    stage.report(Receiver { fields: json!({"route": route}), ..receiver }, |time| path.at(time));
}

fn name(route: &str, number: usize) -> String {
    format!("bus-{route}{number:02}")
}

/// The stops of a street that winds out of the centre.
fn street(stage: &mut Stage, heading: f64) -> Vec<Offset> {
    let mut stops = vec![ahead((0.0, 0.0), heading, 150.0)];
    for last in 0..STOPS - 1 {
        stops.push(ahead(stops[last], heading + stage.between(-40.0, 40.0), SPACING));
    }
    stops
}

const STOPS: usize = 9;

/// Metres between stops.
const SPACING: f64 = 350.0;
