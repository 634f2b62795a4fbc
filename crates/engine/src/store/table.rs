//! The rows of `create table`.

use std::cell::RefMut;
use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use throng_epl::{StreamId, StreamKind, Table};
use throng_model::{Order, Row, Value};

use super::{Content, Stores};
use crate::eval::Key;
use crate::operator::{Accumulator, Entry};
use crate::{Limits, Overflow};

/// By primary key.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Rows(pub HashMap<Key, TableRow>);

#[derive(Clone, Serialize, Deserialize)]
pub struct TableRow {
    /// With the present values of the aggregates. It keeps its order for life.
    pub entry: Arc<Entry>,
    accumulators: Vec<Accumulator>,
}

impl Stores {
    /// Null if there is none.
    pub fn row(&self, table: StreamId, key: &[Value]) -> Value {
        let Content::Table(rows) = &*self.all[table].content.borrow() else { return Value::Null };
        rows.0.get(key).map_or(Value::Null, |row| Value::Row(row.entry.row.clone()))
    }

    pub fn insert(&self, table: StreamId, entry: &Entry, limits: &Limits) -> Result<(), Overflow> {
        self.file(table, entry.order.clone(), entry.row.to_vec(), None, limits)
    }

    /// Takes a row out, and puts another in its place if there is one. That keeps its aggregates.
    pub fn update(&self, table: StreamId, old: &Entry, new: Option<&Row>, limits: &Limits) -> Result<(), Overflow> {
        match self.take(table, &self.key(table, &old.row)).zip(new) {
            Some((old, new)) => self.file(table, old.entry.order.clone(), new.to_vec(), Some(old.accumulators), limits),
            None => Ok(()),
        }
    }

    /// Lets `change` act on the aggregates of a key's row, which is made with `stamp` if it is new.
    pub fn accumulate(
        &self,
        table: StreamId,
        key: &[Value],
        stamp: impl FnOnce() -> Order,
        limits: &Limits,
        change: impl FnOnce(&mut [Accumulator]),
    ) -> Result<(), Overflow> {
        // The row stays meanwhile, as `change` may read it.
        let held = self.rows(table).0.get_mut(key).map(|row| std::mem::take(&mut row.accumulators));
        let mut accumulators = held.unwrap_or_else(|| self.fresh(table));
        change(&mut accumulators);
        let (order, values) = match self.take(table, key) {
            Some(old) => (old.entry.order.clone(), old.entry.row.to_vec()),
            None => {
                let mut values = vec![Value::Null; self.plan.program.streams[table].schema.fields.len()];
                self.table(table).key.iter().zip(key).for_each(|(&field, part)| values[field] = part.clone());
                (stamp(), values)
            }
        };
        self.file(table, order, values, Some(accumulators), limits)
    }

    fn file(
        &self,
        table: StreamId,
        order: Order,
        mut values: Vec<Value>,
        accumulators: Option<Vec<Accumulator>>,
        limits: &Limits,
    ) -> Result<(), Overflow> {
        let (key, mut rows) = (self.key(table, &values), self.rows(table));
        if rows.0.contains_key(&key) {
            return Err(Overflow::DuplicateKey(self.plan.program.name(table).into()));
        }
        let accumulators = accumulators.unwrap_or_else(|| self.fresh(table));
        for ((field, aggregate), accumulator) in self.table(table).aggregates.iter().zip(&accumulators) {
            values[*field] = accumulator.value(aggregate);
        }
        let entry = Entry::new(order, Row::new(values));
        self.all[table].indexes.borrow_mut().insert(self.filings(table), &entry);
        rows.0.insert(key, TableRow { entry, accumulators });
        limits.check_groups(rows.0.len())
    }

    fn take(&self, table: StreamId, key: &[Value]) -> Option<TableRow> {
        let row = self.rows(table).0.remove(key)?;
        self.all[table].indexes.borrow_mut().remove(self.filings(table), &row.entry);
        Some(row)
    }

    fn key(&self, table: StreamId, row: &[Value]) -> Key {
        self.table(table).key.iter().map(|&field| row[field].clone()).collect()
    }

    fn fresh(&self, table: StreamId) -> Vec<Accumulator> {
        let removable = self.plan.loses_rows(table);
        self.table(table).aggregates.iter().map(|(_, aggregate)| Accumulator::new(aggregate, removable)).collect()
    }

    fn rows(&self, table: StreamId) -> RefMut<'_, Rows> {
        RefMut::map(self.all[table].content.borrow_mut(), |content| match content {
            Content::Table(rows) => rows,
            _ => unreachable!("the checker lets only tables be changed so"),
        })
    }

    fn table(&self, stream: StreamId) -> &Table {
        match &self.plan.program.streams[stream].kind {
            StreamKind::Table(table) => table,
            _ => unreachable!("the checker lets only tables be changed so"),
        }
    }
}
