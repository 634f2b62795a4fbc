use std::collections::HashSet;
use std::sync::Arc;

use throng_model::{Schema, Value};

use crate::{Aggregate, Span, Statement};

/// Checked rules.
#[derive(Clone, Debug, Default)]
pub struct Program {
    /// The declared event types come first.
    pub streams: Vec<Stream>,
    /// In the order of the text, which is the order in which they see an event.
    pub statements: Vec<Statement>,
}

/// An index into `Program::streams`.
pub type StreamId = usize;

/// Anything that statements read or write by name.
#[derive(Clone, Debug)]
pub struct Stream {
    pub schema: Arc<Schema>,
    /// Whether `create schema` made it, so that its events may come from outside.
    pub declared: bool,
    pub kind: StreamKind,
    /// Of its name, where it is created or else in the first statement that inserts into it.
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub enum StreamKind {
    Events,
    /// A table from outside. Each event is a whole version of it: one array of all its rows.
    Reference,
    /// Its readers hear of the rows that enter and leave. What is inserted into it comes by way of its `inlet`.
    NamedWindow {
        inlet: StreamId,
    },
    /// Its events overtake those that wait in other streams, as in Esper.
    Inlet,
    Table(Arc<Table>),
    /// With its first value. Its schema has one field.
    Variable(Value),
}

#[derive(Debug, PartialEq)]
pub struct Table {
    /// The fields of the primary key.
    pub key: Vec<usize>,
    /// The fields that `into table` keeps up.
    pub aggregates: Vec<(usize, Aggregate)>,
}

impl Program {
    pub fn stream_named(&self, name: &str) -> Option<StreamId> {
        self.streams.iter().position(|stream| stream.schema.name == name)
    }

    pub fn name(&self, stream: StreamId) -> &str {
        &self.streams[stream].schema.name
    }

    /// The streams that have events to print, with their names.
    pub fn printable(&self) -> impl Iterator<Item = (StreamId, &str)> {
        let has_events = |&stream: &StreamId| self.streams[stream].has_events();
        (0..self.streams.len()).filter(has_events).map(|stream| (stream, self.name(stream)))
    }

    /// Those that rules can read in `from`.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let named = |stream: &&Stream| !matches!(stream.kind, StreamKind::Inlet | StreamKind::Variable(_));
        self.streams.iter().filter(named).map(|stream| stream.schema.name.as_str())
    }

    /// The types of the events that may come from outside. Their places are their stream ids.
    pub fn input_schemas(&self) -> impl Iterator<Item = &Arc<Schema>> {
        self.streams.iter().take_while(|stream| stream.declared).map(|stream| &stream.schema)
    }

    /// The numbers of the statements that insert into a stream, or change it.
    pub fn writers(&self, stream: StreamId) -> impl Iterator<Item = usize> {
        (0..self.statements.len()).filter(move |&number| self.statements[number].targets().any(|t| t == stream))
    }

    /// Those that some statement hears or looks up.
    pub fn streams_read(&self) -> HashSet<StreamId> {
        self.statements.iter().flat_map(Statement::reads).collect()
    }
}

impl Stream {
    pub fn has_events(&self) -> bool {
        matches!(self.kind, StreamKind::Events | StreamKind::NamedWindow { .. })
    }

    /// Whether its messages may come from a file or a gateway.
    pub fn comes_from_outside(&self) -> bool {
        self.declared || self.kind == StreamKind::Reference
    }
}
