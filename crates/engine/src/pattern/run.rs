//! How the steps of a pattern start, and what each does when one below it matches or fails.

use std::sync::Arc;

use throng_epl::{Expr, PatternOp, timer_millis};
use throng_model::{Row, Value};

use super::Matcher;
use super::node::{Memory, NEVER, Node, Partial, Repeats};
use super::plan::{PatternPlan, Step, StepId};
use super::tree::{Handle, Place};
use crate::eval::{Env, Moment};
use crate::operator::{Entry, Match};
use crate::{Limits, Overflow};

/// A matcher at one moment. Starting a step or passing a match on can end any node, so what goes on afterwards asks first
/// whether its node still lives.
pub struct Run<'a> {
    pub matcher: &'a mut Matcher,
    pub plan: &'a PatternPlan,
    moment: Moment<'a>,
    pub limits: &'a Limits,
    found: &'a mut Vec<Match>,
    /// How many nodes had started before this moment's event or timer.
    began: u64,
}

pub type Ran = Result<(), Overflow>;

impl<'a> Run<'a> {
    pub fn new(
        matcher: &'a mut Matcher,
        plan: &'a PatternPlan,
        moment: Moment<'a>,
        limits: &'a Limits,
        found: &'a mut Vec<Match>,
    ) -> Self {
        Run { began: matcher.tree.started(), matcher, plan, moment, limits, found }
    }

    pub fn start(&mut self, parent: Option<Place>, id: StepId, before: Partial) -> Ran {
        let step = self.plan.step(id);
        let Some((due, memory)) = self.prepare(step, &before.tags) else { return self.failed(parent, false) };
        let handle = self.matcher.add(self.plan, parent, Node { step: id, before, due, worn: false, memory });
        self.check_limit()?;
        match step.op {
            PatternOp::Atom(_) | PatternOp::Interval(_) | PatternOp::At(_) => Ok(()),
            PatternOp::FollowedBy => self.start_operand(handle, 0),
            // The `until` goes first, so that an event which fits both ends the repeat and is not gathered.
            PatternOp::Repeat { .. } => {
                (0..step.operands.len()).rev().try_for_each(|at| self.start_operand(handle, at))
            }
            _ => {
                (0..step.operands.len()).try_for_each(|at| self.start_operand(handle, at))?;
                self.hold_from_the_start(handle)
            }
        }
    }

    /// An event has passed the filter of an atom.
    pub fn arrive(&mut self, atom: Handle, tag: Option<usize>, entry: &Arc<Entry>) -> Ran {
        let tree = &self.matcher.tree;
        if !tree.is_live(atom) {
            return Ok(());
        }
        let Partial { tags, witness } = &tree[atom.place].before;
        let value = |(field, old): (usize, &Value)| match Some(field) == tag {
            true => Value::Row(entry.row.clone()),
            false => old.clone(),
        };
        let tags = if tag.is_some() { Row::new(tags.iter().enumerate().map(value)) } else { tags.clone() };
        let partial = Partial { tags, witness: Some(witness.as_ref().unwrap_or(entry).clone()) };
        // Right under `every`, it would only be started again.
        match tree.parent(atom.place).filter(|&parent| self.step(parent).is_every()) {
            Some(every) => self.pass_if_new(every, partial),
            None => self.report(atom.place, partial, true),
        }
    }

    /// A node's timer fires.
    pub fn ring(&mut self, place: Place) -> Ran {
        let step = self.step(place);
        let node = &mut self.matcher.tree[place];
        if let Memory::Distinct(keys) = &mut node.memory {
            self.matcher.partial_matches -= keys.expire(self.moment.now);
            let due = keys.due();
            self.matcher.set_timer(place, due);
            Ok(())
        } else if let PatternOp::Within { .. } = step.op {
            self.fail(place)
        } else {
            let partial = node.before.clone();
            self.report(place, partial, true)
        }
    }

    /// A new node's timer and memory. There are none if it can never match, as when its length of time is null.
    fn prepare(&self, step: &Step, tags: &Row) -> Option<(i64, Memory)> {
        let env = Env::at(tags, self.moment);
        let after = |length: &Expr| Some(self.moment.now + timer_millis(&env.value(length))?);
        let count = |count: &Option<Expr>| if let Value::Int(n) = env.value(count.as_ref()?) { Some(n) } else { None };
        Some(match &step.op {
            PatternOp::Interval(length) => (after(length)?, Memory::Nothing),
            PatternOp::At(schedule) => (schedule.next_after(self.moment.now)?, Memory::Nothing),
            PatternOp::Within { length, most: None } => (after(length)?, Memory::Nothing),
            PatternOp::Within { length, most } => (after(length)?, Memory::Left(count(most)?)),
            PatternOp::EveryDistinct { .. } => (NEVER, Memory::Distinct(Box::default())),
            PatternOp::Or => (NEVER, Memory::Left(step.operands.len() as i64)),
            PatternOp::And => (NEVER, Memory::And { open: self.plan.affirmed(step).count() as u16, seen: None }),
            PatternOp::Repeat { least, most, .. } => {
                let (least, most) = (count(least).unwrap_or(0), count(most).unwrap_or(i64::MAX));
                let possible = least <= most && most > 0 && (least == most || step.operands.len() == 2);
                let repeats =
                    possible.then_some(Repeats { least, most, count: 0, matches: Vec::new(), witness: None })?;
                (NEVER, Memory::Repeat(Box::new(repeats)))
            }
            _ => (NEVER, Memory::Nothing),
        })
    }

    /// With what had matched when the node started.
    pub fn start_operand(&mut self, node: Handle, operand: usize) -> Ran {
        if !self.matcher.tree.is_live(node) {
            return Ok(());
        }
        let before = self.matcher.tree[node.place].before.clone();
        self.start(Some(node.place), self.step(node.place).operands[operand], before)
    }

    /// A `not` matches as it starts. An `and` takes that as read, so it does the same if it has nothing but `not`s.
    fn hold_from_the_start(&mut self, handle: Handle) -> Ran {
        let (tree, place) = (&self.matcher.tree, handle.place);
        if !tree.is_live(handle) {
            return Ok(());
        }
        let is_in_and = || tree.parent(place).is_some_and(|parent| matches!(self.step(parent).op, PatternOp::And));
        match (&self.step(place).op, &tree[place].memory) {
            (PatternOp::Not, _) if !is_in_and() => self.report(place, tree[place].before.clone(), false),
            (_, Memory::And { open: 0, .. }) => self.report(place, tree[place].before.clone(), true),
            _ => Ok(()),
        }
    }

    /// Passes a node's match to its parent. If that is its `last`, the node goes.
    pub fn report(&mut self, place: Place, partial: Partial, last: bool) -> Ran {
        let (parent, operand) = (self.matcher.tree.parent(place), self.step(place).place);
        if last {
            self.matcher.remove(self.plan, place);
        }
        let Some(parent) = parent else {
            self.found.push(Match { row: partial.tags, witness: partial.witness.map(|first| first.order.clone()) });
            return self.limits.check_rows(self.found.len());
        };
        let step = self.step(parent);
        match &step.op {
            PatternOp::Every | PatternOp::EveryDistinct { .. } => {
                let every = self.matcher.tree.handle(parent);
                self.start_operand(every, 0)?;
                if self.matcher.tree.is_live(every) { self.pass_if_new(parent, partial) } else { Ok(()) }
            }
            PatternOp::FollowedBy => match step.operands.get(operand + 1) {
                Some(&next) => self.start(Some(parent), next, partial),
                None => self.report(parent, partial, self.is_spent(parent)),
            },
            PatternOp::Not if last => self.fail(parent),
            PatternOp::Not => Ok(()),
            PatternOp::Or => self.report(parent, partial, last),
            PatternOp::And => self.conjoin(parent, operand, partial, last),
            PatternOp::Repeat { .. } if operand == 0 => self.repeat(parent, partial, last),
            PatternOp::Repeat { .. } => self.end_repeat(parent, partial),
            PatternOp::Within { .. } => match &mut self.matcher.tree[parent].memory {
                Memory::Left(..=0) => self.fail(parent),
                memory => {
                    if let Memory::Left(left) = memory {
                        *left -= 1;
                    }
                    self.report(parent, partial, last)
                }
            },
            PatternOp::While(condition) => match Env::at(&partial.tags, self.moment).value(condition) {
                Value::Bool(true) => self.report(parent, partial, last),
                Value::Bool(false) => self.fail(parent),
                _ => {
                    if last {
                        self.stall(parent);
                    }
                    Ok(())
                }
            },
            PatternOp::Atom(_) | PatternOp::Interval(_) | PatternOp::At(_) => unreachable!("these start nothing"),
        }
    }

    pub fn fail(&mut self, place: Place) -> Ran {
        let parent = self.matcher.tree.parent(place);
        let waited = !self.matcher.tree.started_after(place, self.began);
        self.matcher.remove(self.plan, place);
        self.failed(parent, waited)
    }

    /// Tells a node that a child has failed, and whether that had `waited` for anything.
    fn failed(&mut self, parent: Option<Place>, waited: bool) -> Ran {
        let Some(parent) = parent else { return Ok(()) };
        let step = self.step(parent);
        match (&step.op, &mut self.matcher.tree[parent].memory) {
            (PatternOp::Not, _) => Ok(()),
            (PatternOp::Or, Memory::Left(left @ 2..)) => {
                *left -= 1;
                Ok(())
            }
            // What fails as it starts would do so again, without end.
            (_, memory) if step.is_every() && waited => {
                if let Memory::Distinct(keys) = memory {
                    self.matcher.partial_matches -= keys.expire(NEVER);
                    self.matcher.set_timer(parent, NEVER);
                }
                self.start_operand(self.matcher.tree.handle(parent), 0)
            }
            (PatternOp::FollowedBy | PatternOp::Every | PatternOp::EveryDistinct { .. }, _) => {
                if self.is_spent(parent) { self.fail(parent) } else { Ok(()) }
            }
            _ => self.fail(parent),
        }
    }

    /// Passes on a match of the operand of `every`, or of `every-distinct` if its key is new.
    fn pass_if_new(&mut self, every: Place, partial: Partial) -> Ran {
        let (step, is_head) = (self.step(every), self.plan.head == Some(self.matcher.tree[every].step));
        if let (PatternOp::EveryDistinct { keys, expiry }, Memory::Distinct(seen)) =
            (&step.op, &mut self.matcher.tree[every].memory)
        {
            let env = Env::at(&partial.tags, self.moment);
            let key = if let [only] = &keys[..] { env.value(only) } else { Value::Row(env.row(keys)) };
            let event = partial.witness.as_ref().filter(|_| is_head).map(|first| &first.row);
            if !seen.insert(key, expiry.map_or(NEVER, |expiry| self.moment.now + expiry), event) {
                return Ok(());
            }
            let due = seen.due();
            self.matcher.set_timer(every, due);
            self.hold(1)?;
        }
        self.report(every, partial, false)
    }

    /// A node will neither match nor fail any more. Under `->`, where such nodes could pile up, a mark takes their place.
    fn stall(&mut self, place: Place) {
        let Some(parent) = self.matcher.tree.parent(place) else { return self.matcher.remove(self.plan, place) };
        let step = self.step(parent);
        if step.op == PatternOp::FollowedBy {
            self.matcher.remove(self.plan, place);
            self.matcher.tree[parent].memory = Memory::Stuck;
            self.matcher.tree[parent].worn |= !self.plan.step(step.operands[0]).is_every();
        }
    }

    /// Whether a node has no attempt left.
    fn is_spent(&self, place: Place) -> bool {
        self.matcher.tree.first_child(place).is_none() && !matches!(self.matcher.tree[place].memory, Memory::Stuck)
    }

    /// Counts matches or keys that a node has taken into its memory.
    pub fn hold(&mut self, more: usize) -> Ran {
        self.matcher.partial_matches += more;
        self.check_limit()
    }

    fn check_limit(&self) -> Ran {
        let limit = self.limits.partial_matches;
        if self.matcher.partial_matches > limit { Err(Overflow::PartialMatches(limit)) } else { Ok(()) }
    }

    #[inline]
    pub fn step(&self, place: Place) -> &'a Step {
        self.plan.step(self.matcher.tree[place].step)
    }
}
