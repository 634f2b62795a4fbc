//! Bad rules get an error that shows the place and the cause, and no text makes the checker panic.

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use throng_epl::{Checked, Expr, Module, Op, SourceFile, check};
use throng_model::Value;

const SCHEMA: &str = "create schema Fix(id string, lat double, lon double, speed int);\n";

/// Evaluation is the engine's, so here any arithmetic gives 1, and any other call its first operand.
fn fold(expr: &Expr) -> Value {
    match expr {
        Expr::Const(value) => value.clone(),
        Expr::Call(Op::Arithmetic(..), _) => Value::Float(1.0),
        Expr::Call(_, operands) => operands.first().map_or(Value::Null, fold),
        _ => Value::Null,
    }
}

fn checked(rules: &str) -> (Vec<SourceFile>, Checked) {
    let files = vec![SourceFile { path: "rules.epl".into(), text: format!("{SCHEMA}{rules}") }];
    let checked = check(&files, &[Module { files: vec![0], ..Module::default() }], fold);
    (files, checked)
}

/// The marked text, the message and the help of the only diagnostic.
fn only(rules: &str) -> (String, String, String) {
    let (files, Checked { diagnostics, .. }) = checked(rules);
    let [only] = &diagnostics[..] else { panic!("{rules}: {diagnostics:#?}") };
    let marked = files[0].text[only.span.start..only.span.end].to_owned();
    (marked, only.message.clone(), only.help.clone().unwrap_or_default())
}

#[test]
fn each_broken_statement_is_shown_with_its_file_line_and_span() {
    let (files, checked) =
        checked("insert into A select sped from Fix;\n\ninsert into B select id\n  from Fix#uniqe(id);");
    let shown: Vec<_> = checked.diagnostics.iter().map(|diagnostic| diagnostic.render(&files, false)).collect();
    assert!(checked.program.is_none());
    insta::assert_snapshot!(shown.join("\n"), @r"
    error: unknown name `sped`
     --> rules.epl:2:22
      |
    2 | insert into A select sped from Fix;
      |                      ^^^^
      |
      = help: did you mean `speed`?
    error: unknown window `#uniqe`
     --> rules.epl:5:12
      |
    5 |   from Fix#uniqe(id);
      |            ^^^^^
      |
      = help: did you mean `unique`?
    ");
}

#[test]
fn slips_get_the_nearest_name() {
    for (rules, slip, meant) in [
        ("insert into A select id from Fxi", "Fxi", "Fix"),
        ("insert into A select f.latitude from Fix as f", "latitude", "lat"),
        ("insert into A select distanse(lat, lon, 1, 2) from Fix", "distanse", "distance"),
        ("insert into A selct id from Fix", "selct", "select"),
        ("insert into A select id form Fix", "form", "from"),
        ("insert into A select id from Fix wher speed > 1", "wher", "where"),
        ("insert into A select count(*) from Fix as f grup by id", "grup", "group"),
        ("insert into A select count(*, filtre: speed > 1) from Fix", "filtre", "filter"),
        (
            "insert into Fix select id, speed as spede from Fix2; create schema Fix2(id string, speed int)",
            "spede",
            "speed",
        ),
        ("create schema B(x duoble)", "duoble", "double"),
        ("create constant variable int TOP = 1; insert into A select id from Fix(speed > TOPP)", "TOPP", "TOP"),
        ("insert into Later select id from Fix; insert into A select id from Latr", "Latr", "Later"),
    ] {
        let (marked, _, help) = only(rules);
        assert_eq!((marked.as_str(), help), (slip, format!("did you mean `{meant}`?")), "{rules}");
    }
}

#[test]
fn faults_are_marked_and_named() {
    for (rules, place, cause) in [
        ("insert into A select id + 1 from Fix", "id", "expected a number, found string"),
        ("insert into A select id from Fix where speed", "speed", "expected a value of type boolean"),
        ("insert into A select id from Fix where id = 3", "3", "does not go with string"),
        ("insert into A select id from Fix where count(*) > 1", "count(*)", "cannot stand in `where`"),
        ("insert into A select sum(max(speed)) from Fix", "max(speed)", "another aggregate"),
        ("insert into A select id from Fix#time(1) as a, Fix#time(1) as b", "id", "more than one source"),
        ("insert into A select a.id from Fix as a, Fix#time(1) as b", "Fix", "needs a window"),
        ("insert into A select id from Fix#time(speed)", "speed", "must be a constant"),
        ("insert into A select id from Fix#time(0)", "0", "between 1 millisecond and 1,000 years"),
        ("insert into A select id from Fix#history(9)", "Fix", "only looked up"),
        ("insert into A select a.id from Fix#time(1) as a, Fix#history(9) as b", "Fix", "one stream that drives it"),
        ("insert into A select a.id from Fix as a, Fix#unique(id)#history(9) as b", "history", "no other window"),
        ("insert into A select a.id from Fix as a, pattern [Fix]#history(9) as b", "history", "only a stream"),
        ("insert into A select a.id from Fix as a, Fix(current_timestamp > 1)#history(9)", "history", "the filter"),
        ("insert into A select prev(1, b.id) as p from Fix as a, Fix#history(9) as b", "A", "`prev` or `prior`"),
        ("create window W#history(9) as Fix", "W", "which rows it keeps"),
        (
            "create context C partition by id from Fix; context C insert into A select a.id from Fix a, Fix#history(9)",
            "A",
            "in a context",
        ),
        ("insert into A select id from Fix#instant", "instant", "has no instants"),
        ("insert into A select id from Fix output snapshot every 1", "snapshot every 1", "has no window"),
        ("insert into A select id, id from Fix", "id", "two fields named `id`"),
        ("insert into A select distance(lat) from Fix", "distance(lat)", "arguments, not 1"),
        ("insert into A select id from Fix where lat < 50m", "m", "unknown unit"),
        ("insert into A select peaks(id, within: 1) from Fix", "peaks(id, within: 1)", "needs the parameter `at`"),
        ("insert into A select id regexp '(' from Fix", "'('", "bad pattern"),
        ("insert into A select 99999999999999999999 from Fix", "99999999999999999999", "too large"),
        ("insert into A select 0x8000000000000000 from Fix", "0x8000000000000000", "too large"),
        ("insert into A select id from Fix /* no end", "/*", "no closing"),
        ("insert into A select id from Fix\ninsert into B select id from Fix", "insert", "expected `;`"),
        ("insert into A select id from Fix where speed = null", "speed = null", "is never true"),
        ("insert into A select current_timestamp - 5 sec as t from Fix", "current_timestamp - 5 sec", "milliseconds"),
        (
            "insert into A select id from Fix; insert into A select id from Fix; insert into B select id from A#instant",
            "B",
            "2 statements",
        ),
        ("select id from Fix", "select", "have no name"),
        ("create schema Fix(x int)", "Fix", "declared twice"),
        ("create schema Loop(x Loop)", "Loop", "nests itself"),
        ("create expression f { x => f(x) }; insert into A select f(1) from Fix", "f(x)", "uses itself"),
        ("insert into A select speed from Fix group by id", "id", "does nothing"),
    ] {
        let (marked, message, _) = only(rules);
        assert!(marked == place && message.contains(cause), "{rules}: at `{marked}`: {message}");
    }
}

#[test]
fn what_is_left_out_is_refused_by_name() {
    for (rules, name) in [
        ("insert into A select id from Fix#expr(true)", "the window `#expr`"),
        ("insert into A select typeof(speed) from Fix", "the function `typeof`"),
        ("insert into A select rate(1) from Fix", "the aggregate `rate`"),
        (
            "insert into A select (select (select id from Fix#lastevent) from Fix#lastevent) from Fix",
            "a subquery within another",
        ),
        ("create context C coalesce by hash_code(id) from Fix granularity 4", "a hash-segmented context"),
        ("@Priority(1) insert into A select id from Fix", "the annotation `@Priority`"),
        ("insert into A select f.speed? as v from Fix as f", "a dynamic property"),
        ("insert into A select id from Fix where load?.weight > 1", "a dynamic property"),
        ("insert into A select id from Fix where exists(load?)", "`exists` of a property"),
        ("insert into A select id from Fix where speed > ?", "a substitution parameter"),
        ("insert into A select java.lang.System.nanoTime() from Fix", "the Java class `java.lang.System`"),
        ("insert into A select java.util.UUID.randomUUID() from Fix", "the Java class `java.util.UUID`"),
        ("insert into A select cast(id, java.lang.Object) from Fix", "the Java class `java.lang.Object`"),
        ("create schema B(x java.util.concurrent.TimeUnit)", "the Java class `java.util.concurrent.TimeUnit`"),
        ("create schema B(x com.acme.Load[])", "the Java class `com.acme.Load`"),
    ] {
        assert_eq!(only(rules).1, format!("{name} is not supported"));
    }
}

#[test]
fn a_field_named_java_is_no_package() {
    let rules = "create schema Skill(lang string); insert into A select java.lang.length() as n from Skill as java";
    assert_eq!(checked(rules).1.diagnostics, []);
}

#[test]
fn size_and_depth_have_limits() {
    let select = |expr: String| format!("insert into A select {expr} as x from Fix;");
    let chain = |count: usize, link: &dyn Fn(usize) -> String| (1..count).map(link).collect::<String>();
    for rules in [
        select("(".repeat(100_000)),
        select("abs(".repeat(100_000)),
        select("not ".repeat(100_000)),
        select("-".repeat(100_000)),
        select("case when true then ".repeat(100_000)),
        select("{".repeat(100_000)),
        select("(select ".repeat(100_000)),
        select("exists (select * from Fix(".repeat(100_000)),
        select("id.where(x => ".repeat(100_000)),
        select(format!("id{}", ".trim()".repeat(100_000))),
        select(format!("id{}", ".a".repeat(100_000))),
        format!("insert into A select * from pattern [{}", "(".repeat(100_000)),
        format!("insert into A select * from pattern [{}", "every ".repeat(100_000)),
        format!("insert into A select * from pattern [Fix{}]", " -> Fix".repeat(100_000)),
        format!("insert into A select * from Fix match_recognize (measures A.id as id pattern {}", "(".repeat(100_000)),
        select(format!("speed{}", " + 1".repeat(100_000))),
        select(format!("speed{}", "[0]".repeat(100_000))),
        format!(
            "create expression f0 {{ x => x }}; {} {}",
            chain(40, &|n| format!("create expression f{n} {{ x => f{}(x) + f{0}(x) }};", n - 1)),
            select("f39(speed)".into())
        ),
        format!(
            "create expression f0 {{ x => x }}; {} {}",
            chain(2_000, &|n| format!("create expression f{n} {{ x => f{}(x + 1) }};", n - 1)),
            select("f1999(speed)".into())
        ),
        format!(
            "insert into S0 select * from Fix; {}",
            chain(40, &|n| format!("insert into S{n} select s as a, s as b from S{} as s;", n - 1))
        ),
    ] {
        let message = only(&rules).1;
        assert!(message.contains("limit"), "{}: {message}", &rules[..80]);
    }
    assert!(checked(&select(vec!["speed = 1"; 5_000].join(" or "))).1.program.is_some());
}

#[test]
fn mangled_rules_never_panic() {
    let rules = "create expression e { ( a , b ) => min ( coalesce ( a , 0 ) , b ) } ; create constant variable double D = 5 ; \
        insert into P select a , b . * , new { x = { 1 , 2 } [ 0 ] } as r from Fix ( speed in [ 1 : 5 ) ) # unique ( id ) \
        # time ( 1 min 2 sec ) as a join Fix . win : time ( 3 ) b on a . id not like 'é%' escape '!' where distance ( a . lat , \
        a . lon , b . lat , b . lon ) <= D + e ( a . speed , 2 ) output snapshot every 1 sec ; insert into C ( p ) select \
        peaks ( case id when 'a' then 1 else cast ( lat as int ) end , at : ( lat , lon ) , within : D , order_by : ( speed desc , \
        id ) ) from P # instant group by a having count ( * ) is not null ;";
    let words: Vec<_> = rules.split(' ').chain(["`", "'", "/*", "//", "“", "\u{1F600}", "\0", "1e999", "@"]).collect();
    assert_eq!(checked(rules).1.diagnostics, []);
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let mut accepted = 0;
    for _ in 0..3_000 {
        let mut mangled: Vec<_> = rules.split(' ').collect();
        for _ in 0..rng.random_range(1..3) {
            let place = rng.random_range(0..mangled.len());
            match rng.random_range(0..4) {
                0 => drop(mangled.remove(place)),
                1 => mangled.truncate(place + 1),
                2 => mangled.insert(place, words.choose(&mut rng).unwrap()),
                _ => mangled[place] = words.choose(&mut rng).unwrap(),
            }
        }
        let (files, checked) = checked(&mangled.join(" "));
        assert!(checked.diagnostics.iter().all(|diagnostic| diagnostic.render(&files, false).contains("rules.epl:")));
        accepted += usize::from(checked.program.is_some());
    }
    assert!((1..1_000).contains(&accepted), "{accepted} were accepted");
}
