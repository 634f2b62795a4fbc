//! Repositories on a real disk.

use std::fs;

use tempfile::TempDir;
use throng_repo::{Choice, Error, Repository, Rules};

const REPORT_WITH_NUMBERS: &str =
    "create schema MNLocationReport(id long, ts long, lat double, lon double, accuracy double)";

fn repository(files: &[(&str, &[u8])]) -> TempDir {
    let folder = TempDir::new().unwrap();
    Repository::init(folder.path()).unwrap();
    for (path, bytes) in files {
        let path = folder.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
    folder
}

fn load(folder: &TempDir, set: &[(&str, &str)]) -> Result<Rules, Error> {
    let set = set.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
    Repository::open(folder.path())?.rules(&Choice { set, ..Choice::default() })
}

fn period(rules: &Rules) -> Option<i64> {
    rules.program.statements.iter().find_map(|statement| match statement.schedule()? {
        throng_model::calendar::Schedule::Every(period) => Some(*period),
        _ => None,
    })
}

#[test]
fn a_new_repository_runs_clusters_and_is_never_overwritten() {
    let folder = repository(&[]);
    let rules = load(&folder, &[]).unwrap();
    assert_eq!(rules.outputs, [rules.program.stream_named("ClusterList").unwrap()]);
    assert!(matches!(Repository::init(folder.path()), Err(Error::Occupied(_))));
    assert!(matches!(Repository::open(&folder.path().join("types")), Err(Error::NotARepository(_))));
}

#[test]
fn the_command_line_beats_the_settings_which_beat_the_default() {
    let (plain, tuned) = (repository(&[]), repository(&[("throng.toml", b"[parameters.clusters]\nEVERY = '5s'")]));
    let rules =
        [load(&plain, &[]), load(&tuned, &[]), load(&tuned, &[("EVERY", "1m")]), load(&tuned, &[("EVERY", "1")])];
    let rules = rules.map(Result::unwrap);
    assert_eq!(rules.each_ref().map(period), [1_000, 5_000, 60_000, 1_000].map(Some));
}

#[test]
fn a_network_with_no_manifest_gives_the_streams_that_no_rule_reads() {
    let agent = b"insert into Fast select * from MNLocationReport(speed > 30); insert into Alert select id from Fast";
    let folder = repository(&[("throng.toml", b"networks = ['speed']"), ("networks/speed/Fast.epl", agent)]);
    let rules = load(&folder, &[]).unwrap();
    assert_eq!(rules.outputs, [rules.program.stream_named("Alert").unwrap()]);
}

#[test]
fn files_are_read_as_editors_save_them() {
    let text = "// café\r\ninsert into Named select id from MNLocationReport(route = 'é');\r\n";
    let utf16: Vec<u8> = "\u{feff}".encode_utf16().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    let latin: Vec<u8> = text.chars().map(|c| c as u8).collect();
    let texts = |bytes: &[u8]| {
        let files = load(&repository(&[("networks/clusters/Named.epl", bytes)]), &[]).unwrap().files;
        files.into_iter().map(|file| file.text).collect::<Vec<_>>()
    };
    for saved in [utf16, latin, format!("\u{feff}{text}").into_bytes(), text.replace('\n', "").into_bytes()] {
        assert_eq!(texts(&saved), texts(text.replace('\r', "").as_bytes()));
    }
}

#[test]
fn faults_name_the_file_the_place_and_the_cause() {
    let manifest = "networks/clusters/network.toml";
    for (path, text, expected) in [
        ("throng.toml", "\n[link]\nlatness = '2s'", ["throng.toml:3:1", "did you mean `lateness`?"]),
        ("throng.toml", "[link]\nlateness = 'soon'", ["throng.toml:2:12", "not a length of time"]),
        ("throng.toml", "[link]\nlateness = '2d'", ["throng.toml:2:12", "at most 1d"]),
        ("throng.toml", "version = 2\nnew = true", ["throng.toml:1:11", "reads version 1"]),
        ("throng.toml", "networks = [", ["throng.toml:1", "array"]),
        ("throng.toml", "networks = ['cluster']", ["throng.toml:1:13", "did you mean `clusters`?"]),
        ("throng.toml", "[parameters.cluster]", ["throng.toml:1:13", "did you mean `clusters`?"]),
        ("throng.toml", "[parameters.clusters]\nEVRY = 1", ["throng.toml:2:1", "did you mean `EVERY`?"]),
        ("throng.toml", "[parameters.clusters]\nCN = 2.5", ["throng.toml:2:6", "not a whole number"]),
        (manifest, "[parameters.D]\ndefault = '5m'", ["network.toml:2:11", "metres or minutes"]),
        ("networks/clusters/Bad.epl", "\ninsert into X select id from Nowhere", ["Bad.epl:2:30", "unknown stream"]),
        ("types/MNLocationReport.epl", REPORT_WITH_NUMBERS, ["MNLocationReport.epl:1:15", "`id string`"]),
        ("types/Bad.epl", "a\0b", ["Bad.epl", "not text"]),
    ] {
        let error = load(&repository(&[(path, text.as_bytes())]), &[]).unwrap_err().to_string();
        assert!(expected.iter().all(|part| error.contains(part)), "{text}: {error}");
    }
}

#[test]
fn a_parameter_must_exist_and_suit_its_type() {
    for (name, value, expected) in [
        ("MAXAGE", "3s", "--set: there is no parameter `MAXAGE`; did you mean `MAX_AGE`?"),
        ("D", "-5", "--set D: `-5` is not a distance; write it like 50, 50m or 1.5km"),
        ("EVERY", "0s", "--set EVERY: `0s` is not at least a millisecond"),
    ] {
        assert_eq!(load(&repository(&[]), &[(name, value)]).unwrap_err().to_string(), expected);
    }
}

#[test]
fn two_networks_cannot_feed_one_stream_by_accident() {
    let copy = b"insert into MNsTooClose select A, A as B from MNLocationReport as A";
    let folder = repository(&[("throng.toml", b"networks = ['clusters', 'tight']"), ("networks/tight/Copy.epl", copy)]);
    let error = load(&folder, &[]).unwrap_err().to_string();
    assert!(
        ["Copy.epl:1:13", "another network", "MNsTooClose.epl:5"].iter().all(|part| error.contains(part)),
        "{error}"
    );
}

#[test]
fn uses_nest_and_each_copy_has_its_own_names() {
    let folder = repository(&[
        ("networks/fast/Fast.epl", b"insert into Fast select id from MNLocationReport(speed > 9)"),
        (
            "networks/pair/network.toml",
            b"use = [{ network = 'fast', prefix = 'A' }, { network = 'fast', rename.Fast = 'Quick' }]",
        ),
        (
            "networks/pair/Both.epl",
            b"insert into Both select a.id as id from AFast#lastevent as a, Quick#lastevent as b",
        ),
        (
            "networks/top/network.toml",
            b"use = [{ network = 'pair', prefix = 'X' }, { network = 'pair', prefix = 'Y', rename.AFast = 'Own' }]",
        ),
        ("networks/slip/network.toml", b"use = [{ network = 'fast', rename.Fats = 'Quick' }]"),
    ]);
    let load = |name: &str| {
        Repository::open(folder.path())?.rules(&Choice { networks: vec![name.into()], ..Choice::default() })
    };
    let program = load("top").unwrap().program;
    let flow = |statement: &throng_epl::Statement| {
        let read: Vec<_> = statement.reads().into_iter().map(|stream| program.name(stream)).collect();
        format!("{} < {}", program.name(statement.target), read.join(" "))
    };
    assert_eq!(
        program.statements.iter().map(flow).collect::<Vec<_>>(),
        [
            "XAFast < MNLocationReport",
            "XQuick < MNLocationReport",
            "XBoth < XAFast XQuick",
            "Own < MNLocationReport",
            "YQuick < MNLocationReport",
            "YBoth < Own YQuick",
        ]
    );
    let slip = format!("{:?}", load("slip").err().unwrap());
    assert!(slip.contains("have no `Fats` to rename"), "{slip}");
}
