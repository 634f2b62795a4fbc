use std::sync::Arc;

use throng_model::{Schema, Type};

use crate::{Expr, Span};

/// Checked rules. No stream feeds itself, even by way of others.
#[derive(Clone, Debug, Default)]
pub struct Program {
    /// The declared event types come first.
    pub streams: Vec<Stream>,
    /// In the order of the text, which is the order in which they see an event.
    pub statements: Vec<Statement>,
}

/// An index into `Program::streams`.
pub type StreamId = usize;

#[derive(Clone, Debug)]
pub struct Stream {
    pub schema: Arc<Schema>,
    /// Whether `create schema` made it, so that its events may come from outside.
    pub declared: bool,
    pub kind: StreamKind,
    /// Of its name, in `create schema` or else in the first statement that inserts into it.
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StreamKind {
    Events,
    /// A table from outside. Each event is a whole version of it: one array of all its rows.
    Reference,
}

#[derive(Clone, Debug)]
pub struct Statement {
    /// Of the name after `insert into`.
    pub span: Span,
    /// The processing nodes that it is pinned to, by name. With none, any may run it.
    pub nodes: Vec<String>,
    pub sources: Vec<Source>,
    /// `where` and each `on`.
    pub condition: Expr,
    pub group_by: Vec<Expr>,
    pub aggregates: Vec<Aggregate>,
    pub having: Expr,
    /// One for each field of `target`.
    pub columns: Vec<Expr>,
    /// The period of `output snapshot`, in milliseconds.
    pub snapshot: Option<i64>,
    pub target: StreamId,
}

/// One stream in `from`. Its expressions read the arriving event as source 0, whatever its place in a join.
#[derive(Clone, Debug)]
pub struct Source {
    pub alias: String,
    pub stream: StreamId,
    pub filter: Expr,
    pub window: Window,
}

/// The intersection of a source's data windows: an event leaves when any of them drops it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Window {
    /// False if the source has no window at all, as opposed to `#keepall`.
    pub present: bool,
    /// `#time`, in milliseconds.
    pub time: Option<i64>,
    /// `#length` and `#lastevent`.
    pub length: Option<usize>,
    /// The key of each `#unique`.
    pub unique: Vec<Vec<Expr>>,
    /// `#time_batch`, in milliseconds.
    pub batch: Option<i64>,
    pub instant: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Aggregate {
    pub kind: AggregateKind,
    /// A non-null constant for `count(*)`.
    pub value: Expr,
    /// Of `value`.
    pub ty: Type,
    pub distinct: bool,
    pub filter: Expr,
}

#[derive(Clone, Debug, PartialEq)]
pub enum AggregateKind {
    Count,
    Sum,
    Avg,
    Min,
    Max,
    Peaks(Box<Peaks>),
}

/// In the given order, keeps each row that is farther than `within` plus both margins from all the rows kept so far.
#[derive(Clone, Debug, PartialEq)]
pub struct Peaks {
    pub lat: Expr,
    pub lon: Expr,
    pub within: f64,
    pub margin: Expr,
    pub order_by: Vec<SortKey>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SortKey {
    pub expr: Expr,
    pub descending: bool,
}

impl Program {
    pub fn stream_named(&self, name: &str) -> Option<StreamId> {
        self.streams.iter().position(|stream| stream.schema.name == name)
    }

    pub fn name(&self, stream: StreamId) -> &str {
        &self.streams[stream].schema.name
    }

    /// In the order of their ids.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.streams.iter().map(|stream| stream.schema.name.as_str())
    }

    /// The types of the events that may come from outside. Their places are their stream ids.
    pub fn input_schemas(&self) -> impl Iterator<Item = &Arc<Schema>> {
        self.streams.iter().take_while(|stream| stream.declared).map(|stream| &stream.schema)
    }

    /// The numbers of the statements that insert into a stream.
    pub fn writers(&self, stream: StreamId) -> impl Iterator<Item = usize> {
        (0..self.statements.len()).filter(move |&number| self.statements[number].target == stream)
    }

    pub fn is_read(&self, stream: StreamId) -> bool {
        self.statements.iter().flat_map(|statement| &statement.sources).any(|source| source.stream == stream)
    }
}

impl Statement {
    pub fn is_aggregated(&self) -> bool {
        !self.aggregates.is_empty()
    }

    /// Whether a group gives one row, because all that is selected is the same for each of its events. Otherwise each
    /// event gives a row, with its group's aggregates beside it.
    pub fn is_row_per_group(&self) -> bool {
        self.is_aggregated() && self.columns.iter().chain([&self.having]).all(|expr| expr.follows_from(&self.group_by))
    }

    /// Whether it only filters and projects.
    pub fn is_stateless(&self) -> bool {
        !self.is_aggregated() && !self.sources[0].window.present
    }

    /// Every expression that is evaluated on the rows of `from`, or on their groups.
    pub fn expressions_mut(&mut self) -> Vec<&mut Expr> {
        let mut all = vec![&mut self.condition, &mut self.having];
        all.extend(self.group_by.iter_mut().chain(&mut self.columns));
        for aggregate in &mut self.aggregates {
            all.extend([&mut aggregate.value, &mut aggregate.filter]);
            if let AggregateKind::Peaks(peaks) = &mut aggregate.kind {
                all.extend([&mut peaks.lat, &mut peaks.lon, &mut peaks.margin]);
                all.extend(peaks.order_by.iter_mut().map(|key| &mut key.expr));
            }
        }
        all
    }
}

impl Window {
    /// Whether events enter all at once, in place of those before.
    pub fn is_batch(&self) -> bool {
        self.batch.is_some() || self.instant
    }
}
