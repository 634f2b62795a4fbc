//! State that travels.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use throng_epl::{Origin, StreamId};
use throng_model::{Row, Time};

use crate::operator::{Entry, Held};
use crate::plan::{Method, Step};
use crate::store::Content;
use crate::{Area, Fault, Plan};

/// All that an engine remembers at a cut in time. Each event, group and partition in it tells by its content where it
/// belongs, so the states of slices can be merged and divided anew.
#[derive(Clone, Serialize, Deserialize)]
pub struct State {
    pub clock: Time,
    pub(crate) statements: BTreeMap<usize, Held>,
    pub(crate) stores: Vec<Content>,
    /// One for each statement that has been stopped.
    pub(crate) faults: Vec<Fault>,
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
    /// Adds the state of another slice of the same stage, at the same cut. What both have is kept once, and a statement
    /// that was stopped in either is stopped.
    pub fn merge(&mut self, plan: &Plan, mut other: State) {
        other.faults.retain(|fault| !self.is_stopped(fault.statement));
        self.faults.append(&mut other.faults);
        for (number, step) in plan.running() {
            let lacks_sweep = matches!(step.method, Method::Fused { into, .. } if self.is_stopped(into));
            let held = match (self.statements.remove(&number), other.statements.remove(&number)) {
                _ if lacks_sweep || self.is_stopped(number) => None,
                (Some(mut held), Some(theirs)) if !step.sets_variables() => {
                    held.merge(step, theirs);
                    Some(held)
                }
                (held, theirs) => held.or(theirs),
            };
            self.statements.extend(held.map(|held| (number, held)));
        }
        self.stores.iter_mut().zip(other.stores).for_each(|(content, theirs)| content.merge(theirs));
    }

    pub fn is_stopped(&self, statement: usize) -> bool {
        self.faults.iter().any(|fault| fault.statement == statement)
    }

    /// Lets the chosen statements run again, if they were stopped.
    pub fn revive(&mut self, chosen: impl Fn(usize) -> bool) {
        self.faults.retain(|fault| !chosen(fault.statement));
    }

    /// Gives a statement the state that its twin `old` has under another plan, whose streams have these ids here.
    ///
    /// The orders of its events keep the old statements' numbers. Those break only ties in time, and all that is yet to
    /// come is later.
    pub fn take_statement(&mut self, number: usize, from: &mut State, old: usize, streams: &[Option<StreamId>]) {
        self.revive(|stopped| stopped == number);
        if let Some(mut held) = from.statements.remove(&old) {
            held.renumber(streams);
            self.statements.insert(number, held);
        }
    }

    /// Likewise for a named window, a table or a variable.
    pub fn take_store(&mut self, store: StreamId, from: &mut State, old: StreamId) {
        if let Some(content) = from.stores.get_mut(old) {
            self.stores[store] = std::mem::replace(content, Content::Nothing);
        }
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
