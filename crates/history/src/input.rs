//! Stored events as the input of rules.

use std::collections::HashMap;
use std::sync::Arc;

use throng_engine::Plan;
use throng_epl::{Program, StreamId};
use throng_model::{Chunk, Schema, Table};
use throng_store::history::{CLOCK, Event, Fitting, Selection, Shape};

/// Finds the types of events, and how to fit them to those.
pub struct Fittings<'a> {
    schemas: Vec<(StreamId, &'a Arc<Schema>)>,
    /// By the address of the shape, which is held so that it stays its own.
    places: HashMap<*const Shape, usize>,
    known: Vec<(Arc<Shape>, Option<Found>)>,
    last: usize,
}

type Found = (StreamId, Fitting);

/// The types that a plan reads or prints. One that none of its statements makes may be the stored results of others.
pub fn input_of(plan: &Plan, emitted: &[StreamId]) -> Selection {
    let program = &plan.program;
    let read = plan.running().flat_map(|(_, step)| step.statement.reads()).chain(emitted.iter().copied());
    let mut read: Vec<_> = read.filter(|&stream| program.streams[stream].declared).collect();
    read.sort_unstable();
    read.dedup();
    let name = |stream: &StreamId| program.name(*stream).to_owned();
    let unmade = read.iter().filter(|&&stream| program.writers(stream).next().is_none());
    Selection {
        kinds: read.iter().map(name).collect(),
        derived: unmade.map(name).collect(),
        clocks: true,
        ..Selection::default()
    }
}

/// The events are in order. Those of types that the program does not declare are left out.
pub fn chunk(program: &Program, events: &[Event]) -> Chunk {
    let tables = program.input_schemas().map(|schema| Table::new(schema.fields.len())).collect();
    let (mut chunk, mut fittings) =
        (Chunk { tables, ..Chunk::default() }, Fittings::new(program.input_schemas().enumerate()));
    for event in events {
        if let Some((stream, fitting)) = fittings.of(event) {
            chunk.times.push(event.at);
            chunk.types.push(*stream as u32);
            chunk.tables[*stream]
                .columns
                .iter_mut()
                .zip(fitting.values(event, &mut 0))
                .for_each(|(to, value)| to.push(value));
        }
    }
    chunk.clock = events.last().filter(|last| last.kind() == CLOCK).map(|last| last.at);
    chunk
}

/// Likewise, in chunks of a good size. A clock line ends one.
pub fn chunks<'a>(program: &'a Program, events: &'a [Event]) -> impl Iterator<Item = Chunk> {
    let parts = events.split_inclusive(|event| event.kind() == CLOCK).flat_map(|part| part.chunks(CHUNK_EVENTS));
    parts.map(|part| chunk(program, part))
}

impl<'a> Fittings<'a> {
    pub fn new(schemas: impl Iterator<Item = (StreamId, &'a Arc<Schema>)>) -> Self {
        Fittings { schemas: schemas.collect(), places: HashMap::new(), known: Vec::new(), last: 0 }
    }

    /// None if it has no type of that name.
    pub fn of(&mut self, Event { shape, .. }: &Event) -> Option<&Found> {
        if self.known.get(self.last).is_none_or(|(last, _)| !Arc::ptr_eq(last, shape)) {
            self.last = *self.places.entry(Arc::as_ptr(shape)).or_insert_with(|| {
                let found = self.schemas.iter().find(|(_, schema)| schema.name == shape.kind);
                self.known.push((shape.clone(), found.map(|&(stream, schema)| (stream, Fitting::new(shape, schema)))));
                self.known.len() - 1
            });
        }
        self.known[self.last].1.as_ref()
    }
}

/// Results are written after each.
const CHUNK_EVENTS: usize = 16_384;
