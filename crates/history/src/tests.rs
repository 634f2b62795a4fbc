//! Real logs and shelves, against a plain list of the same events.

use std::collections::BTreeMap;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tempfile::TempDir;
use throng_member::Archive;
use throng_model::time::now;
use throng_model::{Region, Root, Schema, Time, Type, Value};
use throng_slicing::wire::{Source, Span, Standing};
use throng_store::history::{decode_page, encode_page, sort};
use throng_store::log::{Log, Retention};

use crate::folder::Part;
use crate::local::{Cursor, Request};
use crate::*;

struct Rig {
    history: History,
    logs: Vec<Log>,
    /// With the place of its log.
    all: Vec<(usize, Event)>,
    random: ChaCha8Rng,
    /// Events come from this time on.
    start: Time,
    data: TempDir,
    _runtime: tokio::runtime::Runtime,
}

impl Rig {
    fn new(seed: u64) -> Self {
        let (data, runtime) = (tempfile::tempdir().unwrap(), tokio::runtime::Runtime::new().unwrap());
        let without = |block: &[u8], id: &str| {
            let events = decode_page(block)?;
            let rest = Vec::from_iter(events.iter().filter(|event| event.subject().unwrap() != id));
            (rest.len() < events.len()).then(|| encode_page(rest.into_iter()))
        };
        let codec = Codec { events: |block, _| decode_page(block), without };
        let keep = Keep { period: 3_600_000, by_kind: BTreeMap::new(), max_bytes: u64::MAX };
        let archive = Archive::open(data.path().join("checkpoints").to_str().unwrap()).unwrap();
        let history = History::new(Folder::new(data.path(), keep, codec), archive, runtime.handle().clone());
        let open = |name| Log::open(&data.path().join(LOGS).join(name), Retention { age: 1 << 40, bytes: 1 << 30 });
        let (logs, random) = (["a", "b"].map(|name| open(name).unwrap()).into(), ChaCha8Rng::seed_from_u64(seed));
        Rig { history, logs, all: Vec::new(), random, start: now() - 60_000, data, _runtime: runtime }
    }

    /// Logs a block at each gateway, and now and then copies one to its shelf. Some events are late, and some come to
    /// both. Gives those that are on time.
    fn log(&mut self, times: std::ops::Range<Time>, count: u64) -> Vec<Event> {
        let schema = Schema::new("Fix", [("id", Type::String), ("lat", Type::Double), ("lon", Type::Double)]);
        let (mut shapes, mut blocks, random) = (Shapes::default(), [Vec::new(), Vec::new()], &mut self.random);
        for _ in 0..count {
            let key = (self.start + random.random_range(times.clone()), Root { origin: random.random(), sequence: 0 });
            let id = format!("node-{}", random.random_range(0..9));
            let row = [id.as_str().into(), Value::Float(random.random_range(0.0..0.02)), Value::Float(7.0)];
            let (event, first) = (shapes.event(key, &schema, &row), random.random_range(0..2));
            let late = Event { late_at: Some(self.start + times.end), ..event.clone() };
            match random.random_range(0..10) {
                0 => blocks[first].push(Event { at: late.at - random.random_range(0..=times.start), ..late }),
                1 => [(first, event), (1 - first, late)].into_iter().for_each(|(log, event)| blocks[log].push(event)),
                _ => blocks[first].push(event),
            }
        }
        for (place, (log, block)) in self.logs.iter_mut().zip(&blocks).enumerate() {
            log.append(self.start + times.end, &encode_page(block.iter())).unwrap();
            self.all.extend(block.iter().map(|event| (place, event.clone())));
            if random.random_ratio(2, 3) {
                archiver::copy(&self.history.folder, Part::Log(log.id), &log.reader(), &log.marks).unwrap();
            }
        }
        let mut on_time = Vec::from_iter(blocks.into_iter().flatten().filter(|event| event.late_at.is_none()));
        sort(&mut on_time);
        on_time
    }

    fn expected(&self, selection: &Selection, judge: impl Fn(usize, Event) -> Event) -> Vec<Event> {
        let judged = self.all.iter().cloned().map(|(log, event)| judge(log, event));
        let is_selected = |event: &Event| selection.covers(event) && (event.late_at.is_none() || !selection.on_time);
        let mut events = judged.filter(is_selected).collect();
        sort(&mut events);
        events
    }
}

fn fixes() -> Selection {
    Selection { kinds: vec!["Fix".into()], ..Selection::default() }
}

#[test]
fn a_scan_gives_each_event_once_and_in_order_while_the_shelves_change() {
    for seed in 0..3 {
        let mut rig = Rig::new(seed);
        (0..20).for_each(|step| drop(rig.log(step * 100..step * 100 + 100, 150)));
        let gap = rig.start + 700..rig.start + 900;
        let spans = |spans: &[(Time, Time)]| spans.iter().map(|&(from, until)| Span { from, until }).collect();
        let source = |log: &Log, spans| {
            (log.id, Source { log: log.id, name: String::new(), member: 0, standing: Standing::Sending, spans, end: 0 })
        };
        let sealed = source(&rig.logs[0], spans(&[(0, gap.start), (gap.end, Time::MAX)]));
        let sources = BTreeMap::from([sealed, source(&rig.logs[1], spans(&[(0, Time::MAX)]))]);
        for round in 0..8 {
            let from = rig.start + rig.random.random_range(0..800);
            let selection = Selection {
                times: from..rig.start + 2_000,
                regions: Vec::from_iter((round % 3 == 1).then_some(Region::Circle {
                    lat: 0.01,
                    lon: 7.0,
                    radius: 700.0,
                })),
                id: (round == 5).then(|| "node-2".into()),
                on_time: round % 2 == 0,
                ..fixes()
            };
            let judge = |log, event: Event| match log == 0 && gap.contains(&event.due()) {
                true => Event { late_at: Some(event.due()), ..event },
                false => event,
            };
            let (expected, mut found) = (rig.expected(&selection, judge), Vec::new());
            let mut cursor =
                Cursor::new(rig.history.folder.clone(), Request { selection, sources: sources.clone() }, None);
            while let Some(events) = cursor.read().unwrap() {
                found.extend(events);
                // It replaces packs that the cursor has yet to read.
                if round % 4 == 3 && rig.random.random_ratio(1, 8) {
                    let mut revision = rig.history.folder.shelf(Part::Log(rig.logs[0].id)).revise().unwrap();
                    let (shelf, mut events) = (rig.history.folder.shelf(Part::Log(rig.logs[0].id)), Vec::new());
                    revision
                        .index
                        .packs
                        .drain(..)
                        .for_each(|it| shelf.read(&it, &Selection::default(), &mut events).unwrap());
                    revision.add(events).and_then(|()| revision.commit()).unwrap();
                }
            }
            assert!(expected.len() > 50 && cursor.damage.is_empty(), "{:?}", cursor.damage);
            assert!(found == expected, "seed {seed}, round {round}: {} for {}", found.len(), expected.len());
        }
    }
}

#[test]
fn a_follower_misses_and_repeats_nothing_as_it_goes_from_pull_to_push_and_back() {
    for seed in 0..3 {
        let (mut rig, broadcast) = (Rig::new(seed), Broadcast::new(20_000));
        (0..5).for_each(|step| drop(rig.log(step * 100..step * 100 + 100, 30)));
        let selection = Selection { times: rig.start + 150..rig.start + 3_950, on_time: true, ..fixes() };
        let mut follower = Follower::new(rig.history.clone(), &broadcast, selection.clone());
        let (mut found, mut modes, mut given) = (Vec::<Event>::new(), Vec::new(), Time::MIN);
        for step in 5..40 {
            let (is_burst, until) = ((15..20).contains(&step), rig.start + step * 100 + 100);
            let events = rig.log(step * 100..step * 100 + 100, if is_burst { 300 } else { 30 });
            let is_heard = step != 30;
            broadcast.push(is_heard.then_some(until - 100), until, if is_heard { &events } else { &[] });
            while given < until.min(selection.times.end) && (step == 39 || !is_burst && step % 3 != 1) {
                let Step { events, frontier, mode } = follower.next().unwrap().unwrap();
                assert!(events.iter().all(|event| event.at >= given), "an event came after its frontier");
                given = frontier.unwrap_or(given);
                found.extend(events);
                modes.push(mode);
            }
        }
        modes.dedup();
        assert_eq!(modes, [Mode::CatchingUp, Mode::Push, Mode::Pull, Mode::Push, Mode::Pull, Mode::Push]);
        assert!(follower.next().is_none() && found == rig.expected(&selection, |_, event| event), "seed {seed}");
    }
}

#[test]
fn a_follower_of_one_node_gets_its_events_that_have_no_id() {
    let (mut rig, broadcast) = (Rig::new(1), Broadcast::new(20_000));
    let (start, schema) = (rig.start, Schema::new("Fix", [("n", Type::Long)]));
    broadcast.push(None, start, &[]);
    let selection = Selection { times: start..start + 10, id: Some("a".into()), ..fixes() };
    let mut follower = Follower::new(rig.history.clone(), &broadcast, selection);
    broadcast.push(Some(start), start + 5, &[]);
    assert_eq!(follower.next().unwrap().unwrap().mode, Mode::Push);
    let pushed = [0, 1].map(|n| Shapes::default().event((start + 5 + n, Root::default()), &schema, &[Value::Int(n)]));
    let logged = [0, 1].map(|n| Event { sender: ["a", "b"][n].into(), ..pushed[n].clone() });
    rig.logs[0].append(start + 10, &encode_page(logged.iter())).unwrap();
    broadcast.push(Some(start + 5), start + 10, &pushed);
    let steps = Vec::from_iter(follower.map(Result::unwrap));
    assert!(steps.iter().all(|step| step.mode == Mode::Push));
    assert_eq!(Vec::from_iter(steps.into_iter().flat_map(|step| step.events)), logged[..1]);
}

#[test]
fn a_forgotten_node_leaves_the_shelves_and_a_log_that_is_being_written() {
    let mut rig = Rig::new(1);
    (0..10).for_each(|step| drop(rig.log(step * 100..step * 100 + 100, 60)));
    let about = rig.expected(&Selection { id: Some("node-3".into()), ..fixes() }, |_, event| event);
    let history = rig.history.clone();
    let forgetting = std::thread::spawn(move || history.forget("node-3").unwrap());
    while !forgetting.is_finished() {
        rig.log(1_000..1_001, 0);
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    let Forgotten { events, missing } = forgetting.join().unwrap();
    assert_eq!((events as usize, missing), (about.len(), Vec::new()));
    rig.all.retain(|(_, event)| event.subject().unwrap() != "node-3");
    let read = |rig: &Rig| rig.history.scan(&fixes()).unwrap().flat_map(Result::unwrap).collect::<Vec<_>>();
    assert!(read(&rig) == rig.expected(&fixes(), |_, event| event));
    std::fs::remove_dir_all(rig.data.path().join("history")).unwrap();
    assert!(read(&rig) == rig.expected(&fixes(), |_, event| event), "the logs alone");
}
