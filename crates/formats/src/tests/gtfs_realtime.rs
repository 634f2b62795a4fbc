use prost::encoding::{bytes, float, uint64};

use super::*;
use crate::{FeedError, GtfsFeed};

fn nested(tag: u32, parts: &[&[u8]]) -> Vec<u8> {
    let mut out = Vec::new();
    bytes::encode(tag, &parts.concat(), &mut out);
    out
}

fn whole(tag: u32, number: u64) -> Vec<u8> {
    let mut out = Vec::new();
    uint64::encode(tag, &number, &mut out);
    out
}

fn position(lat: f32, lon: f32) -> Vec<u8> {
    let mut out = Vec::new();
    [(1, lat), (2, lon), (5, 5.1)].iter().for_each(|(tag, number)| float::encode(*tag, number, &mut out));
    nested(2, &[&out])
}

/// A bus with a time of its own, one without, one at 0, 0, and an alert.
fn feed(seconds: u64) -> Vec<u8> {
    let entity = |id: &[u8], vehicle: &[&[u8]]| nested(2, &[&nested(1, &[id]), &nested(4, vehicle)]);
    let (trip, vehicle) = (nested(1, &[&nested(5, &[b"S\xe9"]), &whole(6, 0)]), nested(8, &[&nested(1, &[b"bus"])]));
    [
        nested(1, &[&nested(1, &[b"2.0"]), &whole(3, seconds)]),
        entity(b"1", &[&trip, &position(1.5, 2.5), &whole(5, 1_700_000_000), &vehicle]),
        entity(b"2", &[&position(3.5, 4.5)]),
        entity(b"3", &[&position(0.0, 0.0)]),
        nested(2, &[&nested(1, &[b"4"]), &nested(5, &[])]),
    ]
    .concat()
}

#[test]
fn vehicles_become_fixes_and_other_entities_are_counted() {
    let decoded = GtfsFeed::decode(&feed(1_700_000_030), None).unwrap();
    let fixes: Vec<_> = decoded.fixes.iter().map(|fix| (&*fix.id, fix.time, fix.lat, fix.lon)).collect();
    assert_eq!(fixes, [("bus", T, 1.5, 2.5), ("2", T + 30_000, 3.5, 4.5)]);
    let fields = [("speed", Value::Float(5.1)), ("route", "Sé".into()), ("direction", "0".into())];
    assert_eq!(decoded.fixes[0].fields, fields);
    assert_eq!((decoded.time, decoded.summary.skipped(), decoded.summary.findings.len()), (Some(T + 30_000), 1, 2));
    assert_eq!(GtfsFeed::decode(&feed(0), Some(7)).unwrap().fixes[1].time, 7);
    assert_eq!(GtfsFeed::decode(&feed(0), None).unwrap().summary.skipped(), 2);
}

#[test]
fn what_is_no_whole_feed_is_an_error() {
    assert_eq!(GtfsFeed::decode(b"<html>", None), Err(FeedError::NoHeader));
    assert!(matches!(GtfsFeed::decode(&feed(1)[..20], None), Err(FeedError::Damaged { offset: 9, .. })));
}

#[test]
fn a_file_may_hold_feeds_end_to_end() {
    let joined = [feed(1_700_000_030), feed(1_700_000_060)].concat();
    for bytes in [joined.clone(), gzipped(&joined)] {
        let outcome = read(bytes);
        assert_eq!(outcome.times(), [T, T, T + 30_000, T + 60_000]);
        assert_eq!(outcome.rows()[0][4..], [Value::Float(5.1), "Sé".into()]);
        assert!(outcome.summary.to_string().contains("skipped 2 rows: position is exactly 0, 0 (first on entity 3"));
    }
    assert_eq!(read_with(&joined, columns("id=route")).unwrap().rows()[1][0], "Sé".into());
    let alert = nested(2, &[&nested(5, &[])]);
    assert_refused(
        [&feed(1)[..9], &alert].concat(),
        Options::default(),
        &["no usable row", "not a vehicle's position"],
    );
    assert_refused(&joined, Options { strict: true, ..Options::default() }, &["entity 3: position"]);
    assert_refused(
        &joined[..joined.len() - 1],
        Options::default(),
        &[&format!("cut short at byte {}", joined.len() - 7)],
    );
}
