use crate::{Row, Time, Value};

/// A stretch of input in replay order, held in columns so that it costs no allocation per event.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Chunk {
    /// Each event's time. Never decreases, within a chunk or from one chunk to the next.
    pub times: Vec<Time>,
    /// Each event's type, as an index into `tables`.
    pub types: Vec<u32>,
    /// One table per event type, with that type's events in order. A type with no events may have no columns.
    pub tables: Vec<Table>,
    /// A time that the input's clock reaches after these events.
    pub clock: Option<Time>,
}

/// Events of one type: a column per field of the schema, all of one length.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Table {
    pub columns: Vec<Column>,
}

/// One field of many events. It stays in the most compact form that its values allow.
#[derive(Clone, Debug, PartialEq)]
pub enum Column {
    /// This many nulls.
    Nulls(usize),
    Ints(Vec<i64>),
    Floats(Vec<f64>),
    Values(Vec<Value>),
}

impl Chunk {
    /// Each event as a row, with its time and its type.
    pub fn events(&self) -> impl Iterator<Item = (Time, usize, Row)> {
        let mut taken = vec![0; self.tables.len()];
        self.times.iter().zip(&self.types).map(move |(&time, &ty)| {
            let ty = ty as usize;
            taken[ty] += 1;
            (time, ty, self.tables[ty].row(taken[ty] - 1))
        })
    }
}

impl Table {
    pub fn new(fields: usize) -> Self {
        Table { columns: vec![Column::Nulls(0); fields] }
    }

    pub fn rows(&self) -> usize {
        self.columns.first().map_or(0, Column::len)
    }

    pub fn push(&mut self, row: &[Value]) {
        self.columns.iter_mut().zip(row).for_each(|(column, value)| column.push(value.clone()));
    }

    /// Appends the given rows of another table of the same schema.
    pub fn extend_from(&mut self, other: &Table, rows: impl Iterator<Item = usize> + Clone) {
        self.columns.iter_mut().zip(&other.columns).for_each(|(to, from)| to.extend_from(from, rows.clone()));
    }

    #[inline]
    pub fn row(&self, index: usize) -> Row {
        Row::new(self.columns.iter().map(|column| column.get(index)))
    }

    /// The same, but in the memory of a `spare` row if nobody else holds that.
    #[inline]
    pub fn row_reusing(&self, spare: Option<Row>, index: usize) -> Row {
        Row::reusing(spare, self.columns.len(), |field, place| self.columns[field].store(index, place))
    }
}

impl Column {
    #[inline]
    pub fn get(&self, index: usize) -> Value {
        match self {
            Column::Nulls(_) => Value::Null,
            Column::Ints(ints) => Value::Int(ints[index]),
            Column::Floats(floats) => Value::Float(floats[index]),
            Column::Values(values) => values[index].clone(),
        }
    }

    /// The same, where it lies in memory as it is.
    #[inline]
    pub fn stored(&self, index: usize) -> Option<&Value> {
        if let Column::Values(values) = self { values.get(index) } else { None }
    }

    #[inline(always)]
    fn store(&self, index: usize, place: &mut Value) {
        match self {
            Column::Nulls(_) => place.put(Value::Null),
            Column::Ints(ints) => place.put(Value::Int(ints[index])),
            Column::Floats(floats) => place.put(Value::Float(floats[index])),
            Column::Values(values) => place.set(&values[index]),
        }
    }

    #[inline]
    pub fn push(&mut self, value: Value) {
        match (&mut *self, value) {
            (Column::Nulls(len), Value::Null) => *len += 1,
            (Column::Ints(ints), Value::Int(n)) => ints.push(n),
            (Column::Floats(floats), Value::Float(x)) => floats.push(x),
            (Column::Values(values), value) => values.push(value),
            (_, value) => self.widen_and_push(value),
        }
    }

    #[cold]
    fn widen_and_push(&mut self, value: Value) {
        *self = match (&*self, value) {
            (Column::Nulls(0), Value::Int(n)) => Column::Ints(vec![n]),
            (Column::Nulls(0), Value::Float(x)) => Column::Floats(vec![x]),
            (_, value) => Column::Values((0..self.len()).map(|i| self.get(i)).chain([value]).collect()),
        };
    }

    pub fn extend_from(&mut self, other: &Column, rows: impl Iterator<Item = usize>) {
        match (&mut *self, other) {
            (Column::Nulls(len), Column::Nulls(_)) => *len += rows.count(),
            (Column::Ints(to), Column::Ints(from)) => to.extend(rows.map(|i| from[i])),
            (Column::Floats(to), Column::Floats(from)) => to.extend(rows.map(|i| from[i])),
            (Column::Values(to), Column::Values(from)) => to.extend(rows.map(|i| from[i].clone())),
            _ => rows.for_each(|i| self.push(other.get(i))),
        }
    }

    /// Keeps the values whose place in `keep` is true.
    pub fn retain(&mut self, keep: &[bool]) {
        let mut keep = keep.iter().copied();
        match self {
            Column::Nulls(len) => *len = keep.filter(|&kept| kept).count(),
            Column::Ints(ints) => ints.retain(|_| keep.next() == Some(true)),
            Column::Floats(floats) => floats.retain(|_| keep.next() == Some(true)),
            Column::Values(values) => values.retain(|_| keep.next() == Some(true)),
        }
    }

    fn len(&self) -> usize {
        match self {
            Column::Nulls(len) => *len,
            Column::Ints(ints) => ints.len(),
            Column::Floats(floats) => floats.len(),
            Column::Values(values) => values.len(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_column_keeps_its_values_as_it_widens() {
        let values = [Value::Float(1.5), Value::Float(2.5), Value::Null, Value::Float(4.0)];
        let mut column = Column::Nulls(0);
        values[..2].iter().for_each(|value| column.push(value.clone()));
        assert_eq!(column, Column::Floats(vec![1.5, 2.5]));
        column.extend_from(&Column::Nulls(3), 0..1);
        column.extend_from(&Column::Floats(vec![3.0, 4.0]), 1..2);
        assert_eq!(column, Column::Values(values.to_vec()));
        column.retain(&[false, true, true, false]);
        assert_eq!(column, Column::Values(values[1..3].to_vec()));
    }
}
