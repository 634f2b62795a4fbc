//! SQLite, which the binary carries.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode, OpenFlags, params_from_iter};
use throng_formats::Sheet;
use throng_model::{Type, Value};

use crate::database::quote;
use crate::sink::{Failure, Inserter, Kind, Layout, Record};
use crate::{Error, Query};

pub(crate) struct SqliteWriter {
    connection: Connection,
    insert: String,
}

pub(crate) fn read(path: &Path, query: Query, limit: Duration) -> Result<Sheet, Error> {
    // SQLite's own message does not say why a file cannot be opened.
    fs::metadata(path)?;
    let mut connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    connection.busy_timeout(LONGEST_LOCK)?;
    let end = Instant::now() + limit;
    connection.progress_handler(STEPS_BETWEEN_CHECKS, Some(move || Instant::now() > end))?;
    let sql = match query {
        Query::Sql(sql) => sql.to_owned(),
        Query::Table(wanted) => {
            let known = tables(&connection)?;
            if !known.iter().any(|name| name.eq_ignore_ascii_case(wanted)) {
                return Err(Error::NoTable { wanted: wanted.to_owned(), known });
            }
            format!("select * from {}", quote(wanted))
        }
    };
    rows(&connection, &sql).map_err(|error| match error {
        Error::Sqlite(rusqlite::Error::MultipleStatement) => Error::NotAQuery,
        Error::Sqlite(error) if error.sqlite_error_code() == Some(ErrorCode::OperationInterrupted) => {
            Error::Timeout(limit)
        }
        other => other,
    })
}

fn tables(connection: &Connection) -> rusqlite::Result<Vec<String>> {
    let sql = "select name from sqlite_schema where type in ('table', 'view') and name not like 'sqlite_%' order by 1";
    connection.prepare(sql)?.query_map([], |row| row.get(0))?.collect()
}

fn rows(connection: &Connection, sql: &str) -> Result<Sheet, Error> {
    let mut statement = connection.prepare(sql)?;
    let width = statement.column_count();
    if !statement.readonly() || width == 0 {
        return Err(Error::NotAQuery);
    }
    let mut sheet =
        Sheet::new(statement.columns().map(|column| (column.name().to_owned(), column.decl_type().and_then(type_of))));
    let mut rows = statement.query([])?;
    while let Some(row) = rows.next()? {
        sheet.push((0..width).map(|column| row.get_ref(column).map(value)).collect::<Result<_, _>>()?)?;
    }
    Ok(sheet)
}

/// By SQLite's own rules of affinity. A column that may hold anything is told by its values.
fn type_of(declared: &str) -> Option<Type> {
    let declared = declared.to_ascii_uppercase();
    let has = |parts: &[&str]| parts.iter().any(|part| declared.contains(part));
    match () {
        () if has(&["POINT"]) => None,
        () if has(&["INT"]) => Some(Type::Long),
        () if has(&["CHAR", "CLOB", "TEXT", "JSON"]) => Some(Type::String),
        () if has(&["REAL", "FLOA", "DOUB", "NUMERIC", "DECIMAL"]) => Some(Type::Double),
        () if has(&["BOOL"]) => Some(Type::Bool),
        () => None,
    }
}

fn value(cell: ValueRef) -> Value {
    match cell {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(n) => Value::Int(n),
        ValueRef::Real(x) => Value::Float(x),
        ValueRef::Text(bytes) => (*String::from_utf8_lossy(bytes)).into(),
        ValueRef::Blob(bytes) => bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>().as_str().into(),
    }
}

impl SqliteWriter {
    pub fn open(path: &Path, layout: &Layout) -> Result<Self, Error> {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        let is_new = !path.exists();
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_CREATE;
        let mut connection = Connection::open_with_flags(path, flags)?;
        connection.busy_timeout(LONGEST_LOCK)?;
        if is_new {
            // So that readers and the sink do not wait for each other. Another sink may be doing the same just now,
            // and the other mode works too.
            let _ = connection.pragma_update(None, "journal_mode", "wal");
        }
        let table = quote(&layout.table);
        let change = connection.transaction_with_behavior(rusqlite::TransactionBehavior::Immediate)?;
        let present: Vec<String> = (change.prepare("select name from pragma_table_info(?1)")?)
            .query_map([&layout.table], |row| row.get(0))?
            .collect::<Result<_, _>>()?;
        let has = |name: &str| present.iter().any(|other| other.eq_ignore_ascii_case(name));
        for sql in layout.preparation(&table, !present.is_empty(), has, type_name)? {
            change.execute_batch(&sql)?;
        }
        change.commit()?;
        let places = vec!["?"; layout.columns.len()].join(", ");
        let insert = layout.insert(&table, &format!("values ({places})"));
        connection.prepare(&insert)?;
        Ok(SqliteWriter { connection, insert })
    }

    fn write(&mut self, records: &[Record]) -> rusqlite::Result<u64> {
        let batch = self.connection.transaction_with_behavior(rusqlite::TransactionBehavior::Immediate)?;
        let mut stored = 0;
        let mut insert = batch.prepare(&self.insert)?;
        for record in records {
            stored += insert.execute(params_from_iter(record.iter().map(cell)))? as u64;
        }
        drop(insert);
        batch.commit().map(|()| stored)
    }
}

impl Inserter for SqliteWriter {
    fn insert(&mut self, records: &[Record]) -> Result<u64, Failure> {
        self.write(records).map_err(|error| match error.sqlite_error_code() {
            Some(ErrorCode::ConstraintViolation | ErrorCode::TypeMismatch | ErrorCode::TooBig) => {
                Failure::Refused(error.to_string())
            }
            _ => Failure::Away(error.to_string()),
        })
    }
}

fn type_name(kind: Kind) -> &'static str {
    match kind {
        Kind::Bool => "boolean",
        Kind::Whole => "integer",
        Kind::Double => "real",
        Kind::Text | Kind::Json => "text",
    }
}

fn cell(value: &Value) -> ValueRef<'_> {
    match value {
        Value::Bool(b) => ValueRef::Integer(i64::from(*b)),
        Value::Int(n) => ValueRef::Integer(*n),
        Value::Float(x) => ValueRef::Real(*x),
        Value::Text(text) => ValueRef::Text(text.as_bytes()),
        _ => ValueRef::Null,
    }
}

/// How long another program may hold the file before that counts as a failure.
const LONGEST_LOCK: Duration = Duration::from_secs(5);

/// About a millisecond of SQLite's machine.
const STEPS_BETWEEN_CHECKS: i32 = 100_000;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_query_without_end_is_stopped() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let endless = "with recursive n(i) as (select 1 union all select i + 1 from n) select max(i) from n";
        assert!(matches!(read(file.path(), Query::Sql(endless), Duration::ZERO), Err(Error::Timeout(_))));
    }
}
