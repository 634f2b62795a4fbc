//! Runs any statement as it is written: sources, then the join, then the results.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use throng_epl::{Action, Origin, Rate, Release, Selector, When};
use throng_model::{Rank, Row, Time, Value};

use super::feed::{Feed, admitted, earlier};
use super::join::Join;
use super::merge::{self, Edit};
use super::pace::{Pace, Verdict};
use super::results::{Outcome, Results};
use super::running::{Rows, Running, Touch};
use super::scene::Scene;
use super::subquery::Inner;
use super::tuple::Change;
use super::whole::Whole;
use super::{Ahead, Arrival, Changes, Entry, Match, arrange};
use crate::eval::Env;
use crate::output::{Fired, Output};
use crate::plan::{Finder, Step};
use crate::state::Share;
use crate::{Area, Overflow};

/// The state of a statement, or of one partition of its context.
#[derive(Clone, Serialize, Deserialize)]
pub struct Instance {
    feeds: Vec<Feed>,
    subqueries: Vec<Inner>,
    running: Running,
    /// In place of `running`, for a plain statement whose rows all come at once.
    whole: Option<Box<Whole>>,
    pace: Option<Box<Pace>>,
}

/// All that an instance needs to act, besides its output.
pub struct Turn<'a> {
    pub step: &'a Step,
    pub area: Option<&'a dyn Area>,
    pub properties: &'a [Value],
    pub scratch: &'a mut Scratch,
}

/// Empty between steps.
#[derive(Default)]
pub struct Scratch {
    /// By source.
    changes: Vec<Changes>,
    rows: Rows,
    touched: Vec<Touch>,
    /// While it is there, it takes the results of each step, to be arranged together.
    gathered: Option<Vec<Outcome>>,
}

/// The parts of a tick, in turn.
#[derive(Clone, Copy)]
enum Section {
    Windows,
    Keys,
    Matches,
    Release,
}

impl Scratch {
    pub fn new(step: &Step) -> Self {
        Scratch { changes: vec![Changes::default(); step.statement.sources.len()], ..Scratch::default() }
    }
}

impl<'a> Turn<'a> {
    #[inline]
    fn scene<'s, 'o: 's>(&self, subqueries: &'s [Inner], feeds: &'s [Feed], out: &Output<'o>) -> Scene<'s>
    where
        'a: 's,
    {
        let mut scene = Scene::new(self.step, out);
        (scene.properties, scene.subqueries, scene.feeds) = (self.properties, subqueries, feeds);
        scene
    }
}

impl Instance {
    pub fn new(scene: Scene) -> Self {
        let (step, statement) = (scene.step, &scene.step.statement);
        let subqueries: Vec<_> =
            (0..statement.subqueries.len()).map(|number| Inner::new(step, number, scene.now)).collect();
        let mut scene = scene;
        scene.subqueries = &subqueries;
        Instance {
            feeds: (0..statement.sources.len()).map(|number| Feed::new(&scene, number)).collect(),
            running: Running::default(),
            whole: step.is_whole.then(Box::default),
            pace: statement.rate.as_ref().map(|rate| Box::new(Pace::new(rate, scene.now))),
            subqueries,
        }
    }

    #[inline]
    pub fn due(&self, step: &Step) -> Option<Time> {
        let mut due = self.pace.as_ref().and_then(|pace| pace.due);
        self.feeds.iter().zip(&step.statement.sources).for_each(|(feed, source)| due = earlier(due, feed.due(source)));
        self.subqueries
            .iter()
            .zip(&step.statement.subqueries)
            .fold(due, |due, (inner, query)| earlier(due, inner.due(query)))
    }

    /// Makes sure of a snapshot at the first moment after `time`.
    pub fn wake(&mut self, step: &Step, time: Time) {
        if let Some((pace, rate)) =
            self.pace.as_mut().zip(step.statement.rate.as_ref()).filter(|_| step.statement.is_snapshot())
        {
            pace.wake(rate, time);
        }
    }

    pub fn foresee(&self, step: &Step, ahead: &Ahead) {
        if let ([Finder::Recognize(plan)], [Feed { recognizer: Some(recognizer), .. }]) =
            (&step.finders[..], &self.feeds[..])
        {
            recognizer.foresee(plan, ahead);
        }
    }

    /// An event enters the subqueries, and then all the sources that read its stream at once.
    #[inline]
    pub fn receive(&mut self, turn: &mut Turn, arrival: &Arrival, out: &mut Output) -> Fired {
        let (step, clock) = (turn.step, out.clock());
        if let ([Finder::Recognize(plan)], [source], true) =
            (&step.finders[..], &step.statement.sources[..], step.only_recognizes)
        {
            let (scene, mut matches) = (turn.scene(&[], &[], out), Vec::new());
            for (entry, recognizer) in admitted(&scene, source, arrival).zip(&mut self.feeds[0].recognizer) {
                recognizer.update(plan, std::slice::from_ref(entry), &[], scene.moment(), out.limits, &mut matches)?;
            }
            return if matches.is_empty() { Ok(false) } else { self.take_sorted(turn, 0, matches, clock.seen, out) };
        }
        for (number, inner) in self.subqueries.iter_mut().enumerate() {
            inner.receive(&turn.scene(&[], &[], out), number, arrival, turn.area, out)?;
        }
        let (scene, mut found) = (turn.scene(&self.subqueries, &[], out), Vec::new());
        for (number, (source, feed)) in step.statement.sources.iter().zip(&mut self.feeds).enumerate() {
            let changes = &mut turn.scratch.changes[number];
            if let (Finder::Pattern(plan), Some(matcher)) = (&step.finders[number], &mut feed.matcher) {
                let mut matches = Vec::new();
                for entry in arrival.entered() {
                    let owned = turn.area.is_none_or(|area| {
                        !matches!(&source.origin, Origin::Pattern(pattern) if pattern.atoms[0].stream == arrival.stream)
                            || area.owns(step.position(0, &entry.row))
                    });
                    matcher.event(plan, arrival.stream, entry, owned, scene.moment(), out.limits, &mut matches)?;
                }
                found.extend((!matches.is_empty()).then_some((number, matches)));
            }
            if !source.hears(arrival.stream) {
                continue;
            }
            if arrival.closes() && source.window.is_instant() {
                feed.window.release(&source.window, clock, changes);
            }
            for entry in admitted(&scene, source, arrival) {
                match step.is_in_sight(turn.area, number, &entry.row) {
                    true => feed.insert(source, entry, clock, changes),
                    false => feed.window.displace(&source.window, &entry.row, changes),
                }
                if let (Some(pace), Some(rate), true) = (&mut self.pace, &step.statement.rate, step.lists_filling) {
                    pace.wake(rate, clock.seen);
                }
            }
            arrival.left().iter().for_each(|entry| feed.window.delete(&source.window, entry, changes));
            out.limits.check_window(feed.window.len())?;
        }
        let mut fired = turn.scratch.changes.iter().any(|changes| !changes.is_empty())
            && out.part(|| section(Section::Windows), true, |out| self.update(turn, clock.seen, out))?;
        for (source, matches) in found {
            fired |= self.take_matches(turn, source, matches, clock.seen, out)?;
        }
        Ok(fired)
    }

    /// Windows expire first, then patterns hear their timers, and last comes the `output` clause.
    pub fn tick(&mut self, turn: &mut Turn, out: &mut Output) -> Fired {
        let (step, now, sources) = (turn.step, out.now, &turn.step.statement.sources);
        for (number, inner) in self.subqueries.iter_mut().enumerate() {
            inner.tick(&turn.scene(&[], &[], out), number);
        }
        for ((source, feed), changes) in sources.iter().zip(&mut self.feeds).zip(&mut turn.scratch.changes) {
            if source.window.group_by.is_empty() {
                feed.window.tick(&source.window, now, changes);
            }
        }
        let mut fired = out.part(|| section(Section::Windows), true, |out| self.update(turn, now - 1, out))?;
        for (number, source) in sources.iter().enumerate().filter(|(_, source)| !source.window.group_by.is_empty()) {
            while let Some(first) =
                self.feeds[number].window.tick(&source.window, now, &mut turn.scratch.changes[number])
            {
                let told = || Rank::new(&[Section::Keys as u8, number as u8], [&first.order]);
                fired |= out.part(told, false, |out| self.update(turn, now - 1, out))?;
            }
        }
        for (number, finder) in step.finders.iter().enumerate() {
            let (scene, feed, mut matches) =
                (turn.scene(&self.subqueries, &[], out), &mut self.feeds[number], Vec::new());
            match (finder, &mut feed.matcher, &mut feed.recognizer) {
                (Finder::Pattern(plan), Some(matcher), _) => {
                    matcher.tick(plan, scene.moment(), out.limits, &mut matches)?
                }
                (Finder::Recognize(plan), _, Some(recognizer)) => recognizer.tick(plan, scene.moment(), &mut matches),
                _ => continue,
            }
            fired |= self.take_matches(turn, number, matches, now - 1, out)?;
        }
        if self.pace.as_mut().is_some_and(|pace| pace.due.take_if(|due| *due <= now).is_some()) {
            fired |= out.part(|| section(Section::Release), true, |out| self.release(turn, out))?;
        }
        Ok(fired)
    }

    /// Its context's partition ends.
    pub fn end(&mut self, turn: &mut Turn, out: &mut Output) -> Fired {
        if turn.step.statement.rate.as_ref().is_some_and(|rate| rate.at_end) {
            self.release(turn, out)
        } else {
            Ok(false)
        }
    }

    /// Each match is a step of its own, but they are arranged together.
    fn take_matches(
        &mut self,
        turn: &mut Turn,
        number: usize,
        matches: Vec<Match>,
        seen: Time,
        out: &mut Output,
    ) -> Fired {
        let (source, mut fired, mut matches) =
            (&turn.step.statement.sources[number], false, matches.into_iter().peekable());
        turn.scratch.gathered = (self.pace.is_none() && turn.step.statement.is_arranged()).then(Vec::new);
        while let Some(witness) = matches.peek().map(|next| next.witness.clone()) {
            let told = || Rank::new(&[Section::Matches as u8, number as u8], witness.iter().map(|first| &first.order));
            out.part(told, false, |out| {
                while let Some(Match { row, .. }) = matches.next_if(|next| next.witness == witness) {
                    if turn.step.projects_matches {
                        fired |= project(&turn.scene(&self.subqueries, &[], out), &row, out)?;
                        continue;
                    }
                    let (entry, feed) = (Entry::new(out.stamp(Rank::default), row), &mut self.feeds[number]);
                    let changes = &mut turn.scratch.changes[number];
                    match source.recognize {
                        Some(_) if source.priors > 0 => changes.entered.push(feed.with_priors(source, &entry)),
                        Some(_) => changes.entered.push(entry),
                        None => feed.insert(source, &entry, super::Clock { now: out.now, seen }, changes),
                    }
                    out.limits.check_window(feed.window.len())?;
                    fired |= self.step(turn, seen, out)?;
                }
                Ok::<_, Overflow>(())
            })?;
        }
        let Some(gathered) = turn.scratch.gathered.take() else { return Ok(fired) };
        Ok(arrange::release(&turn.scene(&self.subqueries, &self.feeds, out), &gathered, out)? || fired)
    }

    /// Acts on what has entered and left the windows.
    #[inline]
    fn update(&mut self, turn: &mut Turn, seen: Time, out: &mut Output) -> Fired {
        let Some(number) = turn.step.recognizing else { return self.step(turn, seen, out) };
        let (scene, changes, mut matches) =
            (turn.scene(&self.subqueries, &[], out), &mut turn.scratch.changes[number], Vec::new());
        if let (Finder::Recognize(plan), Some(recognizer)) =
            (&turn.step.finders[number], &mut self.feeds[number].recognizer)
        {
            changes.sort();
            recognizer.update(plan, &changes.entered, &changes.left, scene.moment(), out.limits, &mut matches)?;
            changes.clear();
        }
        let fired = turn.scratch.changes.len() > 1 && self.step(turn, seen, out)?;
        if matches.is_empty() {
            return Ok(fired);
        }
        Ok(self.take_sorted(turn, number, matches, seen, out)? || fired)
    }

    fn take_sorted(
        &mut self,
        turn: &mut Turn,
        number: usize,
        mut matches: Vec<Match>,
        seen: Time,
        out: &mut Output,
    ) -> Fired {
        matches.sort_by(|a, b| a.witness.cmp(&b.witness));
        self.take_matches(turn, number, matches, seen, out)
    }

    /// Acts on the changes that the statement sees. The timers up to `seen` have had their turn.
    #[inline]
    fn step(&mut self, turn: &mut Turn, seen: Time, out: &mut Output) -> Fired {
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
        let (scene, Scratch { changes, rows, touched, gathered }) =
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
            return merge::merge(scene, clauses, entry, &rows[0], out);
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
        let verdict = pace.step(scene, rate, outcomes, counts, super::Clock { now: out.now, seen });
        out.limits.check_rows(pace.len())?;
        match verdict {
            Verdict::Wait => Ok(false),
            Verdict::Pass(outcomes) => arrange::release(scene, &outcomes, out),
            Verdict::Release => self.release(turn, out),
        }
    }

    /// Ends a period of the `output` clause.
    fn release(&mut self, turn: &mut Turn, out: &mut Output) -> Fired {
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

    fn recompute(&mut self, turn: &mut Turn, out: &mut Output) -> Fired {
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

    /// Whether a new one would do the same from now on.
    pub fn is_idle(&self, step: &Step) -> bool {
        self.pace.is_none()
            && self.running.is_empty()
            && self.feeds.iter().zip(&step.statement.sources).all(|(feed, source)| feed.is_idle(source))
            && self.subqueries.iter().zip(&step.statement.subqueries).all(|(inner, query)| inner.is_idle(query))
    }

    pub fn merge(&mut self, step: &Step, other: Instance) {
        self.feeds
            .iter_mut()
            .zip(&step.finders)
            .zip(other.feeds)
            .for_each(|((feed, finder), theirs)| feed.merge(finder, theirs));
        self.subqueries.iter_mut().zip(other.subqueries).for_each(|(inner, theirs)| inner.merge(theirs));
        self.running.merge(other.running);
        self.whole.iter_mut().zip(other.whole).for_each(|(whole, theirs)| whole.merge(*theirs));
        self.pace.iter_mut().zip(other.pace).for_each(|(pace, theirs)| pace.merge(*theirs));
    }

    /// Also builds anew what is not stored.
    pub fn retain(&mut self, step: &Step, share: Share) {
        self.feeds.iter_mut().enumerate().for_each(|(number, feed)| feed.retain(step, number, share));
        self.subqueries.iter_mut().enumerate().for_each(|(number, inner)| inner.retain(step, number, share));
        self.running.retain(|witness| share.owns(step, witness));
        self.pace.iter_mut().for_each(|pace| pace.retain(|entries| share.owns(step, entries)));
        if let Some(whole) = &mut self.whole {
            whole.retain(step, share);
            // The flag is that of all the slices that were merged. Left set with no batch here, it would outlast the next
            // firing.
            whole.had_any &= !step.is_batched || self.feeds.iter().any(|feed| feed.window.has_released());
        }
    }
}

/// Emits a lone row if it passes, and says whether it did.
#[inline]
pub fn project(scene: &Scene, row: &Row, out: &mut Output) -> Fired {
    let (statement, env) = (&scene.step.statement, Env::at(row, scene.moment()));
    let passes = env.holds(&statement.condition) && env.holds(&statement.having);
    if passes && out.wanted {
        out.project(statement.target, Rank::default, &env, &statement.columns)?;
    }
    Ok(passes)
}

fn aggregate(scene: &Scene, rows: &Rows, removable: bool, out: &Output) -> Result<Running, Overflow> {
    let (mut running, mut touched) = (Running::default(), Vec::new());
    if scene.step.statement.is_aggregated() {
        running.touch(scene, rows, removable, &mut touched, out.limits)?;
        running.apply(scene, rows, removable, &touched);
    }
    Ok(running)
}

fn section(section: Section) -> Rank {
    Rank::new(&[section as u8], [])
}
