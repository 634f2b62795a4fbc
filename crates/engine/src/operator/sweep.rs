use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smallvec::smallvec;
use throng_model::{Order, Rank, Row, Table, Time};

use super::field::Field;
use super::metronome::Metronome;
use super::roster::Roster;
use super::whole::Whole;
use super::{Entry, Group};
use crate::eval::Env;
use crate::output::{Fired, Output};
use crate::plan::{Method, Step};
use crate::state::Share;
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

/// What a sweep, or a statement fused into it, remembers.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Swept {
    /// Each with its source, in order.
    events: Vec<(Arc<Entry>, usize)>,
    whole: Whole,
}

struct Reader {
    step: Arc<Step>,
    whole: Whole,
}

/// What a fused statement gave. It is handed on when the pairs would have reached that statement, which keeps the
/// order.
pub struct Firing {
    pub statement: usize,
    pub rows: Vec<(Rank, Row)>,
    /// In place of the rows, if their reader's aggregates were worked out here.
    pub folded: Option<Group>,
    pub fired: Fired,
}

impl Sweep {
    pub fn new(step: Arc<Step>, readers: Vec<Arc<Step>>, area: Option<Arc<dyn Area>>, start: Time) -> Self {
        let shared = matches!(&step.method, Method::Sweep(pass) if pass.shared);
        let sources = step.statement.sources.iter().take(if shared { 1 } else { 2 });
        Sweep {
            rosters: sources.cloned().map(Roster::new).collect(),
            own: Whole::default(),
            readers: readers.into_iter().map(|step| Reader { step, whole: Whole::default() }).collect(),
            metronome: step.period().map(|period| Metronome::new(period, start)),
            area,
            step,
        }
    }

    pub fn due(&self) -> Option<Time> {
        self.metronome.as_ref()?.due
    }

    #[inline(never)]
    pub fn event(&mut self, stream: usize, order: &Order, row: &Row, out: &Output) -> Result<(), Overflow> {
        for (number, roster) in self.rosters.iter_mut().enumerate() {
            if roster.source().hears(stream) && Env::new(row, out.now).holds(&roster.source().filter) {
                let seen = self.step.is_in_sight(self.area.as_deref(), number, row);
                roster.push(order, row, out.keeps_orders, seen);
            }
        }
        self.wake(out.clock().seen);
        self.arrived(out.now, out.limits)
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
        for roster in self.rosters.iter_mut().filter(|roster| roster.source().hears(stream)) {
            roster.extend(from, rows.clone(), times);
        }
        self.wake(times[0]);
        self.arrived(times[0], limits)
    }

    fn arrived(&mut self, now: Time, limits: &Limits) -> Result<(), Overflow> {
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
            let must_close = reader.whole.had_any && (self.step.is_batched || reader.step.shares_instants);
            firing.rows.is_empty()
                && firing.folded.is_none()
                && !must_close
                && !(occupied && reader.step.changes_with_clock(true))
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
        for Reader { step, whole } in &mut self.readers {
            let onward = step.onward.as_ref().filter(|_| out.is_private(step.statement.target));
            let mut folded = onward.map(|onward| Group::new(smallvec![Entry::missing()], &onward.aggregates, false));
            let (rows, fired) = out.divert(|out| field.pass(step, whole, folded.as_mut(), out));
            firings.push(Firing { statement: step.number, rows, folded: folded.filter(|all| all.rows > 0), fired });
        }
        self.readers.retain(|reader| {
            !firings.iter().any(|firing| firing.statement == reader.step.number && firing.fired.is_err())
        });
        let fired = field.pass(&self.step, &mut self.own, None, out);
        if self.step.is_batched {
            self.rosters.iter_mut().for_each(Roster::clear);
        }
        fired
    }

    /// By statement: its own state, then that of each that is fused into it.
    pub fn save(&self) -> impl Iterator<Item = (usize, Swept)> {
        let mut own = Swept { events: Vec::new(), whole: self.own.clone() };
        for (source, roster) in self.rosters.iter().enumerate() {
            own.events
                .extend(roster.living().map(|row| (Entry::new(roster.order(row), roster.table().row(row)), source)));
        }
        let fused = |reader: &Reader| (reader.step.number, Swept { events: Vec::new(), whole: reader.whole.clone() });
        [(self.step.number, own)].into_iter().chain(self.readers.iter().map(fused))
    }

    /// `take` gives the state of a statement.
    pub fn restore(&mut self, mut take: impl FnMut(usize) -> Swept, share: Share) {
        let Swept { events, whole } = take(self.step.number);
        for (entry, source) in events.iter().filter(|(entry, source)| share.keeps(&self.step, *source, &entry.row)) {
            self.rosters[*source].push(&entry.order, &entry.row, true, true);
        }
        self.own = whole;
        self.own.retain(&self.step, share);
        for Reader { step, whole } in &mut self.readers {
            *whole = take(step.number).whole;
            whole.retain(step, share);
        }
    }
}

impl Swept {
    pub fn merge(&mut self, other: Swept) {
        self.events.extend(other.events);
        self.events.sort();
        self.events.dedup();
        self.whole.merge(other.whole);
    }
}
