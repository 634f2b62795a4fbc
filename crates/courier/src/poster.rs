//! Publishes events through a gateway, each exactly once.

use std::collections::{BTreeMap, HashMap, VecDeque};

use throng_link::EncodedEvent;
use throng_model::{Root, Time};
use throng_slicing::Directory;
use throng_slicing::wire::{MemberId, Note};

/// A gateway logs a post only before its deadline. So once the subscriber that owns this has passed the deadline without
/// seeing the event, it never will, and the post can be made again. `K` says what an event stands for.
pub struct Poster<K> {
    /// Of the events that have not been seen.
    pub bytes: usize,
    pending: BTreeMap<K, EncodedEvent>,
    unsent: VecDeque<K>,
    /// With their deadlines, oldest first.
    under_way: VecDeque<(Time, Root)>,
    roots: HashMap<Root, K>,
    sequence: u64,
}

impl<K: Clone + Ord> Poster<K> {
    /// The first post for a key counts.
    pub fn post(&mut self, key: K, event: EncodedEvent) {
        if !self.pending.contains_key(&key) {
            self.bytes += event.as_bytes().len();
            self.pending.insert(key.clone(), event);
            self.unsent.push_back(key);
        }
    }

    /// Takes the root of an event that has been seen, and says whether that was one of these posts.
    pub fn seen(&mut self, root: Root) -> bool {
        self.roots.remove(&root).map(|key| self.cancel(&key)).is_some()
    }

    /// Another has posted it.
    pub fn cancel(&mut self, key: &K) {
        self.bytes -= self.pending.remove(key).map_or(0, |event| event.as_bytes().len());
    }

    /// The gateway to post through, and the deadline there. The slowest has the deadline that is soonest passed.
    pub fn gateway(directory: &Directory) -> Option<(MemberId, Time)> {
        let gateways = directory.peers.iter().filter(|(_, member)| !member.leaving);
        let open = gateways.filter_map(|(&id, member)| {
            member.point_of_attachment().filter(|state| state.open).map(|state| (id, state))
        });
        open.map(|(id, state)| (id, state.clock.max(state.watermark) + WINDOW)).min_by_key(|(_, deadline)| *deadline)
    }

    /// What to send now. All events before the frontier `given` have been shown to `seen`.
    pub fn notes(&mut self, me: MemberId, deadline: Time, given: Time) -> Vec<Note> {
        while let Some((_, root)) = self.under_way.pop_front_if(|(deadline, _)| *deadline <= given) {
            self.unsent.extend(self.roots.remove(&root));
        }
        let (mut notes, mut bytes) = (Vec::new(), 0);
        while self.roots.len() < MAX_UNDER_WAY
            && bytes < BYTES_PER_PARCEL
            && let Some(key) = self.unsent.pop_front()
        {
            let Some(event) = self.pending.get(&key).map(|event| event.as_bytes().to_vec()) else { continue };
            let root = Root { origin: me, sequence: self.sequence };
            (self.sequence, bytes) = (self.sequence + 1, bytes + event.len());
            self.roots.insert(root, key);
            self.under_way.push_back((deadline, root));
            notes.push(Note::Post { deadline, root, event });
        }
        notes
    }
}

impl<K> Default for Poster<K> {
    fn default() -> Self {
        let (pending, unsent, under_way, roots) = Default::default();
        Poster { bytes: 0, pending, unsent, under_way, roots, sequence: 0 }
    }
}

/// In milliseconds. A gateway's news of its clock is half a second old.
pub(crate) const WINDOW: i64 = 2_000;

/// With the default lateness that is 50,000 a second, which leaves a gateway time for its clients.
const MAX_UNDER_WAY: usize = 100_000;

const BYTES_PER_PARCEL: usize = 64 << 10;

#[cfg(test)]
mod tests {
    use throng_link::Event;

    use super::*;

    #[test]
    fn a_post_is_made_again_only_once_it_cannot_have_been_logged() {
        let mut poster = Poster::default();
        for key in ["seen", "lost", "lost", "cancelled"] {
            poster.post(key, EncodedEvent::new(&Event::new(key, 0, [])).unwrap());
        }
        let first = poster.notes(1, 100, 0);
        let [Note::Post { root, .. }, Note::Post { event: lost, .. }, _] = &first[..] else { panic!("{first:?}") };
        assert!(poster.seen(*root) && !poster.seen(*root));
        poster.cancel(&"cancelled");
        assert_eq!(poster.notes(1, 200, 99), []);
        let again = Note::Post { deadline: 200, root: Root { origin: 1, sequence: 3 }, event: lost.clone() };
        assert_eq!(poster.notes(1, 200, 100), [again]);
    }
}
