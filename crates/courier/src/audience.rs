//! Who is connected, who listens to what, and where they are.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};
use throng_model::{Geometry, Time};

use crate::{Id, Terms};

#[derive(Default, Serialize, Deserialize)]
pub struct Audience {
    pub connections: BTreeMap<i64, Connection>,
    listeners: HashMap<Id, Listener>,
    /// By group: those whom rules have put there.
    enrolled: Index,
    /// Longitude and latitude. They are kept only while anybody listens.
    positions: HashMap<Id, (Time, [f64; 2])>,
    /// By group, and by stream: those who asked for it.
    #[serde(skip)]
    joined: Index,
    #[serde(skip)]
    subscribed: Index,
}

#[derive(Serialize, Deserialize)]
pub struct Connection {
    pub id: Id,
    pub gateway: String,
    pub since: Time,
}

#[derive(Serialize, Deserialize)]
pub struct Listener {
    pub connection: i64,
    /// When that began to listen, or when it ended.
    pub seen: Time,
    pub groups: Vec<String>,
    pub streams: Vec<String>,
}

#[derive(Default, Serialize, Deserialize)]
struct Index {
    by_name: HashMap<String, BTreeSet<Id>>,
    entries: usize,
}

/// Whom a letter is for.
pub enum Address<'a> {
    Node(&'a str),
    Group(&'a str),
    Area(&'a Geometry),
    All,
    /// Its subscribers, or just this one of them.
    Stream(&'a str, Option<&'a str>),
}

impl Audience {
    /// After it has been read from the store.
    pub fn reindex(&mut self) {
        for (id, listener) in &self.listeners {
            listener.groups.iter().for_each(|group| self.joined.add(group, id));
            listener.streams.iter().for_each(|stream| self.subscribed.add(stream, id));
        }
    }

    pub fn listeners(&self) -> usize {
        self.listeners.len()
    }

    /// Says whether there was room, as do the next two.
    pub fn listen(&mut self, id: &str, listener: Listener) -> bool {
        let id = self.forget(id).unwrap_or_else(|| id.into());
        if self.listeners.len() >= MAX_NODES || self.joined.entries + self.subscribed.entries >= MAX_MEMBERSHIPS {
            return false;
        }
        listener.groups.iter().for_each(|group| self.joined.add(group, &id));
        listener.streams.iter().for_each(|stream| self.subscribed.add(stream, &id));
        self.listeners.insert(id, listener);
        true
    }

    pub fn enrol(&mut self, group: &str, id: &str) -> bool {
        (self.enrolled.entries < MAX_MEMBERSHIPS).then(|| self.enrolled.add(group, &id.into())).is_some()
    }

    pub fn locate(&mut self, id: &str, at: Time, position: [f64; 2]) -> bool {
        let has_room = self.positions.len() < MAX_NODES;
        match self.positions.get_mut(id) {
            Some(known) => *known = (at, position),
            None if self.listeners.is_empty() => {}
            None if has_room => drop(self.positions.insert(id.into(), (at, position))),
            None => return false,
        }
        true
    }

    pub fn expel(&mut self, group: &str, id: &str) {
        self.enrolled.remove(group, id);
    }

    pub fn disconnect(&mut self, connection: i64, at: Time) {
        let listener = self.connections.remove(&connection).and_then(|ended| self.listeners.get_mut(&ended.id));
        listener
            .filter(|listener| listener.connection == connection)
            .into_iter()
            .for_each(|listener| listener.seen = at);
    }

    /// Only a node that is named need not have listened.
    pub fn resolve(&self, address: Address, terms: &Terms, at: Time) -> BTreeSet<Id> {
        let listens = |id: &&Id| self.listeners.get(*id).is_some_and(|listener| self.is_known(listener, terms, at));
        let is_in = |id: &Id, area: &Geometry| {
            self.positions.get(id).is_some_and(|&(since, place)| at - since <= terms.position_age && area.holds(place))
        };
        let candidates: Box<dyn Iterator<Item = &Id>> = match address {
            Address::Node(id) => return [id.into()].into(),
            Address::Group(name) => {
                Box::new([&self.joined, &self.enrolled].into_iter().flat_map(|index| index.by_name.get(name)).flatten())
            }
            Address::Area(area) => Box::new(self.listeners.keys().filter(move |id| is_in(id, area))),
            Address::All => Box::new(self.listeners.keys()),
            Address::Stream(name, None) => Box::new(self.subscribed.by_name.get(name).into_iter().flatten()),
            Address::Stream(name, Some(id)) => {
                Box::new(self.subscribed.by_name.get(name).and_then(|all| all.get(id)).into_iter())
            }
        };
        candidates.filter(listens).cloned().collect()
    }

    /// Frees what `resolve` no longer counts.
    pub fn sweep(&mut self, terms: &Terms, at: Time) {
        self.positions.retain(|_, (since, _)| at - *since <= terms.position_age);
        let gone = self.listeners.iter().filter(|(_, listener)| !self.is_known(listener, terms, at));
        Vec::from_iter(gone.map(|(id, _)| id.clone())).iter().for_each(|id| drop(self.forget(id)));
    }

    fn is_known(&self, listener: &Listener, terms: &Terms, at: Time) -> bool {
        at - listener.seen < terms.forget || self.connections.contains_key(&listener.connection)
    }

    fn forget(&mut self, id: &str) -> Option<Id> {
        let (id, Listener { groups, streams, .. }) = self.listeners.remove_entry(id)?;
        groups.iter().for_each(|group| self.joined.remove(group, &id));
        streams.iter().for_each(|stream| self.subscribed.remove(stream, &id));
        Some(id)
    }
}

impl Index {
    fn add(&mut self, name: &str, id: &Id) {
        self.entries += usize::from(self.by_name.entry(name.to_owned()).or_default().insert(id.clone()));
    }

    fn remove(&mut self, name: &str, id: &str) {
        let Some(members) = self.by_name.get_mut(name) else { return };
        self.entries -= usize::from(members.remove(id));
        if members.is_empty() {
            self.by_name.remove(name);
        }
    }
}

/// Of listeners, and of positions: twenty full gateways.
const MAX_NODES: usize = 2_000_000;

/// Of nodes in groups and streams, by their own wish and by rules each.
const MAX_MEMBERSHIPS: usize = 5_000_000;
