use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use throng_model::loose::loosen;
use throng_model::{Root, Row, Schema, Text, Time, Value, geo, system};

use super::Fitting;

/// An event whose fields go by name, so that any version of the rules can read it.
#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub at: Time,
    pub root: Root,
    /// When it came, if that was too late.
    pub late_at: Option<Time>,
    /// Empty unless a client or a source brought it.
    pub sender: Text,
    pub shape: Arc<Shape>,
    /// As [`throng_model::loose`] has them, one for each name.
    pub values: Row,
}

/// An event's place in the one order.
pub type Key = (Time, Root);

/// What events of one type with the same fields share.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "Outline", into = "Outline")]
pub struct Shape {
    pub kind: String,
    pub names: Vec<String>,
    /// Whether it is as a client sent it: `ts` is then its time, and `sender` and a missing `id` are its sender.
    pub is_sent: bool,
    pub(super) id: Option<usize>,
    /// The places of `lat` and `lon`.
    pub(super) position: Option<(usize, usize)>,
}

type Outline = (String, Vec<String>, bool);

/// Makes events that share their shapes.
#[derive(Default)]
pub struct Shapes {
    /// By type, with the latest first.
    known: HashMap<Vec<u8>, Vec<Arc<Shape>>>,
}

impl Event {
    pub fn kind(&self) -> &str {
        &self.shape.kind
    }

    pub fn key(&self) -> Key {
        (self.at, self.root)
    }

    /// When it was stored, or else its own time.
    pub fn due(&self) -> Time {
        self.late_at.unwrap_or(self.at)
    }

    /// Its latitude and longitude.
    pub fn position(&self) -> Option<(f64, f64)> {
        self.shape.position.and_then(|(lat, lon)| position(&self.values[lat], &self.values[lon]))
    }

    /// The id of the node that it is about.
    pub fn subject(&self) -> Option<Text> {
        match self.shape.id.map(|id| &self.values[id]) {
            Some(Value::Text(id)) => Some(id.clone()),
            Some(Value::Int(id)) => Some(id.to_string().into()),
            _ => Some(self.sender.clone()).filter(|sender| !sender.is_empty()),
        }
    }

    /// For many events, keep a [`Fitting`].
    pub fn row(&self, schema: &Arc<Schema>) -> Row {
        Row::new(Fitting::new(&self.shape, schema).values(self, &mut 0))
    }

    /// Roughly its bytes in memory.
    pub fn weight(&self) -> usize {
        size_of::<Self>() + self.values.iter().map(Value::weight).sum::<usize>()
    }
}

pub(super) fn position(lat: &Value, lon: &Value) -> Option<(f64, f64)> {
    lat.as_f64().zip(lon.as_f64()).filter(|&(lat, lon)| geo::on_globe(lat, lon))
}

/// Puts events in the one order, each once. One that was on time anywhere is on time.
pub fn sort(events: &mut Vec<Event>) {
    events.sort_by(|a, b| a.key().cmp(&b.key()).then_with(|| (a.kind(), a.late_at).cmp(&(b.kind(), b.late_at))));
    events.dedup_by(|a, b| a.key() == b.key() && a.kind() == b.kind());
}

impl From<Outline> for Shape {
    fn from((kind, names, is_sent): Outline) -> Self {
        let place = |wanted| names.iter().rposition(|name| name == wanted);
        Shape { id: place("id"), position: place("lat").zip(place("lon")), kind, names, is_sent }
    }
}

impl From<Shape> for Outline {
    fn from(shape: Shape) -> Self {
        (shape.kind, shape.names, shape.is_sent)
    }
}

impl Shapes {
    /// The names are in UTF-8.
    pub fn get<'a>(&mut self, kind: &[u8], names: impl Iterator<Item = &'a [u8]> + Clone, is_sent: bool) -> Arc<Shape> {
        let is_it = |shape: &&Arc<Shape>| {
            shape.is_sent == is_sent && shape.names.iter().map(String::as_bytes).eq(names.clone())
        };
        if let Some(shape) = self.known.get(kind).and_then(|known| known.iter().find(is_it)) {
            return shape.clone();
        }
        let text = |name: &[u8]| String::from_utf8_lossy(name).into_owned();
        let shape = Arc::new(Shape::from((text(kind), names.map(text).collect(), is_sent)));
        let known = self.known.entry(kind.to_owned()).or_default();
        known.truncate(MAX_KNOWN - 1);
        known.insert(0, shape.clone());
        shape
    }

    /// The `LateEvent` that is published at this time in place of an event.
    pub fn notice(&mut self, late: &Event, at: Time) -> Event {
        let id = late.shape.id.map(|id| &late.values[id]).filter(|id| matches!(id, Value::Text(_)));
        let values = Row::new([id.cloned().unwrap_or_default(), late.kind().into(), Value::Int(late.at)]);
        let shape = self.get(system::LATE.as_bytes(), ["id", "type", "stamped"].into_iter().map(str::as_bytes), true);
        Event { at, root: late.root, late_at: None, sender: late.sender.clone(), shape, values }
    }

    /// An event that is on time, from a row of this type. Its nulls are left out.
    pub fn event(&mut self, (at, root): Key, schema: &Schema, row: &[Value]) -> Event {
        let mut present = schema.fields.iter().zip(row).filter(|(_, value)| !value.is_null());
        let shape = self.get(schema.name.as_bytes(), present.clone().map(|(field, _)| field.name.as_bytes()), false);
        let next = |_| present.next().map_or(Value::Null, |(field, value)| loosen(value, &field.ty));
        let values = Row::new((0..shape.names.len()).map(next));
        Event { at, root, late_at: None, sender: Text::new(), shape, values }
    }
}

/// For each type. Past it, equal shapes are merely not shared.
const MAX_KNOWN: usize = 64;
