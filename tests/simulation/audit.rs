//! Holds what subscribers saw against plain replay of the on-time input.

use std::collections::BTreeMap;

use throng_engine::Message;
use throng_gateway::{Admission, Block, Entry, Journal};
use throng_link::Verdict;
use throng_member::decode;
use throng_model::{Order, Root, Row, Time, Value};
use throng_slicing::Seen;
use throng_slicing::wire::{Assignment, Digest, Era};

use crate::process::Core;
use crate::rules::Outcome;
use crate::world::World;

/// What a run came to.
#[derive(Debug, Default, PartialEq)]
pub struct Findings {
    /// Whether gateways may have stayed away past the patience, and the store have lost all checkpoints.
    pub is_harsh: bool,
    pub results: Vec<Outcome>,
    pub epochs: usize,
    pub eras: usize,
    pub seals: usize,
    pub gaps: usize,
    pub flaws: Vec<String>,
}

/// Each watcher must have come as far as `reached`.
pub fn audit(world: &World, reached: Time) -> Findings {
    let plan = world.plan().expect("an assignment");
    let plans: Vec<Assignment> = world.around.store.plans.values().filter_map(|bytes| decode(bytes)).collect();
    let (entries, eras) = (stored(world, &plan), eras(&plans));
    let mut findings = Findings {
        epochs: plans.iter().filter(|plan| plan.epoch == plan.serial).count(),
        eras: eras.len(),
        seals: plan.sources.iter().flat_map(|source| &source.spans).filter(|span| span.until < Time::MAX).count(),
        flaws: plan.flaws.iter().map(|flaw| flaw.text.clone()).collect(),
        ..Findings::default()
    };
    check_verdicts(world, &plan, &entries);
    let trusted_until = plan.flaws.iter().map(|flaw| flaw.from).fold(Time::MAX, Time::min);
    let opener = plans.iter().rfind(|past| past.epoch == past.serial && past.resume.at == plan.origin).unwrap().reader;
    let mut replays = BTreeMap::new();
    let mut expected = Vec::new();
    for (place, era) in eras.iter().enumerate() {
        let span = Order::frontier(era.from)..Order::frontier(eras.get(place + 1).map_or(Time::MAX, |next| next.from));
        let replay = || {
            let input = input(world, &plan, opener, &entries, era.rules);
            world.rules.replay(era.rules, &input, plan.origin, world.around.now + 60_000)
        };
        expected.extend(
            replays.entry(era.rules).or_insert_with(replay).iter().filter(|(order, ..)| span.contains(order)).cloned(),
        );
    }
    for process in world.processes.values() {
        let Core::Watcher { watch, seen } = &process.core else { continue };
        let given = watch.subscription.given.unwrap_or(Time::MIN);
        assert!(given >= reached, "a watcher is {} ms short of the end", reached.saturating_sub(given));
        let (results, gaps) = read(seen);
        assert!(results.is_sorted_by(|a, b| a.0 < b.0), "a result came twice, or out of order");
        // A watcher is owed nothing from before it began.
        let begun = results.first().map_or(plan.origin, |(first, ..)| first.at + 1);
        let is_compared = |(order, name, _): &&Outcome| {
            let is_in = |from: Time, to: Time| (Order::frontier(from)..Order::frontier(to)).contains(order);
            let is_owed = is_in(begun, given.min(trusted_until));
            is_owed && watch.subscription.names.contains(name) && !gaps.iter().any(|&(from, to)| is_in(from, to))
        };
        let plain = |(order, name, row): &Outcome| (order.at, name.clone(), row.clone());
        let (mut owed, mut had) =
            (expected.iter().filter(is_compared).map(plain), results.iter().filter(is_compared).map(plain));
        while let pair @ ((Some(_), _) | (_, Some(_))) = (had.next(), owed.next()) {
            let sources = &plan.sources;
            assert_eq!(pair.0, pair.1, "the deployment gave the left, and replay the right\n{eras:?}\n{sources:?}");
        }
        tracing::info!(names = ?watch.subscription.names, ?gaps, "audited");
        findings.gaps += gaps.len();
        findings.results.extend(results);
    }
    findings
}

/// Each event once, with its final verdict, in the order in which rules get them.
fn stored(world: &World, plan: &Assignment) -> Vec<Entry> {
    let mut by_root = BTreeMap::<Root, Entry>::new();
    for ((disk, _), log) in world.hosts.iter().zip(1..) {
        let mut disk = disk.clone();
        let mut position = disk.seek(Time::MIN).unwrap();
        while let Some(block) = disk.read(&mut position).unwrap() {
            for mut entry in Block::from_bytes(&block).unwrap().entries {
                let is_in_gap = plan.source(log).is_some_and(|source| source.gap_at(entry.due()).is_some());
                entry.late_at = entry.late_at.or(is_in_gap.then_some(entry.stamped));
                if entry.late_at.is_none() || !by_root.contains_key(&entry.root) {
                    by_root.insert(entry.root, entry);
                }
            }
        }
    }
    let mut entries = Vec::from_iter(by_root.into_values());
    entries.sort_by_key(Entry::due);
    entries
}

/// Nothing acknowledged is lost, and what was on time stays so unless its gateway was sealed.
fn check_verdicts(world: &World, plan: &Assignment, entries: &[Entry]) {
    let by_root: BTreeMap<Root, &Entry> = entries.iter().map(|entry| (entry.root, entry)).collect();
    for (root, verdict) in world.verdicts.iter().filter(|(_, verdict)| !matches!(verdict, Verdict::Refused(_))) {
        let entry = by_root.get(root).expect("an acknowledged event is stored");
        let was_sealed = plan.sources.iter().any(|source| source.gap_at(entry.stamped).is_some());
        assert!(*verdict == Verdict::Late || entry.late_at.is_none() || was_sealed, "{entry:?} was on time");
    }
}

/// All that there have been. An era replaces those from its time on.
fn eras(plans: &[Assignment]) -> Vec<Era> {
    let mut eras = Vec::<Era>::new();
    for plan in plans.iter().filter(|plan| !plan.sources.is_empty()) {
        eras.retain(|era| era.from < plan.eras[0].from);
        eras.extend(&plan.eras);
    }
    eras
}

/// The on-time events, and the versions of the table that counted. `opener` is the log that gave the first.
fn input(world: &World, plan: &Assignment, opener: u64, entries: &[Entry], rules: Digest) -> Vec<Message> {
    let (program, stream) = (world.rules.program(rules), world.rules.table(rules));
    let mut input: Vec<_> = entries
        .iter()
        .filter(|entry| entry.late_at.is_none())
        .filter_map(|entry| entry.message(&mut Admission::new(program)))
        .collect();
    for source in &plan.sources {
        let files = &world.hosts[source.log as usize - 1].0.0.borrow().ever_kept;
        let versions: BTreeMap<Time, Row> = files
            .values()
            .map(|file| decode::<(u64, Time, Row)>(file).unwrap())
            .map(|(_, at, rows)| (at, rows))
            .collect();
        let first = versions.range(..=plan.origin).rfind(|(at, _)| source.covers(**at)).or(versions.first_key_value());
        let first = first.filter(|_| source.log == opener).map(|(_, rows)| (&plan.origin, rows));
        for (&at, rows) in versions.range(plan.origin + 1..).filter(|(at, _)| source.covers(**at)).chain(first) {
            let order = Order::input(at, Root { origin: 0, sequence: stream as u64 });
            input.push(Message { stream, order, row: Some(Row::new([Value::Row(rows.clone())])) });
        }
    }
    input.sort_by(|a, b| a.order.cmp(&b.order));
    input
}

pub fn read(seen: &[Seen]) -> (Vec<Outcome>, Vec<(Time, Time)>) {
    let (mut results, mut gaps, mut rules) = (Vec::new(), Vec::new(), None);
    for seen in seen {
        match seen {
            Seen::Rules(_, layout) => rules = Some(&layout.plan.program),
            Seen::Events(events) => results.extend(events.iter().map(|Message { stream, order, row }| {
                (order.clone(), rules.unwrap().name(*stream).to_owned(), row.clone().unwrap())
            })),
            Seen::Gap(from, to) => gaps.push((*from, *to)),
            Seen::CutOff => panic!("a watcher was cut off"),
            Seen::Begun | Seen::Flaw(_) => {}
        }
    }
    (results, gaps)
}
