//! A statement that keeps state, with a context or without.

use std::cell::OnceCell;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use throng_model::Time;

use super::context::Contextual;
use super::instance::{Instance, Scratch, Turn};
use super::scene::Scene;
use super::{Ahead, Arrival};
use crate::Area;
use crate::output::{Fired, Output};
use crate::plan::{Shortcut, Step};
use crate::state::Share;
use crate::store::Stores;

pub struct Rule {
    step: Arc<Step>,
    area: Option<Arc<dyn Area>>,
    pub memory: Memory,
    scratch: Scratch,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Memory {
    One(Instance),
    Many(Box<Contextual>),
}

impl Rule {
    pub fn new(step: Arc<Step>, area: Option<Arc<dyn Area>>, stores: &Stores, start: Time) -> Self {
        let failure = OnceCell::new();
        let scene = Scene::at(&step, start, stores, &failure);
        let memory = match step.statement.context {
            Some(_) => Memory::Many(Box::new(Contextual::new(scene))),
            None => Memory::One(Instance::new(scene)),
        };
        Rule { scratch: Scratch::new(&step), step, area, memory }
    }

    #[inline]
    pub fn due(&self) -> Option<Time> {
        match &self.memory {
            _ if self.step.shortcut.is_some() => None,
            Memory::One(instance) => instance.due(&self.step),
            Memory::Many(contextual) => contextual.due(),
        }
    }

    pub fn foresee(&mut self, ahead: &Ahead, stores: &Stores) {
        match (&self.step.shortcut, &self.memory) {
            (Some(Shortcut::Merge { wanted, glance, .. }), _) => {
                ahead.warm_merge(stores, self.step.statement.target, wanted, glance.as_deref());
            }
            (_, Memory::One(instance)) => instance.foresee(&self.step, ahead, &mut self.scratch),
            _ => {}
        }
    }

    /// Only a plain statement sleeps for want of readers.
    pub fn wake(&mut self, time: Time) {
        if let Memory::One(instance) = &mut self.memory {
            instance.wake(&self.step, time);
        }
    }

    #[inline(never)]
    pub fn receive(&mut self, arrival: &Arrival, out: &mut Output) -> Fired {
        match self.turn() {
            (Memory::One(instance), ref mut turn) => match instance.cut_short(turn, arrival, out) {
                Some(fired) => fired,
                None => instance.receive(turn, arrival, out),
            },
            (Memory::Many(contextual), ref mut turn) => contextual.receive(turn, arrival, out),
        }
    }

    pub fn tick(&mut self, out: &mut Output) -> Fired {
        match self.turn() {
            (Memory::One(instance), ref mut turn) => instance.tick(turn, out),
            (Memory::Many(contextual), ref mut turn) => contextual.tick(turn, out),
        }
    }

    pub fn refresh(&mut self, out: &mut Output) -> Fired {
        let refresh =
            |instance: &mut Instance, turn: &mut Turn, out: &mut Output| instance.refresh(turn, out).map(|()| false);
        match self.turn() {
            (Memory::One(instance), ref mut turn) => refresh(instance, turn, out),
            (Memory::Many(contextual), ref mut turn) => contextual.run(turn, &contextual.all(), out, refresh),
        }
    }

    #[inline]
    fn turn(&mut self) -> (&mut Memory, Turn<'_>) {
        (
            &mut self.memory,
            Turn { step: &self.step, area: self.area.as_deref(), properties: &[], scratch: &mut self.scratch },
        )
    }

    pub fn refill(&mut self, stores: &Stores, now: Time) {
        if let (Memory::One(instance), true) = (&mut self.memory, self.step.refills()) {
            instance.refill(&self.step, stores, now);
        }
    }

    pub fn restore(&mut self, memory: Memory, share: Share) {
        let share = Share { area: self.area.as_deref(), ..share };
        self.memory = memory;
        match &mut self.memory {
            Memory::One(instance) => instance.retain(&self.step, share),
            Memory::Many(contextual) => contextual.retain(&self.step, share),
        }
    }
}

impl Memory {
    pub fn merge(&mut self, step: &Step, other: Memory) {
        match (self, other) {
            (Memory::One(instance), Memory::One(theirs)) => instance.merge(step, theirs),
            (Memory::Many(contextual), Memory::Many(theirs)) => contextual.merge(step, *theirs),
            _ => unreachable!("the slices of one stage run the same statements"),
        }
    }
}
