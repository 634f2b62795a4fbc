//! From what has entered and left the sources to results.

use std::sync::Arc;

use throng_epl::{Action, Selector, When};
use throng_model::{Rank, Time};

use crate::operator::join::Join;
use crate::operator::merge::{self, Edit};
use crate::operator::pace::Verdict;
use crate::operator::results::{Outcome, Results};
use crate::operator::running::Running;
use crate::operator::tuple::Change;
use crate::operator::{Changes, Entry, arrange};
use crate::output::{Fired, Output};

use super::{Instance, Scratch, Turn};
use crate::operator::Clock;

impl Instance {
    /// Acts on the changes that the statement sees. The timers up to `seen` have had their turn.
    #[inline]
    pub(super) fn step(&mut self, turn: &mut Turn, seen: Time, out: &mut Output) -> Fired {
        if turn.scratch.changes.iter().all(Changes::is_empty) {
            return Ok(false);
        }
        turn.scratch.changes.iter_mut().for_each(Changes::sort);
        self.wake(turn.step, seen);
        let fired = match turn.step.trigger {
            Some(trigger) => self.step_by_trigger(turn, trigger, seen, out),
            None if turn.step.follows_rows => self.step_by_rows(turn, seen, out),
            None => {
                self.reindex(turn);
                if turn.step.is_batched { self.recompute(turn, out) } else { Ok(false) }
            }
        };
        turn.scratch.changes.iter_mut().for_each(Changes::clear);
        turn.scratch.rows.iter_mut().for_each(Vec::clear);
        fired
    }

    #[inline]
    fn reindex(&mut self, turn: &Turn) {
        for (number, (feed, changes)) in self.feeds.iter_mut().zip(&turn.scratch.changes).enumerate() {
            if turn.step.trigger != Some(number) {
                feed.indexes.update(turn.step.filings(number), changes);
            }
        }
    }

    #[inline]
    fn step_by_rows(&mut self, turn: &mut Turn, seen: Time, out: &mut Output) -> Fired {
        let (step, statement) = (turn.step, &turn.step.statement);
        let counts_events = statement.rate.as_ref().is_some_and(|rate| matches!(rate.when, Some(When::Events(_))));
        let needs_departures = statement.is_aggregated() || statement.selector != Selector::Arrivals || counts_events;
        for leaving in [true, false].into_iter().filter(|&leaving| needs_departures || !leaving) {
            if !leaving {
                self.reindex(turn);
            }
            let scene = turn.scene(&self.subqueries, &self.feeds, out);
            let join = Join { scene: &scene, area: turn.area, limits: out.limits };
            join.changed(&turn.scratch.changes, leaving, &mut turn.scratch.rows[usize::from(leaving)])?;
        }
        let (scene, Scratch { changes, rows, touched, gathered, .. }) =
            (&turn.scene(&self.subqueries, &self.feeds, out), &mut *turn.scratch);
        let (counts, forced) =
            (rows.each_ref().map(|rows| rows.len() as u64), changes.iter().any(|changes| changes.forced));
        match &statement.action {
            _ if counts == [0; 2] && !forced => return Ok(false),
            Action::Set(assignments) => return merge::set(scene, assignments, &rows[0], out).map(|()| false),
            Action::Accumulate(places) => return merge::accumulate(scene, places, rows, out).map(|()| false),
            _ => {}
        }
        let mut results = Results::new(scene, out, self.pace.is_some());
        match counts {
            [0, 0] => [false, true].into_iter().try_for_each(|leaving| results.total(&self.running, leaving))?,
            _ if statement.is_snapshot() && step.lists_afresh => {}
            _ => results.update(&mut self.running, rows, step.has_departures, touched)?,
        }
        if let Some(gathered) = gathered {
            gathered.extend(results.held.unwrap_or_default());
            return out.limits.check_rows(gathered.len()).map(|()| false);
        }
        match results.held.take_if(|_| self.pace.is_some()) {
            Some(outcomes) => self.pace(turn, outcomes, counts, seen, out),
            None => Ok(results.finish()? || step.takes_batches && counts != [0; 2]),
        }
    }

    /// Each event of the trigger is joined with what the other sources hold, and has aggregates of its own.
    fn step_by_trigger(&mut self, turn: &mut Turn, trigger: usize, seen: Time, out: &mut Output) -> Fired {
        self.reindex(turn);
        let mut fired = false;
        for entry in std::mem::take(&mut turn.scratch.changes[trigger].entered) {
            let told = || Rank::new(&[0], [&entry.order]);
            fired |= out.part(told, false, |out| self.answer(turn, trigger, &entry, seen, out))?;
        }
        Ok(fired)
    }

    fn answer(&mut self, turn: &mut Turn, cause: usize, entry: &Arc<Entry>, seen: Time, out: &mut Output) -> Fired {
        let (statement, scene) = (&turn.step.statement, &turn.scene(&self.subqueries, &self.feeds, out));
        let (Scratch { rows, touched, .. }, limits) = (&mut *turn.scratch, out.limits);
        rows[0].clear();
        Join { scene, area: turn.area, limits }.rows_with(cause, entry, &mut |row| {
            rows[0].push(Change { cause, entries: row.into(), fleeting: false });
            limits.check_rows(rows[0].len())
        })?;
        if let Action::Merge(clauses) = &statement.action {
            return merge::merge(scene, clauses, &entry.row, &rows[0], out);
        }
        let (mut results, mut running) = (Results::new(scene, out, self.pace.is_some()), Running::default());
        match statement.action {
            Action::Query { .. } if rows[0].is_empty() => results.total(&running, false)?,
            _ if rows[0].is_empty() => return Ok(false),
            _ => results.update(&mut running, rows, false, touched)?,
        }
        if let Some(outcomes) = results.held.take_if(|_| self.pace.is_some()) {
            let counts = [rows[0].len() as u64, 0];
            return self.pace(turn, outcomes, counts, seen, out);
        }
        let fired = results.finish()?;
        if let (Action::Query { deletes: true }, Some(store)) =
            (&statement.action, statement.sources[1].origin.stream())
        {
            Edit::deleting(&rows[0]).apply(store, out)?;
        }
        Ok(fired)
    }

    fn pace(
        &mut self,
        turn: &mut Turn,
        outcomes: Vec<Outcome>,
        counts: [u64; 2],
        seen: Time,
        out: &mut Output,
    ) -> Fired {
        let Some((pace, rate)) = self.pace.as_mut().zip(turn.step.statement.rate.as_ref()) else { return Ok(false) };
        let scene = &turn.scene(&self.subqueries, &self.feeds, out);
        let verdict = pace.step(scene, rate, outcomes, counts, Clock { now: out.now, seen });
        out.limits.check_rows(pace.len())?;
        match verdict {
            Verdict::Wait => Ok(false),
            Verdict::Pass(outcomes) => arrange::release(scene, &outcomes, out),
            Verdict::Release => self.release(turn, out),
        }
    }
}
