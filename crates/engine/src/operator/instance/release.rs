//! Results that no change brings: those at the end of a period, and those worked out afresh.

use throng_epl::{Action, Rate, Release};

use crate::Overflow;
use crate::operator::arrange;
use crate::operator::join::Join;
use crate::operator::results::Results;
use crate::operator::running::{Rows, Running};
use crate::operator::scene::Scene;
use crate::output::{Fired, Output};

use super::{Instance, Turn};

impl Instance {
    /// Ends a period of the `output` clause.
    pub(super) fn release(&mut self, turn: &mut Turn, out: &mut Output) -> Fired {
        let (step, now) = (turn.step, out.now);
        let Some(rate @ Rate { release, .. }) = &step.statement.rate else { return Ok(false) };
        let is_deaf = self.pace.as_ref().is_some_and(|pace| pace.is_deaf(now));
        let listed = if *release == Release::Snapshot && !is_deaf { self.snapshot(turn, out)? } else { false };
        let (scene, Some(pace)) = (&turn.scene(&self.subqueries, &self.feeds, out), &mut self.pace) else {
            return Ok(false);
        };
        let running = step.trigger.is_none().then_some(&self.running);
        let mut released = if is_deaf { Vec::new() } else { pace.release(scene, rate, running) };
        // An aggregate of all rows speaks even for a period in which nothing happened.
        let repeats_total = step.per_group
            && step.statement.group_by.is_empty()
            && !matches!(release, Release::First | Release::Snapshot);
        if repeats_total && released.is_empty() && !is_deaf {
            let mut results = Results::new(scene, out, true);
            [false, true].into_iter().try_for_each(|leaving| results.total(&self.running, leaving))?;
            released = results.held.unwrap_or_default();
        }
        let fired = arrange::release(scene, &released, out)? || listed || pace.had_any;
        pace.had_any = self.whole.as_ref().map_or(listed, |whole| whole.had_any);
        let occupied = !self.running.is_empty() || self.feeds.iter().any(|feed| feed.window.len() > 0);
        if is_deaf
            || repeats_total
            || pace.is_restless()
            || *release == Release::Snapshot && step.changes_with_clock(occupied)
        {
            pace.wake(rate, now);
        }
        Ok(fired)
    }

    fn snapshot(&mut self, turn: &mut Turn, out: &mut Output) -> Fired {
        if self.whole.is_some() {
            return self.recompute(turn, out);
        }
        let (step, scene) = (turn.step, &turn.scene(&self.subqueries, &self.feeds, out));
        let join = Join { scene, area: turn.area, limits: out.limits };
        let rows = [if step.has_departures { join.all(step.lists_filling)? } else { Vec::new() }, Vec::new()];
        let fresh = if step.lists_afresh { Some(aggregate(scene, &rows, false, out)?) } else { None };
        let (mut results, running) = (Results::new(scene, out, false), fresh.as_ref().unwrap_or(&self.running));
        if step.has_departures { results.list(running, &rows[0]) } else { results.list_groups(running) }?;
        results.finish()
    }

    pub(super) fn recompute(&mut self, turn: &mut Turn, out: &mut Output) -> Fired {
        let (step, scene) = (turn.step, &turn.scene(&self.subqueries, &self.feeds, out));
        let (join, Some(whole)) = (Join { scene, area: turn.area, limits: out.limits }, &mut self.whole) else {
            return Ok(false);
        };
        for entry in &self.feeds[0].window.visible(&step.statement.sources[0].window) {
            if !out.wanted && !step.statement.is_aggregated() {
                break;
            }
            join.rows_with(0, entry, &mut |row| whole.add(step, row, 1, out))?;
        }
        whole.finish(step, out)
    }

    /// A reference table has a new version. The aggregates are made to agree with it, but give no rows for that.
    pub fn refresh(&mut self, turn: &mut Turn, out: &mut Output) -> Result<(), Overflow> {
        let step = turn.step;
        let keeps_aggregates =
            step.trigger.is_none() && step.follows_rows && !(step.statement.is_snapshot() && step.lists_afresh);
        if keeps_aggregates
            && step.has_departures
            && step.statement.is_aggregated()
            && matches!(step.statement.action, Action::Insert)
        {
            let scene = &turn.scene(&self.subqueries, &self.feeds, out);
            let rows = [Join { scene, area: turn.area, limits: out.limits }.all(false)?, Vec::new()];
            self.running = aggregate(scene, &rows, true, out)?;
        }
        self.wake(step, out.clock().seen);
        Ok(())
    }
}

fn aggregate(scene: &Scene, rows: &Rows, removable: bool, out: &Output) -> Result<Running, Overflow> {
    let (mut running, mut touched) = (Running::default(), Vec::new());
    if scene.step.statement.is_aggregated() {
        running.touch(scene, rows, removable, &mut touched, out.limits)?;
        running.apply(scene, rows, removable, &touched);
    }
    Ok(running)
}
