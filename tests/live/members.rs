//! Members that die, freeze, join and leave.

use std::collections::BTreeSet;

use nix::sys::signal::Signal;
use serde_json::{Value, json};
use throng_store::{Database, Query};

use crate::deployment::{Deployment, each, eventually, member};
use crate::trial::{self, Trial, await_checkpoint};

#[test]
fn nodes_that_die_freeze_join_and_leave_change_nothing() {
    let mut deployment = trial::deployment("");
    deployment.add("balancer-1 gateway-1 node-1 node-2 node-3");
    let mut trial = Trial::begin(&deployment);
    deployment.kill("node-1");
    trial.flows();

    // Results flow only once it has been given up. Then it wakes, and still believes that it owns its slices.
    deployment["node-2"].signal(Signal::SIGSTOP);
    trial.flows();
    deployment["node-2"].signal(Signal::SIGCONT);
    deployment.add("node-4");
    deployment.await_serving("node-2");

    assert!(deployment.start("drain node-33").failure().contains("did you mean node-3?"));
    assert_eq!(deployment.start("drain node-3").output(), "node-3 has stopped\n");
    assert_handed_over(&mut deployment, "node-3");
    deployment["node-4"].signal(Signal::SIGTERM);
    assert_handed_over(&mut deployment, "node-4");
    assert!(deployment.start("drain node-2").failure().contains("the only node"));
    assert!(deployment.start("drain balancer-1").failure().contains("the only balancer"));
    trial.assert_exact(&deployment);
}

#[test]
fn data_flows_without_a_balancer_and_a_standby_or_a_restart_takes_over() {
    let mut deployment = trial::deployment("");
    deployment.add("balancer-1 gateway-1 node-1 node-2 node-3");
    deployment.add("balancer-2");
    let mut trial = Trial::begin(&deployment);
    deployment.status_when(|status| each(status, "balancers", "leads") == [true, false]);

    // The standby mends what the frozen leader cannot, and the leader wakes with an assignment that is stale.
    deployment["balancer-1"].signal(Signal::SIGSTOP);
    deployment.kill("node-1");
    trial.flows();
    deployment["balancer-1"].signal(Signal::SIGCONT);
    deployment.status_when(|status| each(status, "balancers", "leads") == [true, false]);

    deployment.kill("balancer-1");
    deployment.add("node-1");
    deployment.kill("balancer-2");
    deployment.status_when(|status| status["balancers"] == json!([]));
    trial.flows();
    assert!(deployment.start("drain node-2").failure().contains("no balancer"));
    deployment.kill("node-2");
    deployment.spawn("balancer-1");
    trial.assert_exact(&deployment);
}

#[test]
fn time_moves_on_without_a_dead_gateway_and_nothing_acknowledged_is_lost() {
    let mut deployment = trial::deployment("balancer.patience = '1s'");
    deployment.add("balancer-1 gateway-1 node-1 node-2");
    deployment.add("gateway-2");
    let mut trial = Trial::begin(&deployment);
    // It is the one that reads the reference table, too.
    deployment.kill("gateway-1");
    trial.flows();
    deployment.await_status_line("the gateway gateway-1 has been out since");
    let late = deployment.watch("LateEvent");
    deployment.add("gateway-1");
    // What it had acknowledged and not yet sent.
    while late.event()["event"]["type"] != "MNLocationReport" {}
    assert_eq!(deployment.status()["missing_gateways"], json!([]));

    deployment["gateway-2"].signal(Signal::SIGSTOP);
    trial.flows();
    deployment["gateway-2"].signal(Signal::SIGCONT);
    deployment.await_serving("gateway-2");
    trial.assert_exact(&deployment);
}

#[test]
fn gateways_that_are_told_to_stop_hand_their_clients_over() {
    let mut deployment = trial::deployment("");
    deployment.add("balancer-1 gateway-1 gateway-2 gateway-3 node-1");
    let mut trial = Trial::begin(&deployment);
    assert_eq!(deployment.start("drain gateway-1").output(), "gateway-1 has stopped\n");
    assert_handed_over(&mut deployment, "gateway-1");
    deployment["gateway-2"].signal(Signal::SIGTERM);
    assert_handed_over(&mut deployment, "gateway-2");
    trial.flows();
    deployment.status_when(|status| each(status, "gateways", "connections") == [40]);
    assert!(deployment.start("drain gateway-3").failure().contains("the only gateway"));
    trial.assert_exact(&deployment);
}

#[test]
fn up_resumes_with_fewer_gateways_and_despite_a_broken_edit() {
    let deployment = trial::deployment("");
    let mut up = deployment.start("up --gateways 2");
    assert!(up.line().contains("ready"));
    let trial = Trial::begin(&deployment);
    up.signal(Signal::SIGTERM);
    assert_eq!(up.code(), Some(0));
    deployment.write("networks/clusters/Broken.epl", "select nonsense");
    let up = deployment.start("up");
    assert!(up.line().contains("ready"));
    up.wait_for_note("gateway-2 was drained");
    deployment.await_status_line("the old rules run on");
    std::fs::remove_file(deployment.path("networks/clusters/Broken.epl")).unwrap();
    trial.assert_exact(&deployment);
}

#[test]
fn everything_is_killed_at_once_and_resumes() {
    kill_everything(trial::deployment(SINKS));
}

pub const SINKS: &str = "sinks.totals = { stream = 'Totals', file = 'data/results.db' }";

/// The deployment must have `SINKS`, and no members yet.
pub fn kill_everything(mut deployment: Deployment) -> Deployment {
    let all = "balancer-1 gateway-1 gateway-2 node-1 node-2 sink-1";
    deployment.add(all);
    let mut trial = Trial::begin(&deployment);
    await_checkpoint(&deployment);
    trial.flows();
    deployment.kill(all);
    // The sink comes last, when the results have gone on without it. The state is cut for other nodes than saved it.
    deployment.spawn("balancer-1 gateway-1 gateway-2 node-1 node-3 node-4");
    trial.flows();
    await_checkpoint(&deployment);
    deployment.spawn("sink-1");
    let results = trial.assert_exact(&deployment);

    let totals = results.iter().filter(|line| line["type"] == "Totals").map(|line| &line["event"]);
    let text = |total: &Value| format!("{} {}", total["id"].as_str().unwrap(), total["reports"]);
    let expected: BTreeSet<_> = totals.map(text).collect();
    let database = Database::Sqlite(deployment.path("data/results.db"));
    let stored = eventually(|| {
        let mut sheet = database.read(Query::Sql("select id || ' ' || reports from totals order by 1")).unwrap();
        let schema = sheet.infer("");
        Some(sheet.conform(&schema).unwrap().0).filter(|rows| rows.len() >= expected.len())
    });
    assert_eq!(json!(stored), expected.iter().map(|text| json!({"Row": [{"Text": text}]})).collect::<Value>());
    assert_eq!(each(&deployment.status(), "sinks", "gaps"), [0]);
    deployment
}

#[test]
fn input_beyond_capacity_slows_the_clients_and_shows_as_lag() {
    let mut deployment = trial::deployment("storage.max_backlog = '64kB'");
    deployment.add("balancer-1 gateway-1 node-1");
    let mut trial = Trial::starting(&deployment, "200ms");
    trial.flows();
    // No capacity at all is too little on any machine.
    deployment["node-1"].signal(Signal::SIGSTOP);
    let gateway_when = |holds: &dyn Fn(&Value) -> bool| {
        member(&deployment.status_when(|status| holds(member(status, "gateway-1"))), "gateway-1").clone()
    };
    let full = gateway_when(&|gateway| gateway["open"] == false && gateway["lag_ms"].as_i64() > Some(3_000));
    deployment.await_status_line("gateway-1 makes its clients wait");
    let later = gateway_when(&|gateway| gateway["lag_ms"].as_i64() > full["lag_ms"].as_i64().map(|lag| lag + 1_000));
    assert_eq!((&later["on_time"], &later["late"]), (&full["on_time"], &full["late"]));
    assert!(later["backlog_bytes"].as_u64() < Some(128_000), "{later}");
    deployment["node-1"].signal(Signal::SIGCONT);
    trial.assert_exact(&deployment);
}

/// It ends by itself, in good time, and nothing waits for it.
#[track_caller]
fn assert_handed_over(deployment: &mut Deployment, name: &str) {
    let mut leaver = deployment.remove(name);
    assert_eq!(leaver.code(), Some(0));
    let notes = leaver.notes();
    assert!(!notes.iter().any(|note| note.contains("before its work was handed over")), "{notes:?}");
    let status = deployment.status_when(|status| member(status, name).is_null());
    let awaited = status["missing_gateways"].as_array().unwrap().iter().find(|gateway| gateway["sealed_at"].is_null());
    assert_eq!(awaited, None);
}
