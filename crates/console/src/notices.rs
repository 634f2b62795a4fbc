//! What Throng's own events tell of connections, groups and the console's messages.

use std::collections::{BTreeSet, VecDeque};

use foldhash::HashMap;
use serde::Serialize;
use throng_courier::{Fields, first_number};
use throng_model::{Time, system};
use utoipa::ToSchema;

use crate::positions::MAX_NODES;

#[derive(Default)]
pub struct Notices {
    pub nodes: HashMap<String, Presence>,
    /// By name, each with the least number that it can have.
    messages: HashMap<String, (u64, Outcome)>,
    by_age: VecDeque<String>,
    /// Notices that it had no room for.
    pub dropped: u64,
}

#[derive(Default)]
pub struct Presence {
    /// Each with its gateway, newest last. None until a notice tells.
    pub connections: Option<Vec<(i64, String)>>,
    asked_for: Vec<String>,
    put_in: BTreeSet<String>,
}

/// What has become of a message so far.
#[derive(Clone, Default, Serialize, ToSchema)]
pub struct Outcome {
    name: String,
    /// Null until the courier has addressed it, one lateness after it was sent.
    recipients: Option<i64>,
    delivered: u64,
    expired: u64,
    /// Why it goes to nobody.
    refusal: Option<String>,
}

impl Notices {
    pub fn take(&mut self, event: Fields) {
        match event.0.name.as_str() {
            system::ADDRESSED | system::DELIVERED | system::EXPIRED => self.take_outcome(event),
            system::CONNECTED | system::DISCONNECTED | system::LISTENING | system::JOINED | system::LEFT => {
                let Some(id) = event.text("id") else { return };
                let has_room = self.nodes.len() < MAX_NODES || self.nodes.contains_key(id);
                self.dropped += u64::from(!has_room || !self.nodes.entry(id.to_owned()).or_default().take(event));
            }
            _ => {}
        }
    }

    /// A message of this name is about to be sent. It takes the place of an earlier one.
    pub fn expect(&mut self, name: &str, at: Time) {
        let outcome = Outcome { name: name.to_owned(), ..Outcome::default() };
        if self.messages.insert(name.to_owned(), (first_number(at), outcome)).is_none() {
            self.by_age.push_back(name.to_owned());
        }
        for old in self.by_age.drain(..self.by_age.len().saturating_sub(MAX_MESSAGES)) {
            self.messages.remove(&old);
        }
    }

    pub fn outcome(&self, name: &str) -> Option<&Outcome> {
        self.messages.get(name).map(|(_, outcome)| outcome)
    }

    /// Forgets the nodes that are neither connected nor on the map.
    pub fn retain(&mut self, is_on_map: impl Fn(&str) -> bool) {
        self.nodes.retain(|id, node| node.connections.as_ref().is_some_and(|open| !open.is_empty()) || is_on_map(id));
    }

    fn take_outcome(&mut self, event: Fields) {
        let message = event.text("name").and_then(|name| self.messages.get_mut(name));
        let Some((_, outcome)) = message.filter(|(least, _)| event.int("number") >= Some(*least as i64)) else {
            return;
        };
        match event.0.name.as_str() {
            system::ADDRESSED => {
                outcome.recipients = Some(event.int("recipients").unwrap_or(0));
                outcome.refusal = event.text("refusal").map(str::to_owned);
            }
            system::DELIVERED => outcome.delivered += 1,
            _ => outcome.expired += 1,
        }
    }
}

impl Presence {
    pub fn groups(&self) -> BTreeSet<String> {
        self.asked_for.iter().chain(&self.put_in).cloned().collect()
    }

    /// Says whether it had room.
    fn take(&mut self, event: Fields) -> bool {
        let (connection, text) = (event.int("connection").unwrap_or(0), |name| event.text(name).unwrap_or_default());
        match event.0.name.as_str() {
            system::CONNECTED => self.connections.get_or_insert_default().push((connection, text("gateway").into())),
            system::DISCONNECTED => self.connections.get_or_insert_default().retain(|(open, _)| *open != connection),
            system::LISTENING => self.asked_for = event.texts("groups"),
            system::JOINED if self.put_in.len() >= MAX_GROUPS => return self.put_in.contains(text("group_name")),
            system::JOINED => _ = self.put_in.insert(text("group_name").into()),
            _ => _ = self.put_in.remove(text("group_name")),
        }
        true
    }
}

/// Whose outcomes it keeps. A program that sends more follows `MNDelivered` and `MNExpired`.
const MAX_MESSAGES: usize = 10_000;

/// That rules have put one node in. More could not be shown.
const MAX_GROUPS: usize = 256;
