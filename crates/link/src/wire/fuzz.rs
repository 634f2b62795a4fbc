//! Feeds the decoders seeded mutations of good frames. `PROPTEST_CASES` sets how many.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use super::{Batch, Downward, EncodedEvent, Frame, Kind, Upward};
use crate::{
    Answer, Attachment, Event, Fingerprint, Grant, Greeting, Hello, Interests, Letter, Mark, Query, Receipt, Request,
    Switch, Token, Value, Verdict,
};

fn good_frames() -> Vec<Vec<u8>> {
    let record = Value::Record(vec![("a".into(), Value::List(vec![Value::Int(-5), Value::Text("é".into())]))]);
    let event =
        Event { kind: "T".into(), time: 9, fields: vec![("x".into(), Value::Float(0.5)), ("r".into(), record)] };
    let event = EncodedEvent::new(&event).unwrap();
    let greeting =
        Greeting { hello: Hello { id: "a".into(), run: 1 }, token: Some(Token::new("t")), follows: true, asks: true };
    let interests = Interests { groups: vec!["g".into()], streams: vec!["s".into(), "t".into()] };
    let (terms, route) = (event.event().fields, vec![[1.0, 2.0], [3.0, 4.0]]);
    let query = Query { network: "n".into(), terms, route, bookmark: vec![1, 2], mark: Mark { time: 9, count: 2 } };
    let requests =
        [Request::Route(query.route.clone()), Request::Query(query.into()), Request::Credit(4), Request::Cancel];
    let switch = Switch {
        lat: 1.0,
        lon: 2.0,
        radius: 3.0,
        from: 4,
        live_from: 5,
        previous_until: Some(6),
        completeness: 0.7,
        effectiveness: 0.8,
        delay: 9,
        prepared: true,
        bookmark: vec![1, 2],
    };
    let answers = [
        Answer::Switch(switch),
        Answer::Results(vec![event.clone(); 2]),
        Answer::Warning("w".into()),
        Answer::End("e".into()),
    ];
    let mut frames = vec![
        Frame::encode_hello(&greeting).unwrap(),
        Frame::encode_welcome(1 << 40, true),
        Batch::new(3, [event.clone(), event.clone()].iter()).unwrap().bytes,
        Frame::encode_acks(3, &[Verdict::Late, Verdict::Refused("no".into())]),
        Frame::encode_gateways(&[Attachment { address: "a:1".into(), fingerprint: Fingerprint([1; 32]) }], true),
        Frame::encode_interests(Kind::Interests, &interests).unwrap(),
        Frame::encode_interests(Kind::Granted, &interests).unwrap(),
        Frame::encode_message(&Letter { number: 1 << 60, expires: 7, event }),
        Frame::encode_receipts(&[Receipt { number: 1 << 60, taken: true }]),
    ];
    frames.extend(requests.iter().map(|request| Frame::encode_request(300, request).unwrap()));
    frames.extend(answers.iter().map(|answer| Frame::encode_answer(300, answer)));
    frames
}

/// The frame that says the same, if this one says anything.
fn rewritten(frame: &Frame) -> Option<Vec<u8>> {
    Some(match (frame.hello(), frame.welcome(), frame.upward(), frame.downward()) {
        (Ok(greeting), ..) => Frame::encode_hello(&greeting).ok()?,
        (_, Ok((clock, takes_queries)), ..) => Frame::encode_welcome(clock, takes_queries),
        (.., Ok(Upward::Events { first_sequence, events }), _) => {
            let events = Vec::from_iter(events.iter().map(|event| EncodedEvent::new(&event.event()).unwrap()));
            Batch::new(first_sequence, events.iter()).unwrap().bytes
        }
        (.., Ok(Upward::Interests(interests)), _) | (.., Ok(Downward::Granted(interests))) => {
            Frame::encode_interests(frame.kind, &interests).unwrap()
        }
        (.., Ok(Upward::Receipts(receipts)), _) => Some(Frame::encode_receipts(&receipts)).filter(|b| !b.is_empty())?,
        (.., Ok(Upward::Request(number, request)), _) => Frame::encode_request(number, &request).unwrap(),
        (.., Ok(Downward::Answer(number, answer))) => Frame::encode_answer(number, &answer),
        (.., Ok(Downward::Ack(ack))) => Frame::encode_acks(ack.first_sequence, &ack.verdicts),
        (.., Ok(Downward::Gateways { list, moves })) => Frame::encode_gateways(&list, moves),
        (.., Ok(Downward::Message(letter))) => Frame::encode_message(&letter),
        (.., Err(_)) => return None,
    })
}

#[test]
fn good_frames_are_read_whole() {
    for bytes in good_frames() {
        assert_eq!(
            rewritten(&Frame { kind: Kind::from_byte(bytes[0]).unwrap(), body: bytes[3..].into() }),
            Some(bytes)
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        cases: ProptestConfig::default().cases.max(50_000),
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_damaged_frame_is_refused_or_means_something_that_can_be_written(
        which: Index,
        edits in vec((any::<Index>(), 0..4usize, vec(prop_oneof![0..10u8, Just(0x80), Just(0xff), any::<u8>()], 0..12)), 1..4),
    ) {
        let mut body = which.get(&good_frames()).clone();
        let kind = Kind::from_byte(body[0]).unwrap();
        body.drain(..3);
        for (place, removed, added) in edits {
            let start = place.index(body.len() + 1);
            body.splice(start..(start + removed).min(body.len()), added);
        }
        let _ = Grant::decode(&body);
        if let Some(once) = rewritten(&Frame { kind, body }) {
            prop_assert_eq!(rewritten(&Frame { kind, body: once[3..].into() }), Some(once));
        }
    }
}
