//! What a gateway writes to its log.

use serde::{Deserialize, Serialize};
use throng_engine::Message;
use throng_epl::Program;
use throng_link::{EncodedEvent, Event};
use throng_member::{decode, encode};
use throng_model::{Order, Root, Row, Time, system};
use throng_store::history::{self, Shapes};

use crate::intake::{Admitted, admit, loosened};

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
    #[serde(with = "serde_bytes")]
    event: Vec<u8>,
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
        let mut events = Vec::new();
        for entry in Block::from_bytes(bytes)?.entries {
            let event = entry.stored(shapes)?;
            events.extend(entry.late_at.map(|at| shapes.notice(&event, at)));
            events.push(event);
        }
        Some(events)
    }

    /// These bytes without the events about a node, if there are any.
    pub fn without(bytes: &[u8], id: &str) -> Option<Vec<u8>> {
        let (mut block, mut shapes) = (Block::from_bytes(bytes)?, Shapes::default());
        let count = block.entries.len();
        block.entries.retain(|entry| entry.stored(&mut shapes).and_then(|it| it.subject()).is_none_or(|it| it != id));
        (block.entries.len() < count).then(|| block.to_bytes())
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
        let Admitted { stream, row, .. } =
            admit(program, &self.client, &EncodedEvent::decode(&self.event).ok()?).ok()?;
        Some(Message { stream, order: Order::input(self.stamped, self.root), row: Some(row) })
    }

    /// Its `LateEvent`, if these rules have that type.
    pub fn late_message(&self, program: &Program, at: Time) -> Option<Message> {
        let (stream, mut shapes) = (program.stream_named(system::LATE)?, Shapes::default());
        let late = self.stored(&mut shapes)?;
        let row = shapes.notice(&late, at).row(&program.streams[stream].schema);
        Some(Message { stream, order: Order::input(at, self.root), row: Some(row) })
    }

    fn stored(&self, shapes: &mut Shapes) -> Option<history::Event> {
        let Event { kind, fields, .. } = EncodedEvent::decode(&self.event).ok()?;
        Some(history::Event {
            at: self.stamped,
            root: self.root,
            late_at: self.late_at,
            sender: self.client.as_str().into(),
            shape: shapes.get(&kind, fields.iter().map(|(name, _)| name.as_str()), true),
            values: Row::new(fields.iter().map(|(_, value)| loosened(value))),
        })
    }
}
