//! A stage divides wherever its rules allow.

use super::*;
use crate::WhyGlobal::{self, *};

/// Of the last stage: the first of its keys, or that it is spatial, or why it is global.
fn division(rules: &str) -> Result<String, WhyGlobal> {
    let program = compile(&format!("{SCHEMAS}\n{rules}")).unwrap_or_else(|error| panic!("{error}"));
    let out = program.stream_named("Out").unwrap();
    let layout = Layout::new(Arc::new(Plan::new(program.clone(), &[out], true)));
    match &layout.stages.last().unwrap().kind {
        Kind::Keyed(keys) => {
            Ok(program.show(&[("all", &program.streams[0].schema)], &keys.values().next().unwrap()[0]))
        }
        Kind::Spatial(cells) => Ok(format!("{} m", cells.halo.round())),
        Kind::Global(_, why) => Err(*why),
        kind => Ok(format!("{kind:?}")),
    }
}

#[test]
fn each_construct_divides_or_says_why_not() {
    let window = "create window W#unique(id) as P; insert into W select * from P;";
    let rows = "measures A.id as id pattern (A B) define B as B.v > A.v)";
    for (rules, expected) in [
        ("insert into Out select sum(v) as v from P#groupwin(id)#length(2) group by id".into(), Ok("id")),
        ("insert into Out select sum(v) as v from P#length(2) group by id".into(), Err(CountsEvents)),
        ("insert into Out select sum(r) as r from P group by id, rollup(v) output all every 1 sec".into(), Ok("id")),
        ("insert into Out select sum(r) as r from P group by rollup(id)".into(), Err(Ungrouped)),
        ("insert into Out select id from P#time(1) output every 1 sec".into(), Ok("all")),
        ("insert into Out select id from P output last every 1 sec".into(), Err(CountsRows)),
        ("insert into Out select id from P#time_batch(1) order by v".into(), Err(Arranged)),
        ("insert into Out select prior(1, v) as v from P".into(), Err(LooksBack)),
        ("insert into Out select a.v as v from P#time(1) a full outer join Q#time(1) b on a.id = b.id".into(), Ok("id")),
        ("insert into Out select a.v as v from P#time(1) a left outer join Q#time(1) b on d(a, b) < 9".into(), Ok("9 m")),
        ("insert into Out select b.v as v from P a unidirectional, Q#unique(id) b where d(a, b) < 9 order by b.v limit 1".into(), Ok("9 m")),
        ("insert into Out select a.v as v from P#time(1) a, Q#time(1) b where d(a, b) < a.r".into(), Err(UnboundedDistance)),
        ("insert into Out select id from P a where not exists (select * from P#time(1) b where d(a, b) < 9)".into(), Ok("9 m")),
        ("insert into Out select id from P a where v > (select avg(v) from P#time(1) b where b.id = a.id)".into(), Ok("id")),
        ("insert into Out select id from P where v > (select avg(v) from Q#length(5))".into(), Ok("all")),
        ("insert into Out select id from P where v > (select avg(v) from P#time(1))".into(), Err(Subquery)),
        ("insert into Out select * from pattern [every a=P -> b=Q(id = a.id)]".into(), Ok("id")),
        ("insert into Out select * from pattern [every a=P -> b=Q(d(a, b) < 9)]".into(), Ok("9 m")),
        ("insert into Out select * from pattern [every (a=P -> b=Q)]".into(), Err(Pattern)),
        (format!("insert into Out select * from P match_recognize (partition by id {rows}"), Ok("id")),
        (format!("insert into Out select * from P match_recognize ({rows}"), Err(Sequence)),
        (format!("{window} on Q q delete from W w where w.id = q.id; insert into Out select * from W"), Ok("id")),
        (format!("{window} on Q q delete from W w where w.v = q.v; insert into Out select * from W"), Err(Store)),
        (
            "create table T(id string primary key, n count(*)); into table T select count(*) as n from P group by id;
             insert into Out select T[id].n as n from Q"
                .into(),
            Ok("id"),
        ),
        ("create variable int x = 0; on Q set x = v; insert into Out select sum(v) as v from P(v > x) group by id".into(), Ok("id")),
        ("create variable int x = 0; on P set x = v; insert into Out select id from P(v > x)".into(), Err(Variable)),
        ("create context C partition by id from P; context C insert into Out select sum(v) as v from P#length(2)".into(), Ok("id")),
        ("create context C start @now end after 1 sec; context C insert into Out select sum(v) as v from P group by id".into(), Ok("id")),
        (
            "create context C initiated by Q as q terminated after 1 sec;
             context C insert into Out select sum(v) as v from P(id = context.q.id)"
                .into(),
            Ok("id"),
        ),
        ("create context C start Q end after 1 sec; context C insert into Out select id from P".into(), Err(Context)),
        ("insert into Out select id, v from P; insert into Out select id, v - 1 as v from Out(v > 0)".into(), Err(Cycle)),
    ] {
        let rules: String = rules;
        assert_eq!(division(&rules), expected.map(String::from), "{rules}");
    }
}
