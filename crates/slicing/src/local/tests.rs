//! The promise: rewrites, slices and moves of state change nothing, not even the order of results.

use cdr_encoding::{from_bytes, to_vec};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use throng_engine::{Engine, Plan};
use throng_epl::{Module, Program, SourceFile, check};
use throng_model::geo::METRES_PER_DEGREE;
use throng_model::{Table, Value};

use super::*;

const SCHEMAS: &str = "
    create schema P(id string, lat double, lon double, r double, v int);
    create schema Q(id string, lat double, lon double, r double, v int);
    create expression e { p => min(coalesce(p.r, 0), 25) };
    create expression d { (a, b) => distance(a.lat, a.lon, b.lat, b.lon) };";

/// Pairs of windows for the two sources of a join, with what makes it fire.
const WINDOWS: &[[&str; 3]] = &[
    ["P#unique(id)#time(3)", "P#unique(id)#time(3)", "output snapshot every 1 sec"],
    ["P#unique(id)#time(3)", "P#unique(id)#time(3)", "output snapshot every 1 sec"],
    ["P#unique(id)", "P#unique(id)", "output snapshot every 700 msec"],
    ["P#time(2)", "P#time(2)", "output snapshot every 1 sec"],
    ["P(v > 1)#unique(id)#time(4)", "P#unique(id)#unique(v)#time(2)", "output snapshot every 1 sec"],
    ["P#unique(id)#time(3)", "Q#unique(id, v)#time(2)", "output snapshot every 1 sec"],
    ["P#time_batch(1)", "P#time_batch(1)", ""],
    ["P#unique(id)#time_batch(2)", "P#unique(id)#time_batch(2)", ""],
    ["P#time_batch(1)", "Q#unique(id)#time_batch(1)", ""],
    ["P#time_batch(1)", "P#time_batch(1)", "output snapshot every 700 msec"],
    ["P#time_batch(1)", "Q#time(2)", ""],
    ["P#unique(id)#time(2)", "P#unique(id)#time(2)", ""],
    ["P#time(1)", "Q#unique(id)", ""],
    ["P#length(5)", "Q#time(2)", ""],
    ["Now#instant", "Now#instant", ""],
    ["Now#instant#unique(v)", "Now#instant#unique(v)", ""],
    ["Now#instant", "Q#time(1)", ""],
];

const CONDITIONS: &[&str] = &[
    "a.id != b.id and d(a, b) <= 50 + e(a) + e(b)",
    "a.id != b.id and d(a, b) <= 50 + e(a) + e(b)",
    "d(a, b) < 60",
    "d(a, b) <= 0",
    "70 >= d(b, a) and a.v > 0 and b.v < 4",
    "d(a, b) <= 40 + a.r + b.r and a.id < b.id",
    "(d(a, b) - e(a) - e(b)) / 1000 < 0.04",
    "d(a, b) <= max(a.r, b.r) * 2",
    "d(a, b) <= e(a) * e(b) / 4 and a.v != b.v",
    "d(a, b) <= case when a.v > b.v then a.r else 45 end",
    "d(a, b) between 20 and 70",
    "not (d(a, b) > 55) and a.v = b.v",
    "d(a, b) <= 10 * a.v + b.v + a.r",
    "a.v = b.v",
    "a.id = b.id and a.v <= b.v",
    "a.v = b.v + 1",
    "d(a, b) > 200",
];

/// What the join selects, its clauses after `where`, and what reads it.
const RESULTS: &[[&str; 3]] = &[
    ["a, b", "", "insert into Out select a, count(*) as n from J#instant group by a having count(*) > 1"],
    ["a, b", "", "insert into Out select a.id as id, count(*) as n from J#instant group by a.id having count(*) > 1"],
    ["a, b", "", "insert into Out select a.id as id, count(*) as n from J#instant group by a.id"],
    ["a, b", "", "insert into Out select a, count(*) as n from J#instant group by a having count(*) < 3"],
    ["a, b", "", "insert into Out select b, sum(a.r) as s, min(d(a, b)) as m from J#instant group by b"],
    ["a, b", "", "insert into Out select a.v as v, count(*) as n from J(b.v > 1)#instant where a.v < 4 group by a.v"],
    ["a, b", "", "insert into Out select count(*) as n from J#instant; insert into Out2 select a, avg(b.r) as r from J#instant group by a"],
    ["a, b", "", "insert into Out select a.id as id, b.id as other, count(*) as n from J#instant group by a.id"],
    ["a, b", "", "insert into Out select a, count(*) as n from J#unique(a.id, b.id)#time(2) group by a having count(*) > 1"],
    ["a, b", "", "insert into F select a from J where b.v > 1; insert into Out select count(distinct a.id) as n from F#instant"],
    [
        "a, b",
        "",
        "insert into C select a, count(*) as n from J#instant group by a having count(*) > 1;
         insert into Out select peaks(a.id, at: (a.lat, a.lon), within: 50, margin: e(a), order_by: (n desc, a.id)) as p from C#instant",
    ],
    [
        "a, b",
        "",
        "insert into M select a.id as id, count(*) as n from J#instant group by a;
         insert into M select id, cast(v, long) as n from Q;
         insert into Out select count(*) as rows, sum(n) as n from M#instant;
         insert into Out2 select id, n, sum(n) as recent from M#length(3)",
    ],
    ["a, b", "", "insert into Out select a, count(*) as n from J#instant group by a having current_timestamp % 2000 = 0"],
    [
        "a, b",
        "",
        "insert into M select a.id as id from J#instant group by a having count(*) > 2; insert into M select id from Q;
         insert into Out select count(*) as rows from M#instant",
    ],
    ["a.id as x, b.id as y", "", "insert into Out select * from J"],
    ["a, count(*) as n", "group by a", "insert into Out select * from J"],
    ["a.id as id, count(*) as n, max(b.r) as r", "group by a.id having count(*) > 1", "insert into Out select * from J"],
    ["a.id as id, count(*) as n", "group by a.id", "insert into Out select count(*) as rows, max(n) as n from J#instant"],
    ["b.v as v, sum(a.r) as r", "group by b.v", "insert into Out select * from J"],
    ["count(*) as n", "", "insert into Out select * from J"],
];

const OTHERS: &[&str] = &[
    "insert into Out select id, count(*) as n, avg(r) as r, max(v) as v from P#time(2) group by id",
    "insert into Out select id, v, sum(r) as r from P#unique(id, v)#time(3) group by id",
    "insert into Out select v, count(*) as n from P#unique(id) group by v",
    "insert into Out select id, min(r) as r from P#time_batch(1) group by id",
    "insert into Out select id, v, count(*) as n from P#time_batch(2) group by id",
    "insert into Out select id, sum(v) as v from P group by id having sum(v) > 3 output snapshot every 2 sec",
    "insert into Out select count(*) as n from P#time_batch(1) output snapshot every 1500 msec",
    "insert into Out select id, current_timestamp as now from P#time(2) where current_timestamp % 3000 = 0 output snapshot every 1 sec",
    "insert into Out select id, v from P(v > 1) where r < 20; insert into Out2 select id, count(*) as n from Out#instant group by id",
    "insert into Out select v, count(*) as n from Now#instant group by v having count(*) < 2;
     insert into Out2 select count(*) as n from Out#instant",
    "insert into Out select a.id as a, b.id as b, c.id as c from P#time(1) as a, Q#unique(id) as b, P#time(2) as c
     where d(a, b) < 60 and b.v = c.v",
    "insert into Out select a.v as v, count(*) as n from P#time(1) as a, Q#time(1) as b, P#time(2) as c
     where a.v = b.v and c.v = b.v group by a.v",
];

#[test]
fn joins_give_the_same_results_however_they_run() {
    let mut rows = 0;
    for seed in 0..seeds(250) {
        let rng = &mut ChaCha8Rng::seed_from_u64(seed);
        let ([a, b, output], condition) = (WINDOWS.choose(rng).unwrap(), CONDITIONS.choose(rng).unwrap());
        let [columns, grouping, readers] = RESULTS.choose(rng).unwrap();
        let join =
            format!("insert into J select {columns} from {a} as a, {b} as b where {condition} {grouping} {output}");
        rows += compare(&format!("{join};\n{readers}"), seed, rng);
    }
    assert!(rows > 20_000, "only {rows} rows were compared");
}

#[test]
fn other_statements_give_the_same_results_however_they_run() {
    for rules in OTHERS {
        let rows: usize = (0..seeds(5)).map(|seed| compare(rules, seed, &mut ChaCha8Rng::seed_from_u64(seed))).sum();
        assert!(rows > 0, "nothing came of {rules}");
    }
}

/// `THRONG_SEEDS=100` runs a hundred times as many.
fn seeds(usual: u64) -> u64 {
    usual * std::env::var("THRONG_SEEDS").map_or(1, |factor| factor.parse().unwrap())
}

/// Says how many rows there were.
fn compare(rules: &str, seed: u64, rng: &mut ChaCha8Rng) -> usize {
    let now = "insert into Now select * from P#unique(id)#time(2) output snapshot every 1 sec";
    let program = compile(&format!("{SCHEMAS}\n{now};\n{rules}"));
    let named = |name: &str| name.starts_with("Out") || name == "J" && seed.is_multiple_of(3);
    let watched: Vec<_> = (0..program.streams.len()).filter(|&stream| named(program.name(stream))).collect();
    let input = input(rng);
    let start = input[0].times[0];
    let plan = |optimize| Arc::new(Plan::new(program.clone(), &watched, optimize));
    let whole = |optimize| {
        let (mut engine, mut results) = (Engine::new(plan(optimize), start), Results(watched.clone(), Vec::new()));
        input.iter().for_each(|chunk| engine.feed(chunk, &mut results));
        results.1
    };
    let expected = whole(false);
    let agree = |way: &str, got: Vec<_>| {
        let place = expected.iter().zip(&got).position(|(a, b)| a != b).unwrap_or(expected.len().min(got.len()));
        let (expected, got) = (expected.get(place), got.get(place));
        assert!(expected == got, "seed {seed}, {way}, row {place}:\n{rules}\nexpected {expected:?}\n     got {got:?}");
    };
    agree("optimized", whole(true));
    for (optimize, moves) in [(true, false), (true, true), (false, seed.is_multiple_of(2))] {
        let layout = Arc::new(Layout::new(plan(optimize)));
        let mut local = Local::new(layout.clone(), rng.random_range(1..8), watched.clone(), start);
        let mut results = Results(watched.clone(), Vec::new());
        for chunk in &input {
            if moves {
                local.recut(cut(&layout, rng.random_range(1..8), Some(chunk)), |state| {
                    from_bytes::<_, byteorder::LE>(&to_vec::<_, byteorder::LE>(&state).unwrap()).unwrap().0
                });
            }
            local.feed(chunk, &mut results);
        }
        assert_eq!(local.finish(&mut results), Ok(Vec::new()));
        agree(&format!("sliced, optimized {optimize}, moves {moves}"), results.1);
    }
    expected.len()
}

fn compile(text: &str) -> Program {
    let files = [SourceFile { path: "test.epl".into(), text: text.into() }];
    let checked = check(&files, &[Module { files: vec![0], ..Module::default() }], throng_engine::eval::fold);
    checked.program.unwrap_or_else(|| panic!("{}", checked.diagnostics[0].render(&files, false)))
}

/// A dozen nodes that jump about a few hundred metres, with ties, gaps, nulls and shared positions.
fn input(rng: &mut ChaCha8Rng) -> Vec<Chunk> {
    let centre = *[[0.0, 0.0], [89.9995, 0.0], [-16.8, 180.0], [-22.97, -43.18]].choose(rng).unwrap();
    let mut time = *[-4_000, 1_700_000_000_000].choose(rng).unwrap();
    let mut chunks = Vec::new();
    for _ in 0..6 {
        let mut chunk = Chunk { tables: vec![Table::new(5); 2], ..Chunk::default() };
        for _ in 0..rng.random_range(1..25) {
            time += if rng.random_ratio(1, 40) { 5_000 } else { *[0, 0, 1, 100, 100, 250].choose(rng).unwrap() };
            let [north, east] = [0; 2].map(|_| f64::from(rng.random_range(-6..=6)) * 17.0 / METRES_PER_DEGREE);
            let lat = f64::min(centre[0] + north, 90.0);
            let lon = (centre[1] + east / centre[0].to_radians().cos() + 180.0).rem_euclid(360.0) - 180.0;
            let id = format!("n{}", rng.random_range(0..12));
            let (r, v) = (rng.random_range(-5.0..40.0), rng.random_range(0..5));
            let row = [id.as_str().into(), Value::Float(lat), Value::Float(lon), Value::Float(r), Value::Int(v)];
            let ty = u32::from(rng.random_ratio(1, 4));
            chunk.tables[ty as usize].push(&row.map(|value| if rng.random_ratio(1, 25) { Value::Null } else { value }));
            chunk.types.push(ty);
            chunk.times.push(time);
        }
        chunks.push(chunk);
    }
    chunks.push(Chunk { clock: Some(time + 6_000), ..Chunk::default() });
    chunks
}

struct Results(Vec<StreamId>, Vec<(Time, StreamId, Row)>);

impl Sink for Results {
    fn wants(&self, stream: StreamId) -> bool {
        self.0.contains(&stream)
    }

    fn emit(&mut self, message: &Message) {
        self.1.extend(message.row.clone().map(|row| (message.order.at, message.stream, row)));
    }
}
