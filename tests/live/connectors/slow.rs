//! A deployment whose time is held far back by a source.

use axum::response::IntoResponse;
use nix::sys::signal::Signal;
use serde_json::json;
use throng_client::{Client, Interests, LocationReport, Timestamp, Verdict};
use throng_model::time::now;

use super::web::Web;
use super::{entry_when, kill, subjects};
use crate::deployment::{Deployment, each, eventually, member, signal};
use crate::phone::{Phone, gateway};
use crate::trial::await_checkpoint;

const SETTINGS: &str = "networks = ['seen']
    balancer.patience = '90s'
    link.lateness = '1s'
    storage.checkpoint_every = '1s'
    downlink = { streams = ['Seen'], event_expiry = '5s' }";

fn rule(version: u32) -> String {
    format!(
        "insert into Seen select r.id as id, {version} as version, l.top as top from MNLocationReport as r, limits as l"
    )
}

#[test]
fn all_goes_on_behind_a_slow_source_and_it_can_be_removed_without_a_flaw() {
    let web = Web::start(0, |_| {
        json!({"all": [{"n": "bus", "ts": now() - 4_000, "lat": 1, "lon": 2}]}).to_string().into_response()
    });
    let source = "format = 'json'\nitems = 'all'\nfields.id = 'n'\nevery = '1s'\nlateness = '12s'";
    let settings = format!("{SETTINGS}\n[sources.buses]\nurl = '{}'\n{source}", web.url);
    let files =
        [("throng.toml", settings.as_str()), ("networks/seen/Seen.epl", &rule(1)), ("tables/limits.csv", "top\n7")];
    let mut deployment = Deployment::up("--nodes 2", &files);
    let (watch, status) = (deployment.watch("Seen"), deployment.status());
    let builder = Client::builder("phone").gateway(gateway(member(&status, "gateway-1")));
    let phone = Phone::connect(builder.listen(Interests::new().stream("Seen")));
    let sent = now();
    assert_eq!(phone.send(LocationReport::new("phone", Timestamp::from_millis(sent), 3.0, 4.0)), Verdict::OnTime);

    // It begins where the results stand, and so gets what was sent before it started.
    let input = deployment.watch("MNLocationReport");
    let sending = deployment.start("send --node phone --wait 0s hello");
    signal(&member(&status, "node-1")["pid"], Signal::SIGKILL).unwrap();
    kill(&deployment, "sources", "buses", || {});
    let until_then = std::iter::repeat_with(|| input.event()).take_while(|line| line["at"].as_i64() <= Some(sent));
    assert!(subjects(&Vec::from_iter(until_then)).contains(&"phone".into()));
    assert!(phone.hear_until("hello").contains("Seen"));

    deployment.write("networks/seen/Seen.epl", &rule(2));
    let mut seen = Vec::new();
    eventually(|| {
        seen.push(watch.event());
        seen.last().filter(|line| line["event"]["version"] == 2).map(drop)
    });
    let times = |lines: &[serde_json::Value]| Vec::from_iter(lines.iter().map(|line| line["at"].as_i64().unwrap()));
    let mut logged = times(&deployment.start("export --on-time MNLocationReport").finish());
    logged.retain(|at| (times(&seen)[0]..=times(&seen)[seen.len() - 1]).contains(at));
    assert_eq!(times(&seen), logged);
    assert!(subjects(&seen).contains(&"phone".into()) && seen.iter().all(|line| line["event"]["top"] == 7));
    assert_eq!(sending.finish()[0]["event"]["recipients"], 1);
    entry_when(&deployment, "sources", "buses", |source| source["late"] == 0 && source["lag_ms"].is_i64());
    deployment.status_when(|status| member(status, "gateway-1")["lag_ms"] == 0);

    let mut up = deployment.remove("up");
    up.signal(Signal::SIGINT);
    assert_eq!(up.code(), Some(0));
    deployment.write("throng.toml", SETTINGS);
    let up = deployment.start("up");
    up.wait_for_note("source-buses was drained");
    let status = deployment.status();
    assert!(each(&status, "flaws", "text").is_empty() && each(&status, "sources", "name").is_empty(), "{status:#}");
}

#[test]
fn a_source_that_is_added_takes_a_restart_which_is_ready_at_once_and_tells_of_the_pause() {
    let mut deployment = Deployment::up("", &[]);
    let web = Web::start(0, |_| "[]".into_response());
    let source = format!("sources.buses = {{ url = '{}', format = 'json', lateness = '1h' }}", web.url);
    let mut up = deployment.remove("up");
    await_checkpoint(&deployment);
    deployment.write("throng.toml", &source);
    up.wait_for_note("[sources] has changed");
    up.signal(Signal::SIGINT);
    assert_eq!(up.code(), Some(0));

    let up = deployment.start("up");
    assert!(up.line().contains("ready"));
    deployment.await_status_line("as the source buses has just joined");
    deployment.start("watch ClusterList").wait_for_note("for a source that has just joined");
    deployment.start("drain source-buses").finish();
    deployment.watch("ClusterList");
}
