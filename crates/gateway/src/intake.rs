//! Checks what a mobile node sends against its declared type.

use throng_epl::{Program, StreamId};
use throng_link::{Event, Grant, Value as Sent};
use throng_model::report::{BadFix, MAX_ID_BYTES, REPORT_TYPE, check_fix};
use throng_model::{Row, Schema, Type, Value, loose, nearest_name, system};

#[derive(Debug, PartialEq)]
pub struct Admitted {
    pub stream: StreamId,
    pub row: Row,
    /// Fields that the type lacks or that have another type. The event stays, as it would from a file.
    pub dropped_fields: u64,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("no event type of that name may be sent{}", .0.as_ref().map_or(String::new(), |name| format!("; did you mean {name}?")))]
    UnknownType(Option<String>),
    #[error("the report has no number for lat or lon")]
    NoPosition,
    #[error("the report's {0}")]
    BadFix(BadFix),
    #[error("the report's id must be text of 1 to {MAX_ID_BYTES} bytes")]
    BadId,
    #[error("it is dated more than {0} ahead of the gateway's clock")]
    Ahead(String),
    #[error("it is dated a multiple of 1,024 weeks ago: the receiver has missed a GPS week rollover")]
    WeekRollover,
    #[error("the token does not speak for the event's id")]
    OtherSubject,
}

/// The sender of what Throng itself publishes. No client has this id.
pub const SYSTEM: &str = "";

/// The field `ts` is always the event's time, `sender` the sender's id, and `id` likewise unless the event has one.
pub fn admit(program: &Program, sender: &str, event: &Event) -> Result<Admitted, Refusal> {
    let is_allowed = |name: &&str| sender == SYSTEM || !system::ALL.contains(name);
    let (stream, schema) = (program.input_schemas().enumerate())
        .find(|(_, schema)| schema.name == event.kind && is_allowed(&schema.name.as_str()))
        .ok_or_else(|| {
            let known = program.input_schemas().map(|schema| schema.name.as_str()).filter(is_allowed);
            Refusal::UnknownType(nearest_name(&event.kind, known).map(str::to_owned))
        })?;
    let mut dropped_fields = 0;
    let mut fields = record(schema, &event.fields, &mut dropped_fields);
    let named = |name: &str, ty: Type| schema.position(name).filter(|&place| schema.fields[place].ty == ty);
    if let Some(ts) = named("ts", Type::Long) {
        fields[ts] = Value::Int(event.time);
    }
    if let Some(place) = named("sender", Type::String) {
        fields[place] = sender.into();
    }
    let id = named("id", Type::String);
    if let Some(id) = id.filter(|_| !event.fields.iter().any(|(name, value)| name == "id" && *value != Sent::Null)) {
        fields[id] = sender.into();
    }
    if schema.name == REPORT_TYPE {
        if id.is_some_and(|id| !matches!(&fields[id], Value::Text(id) if (1..=MAX_ID_BYTES).contains(&id.len()))) {
            return Err(Refusal::BadId);
        }
        if let Some((lat, lon)) = schema.position("lat").zip(schema.position("lon")) {
            let (lat, lon) = fields[lat].as_f64().zip(fields[lon].as_f64()).ok_or(Refusal::NoPosition)?;
            check_fix(lat, lon).map_err(Refusal::BadFix)?;
        }
    }
    Ok(Admitted { stream, row: Row::new(fields), dropped_fields })
}

/// It looks at every field that any version of the rules could take for the subject.
pub fn check_subject(grant: &Grant, event: &Event) -> Result<(), Refusal> {
    let is_covered = |subject: &Sent| match subject {
        Sent::Null => true,
        Sent::Text(id) => grant.speaks_for(id),
        Sent::Int(id) => grant.speaks_for(&id.to_string()),
        _ => false,
    };
    let mut subjects = event.fields.iter().filter(|(name, _)| name == "id");
    subjects.all(|(_, subject)| is_covered(subject)).then_some(()).ok_or(Refusal::OtherSubject)
}

fn record(schema: &Schema, sent: &[(String, Sent)], dropped: &mut u64) -> Vec<Value> {
    let mut fields = vec![Value::Null; schema.fields.len()];
    for (name, value) in sent {
        match schema.position(name) {
            Some(place) => fields[place] = loose::fit(&loosened(value), &schema.fields[place].ty, dropped),
            None => *dropped += 1,
        }
    }
    fields
}

pub fn loosened(value: &Sent) -> Value {
    match value {
        Sent::Null => Value::Null,
        Sent::Bool(b) => Value::Bool(*b),
        Sent::Int(n) => Value::Int(*n),
        Sent::Float(x) => Value::Float(*x),
        Sent::Text(text) => text.as_str().into(),
        Sent::List(members) => loose::list(members.iter().map(loosened)),
        Sent::Record(fields) => loose::record(fields.iter().map(|(name, value)| (name.as_str(), loosened(value)))),
    }
}
