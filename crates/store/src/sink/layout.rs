use std::sync::Arc;

use throng_formats::write_value;
use throng_model::{Row, Schema, Time, Type, Value};

use crate::database::quote;
use crate::{Database, Error};

/// The table that holds a stream: `_id`, `_at`, and then a column for each field.
pub(crate) struct Layout {
    pub table: String,
    pub columns: Vec<Column>,
    schema: Arc<Schema>,
    /// PostgreSQL's text cannot hold the character NUL.
    bars_nul: bool,
}

pub(crate) struct Column {
    pub name: String,
    pub kind: Kind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Bool,
    Whole,
    Double,
    Text,
    /// Arrays, nested events and geometry, as `run` prints them.
    Json,
}

/// One event, with a plain value for each column.
pub(crate) type Record = Vec<Value>;

impl Layout {
    pub fn new(database: &Database, table: &str, schema: Arc<Schema>) -> Result<Self, Error> {
        let fields = schema.fields.iter().map(|field| (field.name.as_str(), kind_of(&field.ty)));
        let columns: Vec<_> = ([(ID, Kind::Text), ("_at", Kind::Whole)].into_iter().chain(fields))
            .map(|(name, kind)| Column { name: name.to_owned(), kind })
            .collect();
        let is_postgres = matches!(database, Database::Postgres(_));
        let refuse = |name: &str, why| Err(Error::Name { name: name.escape_debug().to_string(), why });
        for name in table.splitn(2, |c| c == '.' && is_postgres).chain(columns.iter().map(|c| c.name.as_str())) {
            if name.is_empty() || name.contains('\0') {
                return refuse(name, "cannot be that of a table or a column");
            } else if is_postgres && name.len() > MAX_POSTGRES_NAME {
                return refuse(name, "is longer than PostgreSQL's limit of 63 bytes; give a shorter one");
            }
        }
        let same = |a: &str, b: &str| a == b || !is_postgres && a.eq_ignore_ascii_case(b);
        for (place, Column { name, .. }) in columns.iter().enumerate() {
            if columns[..place].iter().any(|earlier| same(&earlier.name, name)) {
                return refuse(name, "is that of another column; rename the field with `as`");
            }
        }
        Ok(Layout { table: table.to_owned(), columns, schema, bars_nul: is_postgres })
    }

    /// The statements that create the table, or add the columns that it lacks.
    pub fn preparation(
        &self,
        quoted_table: &str,
        exists: bool,
        has: impl Fn(&str) -> bool,
        type_name: fn(Kind) -> &'static str,
    ) -> Result<Vec<String>, Error> {
        let missing = self.columns.iter().filter(|column| !has(&column.name));
        let missing = missing.map(|column| format!("{} {}", quote(&column.name), type_name(column.kind)));
        match exists {
            false => {
                let columns = Vec::from_iter(missing).join(", ");
                Ok(vec![format!("create table if not exists {quoted_table} ({columns}, primary key ({ID}))")])
            }
            true if !has(ID) => Err(Error::Occupied(self.table.clone())),
            true => Ok(missing.map(|column| format!("alter table {quoted_table} add column {column}")).collect()),
        }
    }

    pub fn insert(&self, quoted_table: &str, rows: &str) -> String {
        let names: Vec<_> = self.columns.iter().map(|column| quote(&column.name)).collect();
        format!("insert into {quoted_table} ({}) {rows} on conflict ({ID}) do nothing", names.join(", "))
    }

    /// Sets `altered` if some text had to be changed.
    pub fn record(&self, id: &str, at: Time, row: &[Value], altered: &mut bool) -> Record {
        let fields = self.schema.fields.iter().zip(row).map(|(field, value)| {
            let value = if self.bars_nul { without_nul(value, altered) } else { value.clone() };
            match (kind_of(&field.ty), value) {
                (_, Value::Null) => Value::Null,
                (_, Value::Float(x)) if !x.is_finite() => Value::Null,
                (Kind::Json, value) => {
                    let mut json = Vec::new();
                    write_value(&mut json, &field.ty, &value);
                    (*String::from_utf8_lossy(&json)).into()
                }
                (_, value) => value,
            }
        });
        [id.into(), Value::Int(at)].into_iter().chain(fields).collect()
    }
}

fn kind_of(ty: &Type) -> Kind {
    match ty {
        Type::Bool => Kind::Bool,
        Type::Int | Type::Long => Kind::Whole,
        Type::Double => Kind::Double,
        Type::String | Type::Null => Kind::Text,
        _ => Kind::Json,
    }
}

fn without_nul(value: &Value, altered: &mut bool) -> Value {
    match value {
        Value::Text(text) if text.contains('\0') => {
            *altered = true;
            text.replace('\0', "\u{fffd}").as_str().into()
        }
        Value::Row(row) => Value::Row(Row::new(row.iter().map(|value| without_nul(value, altered)))),
        other => other.clone(),
    }
}

const ID: &str = "_id";

/// It would cut a longer one short without a word.
const MAX_POSTGRES_NAME: usize = 63;
