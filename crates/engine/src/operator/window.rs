use std::sync::Arc;

use foldhash::HashMap;
use throng_epl::Window as Spec;
use throng_model::time::next_boundary;
use throng_model::{Row, Time};

use super::Entry;
use super::queue::Queue;
use crate::eval::{Env, Key};

/// One source's data windows, intersected.
pub struct Window {
    /// For a batch window, the batch that is filling.
    held: Queue<Arc<Entry>>,
    by_key: Vec<HashMap<Key, Arc<Entry>>>,
    /// The last batch.
    released: Vec<Arc<Entry>>,
    next_release: Option<Time>,
    /// What has changed since the statement last looked, each in order of arrival.
    pub entered: Vec<Arc<Entry>>,
    pub left: Vec<Arc<Entry>>,
}

impl Window {
    pub fn new(spec: &Spec) -> Self {
        Window {
            held: Queue::default(),
            by_key: vec![HashMap::default(); spec.unique.len()],
            released: Vec::new(),
            next_release: None,
            entered: Vec::new(),
            left: Vec::new(),
        }
    }

    pub fn len(&self) -> usize {
        self.held.len()
    }

    /// The events that the statement sees.
    pub fn visible(&self, spec: &Spec) -> impl Iterator<Item = &Arc<Entry>> {
        self.held.iter().take(if spec.is_batch() { 0 } else { usize::MAX }).chain(&self.released)
    }

    /// The events that it will see at the next release.
    pub fn waiting(&self, spec: &Spec) -> impl Iterator<Item = &Arc<Entry>> {
        self.held.iter().take(if spec.is_batch() { usize::MAX } else { 0 })
    }

    pub fn is_occupied(&self) -> bool {
        self.len() > 0 || self.has_released()
    }

    pub fn has_released(&self) -> bool {
        !self.released.is_empty()
    }

    pub fn insert(&mut self, spec: &Spec, entry: &Arc<Entry>) {
        if !spec.is_batch() {
            self.entered.push(entry.clone());
        }
        if !spec.present {
            return;
        }
        self.displace(spec, &entry.row);
        for (key, by_key) in spec.unique.iter().zip(&mut self.by_key) {
            by_key.insert(Env::new(&entry.row, 0).key(key), entry.clone());
        }
        self.held.push(entry.clone());
        while let Some(oldest) = self.held.first().filter(|_| spec.length.is_some_and(|most| self.held.len() > most)) {
            self.remove(spec, oldest.clone());
        }
        self.left.sort_unstable();
        self.await_release(spec, entry.order.at);
    }

    /// Drops the events that this one replaces. That is all that a slice does with an event from beyond its halo.
    pub fn displace(&mut self, spec: &Spec, row: &Row) {
        for (number, key) in spec.unique.iter().enumerate() {
            if let Some(old) = self.by_key[number].get(&Env::new(row, 0).key(key)) {
                self.remove(spec, old.clone());
            }
        }
        self.left.sort_unstable();
    }

    fn remove(&mut self, spec: &Spec, entry: Arc<Entry>) {
        self.held.remove(&entry);
        for (key, by_key) in spec.unique.iter().zip(&mut self.by_key) {
            by_key.remove(&Env::new(&entry.row, 0).key(key));
        }
        if !spec.is_batch() {
            self.left.push(entry);
        }
    }

    pub fn due(&self, spec: &Spec) -> Option<Time> {
        self.next_release.or_else(|| Some(self.held.first()?.order.at + spec.time?))
    }

    pub fn tick(&mut self, spec: &Spec, now: Time) {
        if self.next_release == Some(now) {
            self.release(spec, now);
        }
        while let Some(oldest) =
            self.held.first().filter(|oldest| spec.time.is_some_and(|t| oldest.order.at + t <= now))
        {
            self.remove(spec, oldest.clone());
        }
    }

    pub fn release(&mut self, spec: &Spec, now: Time) {
        self.by_key.iter_mut().for_each(HashMap::clear);
        self.entered = self.held.take_all();
        self.left = std::mem::replace(&mut self.released, self.entered.clone());
        self.next_release = None;
        if !self.released.is_empty() {
            self.await_release(spec, now);
        }
    }

    fn await_release(&mut self, spec: &Spec, now: Time) {
        self.next_release = spec.batch.map(|period| next_boundary(now, period));
    }
}
