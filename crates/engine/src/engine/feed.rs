//! Takes input in columns, as a replay has it.

use throng_epl::StreamId;
use throng_model::{Chunk, Order, Root, Table};

use super::{Engine, Slot};
use crate::agenda::{News, Task};
use crate::operator::{Ahead, At, Coming, Operator};
use crate::{Fault, Message, Sink};

/// An event of a chunk.
#[derive(Clone, Copy, Default)]
struct Pick {
    place: usize,
    /// In its stream's table.
    row: usize,
}

impl Engine {
    /// Takes input for the whole plan.
    pub fn feed(&mut self, chunk: &Chunk, sink: &mut impl Sink) {
        self.take(chunk, &self.pick(chunk, |_, _| true, sink), |_| 0, sink);
    }

    /// Takes the events that a strand `owns`, by their streams and their rows there. All are numbered from `first`,
    /// which gives their results' origins.
    pub fn feed_share(
        &mut self,
        chunk: &Chunk,
        first: u64,
        owns: impl Fn(StreamId, usize) -> bool,
        sink: &mut impl Sink,
    ) {
        self.take(chunk, &self.pick(chunk, owns, sink), |place| first + place as u64, sink);
    }

    /// The events that may concern anybody. Each is written, and then kept or overwritten: which cannot be guessed.
    fn pick(&self, chunk: &Chunk, owns: impl Fn(StreamId, usize) -> bool, sink: &impl Sink) -> Vec<Pick> {
        let passing = |(stream, table): (StreamId, &Table)| {
            let gate = self.readers.get(stream).and_then(|readers| readers.gate.as_ref());
            let gate = gate.filter(|_| table.rows() > 0 && !sink.wants(stream));
            (0, gate.map_or_else(Vec::new, |gate| gate.passes(table)))
        };
        let mut streams = Vec::from_iter(chunk.tables.iter().enumerate().map(passing));
        let (mut picks, mut kept, mut place) = (vec![Pick::default(); chunk.times.len()], 0, 0);
        for run in chunk.types.chunk_by(|a, b| a == b) {
            let stream = run[0] as usize;
            let (taken, passing) = &mut streams[stream];
            for row in *taken..*taken + run.len() {
                picks[kept] = Pick { place, row };
                let is_kept = (passing.get(row) != Some(&false)) & owns(stream, row);
                (kept, place) = (kept + usize::from(is_kept), place + 1);
            }
            *taken += run.len();
        }
        picks.truncate(kept);
        picks
    }

    fn take(&mut self, chunk: &Chunk, mut picks: &[Pick], origin: impl Fn(usize) -> u64, sink: &mut impl Sink) {
        // By stream: how many of its next events have been foreseen.
        let (mut foreseen, mut spare) = (vec![0; chunk.tables.len()], None);
        while let [Pick { place, row }, ref rest @ ..] = *picks {
            let (time, stream) = (chunk.times[place], chunk.types[place] as usize);
            let table = &chunk.tables[stream];
            self.advance(time, sink);
            if !sink.proceeds_to(time) {
                return;
            }
            if foreseen[stream] == 0 {
                let own = picks.iter().filter(|pick| chunk.types[pick.place] as usize == stream);
                self.foresee(stream, own.map(|pick| Coming::InColumns(At(table, pick.row))));
                foreseen[stream] = Ahead::EVENTS;
            }
            (picks, foreseen[stream]) = (rest, foreseen[stream] - 1);
            let event = table.row_reusing(spare.take(), row);
            let order = Order::input(time, Root { origin: origin(place), sequence: 0 });
            if sink.wants(stream) {
                sink.emit(&Message { stream, order: order.clone(), row: Some(event.clone()) });
            }
            let mut task = Task { stream, order, news: News::Event(event), generation: 0 };
            self.dispatch(&mut task, sink);
            if let News::Event(event) = task.news {
                spare = Some(event);
            }
            self.drain(None, sink);
            if self.readers[stream].takes_columns && !sink.wants(stream) {
                let last = place + self.absorb(chunk, place + 1, stream, row + 1);
                picks = &picks[picks.partition_point(|pick| pick.place <= last)..];
            }
        }
        if let Some(time) = chunk.clock.or(chunk.times.last().copied()) {
            self.advance(time, sink);
        }
    }

    /// Hands the events from `next` up to the next timer over in columns. Says how many.
    #[inline]
    fn absorb(&mut self, chunk: &Chunk, next: usize, stream: StreamId, first_row: usize) -> usize {
        let readers = &self.readers[stream].all;
        let events = chunk.times[next..].iter().zip(&chunk.types[next..]);
        let run = events.take_while(|&(&time, &ty)| time < self.agenda.next_due && ty as usize == stream).count();
        let times = &chunk.times[next..next + run];
        for &slot in readers.iter().filter(|_| run > 0) {
            let Slot { number, operator, .. } = &mut self.slots[slot];
            if let Operator::Sweep(sweep) = operator
                && let Err(cause) =
                    sweep.events(stream, &chunk.tables[stream], first_row..first_row + run, times, &self.plan.limits)
            {
                self.faults.push(Fault { statement: *number, cause });
                *operator = Operator::Stopped;
            }
        }
        self.clock = times.last().copied().unwrap_or(self.clock);
        run
    }
}
