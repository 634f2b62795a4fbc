//! What a gateway writes to its log.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use throng_engine::Message;
use throng_epl::Program;
use throng_link::EncodedEvent;
use throng_member::{decode, encode};
use throng_model::{Order, Root, Row, Text, Time, system};
use throng_store::history::{self, Shapes};

use crate::admission::{Admission, loose_field};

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
    pub client: Text,
    #[serde(with = "as_bytes")]
    event: EncodedEvent,
}

impl Block {
    pub fn to_bytes(&self) -> Vec<u8> {
        encode(self)
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        decode(bytes)
    }

    /// The events in these bytes as history keeps them, with a `LateEvent` for each that was late.
    pub fn events(bytes: &[u8], shapes: &mut Shapes) -> Option<Vec<history::Event>> {
        let entries = Block::from_bytes(bytes)?.entries;
        let mut events = Vec::with_capacity(entries.len());
        for entry in entries {
            let event = entry.stored(shapes);
            events.extend(entry.late_at.map(|at| shapes.notice(&event, at)));
            events.push(event);
        }
        Some(events)
    }

    /// These bytes without the events about a node, if there are any.
    pub fn without(bytes: &[u8], id: &str) -> Option<Vec<u8>> {
        let (mut block, mut shapes) = (Block::from_bytes(bytes)?, Shapes::default());
        let count = block.entries.len();
        block.entries.retain(|entry| entry.stored(&mut shapes).subject().is_none_or(|it| it != id));
        (block.entries.len() < count).then(|| block.to_bytes())
    }

    /// Nothing in it is later.
    pub fn time(&self) -> Time {
        self.entries.iter().map(Entry::due).fold(self.lease, Time::max)
    }
}

impl Entry {
    pub(crate) fn new(client: Text, root: Root, event: EncodedEvent, late_at: Option<Time>) -> Self {
        Entry { stamped: event.time(), late_at, root, client, event }
    }

    /// When the rules get it, or its `LateEvent`.
    pub fn due(&self) -> Time {
        self.late_at.unwrap_or(self.stamped)
    }

    /// Roughly its bytes.
    pub fn weight(&self) -> usize {
        size_of::<Self>() + self.client.len() + self.event.as_bytes().len()
    }

    /// The event itself, if these rules take it.
    pub fn message(&self, admission: &mut Admission) -> Option<Message> {
        let admitted = admission.admit(&self.client, &self.event).ok()?;
        Some(Message {
            stream: admitted.stream,
            order: Order::input(self.stamped, self.root),
            row: Some(admitted.row()),
        })
    }

    /// Its `LateEvent`, if these rules have that type.
    pub fn late_message(&self, program: &Program, at: Time) -> Option<Message> {
        let (stream, mut shapes) = (program.stream_named(system::LATE)?, Shapes::default());
        let late = self.stored(&mut shapes);
        let row = shapes.notice(&late, at).row(&program.streams[stream].schema);
        Some(Message { stream, order: Order::input(at, self.root), row: Some(row) })
    }

    fn stored(&self, shapes: &mut Shapes) -> history::Event {
        let mut names = SmallVec::<[&[u8]; 16]>::new();
        let values = Row::new(self.event.fields().map(|(name, value)| {
            names.push(name);
            loose_field(value)
        }));
        let (shape, sender) = (shapes.get(self.event.kind(), names.iter().copied(), true), self.client.clone());
        history::Event { at: self.stamped, root: self.root, late_at: self.late_at, sender, shape, values }
    }
}

mod as_bytes {
    use serde::{Deserialize, Deserializer, Serializer, de};
    use throng_link::EncodedEvent;

    pub fn serialize<S: Serializer>(event: &EncodedEvent, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(event.as_bytes())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<EncodedEvent, D::Error> {
        EncodedEvent::from_bytes(<&[u8]>::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}
