//! `--output` and `--format`.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::Path;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::{command, folder, piped, throng};

const PAIR: &str = "id,ts,lat,lon\n=cmd(),1700000000,10,20\nb,1700000000,10,20\n";

fn names(folder: &Path) -> Vec<String> {
    let mut names: Vec<_> =
        fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn clusters_are_rows_in_csv_and_an_id_is_never_a_formula() {
    let folder = folder(&[("in.csv", PAIR)]);
    let expected = "type,at,\"clusters.#\",clusters.id,clusters.lat,clusters.lon,clusters.neighbors\n\
                    ClusterList,1700000001000,1,\"'=cmd()\",10.0,20.0,1\n";
    for way in ["", "--slices 2", "--output -", "--output /dev/stdout"] {
        assert_eq!(
            throng(folder.path(), &format!("run --input in.csv --set CN=0 --format csv {way}")).stdout,
            expected
        );
    }
    assert!(throng(folder.path(), "run --input in.csv --set CN=0 --output out.CSV").lines().is_empty());
    assert_eq!(fs::read_to_string(folder.path().join("out.CSV")).unwrap(), expected);
}

#[test]
fn each_format_goes_by_its_name_and_reads_back() {
    let folder = folder(&[("in.csv", PAIR)]);
    let run = |arguments: String| throng(folder.path(), &format!("run --emit MNLocationReport {arguments}")).lines();
    let expected = run("--input in.csv".into());
    assert_eq!(expected[0]["event"]["id"], "=cmd()");
    let starts: [(_, &[u8]); 5] = [
        ("a.jsonl", b"{\"type\":\"MN"),
        ("a.csv", b"type,at"),
        ("a.geojson", b"{\"type\":\"Feature"),
        ("a.parquet", b"PAR1"),
        ("a.csv.gz", b"\x1f\x8b"),
    ];
    for (name, start) in starts {
        assert!(run(format!("--input in.csv --output {name}")).is_empty());
        assert!(fs::read(folder.path().join(name)).unwrap().starts_with(start), "{name}");
        assert_eq!(run(format!("--input {name} --strict")), expected, "{name}");
    }
    throng(folder.path(), "run --input in.csv --output a.json").failed_saying(&["a.json", ".jsonl"]);
    throng(folder.path(), "run --input in.csv --output a.xlsx").failed_saying(&["a.xlsx", "--format"]);
    throng(folder.path(), "run --input in.csv --output b --report ./b").failed_saying(&["the same file"]);
    throng(folder.path(), "run --input in.csv --output gone/a.csv").failed_saying(&["cannot write gone/a.csv"]);
}

#[test]
fn nothing_that_is_read_is_overwritten() {
    let folder = folder(&[("in.csv", PAIR), ("r.txt", "insert into Out select id from MNLocationReport")]);
    std::os::unix::fs::symlink("in.csv", folder.path().join("link.csv")).unwrap();
    for arguments in [
        "in.csv --output ./in.csv",
        "in.csv --output link.csv",
        ". --output in.csv",
        "in.csv --rules r.txt --output r.txt",
    ] {
        throng(folder.path(), &format!("run --input {arguments}")).failed_saying(&["would overwrite"]);
    }
    let redirected = File::open(folder.path().join("in.csv")).unwrap();
    assert!(
        !command(folder.path(), "run --input - --output in.csv").stdin(redirected).output().unwrap().status.success()
    );
    assert_eq!(fs::read_to_string(folder.path().join("in.csv")).unwrap(), PAIR);
}

#[test]
fn a_run_that_fails_or_is_interrupted_leaves_the_old_file_alone() {
    let folder = folder(&[("out.csv", "old")]);
    let input = format!("{PAIR}c,1700000100,1,2\nd,1700000100,0,0\n");
    piped(folder.path(), "run --input - --set CN=0 --strict --output out.csv", &input).failed_saying(&["line 5"]);

    let mut child = command(folder.path(), "run --input - --output out.csv").spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    stdin.write_all(PAIR.as_bytes()).unwrap();
    // The first line of progress shows that it is under way.
    BufReader::new(child.stderr.take().unwrap()).read_line(&mut String::new()).unwrap();
    assert_eq!(names(folder.path()).len(), 2);
    kill(Pid::from_raw(child.id() as i32), Signal::SIGINT).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert_eq!(names(folder.path()), ["out.csv"]);
    assert_eq!(fs::read_to_string(folder.path().join("out.csv")).unwrap(), "old");
}
