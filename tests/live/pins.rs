//! Agents that are pinned to named nodes.

use serde_json::{Value, json};

use crate::deployment::{Deployment, each};
use crate::promise::{CROWD, SETTINGS, assert_equals_replay};

fn manifest(pins: &str) -> String {
    format!("{}\n[pins]\n{pins}", include_str!("../../config-repo/networks/clusters/network.toml"))
}

/// Whether the nodes are these, each with so many slices.
fn has(status: &Value, expected: &[(&str, u64)]) -> bool {
    let nodes = each(status, "nodes", "name").into_iter().zip(each(status, "nodes", "slices"));
    nodes.map(|(name, slices)| (name.as_str().unwrap(), slices.as_u64().unwrap())).eq(expected.iter().copied())
}

#[test]
fn a_pinned_agent_runs_only_on_its_nodes_and_all_wait_while_none_is_alive() {
    let manifest = manifest("ClusterList = ['vault-a', 'vault-b']");
    let deployment = Deployment::starting("--nodes 2", &[SETTINGS, ("networks/clusters/network.toml", &manifest)]);
    let pins = |alive: &[&str]| json!([{"streams": ["ClusterList"], "nodes": ["vault-a", "vault-b"], "alive": alive}]);
    deployment["up"].wait_for_note("waiting for a node named vault-a or vault-b");
    deployment.status_when(|status| has(status, &[("node-1", 0), ("node-2", 0)]) && status["pins"] == pins(&[]));

    // The pinned stage takes its thinner along, and the other two nodes share the first two stages.
    let first = deployment.start("node --name vault-b");
    assert!(deployment["up"].line().contains("ready"));
    let watch = deployment.watch("ClusterList");
    let sim = deployment.start(&format!("{CROWD} --duration 8s"));
    deployment.status_when(|status| {
        has(status, &[("node-1", 2), ("node-2", 2), ("vault-b", 2)])
            && status["pins"] == pins(&["vault-b"])
            && each(status, "gateways", "on_time")[0].as_u64() > Some(400)
    });

    drop(first);
    deployment.status_when(|status| status["pins"] == pins(&[]));
    let _second = deployment.start("node --name vault-a");
    deployment.status_when(|status| has(status, &[("node-1", 2), ("node-2", 2), ("vault-a", 2)]));
    sim.finish();
    assert_equals_replay(&deployment, &watch, "");
}

#[test]
fn up_is_ready_though_the_pins_leave_a_node_idle() {
    let manifest = manifest("MNsTooClose = ['node-2']\nMNCloseNeighbors = ['node-2']\nClusterList = ['node-2']");
    let deployment = Deployment::up("--nodes 2", &[("networks/clusters/network.toml", &manifest)]);
    deployment.status_when(|status| has(status, &[("node-1", 0), ("node-2", 4)]));
    deployment.await_status_line("pinned: ClusterList on node-2\n");
}
