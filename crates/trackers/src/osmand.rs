//! The OsmAnd protocol: a query or a form, and the JSON of Traccar Client 9.

use serde_json::Value as Json;
use throng_link::Value;

use crate::answer::Rejection;
use crate::fix::{Fix, Unusable, json_number, json_text, number};
use crate::message::{Envelope, batch};
use crate::owntracks::KILOMETRE_PER_HOUR;
use crate::parameters::is_among;

pub fn read_query(envelope: &Envelope) -> Result<Result<Fix, Unusable>, Rejection> {
    Ok(from_query(&envelope.device(None)?, envelope))
}

pub fn read_json(envelope: &Envelope, json: &Json) -> Result<Vec<Result<Fix, Unusable>>, Rejection> {
    let id = envelope.device(json_text(&json["device_id"]))?;
    let locations = batch(json.get("location").unwrap_or(json))?;
    Ok(locations.iter().map(|location| from_json(&id, location, envelope.now)).collect())
}

fn from_query(id: &str, Envelope { query, now, .. }: &Envelope) -> Result<Fix, Unusable> {
    let (numeric, flagged) = (|names| query.get(names).and_then(number), |names| query.get(names).and_then(flag));
    let pair = query.get(LOCATION).and_then(|pair| pair.split_once(','));
    let position = pair.map_or([numeric(LAT), numeric(LON)], |(lat, lon)| [number(lat), number(lon)]);
    let mut fix = Fix::new(id, query.get(TIME), *now, position)?;
    if flagged(VALID) == Some(false) {
        return Err(Unusable::Invalid);
    }
    let unit = query.get(SPEED_UNIT).unwrap_or("kn");
    let unit = SPEED_UNITS.iter().find(|(name, _)| name.eq_ignore_ascii_case(unit));
    fix.measure("speed", numeric(SPEED).zip(unit).map(|(speed, (_, unit))| speed * unit));
    fix.measure("heading", numeric(HEADING));
    fix.measure("accuracy", numeric(ACCURACY));
    fix.measure("battery", numeric(BATTERY));
    fix.set("altitude", numeric(ALTITUDE).map(Value::Float));
    fix.set("charging", flagged(CHARGE).map(Value::Bool));
    for (name, text) in query.iter().filter(|(name, _)| !DEFINED.iter().any(|names| is_among(name, names))) {
        fix.add(name, if TEXTS.contains(&name) { Value::Text(text.into()) } else { guess(text) });
    }
    Ok(fix)
}

fn from_json(id: &str, location: &Json, now: i64) -> Result<Fix, Unusable> {
    let (coordinate, battery) = (|name: &str| json_number(&location["coords"][name]), &location["battery"]);
    let time = json_text(&location["timestamp"]);
    let mut fix = Fix::new(id, time.as_deref(), now, ["latitude", "longitude"].map(coordinate))?;
    for name in ["speed", "heading", "accuracy"] {
        fix.measure(name, coordinate(name));
    }
    fix.measure("battery", json_number(&battery["level"]).map(|level| (level * 100.0).round()));
    fix.measure("odometer", json_number(&location["odometer"]));
    fix.set("altitude", coordinate("altitude").map(Value::Float));
    fix.set("charging", battery["is_charging"].as_bool().map(Value::Bool));
    fix.set("moving", location["is_moving"].as_bool().map(Value::Bool));
    fix.set("mock", location["mock"].as_bool().map(Value::Bool));
    let texts = [("activity", &location["activity"]["type"]), ("event", &location["event"])];
    let extras = location["extras"].as_object().into_iter().flatten().map(|(name, value)| (name.as_str(), value));
    for (name, value) in texts.into_iter().chain(extras) {
        let flag_or_number = || {
            let number = || value.as_i64().map(Value::Int).or(value.as_f64().map(Value::Float));
            value.as_bool().map(Value::Bool).or_else(number)
        };
        if let Some(value) = flag_or_number().or_else(|| json_text(value).map(Value::Text)) {
            fix.add(name, value);
        }
    }
    Ok(fix)
}

fn flag(text: &str) -> Option<bool> {
    is_among(text, &["true", "1"]).then_some(true).or(is_among(text, &["false", "0"]).then_some(false))
}

/// A whole number must read back the same, so that a code such as `007` stays text.
fn guess(text: &str) -> Value {
    match (text.parse::<i64>(), text.parse::<f64>(), text.parse()) {
        (Ok(whole), ..) if whole.to_string() == text => Value::Int(whole),
        (_, Ok(number), _) if number.is_finite() && text.contains('.') => Value::Float(number),
        (.., Ok(flag)) => Value::Bool(flag),
        _ => Value::Text(text.into()),
    }
}

pub const ID: &[&str] = &["id", "deviceid"];
const TIME: &[&str] = &["timestamp"];
const LAT: &[&str] = &["lat", "latitude"];
const LON: &[&str] = &["lon", "lng", "longitude"];
const LOCATION: &[&str] = &["location"];
const VALID: &[&str] = &["valid"];
const SPEED: &[&str] = &["speed"];
const SPEED_UNIT: &[&str] = &["speed_unit"];
const HEADING: &[&str] = &["bearing", "heading"];
const ACCURACY: &[&str] = &["accuracy"];
const ALTITUDE: &[&str] = &["altitude"];
const BATTERY: &[&str] = &["batt"];
const CHARGE: &[&str] = &["charge"];
const DEFINED: [&[&str]; 13] =
    [ID, TIME, LAT, LON, LOCATION, VALID, SPEED, SPEED_UNIT, HEADING, ACCURACY, ALTITUDE, BATTERY, CHARGE];

/// Every report has these as text, even where a route is called 1.10.
const TEXTS: [&str; 3] = ["route", "trip", "direction"];

/// In metres a second.
const SPEED_UNITS: [(&str, f64); 3] = [("kn", 1852.0 / 3600.0), ("kmh", KILOMETRE_PER_HOUR), ("mps", 1.0)];
