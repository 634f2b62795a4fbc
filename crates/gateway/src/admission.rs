//! Checks what a mobile node sends against its declared type.

use throng_epl::{Program, StreamId};
use throng_link::{EncodedEvent, Field, Grant, Value as Sent};
use throng_model::report::{BadFix, MAX_ID_BYTES, REPORT_TYPE, check_fix};
use throng_model::{Row, Schema, Type, Value, loose, nearest_name, system};

/// Gives events their types under one version of the rules. Keep it for a run of events, as most have one type.
pub struct Admission<'a> {
    program: &'a Program,
    /// Of the last event.
    form: Option<Form<'a>>,
    fields: Vec<Value>,
}

/// An event as the rules get it.
pub struct Admitted<'a> {
    pub stream: StreamId,
    fields: &'a mut Vec<Value>,
    /// Fields that the type lacks or that have another type. The event stays, as it would from a file.
    pub dropped_fields: u64,
}

/// A type, with the places of the fields that a gateway fills in or checks.
#[derive(Clone, Copy)]
struct Form<'a> {
    stream: StreamId,
    schema: &'a Schema,
    is_system: bool,
    is_report: bool,
    ts: Option<usize>,
    sender: Option<usize>,
    id: Option<usize>,
    position: Option<(usize, usize)>,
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

impl<'a> Admission<'a> {
    pub fn new(program: &'a Program) -> Self {
        Admission { program, form: None, fields: Vec::new() }
    }

    /// The field `ts` is always the event's time, `sender` the sender's id, and `id` likewise unless the event has one.
    pub fn admit(&mut self, sender: &str, event: &EncodedEvent) -> Result<Admitted<'_>, Refusal> {
        let form = self.form(event.kind(), sender == SYSTEM)?;
        let (fields, declared, mut dropped_fields, mut has_id) = (&mut self.fields, &form.schema.fields, 0, false);
        fields.clear();
        fields.resize_with(declared.len(), Value::default);
        for (name, value) in event.fields() {
            has_id |= name == b"id" && !matches!(value, Field::Null);
            // Names are too short for `memcmp` to pay.
            let is_named = |own: &[u8]| own.len() == name.len() && own.iter().zip(name).all(|(a, b)| a == b);
            match declared.iter().position(|field| is_named(field.name.as_bytes())) {
                Some(place) => {
                    fields[place] = loose::fit(&loose_field(value), &declared[place].ty, &mut dropped_fields)
                }
                None => dropped_fields += 1,
            }
        }
        if let Some(ts) = form.ts {
            fields[ts] = Value::Int(event.time());
        }
        for place in form.sender.into_iter().chain(form.id.filter(|_| !has_id)) {
            fields[place] = sender.into();
        }
        if form.is_report {
            let is_id = |id: &Value| matches!(id, Value::Text(id) if (1..=MAX_ID_BYTES).contains(&id.len()));
            if form.id.is_some_and(|id| !is_id(&fields[id])) {
                return Err(Refusal::BadId);
            }
            if let Some((lat, lon)) = form.position {
                let (lat, lon) = fields[lat].as_f64().zip(fields[lon].as_f64()).ok_or(Refusal::NoPosition)?;
                check_fix(lat, lon).map_err(Refusal::BadFix)?;
            }
        }
        Ok(Admitted { stream: form.stream, fields, dropped_fields })
    }

    fn form(&mut self, kind: &[u8], may_be_system: bool) -> Result<Form<'a>, Refusal> {
        let is_it = |form: &Form| form.schema.name.as_bytes() == kind && (may_be_system || !form.is_system);
        if let Some(form) = self.form.filter(is_it) {
            return Ok(form);
        }
        let is_allowed = |(_, schema): &(_, &Schema)| may_be_system || !system::ALL.contains(&schema.name.as_str());
        let allowed = || self.program.input_schemas().map(|schema| &**schema).enumerate().filter(is_allowed);
        let (stream, schema) = allowed().find(|(_, schema)| schema.name.as_bytes() == kind).ok_or_else(|| {
            let known = allowed().map(|(_, schema)| schema.name.as_str());
            Refusal::UnknownType(nearest_name(&String::from_utf8_lossy(kind), known).map(str::to_owned))
        })?;
        let named = |name: &str, ty: Type| schema.position(name).filter(|&place| schema.fields[place].ty == ty);
        Ok(*self.form.insert(Form {
            stream,
            schema,
            is_system: system::ALL.contains(&schema.name.as_str()),
            is_report: schema.name == REPORT_TYPE,
            ts: named("ts", Type::Long),
            sender: named("sender", Type::String),
            id: named("id", Type::String),
            position: schema.position("lat").zip(schema.position("lon")),
        }))
    }
}

impl Admitted<'_> {
    pub fn row(self) -> Row {
        Row::new(self.fields.drain(..))
    }
}

/// It looks at every field that any version of the rules could take for the subject.
pub fn check_subject(grant: &Grant, event: &EncodedEvent) -> Result<(), Refusal> {
    let is_covered = |subject: Field| match subject {
        Field::Null => true,
        Field::Text(id) => grant.speaks_for(id),
        Field::Int(id) => grant.speaks_for(&id.to_string()),
        _ => false,
    };
    let mut subjects = event.fields().filter(|(name, _)| name == b"id");
    subjects.all(|(_, subject)| is_covered(subject)).then_some(()).ok_or(Refusal::OtherSubject)
}

#[inline]
pub fn loose_field(field: Field) -> Value {
    match field {
        Field::Null => Value::Null,
        Field::Bool(b) => Value::Bool(b),
        Field::Int(n) => Value::Int(n),
        Field::Float(x) => Value::Float(x),
        Field::Text(text) => text.into(),
        Field::Nested(value) => loosened(&value),
    }
}

fn loosened(value: &Sent) -> Value {
    match value {
        Sent::List(members) => loose::list(members.iter().map(loosened)),
        Sent::Record(fields) => loose::record(fields.iter().map(|(name, value)| (name.as_str(), loosened(value)))),
        plain => loose_field(plain.into()),
    }
}
