//! How requests say which events they are about.

use std::ops::Range;

use serde::Deserialize;
use serde::de::Deserializer;
use throng_formats::TimeReader;
use throng_model::geo::{on_globe, parse_distance};
use throng_model::{Region, Time};
use utoipa::ToSchema;
use utoipa::openapi::RefOr;
use utoipa::openapi::schema::{ObjectBuilder, Schema, SchemaType, Type};

use super::Problem;

/// A text, or a number or a boolean that stands for its spelling.
pub struct Spelled(pub String);

/// Epoch milliseconds, or a date and a time.
pub fn time(name: &str, text: Option<&Spelled>) -> Result<Option<Time>, Problem> {
    let read = |Spelled(text): &Spelled| TimeReader::new(Some("ms")).ok()?.read(text).ok();
    let bad = || Problem::bad(format!("write `{name}` as epoch milliseconds, or as in 2024-05-01T12:00:00Z"));
    text.map(|text| read(text).ok_or_else(bad)).transpose()
}

pub fn times(from: Option<&Spelled>, to: Option<&Spelled>) -> Result<Range<Time>, Problem> {
    let times = time("from", from)?.unwrap_or(Time::MIN)..time("to", to)?.unwrap_or(Time::MAX);
    if times.start > times.end { Err(Problem::bad("`from` lies after `to`")) } else { Ok(times) }
}

/// None at all stands for everywhere.
pub fn regions(area: Option<&str>, near: Option<&str>, radius: Option<&Spelled>) -> Result<Vec<Region>, Problem> {
    match (area, near, radius) {
        (None, None, None) => Ok(Vec::new()),
        (Some(area), None, None) => Ok(vec![Region::Box(area.parse().map_err(Problem::bad)?)]),
        (None, Some(near), Some(Spelled(radius))) => {
            let ((lat, lon), radius) = (point(near)?, parse_distance(radius).map_err(Problem::bad)?);
            Ok(vec![Region::Circle { lat, lon, radius }])
        }
        _ => Err(Problem::bad("give either `box`, or `near` with `radius`")),
    }
}

pub fn point(text: &str) -> Result<(f64, f64), Problem> {
    let read = text.split_once(',').and_then(|(lat, lon)| lat.trim().parse().ok().zip(lon.trim().parse().ok()));
    read.filter(|&(lat, lon)| on_globe(lat, lon))
        .ok_or_else(|| Problem::bad("write `near` as LAT,LON, in degrees on the globe"))
}

/// How many things an answer lists.
pub fn limit(given: Option<usize>, least: usize) -> Result<usize, Problem> {
    let limit = Some(given.unwrap_or(USUAL_LIMIT)).filter(|limit| (least..=MAX_LIMIT).contains(limit));
    limit.ok_or_else(|| Problem::bad(format!("`limit` may be at most {MAX_LIMIT}, and at least {least}")))
}

impl<'de> Deserialize<'de> for Spelled {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match serde_json::Value::deserialize(deserializer)? {
            serde_json::Value::String(text) => Ok(Spelled(text)),
            other if other.is_number() || other.is_boolean() => Ok(Spelled(other.to_string())),
            _ => Err(serde::de::Error::custom("expected a text or a number")),
        }
    }
}

impl utoipa::PartialSchema for Spelled {
    fn schema() -> RefOr<Schema> {
        ObjectBuilder::new().schema_type(SchemaType::from_iter([Type::String, Type::Number, Type::Boolean])).into()
    }
}

impl ToSchema for Spelled {}

const USUAL_LIMIT: usize = 1_000;

/// Some 20 MB of positions.
const MAX_LIMIT: usize = 100_000;
