//! Rules on their way between hosts.

mod common;

use std::fs::{self, File};
use std::path::Path;
use std::time::SystemTime;

use common::{assert_says, open, repository, write};
use tempfile::TempDir;
use throng_model::{Field, Type};
use throng_repo::{Bundle, Choice, Error, Repository, Rules, Storage};

const JOIN: &str = "insert into Joined select t.top as top from MNLocationReport as r unidirectional, limits as t";

fn bundle(folder: &TempDir, variables: &[(&str, &str)]) -> Bundle {
    open(folder, variables).unwrap().bundle().unwrap()
}

fn sent(bundle: &Bundle) -> Bundle {
    Bundle::from_bytes(&bundle.to_bytes()).unwrap()
}

/// A host that has settings and no rules.
fn bare(settings: &str) -> TempDir {
    let folder = TempDir::new().unwrap();
    write(&folder, "throng.toml", settings);
    folder
}

fn inferring(repository: &Repository) -> Result<Rules, Error> {
    repository.rules_inferring(&Choice::default(), &mut |_| Ok(vec![Field { name: "top".into(), ty: Type::Double }]))
}

fn pinned(repository: &Repository) -> Bundle {
    let mut bundle = repository.bundle().unwrap();
    let opened = repository.with_bundle(&bundle).unwrap();
    bundle.pin_tables(&opened, inferring(&opened).unwrap().tables.into_iter().map(|(_, table)| table).collect());
    bundle
}

#[test]
fn only_what_makes_the_rules_counts() {
    let files = [("throng.toml", "[parameters.clusters]\nD = 70\nCN = 3"), ("types/T.epl", "// a\n// b")];
    let digest = |more: &[(&str, &str)], variables| bundle(&repository(&[&files, more].concat()), variables).digest();
    let plain = digest(&[], &[]);
    for same in [
        ("throng.toml", "# Mine\nnetworks = ['clusters']\nlink.lateness = 9\nparameters.clusters = { CN = 3, D = 70 }"),
        ("types/T.epl", "\u{feff}// a\r\n// b"),
        ("networks/clusters/tests/new/input.csv", ""),
        ("networks/clusters/.Draft.epl", ""),
        ("networks/README.md", ""),
        ("tables/limits.db-wal", ""),
    ] {
        assert_eq!(digest(&[same], &[("THRONG_STORAGE_DATA", "var")]), plain, "{same:?}");
    }
    let given = [("THRONG_PARAMETERS__clusters__D", "70"), ("THRONG_PARAMETERS__clusters__CN", "3")];
    assert_eq!(digest(&[("throng.toml", "")], &given), plain);
    for other in ["throng.toml", "types/T.epl", "networks/n/A.epl", "functions/f.wasm", "tables/limits.csv"] {
        assert_ne!(digest(&[(other, "")], &[]), plain, "{other}");
    }
}

#[test]
fn the_opener_has_its_own_host_settings_and_the_bundles_rules() {
    let source = repository(&[("throng.toml", "link.lateness = 9")]);
    let bundle = sent(&bundle(&source, &[("THRONG_NETWORKS", "vessels")]));
    let host = bare("link.lateness = 3\nsinks.s = { stream = 'S', file = 'a.db' }");
    let variables = [("THRONG_NETWORKS", "nowhere"), ("THRONG_BALANCER_PATIENCE", "1s")];
    let opened = open(&host, &variables).unwrap().with_bundle(&bundle).unwrap();
    assert_eq!((opened.settings.link.lateness, opened.settings.balancer.patience), (3_000, 1_000));
    assert_eq!((opened.folder().unwrap(), opened.has_sinks()), (host.path().canonicalize().unwrap(), false));
    assert!(opened.rules(&Choice::default()).unwrap().program.stream_named("WrongImo").is_some());
    assert_eq!(opened.bundle().unwrap().to_bytes(), bundle.to_bytes());
}

#[test]
fn faults_in_a_fresh_bundle_show_the_users_files() {
    let host = repository(&[]);
    for (path, text, line, cause) in [
        ("throng.toml", "[link]\nlateness = 1\n\n[parameters.clusters]\nEVRY = 1", ":5:1", "did you mean `EVERY`?"),
        ("networks/clusters/Bad.epl", "\r\ninsert into X select id from Nowhere", ":2:30", "unknown stream"),
        ("networks/clusters/network.toml", "\n\noutput = []", ":3:1", "did you mean `outputs`?"),
        ("types/Bad.epl", "a\0b", "", "not text"),
        ("functions/bad.wasm", "text", "", "not WebAssembly"),
    ] {
        let before = open(&host, &[]).unwrap();
        let old = fs::read_to_string(host.path().join(path)).ok();
        write(&host, path, text);
        let fresh = bundle(&host, &[]);
        old.map_or_else(|| fs::remove_file(host.path().join(path)).unwrap(), |old| write(&host, path, &old));
        let place = format!("{}{line}", host.path().join(path).display());
        assert_says(inferring(&before.with_bundle(&fresh).unwrap()), &[&place, cause]);
    }
}

#[test]
fn it_takes_from_the_library_what_the_rules_fall_back_on() {
    let folder = bare("networks = ['n']");
    write(&folder, "networks/n/network.toml", "use = [{ network = 'clusters' }]");
    let check = || inferring(&open(&folder, &[])?.with_bundle(&sent(&bundle(&folder, &[])))?);
    check().unwrap();
    let text = String::from_utf8(bundle(&folder, &[]).to_bytes()).unwrap();
    let has = ["networks/clusters/", "types/", "functions/", "networks/vessels/"];
    assert_eq!(has.map(|path| text.contains(&format!("\nlibrary/{path}"))), [true, true, true, false]);
    fs::create_dir(folder.path().join("networks/clusters")).unwrap();
    assert_says(check(), &["has no .epl file"]);
    write(&folder, "throng.toml", "networks = ['vesels']");
    assert_says(check(), &["did you mean `vessels`?"]);
}

#[test]
fn the_openers_library_lends_nothing() {
    let bundle = Bundle::from_bytes(include_bytes!("recorded/format-1.bundle")).unwrap();
    let host = repository(&[("a.epl", "insert into A select is_imo(id) as ok from MNLocationReport")]);
    let own = open(&host, &[]).unwrap();
    let (opened, calling) =
        (own.with_bundle(&bundle).unwrap(), Choice { files: vec![host.path().join("a.epl")], ..Choice::default() });
    own.rules(&calling).unwrap();
    assert_says(opened.rules(&calling), &["unknown function `is_imo`"]);
    assert_says(opened.rules(&Choice { networks: vec!["clusters".into()], ..Choice::default() }), &["no network"]);
}

#[test]
fn pinned_tables_need_no_source_and_follow_the_opener() {
    let files = [("throng.toml", "networks = ['n']"), ("networks/n/J.epl", JOIN), ("tables/limits.csv", "")];
    let (source, twin, host) = (repository(&files), repository(&files), bare(""));
    let path = |bundle: &Bundle| {
        let rules = open(&host, &[])?.with_bundle(&sent(bundle))?.rules(&Choice::default())?;
        Ok(rules.tables[0].1.storage.clone())
    };
    assert_says(path(&bundle(&source, &[])), &["declares no `columns`"]);
    let inside = pinned(&open(&source, &[]).unwrap());
    assert_eq!(path(&inside).unwrap(), Storage::File(host.path().join("tables/limits.csv")));
    assert_eq!(inside.to_bytes(), pinned(&open(&twin, &[]).unwrap()).to_bytes());
    let outside = pinned(&open(&source, &[("THRONG_TABLES__limits__FILE", "/srv/limits.csv")]).unwrap());
    assert_eq!(path(&outside).unwrap(), Storage::File("/srv/limits.csv".into()));
}

#[test]
fn a_folder_among_the_tables_keeps_its_whole_name() {
    let join = JOIN.replace("limits", "feed_v2_stops");
    let files = [("throng.toml", "networks = ['n']"), ("networks/n/J.epl", &join), ("tables/feed.v2/stops.txt", "")];
    let folder = repository(&files);
    let rules = inferring(&open(&folder, &[]).unwrap().with_bundle(&bundle(&folder, &[])).unwrap()).unwrap();
    assert_eq!(rules.tables[0].1.table, "stops");
}

/// Never write that file anew: deployments have its like in their stores. Its library is not this binary's.
#[test]
fn the_first_format_still_opens() {
    let (bytes, host) = (include_bytes!("recorded/format-1.bundle"), bare(""));
    let bundle = Bundle::from_bytes(bytes).unwrap();
    assert_eq!((&bundle.to_bytes()[..], bundle.digest()), (&bytes[..], 0xc946_b02c_c50a_60d2));
    let opened = open(&host, &[]).unwrap().with_bundle(&bundle).unwrap();
    let rules = opened.rules(&Choice::default()).unwrap();
    assert_eq!(rules.outputs, [rules.program.stream_named("Joined").unwrap()]);
    let storage = |name| &rules.tables.iter().find(|(_, table)| table.name == name).unwrap().1.storage;
    assert_eq!(*storage("limits"), Storage::File(host.path().join("tables/limits.csv")));
    assert!(matches!(storage("depots"), Storage::Database(name, _) if name == "fleet"));
    assert!(opened.sinks(&rules.program).remove(0).1.is_ok());
}

#[test]
fn other_bytes_are_refused() {
    let bytes = include_bytes!("recorded/format-1.bundle");
    assert_says(Bundle::from_bytes(b"throng-bundle 2\nnew"), &["has the format 2", "upgrade Throng"]);
    assert_says(Bundle::from_bytes(b"<html>"), &["does not start"]);
    for place in 0..bytes.len() {
        let mut changed = bytes.to_vec();
        changed[place] ^= 1;
        assert!(Bundle::from_bytes(&bytes[..place]).is_err() && Bundle::from_bytes(&changed).is_err(), "{place}");
    }
}

#[test]
fn its_size_is_limited() {
    let folder = repository(&[]);
    for name in ["a", "b", "c", "d"] {
        File::create(folder.path().join(format!("functions/{name}.wasm"))).unwrap().set_len(32 << 20).unwrap();
    }
    assert_says(open(&folder, &[]).unwrap().bundle(), &["limit of 128 MB at functions/d.wasm"]);
}

#[test]
fn the_stamp_follows_what_a_bundle_reads() {
    let folder = repository(&[]);
    let changes = |edit: &dyn Fn()| {
        let before = Repository::stamp(folder.path());
        edit();
        Repository::stamp(folder.path()) != before
    };
    for path in ["throng.toml", "types/T.epl", "networks/n/A.epl", "functions/f.wat", "tables/t.csv"] {
        assert!(changes(&|| write(&folder, path, "")), "{path}");
    }
    for path in ["data/log", "tables/t.csv", "tables/t.db-wal", "networks/n/tests/a/input.csv", "networks/n/A.epl~"] {
        assert!(!changes(&|| write(&folder, path, "more")), "{path}");
    }
    let rule = folder.path().join("networks/n/A.epl");
    assert!(changes(&|| File::open(&rule).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap()));
    #[cfg(unix)]
    assert!(changes(&|| {
        let draft = folder.path().join("draft");
        File::create(&draft).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        fs::rename(draft, &rule).unwrap();
    }));
    assert!(changes(&|| fs::remove_file(&rule).unwrap()));
    #[cfg(unix)]
    {
        assert!(changes(&|| std::os::unix::fs::symlink("../../..data/A.epl", &rule).unwrap()));
        assert!(changes(&|| write(&folder, "..data/A.epl", "")));
        assert!(changes(&|| write(&folder, "..data/A.epl", "more")));
    }
    Repository::stamp(Path::new("no such folder"));
}
