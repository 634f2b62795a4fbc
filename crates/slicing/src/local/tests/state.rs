//! State is freed when its window or pattern ends, and the planner warns of the state that is not.

use super::*;
use crate::{Growth, growth};

/// The bytes of an engine's state, long after so many keys have each sent two events, and the planner's warnings.
fn after_silence(rules: &str, keys: i64) -> (usize, Vec<Growth>) {
    let program = compile(&format!("{SCHEMAS}\n{rules}")).unwrap();
    let out = program.stream_named("Out").unwrap();
    let plan = Arc::new(Plan::new(program, &[out], true));
    let mut chunk = Chunk { tables: vec![Table::new(5); 2], clock: Some(100_000), ..Chunk::default() };
    for event in 0..2 * keys {
        let id = format!("n{}", event % keys);
        chunk.tables[0].push(&[
            id.as_str().into(),
            Value::Float(1.0),
            Value::Float(2.0),
            Value::Null,
            Value::Int(event),
        ]);
        chunk.types.push(0);
        chunk.times.push(event);
    }
    let mut engine = Engine::new(plan.clone(), 0);
    engine.feed(&chunk, &mut Results(vec![out], Vec::new()));
    assert_eq!(engine.faults(), []);
    let warnings = plan.running().flat_map(|(_, step)| growth(&plan, step)).collect();
    (to_vec::<_, byteorder::LE>(&engine.save()).unwrap().len(), warnings)
}

#[test]
fn nothing_is_left_of_a_key_that_falls_silent() {
    for rules in [
        "insert into Out select id, median(v) as m, window(v) as w from P#time(1) group by rollup(id)",
        "insert into Out select id from P#groupwin(id)#length(3)#time(1)",
        "insert into Out select id from P#groupwin(id)#time_length_batch(1, 5)",
        "insert into Out select id, count(*, group_by: v) as n from P#unique(id)#time(1) group by id output last every 1 sec",
        "insert into Out select id, count(*) as n from P#time(1) group by id output first every 1 sec",
        "insert into Out select id, count(*) as n from P#time_batch(1) group by id",
        "insert into Out select a.id as id from P#time(1) as a full outer join P#time(2) as b on a.id = b.id",
        "insert into Out select (select max(v) from P#time(1) as b where b.id = a.id) as v from P as a",
        "insert into Out select a.id as id from pattern [every a=P -> Q(id = a.id) where timer:within(1)]",
        "insert into Out select a.id as id from pattern [every-distinct(a.id, 1 sec) a=P]",
        "insert into Out select * from P#time(1) match_recognize (partition by id measures A.id as id pattern (A+ B) define B as B.v < 0)",
        "create window W#time(1) as P; insert into W select * from P; insert into Out select id, count(*) as n from W group by id",
        "create context C partition by id from P; context C insert into Out select count(*) as n from P#time(1)",
        "create context C initiated by P as p terminated after 1 sec; context C insert into Out select count(*) as n from P(id = context.p.id)",
    ] {
        let (few, many) = (after_silence(rules, 3), after_silence(rules, 200));
        assert!(many.0 < few.0 + 200 && many.1.is_empty(), "{rules}: {few:?}, then {many:?}");
    }
}

#[test]
fn state_that_grows_has_a_warning() {
    for (rules, warning) in [
        ("insert into Out select id from P#keepall", Growth::Events),
        ("insert into Out select id from P#unique(id)", Growth::EventsByKey),
        ("insert into Out select id from P#groupwin(id)#length(2)", Growth::EventsByKey),
        ("insert into Out select id, count(*) as n from P group by id", Growth::Groups),
        ("insert into Out select id, count(*) as n from P#time(1) group by id output all every 20 sec", Growth::Groups),
        ("insert into Out select count(distinct id) as n from P", Growth::Values),
        ("insert into Out select a.id as id from pattern [every a=P -> Q(id = a.id)]", Growth::Attempts),
        ("insert into Out select a.id as id from pattern [every-distinct(a.id) a=P]", Growth::DistinctKeys),
        (
            "insert into Out select * from P match_recognize (partition by id measures A.id as id pattern (A+ B) define B as B.v < 0)",
            Growth::Sequences,
        ),
        ("create context C partition by id from P; context C insert into Out select count(*) as n from P", Growth::Partitions),
        (
            "create table T(id string primary key, n count(*)); into table T select count(*) as n from P#time(1) group by id;
             insert into Out select T[id].n as n from Q",
            Growth::TableRows,
        ),
    ] {
        let (few, many) = (after_silence(rules, 3), after_silence(rules, 60));
        assert!(many.0 > few.0 + 57 * 8 && many.1 == [warning], "{rules}: {few:?}, then {many:?}");
    }
}
