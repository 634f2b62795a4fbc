//! Reference tables and sinks.

use std::path::Path;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Done, command, throng};

const REPORTS: &str = "id,ts,lat,lon,speed,route\n\
    a,1700000000,0.5,0.25,20,007\nb,1700000000,5,5,20,7\nc,1700000001,0.5,0.75,10,007\n";

const SPEEDING: &str = "insert into Speeding select r.id as id, l.top as top
    from MNLocationReport as r, limits as l where r.route = l.route and r.speed > l.top";

fn repository(settings: &str, rules: &str, tables: &[(&str, &str)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    let settings = format!("networks = ['n']\n{settings}");
    let own = [("throng.toml", settings.as_str()), ("networks/n/Rules.epl", rules), ("in.csv", REPORTS)];
    for (name, text) in own.iter().chain(tables) {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).and_then(|()| std::fs::write(path, text)).unwrap();
    }
    folder
}

fn events(done: &Done) -> Value {
    done.lines().iter().map(|line| line["event"].clone()).collect()
}

/// The same plain, sliced and unoptimized.
fn run(folder: &Path, options: &str) -> Value {
    let [plain, sliced, slow] = ["", "--slices 3", "--no-optimize"]
        .map(|way| events(&throng(folder, &format!("run --input in.csv {options} {way}"))));
    assert_eq!((&plain, &plain), (&sliced, &slow));
    plain
}

#[test]
fn a_file_is_a_table_and_one_that_no_rule_reads_is_never_opened() {
    let tables = [("tables/limits.csv", "route;top\n007;12,5\n8;1;2\n"), ("tables/unread.zip", "PK\x03\x04")];
    let repo = repository("", SPEEDING, &tables);
    assert_eq!(run(repo.path(), ""), json!([{"id": "a", "top": 12.5}]));
    let checked = throng(repo.path(), "check");
    assert!(checked.stdout.contains(r#"table limits: 1 row; columns = ["route string", "top double"]"#));
    assert!(checked.stderr.contains("limits: skipped 1 row: row has more cells"), "{}", checked.stderr);

    std::fs::write(repo.path().join("other.json"), r#"[{"route": 7, "top": 1}]"#).unwrap();
    assert_eq!(run(repo.path(), "--table limits=other.json"), json!([{"id": "b", "top": 1}]));
    assert_eq!(throng(repo.path(), "run --input in.csv --emit *").lines().len(), 4);
}

#[test]
fn geojson_and_gtfs_are_tables() {
    let zones = r#"{"type":"FeatureCollection","features":[{"type":"Feature","properties":{"name":"wedge"},
        "geometry":{"type":"Polygon","coordinates":[[[0,0],[1,0],[1,1]]]}}]}"#;
    let tables = [
        ("tables/my zones.geojson", zones),
        ("tables/metro/routes.txt", "route_id,route_short_name,route_type\n007,10,3\n7,11,3\n"),
    ];
    let rules = "insert into Inside select r.id as id, z.name as zone,
        (select route_short_name from metro_routes where route_id = r.route) as line
        from MNLocationReport as r, my_zones as z where contains(z.geometry, r.lat, r.lon)";
    assert_eq!(run(repository("", rules, &tables).path(), ""), json!([{"id": "c", "zone": "wedge", "line": "10"}]));
}

#[test]
fn a_table_serves_on_statements_windows_and_spatial_stages() {
    let depots = [("tables/depots.csv", "name,lat,lon\nwest,0.5,0.2501\neast,0.5,0.7501\n")];
    let near = "distance(r.lat, r.lon, d.lat, d.lon) < 100";
    for rules in [
        format!(
            "on MNLocationReport as r insert into Out select r.id as id, d.name as depot from depots as d where {near}"
        ),
        format!(
            "insert into Out select r.id as id, d.name as depot from MNLocationReport#time(1 min) as r, depots as d
             where {near}"
        ),
        format!(
            "insert into Pair select a.id as id, a.lat as lat, a.lon as lon
             from MNLocationReport#time(1 min) as a, MNLocationReport#time(1 min) as b
             where distance(a.lat, a.lon, b.lat, b.lon) < 50;
             insert into Out select id, (select name from depots as d where {near}) as depot from Pair as r
             where exists (select * from depots as d where {near})"
        ),
    ] {
        let expected = json!([{"id": "a", "depot": "west"}, {"id": "c", "depot": "east"}]);
        assert_eq!(run(repository("", &rules, &depots).path(), ""), expected, "{rules}");
    }
}

#[test]
fn a_network_declares_its_table_and_each_use_may_give_it_another_file() {
    let declared = "parameters.LIMITS.default = ''
        tables.limits = { file = { from = 'LIMITS' }, columns = ['route string', 'top int'] }";
    let uses = "use = [
        { network = 'inner', prefix = 'Day', parameters.LIMITS = 'day.csv' },
        { network = 'inner', prefix = 'Night', parameters.LIMITS = 'night.csv' },
    ]";
    let files = [
        ("networks/inner/network.toml", declared),
        ("networks/inner/Speeding.epl", SPEEDING),
        ("networks/n/network.toml", uses),
        ("day.csv", "top,route\n15,007\n"),
        ("night.csv", "top,route\n3,7\n"),
        ("elsewhere/limits.csv", "top,route\n4,7\n"),
    ];
    let repo = repository("", "", &files);
    assert_eq!(run(repo.path(), ""), json!([{"id": "a", "top": 15}, {"id": "b", "top": 3}]));

    // A path on the command line is relative to the working folder, and one in the repository to that.
    let elsewhere =
        |options: &str| throng(&repo.path().join("elsewhere"), &format!("run --repo .. --input ../in.csv {options}"));
    assert_eq!(events(&elsewhere("--use inner --set LIMITS=limits.csv")), json!([{"id": "b", "top": 4}]));
    assert_eq!(events(&elsewhere("--emit NightSpeeding")), json!([{"id": "b", "top": 3}]));
    elsewhere("--use inner").failed_saying(&["the table `limits`", "`--table limits=FILE`"]);
    elsewhere("--table limts=limits.csv").failed_saying(&["no rule reads a table `limts`"]);
}

#[test]
fn a_test_case_may_bring_its_own_tables() {
    let files = [
        ("networks/n/tests/fast/input.csv", REPORTS),
        ("networks/n/tests/fast/tables/limits.csv", "route,top\n7,3\n"),
        (
            "networks/n/tests/fast/expected.jsonl",
            r#"{"type":"Speeding","at":1700000000000,"event":{"id":"b","top":3}}"#,
        ),
        ("tables/limits.csv", "route,top\n007,3\n"),
    ];
    let done = throng(repository("", SPEEDING, &files).path(), "test");
    assert_eq!(done.code, Some(0), "{}", done.stdout);
}

#[test]
fn a_sink_stores_only_when_asked_and_nothing_twice_and_its_file_is_a_table() {
    let settings = "sinks.alerts = { stream = 'Speeding', file = 'tables/past.db' }";
    let rules = format!("create variable int unused = 0; {SPEEDING}");
    let repo = repository(settings, &rules, &[("tables/limits.csv", "route,top\n007,5\n")]);
    run(repo.path(), "");
    assert!(!repo.path().join("tables/past.db").exists());
    let first = throng(repo.path(), "run --input in.csv --sinks --emit MNLocationReport");
    assert_eq!((first.lines().len(), first.stderr.as_str()), (3, "sink alerts: stored 2 events\n"));
    let again = throng(repo.path(), "run --input in.csv --sinks --slices 4");
    assert_eq!(again.stderr, "sink alerts: stored 0 events; 2 were there already\n");

    let rule = "insert into Out select id, (select count(*) from past_alerts as p where p.id = r.id) as n
        from MNLocationReport as r";
    std::fs::write(repo.path().join("past.epl"), rule).unwrap();
    let expected = json!([{"id": "a", "n": 1}, {"id": "b", "n": 0}, {"id": "c", "n": 1}]);
    assert_eq!(run(repo.path(), "--rules past.epl"), expected);
}

#[test]
fn an_event_that_a_timer_caused_has_one_id_however_it_is_run() {
    let rules =
        "insert into Batch select id from MNLocationReport#time_batch(1 sec); insert into Out select id from Batch";
    let repo = repository("sinks.out = { stream = 'Out', file = 'out.db' }", rules, &[]);
    let told = ["", "--slices 2"].map(|way| throng(repo.path(), &format!("run --input in.csv --sinks {way}")).stderr);
    assert_eq!(told, ["sink out: stored 3 events\n", "sink out: stored 0 events; 3 were there already\n"]);
}

#[test]
fn declared_columns_let_rules_be_checked_without_the_database() {
    let settings = "databases.fleet.url_env = 'THRONG_TEST_UNSET'\n[tables.limits]\ndatabase = 'fleet'\n";
    throng(repository(settings, SPEEDING, &[]).path(), "check").failed_saying(&["`url_env`", "declare `columns`"]);

    let repo = repository(&format!("{settings}columns = ['route string', 'top double']"), SPEEDING, &[]);
    let checked = throng(repo.path(), "check");
    assert!(checked.code == Some(0) && checked.stderr.starts_with("warning: the table `limits`"), "{}", checked.stderr);
    let explained = throng(repo.path(), "explain");
    assert_eq!((explained.code, explained.stderr.as_str()), (Some(0), ""));
    throng(repo.path(), "run --input in.csv").failed_saying(&["the table `limits`", "is not set"]);
    assert_eq!(throng(repo.path(), "run --input in.csv --emit MNLocationReport").lines().len(), 3);
}

#[test]
fn slips_are_refused_with_their_place_and_cause() {
    let limits = ("tables/limits.csv", "route,top\n007,5\n");
    for (settings, causes) in [
        ("tables.limits.refresh = '1ms'", ["throng.toml:2", "at least 100ms"]),
        ("tables.limits.columns = ['top float']", ["throng.toml:2", "one of string, boolean"]),
        ("tables.limits.columns = ['top int', 'top long']", ["throng.toml:2", "`top` is declared twice"]),
        ("tables.limits.query = 'select 1'", ["limits.csv", "takes no `query`"]),
        ("tables.limits.file = 'absent.csv'", ["absent.csv", "No such file"]),
        ("tables.other.database = 'flet'\ndatabases.fleet.url_env = 'X'", ["throng.toml:2", "did you mean `fleet`?"]),
        ("databases.d.url = 'postgres://u:secret@localhost/d'", ["throng.toml", "`password_env`"]),
        ("sinks.s = { stream = 'S', database = 'postgres://u:secret@localhost/d' }", ["throng.toml", "not a URL"]),
        ("sinks.s = { stream = 'Speding', file = 'a.db' }", ["throng.toml:2", "did you mean `Speeding`?"]),
        ("sinks.s.stream = 'Speeding'", ["throng.toml:2", "needs a `file`"]),
    ] {
        let done = throng(repository(settings, SPEEDING, &[limits]).path(), "check");
        done.failed_saying(&causes);
        assert!(!done.stderr.contains("secret"));
    }
    let check = |rules: &str, tables: &[(&str, &str)]| throng(repository("", rules, tables).path(), "check");
    check(&SPEEDING.replace("limits", "limts"), &[limits]).failed_saying(&["did you mean the table `limits`?"]);
    check("insert into limits select id from MNLocationReport", &[limits])
        .failed_saying(&["Rules.epl:1", "cannot write"]);
    check(SPEEDING, &[limits, ("tables/limits.tsv", "")]).failed_saying(&["limits.tsv", "rename one"]);
}

#[test]
#[ignore = "needs .ci/postgres"]
fn postgres_is_read_and_written_over_tls_with_a_password_from_the_environment() {
    let setting = |name: &str| std::env::var(format!("THRONG_TEST_POSTGRES_{name}")).unwrap();
    let (port, certificates) = (setting("PORT"), setting("CERTIFICATES"));
    let settings = format!(
        "[databases.d]
         url = 'postgres://throng@127.0.0.1:{port}/postgres?sslmode=verify-full&sslrootcert={certificates}/authority.pem'
         password_env = 'THRONG_TEST_POSTGRES_PASSWORD'
         [tables]
         limits = {{ database = 'd', query = \"select '007' as route, 12.5 as top\" }}
         speeding.database = 'd'
         [sinks]
         speeding = {{ stream = 'Speeding', database = 'd' }}"
    );
    let rule = "insert into Out select s._at as seen, s.top as top from MNLocationReport as r, speeding as s where r.id = s.id";
    let repo = repository(&settings, SPEEDING, &[("back.epl", rule)]);
    assert_eq!(run(repo.path(), "--sinks"), json!([{"id": "a", "top": 12.5}]));
    assert_eq!(run(repo.path(), "--rules back.epl"), json!([{"seen": 1_700_000_000_000_i64, "top": 12.5}]));

    let refused = command(repo.path(), "check").env("THRONG_TEST_POSTGRES_PASSWORD", "secret").output().unwrap();
    let message = String::from_utf8(refused.stderr).unwrap();
    assert!(message.contains("password authentication failed") && !message.contains("secret"), "{message}");
}
