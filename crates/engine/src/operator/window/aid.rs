//! What each kind of window keeps beside its events, to find the ones that must leave.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;
use throng_epl::{Expr, Keep};
use throng_model::{Row, Time, Value};

use crate::eval::{Env, Key};
use crate::operator::Entry;
use crate::operator::arrange::{Sorting, sorting};

#[derive(Clone, Default)]
pub struct Aid {
    pub by_key: HashMap<Key, Arc<Entry>>,
    /// The best first. Among equals the newest is first, so that the oldest leaves.
    pub ranked: BTreeSet<(Sorting, std::cmp::Reverse<Arc<Entry>>)>,
    pub deadlines: BTreeSet<(Time, Arc<Entry>)>,
}

impl Aid {
    pub fn is_needed(part: &Keep) -> bool {
        matches!(part, Keep::Unique(_) | Keep::FirstUnique(_) | Keep::Best { .. } | Keep::Until { .. })
    }

    /// Gives the event that had the same key.
    #[inline]
    pub fn add(&mut self, part: &Keep, entry: &Arc<Entry>) -> Option<Arc<Entry>> {
        let env = Env::new(&entry.row, 0);
        match part {
            Keep::Best { by, .. } => drop(self.ranked.insert((sorting(by, &env), std::cmp::Reverse(entry.clone())))),
            Keep::Until { time, delay } => drop(self.deadlines.insert((deadline(time, *delay, entry), entry.clone()))),
            _ => {}
        }
        self.by_key.insert(env.key(unique_key(part)?), entry.clone())
    }

    #[inline]
    pub fn remove(&mut self, part: &Keep, entry: &Arc<Entry>) {
        let env = Env::new(&entry.row, 0);
        match part {
            Keep::Best { by, .. } => drop(self.ranked.remove(&(sorting(by, &env), std::cmp::Reverse(entry.clone())))),
            Keep::Until { time, delay } => drop(self.deadlines.remove(&(deadline(time, *delay, entry), entry.clone()))),
            _ => {}
        }
        if let Some(key) = unique_key(part)
            && let std::collections::hash_map::Entry::Occupied(slot) = self.by_key.entry(env.key(key))
            && slot.get() == entry
        {
            slot.remove();
        }
    }

    pub fn with_key_of(&self, part: &Keep, row: &Row) -> Option<&Arc<Entry>> {
        self.by_key.get(&Env::new(row, 0).key(unique_key(part)?))
    }
}

fn unique_key(part: &Keep) -> Option<&[Expr]> {
    match part {
        Keep::Unique(key) | Keep::FirstUnique(key) => Some(key),
        Keep::Best { unique, .. } if !unique.is_empty() => Some(unique),
        _ => None,
    }
}

pub fn deadline(time: &Expr, delay: i64, entry: &Entry) -> Time {
    named_time(time, entry).saturating_add(delay)
}

/// An event that names no time has that of its arrival.
pub fn named_time(time: &Expr, entry: &Entry) -> Time {
    if let Value::Int(time) = Env::new(&entry.row, 0).value(time) { time } else { entry.order.at }
}
