//! Bad input, pipes and signals.

use std::io::{BufRead, BufReader, Read, Write};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::json;

use crate::{command, folder, piped, throng};

const MIXED: &str = "id,ts,lat,lon
a,1700000000,10,20
b,1700000000,0,0
c,1700000000,NaN,20
d,1700000000,95,20
e,1700000000,0,0
f,1700000000,10,20
";

#[test]
fn bad_rows_are_skipped_and_counted_by_cause() {
    let done = throng(folder(&[("in.csv", MIXED)]).path(), "run --input in.csv --set CN=0");
    assert_eq!(done.lines()[0]["event"]["clusters"], json!([{"id": "a", "lat": 10.0, "lon": 20.0, "neighbors": 1}]));
    for (cause, count, line) in
        [("0, 0", "2 rows", "line 3"), ("not a number", "1 row", "line 4"), ("off the globe", "1 row", "line 5")]
    {
        let told = |told: &str| [cause, count, line].iter().all(|part| told.contains(part));
        assert!(done.stderr.lines().any(told), "{}", done.stderr);
    }
}

#[test]
fn what_is_passed_over_in_a_file_with_no_bad_row_is_told_too() {
    let done = throng(
        folder(&[("in.csv", "id,ts,lat,lon\na,1700000000,1,2\n# 5,1700000000,1,2\n")]).path(),
        "run --input in.csv",
    );
    assert!(done.lines().is_empty() && done.stderr.contains("comment"), "{}", done.stderr);
}

#[test]
fn a_file_that_cannot_be_used_names_the_cause_and_the_option() {
    for (text, options, expected) in [
        (MIXED, "--strict", ["in.csv", "line 3", "0, 0"]),
        ("id,ts,lat,lon\na,1700000000,0,0\n", "", ["in.csv", "no usable row", "0, 0"]),
        ("bus,ts,lat,lon\na,1700000000,1,2\n", "--columns id=buss", ["in.csv", "buss", "bus"]),
        ("id,ts,north,lon\na,1700000000,1,2\n", "", ["in.csv", "lat", "--columns"]),
        ("id,ts,lat,lon\na,01/02/2024 10:00,1,2\n", "", ["in.csv", "01/02/2024", "--time-format"]),
    ] {
        throng(folder(&[("in.csv", text)]).path(), &format!("run --input in.csv {options}")).failed_saying(&expected);
    }
    throng(folder(&[]).path(), "run --input missing.csv").failed_saying(&["missing.csv"]);
}

#[test]
fn the_latest_fix_is_the_latest_in_time_and_not_in_the_file() {
    let rules = "insert into Place select lat from MNLocationReport#unique(id) output snapshot every 40 sec";
    let folder = folder(&[
        ("where.epl", rules),
        ("in.csv", "id,ts,lat,lon\na,1700000010,1,1\na,1700000030,3,3\na,1700000020,2,2\n"),
    ]);
    let lines = throng(folder.path(), "run --input in.csv --rules where.epl").lines();
    assert_eq!(lines, [json!({"type": "Place", "at": 1_700_000_040_000_i64, "event": {"lat": 3.0}})]);
}

#[test]
fn neither_a_bad_fix_nor_one_out_of_order_is_an_exit_from_a_fence() {
    let fence = json!({"type": "FeatureCollection", "features": [{
        "type": "Feature", "properties": {"name": "yard"},
        "geometry": {"type": "Polygon", "coordinates": [[[1, 1], [2, 1], [2, 2], [1, 2], [1, 1]]]},
    }]});
    let fixes = [(10, "1.5,1.5"), (11, "0,0"), (12, "NaN,1.5"), (13, "95,1.5"), (30, "3,3"), (20, "1.5,1.5")];
    let rows = String::from_iter(fixes.map(|(second, place)| format!("a,17000000{second},{place}\n")));
    let folder = folder(&[("yard.geojson", &fence.to_string()), ("in.csv", &format!("id,ts,lat,lon\n{rows}"))]);
    let run = "run --input in.csv --use geofence --set FENCES=yard.geojson --emit FenceEntered --emit FenceExited";
    let lines = throng(folder.path(), run).lines();
    assert_eq!(
        Vec::from_iter(lines.iter().map(|line| json!([line["type"], line["at"]]))),
        [json!(["FenceEntered", 1_700_000_010_000_i64]), json!(["FenceExited", 1_700_000_030_000_i64])]
    );
}

#[test]
fn results_can_be_read_again_and_a_last_clock_line_stops_the_clock() {
    let folder = folder(&[("in.csv", MIXED)]);
    let events = throng(folder.path(), "run --input in.csv --emit MNLocationReport").stdout;
    let times = |input: &str, way: &str| {
        let lines = piped(folder.path(), &format!("run --input - --set CN=0 {way}"), input).lines();
        lines.iter().map(|line| line["at"].as_i64().unwrap() - 1_700_000_000_000).collect::<Vec<_>>()
    };
    for way in ["", "--slices 2"] {
        assert_eq!(times(&events, way), [1_000]);
        assert_eq!(times(&format!("{events}{{\"ts\":1700000000999}}\n"), way), [0; 0]);
        assert_eq!(times(&format!("{events}{{\"ts\":1700000002000}}\n"), way), [1_000, 2_000]);
    }
}

#[test]
fn a_closed_pipe_is_no_error() {
    let rows: String = (0..3_000).map(|n| format!("n{n},1700000000,10,20\n")).collect();
    let folder = folder(&[("in.csv", &format!("id,ts,lat,lon\n{rows}"))]);
    let mut child = command(folder.path(), "run --input in.csv --emit MNsTooClose").spawn().unwrap();
    BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && !String::from_utf8_lossy(&output.stderr).contains("error"), "{output:?}");
}

#[test]
fn a_stream_gives_results_as_it_goes_and_ctrl_c_ends_it() {
    let folder = folder(&[]);
    let mut child = command(folder.path(), "run --input - --set CN=0").spawn().unwrap();
    let (mut stdin, mut stdout) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()));
    stdin
        .write_all(b"id,ts,lat,lon\na,1700000000,1,2\nb,1700000000,1,2\nc,1700000001,5,5\nc,1700000004,5,5\n")
        .unwrap();
    let mut line = String::new();
    stdout.read_line(&mut line).unwrap();
    assert!(line.contains(r#""at":1700000001000"#), "{line}");
    kill(Pid::from_raw(child.id() as i32), Signal::SIGINT).unwrap();
    stdout.read_to_string(&mut line).unwrap();
    assert_eq!((child.wait().unwrap().code(), line.ends_with('\n')), (Some(130), true));
}
