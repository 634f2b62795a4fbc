use throng_link as link;

use crate::{Timestamp, Value, event};

/// What a client listens to, besides the messages for its id, for an area that it is in, and for everyone.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Interests(pub(crate) link::Interests);

/// A message for this client, or an event of a stream that it subscribes to.
#[derive(Clone, Debug, PartialEq)]
pub struct Message {
    pub(crate) number: u64,
    pub(crate) event: link::Event,
}

impl Interests {
    /// No group and no stream.
    pub fn new() -> Self {
        Self::default()
    }

    /// Joins a group, of 50 at most.
    pub fn group(mut self, name: impl Into<String>) -> Self {
        self.0.groups.push(name.into());
        self
    }

    /// Subscribes to the events of a stream, of 50 at most.
    pub fn stream(mut self, name: impl Into<String>) -> Self {
        self.0.streams.push(name.into());
        self
    }

    /// The names of the groups.
    pub fn groups(&self) -> &[String] {
        &self.0.groups
    }

    /// The names of the streams.
    pub fn streams(&self) -> &[String] {
        &self.0.streams
    }
}

impl Message {
    /// `MNMessage`, or the name of the stream.
    pub fn kind(&self) -> &str {
        &self.event.kind
    }

    /// When it was sent.
    pub fn time(&self) -> Timestamp {
        Timestamp(self.event.time)
    }

    /// It rises from each message to the next, though not by one. `MNDelivered` has the same number.
    pub fn number(&self) -> u64 {
        self.number
    }

    /// The text of an `MNMessage`.
    pub fn body(&self) -> Option<String> {
        self.get("body").as_str().map(str::to_owned)
    }

    /// A field, or null.
    pub fn get(&self, name: &str) -> Value {
        event::get(&self.event.fields, name)
    }

    /// The fields that are not null.
    pub fn fields(&self) -> impl Iterator<Item = (&str, Value)> {
        self.event.fields.iter().map(|(name, value)| (name.as_str(), Value(value.clone())))
    }
}
