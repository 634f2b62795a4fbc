use std::collections::BTreeMap;

use throng_engine::Message;
use throng_model::{Order, Time};

use crate::wire::{Assignment, Origin, Standing};

/// Merges what several senders send, each in order, into the one order.
#[derive(Debug)]
pub struct Inbox {
    feeds: BTreeMap<Origin, Feed>,
    /// The frontier up to which messages have been taken.
    taken: Time,
}

#[derive(Debug)]
struct Feed {
    frontier: Time,
    messages: Vec<Message>,
    standing: Standing,
}

impl Inbox {
    pub fn new(senders: Vec<Origin>, start: Time) -> Self {
        let feed = |sender| (sender, Feed { frontier: start, messages: Vec::new(), standing: Standing::Sending });
        Inbox { feeds: senders.into_iter().map(feed).collect(), taken: start }
    }

    /// All that comes before the input stamped with this time has arrived.
    pub fn frontier(&self) -> Time {
        let frontier = |feed: &Feed| if feed.standing == Standing::Out { Time::MAX } else { feed.frontier };
        self.feeds.values().map(frontier).min().unwrap_or(Time::MIN)
    }

    pub fn frontier_of(&self, sender: Origin) -> Option<Time> {
        self.feeds.get(&sender).map(|feed| feed.frontier)
    }

    /// Of the first message that waits.
    pub fn first_time(&self) -> Time {
        self.feeds.values().filter_map(|feed| Some(feed.messages.first()?.order.at)).fold(Time::MAX, Time::min)
    }

    /// A sender that is far ahead must wait. One that holds the work up never does, or nothing would move.
    pub fn has_room_for(&self, sender: Origin) -> bool {
        self.feeds.get(&sender).is_none_or(|feed| {
            let lead = feed.frontier.saturating_sub(self.taken);
            feed.standing != Standing::Sending || lead <= 0 || lead < MAX_LEAD && feed.messages.len() < MAX_AHEAD
        })
    }

    /// Says whether it still listens to this sender.
    pub fn accept(&mut self, sender: Origin, mut messages: Vec<Message>, frontier: Time) -> bool {
        let Some(feed) = self.feeds.get_mut(&sender).filter(|feed| feed.standing == Standing::Sending) else {
            return false;
        };
        feed.messages.append(&mut messages);
        feed.frontier = feed.frontier.max(frontier);
        true
    }

    /// Takes over the standing of the assignment's sources.
    pub fn align(&mut self, assignment: &Assignment) {
        for (source, place) in assignment.sources.iter().zip(0..) {
            let Some(feed) = self.feeds.get_mut(&Origin::Gateway(place)) else { continue };
            if std::mem::replace(&mut feed.standing, source.standing) != Standing::Out && feed.standing == Standing::Out
            {
                feed.messages.retain(|message| message.order.at < source.until());
            }
        }
    }

    /// The messages before its frontier and before `until`, in order and each once.
    pub fn take(&mut self, until: Time) -> Vec<Message> {
        self.taken = self.taken.max(self.frontier().min(until));
        let (bound, mut ready) = (Order::frontier(self.taken), Vec::new());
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

/// In milliseconds. A checkpoint is cut ahead of the fastest slice, so the slowest must not be far behind.
const MAX_LEAD: i64 = 2_000;
