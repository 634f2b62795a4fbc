//! Real DDS participants on loopback. Each test has a domain of its own.

use std::collections::HashSet;
use std::net::Ipv4Addr;
use std::time::{Duration, Instant};

use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;
use throng_bus::{
    Address, Bus, CREDIT_WINDOW, Error, Event, MAX_DOMAIN, MAX_MESSAGE, MAX_STATE, Options, PEER_TIMEOUT,
};

type TestBus = Bus<String, (u64, Bytes)>;

fn options(domain: u16) -> Options {
    Options {
        domain,
        deployment: format!("test-{:x}", rand::random::<u64>()),
        interface: Ipv4Addr::LOCALHOST,
        peers: Vec::new(),
        security: None,
    }
}

fn join(options: &Options, state: &str) -> TestBus {
    Bus::join(options, &state.to_owned()).unwrap()
}

async fn next<S: Serialize + DeserializeOwned, M: Serialize + DeserializeOwned>(bus: &mut Bus<S, M>) -> Event<S, M> {
    tokio::time::timeout(PATIENCE, bus.next()).await.expect("no event came")
}

async fn next_state(bus: &mut TestBus) -> (Address, String) {
    match next(bus).await {
        Event::State { from, state } => (from, state),
        other => panic!("expected a state, not {other:?}"),
    }
}

async fn until(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "the condition never held");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

/// Mostly tiny, and now and then larger than the credit window.
fn body(number: u64) -> Bytes {
    let size = if number % 25_000 == 7 { CREDIT_WINDOW + 1_000_001 } else { number as usize % 40 };
    vec![number as u8; size].into()
}

const PATIENCE: Duration = Duration::from_secs(30);

#[tokio::test]
async fn a_slow_receiver_slows_its_sender_and_loses_nothing() {
    const COUNT: u64 = 100_000;
    let options = options(101);
    let (mut sender, mut receiver) = (join(&options, "sender"), join(&options, "receiver"));
    let to = receiver.address();
    let sending = async {
        let mut waits = 0;
        // The first messages go before the two have matched.
        for number in 0..COUNT {
            sender.send(to, 0, &(number, body(number))).unwrap();
            while sender.congested(to, 0) {
                waits += u32::from(matches!(next(&mut sender).await, Event::Drained));
            }
        }
        waits
    };
    let receiving = async {
        next_state(&mut receiver).await;
        for number in 0..COUNT {
            let Event::Message { message, .. } = next(&mut receiver).await else { panic!("expected message {number}") };
            assert!(message == (number, body(number)), "message {number} is wrong");
            if number % 10_000 == 0 {
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        }
    };
    let (waits, ()) = tokio::join!(sending, receiving);
    assert!(waits >= 4);
    until(|| sender.backlog(to, 0) == 0).await;
    assert_eq!((sender.counters().dropped, receiver.counters().undecodable), (0, 0));
}

#[tokio::test]
async fn held_permits_stop_only_their_own_lane() {
    let options = options(102);
    let (sender, mut receiver) = (join(&options, "sender"), join(&options, "receiver"));
    let (to, quarter) = (receiver.address(), Bytes::from(vec![0; CREDIT_WINDOW / 4]));
    next_state(&mut receiver).await;
    (0..6).for_each(|number| sender.send(to, 0, &(number, quarter.clone())).unwrap());
    let mut held = Vec::new();
    for _ in 0..4 {
        held.push(next(&mut receiver).await);
    }
    // Neither application attends to its bus for longer than the timeout.
    std::thread::sleep(PEER_TIMEOUT + Duration::from_secs(1));
    sender.send(to, 1, &(0, quarter)).unwrap();
    assert!(matches!(next(&mut receiver).await, Event::Message { lane: 1, .. }));
    assert!(sender.congested(to, 0));
    drop(held);
    assert!(matches!(next(&mut receiver).await, Event::Message { lane: 0, message: (4, _), .. }));
}

#[tokio::test]
async fn visitors_learn_the_latest_state_and_leave_with_their_last_words() {
    let options = options(103);
    let mut host = join(&options, "first");
    let mut outsider = join(&self::options(103), "another deployment");
    let latest = "x".repeat(50_000);
    host.announce(&latest);
    // Each visitor takes over the participant id, and so the inbox, of the last.
    for number in 0..5 {
        let mut visitor = join(&options, "arriving");
        let address = visitor.address();
        assert_eq!(next_state(&mut visitor).await, (host.address(), latest.clone()));
        assert_eq!(next_state(&mut host).await, (address, "arriving".into()));
        visitor.announce(&"leaving".into());
        visitor.send(host.address(), 0, &(number, Bytes::new())).unwrap();
        drop(visitor);
        let left = Instant::now();
        assert_eq!(next_state(&mut host).await, (address, "leaving".into()));
        assert!(matches!(next(&mut host).await, Event::Message { message, .. } if message.0 == number));
        assert!(matches!(next(&mut host).await, Event::Gone { from } if from == address));
        assert!(left.elapsed() < PEER_TIMEOUT * 3 / 4, "it was the silence that was noticed, not the goodbye");
    }
    assert!(outsider.try_next().is_none());
}

#[tokio::test]
async fn more_participants_than_rustdds_probes_all_meet() {
    let options = options(104);
    let mut buses: Vec<_> = (0..16).map(|_| join(&options, "")).collect();
    for bus in &mut buses {
        let mut peers = HashSet::new();
        while peers.len() < 15 {
            if let Event::State { from, .. } = next(bus).await {
                assert_ne!(from, bus.address());
                peers.insert(from);
            }
        }
    }
}

#[tokio::test]
async fn a_peer_with_other_types_is_counted_and_ignored() {
    let options = options(105);
    let mut bus = join(&options, "text");
    let stranger = Bus::<u8, (u64, Bytes)>::join(&options, &1).unwrap();
    stranger.send(bus.address(), 0, &(0, Bytes::new())).unwrap();
    until(|| {
        assert!(bus.try_next().is_none());
        bus.counters().undecodable == 2
    })
    .await;
}

#[test]
fn messages_to_oneself_need_no_runtime_and_take_credit() {
    let mut bus = join(&options(106), "");
    let (own, half) = (bus.address(), Bytes::from(vec![0; CREDIT_WINDOW / 2]));
    (0..3).for_each(|number| bus.send(own, 0, &(number, half.clone())).unwrap());
    let held: Vec<_> = std::iter::from_fn(|| bus.try_next()).collect();
    assert_eq!(held.len(), 2);
    drop(held);
    assert!(matches!(bus.try_next(), Some(Event::Message { from, message: (2, _), .. }) if from == own));
    assert!(matches!(bus.try_next(), Some(Event::Drained)));
    assert_eq!((bus.backlog(own, 0), bus.counters().samples_sent), (0, 0));
}

#[test]
fn bad_options_and_sizes_are_refused() {
    let refusal = |options: Options| TestBus::join(&options, &String::new()).err().expect("it was accepted");
    assert!(matches!(refusal(options(MAX_DOMAIN + 1)), Error::Domain(_)));
    for deployment in [String::new(), "x".repeat(65)] {
        assert!(matches!(refusal(Options { deployment, ..options(107) }), Error::Deployment(_)));
    }
    for interface in [Ipv4Addr::UNSPECIFIED, Ipv4Addr::new(127, 0, 0, 2)] {
        assert!(matches!(refusal(Options { interface, ..options(107) }), Error::Interface(_)));
    }
    assert!(matches!(refusal(Options { peers: vec!["localhost:7400".into()], ..options(107) }), Error::Peer(_)));
    let secure = refusal(Options { security: Some("missing".into()), ..options(107) });
    assert_eq!(matches!(secure, Error::SecurityNotBuilt), !cfg!(feature = "dds-security"));
    assert!(matches!(TestBus::join(&options(107), &"x".repeat(MAX_STATE)), Err(Error::TooLarge { .. })));
    let bus = join(&Options { peers: vec!["localhost".into(), "127.0.0.1".into()], ..options(107) }, "");
    assert!(matches!(bus.send(bus.address(), 0, &(0, vec![0; MAX_MESSAGE].into())), Err(Error::TooLarge { .. })));
}
