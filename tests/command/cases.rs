//! `throng test`.

use std::fs;

use crate::{repository, throng};

const CASE: &str = "networks/speed/tests/fast";

fn speed(files: &[(&str, &str)]) -> tempfile::TempDir {
    let folder = repository(&[
        ("networks/speed/network.toml", "[parameters.TOP]\ndefault = 30"),
        ("networks/speed/Fast.epl", "insert into Fast select id, speed from MNLocationReport(speed > TOP)"),
        (&format!("{CASE}/input.csv"), "id,ts,lat,lon,speed\na,1700000000,1,2,40\nb,1700000001,1,2,20\n"),
    ]);
    files.iter().for_each(|(name, text)| fs::write(folder.path().join(CASE).join(name), text).unwrap());
    folder
}

#[test]
fn the_library_passes_however_a_repository_is_tuned() {
    let report = "create schema MNLocationReport(id string, ts long, lat double, lon double, accuracy double,
                  speed double, heading double, route string, trip string, direction string, load int)";
    let tuned = repository(&[("throng.toml", "[parameters.clusters]\nD = 1"), ("types/MNLocationReport.epl", report)]);
    for folder in [crate::folder(&[]), repository(&[]), tuned] {
        let done = throng(folder.path(), "test");
        assert_eq!(done.code, Some(0), "{}{}", done.stdout, done.stderr);
        assert!(done.stdout.contains("ok      clusters/crowd\n") && done.stdout.ends_with(" tests passed\n"));
    }
}

#[test]
fn update_writes_the_answers_and_an_edit_shows_as_a_difference() {
    let folder = speed(&[]);
    let test = |arguments| throng(folder.path(), arguments);
    assert!(test("test fast").stdout.contains("no expected.jsonl; `throng test --update` writes it"));
    assert_eq!(test("test --update --use speed").stdout, "updated speed/fast\n1 test passed\n");
    let written = fs::read_to_string(folder.path().join(CASE).join("expected.jsonl")).unwrap();
    assert_eq!(written, "{\"type\":\"Fast\",\"at\":1700000000000,\"event\":{\"id\":\"a\",\"speed\":40.0}}\n");
    assert_eq!(test("test speed/fast --update").stdout, "ok      speed/fast\n1 test passed\n");

    let edited = "insert into Fast select id, speed * 2 as speed, lat from MNLocationReport";
    fs::write(folder.path().join("networks/speed/Fast.epl"), edited).unwrap();
    let done = test("test speed");
    assert_eq!((done.code, done.stderr.as_str()), (Some(1), "error: 1 of 1 test failed\n"));
    let shown = r#"FAILED  speed/fast
    the results differ from ./networks/speed/tests/fast/expected.jsonl
    first at 1700000000000 (2023-11-14T22:13:20Z):
      changed    Fast {"id":"a","speed":40.0} (line 1)
          lat: unexpected, got 1.0
          speed: expected 40.0, got 80.0
    and at 1 later instant
"#;
    assert_eq!(done.stdout, shown);
}

#[test]
fn a_case_sets_parameters_and_runs_beside_another_network() {
    let line = |id| format!(r#"{{"type": "Crowded", "at": 1700000002000, "event": {{"id": "{id}"}}}}"#);
    let folder = speed(&[
        ("test.toml", "with = ['clusters']\ncolumns = 'speed=pace'\n[parameters]\nTOP = 0\nCN = 0"),
        ("input.csv", "id,ts,lat,lon,pace\na,1700000000,1,2,4\nb,1700000001,1,2,2\n"),
        ("expected.jsonl", &[line("a"), line("b")].join("\r\n\r\n")),
    ]);
    let crowded = "insert into Crowded select A.id as id from MNCloseNeighbors(A.speed > TOP)";
    fs::write(folder.path().join("networks/speed/Fast.epl"), crowded).unwrap();
    assert_eq!(throng(folder.path(), "test speed").stdout, "ok      speed/fast\n1 test passed\n");
}

#[test]
fn a_broken_case_fails_with_its_place_and_the_others_still_run() {
    for (file, text, expected) in [
        ("test.toml", "[parameters]\nTOPP = 1", ["test.toml:2:1", "did you mean `TOP`?"]),
        ("test.toml", "with = ['cluster']", ["test.toml:1:9", "did you mean `clusters`?"]),
        ("test.toml", "emit = ['Fats']", ["no stream matches", "did you mean `Fast`?"]),
        ("input.jsonl", "", ["one input", "input.csv and input.jsonl"]),
        ("expected.jsonl", "\n{\"type\":\"Fast\",\"ts\":1}", ["expected.jsonl:2", "as `run` prints it"]),
        (
            "expected.jsonl",
            r#"{"type":"Fast","at":1000.0,"event":{}}"#,
            ["expected.jsonl:1: `at` must be a whole number", "but is 1000.0"],
        ),
        ("expected.jsonl", "\n\n{\"type\"", ["expected.jsonl:3", "not JSON"]),
        ("expected.jsonl", "", ["first at 1700000000000", "unexpected Fast"]),
    ] {
        let done = throng(speed(&[(file, text)]).path(), "test fast clusters/crowd");
        assert_eq!((done.code, done.stderr.as_str()), (Some(1), "error: 1 of 2 tests failed\n"));
        assert!(expected.iter().all(|part| done.stdout.contains(part)), "{}", done.stdout);
    }
}

#[test]
fn it_says_when_there_is_nothing_to_run() {
    let folder = speed(&[]);
    throng(folder.path(), "test fats").failed_saying(&["no test `fats`", "did you mean `fast`?"]);
    fs::remove_dir_all(folder.path().join(CASE)).unwrap();
    assert!(throng(folder.path(), "test --use speed").stdout.starts_with("no tests"));
    fs::write(folder.path().join("networks/speed/tests/input.jsonl"), "").unwrap();
    throng(folder.path(), "test").failed_saying(&["tests/input.jsonl", "a folder of its own"]);
}
