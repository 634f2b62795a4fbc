//! Runs any statement as it is written: sources, then the join, then the results.

mod release;
mod shortcut;
mod sources;
mod step;

use serde::{Deserialize, Serialize};
use throng_model::{Rank, Row, Time, Value};

use super::feed::{Feed, earlier};
use super::pace::Pace;
use super::results::Outcome;
use super::running::{Rows, Running, Touch};
use super::scene::Scene;
use super::subquery::Inner;
use super::whole::Whole;
use super::{Ahead, Changes, Hints, Indexes};
use crate::Area;
use crate::eval::Env;
use crate::output::{Fired, Output};
use crate::plan::{Finder, Shortcut, Step};
use crate::state::Share;
use crate::store::Stores;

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

/// Empty between steps, but for the hints.
#[derive(Default)]
pub struct Scratch {
    /// By source.
    changes: Vec<Changes>,
    rows: Rows,
    touched: Vec<Touch>,
    hints: Hints,
    /// While it is there, it takes the results of each step, to be arranged together.
    gathered: Option<Vec<Outcome>>,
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

    pub fn foresee(&self, step: &Step, ahead: &Ahead, scratch: &mut Scratch) {
        match (&step.finders[..], &self.feeds[..]) {
            ([Finder::Recognize(plan)], [Feed { recognizer: Some(recognizer), .. }]) => recognizer.foresee(plan, ahead),
            ([Finder::Fold(plan)], [Feed { folder: Some(folder), .. }]) => scratch.hints = folder.foresee(plan, ahead),
            _ => {}
        }
    }

    /// Its context's partition ends.
    pub fn end(&mut self, turn: &mut Turn, out: &mut Output) -> Fired {
        if turn.step.statement.rate.as_ref().is_some_and(|rate| rate.at_end) {
            self.release(turn, out)
        } else {
            Ok(false)
        }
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

    /// Makes its copies of named windows afresh.
    pub fn refill(&mut self, step: &Step, stores: &Stores, now: Time) {
        for (number, (feed, source)) in self.feeds.iter_mut().zip(&step.statement.sources).enumerate() {
            if !matches!(step.shortcut, Some(Shortcut::Departures))
                && let Some(window) = stores.copy_for(source, now)
            {
                feed.indexes = Indexes::over(step.filings(number), &window.visible(&source.window));
                feed.window = window;
            }
        }
        self.subqueries.iter_mut().enumerate().for_each(|(number, inner)| inner.refill(step, number, stores, now));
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
            let holds_batches = step.is_batched && step.shortcut.is_none();
            whole.had_any &= !holds_batches || self.feeds.iter().any(|feed| feed.window.has_released());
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
