//! What an engine has yet to do.

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::Arc;

use throng_epl::StreamId;
use throng_model::{Lane, Order, Row, Time};

use crate::operator::{Changes, Group};

pub struct Agenda {
    /// Events that statements here have emitted for others here, in order.
    queue: VecDeque<Task>,
    /// What overtakes them, the next last.
    urgent: Vec<Task>,
    /// By lane: what the task at hand has made urgent so far.
    fresh: [Vec<Task>; 2],
    /// No timer is due before this.
    pub next_due: Time,
    /// The last row that went out and no further, for its memory.
    pub spare: Option<Row>,
    /// By stream: how many events it has spoken for.
    pub made: Vec<u64>,
    count: u64,
}

pub struct Task {
    pub stream: StreamId,
    pub order: Order,
    pub news: News,
    /// How many statements of a cycle it has passed.
    pub generation: u16,
}

pub enum News {
    Event(Row),
    /// All the events of a firing, as the aggregates of their one reader, who takes them out.
    Folded(Cell<Option<Box<Group>>>),
    /// The end of a firing.
    Close,
    /// Of a named window. It is `shared` if the same step changes other slices' rows too.
    Change {
        changes: Arc<Changes>,
        shared: bool,
    },
}

impl Agenda {
    pub fn new(start: Time, streams: usize) -> Self {
        Agenda {
            queue: VecDeque::new(),
            urgent: Vec::new(),
            fresh: Default::default(),
            next_due: start,
            spare: None,
            made: vec![0; streams],
            count: 0,
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.queue.len() + self.urgent.len() + self.fresh[0].len() + self.fresh[1].len()
    }

    #[inline]
    pub fn push(&mut self, task: Task) {
        self.queue.push_back(task);
    }

    pub fn overtake(&mut self, lane: Lane, task: Task) {
        self.fresh[usize::from(matches!(lane, Lane::Insert))].push(task);
    }

    pub fn next(&mut self, before: Option<&Order>) -> Option<Task> {
        for fresh in self.fresh.iter_mut().rev().filter(|fresh| !fresh.is_empty()) {
            self.urgent.extend(fresh.drain(..).rev());
        }
        let is_ready = |next: &mut Task| before.is_none_or(|before| next.order < *before);
        if self.urgent.is_empty() { self.queue.pop_front_if(is_ready) } else { self.urgent.pop_if(is_ready) }
    }

    /// Drops the events that a stopped statement left under way.
    pub fn forget(&mut self, stream: StreamId) {
        self.queue.retain(|task| task.stream != stream);
    }

    #[inline]
    pub fn expect(&mut self, due: Option<Time>) {
        self.next_due = self.next_due.min(due.unwrap_or(Time::MAX));
    }

    /// A number above all that it has given.
    #[inline]
    pub fn number(&mut self) -> u64 {
        self.count += 1;
        self.count
    }
}
