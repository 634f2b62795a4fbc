use std::sync::{Arc, PoisonError};
use std::time::Duration;

use throng_model::Time;
use throng_model::time::now;
use throng_store::history::{Event, Selection};

use crate::broadcast::Inbox;
use crate::{Broadcast, Error, History, Scan, lock};

/// Gives selected input from a past time on and then live, each event once. It takes what is pushed to it, and pulls
/// from the store whatever it has no room or was too late for, so a slow reader loses nothing and holds up nobody.
///
/// Late events and imports count only while it first catches up. It never ends, unless its selection does.
pub struct Follower {
    history: History,
    selection: Selection,
    inbox: Arc<Inbox>,
    /// It has given all before this.
    given: Time,
    /// With the frontier that it reads up to.
    pull: Option<(Scan, Time)>,
    mode: Mode,
    /// Whether it has been as far as the deployment once.
    has_caught_up: bool,
    /// Why events may be missing. It grows as it goes on.
    pub missing: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    CatchingUp,
    Push,
    Pull,
}

/// One comes at least five times a second, and may be empty.
#[derive(Debug)]
pub struct Step {
    pub events: Vec<Event>,
    /// With these, all before this time has been given.
    pub frontier: Option<Time>,
    pub mode: Mode,
}

impl Follower {
    pub fn new(history: History, broadcast: &Broadcast, selection: Selection) -> Self {
        // A clock line would tell rules that the input has ended.
        let (given, selection) = (selection.times.start, Selection { clocks: false, ..selection });
        let (inbox, missing) = (broadcast.inbox(selection.clone()), Vec::new());
        Follower { history, selection, inbox, given, pull: None, mode: Mode::CatchingUp, has_caught_up: false, missing }
    }

    fn step(&mut self) -> Result<(Vec<Event>, Option<Time>), Error> {
        if let Some((scan, until)) = &mut self.pull {
            let (events, until) = (scan.next().transpose()?, *until);
            let news = Vec::from_iter(scan.missing.iter().filter(|it| !self.missing.contains(it)).cloned());
            self.missing.extend(news);
            if let Some(events) = events {
                return Ok((events, None));
            }
            self.check_kept()?;
            (self.pull, self.has_caught_up) = (None, true);
            return Ok((Vec::new(), Some(until)));
        }
        let (inbox, given) = (self.inbox.clone(), self.given);
        let is_idle = |queue: &mut crate::broadcast::Queue| {
            !queue.is_closed && queue.span.as_ref().is_none_or(|span| span.end <= given)
        };
        let (mut queue, _) = inbox
            .news
            .wait_timeout_while(lock(&inbox.queue), LONGEST_STEP, is_idle)
            .unwrap_or_else(PoisonError::into_inner);
        let Some(span) = queue.span.clone().filter(|span| span.end > given) else {
            return if queue.is_closed { Err(Error::Ended) } else { Ok((Vec::new(), None)) };
        };
        if span.start > given {
            let has_lagged = queue.has_lagged;
            drop(queue);
            let mut selection =
                Selection { times: given..span.start.min(self.selection.times.end), ..self.selection.clone() };
            if self.has_caught_up {
                (selection.on_time, selection.imports, selection.derived) = (true, false, Vec::new());
                self.mode = if has_lagged { Mode::Pull } else { Mode::Push };
            }
            self.pull = Some((self.history.scan(&selection)?, span.start));
            return Ok((Vec::new(), None));
        }
        let (events, until, weight) = queue.batches.pop_front().unwrap_or((Vec::new(), span.end, 0));
        (queue.span, queue.weight) = (Some(until..span.end), queue.weight - weight);
        // While it works off what came during a pull, it may yet have to pull again.
        if queue.batches.is_empty() {
            self.mode = Mode::Push;
        }
        self.has_caught_up = true;
        Ok((events, Some(until)))
    }

    /// What it has just pulled must not have expired meanwhile.
    fn check_kept(&self) -> Result<(), Error> {
        let is_gone = |kind: &&String| self.has_caught_up && self.history.folder.keep.since(kind, now()) > self.given;
        self.selection.kinds.iter().find(is_gone).map_or(Ok(()), |kind| Err(Error::NotKept(kind.clone())))
    }
}

impl Iterator for Follower {
    type Item = Result<Step, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        let end = self.selection.times.end;
        (self.given < end).then(|| {
            let (events, frontier) = self.step()?;
            let frontier = frontier.map(|frontier| frontier.min(end));
            self.given = frontier.unwrap_or(self.given).max(self.given);
            Ok(Step { events, frontier, mode: self.mode })
        })
    }
}

const LONGEST_STEP: Duration = Duration::from_millis(200);
