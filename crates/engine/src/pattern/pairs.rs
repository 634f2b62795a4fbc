//! The commonest pattern, `every a=… -> b=…(key = a.key)`, with or without a fixed `timer:within`. Its attempts all wait
//! at one place and for equally long, so a queue holds them in place of a tree.

use std::collections::VecDeque;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use throng_epl::{EventPattern, Expr, PatternOp, StreamId, timer_millis};
use throng_model::{Order, Row, Time, Value};

use super::node::NEVER;
use super::plan::{Filter, PatternPlan};
use crate::eval::{Env, Key, Moment};
use crate::operator::{Entry, Match};
use crate::plan::Lookup;
use crate::{Limits, Overflow};

#[derive(Debug)]
pub struct PairPlan {
    /// Over the first event, and over the second.
    key: Vec<Expr>,
    wanted: Vec<Expr>,
    /// What the second filter says of both. It reads the first event as source 1.
    condition: Expr,
    /// In milliseconds.
    within: Option<i64>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Pairs {
    /// In the order in which they began, with holes where they have matched. The first is no hole.
    attempts: VecDeque<Option<Attempt>>,
    /// The number of that one.
    #[serde(skip)]
    first: u64,
    #[serde(skip)]
    waiting: usize,
    /// The number of each key's last attempt.
    #[serde(skip)]
    latest: HashMap<Key, u64>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Attempt {
    order: Order,
    row: Row,
    due: Time,
    /// The number of the one before it with the same key. That may have expired since.
    #[serde(skip)]
    earlier: Option<u64>,
}

impl PairPlan {
    pub fn new(pattern: &EventPattern, filters: &[Filter]) -> Option<Self> {
        let (PatternOp::Every, [_, next], [first, second]) = (pattern.head()?, &pattern.root.operands[..], filters)
        else {
            return None;
        };
        let within = match &next.op {
            PatternOp::Atom(_) => None,
            PatternOp::Within { length: Expr::Const(length), most: None }
                if matches!(next.operands[0].op, PatternOp::Atom(_)) =>
            {
                Some(timer_millis(length)?)
            }
            _ => return None,
        };
        let tag = Expr::Field { source: 1, field: first.tag.filter(|&tag| second.tag != Some(tag))? };
        let is_other_tag = |part: &Expr| matches!(part, Expr::Field { source: 1, .. } | Expr::Event(1)) && *part != tag;
        if second.with_tags.is_volatile() || second.with_tags.any(&mut |part| is_other_tag(part)) {
            return None;
        }
        let condition = second.with_tags.rewrite(&|part| (*part == tag).then_some(Expr::Event(1)));
        let Lookup::Equal { key, wanted } = Lookup::choose(&condition, 1, 1, true) else { return None };
        Some(PairPlan { key, wanted, condition, within })
    }
}

impl Pairs {
    /// As [`Matcher::event`](super::Matcher::event).
    #[inline]
    pub fn event(
        &mut self,
        (plan, own): (&PatternPlan, &PairPlan),
        (stream, entry, owned): (StreamId, &Entry, bool),
        moment: Moment,
        limits: &Limits,
        found: &mut Vec<Match>,
    ) -> Result<(), Overflow> {
        let (env, [first, second]) = (Env::at(&entry.row, moment), [&plan.filters[0], &plan.filters[1]]);
        let is_offered = |filter: &Filter| filter.stream == stream && env.holds(&filter.of_event);
        let begins =
            owned && is_offered(first) && Env::at(&[&entry.row, &plan.no_tags], moment).holds(&first.with_tags);
        let before = self.waiting;
        if is_offered(second) {
            let (earlier, tags) = (found.len(), plan.no_tags.len());
            self.end(own, &entry.row, moment, |Attempt { order, row, .. }| {
                let mut events = [(first.tag, Some(row)), (second.tag, Some(entry.row.clone()))];
                let mut tagged = |field| events.iter_mut().find(|(tag, _)| *tag == Some(field))?.1.take();
                let row = Row::new((0..tags).map(|field| tagged(field).map_or(Value::Null, Value::Row)));
                found.push(Match { row, witness: Some(order) });
            });
            found[earlier..].reverse();
            limits.check_rows(found.len())?;
        }
        if begins {
            let due = own.within.map_or(NEVER, |length| moment.now + length);
            self.begin(own, Attempt { order: entry.order.clone(), row: entry.row.clone(), due, earlier: None });
            // As a tree counts them: in which the stricter filter acts first, and `every` and its atom are two.
            let most = if second.strictness > first.strictness { self.waiting } else { before + 1 };
            if most + 2 > limits.partial_matches {
                return Err(Overflow::PartialMatches(limits.partial_matches));
            }
        }
        Ok(())
    }

    #[inline]
    pub fn due(&self) -> Option<Time> {
        Some(self.attempts.front()?.as_ref()?.due).filter(|&due| due != NEVER)
    }

    pub fn tick(&mut self, plan: &PairPlan, now: Time) {
        while let Some(gone) = self.attempts.pop_front_if(|first| first.as_ref().is_none_or(|first| first.due <= now)) {
            if let Some(Attempt { row, .. }) = gone {
                let (env, scratch) = (Env::new(&row, 0), &mut Key::new());
                let key = env.key_in(&plan.key, scratch);
                if self.latest.get(key) == Some(&self.first) {
                    self.latest.remove(key);
                }
                self.waiting -= 1;
            }
            self.first += 1;
        }
        self.close_up(plan);
    }

    pub fn is_idle(&self) -> bool {
        self.attempts.is_empty()
    }

    /// It must be followed by `retain`.
    pub fn merge(&mut self, other: Pairs) {
        self.attempts.extend(other.attempts);
        self.attempts.retain(Option::is_some);
        self.attempts.make_contiguous().sort_by_key(|held| held.as_ref().map(|held| (held.due, held.order.clone())));
    }

    pub fn retain(&mut self, plan: &PairPlan, keeps: impl Fn(&Row) -> bool) {
        let attempts = std::mem::take(self).attempts.into_iter().flatten();
        attempts.filter(|attempt| keeps(&attempt.row)).for_each(|attempt| self.begin(plan, attempt));
    }

    #[inline]
    fn begin(&mut self, plan: &PairPlan, attempt: Attempt) {
        let (key, number) = (Env::new(&attempt.row, 0).key(&plan.key), self.first + self.attempts.len() as u64);
        let earlier = if key.iter().any(Value::is_null) { None } else { self.latest.insert(key, number) };
        self.attempts.push_back(Some(Attempt { earlier, ..attempt }));
        self.waiting += 1;
    }

    /// Takes out the attempts that this event ends, the last first.
    #[inline]
    fn end(&mut self, plan: &PairPlan, row: &Row, moment: Moment, mut ended: impl FnMut(Attempt)) {
        let (env, scratch) = (Env::at(row, moment), &mut Key::new());
        let key = env.key_in(&plan.wanted, scratch);
        let Some(latest) = self.latest.get_mut(key) else { return };
        // The place of the last attempt that stays, which must lead to the next that does.
        let (mut next, mut kept) = (Some(*latest), None::<usize>);
        while let Some(number) = next.filter(|&number| number >= self.first) {
            let place = (number - self.first) as usize;
            let slot = &mut self.attempts[place];
            next = slot.as_mut().and_then(|attempt| attempt.earlier.take());
            if let Some(attempt) = slot.take_if(|attempt| Env::at(&[row, &attempt.row], moment).holds(&plan.condition))
            {
                self.waiting -= 1;
                ended(attempt);
            } else if let Some(later) = kept.replace(place) {
                self.attempts[later].iter_mut().for_each(|later| later.earlier = Some(number));
            } else {
                *latest = number;
            }
        }
        if kept.is_none() {
            self.latest.remove(key);
        }
        self.close_up(plan);
    }

    #[inline]
    fn close_up(&mut self, plan: &PairPlan) {
        while self.attempts.pop_front_if(|first| first.is_none()).is_some() {
            self.first += 1;
        }
        if self.attempts.capacity() > SPARE + ROOM_PER_ATTEMPT * self.waiting {
            self.retain(plan, |_| true);
        }
    }
}

/// Past so much room it is built anew.
const ROOM_PER_ATTEMPT: usize = 16;
const SPARE: usize = 16;
