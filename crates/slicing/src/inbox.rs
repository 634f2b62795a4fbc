use std::collections::BTreeMap;

use throng_engine::Message;
use throng_model::{Order, Time};

use crate::wire::Origin;

/// Merges what several senders send, each in order, into the one order.
#[derive(Debug)]
pub struct Inbox {
    feeds: BTreeMap<Origin, Feed>,
}

#[derive(Debug)]
struct Feed {
    frontier: Time,
    messages: Vec<Message>,
}

impl Inbox {
    pub fn new(senders: Vec<Origin>, start: Time) -> Self {
        Inbox {
            feeds: senders.into_iter().map(|sender| (sender, Feed { frontier: start, messages: Vec::new() })).collect(),
        }
    }

    /// All that comes before the input stamped with this time has arrived.
    pub fn frontier(&self) -> Time {
        self.feeds.values().map(|feed| feed.frontier).min().unwrap_or(Time::MIN)
    }

    /// A sender that is far ahead of another must wait. One that holds the others up never does, or nothing would move.
    pub fn has_room_for(&self, sender: Origin) -> bool {
        self.feeds.get(&sender).is_none_or(|feed| feed.messages.len() < MAX_AHEAD || feed.frontier == self.frontier())
    }

    pub fn accept(&mut self, sender: Origin, mut messages: Vec<Message>, frontier: Time) {
        if let Some(feed) = self.feeds.get_mut(&sender) {
            feed.messages.append(&mut messages);
            feed.frontier = feed.frontier.max(frontier);
        }
    }

    /// The messages before the frontier, in order and each once.
    pub fn take(&mut self) -> Vec<Message> {
        let bound = Order::frontier(self.frontier());
        let mut ready = Vec::new();
        for Feed { messages, .. } in self.feeds.values_mut() {
            ready.extend(messages.drain(..messages.partition_point(|message| message.order < bound)));
        }
        ready.sort_by(|a, b| a.order.cmp(&b.order));
        ready.dedup_by(|a, b| a.order == b.order);
        ready
    }
}

/// Messages of one sender that wait for the others: about a second of a busy gateway.
const MAX_AHEAD: usize = 200_000;
