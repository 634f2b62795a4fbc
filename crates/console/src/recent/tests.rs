use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use throng_epl::{Span, Stream, StreamKind};
use throng_model::{Root, Type, Value};

use super::*;

fn program(names: &[&str]) -> Program {
    let stream = |name: &&str| Stream {
        schema: Arc::new(Schema::new(name, [("n", Type::Long)])),
        declared: true,
        kind: StreamKind::Events,
        span: Span { file: 0, start: 0, end: 0 },
    };
    Program { streams: names.iter().map(stream).collect(), statements: Vec::new() }
}

/// Whatever is dropped or missed, a reader gets the rest in order and once, and is told of a gap around all that it lacks.
#[test]
fn a_reader_gets_every_event_or_is_told_of_its_gap() {
    let (mut gaps, mut whole_runs) = (0, 0);
    for seed in 0..200 {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let mut recent = Recent::new(if seed % 2 == 0 { 4_000 } else { usize::MAX });
        recent.switch(&program(&["A", "B", "C"]), &[0, 1, 2]);
        recent.advance(None, 0);
        let (wanted, mut from) = (|name: &str| name != "B", Tick::frontier(0));
        let (mut sent, mut got, mut told) = (Vec::new(), Vec::new(), Vec::new());
        for at in 0..100 {
            let is_missed = seed % 3 == 0 && rng.random_ratio(1, 30);
            let inputs = (0..rng.random_range(0..6)).map(|sequence| Order::input(at, Root { origin: 0, sequence }));
            for order in inputs.chain(vec![Order::timer(at + 1); rng.random_range(0..3)]) {
                let (stream, value) = (rng.random_range(0..3), Value::Int(rng.random()));
                sent.extend((stream != 1).then(|| (Tick::new(order.at, order.phase), value.clone())));
                if !is_missed {
                    recent.push(&Message { stream, order, row: Some(Row::new([value])) });
                }
            }
            if is_missed {
                recent.miss(at, at + 1);
            }
            recent.advance(None, at + 1);
            while from < Tick::frontier(at + 1) && (at == 99 || rng.random_ratio(1, 3)) {
                match recent.read(wanted, from, 4) {
                    Passage::Gap(end) => told.push(std::mem::replace(&mut from, end)..end),
                    Passage::Events { items, next, .. } => {
                        got.extend(items.iter().map(|item| (item.tick, item.row[0].clone())));
                        from = next;
                    }
                }
            }
        }
        sent.retain(|(tick, _)| !told.iter().any(|gap| gap.contains(tick)));
        assert_eq!(got, sent, "seed {seed}");
        assert!(told.is_empty() || seed % 2 == 0 || seed % 3 == 0, "seed {seed}");
        assert!(seed % 2 == 1 || recent.bytes <= 4_000);
        (gaps, whole_runs) = (gaps + told.len(), whole_runs + usize::from(told.is_empty()));
    }
    assert!(gaps > 100 && whole_runs > 50, "{gaps} {whole_runs}");
}

#[test]
fn new_rules_leave_a_gap_only_in_a_stream_that_ran_unkept() {
    let mut recent = Recent::new(usize::MAX);
    recent.switch(&program(&["Kept", "Inner"]), &[0]);
    recent.advance(Some(5), 10);
    assert!(recent.keeps(|name| name != "Inner", None) && !recent.keeps(|_| true, None));
    recent.switch(&program(&["New", "Kept", "Inner"]), &[0, 1, 2]);
    let whole_from = |wanted: &str| recent.whole_from(|name| name == wanted).map(Tick::at);
    assert_eq!(["Kept", "New", "Inner"].map(whole_from), [Some(5), Some(5), Some(10)]);
}

#[test]
fn a_stream_that_ran_unkept_is_still_lacking_once_it_has_gone() {
    let (mut recent, old, new) = (Recent::new(usize::MAX), program(&["Kept", "Inner"]), program(&["Kept"]));
    recent.switch(&old, &[0]);
    recent.advance(Some(5), 10);
    recent.switch(&new, &[0]);
    recent.advance(None, 20);
    // The rules go back to a checkpoint, and catch up.
    [&old, &new].into_iter().for_each(|rules| recent.switch(rules, &[0]));
    assert_eq!([9, 10].map(|at| recent.keeps(|_| true, Some(Tick::frontier(at)))), [false, true]);
    assert!(matches!(recent.read(|_| true, Tick::frontier(9), 1), Passage::Gap(end) if end.at() == 10));
}
