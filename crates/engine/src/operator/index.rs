use std::collections::hash_map::Entry as Slot;
use std::sync::Arc;

use foldhash::HashMap;
use smallvec::SmallVec;
use throng_model::near::{BoxGrid, MovingGrid};
use throng_model::{Bounds, Geometry, Row, Value};

use super::{Ahead, Changes, Each, Entry, Queue};
use crate::eval::{Env, Fields, Key};
use crate::plan::{Lookup, Probe, Spot};

/// Items filed by a row each, as a [`Lookup`] says. It holds no plan, so every call is given a lookup that files alike.
#[derive(Clone)]
pub enum Index<T> {
    All(Queue<T>),
    ByKey(HashMap<Key, Queue<T>>),
    Grids(HashMap<Key, MovingGrid<T>>),
    /// The grid has their places. It is built at once, and never changes.
    Boxes(BoxGrid, Vec<T>),
}

impl<T: Ord + Clone> Index<T> {
    pub fn new(lookup: &Lookup) -> Self {
        match lookup {
            Lookup::Scan => Index::All(Queue::default()),
            Lookup::Equal { .. } => Index::ByKey(HashMap::default()),
            Lookup::Near { .. } => Index::Grids(HashMap::default()),
            Lookup::Overlap { .. } => Index::Boxes(BoxGrid::new(Vec::new()), Vec::new()),
        }
    }

    pub fn insert(&mut self, lookup: &Lookup, row: &Row, item: T) {
        match (self, lookup) {
            (Index::All(all), _) => all.push(item),
            (Index::ByKey(by_key), Lookup::Equal { key, .. }) => {
                let key = Env::new(row, 0).key(key);
                if !key.iter().any(Value::is_null) {
                    by_key.entry(key).or_default().push(item);
                }
            }
            (Index::Grids(grids), Lookup::Near { key, spot, .. }) => {
                let (key, [lat, lon, reach]) = (Env::new(row, 0).key(key), locate(spot, &Env::new(row, 0)));
                if !key.iter().any(Value::is_null) {
                    change(grids.entry(key), |grid| grid.insert(lat, lon, reach, item));
                }
            }
            _ => unreachable!("an index is used with its own lookup"),
        }
    }

    /// `row` is the one that the item was filed by.
    pub fn remove(&mut self, lookup: &Lookup, row: &Row, item: &T) {
        match (self, lookup) {
            (Index::All(all), _) => drop(all.remove(item)),
            (Index::ByKey(by_key), Lookup::Equal { key, .. }) => {
                let key = Env::new(row, 0).key(key);
                if by_key.get_mut(&key).is_some_and(|queue| queue.remove(item) && queue.is_empty()) {
                    by_key.remove(&key);
                }
            }
            (Index::Grids(grids), Lookup::Near { key, spot, .. }) => {
                let (key, [lat, lon, reach]) = (Env::new(row, 0).key(key), locate(spot, &Env::new(row, 0)));
                change(grids.entry(key), |grid| grid.remove(lat, lon, reach, |held| held == item));
            }
            _ => unreachable!("an index is used with its own lookup"),
        }
    }

    /// The items that may satisfy the lookup's condition beside the `known` sources, in their order.
    pub fn find<'i, F: Fields + ?Sized>(&'i self, lookup: &Lookup, known: &Env<F>) -> Found<'i, T> {
        match (self, lookup) {
            (Index::All(all), _) => Found::Held(all),
            (Index::Boxes(grid, items), Lookup::Overlap { place, margin, .. }) => {
                Found::Among(items, known.bounds(place, *margin).map_or(SmallVec::new(), |bounds| grid.find(bounds)))
            }
            (Index::ByKey(by_key), Lookup::Equal { wanted, .. }) => {
                by_key.get(&known.key(wanted)).map_or(Found::Gathered(Vec::new()), Found::Held)
            }
            (Index::Grids(grids), Lookup::Near { wanted, around, .. }) => {
                let Some(grid) = grids.get(&known.key(wanted)) else { return Found::Gathered(Vec::new()) };
                let ([lat, lon, reach], mut near) = (locate(around, known), Vec::new());
                grid.any(lat, lon, reach, |item| {
                    near.push(item.clone());
                    false
                });
                near.sort_unstable();
                Found::Gathered(near)
            }
            _ => unreachable!("an index is used with its own lookup"),
        }
    }
}

/// The events of one source, filed in each of the ways that a plan lists.
#[derive(Clone, Default)]
pub struct Indexes(Vec<Index<Arc<Entry>>>);

impl Indexes {
    pub fn new(filings: &[Lookup]) -> Self {
        Indexes(filings.iter().map(Index::new).collect())
    }

    pub fn over(filings: &[Lookup], entries: &[Arc<Entry>]) -> Self {
        let index = |lookup: &Lookup| {
            if let Lookup::Overlap { shape, .. } = lookup {
                let bounds = |entry: &Arc<Entry>| Env::new(&entry.row, 0).bounds(std::slice::from_ref(shape), 0.0);
                let boxes = entries.iter().zip(0..).filter_map(|(entry, place)| Some((bounds(entry)?, place)));
                return Index::Boxes(BoxGrid::new(boxes.collect()), entries.to_vec());
            }
            let mut index = Index::new(lookup);
            entries.iter().for_each(|entry| index.insert(lookup, &entry.row, entry.clone()));
            index
        };
        Indexes(filings.iter().map(index).collect())
    }

    #[inline]
    pub fn update(&mut self, filings: &[Lookup], changes: &Changes) {
        if !filings.is_empty() {
            changes.entered.iter().for_each(|entry| self.insert(filings, entry));
            changes.left.iter().for_each(|entry| self.remove(filings, entry));
        }
    }

    pub fn insert(&mut self, filings: &[Lookup], entry: &Arc<Entry>) {
        self.0.iter_mut().zip(filings).for_each(|(index, lookup)| index.insert(lookup, &entry.row, entry.clone()));
    }

    pub fn remove(&mut self, filings: &[Lookup], entry: &Arc<Entry>) {
        self.0.iter_mut().zip(filings).for_each(|(index, lookup)| index.remove(lookup, &entry.row, entry));
    }

    /// Reads what lookups among shapes will, a step at a time for all of them.
    pub fn warm(&self, probe: &Probe, bounds: &[Bounds]) {
        let Index::Boxes(grid, entries) = &self.0[probe.filing] else { return };
        let entries =
            Each::from_iter(grid.warm(bounds).iter().take(Ahead::EVENTS).map(|&place| &*entries[place as usize]));
        let rows = Each::from_iter(entries.iter().map(|entry| &entry.row[..]));
        let shapes = rows.iter().flat_map(|row| row.iter()).filter_map(|value| match value {
            Value::Geometry(shape) => Some(shape),
            _ => None,
        });
        Geometry::warm(&Each::from_iter(shapes));
    }

    pub fn find(&self, probe: &Probe, known: &Env<impl Fields + ?Sized>) -> Found<'_, Arc<Entry>> {
        self.0[probe.filing].find(&probe.lookup, known)
    }
}

pub enum Found<'i, T> {
    Held(&'i Queue<T>),
    Gathered(Vec<T>),
    /// By their places.
    Among(&'i [T], SmallVec<[u32; 8]>),
}

impl<T: Ord> Found<'_, T> {
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        let (held, gathered, among, places) = match self {
            Found::Held(queue) => (Some(*queue), &[][..], &[][..], &[][..]),
            Found::Gathered(items) => (None, &items[..], &[][..], &[][..]),
            Found::Among(items, places) => (None, &[][..], *items, &places[..]),
        };
        held.into_iter().flat_map(Queue::iter).chain(gathered).chain(places.iter().map(|&place| &among[place as usize]))
    }
}

/// Keeps no empty grid.
fn change<T>(entry: Slot<Key, MovingGrid<T>>, change: impl FnOnce(&mut MovingGrid<T>)) {
    let mut entry = match entry {
        Slot::Occupied(entry) => entry,
        Slot::Vacant(entry) => entry.insert_entry(MovingGrid::default()),
    };
    change(entry.get_mut());
    if entry.get().is_empty() {
        entry.remove();
    }
}

fn locate(spot: &Spot, env: &Env<impl Fields + ?Sized>) -> [f64; 3] {
    [&spot.lat, &spot.lon, &spot.reach].map(|part| env.number(part))
}

#[cfg(test)]
mod tests;
