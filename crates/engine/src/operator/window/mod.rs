//! Data windows.

mod aid;
mod pane;

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use throng_epl::{Previous, Window as Spec};
use throng_model::{Row, Time, Value};

use super::Entry;
use crate::eval::{Env, Key};
use pane::Pane;

/// One source's data windows. It holds no plan, so every call is given its `Spec`.
#[derive(Clone, Serialize, Deserialize)]
pub enum Window {
    One(Pane),
    Grouped(Box<Panes>),
}

/// The windows of each key of a `#groupwin`.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Panes {
    /// Each with its first event.
    by_key: HashMap<Key, (Arc<Entry>, Pane)>,
    #[serde(skip)]
    timers: BTreeSet<(Time, Arc<Entry>)>,
    #[serde(skip)]
    len: usize,
}

/// What enters and leaves in one step. An event may do both.
#[derive(Clone, Default)]
pub struct Changes {
    pub entered: Vec<Arc<Entry>>,
    pub left: Vec<Arc<Entry>>,
    /// Whether a batch was released that counts even if it is empty.
    pub forced: bool,
}

#[derive(Clone, Copy)]
pub struct Clock {
    pub now: Time,
    /// The timers up to this time have had their turn.
    pub seen: Time,
}

impl Changes {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.entered.is_empty() && self.left.is_empty() && !self.forced
    }

    #[inline]
    pub fn clear(&mut self) {
        self.entered.clear();
        self.left.clear();
        self.forced = false;
    }

    /// Puts both in order of arrival.
    #[inline]
    pub fn sort(&mut self) {
        for entries in [&mut self.entered, &mut self.left].into_iter().filter(|entries| entries.len() > 1) {
            entries.sort_unstable();
        }
    }
}

impl Window {
    pub fn new(spec: &Spec, start: Time) -> Self {
        if spec.group_by.is_empty() { Window::One(Pane::new(spec, start)) } else { Window::Grouped(Box::default()) }
    }

    #[inline]
    pub fn len(&self) -> usize {
        match self {
            Window::One(pane) => pane.len(),
            Window::Grouped(panes) => panes.len,
        }
    }

    /// Whether a new one would do the same from now on.
    pub fn is_idle(&self, spec: &Spec) -> bool {
        match self {
            Window::One(pane) => pane.is_idle(spec),
            Window::Grouped(panes) => panes.by_key.is_empty(),
        }
    }

    /// The events that the statement has seen enter and not leave, in order of arrival.
    pub fn visible(&self, spec: &Spec) -> Vec<Arc<Entry>> {
        self.gather(spec.batch.is_some(), spec.batch.is_none())
    }

    /// The same, but of a batch window the batch that is filling.
    pub fn held(&self) -> Vec<Arc<Entry>> {
        self.gather(false, true)
    }

    /// Both of those.
    pub fn all(&self) -> Vec<Arc<Entry>> {
        self.gather(true, true)
    }

    fn gather(&self, released: bool, held: bool) -> Vec<Arc<Entry>> {
        let mut all = Vec::new();
        for pane in self.panes() {
            all.extend(pane.released.iter().filter(|_| released).chain(pane.held.iter().filter(|_| held)).cloned());
        }
        all.sort();
        all
    }

    pub fn has_released(&self) -> bool {
        self.panes().any(|pane| !pane.released.is_empty())
    }

    fn panes(&self) -> impl Iterator<Item = &Pane> {
        let (one, many) = match self {
            Window::One(pane) => (Some(pane), None),
            Window::Grouped(panes) => (None, Some(panes.by_key.values().map(|(_, pane)| pane))),
        };
        one.into_iter().chain(many.into_iter().flatten())
    }

    #[inline]
    pub fn insert(&mut self, spec: &Spec, entry: &Arc<Entry>, clock: Clock, changes: &mut Changes) {
        match self {
            _ if !spec.is_present() => changes.entered.push(entry.clone()),
            Window::One(pane) => pane.insert(spec, entry, clock, changes),
            Window::Grouped(panes) => {
                panes.visit(spec, entry, clock.now, |pane| pane.insert(spec, entry, clock, changes))
            }
        }
    }

    /// Takes an event out, if it is here.
    pub fn delete(&mut self, spec: &Spec, entry: &Arc<Entry>, changes: &mut Changes) {
        match self {
            Window::One(pane) => pane.delete(spec, entry, changes),
            Window::Grouped(panes) => {
                panes.visit(spec, entry, entry.order.at, |pane| pane.delete(spec, entry, changes))
            }
        }
    }

    /// Drops the events that this one replaces. That is all that a slice does with an event from beyond its halo.
    pub fn displace(&mut self, spec: &Spec, row: &Row, changes: &mut Changes) {
        if let Window::One(pane) = self {
            pane.displace(spec, row, changes);
        }
    }

    #[inline]
    pub fn due(&self, spec: &Spec) -> Option<Time> {
        match self {
            Window::One(pane) => pane.due(spec),
            Window::Grouped(panes) => panes.timers.first().map(|(due, _)| *due),
        }
    }

    /// Does what is due. Of a `#groupwin` it does so for one key only, and gives that key's first event.
    pub fn tick(&mut self, spec: &Spec, now: Time, changes: &mut Changes) -> Option<Arc<Entry>> {
        match self {
            Window::One(pane) => {
                pane.tick(spec, now, changes);
                None
            }
            Window::Grouped(panes) => {
                let (_, first) = panes.timers.first().filter(|(due, _)| *due <= now)?.clone();
                panes.visit(spec, &first, now, |pane| pane.tick(spec, now, changes));
                Some(first)
            }
        }
    }

    /// Ends the batch of an `#instant`.
    pub fn release(&mut self, spec: &Spec, clock: Clock, changes: &mut Changes) {
        match self {
            Window::One(pane) => pane.release(spec, clock, changes),
            Window::Grouped(panes) => {
                for first in panes.by_key.values().map(|(first, _)| first.clone()).collect::<Vec<_>>() {
                    panes.visit(spec, &first, clock.now, |pane| pane.release(spec, clock, changes));
                }
            }
        }
    }

    /// `prev` and its kin, in the window of this event. It counts `back` from the event if it is `own`, and else from the
    /// newest.
    pub fn previous(&self, spec: &Spec, entry: &Entry, own: bool, kind: Previous, back: Option<usize>) -> Value {
        let pane = match self {
            Window::One(pane) => Some(pane),
            Window::Grouped(panes) => panes.by_key.get(&key(spec, entry)).map(|(_, pane)| pane),
        };
        pane.map_or(Value::Null, |pane| pane.previous(spec, own.then_some(entry), kind, back))
    }

    pub fn merge(&mut self, other: Window) {
        match (self, other) {
            (Window::One(pane), Window::One(theirs)) => pane.merge(theirs),
            (Window::Grouped(panes), Window::Grouped(theirs)) => panes.by_key.extend(theirs.by_key),
            _ => unreachable!("the slices of one stage have the same windows"),
        }
    }

    /// Also builds anew what is not stored.
    pub fn retain(&mut self, spec: &Spec, keeps: &dyn Fn(&Row) -> bool) {
        match self {
            Window::One(pane) => pane.retain(spec, keeps),
            Window::Grouped(panes) => {
                panes.by_key.retain(|_, (first, _)| keeps(&first.row));
                panes.by_key.values_mut().for_each(|(_, pane)| pane.retain(spec, &|_| true));
                panes.len = panes.by_key.values().map(|(_, pane)| pane.len()).sum();
                let timer = |(first, pane): &(Arc<Entry>, Pane)| Some((pane.due(spec)?, first.clone()));
                panes.timers = panes.by_key.values().filter_map(timer).collect();
            }
        }
    }
}

impl Panes {
    /// Acts on the pane of an event's key, which exists only while it remembers something.
    fn visit(&mut self, spec: &Spec, entry: &Arc<Entry>, now: Time, act: impl FnOnce(&mut Pane)) {
        let mut slot = match self.by_key.entry(key(spec, entry)) {
            std::collections::hash_map::Entry::Occupied(slot) => slot,
            vacant => vacant.insert_entry((entry.clone(), Pane::new(spec, now))),
        };
        let (first, pane) = slot.get_mut();
        let (len, due) = (pane.len(), pane.due(spec));
        act(pane);
        self.len = self.len - len + pane.len();
        if pane.due(spec) != due {
            due.map(|due| self.timers.remove(&(due, first.clone())));
        }
        self.timers.extend(pane.due(spec).map(|due| (due, first.clone())));
        if pane.is_idle(spec) {
            slot.remove();
        }
    }
}

fn key(spec: &Spec, entry: &Entry) -> Key {
    Env::new(&entry.row, 0).key(&spec.group_by)
}
