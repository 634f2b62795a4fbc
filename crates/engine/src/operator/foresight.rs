//! With many keys, most of an event's time goes to waiting for its key's state to come from memory. Reading the states of
//! the next few events in one tight loop lets those waits overlap.

use std::cell::RefCell;
use std::hash::BuildHasher;

use smallvec::SmallVec;
use throng_epl::{Expr, StreamId};
use throng_model::{Row, Value};

use super::At;
use crate::eval::{Env, Fields, Key};
use crate::plan::{Glance, Lookup, Probe};
use crate::store::Stores;

/// The next events of a stream.
pub struct Ahead<'a>(pub Each<Coming<'a>>);

#[derive(Clone, Copy)]
pub enum Coming<'a> {
    InColumns(At<'a>),
    Row(&'a Row),
}

/// Where the next events are likely to find their keys' states, which saves looking those up again.
#[derive(Default)]
pub struct Hints {
    places: [u32; Ahead::EVENTS],
    taken: usize,
}

/// Something of each of them.
pub type Each<T> = SmallVec<[T; Ahead::EVENTS]>;

impl Ahead<'_> {
    /// About as many reads as a processor keeps under way.
    pub const EVENTS: usize = 16;

    /// The hash of each one's key.
    pub fn hashes(&self, key: &[Expr], hasher: &impl BuildHasher) -> Each<u64> {
        let mut hashes = Each::new();
        for event in &self.0 {
            hashes.push(hasher.hash_one(Env::new(event, 0).key_in(key, &mut Key::new())));
        }
        hashes
    }

    /// Reads the rows of a window that they will be merged into, and the shapes that they will be held against.
    pub fn warm_merge(&self, stores: &Stores, window: StreamId, wanted: &[Expr], glance: Option<&Glance>) {
        let Some(latest) = stores.latest(window).map(RefCell::borrow) else { return };
        let places = latest.warm(self.0.iter().map(|event| Env::new(event, 0).key(wanted)));
        let Some(Glance { table, probe: probe @ Probe { lookup: Lookup::Overlap { place, margin, .. }, .. } }) = glance
        else {
            return;
        };
        let bounds = |(&event, held): (&Coming, &Option<u32>)| {
            Env::new(&Meeting(event, latest.row((*held)?)), 0).bounds(place, *margin)
        };
        stores.warm(*table, probe, &Each::from_iter(self.0.iter().zip(&places).filter_map(bounds)));
    }
}

impl Hints {
    /// `find` gives a likely place for the hash of each one's key.
    #[inline]
    pub fn new(ahead: &Ahead, key: &[Expr], hasher: &impl BuildHasher, find: impl Fn(u64) -> Option<u32>) -> Self {
        let mut places = [u32::MAX; Ahead::EVENTS];
        for (place, &hash) in places.iter_mut().zip(&ahead.hashes(key, hasher)) {
            *place = find(hash).unwrap_or(u32::MAX);
        }
        Hints { places, taken: 0 }
    }

    pub fn all(&self) -> impl Iterator<Item = usize> {
        self.places.iter().map(|&place| place as usize)
    }

    /// For the next event. It may be any number, so the key that is there must be checked.
    #[inline]
    pub fn take(&mut self) -> usize {
        let place = self.places.get(self.taken).map_or(usize::MAX, |&place| place as usize);
        self.taken = self.taken.saturating_add(1);
        place
    }
}

impl Fields for Coming<'_> {
    #[inline]
    fn field(&self, _: usize, field: usize) -> Value {
        match *self {
            Coming::InColumns(event) => event.field(0, field),
            Coming::Row(row) => row[field].clone(),
        }
    }

    #[inline]
    fn stored(&self, _: usize, field: usize) -> Option<&Value> {
        match self {
            Coming::InColumns(event) => event.stored(0, field),
            Coming::Row(row) => row.get(field),
        }
    }

    fn event(&self, _: usize) -> Value {
        match self {
            Coming::InColumns(event) => event.event(0),
            Coming::Row(row) => row.event(0),
        }
    }
}

/// An event that is to come, and the row that it will meet.
struct Meeting<'a>(Coming<'a>, &'a Row);

impl Fields for Meeting<'_> {
    #[inline]
    fn field(&self, source: usize, field: usize) -> Value {
        if source == 0 { self.0.field(0, field) } else { self.1[field].clone() }
    }

    fn event(&self, source: usize) -> Value {
        if source == 0 { self.0.event(0) } else { Value::Row(self.1.clone()) }
    }
}
