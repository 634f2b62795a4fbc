//! The map of a stored time: each node's last position by then, and the latest results.

use std::collections::{BTreeMap, VecDeque};
use std::ops::{ControlFlow, Range};
use std::sync::Arc;
use std::time::{Duration, Instant};

use throng_epl::StreamId;
use throng_history::{Event, History, Selection};
use throng_model::Time;
use throng_model::report::REPORT_TYPE;

use crate::positions::{Positions, reports};
use crate::station::locked;
use crate::view::{MARK_AGE, MAX_MARKS, Outcome};
use crate::{Edition, Station, floor};

pub struct Past {
    pub at: Time,
    /// A node that has been silent since before this time is left out.
    pub since: Time,
    pub positions: Positions,
    /// On the floor plan, if there is one. Only a page is shown those.
    pub things: Positions,
    /// By output, oldest first.
    pub results: BTreeMap<String, VecDeque<Outcome>>,
    /// The parts of the store that could not be read.
    pub missing: Vec<String>,
    edition: Arc<Edition>,
    /// In milliseconds: how long a silent node keeps its position.
    age: i64,
    made: Instant,
}

impl Past {
    /// Of one node or all, with no results.
    pub fn positions(station: &Station, edition: Arc<Edition>, at: Time, id: Option<String>) -> Result<Self, String> {
        let mut past = Past::empty(station, edition, at, id.is_none())?;
        past.take(&station.history, Selection { id, ..of_reports(past.since..at + 1) }, &[])?;
        Ok(past)
    }

    /// For a page. It asks again and again as it pans and plays, so the last one is kept, and moved on.
    pub fn show<T>(
        station: &Station,
        edition: Arc<Edition>,
        at: Time,
        look: impl FnOnce(&Past) -> T,
    ) -> Result<T, String> {
        // To forget a node takes this lock too, so nothing that was read before then is kept.
        let mut kept = locked(&station.past);
        let serves = |past: &Past| {
            (past.at..past.at + past.age).contains(&at)
                && Arc::ptr_eq(&past.edition, &edition)
                && past.missing.is_empty()
                && past.made.elapsed() < LONGEST_KEPT
        };
        let (from, mut past) = match kept.take().filter(serves) {
            Some(past) => (past.at + 1, Past { at, since: at - past.age, ..past }),
            None => Past::empty(station, edition.clone(), at, true).map(|past| (past.since, past))?,
        };
        if from <= at {
            let program = &edition.layout.plan.program;
            let derived = edition.outputs.iter().map(|&output| program.name(output).to_owned()).collect();
            let (mut selection, on_floor) =
                (Selection { derived, ..of_reports(from..at + 1) }, station.floor_streams(program));
            selection.kinds.extend(on_floor.iter().map(|&stream| program.name(stream).to_owned()));
            past.take(&station.history, selection, &on_floor)?;
            past.things.forget_before(past.since);
            past.positions.forget_before(past.since);
        }
        Ok(look(kept.insert(past)))
    }

    /// It looks back for `position_age`, or less far if all nodes together report too often for that.
    fn empty(station: &Station, edition: Arc<Edition>, at: Time, is_of_all: bool) -> Result<Self, String> {
        let (mut age, mut count) = (station.settings().position_age, 0);
        if is_of_all && age > SAMPLE {
            read(&station.history, &of_reports(at - SAMPLE..at), |_| {
                count += 1;
                ControlFlow::Continue(())
            })?;
            age = age.min(SAMPLE * MAX_REPORTS / count.max(1)).max(LEAST_AGE.min(age));
        }
        let (positions, things, results, missing) = Default::default();
        Ok(Past { at, since: at - age, positions, things, results, missing, edition, age, made: Instant::now() })
    }

    fn take(&mut self, history: &History, selection: Selection, on_floor: &[StreamId]) -> Result<(), String> {
        let (program, oldest) = (&self.edition.layout.plan.program, self.at - MARK_AGE);
        let reports = reports(program);
        self.missing = read(history, &selection, |event| {
            let Some(stream) = program.stream_named(event.kind()) else { return ControlFlow::Continue(()) };
            let schema = &program.streams[stream].schema;
            if on_floor.contains(&stream) {
                floor::take(&mut self.things, schema, event.at, &event.row(schema));
            }
            if let Some((_, fields)) = reports.filter(|&(reports, _)| reports == stream) {
                self.positions.take(schema, fields, event.at, &event.row(schema));
            } else if self.edition.outputs.contains(&stream) {
                let results = self.results.entry(schema.name.clone()).or_default();
                while results.len() >= MAX_MARKS || results.front().is_some_and(|(at, ..)| *at < oldest) {
                    results.pop_front();
                }
                results.push_back((event.at, schema.clone(), event.row(schema)));
            }
            ControlFlow::Continue(())
        })?;
        Ok(())
    }
}

pub fn of_reports(times: Range<Time>) -> Selection {
    Selection { kinds: vec![REPORT_TYPE.into()], times, ..Selection::default() }
}

/// Shows stored events to `look` until it has enough, and says which parts could not be read.
pub fn read(
    history: &History,
    selection: &Selection,
    mut look: impl FnMut(Event) -> ControlFlow<()>,
) -> Result<Vec<String>, String> {
    let started = Instant::now();
    let mut scan = history.scan(selection).map_err(|error| error.to_string())?;
    for events in &mut scan {
        if events.map_err(|error| error.to_string())?.into_iter().try_for_each(&mut look).is_break() {
            break;
        } else if started.elapsed() > LONGEST_READ {
            return Err(format!("history could not be read within {LONGEST_READ:?}; ask for less, or use a query"));
        }
    }
    Ok(scan.missing)
}

/// Somebody waits for it.
pub const LONGEST_READ: Duration = Duration::from_secs(10);

/// Late and imported events show after this long.
const LONGEST_KEPT: Duration = Duration::from_secs(15);

/// In milliseconds: the time from which it judges how often nodes report.
const SAMPLE: i64 = 10_000;

/// About a second of reading.
const MAX_REPORTS: i64 = 1_000_000;

/// In milliseconds. Few nodes report more rarely.
const LEAST_AGE: i64 = 30_000;
