//! A queue that costs little to copy, so that a slice need not stand still while a long window is saved.

use std::collections::VecDeque;
use std::sync::Arc;

use serde::ser::SerializeSeq;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Copies share the pages that are full. It is stored as a plain sequence.
#[derive(Clone)]
pub struct Tape<T, const PAGE: usize = 1_024> {
    full: VecDeque<Arc<Vec<T>>>,
    last: Vec<T>,
    /// How many have left the first page.
    gone: usize,
}

impl<T, const PAGE: usize> Tape<T, PAGE> {
    #[inline]
    pub fn len(&self) -> usize {
        self.full.len() * PAGE + self.last.len() - self.gone
    }

    #[inline]
    pub fn get(&self, place: usize) -> Option<&T> {
        let place = self.gone + place;
        match self.full.get(place / PAGE) {
            Some(page) => page.get(place % PAGE),
            None => self.last.get(place - self.full.len() * PAGE),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.full.iter().flat_map(|page| page.iter()).chain(&self.last).skip(self.gone)
    }

    #[inline(always)]
    pub fn push(&mut self, item: T) -> &mut T {
        if self.last.len() == PAGE {
            self.turn_page();
        }
        self.last.push_mut(item)
    }

    #[cold]
    fn turn_page(&mut self) {
        self.full.push_back(Arc::new(std::mem::replace(&mut self.last, Vec::with_capacity(PAGE))));
    }

    /// Takes off the first so many, or all that it has.
    pub fn advance(&mut self, count: usize) {
        self.gone += count.min(self.len());
        while self.gone >= PAGE && self.full.pop_front().is_some() {
            self.gone -= PAGE;
        }
        if self.full.is_empty() && 2 * self.gone >= self.last.len() {
            self.last.drain(..std::mem::take(&mut self.gone));
        }
    }
}

impl<T, const PAGE: usize> Default for Tape<T, PAGE> {
    fn default() -> Self {
        Tape { full: VecDeque::new(), last: Vec::new(), gone: 0 }
    }
}

impl<T, const PAGE: usize> Extend<T> for Tape<T, PAGE> {
    fn extend<I: IntoIterator<Item = T>>(&mut self, items: I) {
        items.into_iter().for_each(|item| _ = self.push(item));
    }
}

impl<T: Serialize, const PAGE: usize> Serialize for Tape<T, PAGE> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut sequence = serializer.serialize_seq(Some(self.len()))?;
        self.iter().try_for_each(|item| sequence.serialize_element(item))?;
        sequence.end()
    }
}

impl<'de, T: Deserialize<'de>, const PAGE: usize> Deserialize<'de> for Tape<T, PAGE> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut tape = Tape::default();
        tape.extend(Vec::deserialize(deserializer)?);
        Ok(tape)
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    #[test]
    fn it_and_its_copies_hold_what_plain_queues_do() {
        let mut chance = ChaCha8Rng::seed_from_u64(1);
        let (mut tape, mut plain) = (Tape::<u32, 4>::default(), VecDeque::new());
        for step in 0..5_000 {
            let before = (tape.clone(), plain.clone());
            let (coming, leaving) = (chance.random_range(0..9), chance.random_range(0..10));
            tape.extend(10 * step..10 * step + coming);
            plain.extend(10 * step..10 * step + coming);
            tape.advance(leaving);
            plain.drain(..leaving.min(plain.len()));
            for (tape, plain) in [(&tape, &plain), (&before.0, &before.1)] {
                assert!((0..plain.len() + 6).all(|place| tape.get(place) == plain.get(place)));
                let stored = postcard::to_stdvec(tape).unwrap();
                assert_eq!(stored, postcard::to_stdvec(plain).unwrap());
                assert!(postcard::from_bytes::<Tape<u32, 4>>(&stored).unwrap().iter().eq(plain));
            }
        }
    }
}
