use std::borrow::Cow;
use std::ops::Range;

use throng_epl::{Expr, Source};
use throng_model::{Column, Order, Root, Row, Table, Time, Value, parallel};

use super::repeats::latest;
use crate::eval::{Env, Fields, key_column};
use crate::plan::known_key;

/// One source's window, in columns. It is read only at instants, so events are appended, and the dead ones swept out
/// then.
pub struct Roster {
    source: Source,
    table: Table,
    times: Vec<Time>,
    /// Empty unless rows are ranked.
    orders: Vec<Order>,
    /// The rows that only displace others.
    unkept: Vec<usize>,
    /// How many rows the last sweep left. None of those displaces another.
    swept: usize,
}

/// One row of a table, standing for whichever source is asked for.
#[derive(Clone, Copy)]
pub struct At<'a>(pub &'a Table, pub usize);

impl Roster {
    pub fn new(source: Source) -> Self {
        let table = Table::new(source.schema.fields.len());
        Roster { source, table, times: Vec::new(), orders: Vec::new(), unkept: Vec::new(), swept: 0 }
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
        self.alive().into_iter().zip(0..).filter_map(|(is_alive, row)| is_alive.then_some(row))
    }

    pub fn next_expiry(&self) -> Option<Time> {
        Some(self.times.first()? + self.source.window.time()?)
    }

    /// An event that is not `kept` only displaces those of its keys.
    pub fn push(&mut self, order: &Order, row: &Row, ranked: bool, kept: bool) {
        self.table.push(row);
        self.times.push(order.at);
        self.orders.extend(ranked.then(|| order.clone()));
        self.unkept.extend((!kept).then_some(self.times.len() - 1));
        self.tidy();
    }

    /// Appends those of these rows that pass the filter. `times` has one time for each row of the range.
    pub fn extend(&mut self, from: &Table, rows: Range<usize>, times: &[Time]) {
        if self.source.filter == Expr::TRUE {
            self.table.extend_from(from, rows);
            self.times.extend(times);
        } else {
            let passes = |&(row, &time): &(usize, &Time)| Env::new(&At(from, row), time).holds(&self.source.filter);
            let (rows, times): (Vec<usize>, Vec<Time>) = rows.zip(times).filter(passes).unzip();
            self.table.extend_from(from, rows.into_iter());
            self.times.extend(times);
        }
        self.tidy();
    }

    /// Instants may be hours apart, and memory must follow the living.
    #[inline]
    fn tidy(&mut self) {
        if let Some(&now) = self.times.last()
            && self.len() > MIN_SWEPT
            && (self.len() > 3 * self.swept || self.has_expired(self.len() * 2 / 3, now))
        {
            self.sweep(now);
        }
    }

    /// For each row: whether it is kept, and no later one has displaced it.
    fn alive(&self) -> Vec<bool> {
        let mut alive = vec![true; self.len()];
        self.unkept.iter().for_each(|&row| alive[row] = false);
        for key in self.source.window.unique().filter(|_| self.swept < self.len()) {
            let latest = match key_column(key, &self.table) {
                Some(ids) => latest(self.len(), |row| std::slice::from_ref(&ids[row])),
                None => latest(self.len(), |row| Env::new(&At(&self.table, row), 0).key(key)),
            };
            alive.iter_mut().zip(latest).for_each(|(alive, is_latest)| *alive &= is_latest);
        }
        alive
    }

    fn has_expired(&self, row: usize, now: Time) -> bool {
        self.source.window.time().is_some_and(|time| self.times[row] + time <= now)
    }

    /// Leaves only the rows that are in the window at `now`.
    pub fn sweep(&mut self, now: Time) {
        let expired = self.source.window.time().map_or(0, |time| self.times.partition_point(|&at| at + time <= now));
        if expired == 0 && self.swept == self.len() {
            return;
        }
        let mut alive = self.alive();
        alive[..expired].fill(false);
        if alive.contains(&false) {
            parallel::each(&mut self.table.columns, alive.len(), |column| column.retain(&alive));
            retain(&mut self.times, &alive);
            retain(&mut self.orders, &alive);
        }
        (self.unkept, self.swept) = (Vec::new(), self.len());
    }

    pub fn clear(&mut self) {
        *self = Roster::new(self.source.clone());
    }

    /// For each row, whether it passes a test.
    pub fn passing(&self, test: &Expr, now: Time) -> Vec<bool> {
        // The usual one is that the id is not null.
        if let Some(ids) = known_key(test).and_then(|key| key_column(key, &self.table)) {
            return ids.iter().map(|id| !id.is_null()).collect();
        }
        parallel::map(0..self.len(), |row| Env::new(&At(&self.table, row), now).holds(test))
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

fn retain<T>(values: &mut Vec<T>, keep: &[bool]) {
    let mut keep = keep.iter();
    values.retain(|_| keep.next() == Some(&true));
}

impl Fields for At<'_> {
    #[inline]
    fn field(&self, _: usize, field: usize) -> Value {
        self.0.columns[field].get(self.1)
    }

    #[inline]
    fn stored(&self, _: usize, field: usize) -> Option<&Value> {
        self.0.columns[field].stored(self.1)
    }

    fn event(&self, _: usize) -> Value {
        Value::Row(self.0.row(self.1))
    }
}

/// Below this many rows, the dead ones cost less than sweeping them early. Tests have few rows, and must get past it.
const MIN_SWEPT: usize = if cfg!(debug_assertions) { 32 } else { 16_384 };
