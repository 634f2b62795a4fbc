use std::path::Path;

use throng_model::{Field, Row, Schema, Type, Value};

use super::cell;
use crate::error::{escaped, quoted};
use crate::scalar::Decimal;
use crate::{Cause, Effect, Summary, columns};

/// A table as its source gave it, before its values have the types that the rules know.
#[derive(Debug, Default)]
pub struct Sheet {
    pub(super) columns: Vec<Heading>,
    /// Each with its line, or else its number. A row may lack its last cells.
    pub(super) rows: Vec<(u64, Vec<Value>)>,
    /// Whether a column is there only if some row has it, as in JSON.
    pub(super) sparse: bool,
    pub(super) summary: Summary,
    bytes: usize,
}

#[derive(Debug)]
pub(super) struct Heading {
    pub name: String,
    pub typing: Typing,
    pub decimal: Decimal,
}

#[derive(Debug)]
pub(super) enum Typing {
    Known(Type),
    /// Its values have types, and text is text.
    ByValues,
    /// Its values are all text, which may spell anything.
    BySpelling,
}

impl Sheet {
    /// For the answer to a query. A column with no type has that of its values.
    pub fn new(columns: impl IntoIterator<Item = (String, Option<Type>)>) -> Self {
        let mut sheet = Sheet { summary: Summary { place: Some("row"), ..Summary::default() }, ..Sheet::default() };
        for (name, ty) in columns {
            sheet.add_column(&name, ty.map_or(Typing::ByValues, Typing::Known));
        }
        sheet
    }

    /// For a file that may be missing, and is.
    pub fn absent(path: &Path) -> Self {
        let mut sheet = Sheet { sparse: true, ..Sheet::default() };
        sheet.summary.note(format!("there is no {}, so it has no rows", escaped(&path.to_string_lossy())));
        sheet
    }

    pub fn push(&mut self, row: Vec<Value>) -> Result<(), Cause> {
        self.push_at(self.rows.len() as u64 + 1, row)
    }

    pub(super) fn push_at(&mut self, line: u64, row: Vec<Value>) -> Result<(), Cause> {
        self.bytes += row.iter().map(|value| if let Value::Text(text) = value { text.len() } else { 0 }).sum::<usize>();
        self.rows.push((line, row));
        self.check_size(self.columns.len())
    }

    fn check_size(&self, width: usize) -> Result<(), Cause> {
        if self.bytes + self.rows.len() * (ROW_BYTES + width * size_of::<Value>()) > MAX_BYTES {
            let (limit, rows) = (MAX_BYTES >> 30, self.rows.len());
            return Err(Cause::Table(format!("passes a table's limit of {limit} GiB in memory at {rows} rows")));
        }
        Ok(())
    }

    /// A column with no name, or with that of another, gets one.
    pub(super) fn add_column(&mut self, name: &str, typing: Typing) -> usize {
        let number = self.columns.len() + 1;
        let mut unique = if name.is_empty() { format!("column_{number}") } else { name.to_owned() };
        while self.columns.iter().any(|column| column.name == unique) {
            unique = format!("{unique}_{number}");
        }
        if unique != name {
            self.summary.note(format!("column {number} is named {}", quoted(&unique)));
        }
        self.columns.push(Heading { name: unique, typing, decimal: Decimal::Point });
        number - 1
    }

    /// With a value for each row.
    pub(super) fn append_column(&mut self, name: &str, ty: Type, values: Vec<Value>) -> Result<(), Cause> {
        let place = self.add_column(name, Typing::Known(ty));
        self.check_size(place + 1)?;
        for ((_, row), value) in self.rows.iter_mut().zip(values) {
            row.reserve_exact(place + 1 - row.len());
            row.resize(place, Value::Null);
            row.push(value);
        }
        Ok(())
    }

    pub(super) fn position(&self, name: &str) -> Option<usize> {
        let place = |same: fn(&str, &str) -> bool| self.columns.iter().position(|column| same(&column.name, name));
        place(|a, b| a == b).or_else(|| place(str::eq_ignore_ascii_case))
    }

    pub(super) fn cells(&self, column: usize) -> impl Iterator<Item = &Value> {
        self.rows.iter().filter_map(move |(_, row)| row.get(column)).filter(|value| !value.is_null())
    }

    /// Puts the rows in the order of their values.
    pub fn sort(&mut self) {
        self.rows.sort_by(|a, b| a.1.cmp(&b.1));
    }

    /// Gives each column the narrowest type that holds all its values.
    pub fn infer(&mut self, name: &str) -> Schema {
        let mut fields = Vec::new();
        for (place, column) in self.columns.iter().enumerate() {
            let (ty, odd) = cell::infer(column, self.cells(place));
            if let Some(odd) = odd.map(|odd| quoted(&cell::spell(odd))) {
                let name = quoted(&column.name);
                self.summary.note(format!("{name} is text, because of {odd}; for numbers, declare `columns`"));
            }
            fields.push(Field { name: column.name.clone(), ty });
        }
        Schema { name: name.to_owned(), fields }
    }

    /// Fails if it has rows, and none has this column.
    pub fn require(&self, name: &str) -> Result<(), Cause> {
        if self.rows.is_empty() || self.position(name).is_some() { Ok(()) } else { Err(self.lack(name)) }
    }

    fn lack(&self, name: &str) -> Cause {
        let found: Vec<_> = self.columns.iter().map(|column| column.name.as_str()).collect();
        Cause::Table(format!("has no column {}; found {}", quoted(name), columns::list(&found)))
    }

    /// The rows, each a `Value::Row` with the schema's fields. A value that does not fit its field is null, and counted.
    pub fn conform(mut self, schema: &Schema) -> Result<(Row, Summary), Cause> {
        self.check_size(schema.fields.len())?;
        let places: Vec<_> = schema.field_names().map(|name| self.position(name)).collect();
        let may_lack = self.sparse && (self.rows.is_empty() || places.iter().any(Option::is_some));
        for (name, _) in schema.field_names().zip(&places).filter(|(_, place)| place.is_none()) {
            if !may_lack {
                return Err(self.lack(name));
            } else if !self.rows.is_empty() {
                self.summary.note(format!("no row has {}, so it is null", quoted(name)));
            }
        }
        let Sheet { columns, rows, mut summary, .. } = self;
        summary.used = rows.len() as u64;
        let rows = rows.into_iter().map(|(line, row)| {
            Value::Row(Row::new(schema.fields.iter().zip(&places).map(|(field, place)| {
                let Some((value, column)) = place.and_then(|place| Some((row.get(place)?, &columns[place]))) else {
                    return Value::Null;
                };
                cell::convert(value, &field.ty, column.decimal).unwrap_or_else(|| {
                    let example = || quoted(&cell::spell(value));
                    summary.count(Effect::Nulled, &quoted(&field.name), cell::misfit(&field.ty), line, example);
                    Value::Null
                })
            })))
        });
        Ok((Row::new(rows), summary))
    }
}

/// Some eight million rows of ten columns.
const MAX_BYTES: usize = 2 << 30;

/// What a row takes besides its values.
const ROW_BYTES: usize = 32;
