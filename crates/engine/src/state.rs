//! State that travels.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use throng_epl::{Origin, StreamId};
use throng_model::{Row, Time};

use crate::operator::{Entry, Held};
use crate::plan::Step;
use crate::store::Content;
use crate::{Area, Plan};

/// All that an engine remembers at a cut in time. Each event, group and partition in it tells by its content where it
/// belongs, so the states of slices can be merged and divided anew.
#[derive(Clone, Serialize, Deserialize)]
pub struct State {
    pub clock: Time,
    pub(crate) statements: BTreeMap<usize, Held>,
    pub(crate) stores: Vec<Content>,
}

/// A kind of row that a keyed stage divides by a key of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Holder {
    Stream(StreamId),
    /// What a pattern or a `match_recognize` has found.
    Matches {
        statement: usize,
        source: usize,
    },
}

/// Tells one slice's share of a state.
#[derive(Clone, Copy)]
pub struct Share<'a> {
    pub area: Option<&'a dyn Area>,
    pub holds: &'a dyn Fn(Holder, &Row) -> bool,
}

impl State {
    /// Adds the state of another slice of the same stage, at the same cut. What both have is kept once.
    pub fn merge(&mut self, plan: &Plan, mut other: State) {
        for (number, step) in plan.running().filter(|(_, step)| !step.sets_variables()) {
            if let Some((held, theirs)) = self.statements.get_mut(&number).zip(other.statements.remove(&number)) {
                held.merge(step, theirs);
            }
        }
        self.stores.iter_mut().zip(other.stores).for_each(|(content, theirs)| content.merge(theirs));
    }
}

impl Share<'_> {
    pub fn has_event(&self, stream: StreamId, row: &Row) -> bool {
        self.area.is_some() || (self.holds)(Holder::Stream(stream), row)
    }

    /// Whether it keeps a row of this source's window.
    pub fn keeps(&self, step: &Step, source: usize, row: &Row) -> bool {
        match (self.area, step.statement.sources[source].origin.stream()) {
            (Some(_), Some(_)) => step.is_in_sight(self.area, source, row),
            (_, Some(stream)) => self.has_event(stream, row),
            (_, None) => self.has_match(step, source, row),
        }
    }

    /// Whether it speaks for a row of `from`.
    pub fn owns(&self, step: &Step, entries: &[Arc<Entry>]) -> bool {
        if let Some((area, anchor)) = self.area.zip(step.anchor()) {
            return area.owns(step.position(anchor, &entries[anchor].row));
        }
        let sources = step.statement.sources.iter().zip(entries).enumerate();
        let mut telling =
            sources.filter(|(_, (source, entry))| !entry.is_missing() && !matches!(source.origin, Origin::Store(_)));
        telling.next().is_none_or(|(number, (source, entry))| match source.recognize {
            Some(_) => self.has_match(step, number, &entry.row),
            None => self.keeps(step, number, &entry.row),
        })
    }

    fn has_match(&self, step: &Step, source: usize, row: &Row) -> bool {
        self.area.is_some() || (self.holds)(Holder::Matches { statement: step.number, source }, row)
    }
}
