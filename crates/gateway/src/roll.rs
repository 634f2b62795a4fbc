//! The clients that are connected, and the events that tell rules of them.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use throng_link::{Dismissal, Ending, Event, Interests, Peer, Value};
use throng_model::{Time, system};
use throng_moving::Fix;

#[derive(Default)]
pub struct Roll {
    /// By connection.
    pub clients: BTreeMap<u64, Client>,
    /// Connections that found the queue of notices full.
    pub unpublished: u64,
    /// Oldest first.
    by_id: HashMap<String, Vec<u64>>,
    waiting: VecDeque<Notice>,
    writing: Vec<Notice>,
    /// The connections whose beginning is in the log, and whose end is not.
    published: HashSet<u64>,
    counts_since: Option<Time>,
}

pub struct Client {
    pub peer: Peer,
    pub listens: bool,
    /// Of its last report.
    pub fix: Option<Fix>,
    /// When it was last asked to move.
    pub asked: Option<Time>,
    /// The version of the list of gateways that it has.
    pub listed: u64,
}

struct Notice {
    connection: u64,
    id: String,
    news: News,
}

enum News {
    Connected,
    Listening(Interests),
    Disconnected(Ending),
}

impl Roll {
    pub fn connect(&mut self, peer: Peer) {
        let (connection, hello) = (peer.caller.connection, &peer.caller.hello);
        let own = self.by_id.entry(hello.id.clone()).or_default();
        for (later, old) in own.iter().rev().filter_map(|old| self.clients.get(old)).enumerate() {
            if old.peer.caller.hello == *hello || later + 1 >= MAX_PER_ID {
                old.peer.dismiss(Dismissal::Reconnect("a newer connection has this id"));
            }
        }
        own.push(connection);
        match self.waiting.len() < MAX_WAITING {
            true => self.waiting.push_back(Notice { connection, id: hello.id.clone(), news: News::Connected }),
            false => {
                self.unpublished += 1;
                peer.dismiss(Dismissal::Reconnect("the gateway is not ready"));
            }
        }
        self.clients.insert(connection, Client { peer, listens: false, fix: None, asked: None, listed: 0 });
    }

    /// The client is answered once this is on disk.
    pub fn listen(&mut self, connection: u64, granted: Interests) {
        let Some(Client { peer, .. }) = self.clients.get(&connection) else { return };
        let notice = Notice { connection, id: peer.caller.hello.id.clone(), news: News::Listening(granted) };
        match self.waiting.len() < MAX_WAITING {
            true => self.waiting.push_back(notice),
            false => peer.dismiss(Dismissal::Reconnect("the gateway is not ready")),
        }
    }

    pub fn disconnect(&mut self, connection: u64, ending: Ending) -> Option<Client> {
        let client = self.clients.remove(&connection)?;
        let (id, mut own) = self.by_id.remove_entry(&client.peer.caller.hello.id)?;
        own.retain(|&other| other != connection);
        self.by_id.extend((!own.is_empty()).then(|| (id.clone(), own)));
        // Each connection that began in the queue or the log must be able to end, and none other finds it this full.
        if self.waiting.len() < 2 * MAX_WAITING || self.published.contains(&connection) {
            self.waiting.push_back(Notice { connection, id, news: News::Disconnected(ending) });
        }
        Some(client)
    }

    /// When time has moved on without this gateway, the courier has published the end of all its connections.
    pub fn align(&mut self, counts_since: Option<Time>) {
        if counts_since.is_some() && std::mem::replace(&mut self.counts_since, counts_since) != counts_since {
            for client in self.published.drain().filter_map(|connection| self.clients.get(&connection)) {
                client.peer.dismiss(Dismissal::Reconnect("the gateway was cut off"));
            }
        }
    }

    /// The next events to log, unless some are being written. `written` must follow. `offered` are the streams that
    /// may be subscribed to at all.
    pub fn notices(&mut self, gateway: &str, offered: &[String]) -> Vec<Event> {
        if !self.writing.is_empty() {
            return Vec::new();
        }
        for mut notice in self.waiting.drain(..self.waiting.len().min(NOTICES_PER_COMMIT)) {
            if let News::Listening(interests) = &mut notice.news {
                interests.streams.retain(|name| offered.contains(name));
            }
            self.published.extend(matches!(notice.news, News::Connected).then_some(notice.connection));
            self.writing.extend(self.published.contains(&notice.connection).then_some(notice));
        }
        self.writing.iter().map(|notice| notice.event(gateway)).collect()
    }

    pub fn written(&mut self, is_on_disk: bool) {
        if !is_on_disk {
            return self.writing.drain(..).rev().for_each(|notice| self.waiting.push_front(notice));
        }
        for Notice { connection, news, .. } in self.writing.drain(..) {
            match (news, self.clients.get(&connection)) {
                (News::Listening(granted), Some(client)) => client.peer.grant(&granted),
                (News::Disconnected(_), _) => drop(self.published.remove(&connection)),
                _ => {}
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.clients.is_empty() && self.waiting.is_empty()
    }
}

impl Client {
    /// Longitude and latitude.
    pub fn position(&self) -> Option<[f64; 2]> {
        self.fix.map(|fix| [fix.place.lon, fix.place.lat])
    }
}

impl Notice {
    fn event(&self, gateway: &str) -> Event {
        let (text, at_gateway) = (|text: &str| Value::Text(text.into()), ("gateway", Value::Text(gateway.into())));
        let list = |names: &[String]| Value::List(names.iter().map(|name| text(name)).collect());
        let (kind, own) = match &self.news {
            News::Connected => (system::CONNECTED, vec![at_gateway]),
            News::Listening(Interests { groups, streams }) => {
                (system::LISTENING, vec![("groups", list(groups)), ("streams", list(streams))])
            }
            News::Disconnected(ending) => {
                let reason = match ending {
                    Ending::Closed => "closed",
                    Ending::Lost => "lost",
                    Ending::Malformed => "malformed",
                    Ending::Dismissed => "dismissed",
                };
                (system::DISCONNECTED, vec![at_gateway, ("reason", text(reason))])
            }
        };
        let common = [("id", text(&self.id)), ("connection", Value::Int(self.connection as i64))];
        Event::new(kind, 0, common.into_iter().chain(own))
    }
}

/// A device that restarts leaves a silent connection behind each time. One token must not hold more.
const MAX_PER_ID: usize = 8;

/// While the gateway cannot log: a few for each client that it may have.
const MAX_WAITING: usize = 400_000;

/// More than can connect while one commit is written.
const NOTICES_PER_COMMIT: usize = 1_024;
