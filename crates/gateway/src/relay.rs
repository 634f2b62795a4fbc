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
    /// The latest, for a courier whose predecessor died with them. Their letters may have expired since.
    receipts: VecDeque<Note>,
}

impl Relay {
    /// Without a courier it is left out, as the next one is told all that still matters.
    pub fn tell(&mut self, note: Note) {
        if let Note::Receipt { .. } = note {
            self.receipts.drain(..(self.receipts.len() + 1).saturating_sub(MAX_RECEIPTS));
            self.receipts.push_back(note.clone());
        }
        self.notes.extend(self.courier.map(|_| note));
    }

    pub fn lose(&mut self, member: MemberId) {
        if self.courier == Some(member) {
            (self.courier, self.notes) = Default::default();
        }
    }

    /// Follows the youngest courier.
    pub fn align(&mut self, directory: &Directory, roll: &Roll) {
        let couriers = directory.peers.iter().filter(|(_, member)| member.courier().is_some());
        let courier = couriers.max_by_key(|(_, member)| member.started).map(|(&id, _)| id);
        if courier != self.courier || self.notes.len() > MAX_NOTES {
            (self.courier, self.notes) = (courier, courier.map(|_| self.receipts.clone()).unwrap_or_default());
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

/// Two for each client that it may have. An older one is given again by the client, unless its letter has expired.
const MAX_RECEIPTS: usize = 200_000;
