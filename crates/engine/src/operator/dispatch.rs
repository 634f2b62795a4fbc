use std::cell::OnceCell;
use std::collections::VecDeque;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use throng_epl::{Action, StreamId};
use throng_model::{Order, Row, Time};

use super::instance::project;
use super::rule::{Memory, Rule};
use super::scene::Scene;
use super::sliding::{Slid, Sliding};
use super::sweep::{Sweep, Swept};
use super::{Ahead, Entry, Firing, Group, keeper};
use crate::agenda::News;
use crate::eval::Env;
use crate::output::{Fired, Output};
use crate::plan::{Method, Step};
use crate::state::Share;
use crate::store::Stores;
use crate::{Part, Plan, State};

/// What runs one statement.
pub enum Operator {
    /// Filters and projects. Where rules fire its source, their firings pass through whole. Else each row is one.
    Stateless {
        step: Arc<Step>,
        passes_firings: bool,
    },
    Rule(Box<Rule>),
    /// Of this named window.
    Keep(StreamId),
    Sliding(Box<Sliding>),
    Sweep(Box<Sweep>),
    /// Holds what a sweep has worked out for it, until the sweep's firing closes.
    Fused {
        target: StreamId,
        waiting: VecDeque<Firing>,
    },
    /// It failed, or passed a limit.
    Stopped,
}

/// The state of one statement.
#[derive(Clone, Serialize, Deserialize)]
pub enum Held {
    Rule(Memory),
    Slid(Slid),
    Swept(Swept),
}

/// What the readers of a stream hear.
pub struct Arrival<'a> {
    pub stream: StreamId,
    order: &'a Order,
    news: &'a News,
    /// An event as windows hold it. They all share it.
    entry: OnceCell<Arc<Entry>>,
}

impl<'a> Arrival<'a> {
    #[inline]
    pub fn new(stream: StreamId, order: &'a Order, news: &'a News) -> Self {
        Arrival { stream, order, news, entry: OnceCell::new() }
    }

    /// If it is a plain event.
    #[inline]
    pub fn row(&self) -> Option<&Row> {
        if let News::Event(row) = self.news { Some(row) } else { None }
    }

    /// Likewise, with its order.
    #[inline]
    pub fn event(&self) -> Option<(&Order, &Row)> {
        Some((self.order, self.row()?))
    }

    #[inline]
    pub fn entered(&self) -> &[Arc<Entry>] {
        match self.news {
            News::Event(row) => {
                std::slice::from_ref(self.entry.get_or_init(|| Entry::new(self.order.clone(), row.clone())))
            }
            News::Change { changes, .. } => &changes.entered,
            News::Folded(_) | News::Close => &[],
        }
    }

    #[inline]
    pub fn left(&self) -> &[Arc<Entry>] {
        if let News::Change { changes, .. } = self.news { &changes.left } else { &[] }
    }

    pub fn take_folded(&self) -> Option<Group> {
        if let News::Folded(all) = self.news { all.take().map(|all| *all) } else { None }
    }

    #[inline]
    pub fn closes(&self) -> bool {
        matches!(self.news, News::Close)
    }
}

impl Operator {
    pub fn new(plan: &Plan, number: usize, part: &Part, stores: &Stores, start: Time) -> Self {
        let Some(step) = plan.steps[number].clone() else { return Operator::Stopped };
        let (area, target) = (part.area.clone().filter(|_| !step.sets_variables()), step.statement.target);
        match &step.method {
            _ if matches!(step.statement.action, Action::Keep) => Operator::Keep(target),
            _ if step.is_stateless => {
                let passes_firings = step.statement.ports().iter().any(|port| plan.is_written(port.stream));
                Operator::Stateless { step, passes_firings }
            }
            Method::Incremental(_) => Operator::Rule(Box::new(Rule::new(step, area, stores, start))),
            &Method::Sliding(length) => Operator::Sliding(Box::new(Sliding::new(step, length))),
            Method::Sweep(_) => {
                let readers = (plan.running().filter(|(reader, _)| part.statements.contains(reader)))
                    .filter(|(_, step)| matches!(step.method, Method::Fused { into, .. } if into == number));
                Operator::Sweep(Box::new(Sweep::new(
                    step.clone(),
                    readers.map(|(_, step)| step.clone()).collect(),
                    area,
                    start,
                )))
            }
            Method::Fused { .. } => Operator::Fused { target, waiting: VecDeque::new() },
        }
    }

    #[inline(always)]
    pub fn due(&self, stores: &Stores) -> Option<Time> {
        match self {
            Operator::Rule(rule) => rule.due(),
            Operator::Keep(window) => stores.due(*window),
            Operator::Sliding(sliding) => sliding.due(),
            Operator::Sweep(sweep) => sweep.due(),
            _ => None,
        }
    }

    /// Changes no result, but makes these events quicker when they come.
    pub fn foresee(&mut self, ahead: &Ahead, stores: &Stores) {
        match self {
            Operator::Rule(rule) => rule.foresee(ahead, stores),
            Operator::Sliding(sliding) => sliding.foresee(ahead),
            _ => {}
        }
    }

    pub fn wake(&mut self, time: Time) {
        match self {
            Operator::Rule(rule) => rule.wake(time),
            Operator::Sweep(sweep) => sweep.wake(time),
            _ => {}
        }
    }

    pub fn tick(&mut self, out: &mut Output, firings: &mut Vec<Firing>) -> Fired {
        match self {
            Operator::Rule(rule) => rule.tick(out),
            Operator::Keep(window) => keeper::tick(*window, out),
            Operator::Sliding(sliding) => sliding.tick(out),
            Operator::Sweep(sweep) => sweep.tick(out, firings),
            _ => Ok(false),
        }
    }

    #[inline(always)]
    pub fn receive(&mut self, arrival: &Arrival, out: &mut Output, firings: &mut Vec<Firing>) -> Fired {
        match (self, arrival.row()) {
            (Operator::Stateless { step, passes_firings }, Some(row)) => {
                let scene = &Scene::new(step, out);
                let passes =
                    Env::at(row, scene.moment()).holds(&step.statement.sources[0].filter) && project(scene, row, out)?;
                Ok(passes && !*passes_firings)
            }
            (Operator::Stateless { .. }, None) => Ok(true),
            (Operator::Rule(rule), _) => rule.receive(arrival, out),
            (Operator::Keep(window), Some(row)) => keeper::insert(*window, row, out),
            (Operator::Sliding(sliding), Some(row)) => sliding.event(row, out),
            (Operator::Sweep(sweep), Some(row)) => sweep.event(arrival.stream, arrival.order, row, out).map(|()| false),
            (Operator::Sweep(sweep), None) => sweep.close(out, firings),
            (Operator::Fused { target, waiting }, None) => {
                let Some(Firing { rows, folded, fired, .. }) = waiting.pop_front() else { return Ok(false) };
                let fired = fired?;
                folded.into_iter().for_each(|all| out.put_folded(*target, all));
                rows.into_iter().try_for_each(|(rank, row)| out.put(*target, || rank, row))?;
                Ok(fired)
            }
            (Operator::Keep(_) | Operator::Sliding(_) | Operator::Fused { .. } | Operator::Stopped, _) => Ok(false),
        }
    }

    /// A reference table that it reads has a new version.
    pub fn refresh(&mut self, out: &mut Output) -> Fired {
        if let Operator::Rule(rule) = self { rule.refresh(out) } else { Ok(false) }
    }

    /// The state of each statement that it runs.
    pub fn save(&self, number: usize) -> Vec<(usize, Held)> {
        match self {
            Operator::Rule(rule) => vec![(number, Held::Rule(rule.memory.clone()))],
            Operator::Sliding(sliding) => vec![(number, Held::Slid(sliding.held.clone()))],
            Operator::Sweep(sweep) => sweep.save().map(|(number, swept)| (number, Held::Swept(swept))).collect(),
            _ => Vec::new(),
        }
    }

    pub fn restore(&mut self, number: usize, state: &mut State, share: Share) {
        let mut take = |number| state.statements.remove(&number);
        match self {
            Operator::Rule(rule) => {
                if let Some(Held::Rule(memory)) = take(number) {
                    rule.restore(memory, share);
                }
            }
            Operator::Sliding(sliding) => {
                if let Some(Held::Slid(held)) = take(number) {
                    sliding.restore(held, share);
                }
            }
            Operator::Sweep(sweep) => {
                sweep.restore(
                    |number| if let Some(Held::Swept(swept)) = take(number) { swept } else { Swept::default() },
                    share,
                );
            }
            _ => {}
        }
    }
}

impl Held {
    /// `streams` has the new id for each old one.
    pub fn renumber(&mut self, streams: &[Option<StreamId>]) {
        if let Held::Rule(Memory::Many(contextual)) = self {
            contextual.renumber(streams);
        }
    }

    pub fn merge(&mut self, step: &Step, other: Held) {
        match (self, other) {
            (Held::Rule(memory), Held::Rule(theirs)) => memory.merge(step, theirs),
            (Held::Slid(slid), Held::Slid(theirs)) => slid.merge(step, theirs),
            (Held::Swept(swept), Held::Swept(theirs)) => swept.merge(theirs),
            _ => unreachable!("the slices of one stage run the same statements"),
        }
    }
}
