//! What statements mean, on inputs small enough to work out by hand.

use std::sync::Arc;

use throng_engine::eval::fold;
use throng_engine::plan::{Joining, Joins, Lookup, Method, Strategy};
use throng_engine::{Engine, Fault, Limits, Message, Overflow, Plan, Sink};
use throng_epl::{Module, Program, SourceFile, check};
use throng_model::{Chunk, Table, Time, Value};

/// Rules over `R`, whose events are a time, an id and a number. `spot` puts the number that many metres north of a
/// point.
fn compile(rules: &str) -> Program {
    let text = format!(
        "create schema R(id string, v int); create expression spot {{ r => 10 + r.v / 111195.08 }};
         create expression apart {{ (a, b) => distance(spot(a), 20, spot(b), 20) }}; {rules}"
    );
    let files = [SourceFile { path: "test.epl".into(), text }];
    let checked = check(&files, &[Module { files: vec![0], ..Module::default() }], fold);
    checked.program.unwrap_or_else(|| panic!("{}", checked.diagnostics[0].render(&files, false)))
}

fn plan(rules: &str) -> Plan {
    let program = compile(rules);
    let wanted: Vec<_> = (0..program.streams.len()).filter(|&stream| program.name(stream).starts_with("Out")).collect();
    Plan::new(program, &wanted, true)
}

/// The rows of `Out` as `time: values`, from time 0 up to `end`.
fn run_plan(plan: Plan, events: &[(Time, &str, i64)], end: Time) -> (String, Vec<Fault>) {
    let mut chunk = Chunk { tables: vec![Table::new(2)], clock: Some(end), ..Chunk::default() };
    for &(time, id, v) in events {
        chunk.times.push(time);
        chunk.types.push(0);
        chunk.tables[0].push(&[id.into(), Value::Int(v)]);
    }
    let mut lines = Lines(plan.program.stream_named("Out").unwrap(), Vec::new());
    let mut engine = Engine::new(Arc::new(plan), 0);
    engine.feed(&chunk, &mut lines);
    (lines.1.join("; "), engine.faults().to_vec())
}

fn run(rules: &str, events: &[(Time, &str, i64)], end: Time) -> String {
    let (lines, faults) = run_plan(plan(rules), events, end);
    assert_eq!(faults, []);
    lines
}

struct Lines(usize, Vec<String>);

impl Sink for Lines {
    fn wants(&self, stream: usize) -> bool {
        stream == self.0
    }

    fn emit(&mut self, message: &Message) {
        self.1.extend(message.row.as_ref().map(|row| format!("{}: {}", message.order.at, spell(row))));
    }
}

fn spell(values: &[Value]) -> String {
    let one = |value: &Value| match value {
        Value::Null => "null".to_owned(),
        Value::Bool(b) => b.to_string(),
        Value::Int(n) => n.to_string(),
        Value::Float(x) => format!("{x:?}"),
        Value::Text(text) => text.to_string(),
        Value::Geometry(geometry) => geometry.to_string(),
        Value::Row(row) => format!("[{}]", spell(row)),
    };
    values.iter().map(one).collect::<Vec<_>>().join(" ")
}

#[test]
fn expressions_follow_esper() {
    for (expr, value) in [
        ("v / 2", "3.5"),
        ("-v % 4", "-3"),
        ("v % 0", "null"),
        ("2147483647 + v", "-2147483642"),
        ("2147483647L + v", "2147483654"),
        ("1 + v * 2 - 3", "12"),
        ("v > null", "null"),
        ("v > 9 and null", "false"),
        ("v > 1 and null", "null"),
        ("v > 1 or null", "true"),
        ("v is not null", "true"),
        ("v in (1, null)", "null"),
        ("v in (7.0, null)", "true"),
        ("v between 9 and 7", "true"),
        ("v in (1:7)", "false"),
        ("v not between null and 1", "false"),
        ("min(v, null)", "null"),
        ("coalesce(null, v, 0.5)", "7.0"),
        ("case v when 7 then 1 else 0.5 end", "1.0"),
        ("case when v > 9 then 1 end", "null"),
        ("id || '-' || cast(v * 1e7, string)", "a-7.0E7"),
        ("cast(id, int)", "null"),
        ("cast(-v / 2, int)", "-3"),
        ("Math.round(-v / 2)", "-3"),
        ("id like '_' and id not regexp 'a.'", "true"),
        ("{v, 1}[2]", "null"),
        ("new { id, n = v + 1 }.n", "8"),
        ("1 min 2.5 sec", "62.5"),
        ("distance(95, 0, v, 0)", "null"),
        ("Math.round(distance(0, 179.5, 0, -179.5))", "111195"),
    ] {
        assert_eq!(
            run(&format!("insert into Out select {expr} as x from R"), &[(0, "a", 7)], 0),
            format!("0: {value}"),
            "{expr}"
        );
    }
}

#[test]
fn expiries_come_before_snapshots_and_both_before_input() {
    let events = [(0, "a", 1), (500, "b", 2), (2_000, "c", 3)];
    let rules = "insert into Out select id from R#time(2 sec) output snapshot every 1 sec";
    assert_eq!(run(rules, &events, 9_000), "1000: a; 1000: b; 2000: b; 3000: c");
}

#[test]
fn each_input_and_all_that_it_causes_come_before_the_next() {
    let rules = "insert into Mid select id || '1' as id from R; insert into Out select id from Mid;
                 insert into Out select id || '2' as id from R";
    assert_eq!(run(rules, &[(5, "a", 0), (5, "b", 0)], 5), "5: a2; 5: a1; 5: b2; 5: b1");
}

#[test]
fn batches_fall_on_multiples_since_the_epoch_and_vanished_groups_speak_once() {
    let rules = "insert into Out select id, count(*), sum(v) from R#unique(v)#time_batch(1 sec) group by id";
    let events = [(700, "a", 1), (800, "b", 2), (900, "b", 1), (1_000, "c", 5)];
    assert_eq!(run(rules, &events, 9_000), "1000: b 2 3; 2000: c 1 5; 2000: b 0 null; 3000: c 0 null");
}

#[test]
fn a_sliding_group_reports_arrivals_and_departures() {
    let rules = "insert into Out select id, avg(v), max(v) from R#time(1 sec) group by id";
    let events = [(0, "a", 4), (400, "a", 1)];
    assert_eq!(run(rules, &events, 5_000), "0: a 4.0 4; 400: a 2.5 4; 1000: a 1.0 1; 1400: a null null");
}

#[test]
fn a_sum_recovers_when_an_infinity_leaves() {
    let events = [(0, "a", 0), (1, "a", 2), (2, "a", 4)];
    assert_eq!(run("insert into Out select sum(1 / v) from R#length(2)", &events, 2), "0: inf; 1: inf; 2: 0.75");
}

#[test]
fn an_empty_firing_travels_down_the_chain_once() {
    let rules = "insert into Live select * from R#time(2 sec) output snapshot every 1 sec;
                 insert into Big select * from Live where v > 1;
                 insert into Out select count(*) from Big#instant";
    assert_eq!(run(rules, &[(100, "a", 5), (200, "b", 5), (1_500, "c", 0)], 60_000), "1000: 2; 2000: 2; 3000: 0");
}

#[test]
fn peaks_keeps_what_is_out_of_reach_of_the_kept() {
    let rules = "insert into Out select peaks(id, at: (spot(r), 20), within: 50, margin: 5, order_by: id desc)
                 from R#time_batch(1 sec) as r";
    let events = [(0, "a", 118), (0, "b", 200), (0, "c", 59), (0, "d", 0)];
    assert_eq!(run(rules, &events, 9_000), "1000: [d b a]; 2000: []");
}

#[test]
fn an_idle_gap_costs_nothing() {
    let years = 5_000 * 365 * 86_400_000;
    let events = [(0, "a", 0), (0, "b", 1), (years, "a", 0), (years, "b", 1)];
    let rules = "insert into Pairs select a from R#time(2 msec) as a, R#time(2 msec) as b
                 where a.id < b.id and apart(a, b) < 5 output snapshot every 1 msec;
                 insert into OutClock select a from R#time(2 msec) as a where current_timestamp < 0 output snapshot every 1 msec;
                 insert into Lasting select a from R#unique(id) as a, R#unique(id) as b where apart(a, b) < 5 output snapshot every 1 msec;
                 insert into OutNever select count(*), current_timestamp from Lasting#instant group by a having count(*) > 9;
                 insert into OutIdle select id from R#unique(id) where v > 9 output snapshot every 1 msec;
                 insert into Out select count(*) from Pairs#instant";
    assert_eq!(run(rules, &events, years + 9), format!("1: 1; 2: 0; {}: 1; {}: 0", years + 1, years + 2));
}

#[test]
fn a_statement_that_passes_a_limit_is_stopped_and_the_others_go_on() {
    let events: Vec<_> = (0..9).map(|v| (v, "a", v)).collect();
    for (greedy, cause) in [
        ("insert into OutAll select id from R#keepall", Overflow::Window(5)),
        ("insert into OutAll select count(*) from R group by v", Overflow::Groups(5)),
        ("insert into OutAll select a.id from R#length(4) as a, R#length(4) as b", Overflow::Rows(5)),
        (
            "insert into OutAll select a from R#time(9) a, R#time(9) b where apart(a, b) < 1 output snapshot every 1",
            Overflow::Window(5),
        ),
        ("insert into OutAll select a.v from pattern [every a=R -> R(v < 0)]", Overflow::PartialMatches(5)),
        ("insert into OutAll select id from R output every 1 hour", Overflow::Rows(5)),
        ("create window OutAll#keepall as R; insert into OutAll select * from R", Overflow::Window(5)),
        (
            "create context C initiated by R; context C insert into OutAll select id from R(v < 0)",
            Overflow::Partitions(5),
        ),
        ("insert into OutAll select * from OutAll; insert into OutAll select v from R", Overflow::Cycle(5)),
    ] {
        let mut plan = plan(&format!("{greedy}; insert into Out select v from R(v = 8)"));
        plan.limits = Limits { window: 5, groups: 5, rows: 5, partial_matches: 5, generations: 5, recalled: 5 };
        assert_eq!(run_plan(plan, &events, 9), ("8: 8".into(), vec![Fault { statement: 0, cause }]), "{greedy}");
    }
}

#[test]
fn any_bound_on_distance_becomes_a_grid_lookup() {
    for (condition, longest) in [
        ("apart(a, b) <= 50", 50.0),
        ("50 > apart(b, a)", 50.0),
        ("apart(a, b) / 1000 < 2", 2_000.0),
        ("apart(a, b) - min(a.v, 10) <= 5 + min(b.v, 10)", 25.0),
        ("apart(a, b) between 80 and 20", 80.0),
        ("not (apart(a, b) > 9)", 9.0),
        ("apart(a, b) < 90 and apart(a, b) < 30", 30.0),
        ("apart(a, b) < min(a.v * b.v, 40)", 40.0),
        ("apart(a, b) < max(a.v, b.v)", f64::INFINITY),
        ("apart(a, b) < a.v + b.v", f64::INFINITY),
    ] {
        let plan = plan(&format!("insert into Out select a from R#time(1) as a, R#time(1) as b where {condition}"));
        let step = plan.steps[0].as_ref().unwrap();
        let Method::Incremental(Joins { joining: Joining::Inner(probes), .. }) = &step.method else {
            panic!("{condition}")
        };
        assert!(probes.iter().flatten().all(|probe| matches!(probe.lookup, Lookup::Near { .. })), "{condition}");
        assert_eq!(step.distance.as_ref().unwrap().longest(), longest, "{condition}");
    }
}

#[test]
fn pairs_that_only_aggregates_read_are_never_built() {
    for (reader, strategy) in [
        ("count(*) from Pairs#instant group by a having count(*) > 2", Strategy::CountEach),
        ("count(*) from Pairs#instant group by a.v", Strategy::Count),
        ("avg(b.v) from Pairs#instant group by a", Strategy::Visit),
    ] {
        let mut plan = plan(&format!(
            "insert into Pairs select a, b from R#unique(id) as a, R#unique(id) as b
             where a.id != b.id and apart(a, b) < 99 output snapshot every 1 sec; insert into Out select {reader}"
        ));
        assert!(
            matches!(&plan.steps[1].as_ref().unwrap().method, Method::Fused { pass, .. } if pass.strategy == strategy)
        );
        // Twelve pairs would pass this limit.
        plan.limits.rows = 5;
        let (lines, faults) = run_plan(plan, &[(0, "a", 1), (0, "b", 2), (0, "c", 3), (0, "d", 4)], 1_000);
        assert_eq!((lines.split("; ").count(), faults), (4, Vec::new()), "{reader}");
    }
}
