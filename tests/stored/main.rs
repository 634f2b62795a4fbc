//! What earlier releases stored must open with the present code. If a test here fails, see `FORMAT` in
//! `crates/store/src/seal.rs`.
//!
//! Each `format-N/` holds the `data/` folder that a killed deployment left, and what is known to be in it.

mod deployment;
mod record;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;
use throng_engine::{Engine, Message, Sink};
use throng_epl::StreamId;
use throng_gateway::{Admission, Block};
use throng_model::{Order, Root, Row, Time, Value};
use throng_repo::{Repository, Rules};
use throng_slicing::wire::Assignment;

use deployment::{Deployment, archive, host, log, plan, rules};

/// What `throng export` printed.
const EXPORTED: &str = "exported.jsonl";

/// Of the reference table: when each took effect, and the `top` of its rows.
const VERSIONS: &str = "versions.json";

/// Both halves of a keyed stage hold some of them.
const NODES: [&str; 4] = ["a", "b", "c", "d"];

#[test]
fn the_present_format_has_a_fixture() {
    assert!(present_fixture().exists(), "record it with `cargo test --test stored -- --ignored`");
}

#[test]
fn stored_events_are_exported() {
    for (fixture, folder) in fixtures() {
        assert_eq!(export(folder.path()), fs::read_to_string(fixture.join(EXPORTED)).unwrap(), "{fixture:?}");
    }
}

#[tokio::test]
async fn a_deployment_resumes_from_its_checkpoint_and_gives_what_a_replay_gives() {
    for (fixture, folder) in fixtures() {
        let host = host(folder.path());
        let latest = archive(&host).latest().await.unwrap();
        assert_eq!(latest.damage, None);
        let stored = latest.assignment.unwrap();
        let (checkpoint, killed) = (stored.newest(), log(&host).reached());
        let (rules, end) = (rules(&host, checkpoint.rules).await, killed + 10_000);
        let input = input(&host, &fixture, &stored, &rules);

        // It had two nodes, so states are merged and divided.
        let mut deployment = Deployment::start(&host, checkpoint.rules, 3, Some(checkpoint.at), killed).await;
        deployment.run_until(|it| it.watch.subscription.given > Some(checkpoint.at)).await;
        assert_eq!(&deployment.assignment().resume, checkpoint, "{fixture:?} was replayed, not restored");
        deployment.run_until(|it| it.watch.subscription.given >= Some(end)).await;

        let (expected, faults) = replay(&rules, &input, stored.origin, end);
        let (forgetful, _) = replay(&rules, &input, checkpoint.at, end);
        for &stream in &rules.outputs {
            let span = Order::frontier(checkpoint.at)..Order::frontier(end);
            let rows = |results: &[Message]| {
                let owed = results.iter().filter(|result| result.stream == stream && span.contains(&result.order));
                Vec::from_iter(owed.filter_map(|result| Some((result.order.at, result.row.clone()?))))
            };
            let name = rules.program.name(stream);
            assert_eq!(rows(&deployment.results), rows(&expected), "{name} of {fixture:?}");
            assert_ne!(rows(&forgetful), rows(&expected), "{name} of {fixture:?} proves nothing of its state");
        }
        let told = Vec::from_iter(deployment.nodes.iter().flat_map(|node| &node.faults));
        assert!(faults.iter().all(|cause| told.iter().any(|text| text.ends_with(cause))), "{told:?}");
    }
}

/// The on-time events, and the versions of the table.
fn input(host: &Repository, fixture: &Path, stored: &Assignment, rules: &Rules) -> Vec<Message> {
    let (log, stream) = (log(host), rules.tables[0].0);
    let (mut reader, source) = (log.reader(), stored.source(log.id).unwrap());
    let mut position = reader.start().unwrap();
    let blocks = std::iter::from_fn(|| reader.read(&mut position).unwrap());
    let entries = blocks.flat_map(|block| Block::from_bytes(&block).unwrap().entries);
    let entries = entries.filter(|entry| entry.late_at.is_none() && source.gap_at(entry.stamped).is_none());
    let mut input = Vec::from_iter(entries.map(|entry| entry.message(&mut Admission::new(&rules.program)).unwrap()));
    let versions: Vec<(Time, i64)> = serde_json::from_slice(&fs::read(fixture.join(VERSIONS)).unwrap()).unwrap();
    input.extend(versions.into_iter().map(|(at, top)| {
        let order = Order::input(at, Root { origin: 0, sequence: stream as u64 });
        Message { stream, order, row: Some(Row::new([Value::Row(limits(top))])) }
    }));
    input.sort_by(|a, b| a.order.cmp(&b.order));
    input
}

/// One engine, with no slices and no rewrites. It also gives why statements were stopped.
fn replay(rules: &Rules, input: &[Message], start: Time, end: Time) -> (Vec<Message>, BTreeSet<String>) {
    let (mut engine, mut results) = (Engine::new(plan(rules, false), start), Results(Vec::new()));
    for message in input.iter().filter(|message| message.order.at >= start) {
        engine.advance(message.order.at, &mut results);
        engine.push(message, &mut results);
    }
    engine.advance(end, &mut results);
    (results.0, engine.faults().iter().map(|fault| fault.cause.to_string()).collect())
}

struct Results(Vec<Message>);

impl Sink for Results {
    fn wants(&self, _: StreamId) -> bool {
        true
    }

    fn emit(&mut self, message: &Message) {
        self.0.push(message.clone());
    }
}

fn limits(top: i64) -> Row {
    Row::new(NODES.map(|id| Value::Row(Row::new([id.into(), Value::Int(top)]))))
}

fn export(folder: &Path) -> String {
    let mut command = Command::new(env!("CARGO_BIN_EXE_throng"));
    let output = command.current_dir(folder).args(["export", "P", "Q", "LateEvent"]).output().unwrap();
    assert_eq!((output.status.code(), &*String::from_utf8_lossy(&output.stderr)), (Some(0), ""));
    String::from_utf8(output.stdout).unwrap()
}

/// Each with a repository that has a copy of its data.
fn fixtures() -> impl Iterator<Item = (PathBuf, TempDir)> {
    let paths = fs::read_dir(here()).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.join(EXPORTED).exists()).map(|fixture| {
        let folder = tempfile::tempdir().unwrap();
        copy(&fixture.join("data"), &folder.path().join("data"));
        host(folder.path());
        (fixture, folder)
    })
}

/// Named by the format in the frame of a new log's id.
fn present_fixture() -> PathBuf {
    let folder = tempfile::tempdir().unwrap();
    log(&host(folder.path()));
    let frame = fs::read(folder.path().join("data/logs/gateway-1/id")).unwrap();
    here().join(format!("format-{}", u32::from_le_bytes(*frame[4..].first_chunk().unwrap())))
}

fn here() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/stored")
}

fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        if from.is_dir() { copy(&from, &to) } else { _ = fs::copy(from, to).unwrap() }
    }
}
