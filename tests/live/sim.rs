//! `throng sim` against a deployment that asks for tokens.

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
