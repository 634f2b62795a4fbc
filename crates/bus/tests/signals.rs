//! A peer in another process is stopped, continued and killed.
#![cfg(unix)]

mod other;

use std::net::Ipv4Addr;
use std::time::{Duration, Instant};

use other::Other;
use throng_bus::{Bus, Event, Options, PEER_TIMEOUT};

/// A state is the number of departures that its process has seen.
type TestBus = Bus<u32, u64>;

fn join(deployment: &str) -> TestBus {
    let (deployment, interface) = (deployment.into(), Ipv4Addr::LOCALHOST);
    Bus::join(&Options { domain: 108, deployment, interface, peers: Vec::new(), security: None }, &0).unwrap()
}

async fn next(bus: &mut TestBus) -> Event<u32, u64> {
    tokio::time::timeout(Duration::from_secs(30), bus.next()).await.expect("no event came")
}

async fn echo(mut bus: TestBus) {
    let mut departures = 0;
    loop {
        match next(&mut bus).await {
            Event::Message { from, lane, message, .. } => bus.send(from, lane, &message).unwrap(),
            Event::Gone { .. } => {
                departures += 1;
                bus.announce(&departures);
            }
            Event::State { .. } | Event::Drained => {}
        }
    }
}

#[tokio::test]
async fn a_stopped_peer_carries_on_or_starts_afresh() {
    if let Some(deployment) = Other::part() {
        return echo(join(&deployment)).await;
    }
    let deployment = format!("test-{:x}", rand::random::<u64>());
    let (mut bus, peer) = (join(&deployment), Other::start("a_stopped_peer", &deployment));
    let Event::State { from: address, state: 0 } = next(&mut bus).await else { panic!("expected a first state") };

    // A short stop ends rustdds's threads, but not the session.
    peer.signal("STOP");
    (0..100).for_each(|number| bus.send(address, 0, &number).unwrap());
    tokio::time::sleep(Duration::from_millis(200)).await;
    peer.signal("CONT");
    for number in 0..100 {
        assert!(matches!(next(&mut bus).await, Event::Message { message, .. } if message == number));
    }

    // After a long one, both sides see the other go and come back.
    peer.signal("STOP");
    let stopped = Instant::now();
    assert!(matches!(next(&mut bus).await, Event::Gone { from } if from == address));
    let silence = stopped.elapsed();
    peer.signal("CONT");
    while !matches!(next(&mut bus).await, Event::State { state: 1, .. }) {}
    let absence = stopped.elapsed() - silence;
    println!("given up after {silence:.2?}, and back after {absence:.2?}");
    assert!(silence.abs_diff(PEER_TIMEOUT) < PEER_TIMEOUT / 2 && absence < PEER_TIMEOUT);
    bus.send(address, 0, &1000).unwrap();
    assert!(matches!(next(&mut bus).await, Event::Message { message: 1000, .. }));

    // A killed peer's backlog is dropped, and does not hold up the process that takes its place.
    drop(peer);
    bus.send(address, 0, &2000).unwrap();
    let _successor = Other::start("a_stopped_peer", &deployment);
    let (mut gone, mut answered) = (false, false);
    while !(gone && answered) {
        match next(&mut bus).await {
            Event::State { from, .. } => bus.send(from, 0, &3000).unwrap(),
            Event::Message { message, .. } => answered = message == 3000,
            Event::Gone { from } => gone = from == address,
            Event::Drained => {}
        }
    }
    assert_eq!((bus.backlog(address, 0), bus.counters().dropped), (0, 1));
}
