//! The networks of the library, as a whole and at sizes that their own cases cannot have.

use serde_json::json;

use crate::{folder, throng};

fn networks() -> Vec<String> {
    let library = throng(folder(&[]).path(), "library --json").lines().remove(0);
    let played = library["networks"].as_array().unwrap().iter().filter(|network| network["scenario"] == true);
    let names = Vec::from_iter(played.map(|network| network["name"].as_str().unwrap().to_owned()));
    assert!(names.len() >= 17, "{names:?}");
    names
}

#[test]
fn each_is_sliced_and_bounded_and_gives_one_answer_however_it_runs() {
    for name in networks() {
        let folder = folder(&[]);
        assert_eq!(throng(folder.path(), &format!("sim scenario {name} --write .")).code, Some(0), "{name}");
        let explained = throng(folder.path(), "explain");
        let first = explained.stdout.lines().find(|line| line.starts_with("stage") && !line.contains("stateless"));
        assert!(first.is_some_and(|line| line.contains("keyed") || line.contains("spatial")), "{name}: {first:?}");
        assert!(!(explained.stdout + &explained.stderr).contains("warning"), "{name}");
        let run = |way| throng(folder.path(), &format!("run --input input.jsonl {way}"));
        let plain = run("");
        assert!(!plain.lines().is_empty(), "{name}");
        for way in ["--slices 7", "--threads 2", "--no-optimize"] {
            assert!(run(way).stdout == plain.stdout, "{name} {way}");
        }
    }
}

#[test]
fn all_can_run_together() {
    let uses: String = networks().iter().map(|name| format!(" --use {name}")).collect();
    let done = throng(folder(&[]).path(), &format!("check --set LIFECYCLE=true{uses}"));
    assert_eq!(done.code, Some(0), "{}", done.stderr);
}

#[test]
fn a_stream_that_is_switched_off_says_how_to_have_it() {
    throng(folder(&[]).path(), "explain --emit ClusterFormed").failed_saying(&["--set LIFECYCLE=true"]);
}

#[test]
fn of_many_fences_only_its_own_hears_of_a_node_that_falls_silent() {
    let feature = |number: u32| {
        let (west, south) = (f64::from(number % 100) / 100.0, 1.0 + f64::from(number / 100) / 100.0);
        let ring = [[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]].map(|at| at.map(|side| f64::from(side) / 200.0));
        let geometry = json!({"type": "Polygon", "coordinates": [ring.map(|[x, y]| [west + x, south + y])]});
        json!({"type": "Feature", "properties": {"name": number.to_string()}, "geometry": geometry})
    };
    let fences = json!({"type": "FeatureCollection", "features": Vec::from_iter((0..12_000).map(feature))});
    let input = r#"{"type":"MNLocationReport","ts":1000,"id":"a","lat":1.502,"lon":0.072}
        {"ts":1000000000}"#;
    let folder = folder(&[("f.geojson", &fences.to_string()), ("in.jsonl", input)]);
    let lines = throng(folder.path(), "run --use geofence --set FENCES=f.geojson --input in.jsonl").lines();
    assert!(lines.iter().all(|line| line["event"]["fence"] == "5007"), "{lines:?}");
    let kinds = Vec::from_iter(lines.iter().map(|line| &line["type"]));
    assert_eq!(kinds, ["FenceEntered", "FenceOccupancy", "FenceLost", "FenceOccupancy"]);
}

#[test]
fn groups_of_thousands_merge() {
    let sighting = |(ts, members): (u32, std::ops::Range<u32>)| {
        let nodes = Vec::from_iter(members.map(|number| json!({"id": number.to_string(), "lat": 1, "lon": 1})));
        format!("{}\n", json!({"type": "GroupSighting", "ts": ts, "nodes": nodes}))
    };
    let apart = [1_000, 2_000].into_iter().flat_map(|ts| [(ts, 0..5_700), (ts, 5_700..11_300)]);
    let input = String::from_iter(apart.chain([(3_000, 0..11_300)]).map(sighting)) + r#"{"ts":9000}"#;
    let run = "run --use groups --input in.jsonl --set MIN_TIME=1s --set PATIENCE=2s --emit GroupMerged";
    let lines = throng(folder(&[("in.jsonl", &input)]).path(), run).lines();
    assert_eq!(Vec::from_iter(lines.iter().map(|line| &line["event"]["size"])), [5_600]);
}
