use std::borrow::Cow;
use std::hash::BuildHasher;
use std::ops::{Deref, Range};

use hashbrown::HashTable;
use hashbrown::hash_table::Entry as Slot;
use smallvec::SmallVec;
use throng_epl::{Expr, Source};
use throng_model::{Column, Order, Root, Row, Table, Time, Value, parallel};

use crate::eval::{Env, Fields};

/// One source's window, in columns. It is read only at instants, so events are appended, and the dead ones swept out
/// then.
pub struct Roster {
    source: Source,
    table: Table,
    times: Vec<Time>,
    /// Empty unless rows are ranked.
    orders: Vec<Order>,
    alive: Vec<bool>,
    dead: usize,
    /// For each `#unique`, the last row of each key.
    by_key: Vec<HashTable<Last>>,
    hasher: foldhash::fast::RandomState,
}

/// The hash is kept so that the table can grow without visiting the keys.
#[derive(Clone, Copy)]
struct Last {
    hash: u32,
    row: u32,
}

/// One row of a table, standing for whichever source is asked for.
pub struct At<'a>(pub &'a Table, pub usize);

impl Roster {
    pub fn new(source: Source) -> Self {
        Roster {
            by_key: source.window.unique().map(|_| HashTable::new()).collect(),
            table: Table::new(source.schema.fields.len()),
            source,
            times: Vec::new(),
            orders: Vec::new(),
            alive: Vec::new(),
            dead: 0,
            hasher: Default::default(),
        }
    }

    pub fn source(&self) -> &Source {
        &self.source
    }

    /// Dead rows count until the next `sweep`.
    pub fn len(&self) -> usize {
        self.times.len()
    }

    pub fn table(&self) -> &Table {
        &self.table
    }

    pub fn order(&self, row: usize) -> Order {
        let unranked = || Order::input(self.times[row], Root { origin: 0, sequence: row as u64 });
        self.orders.get(row).cloned().unwrap_or_else(unranked)
    }

    pub fn living(&self) -> impl Iterator<Item = usize> {
        (0..self.len()).filter(|&row| self.alive[row])
    }

    pub fn next_expiry(&self) -> Option<Time> {
        Some(self.times.first()? + self.source.window.time()?)
    }

    /// An event that is not `kept` only displaces those of its keys.
    pub fn push(&mut self, order: &Order, row: &Row, ranked: bool, kept: bool) {
        self.table.push(row);
        self.times.push(order.at);
        self.orders.extend(ranked.then(|| order.clone()));
        self.alive.push(kept);
        self.dead += usize::from(!kept);
        self.index_from(self.len() - 1);
    }

    /// Appends those of these rows that pass the filter. `times` has one time for each row of the range.
    pub fn extend(&mut self, from: &Table, rows: Range<usize>, times: &[Time]) {
        let first = self.len();
        if self.source.filter == Expr::TRUE {
            self.table.extend_from(from, rows);
            self.times.extend(times);
        } else {
            let passes = |&(row, &time): &(usize, &Time)| Env::new(&At(from, row), time).holds(&self.source.filter);
            let (rows, times): (Vec<usize>, Vec<Time>) = rows.zip(times).filter(passes).unzip();
            self.table.extend_from(from, rows.into_iter());
            self.times.extend(times);
        }
        self.alive.resize(self.len(), true);
        self.index_from(first);
    }

    fn index_from(&mut self, first: usize) {
        for (key, by_key) in self.source.window.unique().zip(&mut self.by_key) {
            let rows = first..self.times.len();
            let replaced = |old: usize| self.dead += usize::from(std::mem::take(&mut self.alive[old]));
            // The usual key is one column of ids, which needs no evaluation and no copy.
            if let [Expr::Field { field, .. }] = key[..]
                && let Column::Values(ids) = &self.table.columns[field]
            {
                index(by_key, &self.hasher, rows, |row| std::slice::from_ref(&ids[row]), replaced);
            } else {
                index(by_key, &self.hasher, rows, |row| Env::new(&At(&self.table, row), 0).key(key), replaced);
            }
        }
        // Instants may be hours apart, and memory must follow the living.
        if let Some(&now) = self.times.last()
            && self.len() > MIN_SWEPT
            && (self.dead > self.len() * 2 / 3 || self.has_expired(self.len() * 2 / 3, now))
        {
            self.sweep(now);
        }
    }

    fn has_expired(&self, row: usize, now: Time) -> bool {
        self.source.window.time().is_some_and(|time| self.times[row] + time <= now)
    }

    /// Leaves only the rows that are in the window at `now`.
    pub fn sweep(&mut self, now: Time) {
        let expired = self.source.window.time().map_or(0, |time| self.times.partition_point(|&at| at + time <= now));
        if expired == 0 && self.dead == 0 {
            return;
        }
        self.alive[..expired].fill(false);
        let mut kept = 0;
        let mut renumber = |&alive: &bool| {
            kept += u32::from(alive);
            if alive { kept - 1 } else { u32::MAX }
        };
        let numbers: Vec<u32> = self.alive.iter().map(&mut renumber).collect();
        for by_key in &mut self.by_key {
            by_key.retain(|last| {
                last.row = numbers[last.row as usize];
                last.row != u32::MAX
            });
        }
        self.table.columns.iter_mut().for_each(|column| column.retain(&self.alive));
        retain(&mut self.times, &self.alive);
        retain(&mut self.orders, &self.alive);
        self.alive.retain(|&alive| alive);
        self.dead = 0;
    }

    pub fn clear(&mut self) {
        *self = Roster::new(self.source.clone());
    }

    /// An expression's value for each row, with NaN for null.
    pub fn numbers(&self, expr: &Expr) -> Cow<'_, [f64]> {
        if let Expr::Field { field, .. } = expr
            && let Column::Floats(floats) = &self.table.columns[*field]
        {
            return Cow::Borrowed(floats);
        }
        let number = |row| Env::new(&At(&self.table, row), 0).number(expr);
        let varies = expr.any(&mut |part| match part {
            Expr::Field { field, .. } => !matches!(self.table.columns[*field], Column::Nulls(_)),
            other => matches!(other, Expr::Event(_)),
        });
        Cow::Owned(if varies || self.len() == 0 {
            parallel::map(0..self.len(), number)
        } else {
            vec![number(0); self.len()]
        })
    }
}

/// Makes each row the last of its key, and tells which rows that replaces.
fn index<K: Deref<Target = [Value]>>(
    by_key: &mut HashTable<Last>,
    hasher: &impl BuildHasher,
    rows: Range<usize>,
    key: impl Fn(usize) -> K,
    mut replaced: impl FnMut(usize),
) {
    // Hashing ahead keeps the lookups short, so that their cache misses overlap.
    let hashes: SmallVec<[u32; 1]> = rows.clone().map(|row| hasher.hash_one(&*key(row)) as u32).collect();
    for (row, hash) in rows.zip(hashes) {
        let new = Last { hash, row: row as u32 };
        let same = |last: &Last| last.hash == hash && *key(last.row as usize) == *key(row);
        match by_key.entry(new.wide_hash(), same, Last::wide_hash) {
            Slot::Vacant(slot) => drop(slot.insert(new)),
            Slot::Occupied(slot) => replaced(std::mem::replace(slot.into_mut(), new).row as usize),
        }
    }
}

fn retain<T>(values: &mut Vec<T>, keep: &[bool]) {
    let mut keep = keep.iter();
    values.retain(|_| keep.next() == Some(&true));
}

impl Last {
    /// The table takes its buckets from the low bits, and its tags from the high ones.
    #[inline]
    fn wide_hash(&self) -> u64 {
        u64::from(self.hash) << 32 | u64::from(self.hash)
    }
}

impl Fields for At<'_> {
    #[inline]
    fn field(&self, _: usize, field: usize) -> Value {
        self.0.columns[field].get(self.1)
    }

    #[inline]
    fn stored(&self, _: usize, field: usize) -> Option<&Value> {
        if let Column::Values(values) = &self.0.columns[field] { values.get(self.1) } else { None }
    }

    fn event(&self, _: usize) -> Value {
        Value::Row(self.0.row(self.1))
    }
}

/// Below this many rows, the dead ones cost less than sweeping them early.
const MIN_SWEPT: usize = 1_024;
