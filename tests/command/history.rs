//! `import`, `query`, `export` and `forget` with no deployment, against `run` on the same events.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};
use throng_model::geo::distance;

use crate::{Done, piped, repository, throng};

const START: i64 = 1_700_000_000_000;

const TYPES: &str = "create schema Stop(name string, wait int);
    create schema Plan(id string, ts long, stops Stop[], zone geometry)";

/// They depend on the order within one time, on where the input begins and ends, and on nested values.
const RULES: &str = "
    insert into Last select id, prev(1, id) as before from MNLocationReport#length(2);
    insert into Batch select count(*) as n, sum(speed) as speed from MNLocationReport#time_batch(3 sec);
    insert into Quiet select a.id as id
        from pattern [every a=MNLocationReport -> (timer:interval(2 sec) and not MNLocationReport(id = a.id))];
    insert into Planned select r.id as id, p.stops as stops, p.zone as zone
        from MNLocationReport as r unidirectional, Plan#unique(id) as p where p.id = r.id;";

const EMIT: &str = "--emit Last --emit Batch --emit Quiet --emit Planned --emit ClusterList --set CN=3";

/// Out of order, with many ties, around the antimeridian.
fn events(random: &mut ChaCha8Rng, count: usize) -> Vec<Value> {
    let event = |_| {
        let (id, ts) = (format!("n{}", random.random_range(0..25)), START + 100 * random.random_range(0..300));
        let (lat, east): (f64, f64) = (random.random_range(52.759..52.761), random.random_range(-0.002..0.002));
        let (lon, speed) = (east - 180_f64.copysign(east), random.random_ratio(2, 3).then(|| random.random::<f64>()));
        match random.random_range(0..12) {
            0 => {
                json!({"type": "Plan", "id": id, "ts": ts, "stops": [{"name": "é", "wait": ts % 7}, {}], "zone": "POINT(1 2)"})
            }
            _ => json!({"type": "MNLocationReport", "id": id, "ts": ts, "lat": lat, "lon": lon, "speed": speed}),
        }
    };
    (0..count).map(event).collect()
}

fn lines<'a>(events: impl IntoIterator<Item = &'a Value>) -> String {
    events.into_iter().map(|event| format!("{event}\n")).collect()
}

fn printed(done: Done) -> String {
    assert_eq!(done.code, Some(0), "{}", done.stderr);
    done.stdout
}

#[test]
fn a_query_gives_what_run_gives_on_the_events_that_it_selects() {
    for seed in 0..3 {
        let random = &mut ChaCha8Rng::seed_from_u64(seed);
        let (first, second) = (events(random, 2_600), events(random, 300));
        let files = [
            ("types/Plan.epl", TYPES),
            ("networks/clusters/More.epl", RULES),
            ("a", &lines(&first)),
            ("b", &lines(&second)),
        ];
        let repo = repository(&files);
        ["a", "b", "a"]
            .into_iter()
            .for_each(|file| drop(printed(throng(repo.path(), &format!("import --input {file}")))));
        for round in 0..5 {
            let (from, radius) = (START + 100 * random.random_range(0..100), random.random_range(60.0..150.0));
            let to = from + 100 * random.random_range(50..250);
            let is_selected = |event: &&Value| {
                let position = event["lat"].as_f64().zip(event["lon"].as_f64());
                (round == 0 || (from..to).contains(&event["ts"].as_i64().unwrap()))
                    && (round != 2 || position.is_some_and(|(lat, lon)| distance(52.76, 180.0, lat, lon) <= radius))
                    && (round != 3
                        || position.is_some_and(|(lat, lon)| lat >= 52.76 && !(-179.999..179.9985).contains(&lon)))
                    && (round != 4 || event["id"] == "n7")
            };
            let (near, times) = (format!("--near 52.76,180,{radius}"), format!("--from {from} --to {to}"));
            let narrow = ["", "--slices 3", &near, "--box 179.9985,52.76,-179.999,53", "--id n7"][round];
            let arguments = format!("query {EMIT} {narrow} {}", if round == 0 { "" } else { &times });
            std::fs::write(repo.path().join("some"), lines(first.iter().chain(&second).filter(is_selected))).unwrap();
            let expected = printed(throng(repo.path(), &format!("run {EMIT} --input some")));
            assert!(
                expected.lines().count() > 20 && printed(throng(repo.path(), &arguments)) == expected,
                "{seed}: {arguments}"
            );
        }
    }
}

#[test]
fn a_circle_far_north_holds_the_same_points_for_a_rule_and_for_a_query() {
    // They are 125 m and 215 m east of the centre, where a degree of longitude is short.
    let fixes = "id,ts,lat,lon\nin,1700000000,52.76,5.001858\nout,1700000001,52.76,5.003196\n";
    let rules = "insert into Near select id from MNLocationReport where contains(circle(52.76, 5, 200), lat, lon)";
    let repo = repository(&[("in.csv", fixes), ("near.epl", rules)]);
    printed(throng(repo.path(), "import --input in.csv"));
    for way in ["run --input in.csv --rules near.epl", "query --emit MNLocationReport --near 52.76,5,200m"] {
        assert_eq!(Vec::from_iter(throng(repo.path(), way).lines().iter().map(|line| &line["event"]["id"])), ["in"]);
    }
}

#[test]
fn an_import_keeps_where_clock_lines_begin_and_end_its_file() {
    let rules = "insert into Tick select count(*) as n from MNLocationReport#time(5 sec) output snapshot every 2 sec";
    let repo = repository(&[("tick.epl", rules)]);
    let report = json!({"type": "MNLocationReport", "id": "a", "ts": 5_000, "lat": 1, "lon": 2});
    let input = lines(&[json!({"ts": 1_000}), report, json!({"ts": 12_500})]);
    printed(piped(repo.path(), "import --input -", &input));
    let expected = printed(piped(repo.path(), "run --rules tick.epl --input -", &input));
    assert!(expected.contains("\"at\":12000"), "{expected}");
    assert_eq!(printed(throng(repo.path(), "query --rules tick.epl")), expected);

    // They last as long as its events, and bear on no query that takes none of those.
    std::fs::write(repo.path().join("throng.toml"), "storage.retention = '1s'\nhistory.keep.MNLocationReport = '1d'")
        .unwrap();
    std::thread::sleep(std::time::Duration::from_millis(1_100));
    let other = lines(&[json!({"type": "MNLocationReport", "id": "b", "ts": 7_000, "lat": 3, "lon": 4})]);
    printed(piped(repo.path(), "import --input -", &other));
    assert_eq!(printed(throng(repo.path(), "query --rules tick.epl --id a")), expected);
    let expected = printed(piped(repo.path(), "run --rules tick.epl --input -", &other));
    for narrow in ["--id b", "--near 3,4,10", "--from 1970-01-01T00:00:06Z"] {
        assert_eq!(printed(throng(repo.path(), &format!("query --rules tick.epl {narrow}"))), expected, "{narrow}");
    }
}

#[test]
fn an_import_that_fails_stores_nothing() {
    let repo = repository(&[("bad.csv", "id,ts,lat,lon\na,1700000000,1,2\nb,1700000001,95,2\n")]);
    throng(repo.path(), "import --strict --input bad.csv").failed_saying(&["bad.csv", "3"]);
    assert_eq!(throng(repo.path(), "history --json").lines(), [json!(null); 0]);
    assert!(throng(repo.path(), "import --input bad.csv").stderr.contains("off the globe"));
    assert_eq!(throng(repo.path(), "history --json").lines()[0]["events"], 1);
}

#[test]
fn types_are_kept_for_their_own_time_and_a_node_can_be_forgotten() {
    let all = events(&mut ChaCha8Rng::seed_from_u64(1), 400);
    let repo = repository(&[("types/Plan.epl", TYPES), ("all", &lines(&all))]);
    let export = |kind| throng(repo.path(), &format!("export {kind}")).lines();
    printed(throng(repo.path(), "import --input all"));
    let (before, count) = (export("MNLocationReport"), all.iter().filter(|event| event["id"] == "n7").count());
    assert_eq!(printed(throng(repo.path(), "forget n7")), format!("Erased {count} events about n7.\n"));
    let rest = Vec::from_iter(before.into_iter().filter(|line| line["event"]["id"] != "n7"));
    assert!(export("MNLocationReport") == rest && !export("Plan").is_empty());

    std::fs::write(repo.path().join("throng.toml"), "history.keep.Plan = '1s'").unwrap();
    std::thread::sleep(std::time::Duration::from_millis(1_100));
    assert!(export("MNLocationReport") == rest && export("Plan").is_empty());
    std::fs::write(repo.path().join("throng.toml"), "history.keep.Plan = 'soon'").unwrap();
    throng(repo.path(), "history").failed_saying(&["throng.toml", "not a length of time", "forever"]);
}

#[test]
fn a_query_keeps_to_its_limits_and_tells_of_damage() {
    let repo =
        repository(&[("types/Plan.epl", TYPES), ("all", &lines(&events(&mut ChaCha8Rng::seed_from_u64(1), 400)))]);
    printed(throng(repo.path(), "import --input all"));
    assert_eq!(throng(repo.path(), "query --emit MNLocationReport --limit 7").lines().len(), 7);
    assert!(throng(repo.path(), "query --timeout 0").stderr.contains("--timeout"));
    assert!(throng(repo.path(), "query --limit 0").stderr.contains("--limit"));
    assert!(throng(repo.path(), "query --from yesterday").stderr.contains("cannot be read; write it like"));
    throng(repo.path(), "query --from 2024-01-02 --to 2024-01-01").failed_saying(&["later than"]);
    throng(repo.path(), "query --follow --output a.csv").failed_saying(&["--to or --limit"]);
    throng(repo.path(), "export MNsTooClose").failed_saying(&["not stored", "history.keep"]);

    let files = std::fs::read_dir(repo.path().join("data/history/imports")).unwrap().map(|entry| entry.unwrap().path());
    files.filter(|path| path.extension().is_some()).for_each(|pack| std::fs::write(pack, "torn").unwrap());
    throng(repo.path(), "query").failed_saying(&[".pack", "damaged", "--partial"]);
    assert_eq!(throng(repo.path(), "query --partial").code, Some(0));
}

#[test]
fn damage_to_one_part_leaves_the_others_to_be_read_and_erased() {
    let report = |id, ts| format!("id,ts,lat,lon\n{id},{ts},1,2\nb,{ts},1,2\n");
    let repo = repository(&[("old.csv", &report("a", START)), ("new.csv", &report("c", START + 1))]);
    printed(throng(repo.path(), "import --input old.csv"));
    let history = repo.path().join("data/history");
    let mut files = std::fs::read_dir(history.join("imports")).unwrap().map(|entry| entry.unwrap().path());
    let pack = files.find(|path| path.extension().is_some()).unwrap();
    let shelf = history.join("00000000000000aa");
    std::fs::create_dir(&shelf).unwrap();
    [&pack, &shelf.join("index")].into_iter().for_each(|path| std::fs::write(path, "torn").unwrap());

    printed(throng(repo.path(), "import --input new.csv"));
    let ids = || {
        let lines = throng(repo.path(), "export MNLocationReport --partial").lines();
        Vec::from_iter(lines.iter().map(|line| line["event"]["id"].clone()))
    };
    assert_eq!(ids(), ["c", "b"]);
    throng(repo.path(), "query").failed_saying(&["index", ".pack", "--partial"]);
    let listed = throng(repo.path(), "history");
    assert!(listed.stderr.contains("index") && printed(listed).contains("MNLocationReport"));
    throng(repo.path(), "forget b").failed_saying(&["index"]);
    assert_eq!(ids(), ["c"]);
    std::fs::remove_dir_all(shelf).unwrap();
    throng(repo.path(), "forget b").failed_saying(&[".pack"]);
    std::fs::remove_file(pack).unwrap();
    printed(throng(repo.path(), "forget b"));
}

#[test]
fn a_repeated_import_tells_the_checkpoint_store_what_the_first_did_not() {
    let repo = repository(&[("a.csv", "id,ts,lat,lon\na,1700000000,1,2\n")]);
    printed(throng(repo.path(), "import --input a.csv"));
    std::fs::remove_dir_all(repo.path().join("data/checkpoints")).unwrap();
    assert!(printed(throng(repo.path(), "import --input a.csv")).contains("stored already"));
    assert_eq!(std::fs::read_dir(repo.path().join("data/checkpoints/history")).unwrap().count(), 1);
}

#[test]
fn check_tells_of_a_kept_type_that_does_not_exist() {
    let repo = repository(&[("throng.toml", "[history.keep]\nMNLocationReprot = '30d'\nClusterList = 'forever'")]);
    let done = throng(repo.path(), "check");
    assert!(done.stderr.contains("did you mean `MNLocationReport`?") && done.stderr.lines().count() == 1);
    printed(done);
}
