//! Runs grouped aggregates over a `#time` window, and keeps of each event only what they read.

use std::collections::VecDeque;
use std::hash::BuildHasher;
use std::hint::black_box;
use std::sync::Arc;

use hashbrown::HashTable;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use throng_epl::{Expr, Statement};
use throng_model::{Order, Rank, Row, Time, Value};

use super::scene::Scene;
use super::{Accumulator, Ahead};
use crate::eval::{Env, Fields, Key};
use crate::output::{Fired, Output};
use crate::plan::Step;
use crate::state::Share;

pub struct Sliding {
    step: Arc<Step>,
    length: i64,
    pub held: Slid,
    /// The places of the groups, by key.
    by_key: HashTable<u32>,
    hasher: foldhash::fast::RandomState,
    free: Vec<u32>,
    /// Scratch: the groups that an expiry touches, each with the order of its first event that leaves.
    touched: Vec<(u32, Option<Order>)>,
    results: Offer,
}

/// A statement's `having` and columns, over the parts of a group's key as the fields of source 0.
struct Offer {
    having: Expr,
    columns: Vec<Expr>,
    /// Scratch for the aggregates.
    values: Vec<Value>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Slid {
    groups: Vec<Option<Group>>,
    /// For each event in turn: the place of its group,
    members: VecDeque<u32>,
    /// what it gave each aggregate,
    inputs: VecDeque<Value>,
    /// and its order, if rows are ranked.
    orders: VecDeque<Order>,
    /// Their times, each with how many events have it.
    times: VecDeque<(Time, usize)>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Group {
    key: Key,
    /// Its first event, which tells the slice that it belongs to.
    witness: Row,
    rows: usize,
    is_touched: bool,
    accumulators: SmallVec<[Accumulator; 1]>,
}

impl Sliding {
    pub fn new(step: Arc<Step>, length: i64) -> Self {
        let ((by_key, hasher), results) = (Default::default(), Offer::new(&step.statement));
        Sliding { step, length, held: Slid::default(), by_key, hasher, free: Vec::new(), touched: Vec::new(), results }
    }

    #[inline]
    pub fn due(&self) -> Option<Time> {
        self.held.times.front().map(|(time, _)| time + self.length)
    }

    pub fn foresee(&self, ahead: &Ahead) {
        let hashes = ahead.hashes(&self.step.statement.group_by, &self.hasher);
        let places: SmallVec<[_; Ahead::EVENTS]> =
            hashes.iter().filter_map(|&hash| self.by_key.find(hash, |_| true)).copied().collect();
        self.held.warm(places.iter());
    }

    pub fn event(&mut self, row: &Row, out: &mut Output) -> Fired {
        let (statement, held, scene) = (&self.step.statement, &mut self.held, Scene::new(&self.step, out));
        let env = Env::at(row, scene.moment());
        if !env.holds(&statement.sources[0].filter) || !env.holds(&statement.condition) {
            return Ok(false);
        }
        let scratch = &mut Key::new();
        let key = env.key_in(&statement.group_by, scratch);
        let hash = self.hasher.hash_one(key);
        let place = match self.by_key.find(hash, |&place| held.key(place) == key) {
            Some(&place) => place,
            None => {
                out.limits.check_groups(self.by_key.len() + 1)?;
                let place = self.free.pop().unwrap_or(held.groups.len() as u32);
                held.groups.resize(held.groups.len().max(place as usize + 1), None);
                let accumulators =
                    statement.aggregates.iter().map(|aggregate| Accumulator::new(aggregate, true)).collect();
                held.groups[place as usize] =
                    Some(Group { key: key.into(), witness: row.clone(), rows: 0, is_touched: false, accumulators });
                self.by_key.insert_unique(hash, place, |&place| self.hasher.hash_one(held.key(place)));
                place
            }
        };
        let Some(group) = &mut held.groups[place as usize] else { return Ok(false) };
        group.rows += 1;
        for (accumulator, aggregate) in group.accumulators.iter_mut().zip(&statement.aggregates) {
            let value = if env.holds(&aggregate.filter) { env.value(&aggregate.value) } else { Value::Null };
            accumulator.add(&aggregate.kind, &value, 1);
            held.inputs.push_back(value);
        }
        held.members.push_back(place);
        if out.keeps_orders {
            held.orders.push_back(out.cause.clone());
        }
        match held.times.back_mut() {
            Some((time, events)) if *time == out.now => *events += 1,
            _ => held.times.push_back((out.now, 1)),
        }
        out.limits.check_window(held.members.len())?;
        self.results.offer(&scene, group, None, out)
    }

    pub fn tick(&mut self, out: &mut Output) -> Fired {
        let (statement, held, scene) = (&self.step.statement, &mut self.held, Scene::new(&self.step, out));
        let leaving = held.times.pop_front().map_or(0, |(_, events)| events);
        for left in (1..=leaving).rev() {
            if (leaving - left).is_multiple_of(Ahead::EVENTS) {
                held.warm(held.members.iter().take(left.min(Ahead::EVENTS)));
            }
            let (Some(place), order) = (held.members.pop_front(), held.orders.pop_front()) else { break };
            let Some(group) = &mut held.groups[place as usize] else { continue };
            group.rows -= 1;
            for (accumulator, aggregate) in group.accumulators.iter_mut().zip(&statement.aggregates) {
                accumulator.add(&aggregate.kind, &held.inputs.pop_front().unwrap_or_default(), -1);
            }
            if !std::mem::replace(&mut group.is_touched, true) {
                self.touched.push((place, order));
            }
        }
        let mut any = false;
        for (place, order) in self.touched.drain(..) {
            let Some(group) = &mut held.groups[place as usize] else { continue };
            group.is_touched = false;
            any |= self.results.offer(&scene, group, order.as_ref(), out)?;
            if group.rows == 0 {
                self.by_key
                    .find_entry(self.hasher.hash_one(&group.key[..]), |&own| own == place)
                    .map(|entry| entry.remove())
                    .ok();
                held.groups[place as usize] = None;
                self.free.push(place);
            }
        }
        if self.free.len() > FEW + 3 * self.by_key.len() {
            self.close_up(|_| true);
        }
        Ok(any)
    }

    pub fn restore(&mut self, held: Slid, share: Share) {
        self.held = held;
        let step = self.step.clone();
        self.close_up(|witness| share.keeps(&step, 0, witness));
    }

    /// Keeps the groups whose first events pass, and gives them places with no gaps.
    fn close_up(&mut self, keeps: impl Fn(&Row) -> bool) {
        let (old, mut new) = (std::mem::take(&mut self.held), Slid::default());
        let mut keep = |group: &Option<Group>| {
            new.groups.push(Some(group.as_ref().filter(|group| keeps(&group.witness))?.clone()));
            Some(new.groups.len() as u32 - 1)
        };
        let places: Vec<_> = old.groups.iter().map(&mut keep).collect();
        for (event, time) in old.event_times().enumerate() {
            if let Some(place) = places[old.members[event] as usize] {
                new.copy(&old, event, time, place, &self.step.statement);
            }
        }
        (self.by_key, self.free) = Default::default();
        for place in 0..new.groups.len() as u32 {
            let hash = |&place: &u32| self.hasher.hash_one(new.key(place));
            self.by_key.insert_unique(hash(&place), place, hash);
        }
        self.held = new;
    }
}

impl Slid {
    #[inline]
    fn key(&self, place: u32) -> &[Value] {
        self.groups[place as usize].as_ref().map_or(&[], |group| &group.key)
    }

    /// Reads a little of each of these groups, which brings them into the cache.
    fn warm<'p>(&self, places: impl Iterator<Item = &'p u32>) {
        let groups = places.filter_map(|&place| self.groups[place as usize].as_ref());
        black_box(
            groups.fold(0, |sum: usize, group| sum ^ group.rows ^ group.key.capacity() ^ group.accumulators.capacity()),
        );
    }

    fn event_times(&self) -> impl Iterator<Item = Time> {
        self.times.iter().flat_map(|&(time, events)| std::iter::repeat_n(time, events))
    }

    /// Appends an event of another, as a member of the group at this place.
    fn copy(&mut self, other: &Slid, event: usize, time: Time, place: u32, statement: &Statement) {
        let count = statement.aggregates.len();
        self.members.push_back(place);
        self.inputs.extend(other.inputs.range(event * count..(event + 1) * count).cloned());
        self.orders.extend(other.orders.get(event).cloned());
        match self.times.back_mut() {
            Some((last, events)) if *last == time => *events += 1,
            _ => self.times.push_back((time, 1)),
        }
    }

    pub fn merge(&mut self, step: &Step, other: Slid) {
        let own = std::mem::take(self);
        let sides = [(&own, 0), (&other, own.groups.len() as u32)];
        let mut events: Vec<_> = sides
            .iter()
            .flat_map(|&(side, first)| (0..side.orders.len()).map(move |event| (side, first, event)))
            .collect();
        events.sort_by_key(|&(side, _, event)| &side.orders[event]);
        for (side, first, event) in events {
            self.copy(side, event, side.orders[event].at, first + side.members[event], &step.statement);
        }
        self.groups = [own.groups, other.groups].concat();
    }
}

impl Offer {
    fn new(statement: &Statement) -> Self {
        let part_of_key = |part: &Expr| {
            Some(Expr::Field { source: 0, field: statement.group_by.iter().position(|key| key == part)? })
        };
        let over_key = |expr: &Expr| {
            expr.rewrite(&|part| match (part_of_key(part), part) {
                (None, Expr::Field { .. }) => Some(part.of_event(&part_of_key(&Expr::Event(0))?)),
                (found, _) => found,
            })
        };
        Offer {
            having: over_key(&statement.having),
            columns: statement.columns.iter().map(over_key).collect(),
            values: Vec::new(),
        }
    }

    /// Emits a group's row if `having` holds, and says whether it did.
    #[inline]
    fn offer(&mut self, scene: &Scene, group: &Group, order: Option<&Order>, out: &mut Output) -> Fired {
        let statement = &scene.step.statement;
        self.values.clear();
        for (accumulator, aggregate) in group.accumulators.iter().zip(&statement.aggregates) {
            self.values.push(accumulator.value(aggregate));
        }
        let env = Env::at(group, scene.moment()).with_aggregates(&self.values);
        let holds = env.holds(&self.having);
        if holds && out.wanted {
            out.project(statement.target, || Rank::new(&[0], order), &env, &self.columns)?;
        }
        Ok(holds)
    }
}

impl Fields for Group {
    #[inline]
    fn field(&self, _: usize, field: usize) -> Value {
        self.key[field].clone()
    }

    fn event(&self, _: usize) -> Value {
        Value::Row(self.witness.clone())
    }
}

/// So many empty places cost less to keep than to close up.
const FEW: usize = 32;
