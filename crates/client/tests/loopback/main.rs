//! The client against real gateways' servers, over QUIC on loopback.

mod mobility;
mod rig;

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use rig::{Station, bind, numbered, numbers, silent, soon};
use throng_client::{Builder, Cause, Client, Error, Gateway, LocationReport, Socket, Timestamp, Verdict};
use throng_link::{self as link, Delivery, Identity};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

/// Longer than any test: what happens with this patience owes nothing to a timeout.
const ENDLESS: Duration = Duration::from_secs(600);

const SHORT: Duration = Duration::from_millis(500);

fn patient(gateway: &Gateway) -> Builder {
    Client::builder("bus7").gateway(gateway.clone()).patience(ENDLESS)
}

fn accept(delivery: Delivery) -> Vec<u64> {
    let numbers = numbers(&delivery);
    delivery.acknowledge(vec![link::Verdict::OnTime; numbers.len()]);
    numbers
}

/// Accepts all that comes until `done`. Returns the numbers in the order of their first arrival.
async fn serve(station: &mut Station, done: impl Future<Output = ()>) -> Vec<u64> {
    let mut seen = Vec::new();
    let serving = async {
        loop {
            let new: Vec<_> = accept(station.next().await).into_iter().filter(|n| !seen.contains(n)).collect();
            seen.extend(new);
        }
    };
    tokio::select! {
        () = serving => {}
        () = soon(done) => {}
    }
    seen
}

#[tokio::test]
async fn a_report_arrives_with_its_fields_and_each_verdict_returns() {
    let mut station = Station::new();
    let client = patient(&station.gateway).connect().await.unwrap();
    let report = LocationReport::new("tram", Timestamp::from_millis(9), 1.5, 2.5).accuracy(3.0).speed(4.0).heading(5.0);
    let report = report.route("r").trip("t").direction("d");
    let numbers = [("lat", 1.5), ("lon", 2.5), ("accuracy", 3.0), ("speed", 4.0), ("heading", 5.0)];
    let texts = [("route", "r"), ("trip", "t"), ("direction", "d")];
    let mut fields = vec![("id".to_owned(), link::Value::Text("tram".into()))];
    fields.extend(numbers.map(|(name, number)| (name.into(), link::Value::Float(number))));
    fields.extend(texts.map(|(name, text)| (name.into(), link::Value::Text(text.into()))));
    let expected = link::Event { kind: "MNLocationReport".into(), time: 9, fields };

    let mut verdicts = Vec::new();
    for verdict in [link::Verdict::OnTime, link::Verdict::Late, link::Verdict::Refused("why".into())] {
        let receipt = client.send(report.clone()).await.unwrap();
        let delivery = station.next().await;
        assert_eq!((&*delivery.caller.hello.id, delivery.caller.hello.run), ("bus7", client.run()));
        assert_eq!(
            (delivery.first_sequence, &delivery.events[0].as_ref().unwrap().event()),
            (receipt.sequence(), &expected)
        );
        delivery.acknowledge(vec![verdict]);
        verdicts.push(soon(receipt).await.unwrap());
    }
    assert!(
        matches!(&verdicts[..], [Verdict::OnTime, Verdict::Late, Verdict::Refused { reason, .. }] if reason == "why")
    );
    assert_eq!(client.close().await, 0);
}

#[tokio::test]
async fn events_that_wait_leave_in_one_batch() {
    let mut station = Station::new();
    let client = patient(&station.gateway).start().unwrap();
    for number in 0..50 {
        client.send(numbered(number)).await.unwrap();
    }
    assert_eq!(accept(station.next().await), Vec::from_iter(0..50));
}

#[tokio::test]
async fn a_lossy_link_loses_nothing_and_keeps_the_order() {
    let mut station = Station::new();
    let (gateway, lost) = station.behind_relay(0.2).await;
    let client = Client::builder("bus7").gateway(gateway).outbox(64).patience(2 * SHORT).start().unwrap();
    let sending = async {
        for number in 0..500 {
            client.send(numbered(number).field("padding", "x".repeat(200))).await.unwrap();
        }
        client.flush().await;
    };
    assert_eq!(serve(&mut station, sending).await, Vec::from_iter(0..500));
    assert!(lost.load(Relaxed) > 10);
}

#[tokio::test]
async fn a_restarted_gateway_resets_its_clients_who_return_and_repeat() {
    let (mut station, spare, socket) = (Station::new(), Station::new(), Socket::new());
    let mut clients = Vec::new();
    for _ in 0..20 {
        let client = patient(&station.gateway).gateway(spare.gateway.clone()).socket(&socket).connect().await.unwrap();
        client.send(numbered(0)).await.unwrap();
        accept(station.next().await);
        soon(client.flush()).await;
        client.send(numbered(1)).await.unwrap();
        clients.push((client, station.next().await));
    }
    station.restart();
    for (client, _unacknowledged) in &clients {
        client.send(numbered(2)).await.unwrap();
    }
    // Well before the idle timeout, which is the only other way for these clients to notice.
    let returning = async {
        for _ in &clients {
            let delivery = station.next().await;
            assert!(clients.iter().any(|(_, old)| old.caller.hello == delivery.caller.hello));
            assert_eq!(accept(delivery), [1, 2]);
        }
    };
    timeout(Duration::from_secs(30), returning).await.unwrap();
}

#[tokio::test]
async fn a_client_outlasts_an_outage() {
    let mut station = Station::new();
    let client = patient(&station.gateway).patience(SHORT).start().unwrap();
    soon(client.connected()).await;
    station.kill();
    let receipt = client.send(numbered(0)).await.unwrap();
    soon(async {
        while client.failures().first().is_none_or(|failure| failure.cause != Cause::NoAnswer) {
            sleep(Duration::from_millis(10)).await;
        }
    })
    .await;
    station.restart();
    assert_eq!(serve(&mut station, client.flush()).await, [0]);
    assert_eq!(receipt.await, Ok(Verdict::OnTime));
}

#[tokio::test]
async fn a_client_fails_over_past_silent_stalled_and_dead_gateways() {
    let ((silent, _socket), mut second, mut third) = (silent(), Station::new(), Station::new());
    let list = [silent, second.gateway.clone(), third.gateway.clone()];
    let client = Client::builder("bus7").gateways(list).patience(SHORT).start().unwrap();
    client.send(numbered(0)).await.unwrap();
    let (held, repeated) = (second.next().await, third.next().await);
    assert_eq!((&held.caller.hello, numbers(&held)), (&repeated.caller.hello, numbers(&repeated)));

    third.kill();
    client.send(numbered(1)).await.unwrap();
    assert_eq!(serve(&mut second, client.flush()).await, [0, 1]);
}

#[tokio::test]
async fn a_closing_gateway_sends_its_clients_to_the_next() {
    let (identity, mut spare) = (Identity::generate().unwrap(), Station::new());
    let server = bind(([127, 0, 0, 1], 0).into(), &identity);
    let first = Gateway::new(server.local_addr(), identity.fingerprint());
    let client = patient(&first).gateway(spare.gateway.clone()).connect().await.unwrap();
    assert_eq!(client.gateway(), Some(first));
    client.send(numbered(0)).await.unwrap();
    server.close().await;
    assert_eq!(serve(&mut spare, client.flush()).await, [0]);
    assert_eq!((client.gateway(), client.failures()), (Some(spare.gateway), vec![]));
}

#[tokio::test]
async fn a_silent_gateway_costs_a_crowd_one_timeout() {
    let ((silent, _socket), socket) = (silent(), Socket::new());
    let builder = Client::builder("bus7").gateway(silent).patience(2 * SHORT).socket(&socket);
    // In turns of 64 they would take over a minute.
    let attempts: JoinSet<_> = (0..4_000).map(|_| builder.clone().connect()).collect();
    assert!(soon(attempts.join_all()).await.iter().all(|attempt| matches!(attempt, Err(Error::Unreachable(_)))));
}

#[tokio::test]
async fn sending_waits_while_the_outbox_is_full() {
    let mut station = Station::new();
    let client = patient(&station.gateway).outbox(1).connect().await.unwrap();
    client.send(numbered(0)).await.unwrap();
    let held = station.next().await;
    assert!(timeout(Duration::from_millis(200), client.send(numbered(99))).await.is_err());
    accept(held);
    let receipt = soon(client.send(numbered(1))).await.unwrap();
    assert_eq!(receipt.sequence(), 1);
    assert_eq!(client.close().await, 1);
    assert_eq!(receipt.await, Err(Error::Closed));
}

#[tokio::test]
async fn an_event_beyond_the_limits_takes_no_number() {
    let mut station = Station::new();
    let client = patient(&station.gateway).connect().await.unwrap();
    let error = client.send(numbered(0).field("photo", "x".repeat(40_000))).await.unwrap_err();
    assert_eq!(error.to_string(), "cannot send the event: the event takes more than the limit of 32768 bytes");
    for number in 0..10 {
        client.send(numbered(number).field("photo", "x".repeat(32_000))).await.unwrap();
    }
    assert_eq!(serve(&mut station, client.flush()).await, Vec::from_iter(0..10));
}

#[tokio::test]
async fn a_wrong_fingerprint_is_named_with_the_right_one() {
    let (identity, expected) = (Identity::generate().unwrap(), Identity::generate().unwrap().fingerprint());
    let server = bind(([127, 0, 0, 1], 0).into(), &identity);
    let (address, found, socket) = (server.local_addr(), identity.fingerprint(), Socket::new());
    // Its ticket must not vouch for another fingerprint.
    let _trusting = patient(&Gateway::new(address, found)).socket(&socket).connect().await.unwrap();
    let error = patient(&Gateway::new(address, expected)).socket(&socket).connect().await.unwrap_err();
    let cause = format!("its certificate has the fingerprint {found}, but {expected} was expected");
    assert_eq!(error.to_string(), format!("cannot connect to any gateway: {address}: {cause}"));
    assert_eq!(server.connections(), 1);
}

#[test]
fn bad_settings_are_named() {
    let (gateway, _socket) = silent();
    let cases = [
        (Client::builder("").gateway(gateway.clone()), "id has 0 bytes"),
        (Client::builder("x".repeat(257)).gateway(gateway.clone()), "id has 257 bytes"),
        (Client::builder("bus7"), "0 gateways"),
        (patient(&gateway).outbox(0), "outbox"),
        (patient(&gateway).outbox(usize::MAX), "outbox"),
        (patient(&gateway).patience(Duration::MAX), "patience"),
        (patient(&gateway).keep_alive(Duration::ZERO), "keep-alive"),
        (patient(&gateway).listen(throng_client::Interests::new().group("")), "a group's name has 0 bytes"),
        (patient(&gateway), "runtime"),
    ];
    for (builder, words) in cases {
        assert!(matches!(builder.start(), Err(Error::Settings(text)) if text.contains(words)), "{words}");
    }
}
