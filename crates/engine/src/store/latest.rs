//! A named window with `#unique`, and perhaps `#time`, that is looked up only by its key.

use std::hash::{BuildHasher, Hash, Hasher};
use std::hint::black_box;
use std::sync::Arc;

use hashbrown::HashTable;
use throng_epl::{Expr, Keep, Window as Spec};
use throng_model::{Order, Row, Time, Value};

use crate::eval::Key;
use crate::operator::{Changes, Each, Entry};
use crate::plan::Lookup;

/// Its rows lie in a list by age, so any of them is replaced in a fixed time, and can be changed where it lies.
#[derive(Clone)]
pub struct Latest {
    /// The fields of the key.
    key: Vec<usize>,
    length: Option<i64>,
    /// The first holds no row. It comes before the oldest, and after the newest.
    slots: Vec<Slot>,
    by_key: HashTable<u32>,
    hasher: foldhash::fast::RandomState,
}

#[derive(Clone)]
struct Slot {
    order: Order,
    row: Row,
    older: u32,
    newer: u32,
}

impl Latest {
    /// Nothing if the window is of another kind, or must be filed in another way.
    pub fn new(spec: &Spec, filings: &[Lookup]) -> Option<Self> {
        let (unique, length) = match &spec.parts[..] {
            _ if spec.batch.is_some() || spec.union || !spec.group_by.is_empty() => return None,
            [Keep::Unique(key)] => (key, None),
            [Keep::Unique(key), Keep::Time(length)] | [Keep::Time(length), Keep::Unique(key)] => (key, Some(*length)),
            _ => return None,
        };
        matches!(filings, [Lookup::Equal { key, .. }] if key == unique).then_some(())?;
        let field = |part: &Expr| if let Expr::Field { field, .. } = part { Some(*field) } else { None };
        let ends = Slot { order: Order::frontier(0), row: Row::new([]), older: 0, newer: 0 };
        let (by_key, hasher) = Default::default();
        Some(Latest {
            key: unique.iter().map(field).collect::<Option<_>>()?,
            length,
            slots: vec![ends],
            by_key,
            hasher,
        })
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.by_key.len()
    }

    /// The place of a key's row. It holds until a row comes or goes.
    #[inline]
    pub fn find(&self, key: &[Value]) -> Option<u32> {
        self.by_key.find(hash(&self.hasher, key.iter()), |&place| self.has_key(place, key)).copied()
    }

    #[inline]
    fn has_key(&self, place: u32, key: &[Value]) -> bool {
        self.key.iter().zip(key).all(|(&field, part)| self.row(place)[field] == *part)
    }

    /// Reads the rows of these keys and their neighbours in the list, a step at a time. Gives their places.
    pub fn warm(&self, keys: impl Iterator<Item = Key>) -> Each<Option<u32>> {
        let keys = Each::from_iter(keys);
        let hashes = Each::from_iter(keys.iter().map(|key| hash(&self.hasher, key.iter())));
        let mut places = Each::from_iter(hashes.iter().map(|&hash| self.by_key.find(hash, |_| true).copied()));
        let slots = || places.iter().flatten().map(|&place| &self.slots[place as usize]);
        black_box(slots().fold(0, |sum, slot| sum ^ slot.order.at ^ i64::from(slot.newer)));
        let read = |slot: &Slot| {
            let links = self.slots[slot.older as usize].newer ^ self.slots[slot.newer as usize].older;
            links as usize ^ slot.row.iter().step_by(3).filter(|value| value.is_null()).count()
        };
        black_box(slots().fold(0, |sum, slot| sum ^ slot.row.len()));
        black_box(slots().map(read).sum::<usize>());
        for (place, key) in places.iter_mut().zip(&keys) {
            *place = place.filter(|&place| self.has_key(place, key));
        }
        places
    }

    #[inline]
    pub fn row(&self, place: u32) -> &Row {
        &self.slots[place as usize].row
    }

    pub fn entry(&self, place: u32) -> Arc<Entry> {
        Entry::new(self.slots[place as usize].order.clone(), self.row(place).clone())
    }

    /// The oldest first.
    pub fn entries(&self) -> Vec<Arc<Entry>> {
        let mut entries = Vec::from_iter((1..self.slots.len() as u32).map(|place| self.entry(place)));
        entries.sort_unstable();
        entries
    }

    #[inline]
    pub fn is_in_key(&self, field: usize) -> bool {
        self.key.contains(&field)
    }

    /// Makes a row the newest, with new values for some fields outside its key.
    #[inline]
    pub fn renew(&mut self, place: u32, order: Order, values: &mut [(usize, Value)]) {
        let slot = &mut self.slots[place as usize];
        slot.order = order;
        slot.row.change(|row| values.iter_mut().for_each(|(field, value)| std::mem::swap(&mut row[*field], value)));
        self.unlink(place);
        self.append(place);
    }

    pub fn insert(&mut self, entry: &Arc<Entry>, changes: &mut Changes) {
        changes.entered.push(entry.clone());
        changes.left.extend(self.with_key_of(&entry.row).map(|old| self.remove(old)));
        let place = self.slots.len() as u32;
        self.slots.push(Slot { order: entry.order.clone(), row: entry.row.clone(), older: 0, newer: 0 });
        self.append(place);
        let Latest { key, slots, by_key, hasher, .. } = self;
        let hash_at = |&place: &u32| hash(hasher, key.iter().map(|&field| &slots[place as usize].row[field]));
        by_key.insert_unique(hash_at(&place), place, hash_at);
    }

    /// Takes a row out, if it is here.
    pub fn delete(&mut self, entry: &Entry, changes: &mut Changes) {
        let place = self.with_key_of(&entry.row).filter(|&place| self.slots[place as usize].order == entry.order);
        changes.left.extend(place.map(|place| self.remove(place)));
    }

    #[inline]
    pub fn due(&self) -> Option<Time> {
        let oldest = self.slots[0].newer as usize;
        self.length.filter(|_| oldest != 0).map(|length| self.slots[oldest].order.at + length)
    }

    pub fn tick(&mut self, now: Time, changes: &mut Changes) {
        while self.due().is_some_and(|due| due <= now) {
            changes.left.push(self.remove(self.slots[0].newer));
        }
    }

    fn with_key_of(&self, row: &Row) -> Option<u32> {
        let has_key = |&place: &u32| self.key.iter().all(|&field| self.row(place)[field] == row[field]);
        self.by_key.find(self.hash_of(row), has_key).copied()
    }

    fn hash_of(&self, row: &Row) -> u64 {
        hash(&self.hasher, self.key.iter().map(|&field| &row[field]))
    }

    /// The last slot takes its place.
    fn remove(&mut self, place: u32) -> Arc<Entry> {
        self.unlink(place);
        if let Ok(filed) = self.by_key.find_entry(self.hash_of(self.row(place)), |&own| own == place) {
            filed.remove();
        }
        let (Slot { order, row, .. }, last) = (self.slots.swap_remove(place as usize), self.slots.len() as u32);
        if let Some(&Slot { older, newer, ref row, .. }) = self.slots.get(place as usize) {
            self.by_key.find_mut(self.hash_of(row), |&own| own == last).into_iter().for_each(|own| *own = place);
            (self.slots[older as usize].newer, self.slots[newer as usize].older) = (place, place);
        }
        Entry::new(order, row)
    }

    #[inline]
    fn unlink(&mut self, place: u32) {
        let Slot { older, newer, .. } = self.slots[place as usize];
        (self.slots[older as usize].newer, self.slots[newer as usize].older) = (newer, older);
    }

    #[inline]
    fn append(&mut self, place: u32) {
        let newest = std::mem::replace(&mut self.slots[0].older, place);
        self.slots[newest as usize].newer = place;
        (self.slots[place as usize].older, self.slots[place as usize].newer) = (newest, 0);
    }
}

#[inline]
fn hash<'k>(hasher: &impl BuildHasher, key: impl Iterator<Item = &'k Value>) -> u64 {
    let mut state = hasher.build_hasher();
    key.for_each(|part| part.hash(&mut state));
    state.finish()
}
