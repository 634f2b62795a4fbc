//! Stored events on several hosts, and queries that go on live.

use std::process::Command;
use std::time::Duration;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use throng_client::{Event, LocationReport, Timestamp, Verdict};
use throng_model::time::now;

use crate::deployment::{Deployment, THRONG, eventually};
use crate::phone::{Phone, wait};
use crate::trial::{self, Trial, at, emit_all};

fn report(id: &str, time: i64) -> Event {
    LocationReport::new(id, Timestamp::from_millis(time), 10.0, 20.0).into()
}

/// Each gateway, the balancer and `import` have a data folder of their own, and other commands an empty one.
fn spread(deployment: Deployment) -> Deployment {
    std::fs::create_dir_all(deployment.path("hosts/elsewhere")).unwrap();
    deployment.launched_by(|name| {
        let is_host = name.starts_with("gateway") || name.starts_with("balancer");
        let folder = if name == "import" {
            "gateway-2"
        } else if is_host {
            name
        } else {
            "elsewhere"
        };
        let mut command = Command::new(THRONG);
        command.env("THRONG_STORAGE_DATA", format!("hosts/{folder}")).env("THRONG_STORAGE_CHECKPOINTS", "store");
        command
    })
}

#[test]
fn queries_gather_from_all_hosts_and_catch_up_with_no_gap_or_repeat() {
    let mut deployment = spread(trial::deployment(""));
    deployment.add("balancer-1 gateway-1 gateway-2 node-1 node-2");
    let (mut trial, random) = (Trial::begin(&deployment), &mut ChaCha8Rng::seed_from_u64(1));
    let (begun, mut followers) = (now() - 1_500, Vec::new());
    for round in 0..3 {
        trial.flows();
        let from = random.random_range(begun..now());
        followers.push((from, deployment.start(&format!("query --follow --on-time --from {from} {}", emit_all()))));
        if round == 1 {
            deployment.kill("node-1");
        }
    }
    followers.iter().for_each(|(_, follower)| follower.wait_for_note("caught up"));
    trial.assert_exact(&deployment);
    let stored = deployment.start("export MNLocationReport --on-time").finish();
    for (from, follower) in followers {
        deployment
            .write("since", &String::from_iter(stored.iter().filter(|it| at(it) >= from).map(|it| format!("{it}\n"))));
        let replayed = deployment.start(&format!("run --input since {}", emit_all())).finish();
        assert!(replayed.len() > 100);
        replayed.iter().for_each(|expected| assert_eq!(&follower.event(), expected, "from {from}"));
    }

    // A late event and an imported one take their places, and a node is forgotten on every host.
    let middle = at(&stored[stored.len() / 2]);
    assert_eq!(Phone::new(&deployment, "gateway-1").send(report("slow", middle - 1)), Verdict::Late);
    deployment.write("old.csv", &format!("id,ts,lat,lon\nold,{middle},1,2\n"));
    deployment.start("import --input old.csv").output();
    let lists = deployment.start("export ClusterList").finish();
    let head = lists[0]["event"]["clusters"][0]["id"].as_str().unwrap();
    assert!(deployment.start(&format!("forget {head}")).output().starts_with("Erased"));
    let all = deployment.start("export MNLocationReport ClusterList").finish();
    let has = |id: &str| all.iter().any(|event| event.to_string().contains(&format!("\"{id}\"")));
    assert!(all.is_sorted_by_key(at) && has("slow") && has("old") && !has(head));

    deployment.kill("gateway-2");
    let (whole, partial) = (deployment.start("query"), deployment.start("export MNLocationReport --partial"));
    let failure = whole.failure();
    assert!(failure.contains("gateway-2 are unreachable") && failure.contains("imported on"), "{failure}");
    assert!((1..stored.len()).contains(&partial.finish().len()));
}

#[test]
fn a_tenfold_burst_goes_from_push_to_pull_and_back_with_no_loss() {
    let deployment = Deployment::up("", &[("throng.toml", "link.lateness = '1s'\nhistory.max_pushed = '200KB'")]);
    let query = deployment.start_slow("query --follow --on-time --emit MNLocationReport");
    query.wait_for_note("caught up");
    let (phone, mut sent, mut seen) = (Phone::new(&deployment, "gateway-1"), 0, Vec::new());
    for tick in 0..45 {
        for _ in 0..if (15..35).contains(&tick) { 10 * USUAL } else { USUAL } {
            drop(wait(phone.0.send(report(&format!("n{sent}"), now() + 500))).unwrap());
            sent += 1;
        }
        // The consumer can take twice the usual rate.
        seen.extend((0..2 * USUAL).filter_map(|_| query.ready_event()));
        std::thread::sleep(Duration::from_millis(100));
    }
    wait(phone.0.flush());
    let stored = deployment.start("export MNLocationReport --on-time").finish();
    seen.extend((seen.len()..stored.len()).map(|_| query.event()));
    assert!(seen == stored && seen.len() > sent / 2, "{} of {sent}", seen.len());
    query.wait_for_note("pulled from the store");
    query.wait_for_note("events are pushed");
    eventually(|| (phone.send(report("after", now() + 500)) == Verdict::OnTime).then_some(()));
    assert_eq!(query.event()["event"]["id"], "after");
}

/// Reports in a tenth of a second.
const USUAL: usize = 30;
