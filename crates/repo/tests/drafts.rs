//! Edits that are tried first, and saved afterwards.

use std::fs;

use tempfile::TempDir;
use throng_repo::{Choice, Draft, Repository};

fn open(folder: &TempDir) -> Repository {
    Repository::open_with_variables(folder.path(), [("", ""); 0]).unwrap()
}

fn draft(files: &[(&str, Option<&str>)], networks: Option<&[&str]>) -> Draft {
    Draft {
        files: files.iter().map(|&(path, text)| (path.to_owned(), text.map(str::to_owned))).collect(),
        networks: networks.map(|names| names.iter().map(|&name| name.to_owned()).collect()),
    }
}

#[test]
fn a_draft_gives_the_rules_that_saving_it_gives() {
    let fast = Some("insert into Fast select id from MNLocationReport(speed > 30);");
    let drafts = [
        draft(&[("networks/clusters/Fast.epl", fast)], None),
        draft(
            &[("networks/pace/Fast.epl", fast), ("types/Ping.epl", Some("create schema Ping(id string);"))],
            Some(&["pace"]),
        ),
        draft(&[("networks/clusters/network.toml", None), ("networks/clusters/MNsTooClose.epl", None)], Some(&[])),
    ];
    for (draft, is_bare) in drafts.iter().flat_map(|draft| [(draft, false), (draft, true)]) {
        let folder = TempDir::new().unwrap();
        match is_bare {
            true => fs::write(folder.path().join("throng.toml"), "# Ours.\n[link]\nlateness = \"3s\"\n").unwrap(),
            false => Repository::init(folder.path()).unwrap(),
        }
        let (before, digest) = (open(&folder), |repository: &Repository| repository.bundle().unwrap().digest());
        let (untouched, tried) = (digest(&before), before.with_draft(draft).unwrap());
        tried.rules(&Choice::default()).unwrap();
        assert!(digest(&tried) != untouched && digest(&open(&folder)) == untouched);
        before.save(draft).unwrap();
        assert_eq!(digest(&open(&folder)), digest(&tried), "{draft:?}");
        assert!(fs::read_to_string(folder.path().join("throng.toml")).unwrap().contains("# "));
        assert_eq!(open(&folder).settings.link, before.settings.link);
    }
}

#[test]
fn only_rules_can_be_edited() {
    let folder = TempDir::new().unwrap();
    Repository::init(folder.path()).unwrap();
    let paths =
        ["throng.toml", "types/../x.epl", "networks/../x.epl", "/tmp/x.epl", "networks/a/b/c.epl", "types/.epl"];
    for path in paths.into_iter().chain(["functions/f.wat", "types/a\0.epl", "networks//a.epl", "data/gateway.pem"]) {
        let error = open(&folder).save(&draft(&[("types/Good.epl", Some("")), (path, Some(""))], None)).unwrap_err();
        assert!(error.to_string().contains("can be edited"), "{error}");
    }
    assert!(!folder.path().join("types/Good.epl").exists());
}

#[test]
fn networks_that_a_variable_sets_stay() {
    let folder = TempDir::new().unwrap();
    Repository::init(folder.path()).unwrap();
    let repository = Repository::open_with_variables(folder.path(), [("THRONG_NETWORKS", "vessels")]).unwrap();
    assert!(repository.with_draft(&draft(&[], Some(&["vessels"]))).is_ok());
    let error = repository.with_draft(&draft(&[], Some(&["clusters"]))).unwrap_err();
    assert!(error.to_string().starts_with("THRONG_NETWORKS"), "{error}");
}
