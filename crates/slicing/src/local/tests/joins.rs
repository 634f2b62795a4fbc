//! Distance joins in all their ways, and what reads them.

use rand::SeedableRng;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;

use super::seeds;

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
    ["a, b", "", "insert into Out select unnest(components(a.id, links: {a.id, b.id})) as ids from J#instant"],
    ["a, b", "", "insert into Out select a, unnest({count(*), 0}) as n from J#instant group by a having count(*) > 0"],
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
    [
        "a, b",
        "",
        "insert into C select a, 2 * count(*) as n from J#instant group by a having count(*) > 0 and count(*) + a.v > 2;
         insert into Out select count(*) as rows, sum(n * a.r) as s, max({1, 2}.sumOf(x => x * n)) as m from C(a.v < 4)#instant where n > 2",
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
    "create window W#time_batch(2) as P; insert into W select * from P;
     insert into Out select a.r as p, b.r as q from pattern [every a=W -> b=W(id = a.id)]",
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

/// Says how many rows there were.
fn compare(rules: &str, seed: u64, rng: &mut ChaCha8Rng) -> usize {
    super::compare(rules, seed, rng).unwrap_or_else(|error| panic!("{error}")).rows
}
