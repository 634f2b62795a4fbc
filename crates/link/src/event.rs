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
