//! The promise: rewrites, slices and moves of state change nothing, not even the order of results.

mod checkpoints;
mod digests;
mod generated;
mod joins;
mod past;
mod rules;
mod stages;
mod state;
mod succession;
mod thinning;

use cdr_encoding::{from_bytes, to_vec};
use rand::RngExt;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;
use throng_engine::{Engine, Plan};
use throng_epl::{Module, Program, SourceFile, check};
use throng_model::geo::METRES_PER_DEGREE;
use throng_model::{Table, Value};

use super::*;
use crate::strands::Strands;

const SCHEMAS: &str = "
    create schema P(id string, lat double, lon double, r double, v int);
    create schema Q(id string, lat double, lon double, r double, v int);
    create expression e { p => min(coalesce(p.r, 0), 25) };
    create expression d { (a, b) => distance(a.lat, a.lon, b.lat, b.lon) };";

const NOW: &str = "insert into Now select * from P#unique(id)#time(2) output snapshot every 1 sec";

/// `THRONG_SEEDS=100` runs a hundred times as many.
fn seeds(usual: u64) -> u64 {
    usual * std::env::var("THRONG_SEEDS").map_or(1, |factor| factor.parse().unwrap())
}

struct Compared {
    rows: usize,
    /// Whether the last statement's stage has more than one slice.
    divides: bool,
}

/// The error is the checker's, or says that a statement was stopped.
fn compare(rules: &str, seed: u64, rng: &mut ChaCha8Rng) -> Result<Compared, String> {
    let program = compile(&format!("{SCHEMAS}\n{NOW};\n{rules}"))?;
    let named = |name: &str| name.starts_with("Out") || name == "J" && seed.is_multiple_of(3);
    let watched: Vec<_> = program.printable().filter(|(_, name)| named(name)).map(|(stream, _)| stream).collect();
    // Shown if the engine panics.
    println!("seed {seed}: {rules}");
    let input = input(rng);
    let start = input[0].times[0];
    let plan = |optimize| Arc::new(Plan::new(program.clone(), &watched, optimize));
    let whole = |optimize| {
        let (mut engine, mut results) = (Engine::new(plan(optimize), start), Results(watched.clone(), Vec::new()));
        input.iter().for_each(|chunk| engine.feed(chunk, &mut results));
        engine.faults().first().map_or(Ok(results.1), |fault| Err(fault.cause.to_string()))
    };
    let expected = whole(false)?;
    let agree = |way: &str, got: Vec<_>| {
        let place = expected.iter().zip(&got).position(|(a, b)| a != b).unwrap_or(expected.len().min(got.len()));
        let (expected, got) = (expected.get(place), got.get(place));
        assert!(expected == got, "seed {seed}, {way}, row {place}:\n{rules}\nexpected {expected:?}\n     got {got:?}");
    };
    agree("optimized", whole(true).unwrap());
    if let Some(mut strands) = Strands::new(&plan(!seed.is_multiple_of(4)), 2 + seed as usize % 2, &watched, start) {
        let mut results = Results(watched.clone(), Vec::new());
        input.iter().for_each(|chunk| strands.feed(chunk, &mut results));
        agree("on threads", results.1);
    }
    for (optimize, moves) in [(true, false), (true, true), (false, seed.is_multiple_of(2))] {
        let layout = Arc::new(Layout::new(plan(optimize)));
        let mut local = Local::new(layout.clone(), rng.random_range(1..8), watched.clone(), start);
        let mut results = Results(watched.clone(), Vec::new());
        for chunk in &input {
            if moves {
                local.recut(cut(&layout, rng.random_range(1..8), Some(chunk)), carry);
            }
            local.feed(chunk, &mut results);
        }
        assert_eq!(local.finish(&mut results), Ok(Vec::new()));
        agree(&format!("sliced, optimized {optimize}, moves {moves}"), results.1);
    }
    let last = Layout::new(plan(true)).stages.pop();
    Ok(Compared { rows: expected.len(), divides: last.is_some_and(|stage| !matches!(stage.kind, Kind::Global(..))) })
}

fn carry(state: Saved) -> Saved {
    from_bytes::<_, byteorder::LE>(&to_vec::<_, byteorder::LE>(&state).unwrap()).unwrap().0
}

fn compile(text: &str) -> Result<Program, String> {
    compile_in(Module::default(), text)
}

fn compile_in(module: Module, text: &str) -> Result<Program, String> {
    let files = [SourceFile { path: "test.epl".into(), text: text.into() }];
    let checked = check(&files, &[Module { files: vec![0], ..module }], throng_engine::eval::fold);
    checked
        .program
        .ok_or_else(|| checked.diagnostics.iter().map(|diagnostic| diagnostic.render(&files, false)).collect())
}

/// A dozen nodes that jump about a few hundred metres, with ties, gaps, nulls and shared positions.
fn input(rng: &mut ChaCha8Rng) -> Vec<Chunk> {
    let centre = *[[0.0, 0.0], [89.9995, 0.0], [-16.8, 180.0], [-22.97, -43.18]].choose(rng).unwrap();
    let mut time = *[-4_000, 1_700_000_000_000].choose(rng).unwrap();
    let mut chunks = Vec::new();
    for _ in 0..6 {
        let mut chunk = Chunk { tables: vec![Table::new(5); 2], ..Chunk::default() };
        for _ in 0..rng.random_range(1..25) {
            time += if rng.random_ratio(1, 40) { 5_000 } else { *[0, 0, 1, 100, 100, 250].choose(rng).unwrap() };
            let [north, east] = [0; 2].map(|_| f64::from(rng.random_range(-6..=6)) * 17.0 / METRES_PER_DEGREE);
            let lat = f64::min(centre[0] + north, 90.0);
            let lon = (centre[1] + east / centre[0].to_radians().cos() + 180.0).rem_euclid(360.0) - 180.0;
            let id = format!("n{}", rng.random_range(0..12));
            let (r, v) = (rng.random_range(-5.0..40.0), rng.random_range(0..5));
            let row = [id.as_str().into(), Value::Float(lat), Value::Float(lon), Value::Float(r), Value::Int(v)];
            let ty = u32::from(rng.random_ratio(1, 4));
            chunk.tables[ty as usize].push(&row.map(|value| if rng.random_ratio(1, 25) { Value::Null } else { value }));
            chunk.types.push(ty);
            chunk.times.push(time);
        }
        chunks.push(chunk);
    }
    chunks.push(Chunk { clock: Some(time + 6_000), ..Chunk::default() });
    chunks
}

struct Results(Vec<StreamId>, Vec<(Time, StreamId, Row)>);

impl Sink for Results {
    fn wants(&self, stream: StreamId) -> bool {
        self.0.contains(&stream)
    }

    fn emit(&mut self, message: &Message) {
        self.1.extend(message.row.clone().map(|row| (message.order.at, message.stream, row)));
    }
}
