//! A `#history` that reaches into the past gives the same, whether that is searched or loaded, or was part of the input.

use rand::SeedableRng;
use throng_engine::{Overflow, Past, Search};
use throng_model::geo::distance;

use super::generated::draw;
use super::*;

type Event = (Time, usize, Row);

/// It holds a search to its bounds exactly.
struct Stored {
    events: Vec<Event>,
    is_indexed: bool,
}

impl Past for Stored {
    fn is_indexed(&self, stream: StreamId) -> bool {
        self.is_indexed && stream < 2
    }

    fn search(&self, search: &Search, take: &mut dyn FnMut(Order, Row) -> bool) -> Result<(), String> {
        let is_sought = |(at, stream, row): &Event| {
            let place = row[1].as_f64().zip(row[2].as_f64());
            (*stream == search.stream && search.times.contains(at))
                && search.id.as_deref().is_none_or(|id| row[0] == id.into())
                && search.near.is_none_or(|[a, b, radius]| place.is_some_and(|(c, d)| distance(a, b, c, d) <= radius))
        };
        let mut sought = (0..).zip(&self.events).filter(|(_, event)| is_sought(event));
        sought.all(|(sequence, (at, _, row))| take(Order::input(*at, Root { origin: 0, sequence }), row.clone()));
        Ok(())
    }
}

/// The events, and the first chunk that starts a new time.
fn split(input: &[Chunk]) -> Option<(Vec<Event>, usize)> {
    let first = (1..5).rev().find(|&next| input[next - 1].times.last() < input[next].times.first())?;
    Some((input.iter().flat_map(Chunk::events).collect(), first))
}

#[test]
fn searched_loaded_and_seen_pasts_agree() {
    let (mut searched, mut seen, mut rows) = (0, 0, 0);
    for seed in 0..seeds(200) {
        let rng = &mut ChaCha8Rng::seed_from_u64(seed);
        let (rules, input) = (draw("<history>", rng), input(rng));
        let (Ok(program), Some((events, first))) = (compile(&format!("{SCHEMAS}{NOW};{rules}")), split(&input)) else {
            continue;
        };
        let (watched, start) = (Vec::from_iter(program.stream_named("Out")), input[first].times[0]);
        let plan = |optimize| Plan::new(program.clone(), &watched, optimize);
        let hybrid = |optimize, is_indexed| {
            plan(optimize).with_past(start, Arc::new(Stored { events: events.clone(), is_indexed })).unwrap()
        };
        let run = |plan: Plan, input: &[Chunk]| {
            let (mut engine, mut results) =
                (Engine::new(Arc::new(plan), input[0].times[0]), Results(watched.clone(), Vec::new()));
            input.iter().for_each(|chunk| engine.feed(chunk, &mut results));
            assert_eq!(engine.faults(), []);
            Vec::from_iter(results.1.into_iter().filter(|(at, ..)| *at >= start))
        };
        let expected = run(hybrid(false, false), &input[first..]);
        for indexed in [false, true] {
            assert_eq!(
                run(hybrid(true, indexed), &input[first..]),
                expected,
                "seed {seed}, indexed {indexed}: {rules}"
            );
            let layout = Arc::new(Layout::new(Arc::new(hybrid(true, indexed))));
            let (mut local, mut results) =
                (Local::new(layout, 3, watched.clone(), start), Results(watched.clone(), vec![]));
            input[first..].iter().for_each(|chunk| local.feed(chunk, &mut results));
            assert_eq!(local.finish(&mut results), Ok(Vec::new()));
            assert_eq!(results.1, expected, "seed {seed}, sliced, indexed {indexed}: {rules}");
        }
        let others = rules.replace("#history", "");
        if !["#", "Now", "output", "match_recognize"].iter().any(|stateful| others.contains(stateful)) {
            assert_eq!(run(plan(false), &input), expected, "seed {seed}, from the beginning: {rules}");
            seen += 1;
        }
        let optimized = plan(true);
        let mut recalls = optimized.running().flat_map(|(_, step)| step.recalls());
        searched += u64::from(recalls.any(|recall| recall.narrowings().is_some()));
        rows += expected.len() as u64;
    }
    assert!(searched > seeds(40) && seen > seeds(20) && rows > seeds(2_000), "{searched}, {seen}, {rows}");
}

#[test]
fn a_past_that_is_too_large_or_fails_stops_its_statement() {
    struct Lost;
    impl Past for Lost {
        fn is_indexed(&self, _: StreamId) -> bool {
            true
        }

        fn search(&self, _: &Search, _: &mut dyn FnMut(Order, Row) -> bool) -> Result<(), String> {
            Err("no disk".into())
        }
    }
    let rules =
        "insert into Out select (select count(*) from P#history(1 hour) as b where d(a, b) < 500) as n from P as a";
    let program = compile(&format!("{SCHEMAS}{rules}")).unwrap();
    let input = input(&mut ChaCha8Rng::seed_from_u64(1));
    let ((events, first), mut plan) = (split(&input).unwrap(), Plan::new(program, &[2], true));
    let start = input[first].times[0];
    plan.limits.recalled = 3;
    let stored = |is_indexed| Arc::new(Stored { events: events.clone(), is_indexed });
    assert_eq!(plan.with_past(start, stored(false)).unwrap_err().cause, Overflow::Recalled(3));
    let pasts: [(Arc<dyn Past>, _); 2] =
        [(stored(true), Overflow::Recalled(3)), (Arc::new(Lost), Overflow::Past("no disk".into()))];
    for (past, cause) in pasts {
        let (plan, mut results) = (plan.with_past(start, past).unwrap(), Results(vec![2], Vec::new()));
        let mut engine = Engine::new(Arc::new(plan), start);
        engine.feed(&input[first], &mut results);
        assert_eq!(engine.faults(), [Fault { statement: 0, cause }]);
    }
}
