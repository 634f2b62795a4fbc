use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Condvar, Mutex, Weak};

use throng_model::{Order, Time};
use throng_slicing::{Layout, Seen};
use throng_store::history::{Event, Selection, Shapes};

use crate::lock;

/// Pushes a subscriber's input events to any number of [`Follower`](crate::Follower)s, and waits for none of them.
#[derive(Clone)]
pub struct Broadcast(Arc<Mutex<State>>);

struct State {
    max_weight: usize,
    layout: Option<Arc<Layout>>,
    given: Option<Time>,
    shapes: Shapes,
    inboxes: Vec<Weak<Inbox>>,
    is_closed: bool,
}

pub(crate) struct Inbox {
    selection: Selection,
    pub queue: Mutex<Queue>,
    pub news: Condvar,
}

/// It holds all that was selected during its span. What came before that is to be had from the store.
#[derive(Default)]
pub(crate) struct Queue {
    pub span: Option<Range<Time>>,
    /// Each with the frontier that it ends at, and its weight.
    pub batches: VecDeque<(Vec<Event>, Time, usize)>,
    pub weight: usize,
    pub is_closed: bool,
    /// Whether it has dropped events for another reason than that it could not tell whom they are about.
    pub has_lagged: bool,
}

impl Broadcast {
    /// A follower that has more than `max_weight` bytes waiting goes over to the store.
    pub fn new(max_weight: usize) -> Self {
        let (shapes, inboxes) = (Shapes::default(), Vec::new());
        Broadcast(Arc::new(Mutex::new(State {
            max_weight,
            layout: None,
            given: None,
            shapes,
            inboxes,
            is_closed: false,
        })))
    }

    /// Takes what one `poll` of a `Watch` gave, and its `given` after that. It must watch all that its followers select.
    pub fn hear(&self, seen: &[Seen], given: Option<Time>) {
        let state = &mut *lock(&self.0);
        state.inboxes.retain(|inbox| inbox.strong_count() > 0);
        let (mut events, mut from) = (Vec::new(), state.given);
        for seen in seen {
            match (seen, &state.layout) {
                (Seen::Rules(_, layout), _) => state.layout = Some(layout.clone()),
                (Seen::Begun | Seen::Gap(..) | Seen::CutOff, _) | (Seen::Events(_), None) => from = None,
                (Seen::Events(messages), Some(layout)) if !state.inboxes.is_empty() => {
                    let input = messages.iter().filter(|it| it.order == Order::input(it.order.at, it.order.root));
                    events.extend(input.filter(|it| Some(it.order.at) >= state.given).filter_map(|it| {
                        let schema = &layout.plan.program.streams[it.stream].schema;
                        Some(state.shapes.event((it.order.at, it.order.root), schema, it.row.as_ref()?))
                    }));
                }
                (Seen::Events(_) | Seen::Flaw(_), _) => {}
            }
        }
        if let Some(given) = given.filter(|&given| Some(given) > state.given) {
            state.push(from, given, &events);
        }
    }

    /// Followers end once they have all that came before.
    pub fn close(&self) {
        let mut state = lock(&self.0);
        state.is_closed = true;
        for inbox in state.inboxes.iter().filter_map(Weak::upgrade) {
            lock(&inbox.queue).is_closed = true;
            inbox.news.notify_all();
        }
    }

    pub(crate) fn inbox(&self, selection: Selection) -> Arc<Inbox> {
        let mut state = lock(&self.0);
        let queue =
            Queue { span: state.given.map(|given| given..given), is_closed: state.is_closed, ..Queue::default() };
        let inbox = Arc::new(Inbox { selection, queue: Mutex::new(queue), news: Condvar::new() });
        state.inboxes.push(Arc::downgrade(&inbox));
        inbox
    }

    #[cfg(test)]
    pub(crate) fn push(&self, from: Option<Time>, until: Time, events: &[Event]) {
        lock(&self.0).push(from, until, events);
    }
}

impl State {
    /// The events are all that there are between the two frontiers. Without the first, some may be missing.
    fn push(&mut self, from: Option<Time>, until: Time, events: &[Event]) {
        self.given = Some(until);
        for inbox in self.inboxes.iter().filter_map(Weak::upgrade) {
            let mut typed = events.iter().filter(|it| inbox.selection.kinds.iter().any(|kind| kind == it.kind()));
            let own: Vec<_> = typed.clone().filter(|it| inbox.selection.covers(it)).cloned().collect();
            // An event with no id is about its sender, whom only the store knows.
            let is_unsure = inbox.selection.id.is_some() && typed.any(|it| it.subject().is_none());
            let (weight, queue) = (own.iter().map(Event::weight).sum::<usize>(), &mut *lock(&inbox.queue));
            match &mut queue.span {
                Some(span) if Some(span.end) == from && queue.weight + weight <= self.max_weight && !is_unsure => {
                    (span.end, queue.weight) = (until, queue.weight + weight);
                    queue.batches.extend((!own.is_empty()).then_some((own, until, weight)));
                }
                _ => *queue = Queue { span: Some(until..until), has_lagged: !is_unsure, ..Queue::default() },
            }
            inbox.news.notify_all();
        }
    }
}
