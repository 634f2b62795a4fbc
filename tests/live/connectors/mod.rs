//! Sources and sinks, against real servers on loopback. `.ci/connectors` runs the ignored tests.

mod brokers;
mod web;

mod feeds;
mod kafka;
mod mqtt;
mod sinks;
mod slow;

use std::collections::BTreeSet;
use std::net::TcpListener;

use nix::sys::signal::Signal;
use serde_json::{Value, json};
use throng_client::{LocationReport, Timestamp, Verdict};
use throng_model::time::now;

use crate::deployment::{Deployment, signal};
use crate::phone::Phone;

const RULES: (&str, &str) = ("networks/seen/Seen.epl", "insert into Seen select id, lat from MNLocationReport");

/// On a slow machine, a source that is killed must not be sealed.
const PATIENT: &str = "networks = ['seen']\nbalancer.patience = '90s'";

/// A port that is free now.
fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

fn report(id: &str) -> String {
    json!({"id": id, "ts": now(), "lat": 10.5, "lon": 20.5}).to_string()
}

/// The entry of a source or a sink in `status`, once this holds for it.
#[track_caller]
fn entry_when(deployment: &Deployment, kind: &str, name: &str, holds: impl Fn(&Value) -> bool) -> Value {
    let find = |status: &Value| {
        status[kind].as_array().unwrap().iter().find(|entry| entry["name"] == name && holds(entry)).cloned()
    };
    find(&deployment.status_when(|status| find(status).is_some())).unwrap()
}

fn says(text: &Value, part: &str) -> bool {
    text.as_str().is_some_and(|text| text.contains(part))
}

/// Returns once `up` has started another.
#[track_caller]
fn kill(deployment: &Deployment, kind: &str, name: &str, meanwhile: impl FnOnce()) {
    let pid = entry_when(deployment, kind, name, |_| true)["pid"].take();
    signal(&pid, Signal::SIGSTOP).unwrap();
    meanwhile();
    signal(&pid, Signal::SIGKILL).unwrap();
    entry_when(deployment, kind, name, |entry| entry["pid"] != pid);
}

/// While the broker is down: kills the sink once an event waits for it, and gives the id of one that has come by the link.
fn kill_waiting_sink(deployment: &Deployment) -> String {
    let phone = Phone::new(deployment, "gateway-1");
    let report = LocationReport::new("phone", Timestamp::from_millis(now() + 3_000), 1.0, 2.0);
    assert_eq!(phone.send(report), Verdict::OnTime);
    entry_when(deployment, "sinks", "seen", |sink| sink["waiting"].as_u64() > Some(0) && !sink["fault"].is_null());
    kill(deployment, "sinks", "seen", || {});
    "phone".into()
}

/// The field `id` of each event, sorted.
fn subjects(lines: &[Value]) -> Vec<String> {
    let mut ids = Vec::from_iter(lines.iter().map(|line| line["event"]["id"].as_str().unwrap().to_owned()));
    ids.sort();
    ids
}

/// As a receiver drops repeats.
fn once_each(lines: Vec<Value>) -> Vec<Value> {
    let mut seen = BTreeSet::new();
    lines.into_iter().filter(|line| seen.insert(line["id"].as_str().unwrap().to_owned())).collect()
}

fn exported(deployment: &Deployment) -> Vec<Value> {
    deployment.start("export MNLocationReport").finish()
}
