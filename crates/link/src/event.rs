use crate::{EncodedEvent, Fingerprint, Token};

/// What a mobile node reports. Fields go by name, so a client keeps working when a schema gains some.
#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    /// The name of the event type.
    pub kind: String,
    /// Milliseconds since the Unix epoch.
    pub time: i64,
    /// As the client sent them: a name may be unknown, or come twice.
    pub fields: Vec<(String, Value)>,
}

impl Event {
    pub fn new<'a>(kind: &str, time: i64, fields: impl IntoIterator<Item = (&'a str, Value)>) -> Self {
        Event {
            kind: kind.into(),
            time,
            fields: fields.into_iter().map(|(name, value)| (name.into(), value)).collect(),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(String),
    List(Vec<Value>),
    Record(Vec<(String, Value)>),
}

impl Value {
    pub fn as_f64(&self) -> Option<f64> {
        match self {
            Value::Float(number) => Some(*number),
            Value::Int(number) => Some(*number as f64),
            _ => None,
        }
    }
}

/// A gateway's final word on one event.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    OnTime,
    Late,
    Refused(String),
}

/// Who a client is. With an event's sequence number it identifies that event at every gateway.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Hello {
    pub id: String,
    /// Drawn at random each time that the client starts, so that it may number its events from 0 again.
    pub run: u64,
}

/// All that a `HELLO` says.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Greeting {
    pub hello: Hello,
    pub token: Option<Token>,
    /// Whether the client takes lists of gateways, and moves when it is asked to.
    pub follows: bool,
    /// Whether it may ask moving queries.
    pub asks: bool,
}

/// A point of attachment, as one gateway tells of another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attachment {
    /// `HOST:PORT`.
    pub address: String,
    pub fingerprint: Fingerprint,
}

/// What a client listens to, besides the messages for itself, its area and everyone.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Interests {
    pub groups: Vec<String>,
    pub streams: Vec<String>,
}

/// A message to a mobile node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Letter {
    /// Those for one node rise, and are the same at every gateway.
    pub number: u64,
    /// By the gateway's clock.
    pub expires: i64,
    pub event: EncodedEvent,
}

/// A client's answer to one letter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Receipt {
    pub number: u64,
    /// Whether its application has it, now or from before.
    pub taken: bool,
}
