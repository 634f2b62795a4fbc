use std::ops::Range;
use std::sync::Arc;

use throng_model::{Order, Rank, Row, Table, Time};

use super::field::Field;
use super::metronome::Metronome;
use super::roster::Roster;
use super::whole::Whole;
use super::{Entry, Fired, Output};
use crate::eval::Env;
use crate::plan::{Method, Step};
use crate::state::{Held, HeldEvent};
use crate::{Area, Limits, Overflow};

/// Runs a distance join that is read only at instants, together with the aggregates that were fused into it.
pub struct Sweep {
    step: Arc<Step>,
    area: Option<Arc<dyn Area>>,
    /// One for each source, or one for both.
    rosters: Vec<Roster>,
    own: Whole,
    readers: Vec<Reader>,
    /// Absent if the sources are `#instant`.
    metronome: Option<Metronome>,
}

struct Reader {
    number: usize,
    step: Arc<Step>,
    whole: Whole,
}

/// What a fused statement gave. It is handed on when the pairs would have reached that statement, which keeps the
/// order.
pub struct Firing {
    pub statement: usize,
    pub rows: Vec<(Rank, Row)>,
    pub fired: Fired,
}

impl Sweep {
    /// `fields` tells how many fields a stream has.
    pub fn new(
        step: Arc<Step>,
        readers: Vec<(usize, Arc<Step>)>,
        fields: impl Fn(usize) -> usize,
        area: Option<Arc<dyn Area>>,
        start: Time,
    ) -> Self {
        let statement = &step.statement;
        let shared = matches!(&step.method, Method::Sweep(pass) if pass.shared);
        let sources = statement.sources.iter().take(if shared { 1 } else { 2 });
        let reader =
            |(number, step): (usize, Arc<Step>)| Reader { number, whole: Whole::new(&step.statement, true), step };
        Sweep {
            rosters: sources.map(|source| Roster::new(source.clone(), fields(source.stream))).collect(),
            own: Whole::new(statement, step.is_batched()),
            readers: readers.into_iter().map(reader).collect(),
            metronome: statement
                .snapshot
                .or(statement.sources[0].window.batch)
                .map(|period| Metronome::new(period, start)),
            area,
            step,
        }
    }

    pub fn due(&self) -> Option<Time> {
        self.metronome.as_ref()?.due
    }

    pub fn event(&mut self, stream: usize, order: &Order, row: &Row, out: &Output) -> Result<(), Overflow> {
        for (number, roster) in self.rosters.iter_mut().enumerate() {
            if roster.source().stream == stream && Env::new(row, out.now).holds(&roster.source().filter) {
                let seen = self.area.as_ref().is_none_or(|area| area.sees(self.step.position(number, row)));
                roster.push(order, row, out.ranked, seen);
            }
        }
        self.arrived(out.now, &out.limits)
    }

    /// Takes a run of input events, between which no timer is due.
    pub fn events(
        &mut self,
        stream: usize,
        from: &Table,
        rows: Range<usize>,
        times: &[Time],
        limits: &Limits,
    ) -> Result<(), Overflow> {
        for roster in self.rosters.iter_mut().filter(|roster| roster.source().stream == stream) {
            roster.extend(from, rows.clone(), times);
        }
        self.arrived(times[0], limits)
    }

    fn arrived(&mut self, now: Time, limits: &Limits) -> Result<(), Overflow> {
        self.wake(now);
        for roster in self.rosters.iter_mut().filter(|roster| roster.len() > limits.window) {
            roster.sweep(now);
            limits.check_window(roster.len())?;
        }
        Ok(())
    }

    /// A firing of the sources' stream has ended.
    pub fn close(&mut self, out: &mut Output, firings: &mut Vec<Firing>) -> Fired {
        if self.metronome.is_none() { self.fire(out, firings) } else { Ok(false) }
    }

    pub fn tick(&mut self, out: &mut Output, firings: &mut Vec<Firing>) -> Fired {
        if !self.metronome.as_mut().is_some_and(|metronome| metronome.fires(out.now)) {
            return Ok(false);
        }
        let fired = self.fire(out, firings)?;
        let occupied = self.rosters.iter().all(|roster| roster.len() > 0);
        // With the same events, a fused statement that gave no row would give none again.
        let is_settled = |(reader, firing): (&Reader, &Firing)| {
            let must_close = reader.whole.had_any && (self.step.is_batched() || reader.step.shares_instants);
            firing.rows.is_empty() && !must_close && !(occupied && reader.step.changes_with_clock(true))
        };
        let settled = !self.own.had_any
            && !self.step.changes_with_clock(occupied)
            && self.readers.len() == firings.len()
            && self.readers.iter().zip(&*firings).all(is_settled);
        let unchanged_until = self.rosters.iter().filter_map(Roster::next_expiry).min().map(|expiry| expiry - 1);
        if let Some(time) = if settled { unchanged_until } else { Some(out.now) } {
            self.wake(time);
        }
        Ok(fired)
    }

    /// Makes sure of a firing at the first multiple after `time`.
    pub fn wake(&mut self, time: Time) {
        self.metronome.iter_mut().for_each(|metronome| metronome.wake_after(time));
    }

    fn fire(&mut self, out: &mut Output, firings: &mut Vec<Firing>) -> Fired {
        self.rosters.iter_mut().for_each(|roster| roster.sweep(out.now));
        let field = Field::new(&self.step, &self.rosters, self.area.as_deref());
        for Reader { number, step, whole } in &mut self.readers {
            let mut rows = Vec::new();
            let mut put = |rank, row| {
                rows.push((rank, row));
                out.limits.check_rows(rows.len()).map(|()| true)
            };
            let fired = field.pass(step, whole, &mut Output { wanted: true, put: &mut put, ..*out });
            firings.push(Firing { statement: *number, rows, fired });
        }
        self.readers
            .retain(|reader| !firings.iter().any(|firing| firing.statement == reader.number && firing.fired.is_err()));
        let fired = field.pass(&self.step, &mut self.own, out);
        if self.step.is_batched() {
            self.rosters.iter_mut().for_each(Roster::clear);
        }
        fired
    }

    /// Its own state, then that of each fused statement.
    pub fn save(&self, number: usize) -> Vec<(usize, Held)> {
        let mut held = Held::default();
        for (source, roster) in self.rosters.iter().enumerate() {
            let entry = |row| Entry { order: roster.order(row), row: roster.table().row(row), priors: None };
            held.events.extend(roster.living().map(|row| HeldEvent { source, waiting: false, entry: entry(row) }));
        }
        self.own.save(&mut held);
        let readers = self.readers.iter().map(|reader| {
            let mut held = Held::default();
            reader.whole.save(&mut held);
            (reader.number, held)
        });
        [(number, held)].into_iter().chain(readers).collect()
    }

    /// `take` gives the state of a statement.
    pub fn restore(&mut self, number: usize, mut take: impl FnMut(usize) -> Held) {
        let mut held = take(number);
        held.events
            .iter()
            .for_each(|event| self.rosters[event.source].push(&event.entry.order, &event.entry.row, true, true));
        self.own.restore(&mut held);
        self.readers.iter_mut().for_each(|reader| reader.whole.restore(&mut take(reader.number)));
    }
}
