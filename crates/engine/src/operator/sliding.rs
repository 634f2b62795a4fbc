//! Runs grouped aggregates over a `#time` window, and keeps of each event only what they read.

use std::collections::VecDeque;
use std::hash::BuildHasher;
use std::sync::Arc;

use hashbrown::HashTable;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use throng_epl::{Expr, Statement};
use throng_model::{Order, Rank, Row, Time, Value};

use super::paged::Paged;
use super::scene::Scene;
use super::tape::Tape;
use super::{Accumulator, Ahead, Hints};
use crate::eval::{Env, Fields, Key, is_same_key};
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
    hints: Hints,
    /// Scratch: the groups that an expiry touches, each with the first of its events that leave.
    touched: Vec<(u32, usize)>,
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
    groups: Paged<Group>,
    /// For each event in turn: the place of its group,
    members: Tape<u32>,
    /// what it gave each aggregate,
    inputs: Tape<Value>,
    /// and its order, if rows are ranked.
    orders: Tape<Order>,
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
        let ((held, by_key, hasher, free, hints, touched), results) = (Default::default(), Offer::new(&step.statement));
        Sliding { step, length, held, by_key, hasher, free, hints, touched, results }
    }

    #[inline]
    pub fn due(&self) -> Option<Time> {
        self.held.times.front().map(|(time, _)| time + self.length)
    }

    pub fn foresee(&mut self, ahead: &Ahead) {
        let find = |hash| self.by_key.find(hash, |_| true).copied();
        self.hints = Hints::new(ahead, &self.step.statement.group_by, &self.hasher, find);
        self.held.warm(self.hints.all());
    }

    pub fn event(&mut self, row: &Row, out: &mut Output) -> Fired {
        let (statement, held, scene) = (&self.step.statement, &mut self.held, Scene::new(&self.step, out));
        let (env, hint) = (Env::at(row, scene.moment()), self.hints.take());
        if !env.holds(&statement.sources[0].filter) || !env.holds(&statement.condition) {
            return Ok(false);
        }
        let scratch = &mut Key::new();
        let key = env.key_in(&statement.group_by, scratch);
        let place = match held.groups.get(hint) {
            Some(group) if is_same_key(&group.key, key) => hint as u32,
            _ if let Some(&place) = self.by_key.find(self.hasher.hash_one(key), |&place| held.key(place) == key) => {
                place
            }
            _ => {
                out.limits.check_groups(self.by_key.len() + 1)?;
                let place = self.free.pop().unwrap_or(held.groups.len() as u32);
                let accumulators =
                    statement.aggregates.iter().map(|aggregate| Accumulator::new(aggregate, true)).collect();
                let group = Group { key: key.into(), witness: row.clone(), rows: 0, is_touched: false, accumulators };
                held.groups.put(place as usize, Some(group));
                let hash = |&place: &u32| self.hasher.hash_one(held.key(place));
                self.by_key.insert_unique(hash(&place), place, hash);
                place
            }
        };
        let Some(group) = held.groups.get_mut(place as usize) else { return Ok(false) };
        group.rows += 1;
        for (accumulator, aggregate) in group.accumulators.iter_mut().zip(&statement.aggregates) {
            let input = held.inputs.push(Value::Null);
            if env.holds(&aggregate.filter) {
                env.store(&aggregate.value, input);
                accumulator.add(&aggregate.kind, input, 1);
            }
        }
        held.members.push(place);
        if out.keeps_orders {
            held.orders.push(out.cause.clone());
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
        let count = statement.aggregates.len();
        for event in 0..leaving {
            if event.is_multiple_of(Ahead::EVENTS) {
                let next = (event..leaving).take(Ahead::EVENTS);
                held.warm(next.filter_map(|event| Some(*held.members.get(event)? as usize)));
            }
            let Some(&place) = held.members.get(event) else { break };
            let Some(group) = held.groups.get_mut(place as usize) else { continue };
            group.rows -= 1;
            for (number, (accumulator, aggregate)) in
                group.accumulators.iter_mut().zip(&statement.aggregates).enumerate()
            {
                held.inputs.get(event * count + number).inspect(|input| accumulator.add(&aggregate.kind, input, -1));
            }
            if !std::mem::replace(&mut group.is_touched, true) {
                self.touched.push((place, event));
            }
        }
        let mut any = false;
        for (place, event) in self.touched.drain(..) {
            let Some(group) = held.groups.get_mut(place as usize) else { continue };
            group.is_touched = false;
            any |= self.results.offer(&scene, group, held.orders.get(event), out)?;
            if group.rows == 0 {
                self.by_key
                    .find_entry(self.hasher.hash_one(&group.key[..]), |&own| own == place)
                    .map(|entry| entry.remove())
                    .ok();
                held.groups.put(place as usize, None);
                self.free.push(place);
            }
        }
        held.members.advance(leaving);
        held.inputs.advance(leaving * count);
        held.orders.advance(leaving);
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
        let mut keep = |group: Option<&Group>| {
            let place = new.groups.len();
            new.groups.put(place, Some(group.filter(|group| keeps(&group.witness))?.clone()));
            Some(place as u32)
        };
        let places: Vec<_> = old.groups.iter().map(&mut keep).collect();
        for (event, (time, &member)) in old.event_times().zip(old.members.iter()).enumerate() {
            if let Some(place) = places[member as usize] {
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
        self.groups.get(place as usize).map_or(&[], |group| &group.key)
    }

    /// Reads a little of each of these groups, which brings them into the cache.
    fn warm(&self, places: impl Iterator<Item = usize>) {
        self.groups.warm(places, |group| group.rows ^ group.key.capacity() ^ group.accumulators.capacity());
    }

    fn event_times(&self) -> impl Iterator<Item = Time> {
        self.times.iter().flat_map(|&(time, events)| std::iter::repeat_n(time, events))
    }

    /// Appends an event of another, as a member of the group at this place.
    fn copy(&mut self, other: &Slid, event: usize, time: Time, place: u32, statement: &Statement) {
        let count = statement.aggregates.len();
        self.members.push(place);
        self.inputs.extend((0..count).filter_map(|number| other.inputs.get(event * count + number)).cloned());
        self.orders.extend(other.orders.get(event).cloned());
        match self.times.back_mut() {
            Some((last, events)) if *last == time => *events += 1,
            _ => self.times.push_back((time, 1)),
        }
    }

    pub fn merge(&mut self, step: &Step, other: Slid) {
        let own = std::mem::take(self);
        let sides = [(&own, 0), (&other, own.groups.len() as u32)];
        let mut events = Vec::new();
        for (side, first) in sides {
            let own = side.orders.iter().zip(side.members.iter()).enumerate();
            events.extend(own.map(|(event, (order, member))| (order, side, event, first + member)));
        }
        events.sort_by_key(|&(order, ..)| order);
        for (order, side, event, place) in events {
            self.copy(side, event, order.at, place, &step.statement);
        }
        self.groups = own.groups.iter().chain(other.groups.iter()).map(Option::<&Group>::cloned).collect();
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
            values: vec![Value::Null; statement.aggregates.len()],
        }
    }

    /// Emits a group's row if `having` holds, and says whether it did.
    #[inline]
    fn offer(&mut self, scene: &Scene, group: &Group, order: Option<&Order>, out: &mut Output) -> Fired {
        let statement = &scene.step.statement;
        for ((accumulator, aggregate), place) in
            group.accumulators.iter().zip(&statement.aggregates).zip(&mut self.values)
        {
            accumulator.store(aggregate, place);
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

    #[inline]
    fn stored(&self, _: usize, field: usize) -> Option<&Value> {
        self.key.get(field)
    }

    fn event(&self, _: usize) -> Value {
        Value::Row(self.witness.clone())
    }
}

/// So many empty places cost less to keep than to close up.
const FEW: usize = 32;
