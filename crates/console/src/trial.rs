//! Runs rules that are not deployed on the input that the console has lately seen.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Serialize;
use serde_json::value::RawValue;
use throng_engine::{Engine, Message, Plan, Sink};
use throng_epl::{Program, StreamId, StreamKind};
use throng_formats::write_event;
use throng_model::{Chunk, Row, Schema, Table, Time, Value};
use utoipa::ToSchema;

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
    program: &'a Program,
    emitted: &'a [StreamId],
    results: Results,
    bytes: usize,
    deadline: Instant,
}

/// The rules begin with no state at the first input, and run up to the frontier `until`.
pub fn run(
    program: Program,
    emitted: &[StreamId],
    tables: Vec<(StreamId, Row)>,
    input: &[Item],
    until: Time,
) -> Results {
    let plan = Arc::new(Plan::new(program, emitted, true));
    let program = &plan.program;
    let counts = emitted.iter().map(|&stream| (program.name(stream).to_owned(), 0)).collect();
    let results = Results { counts, ..Results::default() };
    let Some(from) = input.first().map(|first| first.tick.at()) else { return results };
    let mut sink = Collector { program, emitted, results, bytes: 0, deadline: Instant::now() + LONGEST };
    let tables_of = program
        .streams
        .iter()
        .map(|stream| Table::new(if stream.kind == StreamKind::Reference { 1 } else { stream.schema.fields.len() }));
    let mut chunk = Chunk { tables: tables_of.collect(), clock: Some(until), ..Chunk::default() };
    let versions = tables.into_iter().map(|(stream, rows)| (stream, from, Row::new([Value::Row(rows)])));
    let events = input.iter().filter_map(|Item { tick, schema, row, .. }| {
        let stream = program.input_schemas().position(|own| own.name == schema.name)?;
        sink.results.inputs += 1;
        Some((stream, tick.at(), fitted(row, schema, &program.streams[stream].schema)))
    });
    for (stream, at, row) in versions.chain(events) {
        chunk.times.push(at);
        chunk.types.push(stream as u32);
        chunk.tables[stream].push(&row);
    }
    let mut engine = Engine::new(plan.clone(), from);
    engine.feed(&chunk, &mut sink);
    let faults = engine.faults().iter().map(|fault| {
        format!("{} was stopped: {}", program.name(program.statements[fault.statement].target), fault.cause)
    });
    let overrun = (Instant::now() > sink.deadline).then(|| format!("the trial was stopped after {LONGEST:?}"));
    let to = if overrun.is_some() { sink.results.to } else { Some(until) };
    Results { from: Some(from), to, errors: faults.chain(overrun).collect(), ..sink.results }
}

/// The draft may have changed the type. Fields go by name, as they do at a gateway.
fn fitted(row: &Row, old: &Schema, new: &Schema) -> Row {
    let value = |field| old.fields.iter().position(|own| own == field).map_or(Value::Null, |place| row[place].clone());
    if old == new { row.clone() } else { Row::new(new.fields.iter().map(value)) }
}

impl Sink for Collector<'_> {
    fn wants(&self, stream: StreamId) -> bool {
        self.emitted.contains(&stream) && Instant::now() <= self.deadline
    }

    fn emit(&mut self, Message { stream, order, row }: &Message) {
        let (Some(row), schema) = (row, &self.program.streams[*stream].schema) else { return };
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
