//! Runs rules that are not deployed on the input that the console has lately seen.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde::Serialize;
use serde_json::value::RawValue;
use throng_engine::{Message, Sink};
use throng_epl::StreamId;
use throng_formats::write_event;
use throng_model::{Chunk, Row, Schema, Table, Time, Value};
use throng_slicing::{Replay, Spread};
use utoipa::ToSchema;

use crate::planned::Planned;
use crate::recent::Item;

#[derive(Default, Serialize, ToSchema)]
pub struct Results {
    /// How many events it ran on.
    inputs: usize,
    /// The event time that it covered.
    from: Option<Time>,
    to: Option<Time>,
    /// By stream: all the results, also those that are not listed.
    counts: BTreeMap<String, u64>,
    /// The first ones, as `throng run` prints them.
    #[schema(value_type = Vec<crate::api::Event>)]
    events: Vec<Box<RawValue>>,
    /// Whether some results are not listed.
    is_truncated: bool,
    /// Statements that were stopped, and a trial that took too long.
    errors: Vec<String>,
}

struct Collector<'a> {
    planned: &'a Planned,
    results: Results,
    bytes: usize,
    deadline: Instant,
}

/// The rules begin with no state at the first input, and run up to the frontier `until`.
pub fn run(planned: &Planned, input: &[Item], until: Time) -> Results {
    let program = planned.program();
    let tables = program.input_schemas().map(|schema| Table::new(schema.fields.len())).collect();
    let mut chunk = Chunk { tables, clock: Some(until), ..Chunk::default() };
    for Item { tick, schema, row, .. } in input {
        let Some(stream) = program.input_schemas().position(|own| own.name == schema.name) else { continue };
        chunk.times.push(tick.at());
        chunk.types.push(stream as u32);
        chunk.tables[stream].push(&fitted(row, schema, &program.streams[stream].schema));
    }
    let counts = planned.emitted.iter().map(|&stream| (program.name(stream).to_owned(), 0)).collect();
    let results =
        Results { counts, inputs: chunk.times.len(), from: chunk.times.first().copied(), ..Results::default() };
    if results.from.is_none() {
        return results;
    }
    let mut replay =
        Replay::new(planned.plan.clone(), planned.tables.rows.clone(), Spread::Whole, planned.emitted.clone());
    let mut sink = Collector { planned, results, bytes: 0, deadline: Instant::now() + LONGEST };
    replay.feed(&chunk, &mut sink);
    let overrun = (Instant::now() > sink.deadline).then(|| format!("the trial was stopped after {LONGEST:?}"));
    let to = if overrun.is_some() { sink.results.to } else { Some(until) };
    let errors = replay.faults().iter().map(|fault| planned.describe(fault)).chain(overrun).collect();
    Results { to, errors, ..sink.results }
}

/// The draft may have changed the type. Fields go by name, as they do at a gateway.
fn fitted(row: &Row, old: &Schema, new: &Schema) -> Row {
    let value = |field| old.fields.iter().position(|own| own == field).map_or(Value::Null, |place| row[place].clone());
    if old == new { row.clone() } else { Row::new(new.fields.iter().map(value)) }
}

impl Sink for Collector<'_> {
    fn wants(&self, stream: StreamId) -> bool {
        self.planned.emitted.contains(&stream) && Instant::now() <= self.deadline
    }

    fn emit(&mut self, Message { stream, order, row }: &Message) {
        let (Some(row), schema) = (row, &self.planned.program().streams[*stream].schema) else { return };
        self.results.counts.get_mut(&schema.name).into_iter().for_each(|count| *count += 1);
        self.results.is_truncated |= self.results.events.len() >= MAX_EVENTS || self.bytes > MAX_BYTES;
        if !self.results.is_truncated {
            let mut line = Vec::new();
            write_event(&mut line, schema, order.at, row);
            self.bytes += line.len();
            self.results.events.extend(serde_json::from_slice(&line));
        }
    }

    fn proceeds_to(&mut self, time: Time) -> bool {
        let proceeds = Instant::now() <= self.deadline;
        self.results.to = if proceeds { self.results.to.max(Some(time)) } else { self.results.to };
        proceeds
    }
}

/// Somebody waits for it, and the console's other work shares the cores.
const LONGEST: Duration = Duration::from_secs(10);

/// More than anybody reads.
const MAX_EVENTS: usize = 1_000;
const MAX_BYTES: usize = 4 << 20;
