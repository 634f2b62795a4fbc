//! What a gateway writes to its log.

use serde::{Deserialize, Serialize};
use throng_engine::Message;
use throng_epl::Program;
use throng_link::{EncodedEvent, Event, Value as Sent};
use throng_member::{decode, encode};
use throng_model::{Order, Root, Row, Time, Type, Value, system};

use crate::intake::{Admitted, admit};

/// What one commit writes.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Block {
    /// No later block has an entry that is due before this.
    pub watermark: Time,
    /// The gateway may publish watermarks up to this without writing again, so after a restart it begins there.
    pub lease: Time,
    pub entries: Vec<Entry>,
}

/// An event as its client sent it, so that any version of the rules can read it, and its verdict.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub stamped: Time,
    /// When it came, if that was too late.
    pub late_at: Option<Time>,
    pub root: Root,
    pub client: String,
    event: Vec<u8>,
}

impl Block {
    pub fn to_bytes(&self) -> Vec<u8> {
        encode(self)
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        decode(bytes)
    }

    /// Nothing in it is later.
    pub fn time(&self) -> Time {
        self.entries.iter().map(Entry::due).fold(self.lease, Time::max)
    }
}

impl Entry {
    pub(crate) fn new(client: &str, root: Root, event: &Event, late_at: Option<Time>) -> Result<Self, String> {
        let bytes = EncodedEvent::new(event).map_err(|error| error.to_string())?.as_bytes().to_vec();
        Ok(Entry { stamped: event.time, late_at, root, client: client.to_owned(), event: bytes })
    }

    /// When the rules get it, or its `LateEvent`.
    pub fn due(&self) -> Time {
        self.late_at.unwrap_or(self.stamped)
    }

    /// Roughly its bytes.
    pub fn weight(&self) -> usize {
        size_of::<Self>() + self.client.len() + self.event.len()
    }

    /// The event itself, if these rules take it.
    pub fn message(&self, program: &Program) -> Option<Message> {
        self.message_and_rest(program).map(|(message, _)| message)
    }

    /// With the number of its fields that these rules have no place for.
    pub fn message_and_rest(&self, program: &Program) -> Option<(Message, u64)> {
        let Admitted { stream, row, dropped_fields } =
            admit(program, &self.client, &EncodedEvent::decode(&self.event).ok()?).ok()?;
        Some((Message { stream, order: Order::input(self.stamped, self.root), row: Some(row) }, dropped_fields))
    }

    /// Its `LateEvent`, if these rules have that type.
    pub fn late_message(&self, program: &Program, at: Time) -> Option<Message> {
        let (stream, late) = (program.stream_named(system::LATE)?, EncodedEvent::decode(&self.event).ok()?);
        let subject = late.fields.iter().find_map(|(name, value)| match value {
            Sent::Text(id) if name == "id" => Some(id),
            _ => None,
        });
        let fields = program.streams[stream].schema.fields.iter().map(|field| match (field.name.as_str(), &field.ty) {
            ("id", Type::String) => subject.unwrap_or(&self.client).as_str().into(),
            ("type", Type::String) => late.kind.as_str().into(),
            ("ts", Type::Long) => Value::Int(at),
            ("stamped", Type::Long) => Value::Int(late.time),
            _ => Value::Null,
        });
        Some(Message { stream, order: Order::input(at, self.root), row: Some(Row::new(fields)) })
    }
}
