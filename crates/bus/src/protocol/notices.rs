use std::collections::{BTreeMap, VecDeque};

use bytes::Bytes;

use super::lanes::{Outcome, cost};
use crate::{Address, Lane};

/// What the application has yet to hear. Credit bounds the messages here, and unread states are merged, so a busy
/// application falls behind by a bounded amount for each peer.
#[derive(Default)]
pub(super) struct Notices {
    queue: VecDeque<Notice>,
    /// Where each live peer's unread state is, counted from the first notice ever.
    states: BTreeMap<Address, usize>,
    taken: usize,
    /// How many times each peer's `Gone` is in the queue.
    gone: BTreeMap<Address, usize>,
    drained: bool,
}

/// An event before it is decoded.
#[derive(Debug, PartialEq)]
pub(crate) enum Notice {
    State { from: Address, state: Bytes },
    Gone { from: Address },
    Message { claim: Claim, message: Bytes },
    Drained,
}

/// The credit that one message holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Claim {
    pub from: Address,
    pub lane: Lane,
    /// Credit from an earlier session with the same peer is worth nothing.
    pub session: u64,
    pub cost: usize,
}

impl Notices {
    pub fn push(&mut self, from: Address, session: u64, outcome: Outcome) {
        match outcome {
            Outcome::Nothing => {}
            Outcome::State(state) => match self.states.get(&from) {
                Some(place) => self.queue[place - self.taken] = Notice::State { from, state },
                None => {
                    self.states.insert(from, self.taken + self.queue.len());
                    self.queue.push_back(Notice::State { from, state });
                }
            },
            Outcome::Message(lane, message) => {
                let claim = Claim { from, lane, session, cost: cost(&message) };
                self.queue.push_back(Notice::Message { claim, message });
            }
            Outcome::Drained => self.push_drained(),
        }
    }

    pub fn push_drained(&mut self) {
        if !std::mem::replace(&mut self.drained, true) {
            self.queue.push_back(Notice::Drained);
        }
    }

    pub fn push_gone(&mut self, from: Address) {
        self.states.remove(&from);
        *self.gone.entry(from).or_default() += 1;
        self.queue.push_back(Notice::Gone { from });
    }

    pub fn take(&mut self) -> Option<Notice> {
        let notice = self.queue.pop_front()?;
        match &notice {
            Notice::State { from, .. } if self.states.get(from) == Some(&self.taken) => {
                self.states.remove(from);
            }
            Notice::Gone { from } => {
                if let Some(unread @ 2..) = self.gone.remove(from) {
                    self.gone.insert(*from, unread - 1);
                }
            }
            Notice::Drained => self.drained = false,
            Notice::State { .. } | Notice::Message { .. } => {}
        }
        self.taken += 1;
        Some(notice)
    }

    pub fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    /// Whether the application has yet to learn that this peer went.
    pub fn gone_is_unread(&self, peer: Address) -> bool {
        self.gone.contains_key(&peer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unread_states_are_merged_but_not_across_a_departure() {
        let from = Address(1);
        let mut notices = Notices::default();
        let announce = |notices: &mut Notices, state: &'static str| notices.push(from, 1, Outcome::State(state.into()));
        announce(&mut notices, "a");
        announce(&mut notices, "b");
        notices.push_gone(from);
        announce(&mut notices, "c");
        assert_eq!(notices.take(), Some(Notice::State { from, state: "b".into() }));
        announce(&mut notices, "d");
        assert!(notices.gone_is_unread(from));
        assert_eq!(notices.take(), Some(Notice::Gone { from }));
        assert!(!notices.gone_is_unread(from));
        assert_eq!(notices.take(), Some(Notice::State { from, state: "d".into() }));
        assert_eq!(notices.take(), None);
    }
}
