//! `run --report`. What the page does in a browser is in `tests/browser`.

use std::fmt::Write;

use serde_json::{Value, json};

use crate::{folder, throng};

fn data(page: &std::path::Path) -> Value {
    let page = std::fs::read_to_string(page).unwrap();
    let (_, rest) = page.split_once(r#"<script id="data" type="application/json">"#).unwrap();
    serde_json::from_str(rest.split_once('<').unwrap().0).unwrap()
}

const PAIR: &str = "id,ts,lat,lon\n</script>,1700000000,10,20\nb,1700000000,10,20.0001\n";

#[test]
fn a_report_holds_the_nodes_and_the_results_that_are_still_printed() {
    let folder = folder(&[("pair.csv", PAIR)]);
    for (options, page) in [("", "whole.html"), ("--slices 3", "sliced.html")] {
        let done = throng(folder.path(), &format!("run --input pair.csv --set CN=0 --report {page} {options}"));
        let (printed, data) = (done.lines(), data(&folder.path().join(page)));
        assert_eq!(printed[0]["event"]["clusters"][0]["id"], "</script>");
        assert_eq!(data["results"], json!([[printed[0], null]]));
        assert_eq!(data["tracks"][0], json!(["</script>", [1_700_000_000_000i64, 10_000_000, 20_000_000]]));
        assert_eq!((&data["title"], &data["reports"], &data["notes"]), (&json!("pair.csv"), &json!(2), &json!([])));
    }
}

#[test]
fn results_that_go_to_a_file_are_in_the_report_too() {
    let folder = folder(&[("pair.csv", PAIR)]);
    assert!(throng(folder.path(), "run --input pair.csv --set CN=0 --output a.csv --report a.html").lines().is_empty());
    assert_eq!(data(&folder.path().join("a.html"))["results"][0][0]["type"], "ClusterList");
}

#[test]
fn a_sample_is_announced_on_the_page_and_on_standard_error() {
    let mut crowd = "id,ts,lat,lon\n".to_owned();
    (0..30_000).for_each(|node| writeln!(crowd, "n{node},1700000000,{},20", 10.0 + f64::from(node) / 1e3).unwrap());
    let folder = folder(&[("crowd.csv", &crowd)]);
    let done = throng(folder.path(), "run --input crowd.csv --report crowd.html");
    let data = data(&folder.path().join("crowd.html"));
    let (kept, note) = (data["tracks"].as_array().unwrap().len(), data["notes"][0].as_str().unwrap());
    assert!(note.starts_with(&format!("The map shows {kept} of 30000 positions: about one node in 4")), "{note}");
    assert!(done.lines().is_empty() && done.stderr.contains(note), "{}", done.stderr);
}

#[test]
fn a_bad_path_is_refused_before_the_replay() {
    let folder = folder(&[("pair.csv", PAIR)]);
    let run = |path: &str| throng(folder.path(), &format!("run --input pair.csv --set CN=0 --report {path}"));
    run("nowhere/a.html").failed_saying(&["cannot write the report nowhere/a.html"]);
    run("pair.csv").failed_saying(&["--report"]);
    assert_eq!(std::fs::read_to_string(folder.path().join("pair.csv")).unwrap(), PAIR);
}
