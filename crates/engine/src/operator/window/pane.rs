//! The windows of one source, or of one key of its `#groupwin`.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use throng_epl::{Batch, Flow, Keep, Previous, Window as Spec};
use throng_model::{Row, Time, Value};

use super::aid::{Aid, deadline, named_time};
use super::{Changes, Clock};
use crate::operator::{Entry, Queue};

#[derive(Clone, Serialize, Deserialize)]
pub struct Pane {
    /// For a batch window, the batch that is filling.
    pub held: Queue<Arc<Entry>>,
    /// The last batch.
    pub released: Vec<Arc<Entry>>,
    /// Of a union: what each part holds.
    members: Vec<Queue<Arc<Entry>>>,
    /// One for each part, unless none needs any.
    #[serde(skip)]
    aids: Vec<Aid>,
    start: Time,
    /// When the batch ends: by the clock, or for `#ext_timed_batch` by the time that events name.
    batch_end: Option<Time>,
}

type Dropped = SmallVec<[Arc<Entry>; 2]>;

impl Pane {
    pub fn new(spec: &Spec, start: Time) -> Self {
        let members = vec![Queue::default(); if spec.union { spec.parts.len() } else { 0 }];
        let mut pane =
            Pane { held: Queue::default(), released: Vec::new(), members, aids: aids(spec), start, batch_end: None };
        if let Some(Batch::Clocked { flow: Flow::Eager, .. }) = spec.batch {
            pane.await_release(spec, Clock { now: start, seen: start });
        }
        pane
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.held.len() + self.released.len()
    }

    pub fn is_idle(&self, spec: &Spec) -> bool {
        self.len() == 0 && self.batch_end.is_none() && !spec.parts.iter().any(|part| matches!(part, Keep::FirstTime(_)))
    }

    #[inline]
    pub fn insert(&mut self, spec: &Spec, entry: &Arc<Entry>, clock: Clock, changes: &mut Changes) {
        let Some(batch) = &spec.batch else { return self.admit(spec, entry, clock.now, changes) };
        if let Batch::External { time, length, reference } = batch {
            let time = named_time(time, entry);
            if self.batch_end.is_none_or(|end| time >= end) {
                let phase = self.batch_end.or(*reference).unwrap_or(time);
                self.release(spec, clock, changes);
                let into = (i128::from(time) - i128::from(phase)).rem_euclid((*length).into()) as i64;
                self.batch_end = Some(time.saturating_add(length - into));
            }
        }
        self.admit(spec, entry, clock.now, &mut Changes::default());
        match batch {
            Batch::Clocked { length: Some(full), .. } if self.held.len() >= *full => self.release(spec, clock, changes),
            _ if self.batch_end.is_none() => self.await_release(spec, clock),
            _ => {}
        }
    }

    /// Each part takes the event before it hears what the others have dropped.
    #[inline]
    fn admit(&mut self, spec: &Spec, entry: &Arc<Entry>, now: Time, changes: &mut Changes) {
        if spec.union {
            return self.admit_to_union(spec, entry, now, changes);
        }
        if (0..spec.parts.len()).any(|part| self.refuses(spec, part, entry, now)) {
            return;
        }
        self.held.push(entry.clone());
        changes.entered.push(entry.clone());
        let mut dropped = Dropped::new();
        (0..spec.parts.len()).for_each(|part| self.take(spec, part, entry, now, &mut dropped));
        dropped.iter().for_each(|old| self.remove(spec, old, changes));
    }

    fn admit_to_union(&mut self, spec: &Spec, entry: &Arc<Entry>, now: Time, changes: &mut Changes) {
        let takers: Vec<_> = (0..spec.parts.len()).filter(|&part| !self.refuses(spec, part, entry, now)).collect();
        takers.iter().for_each(|&part| self.members[part].push(entry.clone()));
        if !takers.is_empty() {
            self.held.push(entry.clone());
            changes.entered.push(entry.clone());
        }
        for part in takers {
            let mut dropped = Dropped::new();
            self.take(spec, part, entry, now, &mut dropped);
            dropped.iter().for_each(|old| self.drop_from(spec, part, old, changes));
        }
    }

    #[inline]
    fn of_part(&self, part: usize) -> &Queue<Arc<Entry>> {
        self.members.get(part).unwrap_or(&self.held)
    }

    #[inline]
    fn refuses(&self, spec: &Spec, part: usize, entry: &Entry, now: Time) -> bool {
        match &spec.parts[part] {
            keep @ Keep::FirstUnique(_) => self.aids[part].with_key_of(keep, &entry.row).is_some(),
            Keep::FirstLength(most) => self.of_part(part).len() >= *most,
            Keep::FirstTime(length) => now >= self.start + length,
            _ => false,
        }
    }

    /// Lets a part take in an event that it already holds, and lists those that it drops for that.
    #[inline]
    fn take(&mut self, spec: &Spec, part: usize, entry: &Arc<Entry>, now: Time, dropped: &mut Dropped) {
        let keep = &spec.parts[part];
        let replaced = self.aids.get_mut(part).and_then(|aid| aid.add(keep, entry));
        let held = self.of_part(part);
        match keep {
            Keep::Length(most) if held.len() > *most => dropped.extend(held.first().cloned()),
            Keep::Best { size, .. } if replaced.is_none() && held.len() > *size => {
                dropped.extend(self.aids[part].ranked.last().map(|(_, worst)| worst.0.clone()));
            }
            Keep::Until { time, delay } if deadline(time, *delay, entry) <= now => dropped.push(entry.clone()),
            Keep::Behind { time, length } => {
                let limit = named_time(time, entry).saturating_sub(*length);
                dropped.extend(held.iter().take_while(|old| named_time(time, old) <= limit).cloned());
            }
            _ => {}
        }
        dropped.extend(replaced);
    }

    #[inline]
    fn drop_from(&mut self, spec: &Spec, part: usize, entry: &Arc<Entry>, changes: &mut Changes) {
        if let Some(member) = self.members.get_mut(part) {
            member.remove(entry);
            self.aids.get_mut(part).into_iter().for_each(|aid| aid.remove(&spec.parts[part], entry));
        }
        if !self.members.iter().any(|member| member.contains(entry)) {
            self.remove(spec, entry, changes);
        }
    }

    #[inline]
    fn remove(&mut self, spec: &Spec, entry: &Arc<Entry>, changes: &mut Changes) {
        if self.held.remove(entry) {
            for member in &mut self.members {
                member.remove(entry);
            }
            self.aids.iter_mut().zip(&spec.parts).for_each(|(aid, part)| aid.remove(part, entry));
            changes.left.extend(spec.batch.is_none().then(|| entry.clone()));
        }
    }

    pub fn delete(&mut self, spec: &Spec, entry: &Arc<Entry>, changes: &mut Changes) {
        self.remove(spec, entry, changes);
        changes.left.extend(self.released.binary_search(entry).ok().map(|place| self.released.remove(place)));
    }

    pub fn displace(&mut self, spec: &Spec, row: &Row, changes: &mut Changes) {
        for part in 0..self.aids.len() {
            if let Some(old) = self.aids[part].with_key_of(&spec.parts[part], row).cloned() {
                self.remove(spec, &old, changes);
            }
        }
    }

    #[inline]
    pub fn due(&self, spec: &Spec) -> Option<Time> {
        match spec.batch {
            Some(Batch::Clocked { .. }) => self.batch_end,
            Some(_) => None,
            None => (0..spec.parts.len()).filter_map(|part| Some(self.next_to_leave(spec, part)?.0)).min(),
        }
    }

    #[inline]
    fn next_to_leave(&self, spec: &Spec, part: usize) -> Option<(Time, &Arc<Entry>)> {
        let held = self.of_part(part);
        match spec.parts[part] {
            Keep::Time(length) => held.first().map(|oldest| (oldest.order.at + length, oldest)),
            Keep::UntilQuiet(length) => Some((held.iter().next_back()?.order.at + length, held.first()?)),
            Keep::Until { .. } => self.aids[part].deadlines.first().map(|(due, entry)| (*due, entry)),
            _ => None,
        }
    }

    pub fn tick(&mut self, spec: &Spec, now: Time, changes: &mut Changes) {
        if spec.batch.is_some() {
            if self.due(spec).is_some_and(|due| due <= now) {
                self.release(spec, Clock { now, seen: now }, changes);
            }
            return;
        }
        // What one part drops can bring another's turn forward.
        while self.due(spec).is_some_and(|due| due <= now) {
            for part in 0..spec.parts.len() {
                while let Some((_, entry)) = self.next_to_leave(spec, part).filter(|(due, _)| *due <= now) {
                    self.drop_from(spec, part, &entry.clone(), changes);
                }
            }
        }
    }

    pub fn release(&mut self, spec: &Spec, clock: Clock, changes: &mut Changes) {
        self.aids = aids(spec);
        let last = std::mem::replace(&mut self.released, self.held.take_all());
        changes.entered.extend_from_slice(&self.released);
        if let Some(Batch::Clocked { timeout, flow, .. }) = spec.batch {
            changes.forced |= flow != Flow::Usual;
            self.batch_end = None;
            if !self.released.is_empty() || flow != Flow::Usual || timeout.is_some() && !last.is_empty() {
                self.await_release(spec, clock);
            }
        }
        changes.left.extend(last);
    }

    fn await_release(&mut self, spec: &Spec, clock: Clock) {
        if let Some(Batch::Clocked { schedule, timeout, .. }) = &spec.batch {
            let by_schedule = schedule.as_ref().and_then(|schedule| schedule.next_after(clock.seen));
            self.batch_end = by_schedule.or(timeout.map(|timeout| clock.now + timeout));
        }
    }

    pub fn previous(&self, spec: &Spec, from: Option<&Entry>, kind: Previous, back: Option<usize>) -> Value {
        let event = |entry: &Arc<Entry>| Value::Row(entry.row.clone());
        let sorted = spec.parts.iter().position(|part| matches!(part, Keep::Best { .. })).filter(|_| !spec.union);
        let mut newest_first: Box<dyn DoubleEndedIterator<Item = &Arc<Entry>>> = match sorted {
            Some(part) => Box::new(self.aids[part].ranked.iter().map(|(_, entry)| &entry.0)),
            None if spec.batch.is_some() => Box::new(self.released.iter().rev()),
            None => Box::new(self.held.iter().rev()),
        };
        let found = match (kind, from.filter(|_| sorted.is_none())) {
            (Previous::Count, _) => {
                return Value::Int(if spec.batch.is_some() { self.released.len() } else { self.held.len() } as i64);
            }
            (Previous::All, _) => return Value::Row(Row::new(newest_first.map(event).collect::<Vec<_>>())),
            (Previous::FromOldest, _) => back.and_then(|back| newest_first.nth_back(back)),
            (Previous::FromNewest, None) => back.and_then(|back| newest_first.nth(back)),
            (Previous::FromNewest, Some(from)) if spec.batch.is_some() => {
                let place = self.released.binary_search_by(|entry| (**entry).cmp(from)).ok();
                place.zip(back).and_then(|(place, back)| self.released.get(place.checked_sub(back)?))
            }
            (Previous::FromNewest, Some(from)) => {
                back.and_then(|back| self.held.back_from(&Arc::new(from.clone())).nth(back))
            }
        };
        found.map_or(Value::Null, event)
    }

    pub fn merge(&mut self, other: Pane) {
        let unite = |own: &mut Queue<_>, theirs: &Queue<_>| *own = own.iter().chain(theirs.iter()).cloned().collect();
        unite(&mut self.held, &other.held);
        self.members.iter_mut().zip(&other.members).for_each(|(own, theirs)| unite(own, theirs));
        self.released.extend(other.released);
        self.released.sort();
        self.released.dedup();
        self.batch_end = self.batch_end.or(other.batch_end);
    }

    pub fn retain(&mut self, spec: &Spec, keeps: &dyn Fn(&Row) -> bool) {
        for queue in self.members.iter_mut().chain([&mut self.held]) {
            *queue = queue.iter().filter(|entry| keeps(&entry.row)).cloned().collect();
        }
        self.released.retain(|entry| keeps(&entry.row));
        let mut aids = aids(spec);
        for (part, aid) in aids.iter_mut().enumerate() {
            self.of_part(part).iter().for_each(|entry| drop(aid.add(&spec.parts[part], entry)));
        }
        self.aids = aids;
    }
}

fn aids(spec: &Spec) -> Vec<Aid> {
    vec![Aid::default(); if spec.parts.iter().any(Aid::is_needed) { spec.parts.len() } else { 0 }]
}
