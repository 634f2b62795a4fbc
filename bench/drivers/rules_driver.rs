//! Throng's side of `rules.py`: the engine alone. `EsperDriver.java` is its twin.
//!
//! - `speed RULES EVENTS LAPS` holds the events in memory, and feeds them again for each lap, later in time. After a
//!   lap it prints the nanoseconds that it took, and the number and the checksum of all results so far.
//! - `threads RULES EVENTS LAPS THREADS` does the same as `throng run --threads` would, in chunks of a file's size.
//! - `memory RULES EVENTS` feeds the events as it reads them, and prints the peak of its resident bytes.
//!
//! `EVENTS` is a CSV file of `ts,id,speed,zone`. Each rule inserts an id and a double into `Out0`, `Out1` and so on.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use throng_engine::{Message, Plan, Sink};
use throng_epl::{Program, StreamId};
use throng_model::{Chunk, Table, Value};
use throng_repo::{Choice, Repository};
use throng_slicing::{Replay, Spread};

/// That of `throng` itself.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let (rules, events, laps, threads) = match &arguments[..] {
        [mode, rules, events, laps] if mode == "speed" => (rules, events, Some(laps.parse()?), None),
        [mode, rules, events, laps, threads] if mode == "threads" => {
            (rules, events, Some(laps.parse()?), Some(threads.parse()?))
        }
        [mode, rules, events] if mode == "memory" => (rules, events, None, None),
        _ => bail!("expected `speed RULES EVENTS LAPS`, `threads RULES EVENTS LAPS THREADS` or `memory RULES EVENTS`"),
    };
    let rules = Repository::here_or_library()?.rules(&Choice { files: vec![rules.into()], ..Choice::default() })?;
    let mut tally = Tally::new(&rules.program);
    let stream = rules.program.stream_named("Fix").context("the rules declare no `Fix`")?;
    let chunks = read(events, stream, threads.map_or(CHUNK_EVENTS, |_| FILE_CHUNK_EVENTS))?;
    let (plan, spread) =
        (Plan::new(rules.program, &rules.outputs, true), threads.map_or(Spread::Whole, Spread::Threads));
    let mut replay = Replay::new(Arc::new(plan), Vec::new(), spread, rules.outputs);
    match laps {
        Some(laps) => speed(&mut replay, chunks.collect::<Result<_>>()?, laps, &mut tally)?,
        None => memory(&mut replay, chunks, &mut tally)?,
    }
    ensure!(replay.faults().is_empty(), "rules were stopped: {:?}", replay.faults());
    Ok(())
}

fn speed(replay: &mut Replay, mut chunks: Vec<Chunk>, laps: usize, tally: &mut Tally) -> Result<()> {
    let times = || chunks.iter().flat_map(|chunk| &chunk.times);
    let (first, last) = times().min().zip(times().max()).context("there are no events")?;
    let span = last + 1 - first;
    for _ in 0..laps {
        let began = Instant::now();
        chunks.iter().for_each(|chunk| replay.feed(chunk, tally));
        println!("{} {} {}", began.elapsed().as_nanos(), tally.rows, tally.checksum);
        chunks.iter_mut().flat_map(|chunk| &mut chunk.times).for_each(|time| *time += span);
    }
    Ok(())
}

fn memory(replay: &mut Replay, chunks: impl Iterator<Item = Result<Chunk>>, tally: &mut Tally) -> Result<()> {
    for chunk in chunks {
        replay.feed(&chunk?, tally);
    }
    let status = fs::read_to_string("/proc/self/status")?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next());
    println!("{}", peak.context("the kernel tells no peak of memory")?.parse::<u64>()? * 1024);
    Ok(())
}

/// Not through `throng_formats`, which holds a whole file in order to sort it.
fn read(path: &str, stream: StreamId, events: usize) -> Result<impl Iterator<Item = Result<Chunk>> + use<>> {
    let mut lines = BufReader::new(File::open(path)?).lines().skip(1).peekable();
    Ok(std::iter::from_fn(move || {
        lines.peek()?;
        let mut chunk = Chunk { tables: vec![Table::new(3); stream + 1], ..Chunk::default() };
        let filled = lines.by_ref().take(events).try_for_each(|line| push(&mut chunk, stream, &line?));
        Some(filled.map(|()| chunk))
    }))
}

fn push(chunk: &mut Chunk, stream: StreamId, line: &str) -> Result<()> {
    let [ts, id, speed, zone] = line.split(',').collect::<Vec<_>>()[..] else { bail!("`{line}` is no event") };
    chunk.times.push(ts.parse()?);
    chunk.types.push(stream.try_into()?);
    chunk.tables[stream].push(&[id.into(), Value::Float(speed.parse()?), Value::Int(zone.parse()?)]);
    Ok(())
}

/// The checksum is a sum, because results of one time may come in any order.
struct Tally {
    /// By stream: the number after `Out` in its name.
    rules: Vec<Option<u64>>,
    rows: u64,
    checksum: u64,
}

impl Tally {
    fn new(program: &Program) -> Self {
        let rules = program.names().map(|name| name.strip_prefix("Out")?.parse().ok()).collect();
        Tally { rules, rows: 0, checksum: 0 }
    }
}

impl Sink for Tally {
    fn wants(&self, stream: StreamId) -> bool {
        self.rules[stream].is_some()
    }

    fn emit(&mut self, message: &Message) {
        let (Some(rule), Some([Value::Text(id), value])) = (self.rules[message.stream], message.row.as_deref()) else {
            return;
        };
        // As Java's `String.hashCode`.
        let id = id.bytes().fold(0_i32, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into()));
        let parts = [rule, message.order.at as u64, id as u64, value.as_f64().map_or(u64::MAX, f64::to_bits)];
        let mix = |x: u64| (x ^ (x >> 32)).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        self.rows += 1;
        self.checksum =
            self.checksum.wrapping_add(parts.into_iter().fold(0, |hash, part| mix(part.wrapping_add(hash))));
    }
}

const CHUNK_EVENTS: usize = 1024;
const FILE_CHUNK_EVENTS: usize = 65_536;
