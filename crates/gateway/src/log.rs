use std::collections::{BTreeMap, VecDeque};

use throng_engine::Message;
use throng_model::{Order, Time};

/// The events that a gateway has taken on time, in memory. Those below the watermark are in their final order, and stay
/// for a while after they are sent, so that a new assignment can have them again.
pub struct Log {
    /// No event before this can still be added.
    watermark: Time,
    open: BTreeMap<Order, Message>,
    sealed: VecDeque<Message>,
    /// How many of the sealed ones have been read.
    read: usize,
    unread_bytes: usize,
    read_bytes: usize,
    /// The time of the last event that was forgotten.
    forgotten: Time,
}

impl Log {
    pub fn new(watermark: Time) -> Self {
        Log {
            watermark,
            open: BTreeMap::new(),
            sealed: VecDeque::new(),
            read: 0,
            unread_bytes: 0,
            read_bytes: 0,
            forgotten: Time::MIN,
        }
    }

    pub fn watermark(&self) -> Time {
        self.watermark
    }

    /// How many events are final but not yet read.
    pub fn backlog(&self) -> usize {
        self.sealed.len() - self.read
    }

    pub fn is_full(&self) -> bool {
        self.unread_bytes > MAX_UNREAD_BYTES
    }

    pub fn contains(&self, order: &Order) -> bool {
        match order.at < self.watermark {
            true => self.sealed.binary_search_by(|held| held.order.cmp(order)).is_ok(),
            false => self.open.contains_key(order),
        }
    }

    /// The event must be new, and not below the watermark.
    pub fn add(&mut self, message: Message) {
        self.unread_bytes += message.weight();
        self.open.insert(message.order.clone(), message);
    }

    /// The watermark never moves back, even if the clock does.
    pub fn seal(&mut self, watermark: Time) {
        self.watermark = self.watermark.max(watermark);
        while let Some(first) = self.open.first_entry().filter(|first| first.key().at < self.watermark) {
            self.sealed.push_back(first.remove());
        }
    }

    /// Hands over the next events, up to the end of a millisecond. Returns the time before which all have now been
    /// read.
    pub fn read(&mut self, mut take: impl FnMut(&Message)) -> Time {
        let mut bytes = 0;
        let last = self.sealed.range(self.read..).find(|message| {
            bytes += message.weight();
            bytes > BYTES_PER_READ
        });
        let until = last.map_or(self.watermark, |message| message.order.at + 1);
        while let Some(message) = self.sealed.get(self.read).filter(|message| message.order.at < until) {
            take(message);
            self.read += 1;
            let weight = message.weight();
            self.unread_bytes -= weight;
            self.read_bytes += weight;
        }
        until
    }

    /// Reads again from this time. Says whether all events since then are still here.
    pub fn rewind(&mut self, time: Time) -> bool {
        self.seal(time);
        let all_bytes = self.read_bytes + self.unread_bytes;
        self.read = self.sealed.partition_point(|message| message.order.at < time);
        self.read_bytes = self.sealed.range(..self.read).map(Message::weight).sum();
        self.unread_bytes = all_bytes - self.read_bytes;
        self.forgotten < time
    }

    /// Forgets the events before this time that have been read, and later ones if they take too much room.
    pub fn forget(&mut self, before: Time) {
        let spare = |log: &Log, oldest: Time| log.read > 0 && (oldest < before || log.read_bytes > MAX_READ_BYTES);
        while let Some(oldest) = self.sealed.front().filter(|oldest| spare(self, oldest.order.at)) {
            self.forgotten = oldest.order.at;
            self.read_bytes -= oldest.weight();
            self.read -= 1;
            self.sealed.pop_front();
        }
    }
}

/// Past this, clients must wait: a million reports.
const MAX_UNREAD_BYTES: usize = 256 << 20;

/// What is kept for a new assignment: two million reports.
const MAX_READ_BYTES: usize = 512 << 20;

/// Congestion is noticed between reads.
const BYTES_PER_READ: usize = 1 << 20;
