//! What a started step of a pattern remembers.

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::HashSet;
use serde::{Deserialize, Serialize};
use throng_model::{Row, Time, Value};

use super::plan::StepId;
use crate::operator::Entry;

#[derive(Clone, Serialize, Deserialize)]
pub struct Node {
    pub step: StepId,
    /// What had matched when it started.
    pub before: Partial,
    /// When its timer fires, or `NEVER`.
    pub due: Time,
    /// Whether what has happened may make it act otherwise than a new one, though nothing that it holds says so.
    pub worn: bool,
    pub memory: Memory,
}

pub const NEVER: Time = Time::MAX;

/// A match so far.
#[derive(Clone, Serialize, Deserialize)]
pub struct Partial {
    pub tags: Row,
    /// Its first event.
    pub witness: Option<Arc<Entry>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Memory {
    Nothing,
    /// Of `or`, the operands that have not failed. Of `timer:withinmax`, the matches that may still pass.
    Left(i64),
    /// Of `->`: one of its attempts can neither match nor fail any more, so it never ends.
    Stuck,
    And {
        /// The operands, other than `not`, that have not finished.
        open: u16,
        /// By operand: its matches, for those of the others to go with. Absent until there is one.
        seen: Option<Box<Seen>>,
    },
    Repeat(Box<Repeats>),
    Distinct(Box<Keys>),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Seen(pub Vec<Vec<Partial>>);

#[derive(Clone, Serialize, Deserialize)]
pub struct Repeats {
    pub least: i64,
    pub most: i64,
    pub count: i64,
    /// The tags of each match, if it sets any.
    pub matches: Vec<Row>,
    pub witness: Option<Arc<Entry>>,
}

/// The keys that an `every-distinct` has let through.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Keys {
    /// The first to expire is in front.
    queue: VecDeque<HeldKey>,
    #[serde(skip)]
    set: HashSet<Value>,
}

#[derive(Clone, Serialize, Deserialize)]
struct HeldKey {
    key: Value,
    expires: Time,
    /// The event that brought it, which tells to which slice it belongs.
    event: Option<Row>,
}

impl Memory {
    /// How many matches and keys it holds.
    pub fn held(&self) -> usize {
        match self {
            Memory::And { seen: Some(seen), .. } => seen.0.iter().map(Vec::len).sum(),
            Memory::Repeat(repeats) => repeats.matches.len(),
            Memory::Distinct(keys) => keys.queue.len(),
            _ => 0,
        }
    }
}

impl Partial {
    pub fn earliest(a: Option<Arc<Entry>>, b: Option<Arc<Entry>>) -> Option<Arc<Entry>> {
        a.into_iter().chain(b).min()
    }
}

impl Keys {
    /// Says whether it is new.
    pub fn insert(&mut self, key: Value, expires: Time, event: Option<&Row>) -> bool {
        let new = self.set.insert(key.clone());
        if new {
            self.queue.push_back(HeldKey { key, expires, event: event.cloned() });
        }
        new
    }

    pub fn due(&self) -> Time {
        self.queue.front().map_or(NEVER, |held| held.expires)
    }

    /// Says how many went.
    pub fn expire(&mut self, now: Time) -> usize {
        let before = self.queue.len();
        while let Some(held) = self.queue.pop_front_if(|held| held.expires <= now) {
            self.set.remove(&held.key);
        }
        if self.queue.len() < self.queue.capacity() / 4 {
            self.queue.shrink_to(2 * self.queue.len());
            self.set.shrink_to(2 * self.queue.len());
        }
        before - self.queue.len()
    }

    /// It must be followed by `retain`.
    pub fn merge(&mut self, other: Keys) {
        self.queue.extend(other.queue);
        self.queue.make_contiguous().sort_by_key(|held| held.expires);
    }

    pub fn retain(&mut self, keeps: impl Fn(&Row) -> bool) {
        self.queue.retain(|held| held.event.as_ref().is_none_or(&keeps));
        self.set = self.queue.iter().map(|held| held.key.clone()).collect();
    }
}
