//! Moves, pauses, restarts and messages.

use throng_client::{Client, Interests, LinkState};
use throng_link::{Arrival, Attachment, EncodedEvent, Ending, Event, Letter, Peer, Receipt, Value};

use crate::rig::{Station, numbered, numbers, silent, soon};
use crate::{SHORT, accept, patient};

async fn peer(station: &mut Station) -> Peer {
    station.until(|arrival| if let Arrival::Connected(peer) = arrival { Some(peer) } else { None }).await
}

async fn receipts(station: &mut Station, count: usize) -> Vec<Receipt> {
    let mut all = Vec::new();
    while all.len() < count {
        all.extend(
            station.until(|got| if let Arrival::Receipts { receipts, .. } = got { Some(receipts) } else { None }).await,
        );
    }
    all
}

fn letter(number: u64) -> Letter {
    let fields = vec![("body".into(), Value::Text(number.to_string()))];
    let event = EncodedEvent::new(&Event { kind: "MNMessage".into(), time: 0, fields }).unwrap();
    Letter { number, expires: i64::MAX, event }
}

fn entry(station: &Station) -> Attachment {
    Attachment { address: station.gateway.address().into(), fingerprint: station.identity.fingerprint() }
}

async fn body(client: &Client) -> String {
    soon(client.receive()).await.unwrap().body().unwrap()
}

#[tokio::test]
async fn a_connection_outlives_a_change_of_address() {
    let mut station = Station::new();
    let client = patient(&station.gateway).connect().await.unwrap();
    let peer = peer(&mut station).await;
    let before = peer.address();
    client.network_changed();
    client.send(numbered(0)).await.unwrap();
    let delivery = station.next().await;
    assert_eq!(delivery.caller.connection, peer.caller.connection);
    assert_ne!(peer.address(), before);
    peer.deliver(letter(1));
    assert_eq!(body(&client).await, "1");
}

#[tokio::test]
async fn a_client_moves_when_asked_but_stays_if_it_cannot_and_fails_over_along_the_list() {
    let (mut first, mut second, mut third) = (Station::new(), Station::new(), Station::new());
    let client = patient(&first.gateway).patience(SHORT).connect().await.unwrap();
    let (at_first, (nowhere, _socket)) = (peer(&mut first).await, silent());
    at_first.tell_gateways(&[Attachment { address: nowhere.address().into(), ..entry(&second) }], true);
    tokio::time::sleep(2 * SHORT).await;
    assert_eq!(client.gateway(), Some(first.gateway.clone()));

    at_first.tell_gateways(&[entry(&second), entry(&third)], true);
    peer(&mut second).await;
    first.until(|arrival| matches!(arrival, Arrival::Disconnected { ending: Ending::Closed, .. }).then_some(())).await;
    client.send(numbered(0)).await.unwrap();
    assert_eq!(numbers(&second.next().await), [0]);
    second.kill();
    assert_eq!(accept(third.next().await), [0]);
}

#[tokio::test]
async fn a_suspended_client_is_silent_and_tells_each_state() {
    let mut station = Station::new();
    let client = patient(&station.gateway).start().unwrap();
    let (mut states, connected) = (client.states(), Some(LinkState::Connected(station.gateway.clone())));
    assert_eq!(
        [soon(states.next()).await, soon(states.next()).await],
        [Some(LinkState::Connecting), connected.clone()]
    );
    client.suspend().await;
    assert_eq!(soon(states.next()).await, Some(LinkState::Suspended));
    station.until(|arrival| matches!(arrival, Arrival::Disconnected { .. }).then_some(())).await;
    client.send(numbered(0)).await.unwrap();
    assert!(tokio::time::timeout(SHORT, station.until(Some)).await.is_err());
    client.resume();
    assert_eq!(accept(station.next().await), [0]);
    assert_eq!(soon(states.next()).await, connected);
    drop(client);
    assert_eq!(soon(states.next()).await, None);
}

#[tokio::test]
async fn with_a_folder_nothing_is_lost_or_repeated_across_a_restart() {
    let (mut station, folder) = (Station::new(), tempfile::tempdir().unwrap());
    let builder = patient(&station.gateway).folder(folder.path());
    let client = builder.clone().connect().await.unwrap();
    let at_first = peer(&mut station).await;
    [1, 2].into_iter().for_each(|number| at_first.deliver(letter(number)));
    assert_eq!(body(&client).await, "1");
    client.send(numbered(0)).await.unwrap();
    accept(station.next().await);
    soon(client.flush()).await;
    for number in 1..4 {
        client.send(numbered(number)).await.unwrap();
    }
    let run = client.run();
    drop(at_first);
    station.kill();
    assert_eq!(client.close().await, 3);

    station.restart();
    let client = builder.outbox(2).connect().await.unwrap();
    let again = peer(&mut station).await;
    assert_eq!((again.caller.hello.run, accept(station.next().await)), (run, vec![1, 2, 3]));
    assert_eq!(soon(client.send(numbered(4))).await.unwrap().sequence(), 4);
    assert_eq!(accept(station.next().await), [4]);
    [1, 2].into_iter().for_each(|number| again.deliver(letter(number)));
    assert_eq!(body(&client).await, "2");
    assert_eq!(receipts(&mut station, 2).await, [1, 2].map(|number| Receipt { number, taken: true }));
}

#[tokio::test]
async fn interests_are_told_to_each_gateway_and_only_the_last_answer_counts() {
    let mut station = Station::new();
    let client = patient(&station.gateway).listen(Interests::new().group("a")).connect().await.unwrap();
    let asked = |arrival| if let Arrival::Interests { interests, .. } = arrival { Some(interests) } else { None };
    let (peer, first) = (peer(&mut station).await, station.until(asked).await);
    client.listen(Interests::new().group("b").stream("S")).unwrap();
    let second = station.until(asked).await;
    peer.grant(&first);
    peer.grant(&throng_link::Interests { streams: Vec::new(), ..second.clone() });
    assert_eq!(soon(client.granted()).await, Interests::new().group("b"));
    drop(peer);
    station.restart();
    client.send(numbered(0)).await.unwrap();
    assert_eq!(station.until(asked).await, second);
}
