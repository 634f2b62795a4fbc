//! Messages to mobile nodes.

use nix::sys::signal::Signal;
use serde_json::{Value, json};
use throng_client::{Client, Event, Interests, LocationReport, Timestamp, Verdict};
use throng_model::time::now;

use crate::deployment::{Deployment, each, eventually, member};
use crate::phone::{Phone, gateway, wait};
use crate::trial::await_checkpoint;

const SETTINGS: &str = "networks = ['calls']
    link.lateness = '500ms'
    storage.checkpoint_every = '2s'
    downlink = { streams = ['Crossed'], own_streams = ['Fast'] }";

const RULES: &str = "
    insert into Crossed select id from MNLocationReport(lat > 10);
    insert into Fast select id, speed from MNLocationReport(speed > 50);
    insert into Secret select id from MNLocationReport;
    insert into MNJoined select id, 'north' as group_name from MNLocationReport(lat > 10);
    insert into MNLeft select id, 'north' as group_name from MNLocationReport(lat <= 10);
    insert into MNMessage select id as to_node, 'slow' as body from Fast;";

const ALL: &str = "balancer-1 gateway-1 gateway-2 node-1";

fn deployment() -> Deployment {
    let mut deployment = Deployment::new(&[("throng.toml", SETTINGS), ("networks/calls/Calls.epl", RULES)]);
    deployment.add(ALL);
    deployment
}

/// Each outcome's type, and its node or number of recipients.
fn send(deployment: &Deployment, arguments: &str) -> Vec<Value> {
    let brief = |line: &Value| json!([line["type"], line["event"].get("id").unwrap_or(&line["event"]["recipients"])]);
    deployment.start(&format!("send {arguments}")).finish().iter().map(brief).collect()
}

#[test]
fn a_message_reaches_a_node_a_group_an_area_or_all_and_a_node_hears_the_streams_that_are_offered() {
    let deployment = deployment();
    let status = deployment.status();
    let phone =
        |id, at, interests| Phone::connect(Client::builder(id).gateway(gateway(member(&status, at))).listen(interests));
    let a = phone("a", "gateway-1", Interests::new().group("crew").stream("Fast").stream("Secret"));
    let b = phone("b", "gateway-2", Interests::new().stream("Crossed").stream("Fast"));
    assert_eq!(wait(a.0.granted()), Interests::new().group("crew").stream("Fast"));
    assert_eq!(wait(b.0.granted()).streams(), ["Crossed", "Fast"]);
    let report = |phone: &Phone, lat, speed| {
        let report = LocationReport::new(phone.0.id(), Timestamp::from_millis(now() + 1), lat, 5.0).speed(speed);
        assert_eq!(phone.send(report), Verdict::OnTime);
    };
    let tell = |arguments: &str| send(&deployment, &format!("{arguments} --wait 0s"))[0][1].clone();
    report(&a, 11.0, 0.0);
    report(&b, 1.0, 0.0);
    assert_eq!([tell("--group crew crew"), tell("--group north north1"), tell("--near 1,5,1km near")], [1, 1, 1]);
    report(&a, 2.0, 90.0);
    assert_eq!(tell("--group nobody none"), 0);
    report(&b, 11.0, 0.0);
    assert_eq!([tell("--group north north2"), tell("--node b own"), tell("--all end")], [1, 1, 2]);
    assert_eq!(a.hear_until("end"), "crew north1 Fast slow");
    assert_eq!(b.hear_until("end"), "Crossed near Crossed north2 own");

    let forged = Event::new("MNMessage", Timestamp::from_millis(now())).field("to_all", true);
    assert!(matches!(a.send(forged), Verdict::Refused { .. }));
    assert!(deployment.start("send --area POLYGON hi").failure().contains("its area cannot be read"));
    let sending = deployment.start("send --node a --wait 60s last");
    assert_eq!(a.hear_until("last"), "");
    assert_eq!(each(&json!({"lines": sending.finish()}), "lines", "type"), ["MNAddressed", "MNDelivered"]);
}

#[test]
fn mail_waits_through_crashes_for_a_node_that_returns_elsewhere_unless_it_expires() {
    let mut deployment = deployment();
    let (outcomes, folder) = (deployment.watch("MNDelivered MNExpired"), tempfile::tempdir().unwrap());
    let phone = |deployment: &Deployment, at| {
        Phone::connect(Client::builder("a").folder(folder.path()).gateway(gateway(member(&deployment.status(), at))))
    };
    let outcome = || {
        let line = outcomes.event();
        format!("{} {}", line["type"].as_str().unwrap(), line["event"]["name"].as_str().unwrap())
    };
    let tell =
        |deployment: &Deployment, name: &str| send(deployment, &format!("--node a --wait 0s --name {name} {name}"));
    assert_eq!(tell(&deployment, "first"), [json!(["MNAddressed", 1])]);
    let a = phone(&deployment, "gateway-1");
    assert_eq!((a.hear_until("first"), outcome()), ("".into(), "MNDelivered first".into()));
    wait(a.0.close());

    tell(&deployment, "stored");
    await_checkpoint(&deployment);
    assert!(
        deployment
            .start("send --node a --name brief --expires-in 1s --wait 60s x")
            .failure()
            .contains("expired for 1 node")
    );
    tell(&deployment, "logged");
    deployment.kill(ALL);
    deployment.add(ALL);
    tell(&deployment, "end");
    let a = phone(&deployment, "gateway-2");
    assert_eq!(a.hear_until("end"), "stored logged");

    // Its receipt dies with the courier, and it expires before there is another.
    send(&deployment, "--node a --wait 0s --name taken --expires-in 6s taken");
    let expired = now() + 9_000;
    deployment["balancer-1"].signal(Signal::SIGSTOP);
    assert_eq!(a.hear_until("taken"), "");
    wait(a.0.close());
    eventually(|| (now() > expired).then_some(()));
    deployment.kill("balancer-1");
    deployment.add("balancer-2");
    tell(&deployment, "again");
    let a = phone(&deployment, "gateway-1");
    assert_eq!(a.hear_until("again"), "");
    let expected = [
        "MNExpired brief",
        "MNDelivered stored",
        "MNDelivered logged",
        "MNDelivered end",
        "MNDelivered taken",
        "MNDelivered again",
    ];
    assert_eq!(expected.map(|_| outcome()), expected);
    deployment
        .status_when(|status| each(status, "couriers", "waiting") == [0] && each(status, "couriers", "gaps") == [0]);
}
