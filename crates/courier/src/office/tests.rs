use throng_model::{Geometry, Schema, Surface, Type};
use throng_slicing::wire::Note;

use super::*;
use crate::mailboxes::MAX_PER_NODE;

const MINUTE: i64 = 60_000;

fn terms() -> Terms {
    let streams = vec![("News".into(), false), ("Alert".into(), true)];
    Terms {
        recorded: Default::default(),
        streams,
        expiry: 60 * MINUTE,
        event_expiry: MINUTE,
        position_age: 10 * MINUTE,
        forget: 100 * MINUTE,
    }
}

fn give(office: &mut Office, at: Time, kind: &str, fields: &[(&str, Value)]) {
    let ty = |value: &Value| if let Value::Row(_) = value { Type::Array(Type::String.into()) } else { Type::String };
    let schema = Schema::new(kind, fields.iter().map(|(name, value)| (*name, ty(value))));
    office.take(Fields(&schema, &Vec::from_iter(fields.iter().map(|(_, value)| value.clone()))), at, &terms());
}

fn listen(office: &mut Office, id: &str, groups: &[&str], streams: &[&str]) {
    let list = |names: &[&str]| Value::Row(throng_model::Row::new(names.iter().map(|&name| name.into())));
    let fields =
        [("id", id.into()), ("connection", Value::Int(0)), ("groups", list(groups)), ("streams", list(streams))];
    give(office, 0, system::LISTENING, &fields);
}

/// The recipients of a new message.
fn send(office: &mut Office, at: Time, address: (&str, Value)) -> String {
    give(office, at, system::MESSAGE, &[address, ("expires_in", Value::Int(MINUTE))]);
    recipients(office)
}

fn recipients(office: &Office) -> String {
    office.mailboxes.letters[&office.last_number].recipients.keys().map(|id| &**id).collect()
}

/// What is posted, which comes back at once as events.
fn publish(office: &mut Office) -> Vec<String> {
    let mut told = Vec::new();
    while let notes @ [_, ..] = &office.poster.notes(1, 1, 0)[..] {
        for note in notes {
            let Note::Post { event, root, .. } = note else { panic!() };
            let Event { kind, fields, .. } = EncodedEvent::decode(event).unwrap();
            let value = |sent: &Sent| match sent {
                Sent::Text(text) => text.as_str().into(),
                Sent::Int(number) => Value::Int(*number),
                _ => Value::Null,
            };
            let fields = Vec::from_iter(fields.iter().map(|(name, sent)| (name.as_str(), value(sent))));
            office.poster.seen(*root);
            give(office, 0, &kind, &fields);
            let words =
                fields.iter().filter_map(|(_, value)| if let Value::Text(text) = value { Some(&**text) } else { None });
            told.push(Vec::from_iter([kind.as_str()].into_iter().chain(words)).join(" "));
        }
    }
    told
}

fn letters(office: &mut Office) -> Vec<u64> {
    let number = |note| if let Note::Letter { number, .. } = note { number } else { panic!() };
    office.routes.notes(9, &office.mailboxes, 0).into_iter().map(number).collect()
}

#[test]
fn each_address_finds_its_listeners_also_after_a_restore() {
    let mut office = Office::default();
    listen(&mut office, "a", &["crew"], &["News", "Alert"]);
    listen(&mut office, "b", &[], &["Alert"]);
    listen(&mut office, "c", &["crew"], &["News"]);
    listen(&mut office, "c", &[], &[]);
    for (id, at, lon) in [("a", 0, 0.5), ("b", 0, 7.0), ("b", MINUTE, 0.5), ("c", MINUTE, 7.0), ("deaf", MINUTE, 0.5)] {
        give(
            &mut office,
            at,
            REPORT_TYPE,
            &[("id", id.into()), ("lat", Value::Float(0.5)), ("lon", Value::Float(lon))],
        );
    }
    for (kind, id) in [(system::JOINED, "b"), (system::JOINED, "c"), (system::JOINED, "deaf"), (system::LEFT, "c")] {
        give(&mut office, MINUTE, kind, &[("id", id.into()), ("group_name", "crew".into())]);
    }
    let office = &mut Office::restore(&office.save()).unwrap();
    let area = || ("to_area", Value::Geometry(Geometry::rectangle(Surface::Globe, [0.0; 2], [1.0; 2]).unwrap()));
    assert_eq!(send(office, MINUTE, ("to_node", "deaf".into())), "deaf");
    assert_eq!(send(office, MINUTE, ("to_group", "crew".into())), "ab");
    assert_eq!([MINUTE, 11 * MINUTE].map(|at| send(office, at, area())), ["ab", "b"]);
    for (stream, expected) in [("News", "a"), ("Alert", "b")] {
        give(office, 11 * MINUTE, stream, &[("id", "b".into())]);
        assert_eq!(recipients(office), expected);
    }
    assert_eq!([99, 100].map(|minutes| send(office, minutes * MINUTE, ("to_all", Value::Bool(true)))), ["abc", ""]);
}

#[test]
fn a_command_that_expires_in_a_minute_never_reaches_a_node_that_is_away_for_ten() {
    let mut office = Office::default();
    send(&mut office, 0, ("to_node", "a".into()));
    office.advance(MINUTE, &terms());
    assert_eq!(publish(&mut office), ["MNAddressed"]);
    office.advance(10 * MINUTE, &terms());
    office.routes.attach((9, 1), "a");
    assert_eq!((letters(&mut office), publish(&mut office)), (vec![], vec!["MNExpired a expired".into()]));
    assert!(office.mailboxes.letters.is_empty() && office.mailboxes.waiting == 0);
}

#[test]
fn a_successor_sends_again_only_what_has_no_outcome_and_each_gets_one() {
    let mut office = Office::default();
    (1..=3).for_each(|at| drop(send(&mut office, at, ("to_node", "a".into()))));
    office.routes.attach((9, 1), "a");
    assert_eq!((letters(&mut office), letters(&mut office)), (vec![1_000, 2_000, 3_000], vec![]));
    office.receipt("a", 1_000);
    office.receipt("b", 2_000);
    assert_eq!(publish(&mut office), ["MNAddressed", "MNAddressed", "MNAddressed", "MNDelivered a"]);
    office.receipt("a", 2_000);

    let mut office = Office::restore(&office.save()).unwrap();
    office.routes.attach((9, 2), "a");
    assert_eq!(letters(&mut office), [2_000, 3_000]);
    [1_000, 2_000, 2_000].into_iter().for_each(|number| office.receipt("a", number));
    office.advance(10 * MINUTE, &terms());
    assert_eq!(publish(&mut office), ["MNDelivered a", "MNExpired a expired"]);
}

#[test]
fn the_sender_is_told_of_each_refusal_and_of_a_full_mailbox() {
    let mut office = Office::default();
    let (to, large) = (|| ("to_node", "a".into()), "x".repeat(MAX_EVENT_BYTES));
    for (fields, why) in [
        (vec![], "just one of"),
        (vec![to(), ("to_all", Value::Bool(true))], "just one of"),
        (vec![("to_node", "".into())], "1 to 256 bytes"),
        (vec![to(), ("expires_in", Value::Int(0))], "above 0"),
        (vec![to(), ("body", large.as_str().into())], "more than 32768 bytes"),
    ] {
        give(&mut office, 0, system::MESSAGE, &fields);
        assert!(matches!(&publish(&mut office)[..], [told] if told.contains(why)), "{why}");
    }
    (0..=MAX_PER_NODE).for_each(|_| drop(send(&mut office, 1, to())));
    assert_eq!(publish(&mut office).last().unwrap(), "MNExpired a mailbox_full");
    assert_eq!((office.mailboxes.waiting, office.dropped), (MAX_PER_NODE, 0));
}

#[test]
fn the_events_of_a_stream_leave_room_for_messages() {
    let mut office = Office::default();
    listen(&mut office, "a", &[], &["News"]);
    (0..MAX_PER_NODE).for_each(|_| give(&mut office, 1, "News", &[]));
    send(&mut office, 2, ("to_node", "a".into()));
    assert_eq!((publish(&mut office), office.dropped), (vec!["MNAddressed".into()], MAX_PER_NODE as u64 / 2));
}

#[test]
fn mail_of_version_1_opens_whole() {
    let office = &mut Office::restore(include_bytes!("../../tests/mail-1")).unwrap();
    office.routes.attach((9, 1), "a");
    assert_eq!((letters(office), publish(office)), (vec![1_000, 2_000], vec!["MNAddressed".into()]));
    let area = Value::Geometry(Geometry::rectangle(Surface::Globe, [0.0; 2], [1.0; 2]).unwrap());
    assert_eq!(send(office, 3, ("to_group", "crew".into())), "ab");
    assert_eq!(send(office, 3, ("to_area", area)), "b");
    let connection = &office.audience.connections[&0];
    assert_eq!((&*connection.id, &*connection.gateway), ("a", "north"));
}
