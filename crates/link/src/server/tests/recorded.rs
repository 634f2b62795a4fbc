//! One exchange with every kind of frame, as a client and a gateway of the first release wrote it. Devices in the field
//! depend on those bytes, so the two files never change.

use super::*;
use crate::wire::Kind;

const CLIENT: &[u8] = include_bytes!("../../../tests/exchange-1.client");

/// After its welcome, which has the time.
const GATEWAY: &[u8] = include_bytes!("../../../tests/exchange-1.gateway");

fn report() -> EncodedEvent {
    let stops = Value::List(vec![Value::Record(vec![("name".into(), Value::Text("Praça".into()))]), Value::Null]);
    let fields =
        [("lat", Value::Float(-22.9711)), ("load", Value::Int(-3)), ("open", Value::Bool(true)), ("stops", stops)];
    EncodedEvent::new(&Event::new("Bus", 1_700_000_000_000, fields)).unwrap()
}

fn interests() -> Interests {
    Interests { groups: vec!["drivers".into()], streams: vec!["ClusterList".into()] }
}

fn requests() -> [Request; 4] {
    let query = Query {
        network: "nearby".into(),
        terms: vec![("radius".into(), Value::Int(300))],
        route: vec![[1.0, 2.0]],
        bookmark: vec![7, 8],
        mark: Mark { time: 5, count: 2 },
    };
    [Request::Query(query.into()), Request::Route(vec![[3.0, 4.0], [5.0, 6.0]]), Request::Credit(4), Request::Cancel]
}

fn replies() -> Vec<Downward> {
    let switch = Switch {
        lat: 1.0,
        lon: 2.0,
        radius: 300.0,
        from: 10,
        live_from: 20,
        previous_until: Some(15),
        completeness: 0.5,
        effectiveness: 0.25,
        delay: 40,
        prepared: true,
        bookmark: vec![9],
    };
    let answers = [
        Answer::Switch(switch),
        Answer::Results(vec![report()]),
        Answer::Warning("slow".into()),
        Answer::End("cancelled".into()),
    ];
    let next = Attachment { address: "next.example:4750".into(), fingerprint: "ab".repeat(32).parse().unwrap() };
    let verdicts = vec![Verdict::OnTime, Verdict::Late, Verdict::Refused("no".into())];
    let others = [
        Downward::Ack(Ack { first_sequence: 7, verdicts }),
        Downward::Granted(interests()),
        Downward::Gateways { list: vec![next], moves: true },
        Downward::Message(Letter { number: 3, expires: i64::MAX, event: report() }),
    ];
    others.into_iter().chain(answers.map(|answer| Downward::Answer(1, answer))).collect()
}

/// A gateway must take what that client said, and its answers must be what that client understood.
#[tokio::test]
async fn a_client_of_the_first_release_is_understood_and_answered_as_it_was() {
    let (mut rig, receipt) = (Rig::new(), Receipt { number: 3, taken: true });
    // It ends with the receipt for a letter that it has yet to get.
    let (first, last) = CLIENT.split_at(CLIENT.len() - Frame::encode_receipts(&[receipt]).len());
    let (_connection, mut send, mut receive) = rig.raw(rig.client(), first).await;
    let Arrival::Connected(peer) = rig.arrival().await else { panic!() };
    assert_eq!((&peer.caller.hello, peer.follows), (&greeting().hello, true));
    let (mut delivery, mut asked, mut heard) = (None, Vec::new(), Vec::new());
    while delivery.is_none() || asked.len() < requests().len() {
        match rig.arrival().await {
            Arrival::Events(events) => delivery = Some(events),
            Arrival::Interests { interests, .. } => heard.push(interests),
            Arrival::Request { number: 1, request, .. } => asked.push(request),
            other => panic!("{other:?}"),
        }
    }
    let sent = delivery.as_ref().map(|delivery| (delivery.first_sequence, delivery.events.clone()));
    assert_eq!((sent, heard, asked), (Some((7, vec![Ok(report()); 3])), vec![interests()], requests().to_vec()));

    let mut next = async || read_frame(&mut receive, |_| Duration::ZERO).await.ok().unwrap();
    assert!(next().await.welcome().unwrap().1);
    let mut said = Vec::new();
    for reply in replies() {
        match &reply {
            Downward::Ack(ack) => delivery.take().unwrap().acknowledge(ack.verdicts.clone()),
            Downward::Granted(interests) => peer.grant(interests),
            Downward::Gateways { list, moves } => peer.tell_gateways(list, *moves),
            Downward::Message(letter) => peer.deliver(letter.clone()),
            Downward::Answer(number, answer) => peer.answer(*number, answer),
        }
        let frame = next().await;
        said.extend([&[frame.kind as u8][..], &(frame.body.len() as u16).to_be_bytes(), &frame.body].concat());
        assert_eq!(frame.downward(), Ok(reply));
    }
    assert_eq!(said, GATEWAY);
    send.write_all(last).await.unwrap();
    assert!(matches!(rig.arrival().await, Arrival::Receipts { receipts, .. } if receipts == [receipt]));
}

/// Gateways are upgraded before devices, but not everywhere.
#[test]
fn a_client_still_says_it_in_those_bytes() {
    let greeting = Greeting { follows: true, asks: true, ..greeting() };
    let mut said = Frame::encode_hello(&greeting).unwrap();
    said.extend(Batch::new(7, vec![report(); 3].iter()).unwrap().bytes);
    said.extend(Frame::encode_interests(Kind::Interests, &interests()).unwrap());
    said.extend(requests().iter().flat_map(|request| Frame::encode_request(1, request).unwrap()));
    said.extend(Frame::encode_receipts(&[Receipt { number: 3, taken: true }]));
    assert_eq!(said, CLIENT);
}
