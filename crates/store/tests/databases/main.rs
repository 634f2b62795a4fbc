//! Real SQLite files, and the real PostgreSQL server of `.ci/postgres`, without which its tests are ignored.

mod postgres;
mod sqlite;

use std::sync::Arc;
use std::time::Duration;

use throng_model::{Order, Row, Schema, Type, Value};
use throng_store::sink::{Sink, Table, Tally};
use throng_store::{Database, Error, Query};

/// Only so that a test that fails ends.
const PATIENCE: Duration = Duration::from_secs(60);

/// The columns, and then each row as JSON.
fn read(database: &Database, query: Query) -> Result<Vec<String>, String> {
    let mut sheet = database.read(query).map_err(|error| error.to_string())?;
    let schema = Arc::new(sheet.infer(""));
    let (rows, summary) = sheet.conform(&schema).unwrap();
    let json = |row| {
        let mut json = Vec::new();
        throng_formats::write_value(&mut json, &Type::Array(Type::Null.into()), row);
        String::from_utf8(json).unwrap()
    };
    let notes = Vec::from_iter(summary.to_string().lines().map(str::to_owned));
    Ok([Type::Event(schema).to_string()].into_iter().chain(rows.iter().map(json)).chain(notes).collect())
}

fn sql(database: &Database, sql: &str) -> Vec<String> {
    read(database, Query::Sql(sql)).unwrap().split_off(1)
}

fn start(database: Database, table: &str, schema: Arc<Schema>) -> Result<Sink, Error> {
    Ok(Sink::start(Arc::new(Table::new(database, table, &schema)?), schema, None)?)
}

fn offer(sink: &mut Sink, events: impl IntoIterator<Item = (i64, Vec<Value>)>) {
    events.into_iter().for_each(|(at, row)| sink.offer(&Order::timer(at), &Row::new(row)));
}

fn store(
    database: &Database,
    table: &str,
    fields: &[(&str, Type)],
    events: impl IntoIterator<Item = (i64, Vec<Value>)>,
) -> Tally {
    let mut sink = start(database.clone(), table, Arc::new(Schema::new("A", fields.iter().cloned()))).unwrap();
    sink.opened().unwrap();
    offer(&mut sink, events);
    assert!(sink.flush(PATIENCE), "{:?}", sink.tally());
    sink.tally()
}

fn numbers(range: std::ops::Range<i64>) -> impl Iterator<Item = (i64, Vec<Value>)> {
    range.map(|n| (n, vec![Value::Int(n)]))
}

fn text_stays_text(database: &Database) {
    let (table, field, text) = ("a \"b\"; --", "select \"x\", $1 ?", "'); drop table a; -- \\ é $1");
    let fields = [
        (field, Type::String),
        ("b", Type::Bool),
        ("n", Type::Long),
        ("x", Type::Double),
        ("list", Type::Array(Type::String.into())),
    ];
    let list = Value::Row(Row::new(["007".into()]));
    let full = vec![text.into(), Value::Bool(true), Value::Int(i64::MAX), Value::Float(0.1 + 0.2), list];
    let empty = vec![Value::Null, Value::Null, Value::Null, Value::Float(f64::NAN), Value::Null];
    assert_eq!(store(database, table, &fields, [(1, full), (2, empty)]).stored, 2);
    let stored = read(database, Query::Table(table)).unwrap();
    let columns = r#"{_id string, _at long, select "x", $1 ? string, b boolean, n long, x double, list string}"#;
    assert_eq!(stored[0], columns);
    let expected = r#",1,"'); drop table a; -- \\ é $1",true,9223372036854775807,0.30000000000000004,"[\"007\"]"]"#;
    assert!(stored[1].ends_with(expected) && stored[2].ends_with(",2,null,null,null,null,null]"), "{stored:?}");
}

fn nothing_is_stored_twice(database: &Database) {
    let fields = [("n", Type::Long)];
    let twins = || numbers(0..1).chain(numbers(0..1));
    assert_eq!(store(database, "once", &fields, twins().chain(numbers(1..30_000))).stored, 30_001);
    let again = store(database, "once", &fields, numbers(20_000..40_000));
    assert_eq!((again.stored, again.repeats), (10_000, 10_000));
    // Another file's first event has the same order key as this one's had.
    let other = store(database, "once", &fields, [(0, vec![Value::Int(-1)])].into_iter().chain(twins()));
    assert_eq!((other.stored, other.repeats), (1, 2));
    assert_eq!(sql(database, "select count(*), count(distinct n) as kinds from once"), ["[40002,40001]"]);

    let wider = [("n", Type::Long), ("note", Type::String)];
    store(database, "once", &wider, [(50_000, vec![Value::Int(1), "new".into()])]);
    assert_eq!(sql(database, "select _at, note from once where note is not null"), [r#"[50000,"new"]"#]);
}

fn the_users_own_tables_are_respected(database: &Database, execute: impl Fn(&str)) {
    execute("create table picky (_id text primary key, _at bigint, n bigint check (n % 400 <> 7))");
    let tally = store(database, "picky", &[("n", Type::Long)], numbers(0..1_000));
    assert_eq!((tally.stored, tally.refused, tally.waiting), (997, 3, 0));
    assert!(tally.refusal.unwrap().to_lowercase().contains("check constraint"));

    execute("create table theirs (n bigint)");
    let sink = start(database.clone(), "theirs", Arc::new(Schema::new("A", [("n", Type::Long)]))).unwrap();
    assert!(sink.opened().unwrap_err().contains("has no column `_id`"));

    for change in ["delete from picky", "delete from picky returning n", "select 1; delete from picky", ""] {
        assert!(read(database, Query::Sql(change)).is_err(), "{change}");
    }
    assert_eq!(sql(database, "select count(*) from picky;"), ["[997]"]);
}
