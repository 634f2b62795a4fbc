//! A desk and plain rustdds programs on loopback. Each test has a domain of its own.

#[cfg(unix)]
mod other;
mod visitor;

use std::net::Ipv4Addr;
use std::time::{Duration, Instant};

use throng_bus::{Bus, Desk, Error, Event, Losses, MAX_DESK_SAMPLE, Options, Topic};
use visitor::{ANSWERS, Note, PATIENCE, REQUESTS, Visitor, until};

fn options(domain: u16) -> Options {
    let deployment = format!("test{:x}", rand::random::<u64>());
    Options { domain, deployment, interface: Ipv4Addr::LOCALHOST, peers: Vec::new(), security: None }
}

fn open(options: &Options) -> Desk<Note, Note> {
    Desk::open(options, REQUESTS, ANSWERS).unwrap()
}

fn visit(options: &Options) -> Visitor {
    Visitor::new(options, rustdds::DomainParticipantBuilder::new(options.domain))
}

fn note(number: u64) -> Note {
    (number, "x".repeat(number as usize % 7))
}

async fn next(desk: &mut Desk<Note, Note>) -> Note {
    tokio::time::timeout(PATIENCE, desk.next()).await.expect("no request came")
}

#[tokio::test]
async fn a_burst_is_answered_in_order_beside_a_bus_and_again_by_the_next_desk() {
    let options = options(111);
    let mut buses = [0, 1].map(|state| Bus::<u8, u8>::join(&options, &state).unwrap());
    let visitor = visit(&options);
    for numbers in [0..5000, 5000..5010] {
        let mut desk = open(&options);
        visitor.meet().await;
        numbers.clone().for_each(|number| visitor.ask(note(number)));
        for number in numbers.clone() {
            assert_eq!(next(&mut desk).await, note(number));
            desk.answer(note(number + 1));
        }
        for number in numbers {
            assert_eq!(visitor.answer().await, note(number + 1));
        }
        assert_eq!(desk.losses(), Losses::default());
    }
    for bus in &mut buses {
        assert!(matches!(tokio::time::timeout(PATIENCE, bus.next()).await, Ok(Event::State { .. })));
        assert!(bus.try_next().is_none());
    }
}

#[tokio::test]
async fn bad_requests_and_answers_are_counted_and_skipped() {
    let options = options(112);
    let mut desk = Desk::<(u64, [u8; 5]), String>::open(&options, REQUESTS, ANSWERS).unwrap();
    let visitor = visit(&options);
    visitor.meet().await;
    for (number, size) in [(1, 0), (2, 20), (3, MAX_DESK_SAMPLE), (4, 0)] {
        visitor.ask((number, "x".repeat(size)));
    }
    for number in [1, 4] {
        assert_eq!(tokio::time::timeout(PATIENCE, desk.next()).await.unwrap().0, number);
    }
    desk.answer("x".repeat(MAX_DESK_SAMPLE));
    assert_eq!(desk.losses(), Losses { undecodable: 2, dropped: 1, ..Losses::default() });
}

#[tokio::test]
async fn requests_past_the_queue_are_counted() {
    const COUNT: u64 = 300;
    let options = options(113);
    let (mut desk, visitor) = (open(&options), visit(&options));
    visitor.meet().await;
    for number in 0..COUNT {
        visitor.ask((number, "x".repeat(60_000)));
        visitor.flush();
    }
    // 16 MiB hold 279 of them.
    until(|| desk.losses().lost == COUNT - 279).await;
    for number in 0..279 {
        assert_eq!(next(&mut desk).await.0, number);
    }
    visitor.ask(note(COUNT));
    assert_eq!(next(&mut desk).await, note(COUNT));
}

#[test]
fn bad_names_and_options_are_refused() {
    let refusal = |options, name| Desk::<u8, u8>::open(&options, Topic { name, ..REQUESTS }, ANSWERS).err();
    for name in ["", "a b", "inbox/127_0_0_1/0", "beacons", ANSWERS.name, "x".repeat(49).leak()] {
        assert!(matches!(refusal(options(114), name), Some(Error::Topic(_))), "{name}");
    }
    assert!(matches!(refusal(options(232), "a"), Some(Error::Domain(_))));
}

#[cfg(unix)]
mod signals {
    use super::other::Other;
    use super::*;

    #[tokio::test]
    async fn a_desk_serves_again_after_its_process_was_stopped() {
        let options = options(115);
        if let Some(deployment) = Other::part() {
            let mut desk = open(&Options { deployment, ..options });
            loop {
                let request = next(&mut desk).await;
                desk.answer(request);
            }
        }
        let (visitor, other) = (visit(&options), Other::start("a_desk_serves_again", &options.deployment));
        visitor.meet().await;
        visitor.ask(note(1));
        assert_eq!(visitor.answer().await, note(1));
        other.signal("STOP");
        tokio::time::sleep(Duration::from_millis(200)).await;
        other.signal("CONT");
        visitor.meet().await;
        visitor.ask(note(2));
        assert_eq!(visitor.answer().await, note(2));
    }

    #[tokio::test]
    async fn a_dead_reader_holds_up_the_others_only_briefly() {
        const COUNT: u64 = 10_000;
        let options = options(116);
        if let Some(deployment) = Other::part() {
            let visitor = visit(&Options { deployment, ..options });
            visitor.meet().await;
            visitor.ask(visitor.answer().await);
            return tokio::time::sleep(PATIENCE).await;
        }
        let (mut desk, visitor) = (open(&options), visit(&options));
        visitor.meet().await;
        let other = Other::start("a_dead_reader", &options.deployment);
        desk.answer(note(0));
        next(&mut desk).await;
        drop(other);
        let start = Instant::now();
        (1..COUNT).for_each(|number| desk.answer(note(number)));
        for number in 0..COUNT {
            assert_eq!(visitor.answer().await, note(number));
        }
        assert!(start.elapsed() < PATIENCE / 2, "it waited for the lease");
        assert_eq!(desk.losses(), Losses { interruptions: 1, ..Losses::default() });
    }
}
