//! Checked event patterns.

use std::sync::Arc;

use throng_model::Schema;

use crate::{Expr, StreamId};

#[derive(Clone, Debug, PartialEq)]
pub struct EventPattern {
    /// Of a match: a field for each tag.
    pub schema: Arc<Schema>,
    pub atoms: Vec<Atom>,
}

/// One place in a pattern that waits for an event.
#[derive(Clone, Debug, PartialEq)]
pub struct Atom {
    pub stream: StreamId,
    /// It reads the arriving event as source 0, and the tags so far as source 1.
    pub filter: Expr,
}

impl EventPattern {
    /// Every expression in it.
    pub fn expressions(&self) -> Vec<&Expr> {
        self.atoms.iter().map(|atom| &atom.filter).collect()
    }

    /// How long after its first event a match can end, in milliseconds. There is none if it may wait for ever.
    pub fn horizon(&self) -> Option<i64> {
        None
    }
}
