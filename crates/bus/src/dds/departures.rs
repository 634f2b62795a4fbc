//! When a participant has seen so many others go that it is worth replacing.
//!
//! rustdds keeps about 20 KB of each participant that it has ever met, and each run of `throng status` is one.

use std::collections::HashSet;

use super::participant::Prefix;

pub(super) struct Departures {
    present: HashSet<Prefix>,
    gone: usize,
    tolerated: usize,
}

impl Departures {
    pub fn new(secure: bool) -> Self {
        let tolerated = if secure { MAX_SECURE_DEPARTURES } else { MAX_DEPARTURES };
        Departures { present: HashSet::new(), gone: 0, tolerated }
    }

    pub fn found(&mut self, participant: Prefix) {
        self.present.insert(participant);
    }

    pub fn lost(&mut self, participant: Prefix) {
        self.present.remove(&participant);
        self.gone += 1;
    }

    /// The others replace theirs at about the same time. However many they are, that must not set off the next round.
    pub fn are_too_many(&self) -> bool {
        self.gone >= self.tolerated + 2 * self.present.len()
    }
}

/// They take 4 MB, and to free that pauses traffic for a few hundred milliseconds.
const MAX_DEPARTURES: usize = 200;

/// Under DDS Security it also costs a handshake with each peer.
const MAX_SECURE_DEPARTURES: usize = 1_000;

#[cfg(test)]
mod tests {
    use super::*;

    fn numbered(number: usize) -> Prefix {
        std::array::from_fn(|byte| (number as u128).to_le_bytes()[byte])
    }

    #[test]
    fn visitors_add_up_to_a_replacement() {
        for (secure, expected) in [(false, 200), (true, 1_000)] {
            let mut departures = Departures::new(secure);
            let visit = |&number: &usize| {
                departures.found(numbered(number));
                departures.lost(numbered(number));
                departures.are_too_many()
            };
            assert_eq!((1..2_000).find(visit), Some(expected));
        }
    }

    #[test]
    fn a_round_of_replacements_in_a_large_domain_sets_off_no_other() {
        let (mut departures, peers) = (Departures::new(false), 3_000);
        (0..peers).for_each(|peer| departures.found(numbered(peer)));
        for peer in 0..peers {
            departures.lost(numbered(peer));
            assert!(!departures.are_too_many());
            departures.found(numbered(peers + peer));
        }
    }
}
