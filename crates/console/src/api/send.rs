//! Sending events.

use std::fmt;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::{Extension, Json};
use serde::Serialize;
use serde::de::{Deserializer as _, SeqAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Deserializer, Map, Value};
use throng_epl::Program;
use throng_formats::TimeReader;
use throng_link::{EncodedEvent, Event, Value as Sent};
use throng_model::report::REPORT_TYPE;
use throng_model::time::now;
use throng_model::{Schema, Time, Type};
use throng_slicing::wire::Verdict;
use utoipa::ToSchema;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::{Problem, Shared, blocking, bytes, unmarked};
use crate::gate::Caller;
use crate::submit::MAX_REQUESTS;

#[derive(Default, Serialize, ToSchema)]
pub struct Receipt {
    on_time: usize,
    late: usize,
    refused: usize,
    /// For each event in turn: `on time`, `late`, or `refused: ` and why.
    verdicts: Vec<String>,
}

/// Takes the members of an array as text, up to one more than a request may have.
struct Members<'a, 'body>(&'a mut Vec<&'body RawValue>);

/// Send events
///
/// The body is one event, an array of them, or JSON lines. An event is flat, as in `{"type":"Reading","ts":1000,"id":"a"}`,
/// or as `throng run` prints it. Its type is `MNLocationReport` and its time the present, unless it says otherwise. The
/// answer comes when all that were not refused are on a gateway's disk.
#[utoipa::path(
    post,
    path = "/api/v1/events",
    operation_id = "send_events",
    tag = "events",
    params(("Idempotency-Key" = Option<String>, Header, nullable = false, description = "With the same key and body, a retry stores nothing twice")),
    request_body(content = Vec<Object>, example = json!([{"id": "bus-7", "lat": -22.9711, "lon": -43.1822}])),
    responses((status = OK, description = "The verdicts", body = Receipt))
)]
pub async fn send(
    State(station): Shared,
    Extension(caller): Extension<Caller>,
    request: Request,
) -> Result<Json<Receipt>, Problem> {
    let is_full = |_| Problem::unavailable(format!("{MAX_REQUESTS} requests wait for a gateway already"));
    let _room = station.submissions.room.try_acquire().map_err(is_full)?;
    // Verdicts come back by run alone, so two senders must not share one.
    let sender = xxh3_64(caller.name().as_bytes());
    let key = request.headers().get("idempotency-key").map(|key| xxh3_64_with_seed(key.as_bytes(), sender));
    let (body, scene) = (bytes(request, &station).await?, station.scene());
    let run = key.map_or_else(rand::random, |key| xxh3_64_with_seed(&body, key));
    let read = blocking(move || read(&body, scene.edition.as_ref().map(|edition| &edition.layout.plan.program), now()))
        .await?;
    let events: Vec<_> = read.iter().flatten().cloned().collect();
    let verdicts = match events.is_empty() {
        true => Vec::new(),
        false => station.submit(caller.name(), run, &events).await.map_err(Problem::unavailable)?,
    };
    let (mut verdicts, mut receipt) = (verdicts.into_iter(), Receipt::default());
    for verdict in read.into_iter().filter_map(|read| read.err().map(Verdict::Refused).or_else(|| verdicts.next())) {
        let (count, text) = match verdict {
            Verdict::OnTime => (&mut receipt.on_time, "on time".into()),
            Verdict::Late => (&mut receipt.late, "late".into()),
            Verdict::Refused(why) => (&mut receipt.refused, format!("refused: {why}")),
        };
        *count += 1;
        receipt.verdicts.push(text);
    }
    Ok(Json(receipt))
}

/// Each event, or why it is none.
fn read(body: &[u8], program: Option<&Program>, now: Time) -> Result<Vec<Result<EncodedEvent, String>>, Problem> {
    let (mut all, malformed) =
        (Vec::new(), |error| Problem::bad(format!("the body is not JSON, so nothing was stored: {error}")));
    for text in Deserializer::from_slice(unmarked(body)).into_iter::<&RawValue>() {
        match text.map_err(malformed)? {
            array if array.get().starts_with('[') => array.deserialize_seq(Members(&mut all)).map_err(malformed)?,
            event => all.push(event),
        }
        if all.len() > MAX_EVENTS {
            return Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, format!("a request may have {MAX_EVENTS} events")));
        }
    }
    let encode = |text| EncodedEvent::new(&event(text, program, now)?).map_err(|error| error.to_string());
    Ok(all.into_iter().map(encode).collect())
}

impl<'body> Visitor<'body> for Members<'_, 'body> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an array")
    }

    fn visit_seq<A: SeqAccess<'body>>(self, mut array: A) -> Result<(), A::Error> {
        while let Some(member) = array.next_element::<&RawValue>()? {
            self.0.extend((self.0.len() <= MAX_EVENTS).then_some(member));
        }
        Ok(())
    }
}

fn event(text: &RawValue, program: Option<&Program>, now: Time) -> Result<Event, String> {
    if text.get().len() > MAX_TEXT_BYTES {
        return Err(format!("its JSON takes more than {} KiB", MAX_TEXT_BYTES >> 10));
    }
    let value = serde_json::from_str(text.get()).map_err(|error| error.to_string())?;
    let Value::Object(mut fields) = value else { return Err("it is not an object".into()) };
    let (kind, unit) = match fields.remove("type") {
        Some(Value::String(kind)) => (kind, Some("ms")),
        None => (REPORT_TYPE.into(), None),
        Some(_) => return Err("its `type` is not text".into()),
    };
    let mut time = fields.remove("ts");
    if fields.contains_key("at")
        && let Some(Value::Object(inner)) = fields.get_mut("event")
    {
        let inner = std::mem::take(inner);
        time = std::mem::replace(&mut fields, inner).remove("at");
    }
    let time = match time.filter(|time| !time.is_null()) {
        Some(time) => {
            TimeReader::new(unit.filter(|_| time.is_number())).map_err(|cause| cause.to_string())?.read_json(&time)?
        }
        None => now,
    };
    let schema = program.and_then(|program| program.input_schemas().find(|schema| schema.name == kind));
    Ok(Event { kind, time, fields: record(fields, schema.map(|schema| &**schema)) })
}

fn record(fields: Map<String, Value>, schema: Option<&Schema>) -> Vec<(String, Sent)> {
    let ty = |name: &str| schema.and_then(|schema| Some(&schema.fields[schema.position(name)?].ty));
    fields.into_iter().map(|(name, value)| (sent(value, ty(&name)), name)).map(|(value, name)| (name, value)).collect()
}

/// The gateway judges it. Only GeoJSON needs its type here, as a shape travels as text.
fn sent(value: Value, ty: Option<&Type>) -> Sent {
    match (value, ty) {
        (shape @ Value::Object(_), Some(Type::Geometry)) => Sent::Text(shape.to_string()),
        (Value::Object(fields), Some(Type::Event(schema))) => Sent::Record(record(fields, Some(schema))),
        (Value::Object(fields), _) => Sent::Record(record(fields, None)),
        (Value::Array(members), _) => {
            let ty = if let Some(Type::Array(member)) = ty { Some(&**member) } else { None };
            Sent::List(members.into_iter().map(|member| sent(member, ty)).collect())
        }
        (Value::Number(number), _) => {
            number.as_i64().map(Sent::Int).or(number.as_f64().map(Sent::Float)).unwrap_or(Sent::Null)
        }
        (Value::String(text), _) => Sent::Text(text),
        (Value::Bool(truth), _) => Sent::Bool(truth),
        (Value::Null, _) => Sent::Null,
    }
}

/// A gateway judges a request's events in one go, and serves nobody else meanwhile.
const MAX_EVENTS: usize = 10_000;

/// Of one event: the largest, with each byte escaped. As a tree, JSON takes up to 80 times its text.
const MAX_TEXT_BYTES: usize = 256 << 10;

#[cfg(test)]
mod tests {
    use super::*;

    fn events(body: &str) -> Vec<Result<(String, Time, usize), String>> {
        let short = |event: EncodedEvent| (event.event().kind, event.event().time, event.event().fields.len());
        read(body.as_bytes(), None, 7).unwrap().into_iter().map(|event| event.map(short)).collect()
    }

    #[test]
    fn events_come_in_each_form_and_a_bad_one_costs_no_other() {
        let lines = [
            r#"{"id":"a","lat":1,"lon":2}"#,
            r#"{"id":"a","ts":1700000000}"#,
            r#"{"type":"R","ts":1700000000,"at":3}"#,
            r#"{"type":"R","ts":"1970-01-01T00:00:02Z"}"#,
            r#"{"type":"R","at":5,"event":{"type":"x","n":[1,{"a":null}]}}"#,
        ];
        let expected = [
            (REPORT_TYPE, 7, 3),
            (REPORT_TYPE, 1_700_000_000_000, 1),
            ("R", 1_700_000_000, 1),
            ("R", 2_000, 0),
            ("R", 5, 2),
        ];
        let expected = expected.map(|(kind, time, fields)| Ok((kind.to_owned(), time, fields)));
        assert_eq!(events(&lines.join("\r\n")), expected);
        assert_eq!(events(&format!("\u{feff}[{}]", lines.join(","))), expected);
        let deep = format!(r#"{{"a":{}{}}}"#, "[".repeat(40), "]".repeat(40));
        let mixed =
            events(&format!(r#"[1, {{"type":2}}, {{"ts":"soon"}}, {deep}, {{"a":"{}"}}, {{}}]"#, "x".repeat(40_000)));
        assert_eq!(Vec::from_iter(mixed.iter().map(Result::is_ok)), [false, false, false, false, false, true]);
        assert_eq!(read(b"{} {", None, 0).unwrap_err().status, StatusCode::BAD_REQUEST);
        assert_eq!(
            read("{}".repeat(MAX_EVENTS + 1).as_bytes(), None, 0).unwrap_err().status,
            StatusCode::PAYLOAD_TOO_LARGE
        );
    }

    #[test]
    fn what_is_too_large_is_refused_as_text() {
        let array = |count| format!(" [{}]", vec!["{}"; count].join(" , "));
        assert_eq!(events(&array(MAX_EVENTS)).len(), MAX_EVENTS);
        assert_eq!(read(array(2 * MAX_EVENTS).as_bytes(), None, 0).unwrap_err().status, StatusCode::PAYLOAD_TOO_LARGE);
        let wide = format!(r#"{{"a":{}}}"#, array(MAX_TEXT_BYTES / 4));
        assert_eq!(events(&wide), [Err("its JSON takes more than 256 KiB".into())]);
    }
}
