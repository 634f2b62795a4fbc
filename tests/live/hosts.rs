//! Members on hosts of their own, with a bad network or a wrong clock.

use std::process::Command;
use std::rc::Rc;

use crate::deployment::{THRONG, member};
use crate::network::Network;
use crate::trial::{self, Trial};

#[test]
#[ignore = "makes network namespaces: run .ci/faults"]
fn packet_loss_and_a_node_that_is_cut_off_change_nothing() {
    let network = Rc::new(Network::new(3));
    let hosts = network.clone();
    let mut deployment = trial::deployment("").launched_by(move |name| {
        let host = ["node-2", "node-3"].iter().position(|node| *node == name).map_or(1, |place| place as u8 + 2);
        let mut command = hosts.command(host);
        command.arg(THRONG).env("THRONG_BUS_INTERFACE", format!("10.77.0.{host}"));
        command
    });
    network.drop_on_arrival("iifname eth0 numgen random mod 100 < 5");
    deployment.add("balancer-1 gateway-1 gateway-2 node-1 node-2 node-3");
    let mut trial = Trial::begin(&deployment);

    // It can still write to the checkpoint store.
    network.set_link(3, "down");
    trial.flows();
    assert!(member(&deployment.status(), "node-3").is_null());
    network.set_link(3, "up");
    deployment.await_serving("node-3");
    trial.assert_exact(&deployment);
    assert!(!network.run(2, "nft list ruleset").contains("counter packets 0 "));
}

#[test]
#[ignore = "needs libfaketime: run .ci/faults"]
fn gateways_with_clocks_30_s_off_are_reported_and_change_nothing() {
    let library = std::env::var("THRONG_TEST_FAKETIME").expect("`.ci/faults` finds libfaketime");
    let mut deployment = trial::deployment("").launched_by(move |name| {
        let mut command = Command::new(THRONG);
        if let Some((_, offset)) = [("gateway-2", "+30"), ("gateway-3", "-30")].iter().find(|(own, _)| *own == name) {
            command.env("LD_PRELOAD", &library).env("FAKETIME", offset).env("FAKETIME_DONT_FAKE_MONOTONIC", "1");
        }
        command
    });
    deployment.add("balancer-1 gateway-1 gateway-2 gateway-3 node-1 node-2");
    let trial = Trial::starting(&deployment, "1s");
    deployment["balancer-1"].wait_for_note("the clock of the gateway");
    deployment.await_status_line("the clock of gateway-2 is 30 s ahead");
    deployment.await_status_line("the clock of gateway-3 is 30 s behind");
    deployment.status_when(|status| {
        let skew = |name| (member(status, name)["skew_ms"].as_f64().unwrap_or(f64::NAN) / 1e4).round();
        // To the gateway that is ahead, every report is late.
        ["gateway-1", "gateway-2", "gateway-3"].map(skew) == [0.0, 3.0, -3.0]
            && member(status, "gateway-2")["late"].as_u64() > Some(100)
    });

    // Results wait for the slowest clock, and so the crowd stops first.
    let mut outcome = trial.stop();
    deployment.kill("node-1");
    outcome.assert_nothing_lost(&deployment);
    outcome.assert_equals_replay(&deployment);
    assert_eq!(outcome.watch.notes(), [""; 0]);
}
