use std::ops::Range;

use rand::RngExt;
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};
use throng_model::report::REPORT_TYPE;

use crate::chance::{gaussian, generator_for};
use crate::plane::{Offset, Position, displace, round};
use crate::{Event, Noise, Scenario, Terms};

/// What a play is written on. Times are seconds from the start, and places are metres east and north of `ORIGIN`.
pub struct Stage {
    pub terms: Terms,
    /// For the plot. Receivers have numbers of their own, so noise and loss change nothing in it.
    pub random: ChaCha8Rng,
    /// Lines of `throng.toml` that follow `networks`.
    pub settings: String,
    network: String,
    scenario: Scenario,
}

/// A mobile node's receiver.
pub struct Receiver {
    pub id: String,
    /// The mean time between its reports. Each gap is up to a third longer or shorter.
    pub period: f64,
    pub during: Range<f64>,
    /// Further fields of each report, as an object.
    pub fields: Value,
}

impl Receiver {
    pub fn new(id: impl Into<String>, period: f64, during: Range<f64>) -> Self {
        Receiver { id: id.into(), period, during, fields: json!({}) }
    }
}

impl Stage {
    pub fn new(network: &str, terms: Terms) -> Self {
        let random = generator_for(terms.seed, ("plot", network));
        Stage { terms, random, settings: String::new(), network: network.into(), scenario: Scenario::default() }
    }

    pub fn tell(&mut self, story: &'static str) {
        self.scenario.story = story;
    }

    pub fn between(&mut self, least: f64, most: f64) -> f64 {
        self.random.random_range(least..most)
    }

    /// In epoch milliseconds.
    pub fn time(&self, seconds: f64) -> i64 {
        self.terms.start + (seconds * 1e3).round() as i64
    }

    /// Has a node report the way that it goes, as a receiver would: unevenly, with noise, and not every time.
    pub fn report(&mut self, receiver: Receiver, way: impl Fn(f64) -> Offset) {
        let (Receiver { id, period, during, fields }, Terms { seed, noise, loss, .. }) = (receiver, self.terms);
        let mut random = generator_for(seed, ("receiver", &id, self.time(during.start) - self.terms.start));
        let mut now = during.start + random.random_range(0.0..period);
        while now < during.end {
            let (here, before) = (way(now), way(now - MOMENT));
            let error = Noise { seed, radius: noise }.error(&id, (now * 1e3) as i64);
            let (lat, lon) = position((here.0 + error.0, here.1 + error.1));
            let mut pace = |step: f64| step / MOMENT + gaussian(&mut random) * noise * VELOCITY_ERROR;
            let (east, north) = (pace(here.0 - before.0), pace(here.1 - before.1));
            let mut report = fields.clone();
            let heading = tenths(east.atan2(north).to_degrees()).rem_euclid(360.0);
            let numbers = [
                ("lat", lat),
                ("lon", lon),
                ("accuracy", noise),
                ("speed", tenths(east.hypot(north))),
                ("heading", tenths(heading)),
            ];
            numbers.into_iter().for_each(|(name, number)| report[name] = number.into());
            report["id"] = id.as_str().into();
            if !random.random_bool(loss) {
                self.send(REPORT_TYPE, now, report);
            }
            now += period * random.random_range(2.0 / 3.0..4.0 / 3.0);
        }
    }

    /// An event that is never lost.
    pub fn send(&mut self, kind: &'static str, at: f64, fields: Value) {
        self.scenario.events.push(Event { kind, time: self.time(at), fields });
        self.last_until(at);
    }

    /// An episode: one result of this kind is due in this time, with these among its fields.
    pub fn plant(&mut self, kind: &str, due: Range<f64>, fields: Value) {
        let episode = json!({"type": kind, "from": self.time(due.start), "to": self.time(due.end), "event": fields});
        self.scenario.truth.push(episode);
        self.last_until(due.end);
    }

    /// Likewise, and its `lat` and `lon` must be within so many metres of a place.
    pub fn plant_near(&mut self, kind: &str, due: Range<f64>, fields: Value, place: Offset, metres: f64) {
        self.plant(kind, due, fields);
        let (lat, lon) = position(place);
        self.scenario.truth.last_mut().expect("it was just planted")["near"] = json!([lat, lon, metres]);
    }

    /// Adds a file to the repository, such as `tables/stops.csv`.
    pub fn file(&mut self, path: &str, text: String) {
        self.scenario.repository.push((path.into(), text));
    }

    /// The clock runs at least until then.
    pub fn last_until(&mut self, seconds: f64) {
        self.scenario.end = self.scenario.end.max(self.time(seconds));
    }

    pub fn finish(mut self) -> Scenario {
        self.file("throng.toml", format!("version = 1\nnetworks = [{:?}]\n{}", self.network, self.settings));
        self.scenario.events.sort_by_key(|event| event.time);
        self.scenario.truth.sort_by_key(|episode| episode["from"].as_i64());
        self.scenario
    }
}

pub fn position(place: Offset) -> Position {
    let (lat, lon) = displace(ORIGIN, place);
    (round(lat), round(lon))
}

fn tenths(number: f64) -> f64 {
    (number * 10.0).round() / 10.0
}

/// In Rio de Janeiro.
const ORIGIN: Position = (-22.9, -43.3);

/// The seconds over which a receiver measures its velocity.
const MOMENT: f64 = 0.5;

/// The deviation of each part of a velocity, in m/s, for each metre of noise. A receiver has it from the Doppler shift, so
/// it is far better than a difference of fixes.
const VELOCITY_ERROR: f64 = 0.05;
