//! What subscribers see live is what a replay of the same input gives.

use std::process::{Command, Stdio};

use nix::sys::signal::Signal;
use serde_json::Value;

use crate::deployment::{Deployment, Process, THRONG, each, eventually, signal};

pub const SETTINGS: (&str, &str) = ("throng.toml", "[parameters.clusters]\nMAX_AGE = '4s'\nEVERY = '500ms'");

/// The square lies on a corner where slices meet, as a test of the cells makes sure.
pub const CROWD: &str =
    "sim attractor --nodes 200 --period 1s --centre -22.5,-45 --square 200m --stay 1..4 --accuracy 5 --record sent.csv";

pub fn assert_equals_replay(deployment: &Deployment, watch: &Process, emit: &str) {
    let replayed = deployment.start(&format!("run --input sent.csv {emit}")).finish();
    assert!(replayed.len() >= 8, "{replayed:?}");
    replayed.iter().for_each(|expected| assert_eq!(&watch.event(), expected));
}

#[test]
fn a_cluster_on_a_slice_border_is_found_as_in_a_replay() {
    let fourth = "insert into Leaders select A.id as id, neighbors from MNCloseNeighbors(neighbors > 55)";
    let deployment = Deployment::up("--gateways 2 --nodes 3", &[SETTINGS, ("networks/clusters/Leaders.epl", fourth)]);
    let watch = deployment.watch("ClusterList Leaders");
    let sim = deployment.start(&format!("{CROWD} --duration 6s"));
    // Clients may be moved while they connect, and gateways put up with seven more than the mean.
    let status = deployment.status_when(|status| {
        let counts = |name| Vec::from_iter(each(status, "gateways", name).into_iter().filter_map(Value::as_u64));
        matches!(counts("connections")[..], [first @ 93..=107, second] if first + second == 200)
            && counts("on_time").iter().all(|&count| count >= 100)
    });
    assert_eq!(each(&status, "gateways", "pid").len(), 2);
    assert!(each(&status, "nodes", "slices").iter().all(|slices| slices.as_u64() > Some(0)));
    assert_eq!((each(&status, "nodes", "pid").len(), each(&status, "balancers", "pid").len()), (3, 1));
    let counts = sim.finish().pop().unwrap();
    assert_eq!((&counts["sent"], &counts["acked"]), (&1_200.into(), &1_200.into()));
    assert_equals_replay(&deployment, &watch, "--emit ClusterList --emit Leaders");
    // The gateways have no traffic now, yet time goes on until the last cluster has ended.
    while watch.event()["event"]["clusters"] != Value::Array(Vec::new()) {}
}

#[test]
fn up_restarts_its_children_though_an_edit_is_half_done() {
    let deployment = Deployment::up("--gateways 2 --nodes 3", &[SETTINGS]);
    let watch = deployment.watch("ClusterList");
    let sim = deployment.start(&format!("{CROWD} --duration 8s"));
    let status = deployment.status_when(|status| each(status, "gateways", "on_time")[0].as_u64() > Some(200));
    let (nodes, balancer) = (each(&status, "nodes", "pid"), each(&status, "balancers", "pid")[0]);
    deployment.write("networks/clusters/Draft.epl", "insert into");
    for (victim, role) in [(nodes[0], "nodes"), (balancer, "balancers")] {
        signal(victim, Signal::SIGKILL).unwrap();
        deployment.status_when(|now| {
            each(now, role, "pid").first().is_some_and(|pid| *pid != victim) && each(now, "nodes", "pid").len() == 3
        });
    }
    sim.finish();
    std::fs::remove_file(deployment.path("networks/clusters/Draft.epl")).unwrap();
    assert_equals_replay(&deployment, &watch, "");
}

#[test]
fn a_replayed_file_gives_its_pairs_to_a_watcher() {
    let rows: String = (0..5)
        .flat_map(|second| ["a", "b", "c"].map(|id| format!("{id},170000000{second},10,20.000{second}\n")))
        .collect();
    let deployment = Deployment::up("--nodes 2", &[SETTINGS, ("in.csv", &format!("id,ts,lat,lon\n{rows}"))]);
    let watch = deployment.watch("MNsTooClose");
    assert!(deployment.start("sim replay --input in.csv --record ./in.csv").failure().contains("overwrite"));
    let counts = deployment.start("sim replay --input in.csv --speed 2 --record sent.csv").finish().pop().unwrap();
    assert_eq!((&counts["connected"], &counts["acked"]), (&3.into(), &15.into()));
    assert_equals_replay(&deployment, &watch, "--emit MNsTooClose");
}

#[test]
fn no_process_outlives_up() {
    for (how, code) in [(Signal::SIGINT, Some(0)), (Signal::SIGKILL, None)] {
        let mut deployment = Deployment::up("", &[]);
        assert!(deployment.start("up").failure().contains("another `throng up` is running"));
        let status = deployment.status();
        deployment["up"].signal(how);
        assert_eq!(deployment.remove("up").code(), code);
        deployment
            .status_when(|now| ["gateways", "nodes", "balancers"].iter().all(|role| each(now, role, "pid").is_empty()));
        if how == Signal::SIGINT {
            eventually(|| signal(each(&status, "nodes", "pid")[0], None).err());
        }
        assert!(deployment.start("sim attractor").failure().contains("no gateway runs"));
    }
}

#[test]
fn a_watch_with_nothing_to_print_ends_when_its_pipe_closes() {
    let repo = tempfile::tempdir().unwrap();
    Process::start(repo.path(), "init").finish();
    let mut command = Command::new(THRONG);
    let mut watch = command.current_dir(&repo).args(["watch", "LateEvent"]).stdout(Stdio::piped()).spawn().unwrap();
    drop(watch.stdout.take());
    eventually(|| watch.try_wait().unwrap());
    assert!(watch.wait().unwrap().success());
}

#[test]
fn the_demo_needs_nothing_and_shows_clusters() {
    let empty = tempfile::tempdir().unwrap();
    let mut demo = Process::start(empty.path(), "demo");
    while !demo.line().contains("ClusterList  clusters: 3") {}
    assert!(demo.line().contains("neighbors"));
    demo.signal(Signal::SIGINT);
    assert_eq!(demo.code(), Some(0));
    assert_eq!(empty.path().read_dir().unwrap().count(), 0);
}

#[test]
fn the_demo_of_a_network_begins_in_the_past_with_the_results_of_a_replay() {
    let folder = tempfile::tempdir().unwrap();
    Process::start(folder.path(), "sim scenario geofence --write files").finish();
    let replay = "run --repo files --input files/input.jsonl --emit FenceEntered";
    let replayed = Process::start(folder.path(), replay).finish();
    let mut demo = Process::start(folder.path(), "demo geofence");
    let entries = std::iter::repeat_with(|| demo.line()).filter(|line| line.contains("  FenceEntered  "));
    for (line, expected) in entries.take(3).zip(&replayed[..3]) {
        assert!(
            ["id", "fence"].iter().all(|field| line.contains(expected["event"][field].as_str().unwrap())),
            "{line}"
        );
    }
    demo.signal(Signal::SIGINT);
    assert_eq!(demo.code(), Some(0));
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}
