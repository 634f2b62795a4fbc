//! An analyst's round: `init`, edit, `check`, `explain`, `run`.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::json;

use crate::{folder, repository, throng};

const BUSES: &str = "id,ts,lat,lon,route,load
a,1700000000,10,20,7,30
b,1700000000,10.0001,20,7,10
c,1700000000,10.0002,20,9,5
";

fn edit(path: &Path, old: &str, new: &str) {
    let text = fs::read_to_string(path).unwrap();
    assert!(text.contains(old));
    fs::write(path, text.replace(old, new)).unwrap();
}

#[test]
fn threads_share_rules_that_one_key_divides_and_say_when_none_does() {
    let events =
        String::from_iter((0..30_000).map(|n| format!("n{},{},10,20,{}\n", n % 97, 1_700_000_000 + n / 50, n % 7)));
    let rule =
        |rest| format!("insert into Out select id, sum(speed) as total from MNLocationReport#time(3 sec) {rest}");
    let folder = folder(&[
        ("in.csv", &format!("id,ts,lat,lon,speed\n{events}")),
        ("keyed.epl", &rule("group by id")),
        ("global.epl", &rule("")),
    ]);
    for (rules, is_shared) in [("keyed", true), ("global", false)] {
        let [one, three] = [1, 3].map(|threads| {
            throng(folder.path(), &format!("run --input in.csv --rules {rules}.epl --threads {threads}"))
        });
        assert!(one.lines().len() >= 30_000 && one.stdout == three.stdout, "{rules}");
        assert_eq!(three.stderr.contains("--threads has no effect"), !is_shared, "{}", three.stderr);
    }
}

#[test]
fn a_thread_that_gives_nothing_holds_no_result_up() {
    let rule = "create schema P(id string, v int);
        insert into O select a.id as id
        from pattern[every a=P -> (every timer:interval(1 msec) and not P(id = a.id))] where a.v > 0";
    let event = |n| json!({"type": "P", "ts": 1, "id": format!("n{n}"), "v": u8::from(n == 0)}).to_string() + "\n";
    let events = String::from_iter((0..20).map(event)) + r#"{"ts":2000000000}"#;
    let folder = folder(&[("s.epl", rule), ("s.jsonl", &events)]);
    let mut run = Command::new(env!("CARGO_BIN_EXE_throng"));
    let run = run.current_dir(&folder).args(["run", "--rules", "s.epl", "--input", "s.jsonl", "--threads", "2"]);
    let mut run = run.stdout(Stdio::piped()).spawn().unwrap();
    let first = BufReader::new(run.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    assert!(first.contains("n0") && run.wait().unwrap().success(), "{first}");
}

#[test]
fn edited_rules_and_a_fourth_agent_do_what_their_text_says() {
    let folder = folder(&[("in.csv", BUSES)]);
    let (here, repo) = (folder.path(), folder.path().join("repo"));
    assert_eq!(throng(here, "init repo").code, Some(0));
    edit(&repo.join("types/MNLocationReport.epl"), "route string,", "route string, load int,");
    edit(&repo.join("networks/clusters/MNsTooClose.epl"), "A.id != B.id", "A.id != B.id and A.route = B.route");
    let fourth = "insert into Loads select A.id as id, sum(B.load) as others from MNsTooClose#instant group by A";
    fs::write(repo.join("networks/clusters/Loads.epl"), fourth).unwrap();
    assert!(throng(here, "check --repo repo").stdout.contains("--emit Loads"));
    for way in ["", "--slices 7", "--no-optimize"] {
        let lines =
            throng(here, &format!("run --repo repo --input in.csv --set CN=0 --emit Loads --emit Cluster* {way}"))
                .lines();
        let events: Vec<_> = lines.iter().map(|line| line["event"].clone()).collect();
        let clusters = json!({"clusters": [{"id": "a", "lat": 10.0, "lon": 20.0, "neighbors": 1}]});
        assert_eq!(events, [json!({"id": "a", "others": 10}), json!({"id": "b", "others": 30}), clusters], "{way}");
    }
}

#[test]
fn a_file_of_rules_takes_parameters_and_can_build_on_a_network() {
    let rules = "create constant variable int LEAST = 9; create constant variable string ROUTE = 'none';
                 insert into Busy select A.id as id from MNCloseNeighbors(neighbors >= LEAST and A.route = ROUTE and error(A.accuracy) < D)";
    let folder = folder(&[("in.csv", BUSES), ("busy.epl", rules)]);
    let arguments =
        "run --input in.csv --use clusters --rules busy.epl --emit Busy --set CN=0 --set LEAST=2 --set ROUTE=9";
    assert_eq!(throng(folder.path(), arguments).lines()[0]["event"], json!({"id": "c"}));
}

#[test]
fn slips_are_errors_that_suggest_the_nearest_name() {
    let folder = folder(&[
        ("in.csv", BUSES),
        ("lone.epl", "insert into X select A from MNsTooClose"),
        ("alias.epl", "insert into X select count(*) as n from MNLocationReport having n > 1"),
        ("bad.epl", "\ninsert into Fast select id from MNLocationReport(sped > 30)"),
    ]);
    for (arguments, expected) in [
        ("check --rules bad.epl", ["bad.epl:2:50", "did you mean `speed`?"]),
        ("run --input in.csv --rules bad.epl", ["^^^^", "unknown name `sped`"]),
        ("run --input in.csv --emit ClustersList", ["--emit", "did you mean `ClusterList`?"]),
        ("run --input in.csv --use cluster", ["--use", "did you mean `clusters`?"]),
        ("explain --set MAX_AG=3", ["--set", "did you mean `MAX_AGE`?"]),
        ("check --rules lone.epl", ["unknown stream `MNsTooClose`", "add `--use clusters`"]),
        ("check --rules alias.epl", ["unknown name `n`", "repeat its expression"]),
        ("check --repo nowhere", ["nowhere", "throng init"]),
        ("up", ["not a configuration repository", "throng init"]),
    ] {
        throng(folder.path(), arguments).failed_saying(&expected);
    }
}

#[test]
fn the_listings_of_the_papers_are_indexed_and_sliced() {
    for (case, expected) in [
        (include_str!("../language/paper/people-chasing.case"), ["halo of 5 m", "halo of 10 m", "then grid lookup"]),
        (include_str!("../language/paper/unattended-bag.case"), ["halo of 5 m", "grid lookup", "keyed by event_id"]),
        (include_str!("../language/paper/exists-first-witness.case"), ["keyed by A.v", "hash lookup", "witnessed"]),
        (include_str!("../language/paper/theft-one-row-maximal.case"), ["keyed by TagId", "Books", "notify_theft"]),
        (include_str!("../language/paper/close-neighbors.case"), ["keyed by A.id", "MNsTooClose", "at most 30s"]),
    ] {
        let folder = folder(&[("listing.epl", case.split("--- input").next().unwrap())]);
        let printed = throng(folder.path(), "explain --rules listing.epl").stdout;
        assert!(expected.iter().all(|part| printed.contains(part)), "{printed}");
        assert!(!printed.contains("global") && !printed.contains("scan"), "{printed}");
    }
}

#[test]
fn explain_tells_the_stages_the_halo_and_the_rewrites() {
    let wide = "insert into Near select a.id from MNLocationReport#time(9) a, MNLocationReport#time(9) b
                where distance(a.lat, a.lon, b.lat, b.lon) < a.accuracy";
    let folder = folder(&[("wide.epl", wide)]);
    for (arguments, expected) in [
        (
            "",
            [
                "stage 1: keyed by id",
                "with a halo of 100 m",
                "builds no pair",
                "stage 4: global, because it aggregates all",
            ],
        ),
        (
            "--set D=1km --emit MNsTooClose",
            ["spatial", "with a halo of 1050 m", "builds each pair", "not run: ClusterList"],
        ),
        ("--no-optimize", ["spatial", "with a halo of 100 m", "a scan of all its events", "stage 3: keyed by A"]),
        ("--rules wide.epl", ["global", "nothing bounds the distance", "grid lookup around a", "at most 9s"]),
    ] {
        let printed = throng(folder.path(), &format!("explain {arguments}")).stdout;
        assert!(expected.iter().all(|part| printed.contains(part)), "{printed}");
    }
}

#[test]
fn check_refuses_to_offer_moving_queries_a_network_that_reads_more_than_its_region() {
    for (offered, rules, why) in [
        ("cluster", "", "did you mean `clusters`"),
        ("n", "insert into Out select l.top as top from MNLocationReport#lastevent, limits as l", "the table `limits`"),
        ("deja_vu", "", "it reads `#history`"),
        ("n", "create schema Made(id string); insert into Out select id from Made", "`Made`, which the running rules"),
    ] {
        let settings = format!("networks = ['m']\nmoving.networks = ['{offered}']");
        let repo = repository(&[
            ("throng.toml", &settings),
            ("networks/m/Made.epl", "insert into Made select id from MNLocationReport"),
            ("networks/n/Out.epl", rules),
            ("tables/limits.csv", "top\n1\n"),
        ]);
        throng(repo.path(), "check").failed_saying(&["throng.toml:2", why]);
    }
}
