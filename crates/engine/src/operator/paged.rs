//! Numbered places that cost little to copy, so that a slice need not stand still while many groups are saved.

use std::hint::black_box;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use triomphe::Arc;

/// Copies share each page until one of them changes it. It is stored as a plain sequence of options.
#[derive(Clone)]
pub struct Paged<T> {
    pages: Vec<Arc<[Option<T>; PAGE]>>,
    len: usize,
}

impl<T: Clone> Paged<T> {
    /// Empty places count.
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn get(&self, place: usize) -> Option<&T> {
        self.pages.get(place / PAGE)?[place % PAGE].as_ref()
    }

    #[inline]
    pub fn get_mut(&mut self, place: usize) -> Option<&mut T> {
        Arc::make_mut(self.pages.get_mut(place / PAGE)?)[place % PAGE].as_mut()
    }

    /// Fills or empties a place, which may be the one after the last.
    pub fn put(&mut self, place: usize, item: Option<T>) {
        self.len = self.len.max(place + 1);
        self.pages.resize_with(self.len.div_ceil(PAGE), || Arc::new([const { None }; PAGE]));
        Arc::make_mut(&mut self.pages[place / PAGE])[place % PAGE] = item;
    }

    pub fn iter(&self) -> impl Iterator<Item = Option<&T>> {
        (0..self.len).map(|place| self.get(place))
    }

    /// Brings into the cache what it takes to change these places, and what `read` reads of their items.
    #[inline]
    pub fn warm(&self, places: impl Iterator<Item = usize>, read: impl Fn(&T) -> usize) {
        let touch = |place: usize| {
            let page = self.pages.get(place / PAGE)?;
            Some(Arc::strong_count(page) ^ read(page[place % PAGE].as_ref()?))
        };
        black_box(places.filter_map(touch).fold(0, |sum, read| sum ^ read));
    }
}

impl<T> Default for Paged<T> {
    fn default() -> Self {
        Paged { pages: Vec::new(), len: 0 }
    }
}

impl<T: Clone> FromIterator<Option<T>> for Paged<T> {
    fn from_iter<I: IntoIterator<Item = Option<T>>>(items: I) -> Self {
        let mut paged = Paged::default();
        items.into_iter().enumerate().for_each(|(place, item)| paged.put(place, item));
        paged
    }
}

impl<T: Clone + Serialize> Serialize for Paged<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}

impl<'de, T: Clone + Deserialize<'de>> Deserialize<'de> for Paged<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Vec::<Option<T>>::deserialize(deserializer).map(Paged::from_iter)
    }
}

/// To copy a page takes less than to receive the event that changes it.
const PAGE: usize = 8;

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    #[test]
    fn it_and_its_copies_hold_what_plain_vectors_do() {
        let mut chance = ChaCha8Rng::seed_from_u64(1);
        let (mut paged, mut plain) = (Paged::<u32>::default(), Vec::new());
        for step in 0..2_000 {
            let before = (paged.clone(), plain.clone());
            let (place, item) = (chance.random_range(0..=plain.len()), chance.random_bool(0.7).then_some(step));
            paged.put(place, item);
            plain.resize(plain.len().max(place + 1), None);
            plain[place] = item;
            let changed = chance.random_range(0..plain.len() + 2 * PAGE);
            let items = [paged.get_mut(changed), plain.get_mut(changed).and_then(Option::as_mut)];
            items.into_iter().flatten().for_each(|item| *item += 1);
            for (paged, plain) in [(&paged, &plain), (&before.0, &before.1)] {
                let stored = postcard::to_stdvec(paged).unwrap();
                assert_eq!(stored, postcard::to_stdvec(plain).unwrap());
                let opened = postcard::from_bytes::<Paged<u32>>(&stored).unwrap();
                assert!(opened.iter().eq(plain.iter().map(Option::as_ref)));
            }
        }
    }
}
