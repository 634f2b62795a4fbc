//! `throng sim` against a deployment.

use serde_json::Value;
use throng_model::time::now;

use crate::deployment::{Deployment, member};

const FCD: &str = r#"<fcd-export><timestep time="0"><vehicle id="n0" x="13.4" y="52.5"/></timestep></fcd-export>"#;

#[test]
fn simulated_nodes_get_tokens_from_the_key_or_from_a_file() {
    let deployment = Deployment::up("", &[("throng.toml", "[link]\nauth = \"tokens\""), ("fcd.xml", FCD)]);
    let crowd = "sim waypoint --nodes 3 --period 100ms --duration 200ms --noise 5m";
    assert_eq!(deployment.start(crowd).finish()[0]["acked"], 6);
    assert_eq!(deployment.start("token list").output(), "");

    deployment.write("tokens", &deployment.start("token issue n0").output());
    let status = deployment.status();
    let [address, pin] = ["address", "fingerprint"].map(|field| member(&status, "gateway-1")[field].as_str().unwrap());
    let replay = format!("sim replay --input fcd.xml --gateway {address} --fingerprint {pin}");
    assert!(deployment.start(&replay).failure().contains("needs a token"));
    let summary = &deployment.start(&format!("{replay} --tokens tokens")).finish()[0];
    assert!(summary["acked"] == 1 && summary["refused"] == 0 && summary["ack_ms"]["p99"].is_f64(), "{summary}");
    let refusal = deployment.start(&format!("{crowd} --tokens tokens")).failure();
    assert!(refusal.contains("tokens has no token for the node \"n1\""), "{refusal}");
}

#[test]
fn a_scenario_is_sent_with_its_own_times() {
    let deployment = Deployment::up("", &[("throng.toml", "[link]\nlateness = '2h'")]);
    let scenario = format!("sim scenario convoy --loss 0.9 --start {}", now() - 3_600_000);
    deployment.start(&format!("{scenario} --write files")).finish();
    let summary = deployment.start(&format!("{scenario} --record sent.csv")).finish().remove(0);
    let reports = |file| {
        let mut lines = deployment.start(&format!("run --input {file} --emit MNLocationReport")).finish();
        lines.sort_by_cached_key(Value::to_string);
        lines
    };
    let written = reports("files/input.jsonl");
    assert!(written.len() > 100 && summary["on_time"] == written.len() && reports("sent.csv") == written, "{summary}");
}
