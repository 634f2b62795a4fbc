//! A gateway's side of the downlink: it tells the courier who listens, and hands its letters on.

use std::collections::VecDeque;

use throng_link::{EncodedEvent, Letter};
use throng_slicing::Directory;
use throng_slicing::wire::{MemberId, Note};

use crate::roll::Roll;

#[derive(Default)]
pub struct Relay {
    /// The one that knows, or is being told, who listens here.
    pub courier: Option<MemberId>,
    notes: VecDeque<Note>,
}

impl Relay {
    /// Without a courier it is dropped: the next one sends again what has no receipt, and is answered again.
    pub fn tell(&mut self, note: Note) {
        self.notes.extend(self.courier.map(|_| note));
    }

    pub fn lose(&mut self, member: MemberId) {
        if self.courier == Some(member) {
            *self = Relay::default();
        }
    }

    /// Follows the youngest courier.
    pub fn align(&mut self, directory: &Directory, roll: &Roll) {
        let couriers = directory.peers.iter().filter(|(_, member)| member.courier().is_some());
        let courier = couriers.max_by_key(|(_, member)| member.started).map(|(&id, _)| id);
        if courier != self.courier || self.notes.len() > MAX_NOTES {
            *self = Relay { courier, notes: VecDeque::new() };
            for (&connection, client) in roll.clients.iter().filter(|(_, client)| client.listens) {
                self.tell(Note::Attach { connection, id: client.peer.caller.hello.id.clone() });
            }
        }
    }

    pub fn next_notes(&mut self) -> Vec<Note> {
        self.notes.drain(..self.notes.len().min(NOTES_PER_PARCEL)).collect()
    }

    pub fn deliver(&self, from: MemberId, note: Note, roll: &Roll) {
        if let Note::Letter { number, expires, event, connections } = note
            && self.courier == Some(from)
            && let Ok(event) = EncodedEvent::from_bytes(&event)
        {
            for client in connections.iter().filter_map(|connection| roll.clients.get(connection)) {
                client.peer.deliver(Letter { number, expires, event: event.clone() });
            }
        }
    }
}

const NOTES_PER_PARCEL: usize = 1_024;

/// For a courier that takes none. Past it the gateway begins afresh, as with a new one.
const MAX_NOTES: usize = 2_000_000;
