//! Opens and ends the partitions of a context, and brings each its events.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use throng_epl::{Context, Edge, Opens, Part, StreamId, timer_millis};
use throng_model::{Order, Rank, Row, Time, Value};

use super::feed::earlier;
use super::instance::{Instance, Turn};
use super::partitions::{Handle, Partition, Partitions};
use super::scene::Scene;
use super::{Arrival, Changes, Entry};
use crate::agenda::News;
use crate::eval::{Env, Key};
use crate::output::{Fired, Output};
use crate::pattern::{Matcher, PatternPlan};
use crate::plan::Step;
use crate::state::Share;
use crate::{Limits, Overflow};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Contextual {
    partitions: Partitions,
    start: Wait,
}

/// Waits for an edge.
#[derive(Clone, Default, Serialize, Deserialize)]
pub enum Wait {
    #[default]
    Never,
    Event,
    Until(Time),
    Pattern(Box<Matcher>),
}

/// The start or the end of a context's partitions, with its plan if it is a pattern.
#[derive(Clone, Copy)]
struct Side<'a>(Option<&'a Edge>, Option<&'a PatternPlan>);

/// The parts of a firing, in turn.
#[derive(Clone, Copy)]
enum Section {
    Ends,
    Runs,
}

impl Wait {
    fn new(Side(edge, plan): Side, scene: &Scene) -> Self {
        let due = match (edge, plan) {
            (_, Some(plan)) => return Wait::Pattern(Box::new(Matcher::new(plan, scene.moment()))),
            (Some(Edge::After(seconds)), _) => {
                timer_millis(&Env::at(&[][..], scene.moment()).value(seconds)).map(|millis| scene.now + millis)
            }
            (Some(Edge::At(schedule)), _) => schedule.next_after(scene.now),
            (Some(_), _) => return Wait::Event,
            (None, _) => None,
        };
        due.map_or(Wait::Never, Wait::Until)
    }

    pub fn due(&self) -> Option<Time> {
        match self {
            Wait::Until(due) => Some(*due),
            Wait::Pattern(matcher) => matcher.due(),
            Wait::Never | Wait::Event => None,
        }
    }

    /// The tags of each time that the edge comes, by this event or else by the clock.
    fn hear(
        &mut self,
        side: Side,
        scene: &Scene,
        event: Option<(StreamId, &Arc<Entry>)>,
        limits: &Limits,
    ) -> Result<Vec<Row>, Overflow> {
        let mut found = Vec::new();
        match (self, side, event) {
            (Wait::Until(due), _, None) if *due <= scene.now => return Ok(vec![Row::new([])]),
            (Wait::Event, Side(Some(Edge::Event { stream, filter }), _), Some((own, entry)))
                if *stream == own && Env::at(&entry.row, scene.moment()).holds(filter) =>
            {
                return Ok(vec![Row::new([Value::Row(entry.row.clone())])]);
            }
            (Wait::Pattern(matcher), Side(_, Some(plan)), None) => {
                matcher.tick(plan, scene.moment(), limits, &mut found)?
            }
            (Wait::Pattern(matcher), Side(_, Some(plan)), Some((stream, entry))) => {
                matcher.event(plan, stream, entry, true, scene.moment(), limits, &mut found)?;
            }
            _ => {}
        }
        Ok(found.into_iter().map(|found| found.row).collect())
    }

    fn resume(&mut self, Side(_, plan): Side) {
        if let (Wait::Pattern(matcher), Some(plan)) = (self, plan) {
            matcher.retain(plan, &|_, _| true);
        }
    }
}

impl Contextual {
    pub fn new(scene: Scene) -> Self {
        let (context, [start, end], mut new) = (context(scene.step), sides(scene.step), Contextual::default());
        let first = |number: usize| Order::expiry(scene.now).numbered(number as u64);
        match &context.opens {
            Opens::ByKey(_) => {}
            Opens::Categories { categories, .. } => {
                for (number, (label, _)) in categories.iter().enumerate() {
                    new.open(
                        scene,
                        first(number),
                        &[label.as_str().into()],
                        Some([Value::Int(number as i64)].into_iter().collect()),
                        None,
                    );
                }
            }
            Opens::Periods { now, overlapping, .. } => {
                new.start = Wait::new(start, &scene);
                let is_inside = matches!((start.0, end.0), (Some(Edge::At(start)), Some(Edge::At(end)))
                    if !overlapping && end.next_after(scene.now) < start.next_after(scene.now));
                if *now || is_inside {
                    new.open(scene, first(0), &[], None, None);
                }
            }
        }
        new
    }

    pub fn due(&self) -> Option<Time> {
        earlier(self.start.due(), self.partitions.due())
    }

    fn open(
        &mut self,
        scene: Scene,
        order: Order,
        own: &[Value],
        key: Option<Key>,
        opener: Option<(StreamId, Row)>,
    ) -> Handle {
        let (context, mut properties) = (context(scene.step), vec![Value::Int(scene.now), Value::Null]);
        properties.extend_from_slice(own);
        properties.resize(context.properties.fields.len(), Value::Null);
        let end = Wait::new(sides(scene.step)[1], &scene.within(&properties));
        if let Wait::Until(due) = end {
            properties[Context::END_TIME] = Value::Int(due);
        }
        if matches!(context.opens, Opens::Periods { overlapping: false, .. }) {
            self.start = Wait::Never;
        }
        let instance = Instance::new(scene.within(&properties));
        self.partitions
            .add(scene.step, Partition { birth: Entry::new(order, Row::new(properties)), opener, key, end, instance })
    }

    pub fn receive(&mut self, turn: &mut Turn, arrival: &Arrival, out: &mut Output) -> Fired {
        if let [entry] = arrival.entered()
            && arrival.left().is_empty()
        {
            return self.take(turn, arrival, entry, out);
        }
        let watched =
            turn.step.statement.ports().iter().any(|port| port.part == Part::Context && port.stream == arrival.stream)
                || matches!(context(turn.step).opens, Opens::Categories { stream, .. } if stream == arrival.stream);
        if !watched || arrival.closes() {
            return self
                .run(turn, &self.partitions.all(), out, |instance, turn, out| instance.receive(turn, arrival, out));
        }
        // Each row of a named window may belong to other partitions.
        let alone = |entered: &[_], left: &[_]| News::Change {
            changes: Arc::new(Changes { entered: entered.into(), left: left.into(), forced: false }),
            shared: false,
        };
        let mut fired = false;
        for entry in arrival.entered() {
            fired |= self.take(
                turn,
                &Arrival::new(arrival.stream, out.cause, &alone(std::slice::from_ref(entry), &[])),
                entry,
                out,
            )?;
        }
        let left = alone(&[], arrival.left());
        let left = Arrival::new(arrival.stream, out.cause, &left);
        Ok(self.run(turn, &self.partitions.all(), out, |instance, turn, out| instance.receive(turn, &left, out))?
            || fired)
    }

    /// The event that opens a partition counts in it, and the one that ends it does not.
    fn take(&mut self, turn: &mut Turn, arrival: &Arrival, entry: &Arc<Entry>, out: &mut Output) -> Fired {
        let (step, scene, stream) = (turn.step, Scene::new(turn.step, out), arrival.stream);
        let (context, env, event) = (context(step), Env::at(&entry.row, scene.moment()), Some((stream, entry)));
        let keyed = if let Opens::ByKey(keys) = &context.opens {
            keys.iter().find(|keyed| keyed.stream == stream)
        } else {
            None
        };
        let mut fired = false;
        if context.end.is_some() {
            let concerned = match keyed {
                Some(keyed) => self.partitions.with_key(&env.key(&keyed.key)).into_iter().collect(),
                None => self.partitions.concerned(step, stream, &entry.row, scene.moment()),
            };
            let open = self.partitions.len();
            fired = self.end(turn, &concerned, event, out)?;
            if keyed.is_some() && self.partitions.len() < open {
                return Ok(fired);
            }
        }
        let mut handles = smallvec::SmallVec::<[Handle; 2]>::new();
        match &context.opens {
            Opens::ByKey(keys) if keys.iter().any(|keyed| keyed.stream == stream) => {
                for keyed in keys.iter().filter(|keyed| keyed.stream == stream && env.holds(&keyed.filter)) {
                    let key = env.key(&keyed.key);
                    let open = |this: &mut Self, out: &mut Output| {
                        let tags = keys.iter().map(|keyed| {
                            if keyed.stream == stream { Value::Row(entry.row.clone()) } else { Value::Null }
                        });
                        let own: Vec<_> = key.iter().cloned().chain(tags).collect();
                        this.open(
                            scene,
                            out.stamp(Rank::default),
                            &own,
                            Some(key.clone()),
                            Some((stream, entry.row.clone())),
                        )
                    };
                    handles.push(self.partitions.with_key(&key).unwrap_or_else(|| open(self, out)));
                }
            }
            Opens::Categories { stream: own, filter, categories } if *own == stream => {
                let taken =
                    (0..categories.len()).filter(|&number| env.holds(filter) && env.holds(&categories[number].1));
                handles.extend(
                    taken.filter_map(|number| {
                        self.partitions.with_key(&[Value::Int(number as i64)].into_iter().collect())
                    }),
                );
            }
            _ => {
                // A pattern's last event is not taken again by the partition that it opens.
                let is_pattern = matches!(context.start(), Some(Edge::Pattern(_)));
                let before = is_pattern.then(|| self.partitions.concerned(step, stream, &entry.row, scene.moment()));
                self.begin(scene, event, out)?;
                handles.extend(
                    before.unwrap_or_else(|| self.partitions.concerned(step, stream, &entry.row, scene.moment())),
                );
            }
        }
        if self.partitions.len() > out.limits.groups {
            return Err(Overflow::Partitions(out.limits.groups));
        }
        Ok(self.run(turn, &handles, out, |instance, turn, out| instance.receive(turn, arrival, out))? || fired)
    }

    pub fn tick(&mut self, turn: &mut Turn, out: &mut Output) -> Fired {
        let due = self.partitions.due_at(out.now);
        let fired = self.end(turn, &due, None, out)?;
        self.begin(Scene::new(turn.step, out), None, out)?;
        if self.partitions.len() > out.limits.groups {
            return Err(Overflow::Partitions(out.limits.groups));
        }
        let fired = self.run(turn, &due, out, Instance::tick)? || fired;
        self.partitions.tidy(turn.step);
        Ok(fired)
    }

    /// Opens the partitions that this event starts, or else the clock.
    fn begin(
        &mut self,
        scene: Scene,
        event: Option<(StreamId, &Arc<Entry>)>,
        out: &mut Output,
    ) -> Result<(), Overflow> {
        let (Opens::Periods { overlapping, distinct, .. }, [start, _]) =
            (&context(scene.step).opens, sides(scene.step))
        else {
            return Ok(());
        };
        let starts = self.start.hear(start, &scene, event, out.limits)?;
        if !starts.is_empty() && matches!(self.start, Wait::Until(_)) {
            self.start = Wait::new(start, &scene);
        }
        for tags in starts.iter().take(if *overlapping { usize::MAX } else { 1 }) {
            let key = event.filter(|_| !distinct.is_empty()).map(|(_, entry)| Env::new(&entry.row, 0).key(distinct));
            if key.as_ref().is_none_or(|key| self.partitions.with_key(key).is_none()) {
                self.open(
                    scene,
                    birth(event.is_some(), out),
                    tags,
                    key,
                    event.map(|(stream, entry)| (stream, entry.row.clone())),
                );
            }
        }
        Ok(())
    }

    /// Ends those of these partitions that this event ends, or else the clock.
    fn end(
        &mut self,
        turn: &mut Turn,
        handles: &[Handle],
        event: Option<(StreamId, &Arc<Entry>)>,
        out: &mut Output,
    ) -> Fired {
        let (step, scene, [start, end], mut fired) = (turn.step, Scene::new(turn.step, out), sides(turn.step), false);
        for handle in handles {
            let hear = |partition: &mut Partition| {
                partition.end.hear(end, &scene.within(&handle.birth.row), event, out.limits)
            };
            let Some(tags) =
                self.partitions.visit(step, handle, hear).transpose()?.and_then(|ends| ends.into_iter().next())
            else {
                continue;
            };
            let Some(mut partition) = self.partitions.remove(step, handle) else { continue };
            let mut properties = handle.birth.row.to_vec();
            properties[Context::END_TIME] = Value::Int(out.now);
            properties.iter_mut().rev().zip(tags.iter().rev()).for_each(|(property, tag)| *property = tag.clone());
            let turn = &mut Turn { properties: &properties, scratch: turn.scratch, ..*turn };
            fired |= out.part(
                || told(Section::Ends, handle),
                partition.opener.is_none(),
                |out| partition.instance.end(turn, out),
            )?;
            match context(step).opens {
                Opens::Periods { overlapping: false, start: None, .. } => {
                    drop(self.open(scene, birth(event.is_some(), out), &[], None, None))
                }
                Opens::Periods { overlapping: false, .. } => self.start = Wait::new(start, &scene),
                _ => {}
            }
        }
        Ok(fired)
    }

    #[inline]
    pub fn run(
        &mut self,
        turn: &mut Turn,
        handles: &[Handle],
        out: &mut Output,
        mut act: impl FnMut(&mut Instance, &mut Turn, &mut Output) -> Fired,
    ) -> Fired {
        let (step, mut fired) = (turn.step, false);
        for handle in handles {
            let turn = &mut Turn { properties: &handle.birth.row, scratch: turn.scratch, ..*turn };
            let visit = |Partition { instance, opener, .. }: &mut Partition| {
                fired |= out.part(|| told(Section::Runs, handle), opener.is_none(), |out| act(instance, turn, out))?;
                Ok::<_, Overflow>(step.forgets_idle_keys && instance.is_idle(step))
            };
            if self.partitions.visit(step, handle, visit).transpose()? == Some(true) {
                self.partitions.remove(step, handle);
            }
        }
        Ok(fired)
    }

    pub fn all(&self) -> Vec<Handle> {
        self.partitions.all()
    }

    pub fn renumber(&mut self, streams: &[Option<StreamId>]) {
        self.partitions.renumber(streams);
    }

    pub fn merge(&mut self, step: &Step, other: Contextual) {
        self.partitions.merge(step, other.partitions);
    }

    pub fn retain(&mut self, step: &Step, share: Share) {
        let [start, end] = sides(step);
        self.start.resume(start);
        for mut partition in self.partitions.take_all() {
            if partition.opener.as_ref().is_none_or(|(stream, row)| share.has_event(*stream, row)) {
                let whole = Share { area: None, holds: &|_, _| true };
                partition.instance.retain(step, if partition.opener.is_some() { whole } else { share });
                partition.end.resume(end);
                self.partitions.add(step, partition);
            }
        }
    }
}

/// Only in a global stage does the clock open several partitions at once.
fn birth(by_event: bool, out: &mut Output) -> Order {
    match out.ranker.as_ref().is_some_and(|ranker| ranker.tells) && !by_event {
        true => out.cause.clone(),
        false => out.stamp(Rank::default),
    }
}

fn told(section: Section, handle: &Handle) -> Rank {
    Rank::new(&[section as u8], [&handle.birth.order])
}

fn context(step: &Step) -> &Context {
    step.statement.context.as_deref().expect("only a statement with a context has partitions")
}

fn sides(step: &Step) -> [Side<'_>; 2] {
    let (context, [start, end]) = (context(step), &step.edges);
    [Side(context.start(), start.as_ref()), Side(context.end.as_ref(), end.as_ref())]
}
