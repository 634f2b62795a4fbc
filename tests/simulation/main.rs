//! The roles' real cores, joined by queues, with a clock that jumps. One seed decides a whole run.
//!
//! `SEEDS=0..10000` runs those seeds. With `THRONG_LOG=info` and `--nocapture`, a run tells what happens.

mod audit;
mod mischief;
mod network;
mod process;
mod rules;
mod storage;
mod world;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;

use rand::RngExt;
use throng_slicing::Seen;

use audit::{Findings, audit};
use process::Core;
use rules::Rules;
use world::{STEP, Seat, World};

type Dice = rand_chacha::ChaCha8Rng;

const RESULTS: &[&str] = &["ClusterList", "MNCloseNeighbors", "Totals", "Surge", "Traffic", "Fast", "Limited"];
const INPUT: &[&str] = &["MNLocationReport"];

fn run(rules: &Rules, seed: u64) -> Findings {
    let mut world = World::new(rules, seed);
    let dice = &mut world.around.dice;
    let (gateways, nodes, is_harsh) = (dice.random_range(1..=3), dice.random_range(1..=4), dice.random_bool(0.4));
    let skew = if dice.random_bool(0.1) { dice.random_range(-30_000..30_000) } else { dice.random_range(-200..200) };
    world.hosts.push((Default::default(), skew));
    let seats = (0..gateways).map(Seat::Gateway).chain((0..nodes).map(Seat::Node)).chain((0..2).map(Seat::Balancer));
    for seat in seats.chain([RESULTS, INPUT].map(Seat::Watcher)) {
        world.returning.push((world.around.now + world.around.dice.random_range(0..1_000), seat));
    }
    world.pass(2_000);
    let end = world.around.now + 40_000;
    while world.around.now < end {
        if world.around.dice.random_bool(STEP as f64 / 4_000.0) {
            mischief::strike(&mut world, is_harsh, end);
        }
        world.step();
    }
    // All may have been leaving as the rest were killed.
    for seat in [Seat::Gateway(0), Seat::Node(0)] {
        world.pass(3_000);
        let role = std::mem::discriminant(&seat);
        if world.those(|other| std::mem::discriminant(&other) == role).is_empty() {
            world.start(seat);
        }
    }
    world.eagerness = 0.0;
    let deadline = end + 60_000 + skew.abs();
    let is_done = |world: &World| {
        world.processes.values().all(|process| match &process.core {
            Core::Watcher { watch, .. } => watch.subscription.given > Some(end + 4_000),
            Core::Operator(..) => false,
            _ => true,
        })
    };
    while !is_done(&world) {
        assert!(world.around.now < deadline, "the deployment is stuck:\n{}", world.describe());
        world.step();
    }
    Findings { is_harsh, ..audit(&world, end) }
}

#[test]
fn subscribers_see_what_a_replay_gives_whatever_happens() {
    if std::env::var_os("THRONG_LOG").is_some() {
        tracing_subscriber::fmt().without_time().with_ansi(false).init();
    }
    let range = std::env::var("SEEDS").unwrap_or("0..12".into());
    let [first, end] =
        <[&str; 2]>::from(range.split_once("..").expect("SEEDS=FROM..TO")).map(|end| end.parse::<u64>().unwrap());
    let (rules, seeds, outcomes) = (Rules::new(), Mutex::new(first..end), Mutex::new(Vec::new()));
    let next = || seeds.lock().unwrap().next();
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().unwrap().get() {
            scope.spawn(|| {
                while let Some(seed) = next() {
                    let outcome = catch_unwind(AssertUnwindSafe(|| run(&rules, seed)))
                        .inspect_err(|_| eprintln!("seed {seed} failed"));
                    let counted = |mut found: Findings| (std::mem::take(&mut found.results).len(), found);
                    outcomes.lock().unwrap().push((seed, outcome.ok().map(counted)));
                }
            });
        }
    });
    let outcomes = outcomes.into_inner().unwrap();
    let passed = || outcomes.iter().filter_map(|(_, outcome)| outcome.as_ref());
    let sum = |count: fn(&Findings) -> usize| passed().map(|(_, found)| count(found)).sum::<usize>();
    let results: usize = passed().map(|(results, _)| results).sum();
    let mild = sum(|found| usize::from(!found.is_harsh));
    let excused = sum(|found| usize::from(!found.is_harsh && (found.gaps > 0 || !found.flaws.is_empty())));
    println!(
        "{} seeds passed: {results} results, {} epochs, {} changes of the rules, {} closed spans; {} had a gap and {} a \
         flaw; {excused} of the {mild} mild ones had either",
        passed().count(),
        sum(|found| found.epochs),
        sum(|found| found.eras - 1),
        sum(|found| found.seals),
        sum(|found| usize::from(found.gaps > 0)),
        sum(|found| usize::from(!found.flaws.is_empty())),
    );
    let failed: Vec<_> = outcomes.iter().filter(|(_, outcome)| outcome.is_none()).map(|(seed, _)| seed).collect();
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
    // What a gap or a flaw covers is not compared, so they must stay the rare outcome of two faults at once.
    assert!(excused <= 1 + mild / 20, "too many mild runs had a gap or a flaw");
}

#[test]
fn a_seed_replays_exactly() {
    let rules = Rules::new();
    let first = run(&rules, 3);
    assert!(first.results.len() > 500 && first.epochs > 2);
    assert_eq!(first, run(&rules, 3));
}

#[test]
fn a_slow_watcher_is_cut_off_and_slows_nobody() {
    let rules = Rules::new();
    let mut world = World::new(&rules, 1);
    world.trip = "x".repeat(30_000);
    world.around.network.credit = 8;
    let seats = [Seat::Watcher(&["MNsTooClose"]), Seat::Watcher(&["Traffic"]), Seat::Gateway(0), Seat::Node(0)];
    let [slow, other, ..] = seats.map(|seat| world.start(seat));
    world.start(Seat::Balancer(0));
    world.processes.get_mut(&slow).unwrap().unread = Some(Vec::new());
    world.pass(600_000);
    world.processes.get_mut(&slow).unwrap().unread = None;
    let Core::Watcher { watch, .. } = &world.processes[&other].core else { unreachable!() };
    assert!(watch.subscription.given > Some(world.around.now - 3_000));

    world.pass(60_000);
    let Core::Watcher { seen, .. } = &world.processes[&slow].core else { unreachable!() };
    assert!(seen.iter().any(|seen| matches!(seen, Seen::CutOff)));
}

/// The courier learns the streams that are offered only with the rules, when senders may already serve it.
#[test]
fn a_newcomer_gets_the_streams_that_it_adds_before_it_has_the_rules() {
    let rules = Rules::new();
    let mut world = World::new(&rules, 1);
    for seat in [Seat::Gateway(0), Seat::Node(0), Seat::Balancer(0)] {
        world.start(seat);
    }
    world.pass(10_000);
    let newcomer = world.start(Seat::Watcher(&["Traffic"]));
    world.around.store.down_until = world.around.now + 1_000;
    world.pass(900);
    let Core::Watcher { watch, .. } = &mut world.processes.get_mut(&newcomer).unwrap().core else { unreachable!() };
    watch.subscription.names.push("Totals".into());
    world.pass(15_000);
    let Core::Watcher { seen, .. } = &world.processes[&newcomer].core else { unreachable!() };
    let (results, gaps) = audit::read(seen);
    assert!(gaps.is_empty() && results.iter().any(|(_, name, _)| name == "Totals"));
}
