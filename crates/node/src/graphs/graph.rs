//! One network, run on the events of one circle.

use std::time::Instant;

use throng_engine::{Message, Sink};
use throng_epl::StreamId;
use throng_history::{Event, Selection, chunks, input_of};
use throng_link::EncodedEvent;
use throng_member::sent_fields;
use throng_model::{Area, Chunk, Region, Time};
use throng_moving::{Circle, Scope};
use throng_slicing::{Replay, Spread};

use super::Network;

pub struct Graph {
    pub scope: Scope,
    /// It has read all events before this.
    pub until: Time,
    pub urgent: bool,
    /// When it was asked for, until it has read its history.
    pub began: Option<Instant>,
    pub events: u64,
    pub input: Selection,
    pub found: Found,
    /// Around its circle.
    bounds: Area,
    replay: Replay,
}

pub struct Found {
    network: Network,
    /// Of the step under way.
    pub results: Vec<(Time, Vec<u8>)>,
    /// Of all steps.
    pub bytes: usize,
    /// Results that the link cannot carry.
    pub dropped: u64,
}

impl Graph {
    pub fn new(network: Network, scope: Scope, urgent: bool) -> Self {
        let (kinds, region) = (input_of(&network.plan, &network.outputs).kinds, region(scope.circle));
        let (bounds, replay) =
            (region.bounds(), Replay::new(network.plan.clone(), Vec::new(), Spread::Whole, Vec::new()));
        let input = Selection { kinds, regions: vec![region], on_time: true, ..Selection::default() };
        let found = Found { network, results: Vec::new(), bytes: 0, dropped: 0 };
        Graph { scope, until: scope.from, urgent, began: Some(Instant::now()), events: 0, input, found, bounds, replay }
    }

    /// Takes its own from among the events of all graphs, which come with their positions.
    pub fn feed(&mut self, all: &[((f64, f64), Event)]) {
        let near = all.iter().filter(|((lat, lon), _)| self.bounds.holds(*lat, *lon)).map(|(_, event)| event);
        let reads = |event: &&Event| {
            event.at >= self.until && self.input.covers(event) && self.input.kinds.contains(&event.shape.kind)
        };
        let (events, plan) = (Vec::from_iter(near.filter(reads).cloned()), self.found.network.plan.clone());
        chunks(&plan.program, &events).for_each(|chunk| self.replay.feed(&chunk, &mut self.found));
        self.events += events.len() as u64;
    }

    /// It has been fed all events before this.
    pub fn reach(&mut self, until: Time) {
        // A replay starts at its first event.
        if self.events > 0 {
            self.replay.feed(&Chunk { clock: Some(until - 1), ..Chunk::default() }, &mut self.found);
        }
        self.until = until;
    }

    /// Why its results are no longer those of its rules.
    pub fn fault(&self) -> Option<String> {
        let (fault, program) = (self.replay.faults().into_iter().next()?, &self.found.network.plan.program);
        Some(format!("{} was stopped: {}", program.name(program.statements[fault.statement].target), fault.cause))
    }
}

impl Found {
    pub fn is_full(&self) -> bool {
        self.bytes > MAX_GRAPH_BYTES
    }
}

impl Sink for Found {
    fn wants(&self, stream: StreamId) -> bool {
        !self.is_full() && self.network.outputs.contains(&stream)
    }

    fn emit(&mut self, Message { stream, order, row }: &Message) {
        let Some(row) = row.as_ref().filter(|_| self.wants(*stream)) else { return };
        let schema = &self.network.plan.program.streams[*stream].schema;
        let event = throng_link::Event { kind: schema.name.clone(), time: order.at, fields: sent_fields(schema, row) };
        match EncodedEvent::new(&event) {
            Ok(event) => {
                self.bytes += event.as_bytes().len() + size_of::<(Time, Vec<u8>)>();
                self.results.push((order.at, event.as_bytes().into()));
            }
            Err(_) => self.dropped += 1,
        }
    }

    fn proceeds_to(&mut self, _: Time) -> bool {
        !self.is_full()
    }
}

pub fn region(Circle { centre, radius }: Circle) -> Region {
    Region::Circle { lat: centre.lat, lon: centre.lon, radius }
}

/// A quarter of a million small results, all of which a phone would have to take in at a switch.
pub const MAX_GRAPH_BYTES: usize = 16 << 20;
