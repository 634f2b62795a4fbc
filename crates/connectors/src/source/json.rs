//! Messages in JSON, of any shape.

use std::collections::BTreeMap;

use serde_json::{Deserializer, Map, Value as Json};
use throng_formats::TimeReader;
use throng_link::{Event, Value};
use throng_model::report::REPORT_TYPE;
use throng_repo::{Mapping, Selector};

use super::Message;

/// A message has one value or several, and each has one item or a list of them at the pointer `items`.
pub fn each(message: &Message, items: &str, mut take: impl FnMut(Result<&Json, String>)) {
    let text = message.payload.strip_prefix("\u{feff}".as_bytes()).unwrap_or(message.payload);
    for value in Deserializer::from_slice(text).into_iter::<Json>() {
        match value.as_ref().map(|value| value.pointer(items)) {
            Ok(Some(Json::Array(list))) => list.iter().for_each(|item| take(Ok(item))),
            Ok(Some(item)) => take(Ok(item)),
            Ok(None) => take(Err(format!("the message has nothing at {items}, which `items` names"))),
            Err(error) => return take(Err(format!("the message is not JSON: {error}"))),
        }
    }
}

pub fn event(mapping: &Mapping, times: &TimeReader, message: &Message, item: &Json) -> Result<Event, String> {
    let (own_kind, own_time, own_fields) = match (item["type"].as_str(), item["at"].as_i64(), &item["event"]) {
        (Some(kind), Some(at), Json::Object(fields)) if mapping.fields.is_empty() => {
            (Some(kind), Some(at), Some(fields))
        }
        _ => (None, None, item.as_object()),
    };
    if own_fields.is_none() && mapping.fields.is_empty() {
        return Err("an event is an object, unless `fields` says where its values are".into());
    }
    let kind = mapping.kind.as_deref().or(own_kind).unwrap_or(REPORT_TYPE);
    let mut fields = own_fields.map(|fields| unmapped(mapping, fields)).unwrap_or_default();
    fields.extend(mapping.fields.iter().map(|(name, selector)| (name.clone(), select(selector, message, item))));
    let is_mapped = mapping.fields.iter().any(|(name, _)| name == "ts");
    // Another type may well have a `latitude` or a `time` of its own, so those are not taken from it.
    for (name, others) in USUAL_NAMES.iter().filter(|(name, _)| kind == REPORT_TYPE || *name == "ts") {
        let usual = others.iter().find_map(|other| fields.keys().find(|key| key.eq_ignore_ascii_case(other)));
        if let Some(key) = usual.filter(|_| !fields.contains_key(*name)).cloned() {
            let value = if kind == REPORT_TYPE { fields.remove(&key) } else { fields.get(&key).cloned() };
            fields.extend(value.map(|value| ((*name).to_owned(), value)));
        }
    }
    let time = match (own_time, fields.remove("ts").filter(|time| is_mapped || !time.is_null())) {
        (Some(time), _) => time,
        (None, Some(time)) => times.read_json(&time)?,
        (None, None) => message.time,
    };
    if kind == REPORT_TYPE && fields.get("id").is_none_or(Json::is_null) {
        return Err("the report has no id; `fields` may say where that is".into());
    }
    let convert = |(name, json): (String, Json)| {
        // Many devices put their numbers in quotes.
        let is_measure = kind == REPORT_TYPE && MEASURES.contains(&name.as_str());
        let number = json.as_str().filter(|_| is_measure).and_then(|text| text.trim().parse().ok());
        (name, number.map_or_else(|| value(json), Value::Float))
    };
    Ok(Event { kind: kind.to_owned(), time, fields: fields.into_iter().map(convert).collect() })
}

/// In order of name, so that the order in a message does not make another event of it.
fn unmapped(mapping: &Mapping, fields: &Map<String, Json>) -> BTreeMap<String, Json> {
    let is_used = |key: &str| {
        let begins = |pointer: &str| pointer.split('/').nth(1) == Some(key);
        mapping.fields.iter().any(|(_, selector)| matches!(selector, Selector::Pointer(pointer) if begins(pointer)))
    };
    fields.iter().filter(|(key, _)| !is_used(key)).map(|(key, value)| (key.clone(), value.clone())).collect()
}

fn select(selector: &Selector, message: &Message, item: &Json) -> Json {
    let text = |text: &str| if text.is_empty() { Json::Null } else { text.into() };
    match selector {
        Selector::Pointer(pointer) => item.pointer(pointer).cloned().unwrap_or_default(),
        Selector::Topic(None) => text(message.topic),
        Selector::Topic(Some(level)) => text(message.topic.split('/').nth(*level).unwrap_or_default()),
        Selector::Key => text(&String::from_utf8_lossy(message.key)),
    }
}

/// The parser has bounded its depth.
fn value(json: Json) -> Value {
    match json {
        Json::Null => Value::Null,
        Json::Bool(flag) => Value::Bool(flag),
        Json::Number(number) => {
            number.as_i64().map(Value::Int).or(number.as_f64().map(Value::Float)).unwrap_or(Value::Null)
        }
        Json::String(text) => Value::Text(text),
        Json::Array(members) => Value::List(members.into_iter().map(value).collect()),
        // Gateways read a shape from text.
        Json::Object(fields) if is_geometry(&fields) => Value::Text(Json::Object(fields).to_string()),
        Json::Object(fields) => {
            let sorted: BTreeMap<_, _> = fields.into_iter().map(|(name, member)| (name, value(member))).collect();
            Value::Record(sorted.into_iter().collect())
        }
    }
}

fn is_geometry(fields: &Map<String, Json>) -> bool {
    fields.get("type").is_some_and(Json::is_string)
        && (fields.contains_key("coordinates") || fields.contains_key("geometries"))
}

/// In any letter case, the likeliest first.
const USUAL_NAMES: [(&str, &[&str]); 4] = [
    ("id", &["id", "vehicle_id", "vehicleId", "device_id", "deviceId", "mmsi"]),
    ("ts", &["ts", "timestamp", "time"]),
    ("lat", &["lat", "latitude"]),
    ("lon", &["lon", "lng", "longitude"]),
];

const MEASURES: [&str; 5] = ["lat", "lon", "accuracy", "speed", "heading"];
