use std::time::{SystemTime, UNIX_EPOCH};

use throng_link as link;

/// An event of any type that the deployment declares.
///
/// Fields go by name, and those left out are null. If there is no `id`, the gateway fills in the client's.
///
/// ```
/// use std::time::SystemTime;
/// use throng_client::{Event, Value};
///
/// let event = Event::new("DoorOpened", SystemTime::now())
///     .field("door", 2)
///     .field("tags", vec!["rear", "ramp"])
///     .field("driver", Value::record([("name", "Ana")]));
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Event(pub(crate) link::Event);

/// When something happened. It converts from [`SystemTime`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(pub(crate) i64);

/// The value of a field. It converts from booleans, numbers and strings, from an `Option` (`None` is null), and from a
/// `Vec` (a list).
#[derive(Clone, Debug, PartialEq)]
pub struct Value(pub(crate) link::Value);

impl Event {
    /// An event of the named type, with no fields yet.
    pub fn new(kind: impl Into<String>, time: impl Into<Timestamp>) -> Self {
        Event(link::Event { kind: kind.into(), time: time.into().0, fields: Vec::new() })
    }

    /// Sets a field, in place of any earlier value.
    #[must_use]
    pub fn field(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        set(&mut self.0.fields, name.into(), value.into());
        self
    }
}

/// For Throng's own crates. The link's types are not a stable API.
#[doc(hidden)]
impl From<link::Event> for Event {
    fn from(event: link::Event) -> Self {
        Event(event)
    }
}

impl Timestamp {
    /// From milliseconds since the Unix epoch.
    pub fn from_millis(millis: i64) -> Self {
        Timestamp(millis)
    }

    /// In milliseconds since the Unix epoch.
    pub fn as_millis(self) -> i64 {
        self.0
    }
}

impl From<SystemTime> for Timestamp {
    fn from(time: SystemTime) -> Self {
        Timestamp(match time.duration_since(UNIX_EPOCH) {
            Ok(after) => i64::try_from(after.as_millis()).unwrap_or(i64::MAX),
            Err(before) => i64::try_from(before.duration().as_millis()).map_or(i64::MIN, |millis| -millis),
        })
    }
}

impl Value {
    /// No value.
    pub const NULL: Value = Value(link::Value::Null);

    /// A nested event. Of two fields with one name, the later counts.
    pub fn record<N: Into<String>, V: Into<Value>>(fields: impl IntoIterator<Item = (N, V)>) -> Self {
        let mut record = Vec::new();
        fields.into_iter().for_each(|(name, value)| set(&mut record, name.into(), value.into()));
        Value(link::Value::Record(record))
    }

    /// None for a value of another kind, as with all that follow.
    pub fn as_bool(&self) -> Option<bool> {
        if let link::Value::Bool(value) = self.0 { Some(value) } else { None }
    }

    /// An integer.
    pub fn as_i64(&self) -> Option<i64> {
        if let link::Value::Int(value) = self.0 { Some(value) } else { None }
    }

    /// Any number.
    pub fn as_f64(&self) -> Option<f64> {
        self.0.as_f64()
    }

    /// Text, or a shape in WKT.
    pub fn as_str(&self) -> Option<&str> {
        if let link::Value::Text(text) = &self.0 { Some(text) } else { None }
    }

    /// The members of a list.
    pub fn members(&self) -> Option<Vec<Value>> {
        if let link::Value::List(members) = &self.0 { Some(members.iter().cloned().map(Value).collect()) } else { None }
    }

    /// A field of a record, or null.
    pub fn get(&self, name: &str) -> Value {
        if let link::Value::Record(fields) = &self.0 { get(fields, name) } else { Value::NULL }
    }
}

macro_rules! value_from {
    ($variant:ident: $($source:ty),+) => {$(
        impl From<$source> for Value {
            fn from(value: $source) -> Self {
                Value(link::Value::$variant(value.into()))
            }
        }
    )+};
}

value_from!(Bool: bool);
value_from!(Int: i8, i16, i32, i64, u8, u16, u32);
value_from!(Float: f32, f64);
value_from!(Text: &str, &String, String);

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Value::NULL, Into::into)
    }
}

impl<T: Into<Value>> From<Vec<T>> for Value {
    fn from(values: Vec<T>) -> Self {
        Value(link::Value::List(values.into_iter().map(|value| value.into().0).collect()))
    }
}

pub(crate) fn get(fields: &[(String, link::Value)], name: &str) -> Value {
    fields.iter().find(|(known, _)| known == name).map_or(Value::NULL, |(_, value)| Value(value.clone()))
}

fn set(fields: &mut Vec<(String, link::Value)>, name: String, value: Value) {
    match fields.iter_mut().find(|(known, _)| *known == name) {
        Some((_, old)) => *old = value.0,
        None => fields.push((name, value.0)),
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn values_convert_and_a_field_is_set_once() {
        let event = Event::new("T", UNIX_EPOCH - Duration::from_secs(2))
            .field("a", 1)
            .field("b", vec![Some(true), None])
            .field("a", Value::record([("x", 0.5), ("x", 1.5)]));
        let fields = vec![
            ("a".into(), link::Value::Record(vec![("x".into(), link::Value::Float(1.5))])),
            ("b".into(), link::Value::List(vec![link::Value::Bool(true), link::Value::Null])),
        ];
        assert_eq!(event.0, link::Event { kind: "T".into(), time: -2000, fields });
    }
}
