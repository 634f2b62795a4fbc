use rand::seq::SliceRandom;
use serde_json::{Value, json};

use crate::path::Path;
use crate::plane::{Offset, ahead};
use crate::stage::{Receiver, Stage, position};

pub fn play(stage: &mut Stage) {
    stage.tell("Buses run early and late, and take detours round stops, among others that keep near enough to time");
    use Conduct::*;
    let mut conducts = [Punctual, Punctual, Tardy, Hasty, Late, Early, Detour, Swerve, Silent].repeat(2);
    conducts.shuffle(&mut stage.random);
    let (mut feed, turn) = (Feed::new(), stage.between(0.0, 360.0));
    for (number, conducts) in conducts.chunks(3).enumerate() {
        let route = Route::new(stage, number, turn + 60.0 * number as f64);
        feed.add_route(&route);
        for (place, &conduct) in conducts.iter().enumerate() {
            let start = (240.0 + 200.0 * place as f64 + stage.between(0.0, 60.0)).round();
            let trip = Trip { route: &route, id: format!("{}-{place}", route.id), start };
            feed.add_trip(stage, &trip);
            trip.drive(stage, conduct);
        }
        if number == 0 {
            let extra = Trip { route: &route, id: "extra".into(), start: 100.0 };
            extra.drive(stage, Punctual);
            stage.plant("TripUnscheduled", 40.0..90.0, extra.fields());
        }
    }
    feed.write(stage);
}

#[derive(Clone, Copy, PartialEq)]
enum Conduct {
    Punctual,
    /// A few minutes behind.
    Tardy,
    /// Some seconds ahead.
    Hasty,
    /// Held up on the way.
    Late,
    /// Sets out early, and later waits for its time.
    Early,
    /// Goes round a stop, some streets away.
    Detour,
    /// Takes a service road between two stops.
    Swerve,
    /// Sends nothing for a few stops.
    Silent,
}

struct Route {
    id: String,
    heading: f64,
    /// The id and the place of each call's stop.
    stops: Vec<(String, Offset)>,
}

impl Route {
    /// Every other one comes back by the same stops.
    fn new(stage: &mut Stage, number: usize, heading: f64) -> Route {
        let (id, mut place) = (format!("{}", 10 + number), (0.0, 0.0));
        let mut stops: Vec<(String, Offset)> = Vec::new();
        for call in 0..CALLS {
            place = ahead(place, heading + stage.between(-15.0, 15.0), 300.0);
            let is_back = number % 2 == 1 && call > CALLS / 2;
            stops.push(if is_back { stops[CALLS - 1 - call].clone() } else { (format!("{id}{call:02}"), place) });
        }
        Route { id, heading, stops }
    }
}

struct Trip<'a> {
    route: &'a Route,
    id: String,
    start: f64,
}

impl Trip<'_> {
    fn due(&self, call: usize) -> f64 {
        self.start + 65.0 * call as f64
    }

    fn fields(&self) -> Value {
        json!({"id": format!("bus-{}", self.id), "trip": self.id})
    }

    fn plant_at(&self, stage: &mut Stage, kind: &str, call: usize, from: f64) {
        let mut fields = self.fields();
        fields["stop"] = self.route.stops[call].0.as_str().into();
        fields["sequence"] = sequence(call).into();
        stage.plant(kind, from..from + 45.0, fields);
    }

    fn drive(&self, stage: &mut Stage, conduct: Conduct) {
        let stop = |call: usize| self.route.stops[call].1;
        let aside = |place, metres| ahead(place, self.route.heading + 90.0, metres);
        // A timed call, at which the trouble shows or ends. The one before it is not the far end of a loop.
        let key = [3, 4, 9, 10][stage.between(0.0, 4.0) as usize];
        let (before, after) = match conduct {
            Conduct::Tardy => (stage.between(120.0, 200.0), stage.between(200.0, 240.0)),
            Conduct::Hasty => (-35.0, -35.0),
            Conduct::Late => (0.0, stage.between(350.0, 450.0)),
            Conduct::Early => (stage.between(-170.0, -120.0), 0.0),
            _ => (0.0, 0.0),
        };
        let begins = self.start + before - 60.0;
        let mut path = Path::from(begins, stop(0));
        for call in 0..CALLS {
            let is_round = conduct == Conduct::Detour && call == key;
            if conduct == Conduct::Detour && call == key - 1 {
                continue;
            } else if is_round {
                let (left, from) = path.end();
                path = path.go(aside(from, 400.0), SPEED).go(aside(stop(call), 400.0), SPEED).go(stop(call), SPEED);
                stage.plant("BusOffRoute", left + 35.0..left + 90.0, self.fields());
                stage.plant("BusBackOnRoute", path.end().0 - 10.0..path.end().0 + 40.0, self.fields());
            } else if conduct == Conduct::Swerve && call == key {
                path = path.go(aside(stop(call - 1), 65.0), SPEED).go(aside(stop(call), 65.0), SPEED);
            }
            let planned = self.due(call) + if call < key { before } else { after } + stage.between(0.0, 15.0);
            path = path.go(stop(call), SPEED).stay(8.0);
            let leaves = planned.max(path.end().0);
            path = path.reach(stop(call), leaves);
            match conduct {
                Conduct::Early if call == 1 => self.plant_at(stage, "BusEarly", call, leaves),
                Conduct::Early if call == key => self.plant_at(stage, "BusOnTime", call, leaves),
                Conduct::Late if call == key => self.plant_at(stage, "BusLate", call, leaves),
                _ if is_round => self.plant_at(stage, "StopSkipped", call - 1, leaves),
                _ => {}
            }
        }
        // The feed still names the trip on the way to the depot.
        let path = path.go(aside(stop(CALLS - 1), 900.0), SPEED);
        let silence = if conduct == Conduct::Silent { 200.0 } else { 0.0 };
        let (cut, period) = (self.due(key - 2), stage.between(4.0, 10.0));
        for during in [begins..cut, cut + silence..path.end().0] {
            let receiver = Receiver::new(format!("bus-{}", self.id), period, during);
            let fields = json!({"route": self.route.id, "trip": self.id});
            stage.report(Receiver { fields, ..receiver }, |time| path.at(time));
        }
    }
}

/// The lines of each file, from its header on.
struct Feed {
    stops: Vec<String>,
    shapes: Vec<String>,
    trips: Vec<String>,
    stop_times: Vec<String>,
}

impl Feed {
    fn new() -> Feed {
        Feed {
            stops: vec!["stop_id,stop_lat,stop_lon".into()],
            shapes: vec!["shape_id,shape_pt_lat,shape_pt_lon,shape_pt_sequence".into()],
            trips: vec!["route_id,service_id,trip_id,shape_id".into()],
            stop_times: vec!["trip_id,arrival_time,departure_time,stop_id,stop_sequence".into()],
        }
    }

    fn add_route(&mut self, route: &Route) {
        for (call, (id, place)) in route.stops.iter().enumerate() {
            let (lat, lon) = position(*place);
            self.shapes.push(format!("{},{lat},{lon},{call}", route.id));
            if route.stops[..call].iter().all(|(earlier, _)| earlier != id) {
                self.stops.push(format!("{id},{lat},{lon}"));
            }
        }
    }

    /// Some calls have no time, and some routes count from the day before, so that their times pass 24:00:00.
    fn add_trip(&mut self, stage: &Stage, trip: &Trip) {
        let route = &trip.route.id;
        self.trips.push(format!("{route},daily,{},{route}", trip.id));
        let clock = (stage.time(trip.start) / 1_000 + ZONE.1).rem_euclid(DAY);
        let first = if route.ends_with(['0', '3']) { clock + DAY } else { clock };
        for (call, (stop, _)) in trip.route.stops.iter().enumerate() {
            let at = first + (trip.due(call) - trip.start) as i64;
            let time = format!("{:02}:{:02}:{:02}", at / 3_600, at / 60 % 60, at % 60);
            let time = if call % 3 == 2 { "" } else { &time };
            self.stop_times.push(format!("{},{time},{time},{stop},{}", trip.id, sequence(call)));
        }
    }

    fn write(self, stage: &mut Stage) {
        let Feed { stops, shapes, trips, stop_times } = self;
        let agency = vec!["agency_name,agency_timezone".into(), format!("Buses,{}", ZONE.0)];
        let files = [("agency", agency), ("stops", stops), ("shapes", shapes), ("trips", trips)];
        for (name, lines) in files.into_iter().chain([("stop_times", stop_times)]) {
            stage.file(&format!("tables/gtfs/{name}.txt"), lines.join("\n") + "\n");
        }
    }
}

/// Sequences rise, but need not count.
fn sequence(call: usize) -> usize {
    5 * (call + 1)
}

const CALLS: usize = 13;

/// In metres a second.
const SPEED: f64 = 11.0;

/// A zone whose clocks never change, and its offset in seconds.
const ZONE: (&str, i64) = ("Etc/GMT+3", -3 * 3_600);

const DAY: i64 = 86_400;
