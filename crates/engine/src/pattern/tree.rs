use std::ops::{Index, IndexMut};

use serde::{Deserialize, Serialize};

use super::node::Node;

/// The started steps of a pattern, each under the one that started it. It is flat, so that it is stored and freed without
/// recursion.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Tree {
    /// The root is the first.
    slots: Vec<Option<Slot>>,
    free: Vec<Place>,
    started: u64,
}

/// Where a node lies while it lives.
pub type Place = u32;

pub const ROOT: Place = 0;

/// Tells a node from any that later takes its place. Handles sort in the order in which their nodes started.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Handle {
    serial: u64,
    pub place: Place,
}

#[derive(Clone, Serialize, Deserialize)]
struct Slot {
    node: Node,
    serial: u64,
    parent: Place,
    first_child: Place,
    previous: Place,
    next: Place,
}

impl Tree {
    #[inline]
    pub fn len(&self) -> usize {
        self.slots.len() - self.free.len()
    }

    /// How many nodes it has ever had.
    pub fn started(&self) -> u64 {
        self.started
    }

    pub fn started_after(&self, place: Place, started: u64) -> bool {
        self.slot(place).serial > started
    }

    /// Whether most of its room is unused.
    pub fn is_sparse(&self) -> bool {
        self.slots.len() > 4 * self.len() + SPARE_SLOTS
    }

    pub fn nodes(&self) -> impl Iterator<Item = (Handle, &Node)> {
        let live = self.slots.iter().zip(0..).filter_map(|(slot, place)| Some((slot.as_ref()?, place)));
        live.map(|(slot, place)| (Handle { serial: slot.serial, place }, &slot.node))
    }

    #[inline]
    pub fn handle(&self, place: Place) -> Handle {
        Handle { serial: self.slot(place).serial, place }
    }

    #[inline]
    pub fn is_live(&self, handle: Handle) -> bool {
        self.slots[handle.place as usize].as_ref().is_some_and(|slot| slot.serial == handle.serial)
    }

    #[inline]
    pub fn parent(&self, place: Place) -> Option<Place> {
        linked(self.slot(place).parent)
    }

    #[inline]
    pub fn first_child(&self, place: Place) -> Option<Place> {
        linked(self.slot(place).first_child)
    }

    pub fn children(&self, place: Place) -> impl Iterator<Item = Place> {
        std::iter::successors(self.first_child(place), |&child| linked(self.slot(child).next))
    }

    #[inline]
    pub fn add(&mut self, parent: Option<Place>, node: Node) -> Handle {
        self.started += 1;
        self.insert(parent, node, self.started)
    }

    /// Copies a node of another tree with all below it. They keep their order of starting.
    pub fn graft(&mut self, parent: Option<Place>, other: &Tree, place: Place) {
        self.started = self.started.max(other.started);
        let copy = self.insert(parent, other[place].clone(), other.slot(place).serial);
        other.children(place).for_each(|child| self.graft(Some(copy.place), other, child));
    }

    /// The same nodes in new places, with no room between them.
    pub fn compacted(mut self) -> Tree {
        let mut places = vec![NOWHERE; self.slots.len()];
        self.nodes().zip(0..).for_each(|((old, _), new)| places[old.place as usize] = new);
        self.slots.retain(Option::is_some);
        self.slots.shrink_to_fit();
        for slot in self.slots.iter_mut().flatten() {
            for link in [&mut slot.parent, &mut slot.first_child, &mut slot.previous, &mut slot.next] {
                *link = linked(*link).map_or(NOWHERE, |old| places[old as usize]);
            }
        }
        Tree { free: Vec::new(), ..self }
    }

    /// It must have no children.
    #[inline]
    pub fn remove(&mut self, place: Place) {
        let Slot { parent, previous, next, .. } = *self.slot(place);
        if let Some(next) = linked(next) {
            self.slot_mut(next).previous = previous;
        }
        if let Some(previous) = linked(previous) {
            self.slot_mut(previous).next = next;
        } else if let Some(parent) = linked(parent) {
            self.slot_mut(parent).first_child = next;
        }
        self.slots[place as usize] = None;
        self.free.push(place);
    }

    #[inline]
    fn insert(&mut self, parent: Option<Place>, node: Node, serial: u64) -> Handle {
        let place = self.free.pop().unwrap_or_else(|| {
            self.slots.push(None);
            (self.slots.len() - 1) as Place
        });
        let next = parent.map_or(NOWHERE, |parent| std::mem::replace(&mut self.slot_mut(parent).first_child, place));
        if let Some(next) = linked(next) {
            self.slot_mut(next).previous = place;
        }
        let parent = parent.unwrap_or(NOWHERE);
        self.slots[place as usize] = Some(Slot { node, serial, parent, first_child: NOWHERE, previous: NOWHERE, next });
        Handle { serial, place }
    }

    #[inline]
    fn slot(&self, place: Place) -> &Slot {
        self.slots[place as usize].as_ref().expect("only live nodes are read")
    }

    #[inline]
    fn slot_mut(&mut self, place: Place) -> &mut Slot {
        self.slots[place as usize].as_mut().expect("only live nodes are changed")
    }
}

impl Index<Place> for Tree {
    type Output = Node;

    #[inline]
    fn index(&self, place: Place) -> &Node {
        &self.slot(place).node
    }
}

impl IndexMut<Place> for Tree {
    #[inline]
    fn index_mut(&mut self, place: Place) -> &mut Node {
        &mut self.slot_mut(place).node
    }
}

#[inline]
fn linked(link: Place) -> Option<Place> {
    (link != NOWHERE).then_some(link)
}

const NOWHERE: Place = Place::MAX;

/// So that a small tree is not compacted each time that an attempt ends.
const SPARE_SLOTS: usize = 16;
