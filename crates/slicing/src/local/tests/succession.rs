//! When the rules change, what is unchanged goes on as if nothing had happened, and the rest catches up.

use rand::SeedableRng;
use throng_engine::{Limits, Overflow};

use super::generated::{KINDS, draw};
use super::rules::{Event, FENCED, FOLDED, Rules, UNRELATED, agree, clusters, geofence, moment, timeline};
use super::*;
use crate::Succession;

fn inherit(old: &Local, new: &mut Local) {
    let succession = Succession::new(&old.router.layout, &new.router.layout);
    let parts = |stage| old.router.slices(stage).map(move |id| (stage, carry(old.slices[&id].save())));
    for (id, slice) in &mut new.slices {
        slice.inherit(&succession, succession.sources(id.stage as usize).into_iter().flat_map(parts).collect());
    }
}

/// Changes the rules at `change`. Gives the results before that, and those after. Nothing if the old rules were stopped.
fn switch(
    [old, new]: [&Rules; 2],
    input: &[Event],
    [start, warm, change, end]: [Time; 4],
    rng: &mut ChaCha8Rng,
) -> Option<[Vec<Event>; 2]> {
    let (mut before, mut after) = (old.start(start, input, rng), new.start(warm, input, rng));
    let earlier = old.run(&mut before, input, start..change);
    // The warm-up begins with the version of each reference table that is then in force.
    let (mut log, first) = (input.to_vec(), input.partition_point(|(time, ..)| *time < warm));
    if let Some((_, name, version)) = input[..first].iter().rfind(|(_, name, _)| name == "fences") {
        log.insert(first, (warm, name.clone(), version.clone()));
    }
    new.run(&mut after, &log, warm..change);
    inherit(&before, &mut after);
    if rng.random() {
        after.recut(new.cuts(input, rng), carry);
    }
    let later = new.run(&mut after, &log, change..end);
    before.faults().next().is_none().then_some([earlier, later])
}

/// The results after a change of rules, and those that the new rules give in a replay from the start. With no bound, the
/// warm-up takes all the input.
fn succeed(old: &Rules, new: &Rules, warm_up: Option<i64>, rng: &mut ChaCha8Rng) -> Option<[Vec<Event>; 2]> {
    let (input, span) = timeline(rng);
    let change = moment(&input[input.len() / 3..], rng);
    let warm = warm_up.map_or(span.start, |length| span.start.max(change - length));
    let [_, got] = switch([old, new], &input, [span.start, warm, change, span.end], rng)?;
    let before = new.replay(&input, span.start..change)?.len();
    Some([got, new.replay(&input, span)?.split_off(before)])
}

/// Says how many rows agreed.
fn hold(old: &Rules, new: &Rules, warm_up: Option<i64>, rng: &mut ChaCha8Rng, case: &str) -> usize {
    succeed(old, new, warm_up, rng).map_or(0, |[got, expected]| agree(&got, &expected, case))
}

#[test]
fn unchanged_statements_need_no_warm_up() {
    let mut rows = 0;
    let fences = geofence(20, 2);
    let kinds = [&KINDS[..], &[FOLDED, FENCED, &fences]].concat();
    for seed in 0..seeds(176) {
        let rng = &mut ChaCha8Rng::seed_from_u64(seed);
        let (rules, reader) = (draw(kinds[seed as usize % kinds.len()], rng), draw("<reader>", rng));
        let rules = if rules.contains("Out ") { rules + &reader } else { rules };
        // These make a stage global, or have it mark its firings.
        let neighbours = [
            "",
            "; on Q insert into Late select count(*) as n from W",
            "; insert into Late select (select count(*) from W as b where b.v > a.v) as n from Q as a",
            "; insert into Late select (select count(*) from T) as n from Q",
            "; insert into Late select count(*) as n from Out#instant",
        ];
        let [old, new] = [0; 2].map(|_| {
            let (before, after) = (["", UNRELATED].choose(rng).unwrap(), neighbours.choose(rng).unwrap());
            Rules::new(before, &format!("{rules}{after}")).or_else(|| Rules::new(before, &rules))
        });
        let Some((old, new)) = old.zip(new) else { continue };
        let fresh = Succession::new(&old.layout, &new.layout).fresh().to_vec();
        assert!(fresh.iter().all(|name| ["Zs", "Early", "Late"].contains(&&**name)), "seed {seed}: {rules}: {fresh:?}");
        rows += hold(&old, &new, Some(0), rng, &format!("seed {seed}: {rules}"));
    }
    assert!(rows as u64 > seeds(1_000), "only {rows} rows");
}

#[test]
fn changed_statements_catch_up() {
    let kinds = [
        ("", "<select>"),
        ("", "<join>"),
        ("", "<sequence>"),
        ("", "<subquery>"),
        ("", "<context>"),
        (
            "",
            "<into> Out select id, count(*) as n from P<placed> as a where exists (select * from Q<placed> as b where <tie>) group by id <output>",
        ),
        (
            "",
            "<into> Out select id, sum(v) as n from P(exists (select * from Q#time(1) as b where b.id = a.id))#time(2) as a group by id",
        ),
        ("", FOLDED),
        ("", FENCED),
        ("create window W<window> as P; insert into W select * from <stream>; <change>", "<consumer>"),
        (
            "create variable int cap = 2; on Q set cap = v;",
            "<into> Out select id, count(*) as n from P(v < cap)<window> group by id <output>",
        ),
        ("insert into Mid select * from <stream><any window> <output>;", "<into> Out <follower>"),
    ];
    let (mut rows, mut bounded) = (0, 0);
    for seed in 0..seeds(250) {
        let rng = &mut ChaCha8Rng::seed_from_u64(seed);
        let (shared, changed) = kinds[seed as usize % kinds.len()];
        let shared = draw(shared, rng);
        let texts = [0; 2].map(|_| format!("{shared} {}", draw(changed, rng)));
        // A variable keeps the value that the old rules gave it.
        if texts.iter().all(|text| text.contains("variable int top")) {
            continue;
        }
        let Some((old, new)) = Rules::new("", &texts[0]).zip(Rules::new("", &texts[1])) else { continue };
        let warm_up = Succession::new(&old.layout, &new.layout).warm_up();
        let agreed = hold(&old, &new, warm_up, rng, &format!("seed {seed}, warm-up {warm_up:?}: {texts:#?}"));
        (rows, bounded) = (rows + agreed, bounded + warm_up.map_or(0, |_| agreed));
    }
    assert!(
        rows as u64 > seeds(1_500) && bounded as u64 > seeds(200),
        "only {rows} rows, {bounded} after a bounded warm-up"
    );
}

#[test]
fn an_edit_repeats_no_alert_and_misses_none() {
    let alert = |seconds| {
        format!(
            "insert into Out select a.id as id from pattern [every a=P(v = 4) -> P(v = 4) where timer:within({seconds})]"
        )
    };
    let report = |(time, id, v): (Time, &str, i64)| {
        (time, "P".to_owned(), Row::new([id.into(), Value::Float(0.0), Value::Float(0.0), Value::Null, Value::Int(v)]))
    };
    let input = [(0, "a", 4), (1_000, "b", 4), (4_000, "c", 0), (5_000, "d", 4)].map(report);
    let [old, new] = [2, 5].map(|seconds| Rules::new("", &alert(seconds)).unwrap());
    assert_eq!(Succession::new(&old.layout, &new.layout).warm_up(), Some(5_000));
    let alerts = switch([&old, &new], &input, [0, 0, 4_000, 9_000], &mut ChaCha8Rng::seed_from_u64(0));
    let alert = |time, id: &str| vec![(time, "Out".to_owned(), Row::new([id.into()]))];
    assert_eq!(alerts, Some([alert(1_000, "a"), alert(5_000, "b")]));
}

#[test]
fn who_is_inside_a_fence_stays_inside() {
    let [old, new] = [geofence(20, 100), geofence(35, 200)].map(|rules| Rules::new("", &rules).unwrap());
    let succession = Succession::new(&old.layout, &new.layout);
    assert_eq!(succession.fresh(), ["Inside"]);
    let mut rows = 0;
    for seed in 0..seeds(12) {
        let rng = &mut ChaCha8Rng::seed_from_u64(seed);
        let (input, span) = timeline(rng);
        let change = moment(&input, rng);
        let results = switch([&old, &new], &input, [span.start, change, change, span.end], rng).unwrap();
        let mut inside = Vec::new();
        for (_, name, row) in results.concat() {
            let was_inside = inside.contains(&row);
            assert_eq!(was_inside, name == "OutExited", "seed {seed}: {row:?}");
            inside.retain(|other| *other != row);
            inside.extend((!was_inside).then_some(row));
        }
        rows += results[1].len();
    }
    assert!(rows as u64 > seeds(24), "only {rows} rows");
}

#[test]
fn any_rules_can_follow_any() {
    for seed in 0..seeds(64) {
        let rng = &mut ChaCha8Rng::seed_from_u64(seed);
        let shared = draw(["", "create window W<window> as P; insert into W select * from P;"][seed as usize % 2], rng);
        let kind = if shared.is_empty() { KINDS.choose(rng).unwrap() } else { "<change> <consumer>" };
        let texts = [0; 2].map(|_| format!("{shared} {}", draw(kind, rng)));
        println!("seed {seed}: {texts:#?}");
        let limits = Limits { window: *[4, 1_000].choose(rng).unwrap(), ..Limits::default() };
        if let Some((old, new)) = Rules::within(limits, UNRELATED, &texts[0]).zip(Rules::within(limits, "", &texts[1]))
        {
            succeed(&old, &new, Some(700), rng);
        }
    }
}

#[test]
fn clusters_keep_their_windows() {
    let old = Rules::new("", &clusters(50, 1)).unwrap();
    for (before, rules, fresh, warm_up) in [
        ("", clusters(50, 1), &[][..], 0),
        ("insert into Early select id from Q;", clusters(50, 1), &[], 0),
        ("", clusters(50, 2), &["MNCloseNeighbors"], 4_000),
        ("", clusters(60, 1), &["MNsTooClose", "MNCloseNeighbors", "Out"], 4_000),
    ] {
        let new = Rules::new(before, &rules).unwrap();
        let succession = Succession::new(&old.layout, &new.layout);
        assert_eq!(succession.fresh(), fresh);
        assert_eq!(succession.warm_up(), Some(warm_up));
        let rows = (0..seeds(8)).map(|seed| {
            let mut results = succeed(&old, &new, Some(warm_up), &mut ChaCha8Rng::seed_from_u64(seed)).unwrap();
            // An unchanged list ends the clusters that it has told of, which were found by the old rules.
            for results in results.iter_mut().filter(|_| fresh == ["MNCloseNeighbors"]) {
                results
                    .drain(..usize::from(results.first().is_some_and(|(.., row)| row[0] == Value::Row(Row::new([])))));
            }
            agree(&results[0], &results[1], &format!("seed {seed}: {rules}"))
        });
        assert!(rows.sum::<usize>() > 8);
    }
}

#[test]
fn a_store_goes_with_the_statements_that_are_bound_to_it() {
    let window = "create window W#time(5) as P; insert into W select * from P;";
    let table = "create table T(id string primary key, n count(*));";
    let count = |from| format!("into table T select count(*) as n from {from} group by id;");
    let counts = count("P") + &count("Q#time(1)");
    for (shared, old, new, fresh) in [
        (window, "on Q delete from W;", "on Q(v > 1) delete from W;", &[][..]),
        (window, "insert into Out select count(*) as n from W;", "insert into Out select id from W(v > 1);", &[]),
        (window, "", "insert into Out select count(*) as n from W;", &["W", "Out"]),
        (table, &counts, &format!("{counts} insert into Out select T[id].n as n from Q;"), &[]),
        (table, &counts, &count("P"), &["T"]),
    ] {
        let [old, new] = [old, new].map(|rules| Rules::new("", &format!("{shared}{rules}")).unwrap());
        let succession = Succession::new(&old.layout, &new.layout);
        assert_eq!(succession.fresh(), fresh);
        assert_eq!(succession.warm_up(), fresh.is_empty().then_some(0));
    }
}

#[test]
fn a_stopped_statement_stays_stopped_until_the_rules_change() {
    let text = "insert into Out select id, count(*) as n from Q#time(10) group by id";
    let rules = Rules::within(Limits { window: 3, ..Limits::default() }, "", text).unwrap();
    let event = |time, id: &str| {
        (time, "Q".to_owned(), Row::new([id.into(), Value::Null, Value::Null, Value::Null, Value::Null]))
    };
    let input = [1, 2, 3, 4, 50, 60].map(|time| event(time, "a"));
    for slices in 1..6 {
        let rng = &mut ChaCha8Rng::seed_from_u64(slices as u64);
        let mut old = Local::new(rules.layout.clone(), slices, rules.watched.clone(), 0);
        rules.run(&mut old, &input, 0..10);
        for slices in [3, 1] {
            old.recut(cut(&rules.layout, slices, None), carry);
        }
        assert_eq!(Vec::from_iter(old.faults()), [&Fault { statement: 1, cause: Overflow::Window(3) }]);
        assert_eq!(rules.run(&mut old, &input, 10..55), []);

        let mut new = rules.start(40, &input, rng);
        rules.run(&mut new, &input, 40..55);
        inherit(&old, &mut new);
        assert_eq!(rules.run(&mut new, &input, 55..70), [(60, "Out".into(), Row::new(["a".into(), Value::Int(2)]))]);
        assert_eq!(new.faults().count(), 0);
    }
}

#[test]
fn a_stopped_tracker_stays_stopped_until_the_rules_change() {
    let rules = Rules::within(Limits { window: 3, ..Limits::default() }, "", &clusters(50, 1)).unwrap();
    let event = |id: i64| {
        let (id, place) = (format!("n{id}"), Value::Float(id as f64));
        (1, "P".to_owned(), Row::new([id.as_str().into(), place.clone(), place, Value::Null, Value::Null]))
    };
    let is_stopped = |local: &Local| local.slices.values().any(|slice| matches!(slice.save(), Saved::Stopped(_)));
    let mut old = Local::new(rules.layout.clone(), 2, rules.watched.clone(), 0);
    rules.run(&mut old, &Vec::from_iter((0..20).map(event)), 0..10);
    old.recut(cut(&rules.layout, 1, None), carry);
    assert!(is_stopped(&old));
    let mut new = Local::new(rules.layout.clone(), 3, rules.watched.clone(), 10);
    inherit(&old, &mut new);
    assert!(!is_stopped(&new) && new.faults().count() == 0);
}
