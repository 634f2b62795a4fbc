//! What a query's thread does.

use std::sync::Arc;

use serde_json::json;
use throng_history::{Error, Event, Follower, Hybrid, Reading, Selection, Step, chunks, input_of};
use throng_model::Chunk;
use throng_slicing::{Replay, Spread};
use tokio::runtime::Handle;
use tokio::sync::mpsc::Sender;

use super::outlet::Outlet;
use super::{Ending, Mode, Part, Seat, Task};
use crate::Station;
use crate::planned::Planned;

struct Runner<'a> {
    planned: &'a Planned,
    hybrid: Arc<Hybrid>,
    outlet: Outlet<'a>,
}

pub fn run(station: &Station, seat: Seat, planned: &Planned, parts: Sender<Part>, runtime: Handle) {
    let (query, Task { scope, follows, max_results, .. }) = (seat.query.clone(), &seat.query.task);
    let Selection { times, regions, id, on_time, .. } = scope.clone();
    let selection = Selection { times, regions, id, on_time, ..input_of(&planned.plan, &planned.emitted) };
    let hybrid = Hybrid::new(station.history.clone(), selection.clone(), move || !query.has_ended());
    let mut runner = Runner { planned, hybrid, outlet: Outlet::new(&seat.query, planned, parts, runtime) };
    let outcome = runner.run(station, selection, *follows);
    runner.outlet.tell_of_missing(&runner.hybrid.missing());
    runner.outlet.flush();
    seat.query.end(match outcome {
        Err(cause) => Ending::Failed(cause),
        Ok(()) if runner.outlet.is_full() => Ending::Limit(format!("it has sent its `limit` of {max_results} results")),
        Ok(()) => Ending::Done,
    });
}

impl Runner<'_> {
    fn run(&mut self, station: &Station, selection: Selection, follows: bool) -> Result<(), String> {
        let Planned { plan, emitted, tables } = self.planned;
        let plan = self.hybrid.plan(plan, &tables.rows).map_err(|fault| self.planned.describe(&fault))?;
        let mut replay = Replay::new(plan, tables.rows.clone(), Spread::Whole, emitted.clone());
        let reading = match follows {
            true => Ok(Reading::Live(Follower::new(station.history.clone(), &station.broadcast, selection))),
            false => station.history.scan(&selection).map(Reading::Stored),
        };
        let outcome = reading.and_then(|reading| self.read(&mut replay, reading));
        if outcome.is_ok() && self.outlet.is_open() {
            let faults = replay.finish(&mut self.outlet).map_err(|error| error.to_string())?;
            self.outlet.tell_of_faults(faults);
        }
        outcome.map_err(|error| error.to_string())
    }

    fn read(&mut self, replay: &mut Replay, mut reading: Reading) -> Result<(), Error> {
        while self.outlet.is_open()
            && let Some(step) = reading.next()
        {
            let Step { events, frontier, mode } = step?;
            let mode = Mode::from(mode);
            if std::mem::replace(&mut self.outlet.tally.mode, mode) != mode {
                self.outlet.tell("mode", json!({ "mode": mode, "at": self.outlet.tally.at }));
            }
            self.feed(replay, &events, reading.missing());
            if let Some(frontier) = frontier {
                // Rules begin at their first event, as in a replay.
                let clock = (self.outlet.tally.inputs > 0).then_some(frontier);
                replay.feed(&Chunk { clock, ..Chunk::default() }, &mut self.outlet);
                self.outlet.reach(frontier);
            }
            match reading {
                Reading::Stored(_) => self.outlet.flush_soon(),
                Reading::Live(_) => self.outlet.flush(),
            }
        }
        Ok(())
    }

    fn feed(&mut self, replay: &mut Replay, events: &[Event], missing: &[String]) {
        self.outlet.tell_of_missing(missing);
        for chunk in chunks(self.planned.program(), events) {
            if self.outlet.is_open() {
                self.outlet.tally.inputs += chunk.times.len() as u64;
                replay.feed(&chunk, &mut self.outlet);
            }
        }
        self.outlet.tell_of_missing(&self.hybrid.missing());
        self.outlet.tell_of_faults(replay.faults());
    }
}
