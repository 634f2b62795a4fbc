//! Rules that change while they run.

use serde_json::{Value, json};
use throng_client::{LocationReport, Timestamp, Verdict};
use throng_model::time::now;

use crate::deployment::{Deployment, Process, member};
use crate::phone::Phone;
use crate::trial::{self, Trial, replay};

/// An alert for a node's first report inside a fence since one outside, or ever.
const ENTERED: &str = "insert into Entered select id from MNLocationReport#groupwin(id)#length(2)
    where lat > 10 and coalesce(prev(1, lat), 0) <= 10";

/// An alert for a node's second report above a speed within ten minutes.
fn speeding(limit: u32) -> String {
    format!(
        "insert into Speeding select id, {limit} as top from MNLocationReport(speed > {limit})#time(10 min)
        group by id having count(*) = 2"
    )
}

#[test]
fn edits_and_restarts_repeat_no_alert_and_miss_none() {
    let mut deployment = Deployment::new(&[
        ("throng.toml", "networks = ['alerts']"),
        ("networks/alerts/Entered.epl", ENTERED),
        ("networks/alerts/Speeding.epl", &speeding(50)),
        ("networks/alerts/Heard.epl", "insert into Heard select id from MNLocationReport(heading = 1)"),
    ]);
    let all = "balancer-1 gateway-1 node-1 node-2";
    deployment.add(all);
    let watch = deployment.watch("Entered Speeding Heard");
    // The alerts that some reports raise. A last report marks their end.
    let alerts = |deployment: &Deployment, reports: &[(&str, f64, f64)]| {
        let (phone, start) = (Phone::new(deployment, "gateway-1"), now());
        let report =
            |id, place: usize, lat| LocationReport::new(id, Timestamp::from_millis(start + place as i64), lat, 5.0);
        for (place, &(id, lat, speed)) in reports.iter().enumerate() {
            assert_eq!(phone.send(report(id, place, lat).speed(speed)), Verdict::OnTime);
        }
        assert_eq!(phone.send(report("end", reports.len(), 1.0).heading(1.0)), Verdict::OnTime);
        let events = std::iter::repeat_with(|| watch.event()).take_while(|line| line["type"] != "Heard");
        events.map(|line| json!([line["type"], line["event"]])).collect::<Value>()
    };
    let edit = |deployment: &Deployment, name: &str, text: &str| {
        let before = deployment.status_when(|status| status["rules"].is_object())["rules"]["version"].clone();
        deployment.write(name, text);
        deployment.status_when(|status| status["rules"]["previous"] == before && status["rules"]["version"] != before);
    };
    let first = [("parked", 11.0, 0.0), ("a", 1.0, 90.0), ("a", 1.0, 90.0), ("b", 1.0, 90.0), ("c", 1.0, 45.0)];
    let expected = json!([["Entered", {"id": "parked"}], ["Speeding", {"id": "a", "top": 50}]]);
    assert_eq!(alerts(&deployment, &first), expected);

    // The changed agent warms up from the log, and so counts a report that the old one ignored.
    edit(&deployment, "networks/alerts/Speeding.epl", &speeding(40));
    let second = [("parked", 11.0, 0.0), ("a", 1.0, 90.0), ("b", 1.0, 90.0), ("c", 1.0, 45.0), ("d", 1.0, 45.0)];
    let expected = json!([["Speeding", {"id": "b", "top": 40}], ["Speeding", {"id": "c", "top": 40}]]);
    assert_eq!(alerts(&deployment, &second), expected);

    deployment.write("networks/alerts/Speeding.epl", &speeding(30).replace("speed >", "sped >"));
    let status = deployment.status_when(|status| member(status, "balancer-1")["refused_edit"].is_string());
    let why = member(&status, "balancer-1")["refused_edit"].as_str().unwrap();
    assert!(why.contains("Speeding.epl:1") && why.contains("sped"), "{why}");
    deployment.await_status_line("the old rules run on");
    assert_eq!(alerts(&deployment, &[("d", 1.0, 45.0)]), json!([["Speeding", {"id": "d", "top": 40}]]));

    edit(&deployment, "networks/alerts/network.toml", "off = ['Speeding']");
    deployment.status_when(|status| member(status, "balancer-1")["refused_edit"].is_null());
    deployment.kill(all);
    deployment.add(all);
    let last = [("parked", 11.0, 0.0), ("e", 1.0, 90.0), ("e", 11.0, 90.0)];
    assert_eq!(alerts(&deployment, &last), json!([["Entered", {"id": "e"}]]));
}

#[test]
fn deploy_and_rollback_switch_at_one_time_and_unchanged_agents_keep_their_state() {
    let busy = |seconds: u32| {
        format!(
            "insert into Busy select id, {seconds} as span, count(*) as reports from MNLocationReport#time({seconds} sec) group by id"
        )
    };
    let mut deployment = trial::deployment("balancer.follow_edits = false");
    deployment.write("networks/clusters/Busy.epl", &busy(3));
    deployment.add("balancer-1 gateway-1 gateway-2 node-1");
    let watch = deployment.watch("Busy");
    let mut trial = Trial::begin(&deployment);
    let rules = |deployment: &Deployment| deployment.status()["rules"].take();
    let first = rules(&deployment);
    assert!(deployment.start("rollback").failure().contains("no earlier version"));

    deployment.write("networks/clusters/Busy.epl", "insert into Busy select nonsense from MNLocationReport");
    let why = deployment.start("deploy").failure();
    assert!(why.contains("Busy.epl:1") && why.contains("nonsense"), "{why}");
    deployment.write("networks/clusters/Busy.epl", &busy(6));
    assert_eq!(rules(&deployment), first);
    let said = deployment.start("deploy").output();
    let second = rules(&deployment);
    assert!(said.contains(second["version"].as_str().unwrap()), "{said}");
    assert_eq!(second["previous"], first["version"]);

    // A node runs the deployment's version, whatever its own folder holds.
    deployment.write("networks/clusters/Busy.epl", &busy(9));
    deployment.add("node-2");
    trial.flows();
    deployment.start("rollback").finish();
    let third = rules(&deployment);
    assert_eq!(third["version"], first["version"]);
    trial.assert_exact(&deployment);

    // Each version gives, in its time, what it would have given had it always run.
    let stored = deployment.start("export MNLocationReport --on-time").finish();
    let [second, third] = [second, third].map(|rules| rules["since"].as_i64().unwrap());
    for (seconds, era) in [(3, [0, second]), (6, [second, third]), (3, [third, i64::MAX])] {
        deployment.write("networks/clusters/Busy.epl", &busy(seconds));
        let replayed = replay(&deployment, "--emit Busy");
        // A switch comes after the expiries of its time, and before its reports, each of which gives one line.
        let [from, to] = era.map(|since| {
            let reports = stored.iter().filter(|report| report["at"] == since).count();
            replayed.partition_point(|line| line["at"].as_i64() <= Some(since)) - reports
        });
        let expected = &replayed[from..to];
        assert!(!expected.is_empty());
        expected.iter().for_each(|expected| assert_eq!(&watch.event(), expected));
    }
}

#[test]
fn a_node_with_other_files_runs_the_rules_of_the_deployment_once_it_shares_the_store() {
    let bus = format!("bus = {{ domain = 99, deployment = 'test{}' }}", std::process::id());
    let (mut deployment, other) = (trial::deployment(&bus), tempfile::tempdir().unwrap());
    deployment.add("balancer-1 gateway-1 node-1");
    let trial = Trial::begin(&deployment);
    let start = |settings: &str| {
        let settings = format!("{bus}\nparameters.clusters.D = 70\n{settings}");
        std::fs::write(other.path().join("throng.toml"), settings).unwrap();
        Process::start(other.path(), "node --name stranger")
    };
    let stranger = start("");
    let status = deployment.status_when(|status| member(status, "stranger")["fault"].is_string());
    let fault = member(&status, "stranger")["fault"].as_str().unwrap();
    assert!(fault.contains("storage.checkpoints"), "{fault}");
    assert!(Process::start(other.path(), "watch ClusterList").failure().contains("storage.checkpoints"));
    drop(stranger);

    let _stranger = start(&format!("storage.checkpoints = '{}'", deployment.path("data/checkpoints").display()));
    deployment.status_when(|status| member(status, "stranger")["slices"].as_u64() > Some(0));
    trial.assert_exact(&deployment);
}
