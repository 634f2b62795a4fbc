//! Which gateway a client is at.

use std::collections::BTreeMap;

use serde_json::Value;
use throng_client::{Client, LocationReport, Socket, Timestamp};
use throng_model::time::now;

use crate::deployment::{Deployment, THRONG, each, eventually, member};
use crate::phone::{Phone, gateway, wait};

#[test]
fn clients_spread_to_a_new_gateway_prefer_their_region_and_leave_a_drained_one_and_rules_hear_of_each_move() {
    let settings = "link = { lateness = '500ms', move_rate = 20 }\nbalancer.patience = '1s'";
    let mut deployment = Deployment::new(&[("throng.toml", settings)]).launched_by(|name| {
        let mut command = std::process::Command::new(THRONG);
        command
            .envs((name == "gateway-3").then_some(("THRONG_LINK_REGION", "POLYGON((0 40, 9 40, 9 50, 0 50, 0 40))")));
        command
    });
    deployment.add("balancer-1 gateway-1 node-1");
    let (watch, socket) = (deployment.watch("MNConnected MNDisconnected"), Socket::new());
    let first = gateway(member(&deployment.status(), "gateway-1"));
    let phone = |number| Phone::connect(Client::builder(format!("n{number}")).gateway(first.clone()).socket(&socket));
    let phones = Vec::from_iter((0..100).map(phone));
    let report = || {
        let mut receipts = Vec::new();
        for (number, Phone(client)) in phones.iter().enumerate() {
            let lat = if number < 10 { 45.0 } else { 5.0 };
            let report = LocationReport::new(client.id(), Timestamp::from_millis(now()), lat, 5.0);
            receipts.push(wait(client.send(report)).unwrap());
        }
        receipts.into_iter().for_each(|receipt| drop(wait(receipt).unwrap()));
    };
    let load = |status: &Value, name| member(status, name)["connections"].as_u64().unwrap_or(0);
    report();

    deployment.add("gateway-2");
    deployment.status_when(|status| load(status, "gateway-1") <= 55 && load(status, "gateway-2") >= 45);
    deployment.add("gateway-3");
    let regional = gateway(member(&deployment.status(), "gateway-3"));
    eventually(|| {
        report();
        phones
            .iter()
            .map(|phone| phone.0.gateway() == Some(regional.clone()))
            .eq((0..100).map(|n| n < 10))
            .then_some(())
    });
    report();
    assert_eq!(deployment.start("drain gateway-1").output(), "gateway-1 has stopped\n");
    deployment.status_when(|status| each(status, "gateways", "connections") == [90, 10]);
    // They were set up with a gateway that has gone, and so can only have learnt of the last.
    deployment.kill("gateway-3");
    report();
    deployment.status_when(|status| each(status, "gateways", "connections") == [100]);
    phones.into_iter().for_each(|phone| _ = wait(phone.0.close()));

    let (mut open, mut ends) = (BTreeMap::new(), BTreeMap::<String, Vec<i64>>::new());
    while ends.get("gateway-2 closed").is_none_or(|closed| closed.len() < 100) || !open.is_empty() {
        let Value::Object(line) = watch.event() else { panic!() };
        let (event, text) = (&line["event"], |field: &str| line["event"][field].as_str().unwrap().to_owned());
        match line["type"] == "MNConnected" {
            true => assert_eq!(open.insert(event["connection"].to_string(), text("id")), None),
            false => {
                assert_eq!(open.remove(&event["connection"].to_string()), Some(text("id")));
                ends.entry(format!("{} {}", text("gateway"), text("reason")))
                    .or_default()
                    .push(event["ts"].as_i64().unwrap());
            }
        }
    }
    assert_eq!(Vec::from_iter(ends.keys()), ["gateway-1 closed", "gateway-2 closed", "gateway-3 gateway_lost"]);
    assert_eq!((ends["gateway-1 closed"].len(), ends["gateway-3 gateway_lost"].len()), (100, 10));
    assert!(ends["gateway-1 closed"].windows(40).all(|moves| moves[39] - moves[0] > 500), "a stampede: {ends:?}");
}
