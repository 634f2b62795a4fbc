use std::collections::VecDeque;
use std::sync::Arc;

use super::Entry;

/// Events in order of arrival, of which any may be removed.
#[derive(Default)]
pub struct Queue {
    /// A removal leaves a hole, but never at the front.
    slots: VecDeque<(u64, Option<Arc<Entry>>)>,
    len: usize,
}

impl Queue {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn first(&self) -> Option<&Arc<Entry>> {
        self.slots.front()?.1.as_ref()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<Entry>> {
        self.slots.iter().filter_map(|(_, entry)| entry.as_ref())
    }

    pub fn push(&mut self, entry: Arc<Entry>) {
        self.slots.push_back((entry.serial, Some(entry)));
        self.len += 1;
    }

    pub fn remove(&mut self, serial: u64) {
        let place = match self.slots.front() {
            Some((first, _)) if *first == serial => Ok(0),
            _ => self.slots.binary_search_by_key(&serial, |(serial, _)| *serial),
        };
        self.len -= usize::from(place.is_ok_and(|place| self.slots[place].1.take().is_some()));
        while self.slots.pop_front_if(|(_, entry)| entry.is_none()).is_some() {}
        if self.slots.len() > 2 * self.len {
            self.slots.retain(|(_, entry)| entry.is_some());
        }
    }

    pub fn take_all(&mut self) -> Vec<Arc<Entry>> {
        self.len = 0;
        self.slots.drain(..).filter_map(|(_, entry)| entry).collect()
    }
}
