//! The routes that every role has, and logs in JSON.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use nix::sys::signal::Signal;
use serde_json::Value;

use crate::deployment::{Deployment, eventually, signal};

#[test]
fn every_role_tells_of_its_health_and_its_counts_and_logs_json() {
    let sink = "version = 1\n[sinks.kept]\nstream = \"MNLocationReport\"\nfile = \"kept.db\"\n";
    let deployment = Deployment::up("--log-format json", &[("throng.toml", sink)]);
    let sent = deployment.start("sim attractor --nodes 5 --period 200ms --duration 1s").finish().pop().unwrap();
    let (status, acked) = (deployment.status(), sent["acked"].as_f64().unwrap());
    let url = |name: &str| status["monitors"][name].as_str().expect(name);
    for name in status["monitors"].as_object().unwrap().keys() {
        assert_eq!(get(url(name), "/healthz"), (200, "alive\n".into()));
        eventually(|| (get(url(name), "/readyz") == (200, "ready\n".into())).then_some(()));
        let readings = metrics(url(name));
        assert_eq!(readings[&format!("throng_ready{{member=\"{name}\"}}")], 1.0);
        assert!(readings[&format!("throng_bus_sent_bytes_total{{member=\"{name}\"}}")] > 0.0);
        assert!(sum(url(name), "process_cpu_seconds_total") > 0.0);
    }
    eventually(|| (sum(url("gateway-1"), "throng_gateway_events_total") == acked).then_some(()));
    eventually(|| (sum(url("node-1"), "throng_node_handled_messages_total") > 0.0).then_some(()));
    eventually(|| (sum(url("sink-1"), "throng_sink_events_total") > 0.0).then_some(()));
    assert_eq!(metrics(url("balancer-1"))["throng_courier_gaps_total{member=\"balancer-1-courier\"}"], 0.0);
    for role in ["gateways", "balancers", "sinks"] {
        let told = std::fs::read_to_string(format!("/proc/{}/status", status[role][0]["pid"])).unwrap();
        assert!(told.contains("THP_enabled:\t0"), "huge pages would keep the memory that {role} free");
    }

    signal(&status["sinks"][0]["pid"], Signal::SIGKILL).unwrap();
    let mut lines = Vec::<Value>::new();
    eventually(|| {
        lines.extend(deployment["up"].notes().iter().map(|line| serde_json::from_str::<Value>(line).expect(line)));
        lines.iter().any(|line| line["message"].as_str().unwrap().starts_with("sink-1 ended")).then_some(())
    });
    assert!(lines.iter().all(|line| line["time"].is_string() && line["level"].is_string()), "{lines:?}");
    assert!(lines.iter().any(|line| line["member"] == "node-1" && line["monitor"] == url("node-1")), "{lines:?}");
}

#[test]
fn a_role_that_is_alone_is_alive_but_not_ready_and_takes_no_port_that_is_in_use() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap();
    let settings = format!("version = 1\n[monitoring]\nlisten = \"{address}\"\n");
    let deployment = Deployment::new(&[("throng.toml", &settings)]);
    let refusal = deployment.start(&format!("node --monitor {address} --log-format json")).failure();
    let refusal: Value = serde_json::from_str(&refusal).unwrap();
    assert_eq!(refusal["level"], "error");
    assert!(refusal["message"].as_str().unwrap().starts_with(&format!("--monitor: cannot listen on {address}")));

    let node = deployment.start("node --log-format json");
    let started: Value = serde_json::from_str(&eventually(|| node.notes().into_iter().next())).unwrap();
    let url = started["monitor"].as_str().unwrap();
    assert_eq!(get(url, "/healthz").0, 200);
    assert_eq!(get(url, "/readyz"), (503, "it waits for the other roles\n".into()));
}

fn get(url: &str, path: &str) -> (u16, String) {
    let (mut stream, mut answer) = (TcpStream::connect(url.strip_prefix("http://").unwrap()).unwrap(), String::new());
    stream.write_all(format!("GET {path} HTTP/1.0\r\nhost: localhost\r\n\r\n").as_bytes()).unwrap();
    stream.read_to_string(&mut answer).unwrap();
    (answer.split(' ').nth(1).unwrap().parse().unwrap(), answer.split_once("\r\n\r\n").unwrap().1.into())
}

/// Each must be in the manual.
fn metrics(url: &str) -> BTreeMap<String, f64> {
    let (_, text) = get(url, "/metrics");
    let readings = text.lines().filter(|line| !line.starts_with('#')).map(|line| line.rsplit_once(' ').unwrap());
    let readings: BTreeMap<_, _> = readings.map(|(name, value)| (name.to_owned(), value.parse().unwrap())).collect();
    for name in readings.keys().filter_map(|name| name.split('{').next()) {
        assert!(MANUAL.contains(&format!("`{name}`")), "docs/monitoring.md lacks {name}");
    }
    readings
}

fn sum(url: &str, family: &str) -> f64 {
    metrics(url).iter().filter(|(name, _)| name.starts_with(family)).map(|(_, value)| value).sum()
}

const MANUAL: &str = include_str!("../../docs/monitoring.md");
