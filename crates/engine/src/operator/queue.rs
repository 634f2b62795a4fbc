use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

/// Distinct items in their order, of which any may be removed. It is quickest where they come and go in that order.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Queue<T> {
    /// Each with whether it is still here. The first and the last always are.
    slots: VecDeque<(T, bool)>,
    len: usize,
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Queue { slots: VecDeque::new(), len: 0 }
    }
}

impl<T: Ord> Queue<T> {
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline]
    pub fn first(&self) -> Option<&T> {
        self.slots.front().map(|(item, _)| item)
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &T> {
        self.slots.iter().filter(|(_, here)| *here).map(|(item, _)| item)
    }

    /// This item and all before it, the last first.
    pub fn back_from(&self, item: &T) -> impl Iterator<Item = &T> + use<'_, T> {
        let end = self.slots.partition_point(|(held, _)| held <= item);
        self.slots.range(..end).rev().filter(|(_, here)| *here).map(|(item, _)| item)
    }

    pub fn contains(&self, item: &T) -> bool {
        self.place(item).is_ok_and(|place| self.slots[place].1)
    }

    #[inline]
    pub fn push(&mut self, item: T) {
        self.len += 1;
        if self.slots.back().is_none_or(|(last, _)| *last < item) {
            return self.slots.push_back((item, true));
        }
        match self.place(&item) {
            Ok(place) => self.len -= usize::from(std::mem::replace(&mut self.slots[place], (item, true)).1),
            Err(place) => self.slots.insert(place, (item, true)),
        }
    }

    /// Says whether it was here.
    #[inline]
    pub fn remove(&mut self, item: &T) -> bool {
        let found = self.place(item).is_ok_and(|place| std::mem::take(&mut self.slots[place].1));
        self.len -= usize::from(found);
        while self.slots.pop_front_if(|(_, here)| !*here).is_some() {}
        while self.slots.pop_back_if(|(_, here)| !*here).is_some() {}
        if self.slots.len() > 2 * self.len {
            self.slots.retain(|(_, here)| *here);
        }
        found
    }

    pub fn take_all(&mut self) -> Vec<T> {
        self.len = 0;
        self.slots.drain(..).filter(|(_, here)| *here).map(|(item, _)| item).collect()
    }

    #[inline]
    fn place(&self, item: &T) -> Result<usize, usize> {
        match self.slots.front() {
            Some((first, _)) if first.cmp(item).is_eq() => Ok(0),
            _ => self.slots.binary_search_by(|(held, _)| held.cmp(item)),
        }
    }
}

impl<T: Ord> FromIterator<T> for Queue<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let mut items: Vec<T> = items.into_iter().collect();
        items.sort();
        items.dedup();
        Queue { len: items.len(), slots: items.into_iter().map(|item| (item, true)).collect() }
    }
}
