use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use throng_model::{Type, Value};

use super::*;
use crate::{Database, Query};

/// An SQLite file that cannot be made until the obstacle is removed, and a spool.
struct Site(TempDir);

impl Site {
    fn new() -> Self {
        let site = Site(TempDir::new().unwrap());
        fs::write(site.path("obstacle"), "").unwrap();
        site
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn table(&self, file: &str, schema: &Arc<Schema>) -> Arc<Table> {
        Arc::new(Table::new(Database::Sqlite(self.path(file)), "a", schema).unwrap())
    }

    fn start(&self, file: &str, max_spool: Option<u64>) -> Sink {
        let spool = max_spool.map(|max| (Spool::open(&self.path("spool"), max).unwrap(), max));
        Sink::start(self.table(file, &texts()), texts(), spool).unwrap()
    }

    fn ask(&self, file: &str, sql: &str) -> Vec<Value> {
        let mut sheet = Database::Sqlite(self.path(file)).read(Query::Sql(sql)).unwrap();
        let schema = sheet.infer("");
        let Value::Row(row) = &sheet.conform(&schema).unwrap().0[0] else { panic!("{sql}") };
        row.to_vec()
    }
}

fn texts() -> Arc<Schema> {
    Arc::new(Schema::new("A", [("text", Type::String)]))
}

fn offer(sink: &mut Sink, times: std::ops::Range<i64>) {
    times.for_each(|at| sink.offer(&Order::timer(at), &Row::new(["x".repeat(1_000).as_str().into()])));
}

fn await_spooled(sink: &Sink) {
    assert!(sink.shared.wait(Some(PATIENCE), |state| state.saved == state.taken).queue.is_empty());
}

fn segments(spool: &Path) -> Vec<PathBuf> {
    let all = fs::read_dir(spool).unwrap().map(|entry| entry.unwrap().path());
    all.filter(|path| path.extension().is_some_and(|extension| extension == "log")).collect()
}

#[test]
fn without_a_spool_events_wait_up_to_a_limit_and_are_counted_past_it() {
    let site = Site::new();
    let mut sink = site.start("obstacle/a.db", None);
    assert!(sink.opened().is_err());
    sink.max_waiting_bytes = 2_500;
    offer(&mut sink, 0..10);
    assert!(!sink.flush(Duration::from_millis(10)));
    assert_eq!((sink.tally().waiting, sink.tally().dropped, sink.progress()), (3, 7, (3, 0)));

    fs::remove_file(site.path("obstacle")).unwrap();
    assert!(sink.flush(PATIENCE));
    assert_eq!(sink.tally(), Tally { stored: 3, dropped: 7, ..Tally::default() });
}

#[test]
fn a_spool_outlives_its_process_and_takes_nothing_twice() {
    let site = Site::new();
    let mut sink = site.start("obstacle/a.db", Some(1 << 30));
    offer(&mut sink, 0..3_000);
    await_spooled(&sink);
    drop(sink);

    let mut sink = site.start("a.db", Some(1 << 30));
    offer(&mut sink, 2_900..3_100);
    assert!(sink.flush(PATIENCE));
    assert_eq!((sink.tally().stored, sink.tally().repeats), (3_100, 100));
    drop(sink);

    let mut sink = site.start("b.db", Some(1 << 30));
    offer(&mut sink, 3_100..3_101);
    assert!(sink.flush(PATIENCE));
    assert_eq!(site.ask("b.db", "select count(*), min(_at) from a"), [1, 3_100].map(Value::Int));
}

#[test]
fn a_full_spool_says_so_and_shrinks_once_the_destination_is_back() {
    let site = Site::new();
    let mut sink = site.start("obstacle/a.db", Some(4 << 20));
    offer(&mut sink, 0..20_000);
    drop(sink.shared.wait(Some(PATIENCE), |state| state.spool_fault.is_some()));
    let Tally { fault, spool_bytes, waiting, .. } = sink.tally();
    assert!(fault.unwrap().contains("max_spool") && spool_bytes < 6 << 20 && sink.progress().1 < waiting);

    fs::remove_file(site.path("obstacle")).unwrap();
    assert!(sink.flush(PATIENCE));
    assert_eq!((sink.tally().stored, sink.tally().dropped), (20_000, 0));
    assert!(sink.shared.wait(Some(PATIENCE), |state| state.tally.spool_bytes < 3 << 20).tally.spool_bytes < 3 << 20);
}

#[test]
fn damage_in_a_spool_is_counted_and_the_rest_gets_through() {
    let site = Site::new();
    let mut sink = site.start("obstacle/a.db", Some(1 << 30));
    for at in 0..3 {
        offer(&mut sink, at..at + 1);
        await_spooled(&sink);
    }
    drop(sink);
    let segment = segments(&site.path("spool")).remove(0);
    let mut bytes = fs::read(&segment).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    fs::write(&segment, bytes).unwrap();

    let sink = site.start("a.db", Some(1 << 30));
    assert!(sink.flush(PATIENCE));
    assert_eq!((sink.tally().stored, sink.tally().dropped), (2, 1));
}

#[test]
fn what_waits_keeps_its_fields_and_follows_a_new_destination_only_if_the_old_is_away() {
    let numbers = Arc::new(Schema::new("A", [("n", Type::Array(Type::Long.into()))]));
    for (first, moved) in [("obstacle/a.db", 500), ("a.db", 0)] {
        let site = Site::new();
        let mut sink = site.start(first, Some(1 << 30));
        offer(&mut sink, 0..500);
        sink.redirect(site.table("b.db", &numbers), numbers.clone(), 1 << 30);
        sink.offer(&Order::timer(500), &Row::new([Value::Row(Row::new([Value::Int(7)]))]));
        assert!(sink.flush(PATIENCE));
        assert_eq!(sink.tally().stored, 501);
        assert_eq!(site.ask("b.db", "select count(*) - count(n), sum(n = '[7]') from a"), [moved, 1].map(Value::Int));
    }
}

/// Users' spools hold these bytes. See `FORMAT` in `seal.rs` before you change them.
#[test]
fn a_batch_is_stored_as_ever() {
    let types = [Type::Null, Type::Bool, Type::Int, Type::Long, Type::Double, Type::Geometry];
    let fields = types.into_iter().chain([Type::Array(Type::Event(texts()).into())]).map(|ty| ("f", ty));
    let events = vec![Event { id: "7".into(), at: 3, row: Row::new([Value::Null, Value::Bool(true)]) }];
    let batch =
        Batch { schema: Arc::new(Schema::new("B", fields)), first: 5, events, order: Order::timer(3), bytes: 9 };
    let bytes = postcard::to_stdvec(&batch).unwrap();
    assert_eq!(
        String::from_iter(bytes.iter().map(|byte| format!("{byte:02x}"))),
        "0142070166000166010166020166030166040166060166070801410104746578740505010137060200010106000100000009"
    );
    assert_eq!(postcard::from_bytes::<Batch>(&bytes).unwrap().schema, batch.schema);
}

/// Only so that a test that fails ends.
const PATIENCE: Duration = Duration::from_secs(60);
