//! The letters, and for whom each still waits.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};
use throng_model::Time;

use crate::Id;

#[derive(Default, Serialize, Deserialize)]
pub struct Mailboxes {
    /// By number.
    pub letters: BTreeMap<u64, Letter>,
    /// The recipients of all letters together.
    pub waiting: usize,
    bytes: usize,
    /// By node: the numbers that it has not taken.
    #[serde(skip)]
    untaken: HashMap<Id, BTreeSet<u64>>,
    #[serde(skip)]
    by_expiry: BTreeSet<(Time, u64)>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Letter {
    /// As the link carries it.
    pub event: Vec<u8>,
    pub expires: Time,
    /// Those without an outcome, each with whether its mailbox was full.
    pub recipients: BTreeMap<Id, bool>,
    /// An event of a stream has no sender who waits for outcomes.
    pub sender: Option<Sender>,
}

#[derive(Serialize, Deserialize)]
pub struct Sender {
    pub name: Option<String>,
    /// What it has yet to be told: the number of recipients, or why there is none.
    pub addressed: Option<Result<u64, String>>,
}

/// How much of each limit a letter may fill. Events of streams must leave room for messages.
#[derive(Clone, Copy)]
pub enum Share {
    Whole = 1,
    Half = 2,
}

impl Mailboxes {
    /// After they have been read from the store.
    pub fn reindex(&mut self) {
        for (&number, letter) in &self.letters {
            self.by_expiry.insert((letter.expires, number));
            for (id, _) in letter.recipients.iter().filter(|(_, was_full)| !**was_full) {
                self.untaken.entry(id.clone()).or_default().insert(number);
            }
        }
    }

    pub fn has_room(&self, bytes: usize, recipients: usize, share: Share) -> bool {
        self.bytes + bytes <= MAX_BYTES / share as usize && self.waiting + recipients <= MAX_WAITING / share as usize
    }

    /// Even for a letter that only tells its sender of a refusal.
    pub fn is_overrun(&self) -> bool {
        self.letters.len() >= MAX_WAITING || self.bytes >= 2 * MAX_BYTES
    }

    pub fn is_full(&self, id: &str, share: Share) -> bool {
        self.untaken.get(id).is_some_and(|numbers| numbers.len() >= MAX_PER_NODE / share as usize)
    }

    pub fn add(&mut self, number: u64, letter: Letter) {
        for (id, _) in letter.recipients.iter().filter(|(_, was_full)| !**was_full) {
            self.untaken.entry(id.clone()).or_default().insert(number);
        }
        (self.bytes, self.waiting) = (self.bytes + letter.weight(), self.waiting + letter.recipients.len());
        self.by_expiry.insert((letter.expires, number));
        self.letters.insert(number, letter);
    }

    /// In order.
    pub fn untaken_after(&self, id: &str, number: u64) -> impl Iterator<Item = u64> {
        self.untaken.get(id).into_iter().flat_map(move |numbers| numbers.range(number + 1..)).copied()
    }

    /// The letter is not to be sent to this node again. Says whether it still was.
    pub fn withdraw(&mut self, id: &str, number: u64) -> bool {
        let Some(numbers) = self.untaken.get_mut(id) else { return false };
        let was_untaken = numbers.remove(&number);
        if numbers.is_empty() {
            self.untaken.remove(id);
        }
        was_untaken
    }

    /// One that has expired by this time. Each is given once.
    pub fn next_expired(&mut self, at: Time) -> Option<u64> {
        self.by_expiry.first().filter(|(expires, _)| *expires <= at)?;
        self.by_expiry.pop_first().map(|(_, number)| number)
    }

    /// A recipient has its outcome, or with None the sender knows of the recipients.
    pub fn settle(&mut self, number: u64, id: Option<&str>) {
        id.iter().for_each(|id| _ = self.withdraw(id, number));
        let Some(letter) = self.letters.get_mut(&number) else { return };
        match id {
            Some(id) => self.waiting -= usize::from(letter.recipients.remove(id).is_some()),
            None => letter.sender.iter_mut().for_each(|sender| sender.addressed = None),
        }
        if letter.recipients.is_empty() && letter.sender.as_ref().is_none_or(|sender| sender.addressed.is_none()) {
            self.bytes -= letter.weight();
            self.by_expiry.remove(&(letter.expires, number));
            self.letters.remove(&number);
        }
    }
}

impl Letter {
    fn weight(&self) -> usize {
        self.event.len() + self.sender.as_ref().and_then(|sender| sender.name.as_ref()).map_or(0, String::len)
    }
}

/// All mail is written to the store at each checkpoint. This is a million usual messages.
const MAX_BYTES: usize = 128 << 20;

/// Forty messages to each of 100,000 nodes that are away.
const MAX_WAITING: usize = 4_000_000;

/// A message every ten seconds for a day.
pub const MAX_PER_NODE: usize = 10_000;
