//! Rules drawn from a grammar of the whole language.

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::{compare, seeds};

/// `<name>` stands for any one of the texts of that name. A text that is listed twice is drawn twice as often.
#[rustfmt::skip]
const GRAMMAR: &[(&str, &[&str])] = &[
    ("into", &["insert into", "insert into", "insert into", "insert irstream into", "insert rstream into"]),
    ("key", &["id", "id", "id", "v"]),
    ("stream", &["P", "P", "P(v > 0)", "Q", "Now"]),
    ("timed", &[
        "#time(1)", "#time(2)", "#time_batch(1)", "#unique(id)", "#unique(id)#time(2)", "#firstunique(id)#time(1)",
        "#unique(id)#time_batch(1)", "#keepall", "#firsttime(3)", "#timetolive(1700000002000L + v * 900)",
        "#time_batch(1, 'FORCE_UPDATE')", "#unique(id)#time(1) retain-union", "#calendar_batch('hour')",
    ]),
    ("placed", &["#time(1)", "#unique(id)", "#unique(id)#time(2)", "#time_batch(1)"]),
    ("counted", &[
        "#length(2)", "#lastevent", "#length_batch(2)", "#sort(2, r desc)", "#rank(v, 2, r)", "#time_accum(1)",
        "#firstlength(2)#time(2)", "#time_length_batch(1, 2)", "#ext_timed(cast(v, long) * 1000, 2)",
        "#ext_timed_batch(cast(v, long) * 1000, 2)", "#length(2)#time(1)", "#length(1)#time(1) retain-union",
    ]),
    ("window", &["<timed>", "<timed>", "<timed>", "#groupwin(id)<counted>", "#groupwin(id)<timed>", "<counted>"]),
    ("any window", &["", "<window>", "<window>", "<window>"]),
    ("aggregate", &[
        "count(*)", "sum(r)", "avg(r)", "min(v)", "max(r)", "count(distinct v)", "median(r)", "stddev(r)", "last(v)",
        "first(r)", "maxby(r).v", "maxever(v)", "sum(v, filter: r > 10)", "count(*, group_by: (id, v))", "window(v)",
        "components(r, links: {v, cast(r, int) % 7})", "components(v, at: (lat, lon), within: 60)",
    ]),
    ("where", &["", "", "where r > 5"]),
    ("having", &["", "", "", "having count(*) > 1"]),
    ("every", &["every 1 sec", "every 1 sec", "every 700 msec", "at (*, *, *, *, *, */2)", "every 3 events"]),
    ("output", &[
        "", "", "", "", "output <every>", "output all <every>", "output last <every>", "output first <every>",
        "output snapshot <every>", "output snapshot <every>", "output after 2 sec last <every>",
    ]),
    ("arranged", &["", "", "", "", "", "order by 1 + count(*) desc limit 2"]),
    ("select", &[
        "<into> Out select id, v from <stream><any window> <where> <output>",
        "<into> Out select id, <aggregate> as x from <stream><any window> <where> group by id <having> <output> <arranged>",
        "<into> Out select <aggregate> as x, <aggregate> as y from <stream><any window> group by <key> <having> <output>",
        "<into> Out select id, r, <aggregate> as x from <stream><any window> <where> group by id <output>",
        "<into> Out select id, v, <aggregate> as x from <stream><any window> group by id, rollup(v) <output>",
        "<into> Out select <aggregate> as x from <stream><any window> <output>",
        "insert into Out select <key>, <aggregate> as x, <aggregate> as y from <stream>#time(1) <where> group by id, v <having>",
        "<into> Out select id, prev(1, v) as p, prevcount(v) as n from <stream><window>",
        "<into> Out select id, unnest({v, 1, v}.take(v)) as x from <stream><any window> <output>",
        "<into> Out select id, unnest(window(r)) as x from <stream><window> group by id <output> <arranged>",
        "<into> Out select distinct id, v from <stream><window> order by v limit 3",
    ]),
    ("side", &["join", "join", "left outer join", "right outer join", "full outer join"]),
    ("tie", &["a.id = b.id", "a.id = b.id", "a.v = b.v", "d(a, b) < 60", "d(a, b) < 60", "a.id = b.id and a.v < b.v", "a.v < b.v"]),
    ("pair", &[
        "select a.id as x, b.id as y, a.r as p, b.r as q from <from>",
        "select a.id as x, count(*) as n, max(b.r) as r from <from> group by a.id",
        "select b.id as x, sum(a.r) as r, last(a.v) as v from <from> group by b.id",
        "select a, count(*) as n from <from> group by a",
        "select count(*) as n from <from>",
        "select unnest({a.r, b.r}) as r from <from>",
    ]),
    ("from", &[
        "<stream><window> as a <side> <stream><window> as b on <tie>",
        "P<timed> as a <side> Q<timed> as b on <tie>",
        "<stream><placed> as a <side> <stream><placed> as b on d(a, b) < 60",
        "<stream> as a unidirectional <side> <stream><timed> as b on <tie>",
        "<stream><timed> as a <side> <stream> as b unidirectional on <tie>",
        "P<timed> as a <side> Q<timed> as b on <tie> <side> Now#time(1) as c on c.id = <third>",
    ]),
    ("third", &["a.id", "b.id", "coalesce(b.id, 'n1')"]),
    ("join", &["<into> Out <pair> <output>"]),
    ("inner", &["Q<window> as b", "Q<timed> as b", "P<window> as b"]),
    ("asked", &[
        "exists (select * from <inner> where <tie>)", "(select count(*) from <inner> where <tie>)",
        "(select max(b.r) from <inner>)", "(select b.r from <inner> where <tie>)", "a.v in (select b.v from <inner>)",
        "(select b.v as v, count(*) as n from <inner> group by b.v).selectFrom(g => g.n)",
    ]),
    ("subquery", &[
        "<into> Out select a.id as id, <asked> as x from P<any window> as a <output>",
        "<into> Out select a.id as id, <asked> as x from <stream><placed> as a where not exists (select * from <stream><placed> as b where d(a, b) < 40 and a.id != b.id)",
        "<into> Out select id, count(*) as n from P(exists (select * from Q<timed> as b where b.id = a.id))<timed> as a group by id",
        "create variable int top = 2; on <setter>; <into> Out select id, count(*) as n from P(v < top)<any window> group by id <output>",
        "create variable int top = 2; on <setter>; <into> Out select a.r as p, b.r as q, top from P<timed> as a, P#time(1) as b where <tie>",
    ]),
    ("setter", &[
        "Q set top = v", "P set top = v", "pattern [every timer:interval(700 msec)] set top = (top + 1) % 5",
        "pattern [every a=Q -> b=Q(d(a, b) < 60) where timer:within(1)] set top = b.v",
        "Q set top = (select max(v) from Q#length(3))",
    ]),
    ("past", &["P#history(2)", "P(v > 0)#history(1)", "Q#history(6)", "Q#history(300 msec)", "Now#history(3)"]),
    ("driven", &[
        "<stream> as a <side> <past> as b on <tie>", "<past> as a <side> <stream> as b on <tie>",
        "P as a unidirectional <side> Q<timed> as b on <tie> <side> <past> as c on c.id = <third>",
        "<past> as a <side> <past> as b on <tie> <side> Q as c on c.id = <third>",
        "P<any window> match_recognize (partition by id measures A.id as id, B.lat as lat, B.lon as lon, B.r as r, A.v as v
         pattern (A B) define B as B.v <= A.v) as a <side> <past> as b on <tie>",
    ]),
    ("history", &[
        "insert into Out select a.r as p, b.r as q from <driven> <output>",
        "insert into Out select a.r as p, b.r as q from <driven>",
        "insert into Out select count(*) as n, sum(a.r) as p, last(b.r) as q from <driven>",
        "<into> Out select a.r as r, (select sum(b.r) from <past> as b where <tie>) as x from P<any window> as a <output>",
        "insert into Out select a.r as r, (select count(*) from <past>) as x from <stream> as a",
        "insert into Out select * from <stream> as a where not exists (select * from <past> as b where <tie>)",
    ]),
    ("next", &["P(id = a.id)", "Q(id = a.id)", "P(v = a.v)", "P(distance(lat, lon, a.lat, a.lon) < 50)", "Q(v > a.v)"]),
    ("pattern", &[
        "every a=P -> b=<next>", "every a=P -> b=<next> where timer:within(1)", "every a=P -> (every b=<next>) where timer:within(1)",
        "every a=P -> (timer:interval(1) and not b=<next>)", "every a=P -> (b=<next> or timer:interval(1))",
        "every-distinct(a.id, 1 sec) a=P -> b=<next>", "every (a=P -> b=<next>)", "every a=P -> (b=<next> and not <next>)",
    ]),
    ("rows", &["A B", "A B+ C", "A B* C", "A (B | C)", "A B*"]),
    ("recognize", &[
        "<stream><any window> match_recognize (partition by id measures A.id as id, A.r as r, count(B.v) as n
         after match skip <skip> pattern (<rows> C?) <interval> define B as B.v >= prev(B.v), C as C.v < 3)",
        "<stream> match_recognize (partition by id measures A.id as id, A.r as r, <measure> as n
         pattern (<rows> <last rows>) define B as B.v > 1, C as C.v < 3)",
        "<stream>#time(2) match_recognize (partition by id measures A.id as id, A.r as r, <measure> as n
         after match skip to current row pattern (<rows> <last rows>) define B as B.v > 1, C as C.v < 3)",
    ]),
    ("last rows", &["C?", "B+? C", "(B | C)* D", "C{2}"]),
    ("measure", &["count(B.v)", "sum(B.v + 1)", "min(B.v)", "first(B.r)", "last(B.r) + 1"]),
    ("skip", &["past last row", "to next row", "to current row"]),
    ("interval", &["", "", "interval 1 sec", "interval 1 sec or terminated"]),
    ("sequence", &[
        "<into> Out select a.r as p, b.r as q from pattern [<pattern>] <output>",
        "<into> Out select a.r as p, b.r as q from pattern [<pattern>] order by a.r limit 1",
        "<into> Out select a.id as id, count(*) as n from pattern [<pattern>]#time(1) group by a.id <output>",
        "<into> Out select a.r as p, c.r as q from pattern [<pattern>] as m unidirectional, Q<timed> as c where c.id = m.a.id",
        "<into> Out select * from <recognize> <output>",
        "<into> Out select id, sum(n) as n from <recognize> group by id <output>",
    ]),
    ("change", &[
        "", "on Q as a delete from W as b where <tie>;", "on Q as a update W as b set v = a.v, r = b.r + 1 where <tie>;",
        "on Q as a update W as b set id = a.id where a.v = b.v;",
        "on Q as a merge W as b where a.id = b.id when matched and a.v > 2 then delete when matched then update set r = a.r
         when not matched then insert select a.id as id, a.r as r, a.v as v;",
        "on Q as a merge W as b where a.id = b.id when matched then insert into Out2 select unnest({a.r, b.r}) as r;",
        "on pattern [every a=Q -> timer:interval(500 msec)] delete from W as b where b.id = a.id;",
        "on Q as a insert into Out2 select and delete b.r as r from W as b where <tie>;",
    ]),
    ("lookup", &[
        "on P as a insert into Out select b.r as r from W as b where <tie>",
        "on Now as a insert into Out select count(*) as n from W as b where <tie>",
        "insert into Out select a.r as p, (select max(b.r) from W as b where <tie>) as q from P as a",
        "insert into Out select a.r as p, b.r as q from P as a unidirectional <side> W as b on <tie>",
    ]),
    ("consumer", &[
        "<lookup>", "<into> Out select id, r from W <output>", "<into> Out select id, <aggregate> as x from W group by id <output>",
        "<into> Out select a.r as p, b.r as q from Q<timed> as a <side> W as b on <tie>",
        "insert into Out select a.r as p, b.r as q from pattern [every a=W -> b=W(id = a.id)]",
    ]),
    ("store", &[
        "create window W<window> as P; insert into W select * from <stream>; <change> <consumer>",
        "create window W<timed> as P; insert into W select * from <stream>; <change> <consumer>",
        "create window OutW<window> as P; insert into OutW select * from <stream>",
        "create table W(id string primary key, lat double, lon double, r double, v int);
         on P as a merge W as b where a.id is b.id when not matched then insert select * when matched then update set r = a.r; <change> <lookup>",
        "create table W(id string primary key, lat double, lon double, r double, v int);
         on P(id is not null) as a merge W as b where a.id = b.id when not matched then insert select *; <change> <lookup>",
        "create table T(id string primary key, n count(*), top max(double), sum sum(double));
         into table T select count(*) as n, max(r) as top, sum(r) as sum from <stream><any window> group by id;
         <prune> insert into Out select T[id] as row from Q",
    ]),
    ("renewal", &["create window W<latest> as P; <merge>; <aside> <departures>", "create window W<latest> as P; <merge>; <merge>; <departures>; <departures>"]),
    ("latest", &["#unique(id)#time(1)", "#time(300 msec)#unique(id)", "#unique(id)"]),
    ("merge", &[
        "on <stream> as a merge W as b where a.id = b.id <further> when matched <further> then <effect> then <effect>
         when not matched then insert select a.id as id, a.lat as lat, a.lon as lon, a.r as r, a.v as v",
    ]),
    ("further", &["", "", "", "and a.v >= b.v"]),
    ("effect", &[
        "update set v = b.v + 1", "update set v = a.v, r = b.v", "update set r = a.r", "update set id = 'n1' where a.v = 4",
        "delete where b.v > 3", "insert into Out2 select b as held, unnest({initial.v, a.v}) as v",
        "update set v = (select c.v + 1 from W as c where c.id = a.id)",
    ]),
    ("aside", &[
        "", "insert into W select * from Q;", "on Q(v = 1) as a delete from W as b where a.id = b.id;",
        "insert into Out4 select (select b.v from W as b where b.id = a.id) as v from Q as a;",
    ]),
    ("departures", &[
        "insert rstream into Out select id, v from W(v > 2)", "insert rstream into Out select id, unnest({v, 1}) as v from W where r > 10",
        "insert rstream into Out select id, v from W where current_timestamp % 200 = 0", "insert rstream into Out select id, v from W",
    ]),
    ("prune", &["", "on Q(v = 1) as q delete from T where T.id = q.id;"]),
    ("edges", &[
        "partition by id from P, id from Q", "partition by id from P", "partition by id from P terminated after 1500 msec",
        "partition by id from P as p terminated by Q(id = p.id)", "partition by id from P terminated by P(v = 0)",
        "group v < 2 as low, group v > 0 as high from P",
        "start @now end after 1500 msec", "start after 500 msec end after 1 sec", "start Q(v = 1) end Q(v = 2)",
        "initiated by Q as q terminated after 1 sec", "initiated by distinct(id) Q as q terminated by P(id = q.id, v = 0)",
        "initiated by pattern [every timer:interval(1)] terminated after 2 sec",
        "initiated by (*, *, *, *, *, *) terminated after 2 sec",
    ]),
    ("ending", &["<output>", "<output>", "output last when terminated", "output snapshot when terminated", "output all every 1 sec and when terminated"]),
    ("context", &[
        "create context C <edges>; context C <select>",
        "create context C <edges>; context C <join>",
        "create context C <edges>; context C <sequence>",
        "create context C <edges>; context C <into> Out select id, <aggregate> as x from P<any window> group by id <ending>",
        "create context C <edges>; context C insert into Out select <asked> as x from P as a",
        "create context C <initiated>; context C <into> Out select <aggregate> as x from P(id = context.q.id)<any window> <ending>",
    ]),
    ("initiated", &["initiated by Q as q terminated after 2 sec", "initiated by distinct(id) P as q terminated by Q(id = q.id)"]),
    ("reader", &["", "", "; insert into Out3 select count(*) as n from Out#instant", "; insert into Out3 select * from Out#length(2)"]),
    ("follower", &[
        "select id, count(*) as n from Mid#instant group by id", "select count(*) as n from Mid#instant",
        "select id, v from Mid#instant <output>", "select a.r as p, b.r as q from Q<placed> as a, Mid#instant as b where <tie>",
        "select (select max(v) from Mid#instant) as top from Q", "select id, <aggregate> as x from Mid<placed> group by id <output>",
    ]),
    ("cycle", &[
        "insert into L select id, v from P; insert into L select id, v - 1 as v from L(v > 0); <into> Out select id, sum(v) as v from L<timed> group by id",
        "insert into L select id, v from P; insert rstream into L select id, v - 1 as v from L(v > 0)#time(300 msec); insert into Out select * from L",
    ]),
    ("many", &["<filter>; <filter>; <filter>; <filter>; <filter>; <filter>", "<filter>; <filter>"]),
    ("filter", &["insert into Out select id, v from P(<test>) where <test>", "insert into Out select id, v from P(<test>)#time(1)"]),
    ("test", &["id = 'n1'", "v in (1, 3)", "v > 2", "3 >= v", "r between 30 and 5", "r in (0:20]", "v = 2 or v = 4", "v * 2 = 4", "r < 10 and v > 0", "true"]),
];

pub const KINDS: [&str; 10] = [
    "<select>",
    "<join>",
    "<subquery>",
    "<sequence>",
    "<store>",
    "<renewal>",
    "<context>",
    "<cycle>",
    "<many>",
    "<history>",
];

pub fn draw(text: &str, rng: &mut ChaCha8Rng) -> String {
    let named =
        |rest: &str| GRAMMAR.iter().find(|(name, _)| rest.strip_prefix(name).is_some_and(|rest| rest.starts_with('>')));
    let mut parts = text.split('<');
    let mut drawn = parts.next().unwrap().to_owned();
    for part in parts {
        drawn += &match named(part) {
            Some((name, texts)) => draw(texts.choose(rng).unwrap(), rng) + &part[name.len() + 1..],
            None => format!("<{part}"),
        };
    }
    drawn
}

/// Some drawn rules make no sense, or stop. `share` is how many in a hundred of the others must run in slices.
fn hold(kind: &str, count: u64, share: u64) {
    let (mut compared, mut divided, mut rows) = (0, 0, 0);
    for seed in 0..seeds(count) {
        let rng = &mut ChaCha8Rng::seed_from_u64(seed);
        let (rules, reader) = (draw(kind, rng), draw("<reader>", rng));
        let reader = if rng.random() && rules.contains("Out ") { &reader[..] } else { "" };
        if let Ok(result) = compare(&format!("{rules}{reader}"), seed, rng) {
            compared += 1;
            divided += u64::from(result.divides);
            rows += result.rows as u64;
        }
    }
    let summary = format!("of {} rules {compared} ran, {divided} in slices, with {rows} rows", seeds(count));
    assert!(2 * compared > seeds(count) && 100 * divided >= share * compared && rows > 10 * compared, "{summary}");
}

#[test]
fn windows_aggregates_and_rates() {
    hold("<select>", 150, 25);
}

#[test]
fn joins() {
    hold("<join>", 80, 10);
}

#[test]
fn subqueries_and_variables() {
    hold("<subquery>", 60, 25);
}

#[test]
fn histories() {
    hold("<history>", 60, 25);
}

#[test]
fn patterns_and_sequences() {
    hold("<sequence>", 80, 15);
}

#[test]
fn named_windows_and_tables() {
    hold("<store>", 100, 15);
}

#[test]
fn rows_that_are_changed_where_they_lie() {
    hold("<renewal>", 60, 15);
}

#[test]
fn contexts() {
    hold("<context>", 100, 20);
}

#[test]
fn cycles() {
    hold("<cycle>", 10, 25);
}

#[test]
fn many_filters() {
    hold("<many>", 20, 25);
}

/// Whatever the text, nothing panics; and what is accepted keeps the promise.
#[test]
fn mangled_rules() {
    let kinds = ["<select>", "<join>", "<subquery>", "<sequence>", "<store>", "<context>", "<cycle>", "<history>"];
    let token = regex::Regex::new(r"[\w']+|->|=>|[<>!]=|\S").unwrap();
    let mut accepted = 0;
    for seed in 0..seeds(2_000) {
        let rng = &mut ChaCha8Rng::seed_from_u64(seed);
        let texts = [0; 2].map(|_| draw(kinds.choose(rng).unwrap(), rng));
        let [mut own, other] =
            texts.each_ref().map(|text| token.find_iter(text).map(|token| token.as_str()).collect::<Vec<_>>());
        let odd = [
            "null",
            "0",
            "-1",
            "9223372036854775807",
            "1e308",
            "''",
            "*",
            "current_timestamp",
            "prev(1, v)",
            "count(*)",
        ];
        let (place, from) = (rng.random_range(0..own.len()), rng.random_range(0..other.len()));
        let end = own.len().min(place + rng.random_range(0..4));
        match rng.random_range(0..4) {
            0 => drop(own.drain(place..end)),
            1 => own[place] = odd.choose(rng).unwrap(),
            2 => own[place] = own.choose(rng).unwrap(),
            _ => drop(own.splice(place..end, other[from..].iter().copied().take(rng.random_range(1..8)))),
        }
        accepted += u64::from(compare(&own.join(" "), seed, rng).is_ok());
    }
    assert!(accepted > seeds(40), "only {accepted} were accepted");
}
