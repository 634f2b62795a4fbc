//! Stored events on several hosts, and queries that go on live.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::Duration;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::Value;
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
    let deployment = Deployment::up("", &[("throng.toml", "link.lateness = '1s'\nhistory.max_pushed = '400KB'")]);
    let mut query = Command::new(THRONG);
    query.current_dir(deployment.path(".")).args("query --follow --on-time --emit MNLocationReport".split(' '));
    let mut query = query.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut notes = BufReader::new(query.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(notes.any(|note| note.contains("caught up")));

    // The consumer takes at most four times the usual rate.
    let lines = BufReader::new(query.stdout.take().unwrap()).lines().map(Result::unwrap);
    let consumer = std::thread::spawn(move || {
        let events = lines.map(|line| serde_json::from_str::<Value>(&line).unwrap()).enumerate();
        let pace = |(count, _): &(usize, Value)| {
            std::thread::sleep(if count % (4 * USUAL) == 0 { TICK } else { Duration::ZERO })
        };
        Vec::from_iter(events.inspect(pace).map(|(_, event)| event).take_while(|event| event["event"]["id"] != "end"))
    });
    let (phone, mut sent) = (Phone::new(&deployment, "gateway-1"), 0);
    for tick in 0..50 {
        for _ in 0..if (10..40).contains(&tick) { 10 * USUAL } else { USUAL } {
            drop(wait(phone.0.send(report(&format!("n{sent}"), now() + 1_000))).unwrap());
            sent += 1;
        }
        std::thread::sleep(TICK);
    }
    wait(phone.0.flush());
    assert!(notes.next().unwrap().contains("pulled from the store") && notes.next().unwrap().contains("pushed"));
    eventually(|| (phone.send(report("end", now() + 1_001)) == Verdict::OnTime).then_some(()));
    let (seen, mut stored) = (consumer.join().unwrap(), deployment.start("export MNLocationReport --on-time").finish());
    stored.retain(|event| event["event"]["id"] != "end");
    assert!(seen == stored && seen.len() > sent / 2, "{} of {} of {sent}", seen.len(), stored.len());
    assert!(query.wait().unwrap().success(), "it ends with its reader");
}

/// Reports in each tick.
const USUAL: usize = 30;
const TICK: Duration = Duration::from_millis(100);
