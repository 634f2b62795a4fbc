//! Parquet as other programs write it, several files at once, and files beyond the memory for sorting.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::{command, folder, throng};

const REPORTS: &str = "--emit MNLocationReport";

/// `make.py` there wrote them.
fn parquet_files() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/command/parquet")
}

fn fields(lines: Vec<Value>, names: &[&str]) -> Value {
    lines.iter().map(|line| names.iter().map(|name| line["event"][name].clone()).collect::<Value>()).collect()
}

#[test]
fn parquet_gives_the_same_reports_whoever_wrote_it() {
    let expected = json!([
        ["7", 1_700_000_000_250_i64, 10.5, -20.25, 1.5, "Sé"],
        ["7", 1_700_000_001_000_i64, 12.5, -22.25, 0.0, "=1"],
        ["8", 1_700_000_002_000_i64, 11.5, -21.25, null, null],
    ]);
    let read = |folder: &Path, name: &str| {
        let lines = throng(folder, &format!("run --strict --input {name} {REPORTS}")).lines();
        fields(lines, &["id", "ts", "lat", "lon", "speed", "route"])
    };
    for name in ["pandas", "polars", "spark", "duckdb-decimals", "duckdb-nested", "geo-wkb", "geo-arrow"] {
        assert_eq!(read(&parquet_files(), &format!("{name}.parquet")), expected, "{name}");
    }
    let (folder, bytes) = (folder(&[]), fs::read(parquet_files().join("pandas.parquet")).unwrap());
    let mut gzip =
        flate2::write::GzEncoder::new(File::create(folder.path().join("in.gz")).unwrap(), Default::default());
    gzip.write_all(&bytes).and_then(|()| gzip.try_finish()).unwrap();
    assert_eq!(read(folder.path(), "in.gz"), expected);

    fs::write(folder.path().join("cut"), &bytes[..bytes.len() / 2]).unwrap();
    throng(folder.path(), "run --input cut").failed_saying(&["cut: its Parquet data is damaged or cut short"]);
    for (arguments, words) in [
        ("projected.parquet", ["`geometry`", "EPSG:4326"]),
        ("brotli.parquet", ["Brotli", "Snappy"]),
        ("polars.parquet --columns id=rout", ["polars.parquet", "did you mean `route`"]),
        ("duckdb-nested.parquet --columns route=age", ["`age`", "cannot be read"]),
    ] {
        throng(&parquet_files(), &format!("run --input {arguments}")).failed_saying(&words);
    }
}

#[test]
fn parquet_lists_and_structs_fill_arrays_and_nested_events() {
    let rules = "create schema Stop(x double, tags string[]); create schema Tour(stops Stop[], home Stop);
                 insert into Out select * from Tour";
    let folder = folder(&[("r.epl", rules)]);
    fs::copy(parquet_files().join("tours.parquet"), folder.path().join("in")).unwrap();
    let expected = json!([
        [[{"x": 1.5, "tags": ["a", null]}, null, {"x": null, "tags": []}], {"x": 2.0, "tags": null}],
        [[], null],
        [null, {"x": null, "tags": ["b"]}],
    ]);
    assert_eq!(
        fields(throng(folder.path(), "run --strict --input in --rules r.epl").lines(), &["stops", "home"]),
        expected
    );
}

#[test]
fn files_and_folders_are_replayed_as_one() {
    let table = |id: &str| format!("id,ts,lat,lon\n{id},1700000000,1,2\n");
    let folder = folder(&[("a.csv", &table("a")), ("b.csv", &table("b"))]);
    fs::create_dir_all(folder.path().join("all/1")).unwrap();
    fs::create_dir(folder.path().join("none")).unwrap();
    for (name, text) in
        [("2.csv", table("d")), ("1/x", table("c")), ("README.md", "Hello".into()), ("_SUCCESS", "1".into())]
    {
        fs::write(folder.path().join("all").join(name), text).unwrap();
    }
    let done = throng(folder.path(), &format!("run --input b.csv all {REPORTS} --input a.csv"));
    assert_eq!(fields(done.lines(), &["id"]), json!([["b"], ["c"], ["d"], ["a"]]));
    assert!(done.stderr.contains("passed over 2 names"), "{}", done.stderr);
    throng(folder.path(), "run --input a.csv -").failed_saying(&["standard input"]);
    throng(folder.path(), "run --input a.csv none").failed_saying(&["none: the folder holds no file"]);
    throng(folder.path(), "run --input a.csv gone.csv").failed_saying(&["gone.csv: cannot be read"]);
}

#[test]
fn files_sorted_on_disk_give_the_same_results_whole_and_sliced() {
    let row =
        |n: u32| format!("n{},{},10.{:04},20.{:04}\n", n % 61, 1_700_000_000 + n * 7 % 20, n * 13 % 29, n * 17 % 31);
    let part = |part: u32| format!("id,ts,lat,lon\n{}", (0..100).map(|n| row(100 * part + n)).collect::<String>());
    let folder = folder(&[("0", &part(0)), ("1", &part(1)), ("2", &part(2))]);
    let run = "run --input 0 1 2 --set CN=2";
    let expected = throng(folder.path(), run).lines();
    assert!(expected.len() > 10);
    for way in ["", "--slices 3"] {
        assert_eq!(throng(folder.path(), &format!("{run} --sort-memory 1kB {way}")).lines(), expected);
    }
    let without_room =
        |options: &str| command(folder.path(), &format!("{run} {options}")).env("TMPDIR", "gone").output().unwrap();
    assert!(without_room("").status.success());
    assert!(String::from_utf8_lossy(&without_room("--sort-memory 1kB").stderr).contains("temporary file in gone"));
}
