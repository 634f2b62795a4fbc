//! Makes a fixture: a deployment runs `repository/`, and is killed some seconds after a checkpoint.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use throng_gateway::{Block, Reading, Version};
use throng_history::{Codec, Keep, archive_log};
use throng_link::{Caller, EncodedEvent, Event, Hello, Value};
use throng_model::Time;
use throng_repo::{Choice, Repository};
use throng_slicing::wire::Folder;

use crate::deployment::{Deployment, STEP, archive, host, log};
use crate::{EXPORTED, NODES, VERSIONS, copy, export, here, limits, present_fixture};

#[tokio::test]
#[ignore = "writes the fixture of the present format"]
async fn record() {
    let (fixture, folder) = (present_fixture(), tempfile::tempdir().unwrap());
    assert!(!fixture.exists(), "{} exists; remove it first, but only if no release has written it", fixture.display());
    let (host, source) = (host(folder.path()), Repository::open(&here().join("repository")).unwrap());
    let (mut bundle, rules) = (source.bundle().unwrap(), source.rules(&Choice::default()).unwrap());
    bundle.pin_tables(&source, rules.tables.into_iter().map(|(_, table)| table).collect());
    archive(&host).put_rules(bundle.digest(), bundle.to_bytes()).await.unwrap();

    let mut deployment = Deployment::start(&host, bundle.digest(), 2, None, START).await;
    deployment.balancer.edited(Ok(Folder { place: 1, rules: bundle.digest() }));
    deployment.run_until(|deployment| deployment.gateway.reads_tables().is_some()).await;
    let (dice, mut versions) = (&mut ChaCha8Rng::seed_from_u64(1), Vec::new());
    for sequence in 0..EVENTS {
        // One version is in the checkpoint, and only the log has the last.
        if [0, 8, EVENTS - 10].contains(&sequence) {
            let (stream, version) = (deployment.stream("limits"), Version::new(limits(sequence as i64)).unwrap());
            deployment.gateway.take_table(stream, Reading::Changed(version, Vec::new()), deployment.now);
            versions.push((if sequence == 0 { deployment.assignment().origin } else { deployment.now }, sequence));
        }
        for _ in 0..PAUSE / STEP {
            deployment.step().await;
        }
        let (client, event) = event(sequence, deployment.now, dice);
        assert!(deployment.gateway.is_open());
        deployment.gateway.accept(
            &Caller { hello: client, grant: None, connection: 0 },
            sequence,
            vec![EncodedEvent::new(&event)],
            (),
            deployment.now,
        );
    }
    deployment.step().await;
    drop(deployment);

    pack(&host, folder.path());
    copy(&folder.path().join("data"), &fixture.join("data"));
    fs::write(fixture.join(EXPORTED), export(folder.path())).unwrap();
    fs::write(fixture.join(VERSIONS), serde_json::to_string(&versions).unwrap() + "\n").unwrap();
}

/// Copies the log to its shelf, and imports enough events for each codec to be used.
fn pack(host: &Repository, folder: &Path) {
    let keep = Keep { period: i64::MAX, by_kind: BTreeMap::new(), max_bytes: u64::MAX };
    let (codec, log) = (Codec { events: Block::events, without: Block::without }, log(host));
    archive_log(&throng_history::Folder::new(&folder.join("data"), keep, codec), &log).unwrap();
    while log.marks.copied.load(SeqCst) < log.end() {
        std::thread::sleep(Duration::from_millis(100));
    }
    let line = |n: i64| {
        let (at, lat, r) = (START - 100_000 + n * 250, -22.5 + n as f64 / 1e5, (n as f64).sqrt());
        format!(r#"{{"type":"P","ts":{at},"id":"imported-{n}","lat":{lat},"lon":-45,"v":{},"r":{r}}}"#, n % 3) + "\n"
    };
    fs::write(folder.join("old.jsonl"), String::from_iter((0..40).map(line))).unwrap();
    fs::write(folder.join("old.epl"), "create schema P(id string, lat double, lon double, v int, r double)").unwrap();
    let mut import = Command::new(env!("CARGO_BIN_EXE_throng"));
    let import = import.current_dir(folder).args(["import", "--input", "old.jsonl", "--rules", "old.epl"]);
    assert!(import.status().unwrap().success());
    fs::remove_file(folder.join("data/.gitignore")).unwrap();
    // It would tell the name of this host.
    fs::remove_dir_all(folder.join("data/checkpoints/history")).unwrap();
}

/// The nodes wander round a corner where cells meet. A few events are late.
fn event(sequence: u64, now: Time, dice: &mut ChaCha8Rng) -> (Hello, Event) {
    let mut near = |degrees: i32| Value::Float(f64::from(degrees + dice.random_range(-5..5)) / 10_000.0);
    let (lat, lon) = (near(-225_000), near(-450_000));
    let (v, r) = (Value::Int(dice.random_range(0..5)), Value::Float(f64::from(dice.random_range(0..500)) / 10.0));
    let part = |name| Value::Record(vec![("name".into(), name)]);
    let (kind, fields) = if sequence % 5 == 2 {
        let parts = Value::List(vec![part(Value::Text("é".into())), part(Value::Null)]);
        let zone = Value::Text("POLYGON((1 2, 3 4, 5 2, 1 2))".into());
        ("Q", vec![("v", v), ("fine", Value::Bool(true)), ("parts", parts), ("zone", zone)])
    } else {
        ("P", vec![("lat", lat), ("lon", lon), ("v", v), ("r", r)])
    };
    let time = if sequence % 25 == 24 { now - 5_000 } else { now };
    let fields = fields.into_iter().map(|(name, value)| (name.into(), value)).collect();
    (Hello { id: NODES[dice.random_range(0..NODES.len())].into(), run: 1 }, Event { kind: kind.into(), time, fields })
}

const START: Time = 1_700_000_000_000;

/// With the pause between them, they end midway between the first checkpoint and the second.
const EVENTS: u64 = 56;
const PAUSE: i64 = 300;
