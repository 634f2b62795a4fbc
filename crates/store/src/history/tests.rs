use std::collections::BTreeMap;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use throng_model::{Area, Region, Root, Row, Value, loose};

use super::*;

/// Around the antimeridian, with fields that come and go, and values of every kind.
fn events(random: &mut ChaCha8Rng, times: std::ops::Range<i64>, count: u64) -> Vec<Event> {
    let mut shapes = Shapes::default();
    let event = |_| {
        let (id, at) = (format!("n{}", random.random_range(0..20)), random.random_range(times.clone()));
        let lon: f64 = random.random_range(179.99..180.01);
        let odd = [
            Value::Null,
            Value::Int(7),
            Value::Float(-0.0),
            Value::Float(0.0),
            loose::list([id.as_str().into()].into_iter()),
        ];
        let mut fields = vec![
            ("id", id.as_str().into()),
            ("ts", Value::Int(at)),
            ("lat", Value::Float(random.random_range(59.99..60.01))),
            ("lon", Value::Float(if lon > 180.0 { lon - 360.0 } else { lon })),
            ("odd", odd[random.random_range(0..odd.len())].clone()),
        ];
        fields.retain(|_| random.random_ratio(19, 20));
        Event {
            at,
            root: Root { origin: random.random(), sequence: random.random() },
            late_at: random.random_ratio(1, 10).then_some(at + 5),
            sender: if random.random() { id.as_str().into() } else { "relay".into() },
            shape: shapes.get(
                [b"A", b"B"][random.random_range(0..2)],
                fields.iter().map(|(name, _)| name.as_bytes()),
                true,
            ),
            values: Row::new(fields.into_iter().map(|(_, value)| value)),
        }
    };
    (0..count).map(event).collect()
}

fn selection(random: &mut ChaCha8Rng) -> Selection {
    let from = random.random_range(-100..4_000);
    let mut regions = vec![
        Region::Circle {
            lat: random.random_range(59.99..60.01),
            lon: 179.998,
            radius: random.random_range(0.0..900.0),
        },
        Region::Box(Area { west: 179.995, south: 60.0, east: -179.999, north: 60.004 }),
    ];
    regions.retain(|_| random.random());
    let id = random.random_ratio(1, 3).then(|| format!("n{}", random.random_range(0..20)));
    Selection { times: from..from + random.random_range(0..3_000), regions, id, ..Selection::default() }
}

/// As text, which tells the two zeros apart.
fn ordered(mut events: Vec<Event>) -> Vec<String> {
    sort(&mut events);
    events.iter().map(|event| format!("{event:?}")).collect()
}

fn read(shelf: &Shelf, selection: &Selection) -> Vec<String> {
    let mut events = Vec::new();
    shelf.index().unwrap().packs.iter().for_each(|pack| shelf.read(pack, selection, &mut events).unwrap());
    ordered(events)
}

fn keep(period: i64) -> Keep {
    Keep { period, by_kind: BTreeMap::new(), max_bytes: u64::MAX }
}

#[test]
fn a_shelf_gives_what_a_plain_filter_does_through_merges_and_erasures() {
    for seed in 0..3 {
        let (folder, mut random) = (tempfile::tempdir().unwrap(), ChaCha8Rng::seed_from_u64(seed));
        let (shelf, mut all) = (Shelf::new(folder.path()), Vec::new());
        let mut revision = shelf.revise().unwrap();
        for step in 0..20 {
            let batch = events(&mut random, step * 200..step * 200 + 300, if step == 7 { 5_000 } else { 150 });
            all.extend(batch.clone());
            revision.add(batch).unwrap();
            while revision.merge(&keep(i64::MAX)).unwrap() {}
        }
        all.retain(|event| event.subject().is_none_or(|id| id != "n3"));
        revision.erase("n3", false).unwrap();
        revision.commit().unwrap();
        assert!(revision.index.packs.len() < 50, "80 were written");
        assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), revision.index.packs.len() + 2);
        for selection in (0..30).map(|_| selection(&mut random)).chain([Selection::default()]) {
            let expected = ordered(all.iter().filter(|event| selection.covers(event)).cloned().collect());
            assert_eq!(read(&shelf, &selection), expected, "{selection:?}");
        }
    }
}

#[test]
fn a_revision_that_is_not_committed_leaves_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let shelf = Shelf::new(folder.path());
    let mut revision = shelf.revise().unwrap();
    revision.add(events(&mut ChaCha8Rng::seed_from_u64(1), 0..100, 100)).unwrap();
    assert!(shelf.try_revise().unwrap().is_none() && shelf.index().unwrap().packs.is_empty());
    drop(revision);
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 2);
}

#[test]
fn packs_expire_by_their_type_and_then_by_size() {
    let (folder, mut random) = (tempfile::tempdir().unwrap(), ChaCha8Rng::seed_from_u64(1));
    let mut revision = Shelf::new(folder.path()).revise().unwrap();
    for start in [0, 1_000, 2_000] {
        revision
            .add(events(&mut random, start..start + 100, 100).into_iter().filter(|it| it.late_at.is_none()))
            .unwrap();
    }
    let left = |revision: &Revision| {
        let mut left: Vec<_> =
            revision.index.packs.iter().map(|it| format!("{}{}", it.kind, it.first / 1_000)).collect();
        left.sort();
        left.join(" ")
    };
    revision.expire(&Keep { by_kind: [("B".into(), 500)].into(), ..keep(1_500) }, 2_400);
    assert_eq!(left(&revision), "A1 A2 B2");
    let max_bytes = revision.index.packs.iter().map(|pack| pack.bytes).sum::<u64>() - 1;
    revision.expire(&Keep { max_bytes, ..keep(1_500) }, 2_400);
    assert_eq!(left(&revision), "A2 B2");
}

#[test]
fn damage_costs_one_page_and_names_its_place() {
    let folder = tempfile::tempdir().unwrap();
    let (shelf, mut all) = (Shelf::new(folder.path()), events(&mut ChaCha8Rng::seed_from_u64(1), 0..100, 1_000));
    all.retain(|event| event.kind() == "A" && event.late_at.is_none());
    let mut revision = shelf.revise().unwrap();
    revision.add(all.clone()).and_then(|()| revision.commit()).unwrap();
    let (pack, mut events) = (&revision.index.packs[0], Vec::new());
    let mut bytes = std::fs::read(pack.path(folder.path())).unwrap();
    bytes[40] ^= 1;
    std::fs::write(pack.path(folder.path()), bytes).unwrap();
    let error = shelf.read(pack, &Selection::default(), &mut events).unwrap_err().to_string();
    assert!(error.ends_with(".pack, from byte 0: it is torn or damaged"), "{error}");
    assert!((all.len() - 32..all.len()).contains(&events.len()));
    std::fs::remove_file(folder.path().join("index")).unwrap();
    assert!(shelf.index().unwrap_err().to_string().contains("index"), "a lost index is not an empty shelf");
}
