use serde_json::json;
use throng_model::report::REPORT_TYPE;

use crate::path::Path;
use crate::plane::{Offset, ahead, within};
use crate::stage::{Receiver, Stage, position};

pub fn play(stage: &mut Stage) {
    stage.tell("Vans make trips and stops. Some speed, and some have trackers that fall silent or jump");
    use Quirk::*;
    let quirks = [Sound, Speeds, Hurries, Overtakes, Sleeps, Tunnel, Dies, Strays, Glitches, Shifts, Shunts];
    for (number, quirk) in quirks.repeat(3).into_iter().enumerate() {
        let (id, period) = (format!("van-{number:02}"), stage.between(3.0, 12.0));
        Van { id, period, quirk }.work(stage);
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Quirk {
    Sound,
    Speeds,
    /// Keeps just under the limit.
    Hurries,
    /// Is over the limit for some seconds.
    Overtakes,
    /// Sends nothing for most of a stop.
    Sleeps,
    /// Sends nothing for a few minutes of a trip.
    Tunnel,
    /// Falls silent for good, on a trip.
    Dies,
    /// Has one fix kilometres away.
    Strays,
    /// Has one fix a street away, at a stop.
    Glitches,
    /// Is placed kilometres away from some time on.
    Shifts,
    /// Moves across the yard during a stop.
    Shunts,
}

struct Van {
    id: String,
    period: f64,
    quirk: Quirk,
}

impl Van {
    /// A trip, a stop, and another trip.
    fn work(&self, stage: &mut Stage) {
        let depot = Path::from(0.0, within(1_500.0, &mut stage.random)).stay(stage.between(30.0, 150.0));
        let sets_out = depot.end().0;
        let first = self.trip(stage, depot, true);
        let (arrives, stop) = first.end();
        let mut resting = first.stay(300.0);
        if self.quirk == Quirk::Shunts {
            resting = resting.go(ahead(stop, stage.between(0.0, 360.0), 110.0), 3.0);
        }
        let resting = resting.stay(stage.between(180.0, 240.0));
        let leaves = resting.end().0;
        let path = self.trip(stage, resting, false);
        let (finishes, last_stop) = path.end();

        let silence = match self.quirk {
            Quirk::Sleeps => arrives + 40.0..leaves - 40.0,
            Quirk::Tunnel => sets_out + 80.0..sets_out + 230.0,
            Quirk::Dies => leaves + 120.0..END,
            _ => END..END,
        };
        // A silence is told after five minutes, and a stop after three.
        let (slack, told) = (3.0 * self.period, silence.start + 300.0);
        let silent = told - slack..told + 1.0;
        let at_rest = |since: f64| since + 165.0..since + 200.0 + 2.0 * slack;
        let id = json!({"id": self.id});
        let first_end = if self.quirk == Quirk::Sleeps { silent.clone() } else { at_rest(arrives) };
        stage.plant_near("TripEnded", first_end, id.clone(), stop, 30.0);
        match self.quirk {
            Quirk::Dies => stage.plant("TripEnded", silent.clone(), id.clone()),
            _ => stage.plant_near("TripEnded", at_rest(finishes), id.clone(), last_stop, 30.0),
        }
        if matches!(self.quirk, Quirk::Sleeps | Quirk::Dies) {
            stage.plant("TrackerSilent", silent, id.clone());
        }
        let mut shift = f64::INFINITY;
        match self.quirk {
            Quirk::Sleeps => stage.plant("TrackerResumed", silence.end..silence.end + slack, id),
            Quirk::Strays => {
                let at = stage.between(20.0, finishes);
                self.stray(stage, at, path.at(at), FAR);
                stage.plant("TrackerJumped", at..at + 1.0, id);
            }
            Quirk::Glitches => self.stray(stage, arrives + 320.0, stop, 80.0),
            Quirk::Shifts => {
                shift = finishes + 260.0;
                stage.plant("TrackerJumped", shift..shift + slack, id);
            }
            _ => {}
        }
        let way = |time| ahead(path.at(time), 90.0, if time < shift { 0.0 } else { FAR });
        for during in [0.0..silence.start, silence.end..END] {
            stage.report(Receiver::new(&self.id, self.period, during), way);
        }
    }

    /// A few legs, with waits at traffic lights. Each turns the same way, so the van stays in town.
    fn trip(&self, stage: &mut Stage, mut path: Path, is_first: bool) -> Path {
        let ((start, from), id) = (path.end(), json!({"id": self.id}));
        stage.plant_near("TripStarted", start + 10.0..start + 50.0 + 3.0 * self.period, id.clone(), from, 130.0);
        let mut heading = (-from.0).atan2(-from.1).to_degrees();
        for leg in 0..3 {
            let (now, here) = path.end();
            let (kmh, seconds) = match self.quirk {
                Quirk::Speeds if is_first && leg == 1 => (stage.between(112.0, 135.0), stage.between(80.0, 100.0)),
                Quirk::Hurries if is_first && leg == 1 => (stage.between(85.0, 94.0), 90.0),
                Quirk::Overtakes if is_first && leg == 1 => (120.0, 15.0),
                _ => (stage.between(30.0, 50.0), stage.between(80.0, 95.0)),
            };
            path = path.go(ahead(here, heading, kmh / 3.6 * seconds), kmh / 3.6);
            if kmh > 100.0 && seconds > 30.0 {
                stage.plant("SpeedingStarted", now + 25.0..now + 50.0 + 2.0 * self.period, id.clone());
                stage.plant("SpeedingEnded", now + seconds..now + seconds + 25.0 + 2.0 * self.period, id.clone());
            }
            if leg == 0 {
                path = path.stay(stage.between(10.0, 100.0));
            }
            heading += stage.between(70.0, 110.0);
        }
        path
    }

    fn stray(&self, stage: &mut Stage, at: f64, from: Offset, metres: f64) {
        let (lat, lon) = position(ahead(from, stage.between(0.0, 360.0), metres));
        stage.send(REPORT_TYPE, at, json!({"id": self.id, "lat": lat, "lon": lon}));
    }
}

/// Sound trackers report until then. It is after the last jump, and the clock stops before their silence is told.
const END: f64 = 1_800.0;

/// The metres of a jump.
const FAR: f64 = 3_500.0;
