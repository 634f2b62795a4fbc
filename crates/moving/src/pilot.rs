//! One query's decisions: which graphs to hold, and when to switch.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use throng_model::Time;
use throng_model::time::MAX_TIME;

use crate::pipeline::Pipeline;
use crate::{Census, Circle, Fix, Navigator, Need, Place, Predictor, Quality, Route, Scope, Terms, TermsError};

/// Takes the user's fixes and news of graphs, and returns what to do, in order. `now` is the deployment's time, and
/// never the device's. The user stays with one graph until the next is ready.
pub struct Pilot<P = Navigator> {
    terms: Terms,
    predictor: P,
    pipeline: Pipeline,
    latest: Option<Fix>,
    /// Where the last switch was due. Without one, a switch is due at the next fix.
    anchor: Option<Place>,
    current: Option<Graph>,
    /// Switches that are due, oldest first. None of their graphs is ready.
    waiting: VecDeque<Due>,
    prepared: Vec<Graph>,
    tickets: u64,
    commands: Vec<Command>,
}

/// Names one hold on a graph. A pilot never uses a number twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Ticket(pub u64);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Command {
    /// Find or start a graph, and answer with [`Pilot::ready`] or [`Pilot::failed`]. Unless it is `urgent`, nobody is
    /// waiting for it yet.
    Hold { ticket: Ticket, need: Need, urgent: bool },
    /// Comes once for each hold, unless that failed.
    Release(Ticket),
    /// Give the user this graph's results, from its start, in place of the last one's. The graph is ready.
    Switch(Switch),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Switch {
    pub ticket: Ticket,
    pub scope: Scope,
    /// For the user's latest fix.
    pub quality: Quality,
    /// The milliseconds since it was due, or since the first of those that it overtook was.
    pub delay: i64,
    /// No prepared graph would do, so this one was started when it was due.
    pub fresh: bool,
    /// The switches before it that were due but never made.
    pub overtaken: u32,
}

/// A graph has worked through the past, and is live.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ready {
    /// Its true start, which for a shared graph may be earlier than was asked.
    pub from: Time,
    /// The milliseconds that the past took, also if that was for another user.
    pub took: i64,
    /// The events that it read in that time.
    pub events: u64,
}

/// The fix was not used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FixError {
    #[error("the fix is off the globe, or its time is out of range")]
    Invalid,
    #[error("the fix is no newer than the one before")]
    Stale,
}

#[derive(Clone, Copy)]
struct Graph {
    ticket: Ticket,
    scope: Scope,
    ready: bool,
}

struct Due {
    graph: Graph,
    since: Time,
    fresh: bool,
    overtaken: u32,
}

impl Pilot {
    /// Nothing happens until the first fix.
    pub fn new(terms: Terms) -> Result<Pilot, TermsError> {
        Pilot::with_predictor(terms, Navigator::default())
    }

    /// From the next fix on, predicts by this route while the user is on it.
    pub fn follow(&mut self, route: Option<Route>) {
        self.predictor.follow(route);
    }
}

impl<P: Predictor> Pilot<P> {
    /// So that a user who outruns every graph holds only so many. The oldest are kept, so one does become ready.
    pub const MAX_WAITING: usize = 4;

    pub fn with_predictor(terms: Terms, predictor: P) -> Result<Self, TermsError> {
        terms.validate()?;
        Ok(Pilot {
            terms,
            predictor,
            pipeline: Pipeline::new(terms),
            latest: None,
            anchor: None,
            current: None,
            waiting: VecDeque::new(),
            prepared: Vec::new(),
            tickets: 0,
            commands: Vec::new(),
        })
    }

    /// Goes on with the graph that the user had from another pilot. It is [`Self::current`] at once, with no switch.
    /// Does nothing after the first fix, or for a scope that these terms cannot have given.
    pub fn resume(&mut self, now: Time, scope: Scope) -> Vec<Command> {
        let Circle { centre, radius } = scope.circle;
        let possible = centre.on_globe() && radius == self.terms.radius && (-MAX_TIME..=now).contains(&scope.from);
        if possible && self.tickets == 0 {
            self.current = Some(self.hold(Need::exactly(scope), true));
            self.anchor = Some(centre);
        }
        std::mem::take(&mut self.commands)
    }

    pub fn terms(&self) -> &Terms {
        &self.terms
    }

    /// The graph whose results the user gets.
    pub fn current(&self) -> Option<(Ticket, Scope)> {
        self.current.map(|graph| (graph.ticket, graph.scope))
    }

    pub fn fix(&mut self, now: Time, fix: Fix, census: &impl Census) -> Result<Vec<Command>, FixError> {
        if !fix.place.on_globe() || !(-MAX_TIME..=MAX_TIME).contains(&fix.at) {
            return Err(FixError::Invalid);
        }
        if self.latest.is_some_and(|latest| (0..=MAX_REORDERING).contains(&(latest.at - fix.at))) {
            return Err(FixError::Stale);
        }
        self.latest = Some(fix);
        self.predictor.observe(fix);
        let anchor = self.anchor.filter(|anchor| anchor.distance(fix.place) <= self.terms.sensitivity);
        if anchor.is_none() {
            self.fall_due(now, fix.place, census);
        }
        self.prepare(now, anchor.unwrap_or(fix.place), census);
        Ok(std::mem::take(&mut self.commands))
    }

    /// News of a ticket that was released, and repeated news, change nothing.
    pub fn ready(&mut self, now: Time, ticket: Ticket, ready: Ready, census: &impl Census) -> Vec<Command> {
        let waiting = self.waiting.iter_mut().map(|due| &mut due.graph);
        let mut graphs = self.current.iter_mut().chain(waiting).chain(&mut self.prepared);
        if let Some(graph) = graphs.find(|graph| graph.ticket == ticket && !graph.ready) {
            (graph.ready, graph.scope.from) = (true, ready.from);
            self.pipeline.measure(&ready);
            self.switch(now, census);
        }
        std::mem::take(&mut self.commands)
    }

    /// The graph was refused or is gone for good, and its ticket is void. The next fix makes up for it. (A graph that
    /// only moves to another node, by [`Need::exactly`], is no concern of the pilot's.)
    pub fn failed(&mut self, ticket: Ticket) {
        let newest = self.waiting.back().map(|due| due.graph).or(self.current);
        if newest.is_some_and(|graph| graph.ticket == ticket) {
            self.anchor = None;
        }
        self.current.take_if(|graph| graph.ticket == ticket);
        self.waiting.retain(|due| due.graph.ticket != ticket);
        self.prepared.retain(|graph| graph.ticket != ticket);
    }

    /// Makes up for a failure now, as a user who stands still may send no next fix.
    pub fn mend(&mut self, now: Time, census: &impl Census) -> Vec<Command> {
        if let Some(latest) = self.latest.filter(|_| self.anchor.is_none()) {
            self.fall_due(now, latest.place, census);
        }
        std::mem::take(&mut self.commands)
    }

    /// Releases everything.
    pub fn close(self) -> Vec<Command> {
        let graphs = self
            .current
            .into_iter()
            .chain(self.waiting.iter().map(|due| due.graph))
            .chain(self.prepared.iter().copied());
        graphs.map(|graph| Command::Release(graph.ticket)).collect()
    }

    fn fall_due(&mut self, now: Time, user: Place, census: &impl Census) {
        self.anchor = Some(user);
        self.pipeline.anticipate(self.circle(user), census);
        let (mut since, mut overtaken) = (now, 0);
        if self.waiting.len() == Self::MAX_WAITING
            && let Some(newest) = self.waiting.pop_back()
        {
            self.commands.push(Command::Release(newest.graph.ticket));
            (since, overtaken) = (newest.since, newest.overtaken.saturating_add(1));
        }
        let best = self.best_prepared(user, census);
        let graph = match best {
            Some(index) => self.prepared.remove(index),
            None => {
                let snapped = self.pipeline.snap(user);
                let good = Quality::of(self.circle(snapped), user, census).meets(&self.terms);
                self.hold(self.need(now, if good { snapped } else { user }), true)
            }
        };
        self.waiting.push_back(Due { graph, since, fresh: best.is_none(), overtaken });
        self.switch(now, census);
    }

    /// Of those that are good enough: a ready one if there is any, then by the policy.
    fn best_prepared(&self, user: Place, census: &impl Census) -> Option<usize> {
        let ranks = self.prepared.iter().enumerate().filter_map(|(index, graph)| {
            let quality = Quality::of(graph.scope.circle, user, census);
            quality.meets(&self.terms).then_some((index, (graph.ready, quality.by(self.terms.switch), quality.overlap)))
        });
        ranks.reduce(|best, next| if next.1 > best.1 { next } else { best }).map(|(index, _)| index)
    }

    /// Makes the waiting switch whose graph is ready, if there is one.
    fn switch(&mut self, now: Time, census: &impl Census) {
        let (Some(index), Some(user)) = (self.waiting.iter().position(|due| due.graph.ready), self.latest) else {
            return;
        };
        let passed: Vec<_> = self.waiting.drain(..=index).collect();
        let Due { graph, fresh, .. } = passed[index];
        self.commands.push(Command::Switch(Switch {
            ticket: graph.ticket,
            scope: graph.scope,
            quality: Quality::of(graph.scope.circle, user.place, census),
            delay: (now - passed[0].since).max(0),
            fresh,
            overtaken: passed.iter().fold(index as u32, |sum, due| sum.saturating_add(due.overtaken)),
        }));
        let left = self.current.replace(graph).into_iter().chain(passed[..index].iter().map(|due| due.graph));
        self.commands.extend(left.map(|graph| Command::Release(graph.ticket)));
    }

    fn prepare(&mut self, now: Time, anchor: Place, census: &impl Census) {
        let held: Vec<_> = self.prepared.iter().map(|graph| graph.scope.circle.centre).collect();
        let planned = self.pipeline.plan(anchor, &self.predictor, &held, census);
        let drifted = self.prepared.extract_if(.., |graph| !planned.contains(&graph.scope.circle.centre));
        self.commands.extend(drifted.map(|graph| Command::Release(graph.ticket)));
        for centre in planned.into_iter().filter(|centre| !held.contains(centre)) {
            let graph = self.hold(self.need(now, centre), false);
            self.prepared.push(graph);
        }
    }

    fn circle(&self, centre: Place) -> Circle {
        Circle { centre, radius: self.terms.radius }
    }

    /// It reaches back from now, since the user may come sooner than predicted. A shared graph may have up to twice that.
    fn need(&self, now: Time, centre: Place) -> Need {
        let from = now - self.terms.interest;
        Need { circle: self.circle(centre), earliest: from - self.terms.interest, from }
    }

    fn hold(&mut self, need: Need, urgent: bool) -> Graph {
        let ticket = Ticket(self.tickets);
        self.tickets += 1;
        self.commands.push(Command::Hold { ticket, need, urgent });
        Graph { ticket, scope: need.scope(), ready: false }
    }
}

/// A fix that is older than the last by more than this means that the device's clock was set back.
const MAX_REORDERING: i64 = 30_000;
