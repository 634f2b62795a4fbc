//! Tokens and certificates.

use serde_json::{Value, json};
use throng_client::{Cause, Client, Error, Event, Interests, LinkState, LocationReport, Timestamp, Verdict};
use throng_link::Identity;
use throng_model::time::now;

use crate::deployment::{Deployment, each, eventually, member};
use crate::phone::{Phone, gateway, wait};

#[test]
fn a_token_admits_its_holder_for_what_it_covers_until_it_is_revoked() {
    let mut deployment = Deployment::new(&[
        ("throng.toml", "link.auth = 'tokens'\ndownlink.streams = ['ClusterList', 'Seen']"),
        ("types/Seen.epl", "create schema Seen(id string, ts long, sender string);"),
    ]);
    let issue = |arguments: &str| deployment.start(&format!("token issue {arguments}")).output();
    let (own, camera) = (issue("bus-1 --group crew* --stream ClusterList"), issue("camera --covers bus-*"));
    let foreign = Deployment::new(&[]).start("token issue bus-1").output();
    deployment.add("balancer-1 gateway-1 node-1");
    let at = gateway(member(&deployment.status(), "gateway-1"));
    let builder = |id, token: &str| Client::builder(id).gateway(at.clone()).token(token);
    let refusal = |builder: throng_client::Builder| match wait(builder.connect()) {
        Err(Error::Unreachable(ref failures)) if let Cause::Unauthorized(why) = &failures[0].cause => why.clone(),
        other => panic!("{other:?}"),
    };
    assert!(refusal(Client::builder("bus-1").gateway(at.clone())).contains("needs a token"));
    assert!(refusal(builder("bus-1", &foreign)).contains("not one of this deployment"));
    assert!(
        refusal(builder("bus-2", &own)).contains("another id")
            && refusal(builder("bus-1", &camera)).contains("another id")
    );

    let asked = Interests::new().group("crew-a").group("staff").stream("ClusterList").stream("Seen");
    let (bus, eye) = (Phone::connect(builder("bus-1", &own).listen(asked)), Phone::connect(builder("camera", &camera)));
    assert_eq!(wait(bus.0.granted()), Interests::new().group("crew-a").stream("ClusterList"));
    let is_taken = |phone: &Phone, id: &str| {
        phone.send(LocationReport::new(id, Timestamp::from_millis(now()), 1.0, 1.0)) == Verdict::OnTime
    };
    assert_eq!(
        [(&bus, "bus-1"), (&bus, "bus-2"), (&eye, "bus-2"), (&eye, "tram")].map(|(by, id)| is_taken(by, id)),
        [true, false, true, false]
    );
    eye.send(Event::new("Seen", Timestamp::from_millis(now())).field("id", "bus-3").field("sender", "police"));
    let stored = deployment.start("export MNLocationReport Seen --senders").finish();
    let who = |line: &Value| json!([line["event"]["id"], line["sender"], line["event"]["sender"]]);
    let expected = json!([["bus-1", "bus-1", null], ["bus-2", "camera", null], ["bus-3", "camera", "camera"]]);
    assert_eq!(stored.iter().map(who).collect::<Value>(), expected);

    assert!(deployment.start("token revoke --holder bus-9").failure().contains("no token has been issued"));
    deployment.start(&format!("token revoke {own}")).finish();
    eventually(|| matches!(bus.0.state(), LinkState::Offline(_)).then_some(()));
    assert!(refusal(builder("bus-1", &own)).contains("revoked") && is_taken(&eye, "bus-2"));
    let listed = deployment.start("token list").finish();
    assert_eq!(
        listed.iter().map(|token| json!([token["holder"], token["revoked"]])).collect::<Value>(),
        json!([["bus-1", true], ["camera", false]])
    );
    bus.0.set_token(&deployment.start("token issue bus-1").output());
    assert!(
        wait(async {
            bus.0.connected().await;
            true
        }) && is_taken(&bus, "bus-1")
    );

    let status = deployment.status_when(|status| member(status, "gateway-1")["unauthorized"].as_u64() >= Some(6));
    let public = [
        status.to_string(),
        json!(listed).to_string(),
        deployment["gateway-1"].notes().concat(),
        format!("{:?}", builder("a", &own)),
    ];
    assert!(!public.concat().contains("throng1_"));
}

#[test]
fn a_gateway_that_others_could_reach_must_be_told_who_may_connect() {
    let deployment = Deployment::new(&[]);
    let refusal = deployment.start("gateway --listen 0.0.0.0:0").failure();
    assert!(refusal.contains("auth = \"tokens\"") && refusal.contains("auth = \"none\""), "{refusal}");
}

#[test]
fn a_certificate_is_replaced_without_a_restart_and_a_broken_one_changes_nothing() {
    let [old, new] = [(); 2].map(|()| Identity::generate().unwrap());
    let mut deployment =
        Deployment::new(&[("throng.toml", "link.certificate = 'tls.pem'"), ("tls.pem", &old.to_pem())]);
    deployment.add("balancer-1 gateway-1 node-1");
    let early = Phone::new(&deployment, "gateway-1");
    let shows = |status: &Value, identity: &Identity| {
        each(status, "gateways", "fingerprint") == [&identity.fingerprint().to_string()]
    };

    let (pem, secret) = (new.to_pem(), new.to_pem().lines().rev().nth(2).unwrap().to_owned());
    deployment.write("tls.pem", &pem.replace("-----END PRIVATE KEY-----", ""));
    let status = deployment.status_when(|status| member(status, "gateway-1")["fault"].is_string());
    assert!(shows(&status, &old) && status.to_string().contains("tls.pem") && !status.to_string().contains(&secret));
    deployment.write("tls.pem", &pem);
    deployment.status_when(|status| shows(status, &new) && member(status, "gateway-1")["fault"].is_null());
    for phone in
        [early, Phone::connect(Client::builder("late").gateway(gateway(member(&deployment.status(), "gateway-1"))))]
    {
        assert_eq!(phone.send(LocationReport::new("a", Timestamp::from_millis(now()), 1.0, 1.0)), Verdict::OnTime);
    }
}
