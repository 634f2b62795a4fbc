use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use throng_model::{Row, Time};

use crate::eval::Key;
use crate::operator::{Entry, Group};

/// All that an engine remembers at a cut in time. It is a plain list of events and groups, each of which tells by its
/// content where it belongs, so the states of slices can be merged and divided anew.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct State {
    pub clock: Time,
    pub(crate) statements: BTreeMap<usize, Held>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Held {
    pub events: Vec<HeldEvent>,
    pub groups: Vec<(Key, Group)>,
    /// Whether the last firing was not empty.
    pub had_any: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HeldEvent {
    pub source: usize,
    /// Whether it is in a batch that has not been released.
    pub waiting: bool,
    pub entry: Entry,
}

impl State {
    /// Adds the state of another slice of the same stage, at the same cut. An event that both have in a halo is kept
    /// once.
    pub fn merge(&mut self, other: State) {
        for (number, other) in other.statements {
            let held = self.statements.entry(number).or_default();
            held.had_any |= other.had_any;
            held.events.extend(other.events);
            held.events.sort_by(|a, b| (&a.entry.order, a.source).cmp(&(&b.entry.order, b.source)));
            held.events.dedup_by(|a, b| (&a.entry.order, a.source) == (&b.entry.order, b.source));
            held.groups.extend(other.groups);
            held.groups
                .sort_by(|(_, a), (_, b)| a.witness.iter().map(|e| &e.order).cmp(b.witness.iter().map(|e| &e.order)));
        }
    }

    /// Keeps one slice's share. `holds` is asked of each source and event, and `owns` of each statement and first row
    /// of a group.
    pub fn retain(&mut self, holds: impl Fn(usize, &Row) -> bool, owns: impl Fn(usize, &[&Row]) -> bool) {
        for (&number, held) in &mut self.statements {
            held.events.retain(|event| holds(event.source, &event.entry.row));
            held.groups.retain(|(_, group)| owns(number, &group.witness.iter().map(|e| &e.row).collect::<Vec<_>>()));
        }
    }
}
