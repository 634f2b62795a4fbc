//! Decides to whom a participant introduces itself. It has no sockets and no clock.
//!
//! A process calls on the listed hosts, and on each inbox that it knows of and does not hear. Beacons name the inboxes
//! that their senders hear, so whoever meets one member meets all, and needs the list no more.

use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::ops::Range;
use std::time::Duration;

use rand::seq::SliceRandom;

use super::introduction::{IDS, PROBED_IDS};
use crate::limits::HEARTBEAT;
use crate::peers::is_unicast;
use crate::protocol::Uptime;
use crate::wire::Inbox;

pub(super) struct Contacts {
    interface: Ipv4Addr,
    /// A secure participant answers no announcement by itself, so even on one host each must be called back.
    secure: bool,
    /// The listed hosts, each with the time at which its high ids are next tried.
    hosts: HashMap<Ipv4Addr, Uptime>,
    inboxes: HashMap<Inbox, Contact>,
    call_hosts_at: Uptime,
    /// `None` until the participant has tried its own host's high ids.
    sweep_home_at: Option<Uptime>,
}

/// The participant ids of one host that are due an introduction.
pub(super) type Call = (Ipv4Addr, Range<u16>);

#[derive(Default)]
struct Contact {
    heard_until: Uptime,
    call_at: Uptime,
    forget_at: Uptime,
    /// The first and the latest time of a run of hearsay in which it has not been heard.
    hearsay: Option<(Uptime, Uptime)>,
}

impl Contacts {
    pub fn new(interface: Ipv4Addr, secure: bool) -> Self {
        let (hosts, inboxes) = Default::default();
        Self { interface, secure, hosts, inboxes, call_hosts_at: Uptime::ZERO, sweep_home_at: None }
    }

    pub fn list(&mut self, hosts: Vec<Ipv4Addr>) {
        let others = hosts.into_iter().filter(|&host| host != self.interface && !host.is_loopback());
        self.hosts = others.map(|host| (host, self.hosts.get(&host).copied().unwrap_or_default())).collect();
        self.call_hosts_at = Uptime::ZERO;
    }

    /// A beacon came from this inbox's owner.
    pub fn heard(&mut self, inbox: Inbox, now: Uptime) {
        if let Some(contact) = self.contact(inbox) {
            *contact =
                Contact { heard_until: now + SILENCE, call_at: now + SILENCE, forget_at: now + MEMORY, hearsay: None };
        }
    }

    /// A beacon or an introduction named this inbox. Says, now and then, that only others have heard it for too long.
    pub fn heard_of(&mut self, inbox: Inbox, now: Uptime) -> bool {
        let Some(contact) = self.contact(inbox) else { return false };
        contact.forget_at = contact.forget_at.max(now + HEARSAY_MEMORY);
        let since =
            contact.hearsay.filter(|&(_, latest)| now < latest + HEARSAY_MEMORY).map_or(now, |(since, _)| since);
        let overdue = since + MEETING_PATIENCE <= now;
        contact.hearsay = Some((if overdue { now } else { since }, now));
        overdue
    }

    pub fn left(&mut self, inbox: Inbox) {
        self.inboxes.remove(&inbox);
    }

    /// Nobody knows a new participant.
    pub fn start_afresh(&mut self) {
        for contact in self.inboxes.values_mut() {
            *contact = Contact { forget_at: contact.forget_at, ..Contact::default() };
        }
        (self.call_hosts_at, self.sweep_home_at) = (Uptime::ZERO, None);
    }

    /// What a beacon says. Only first-hand news is passed on, so news of a dead process dies out.
    pub fn neighbours(&self, now: Uptime) -> Vec<Inbox> {
        at_most(MAX_NEIGHBOURS, self.audible(now))
    }

    /// The introductions that are due. Ask again within a heartbeat.
    pub fn calls(&mut self, own: Inbox, now: Uptime) -> Vec<Call> {
        let mut calls = Vec::new();
        // rustdds calls on this host's low ids. The high ones would wait for their turn to announce, or never meet.
        if self.sweep_home_at.is_none_or(|at| at <= now && own.participant >= PROBED_IDS) {
            self.sweep_home_at = Some(now + SWEEP_PAUSE);
            let first = if self.secure && own.participant >= PROBED_IDS { 0 } else { PROBED_IDS };
            calls.push((self.interface, first..IDS));
        }
        if self.call_hosts_at <= now {
            self.call_hosts_at = now + CALL_PAUSE;
            let unmet = |host: &Ipv4Addr| !self.audible(now).any(|inbox| inbox.host == host.octets());
            for host in at_most(HOSTS_AT_ONCE, self.hosts.keys().copied().filter(unmet)) {
                let sweep_at = self.hosts.entry(host).or_default();
                let sweep = *sweep_at <= now;
                if sweep {
                    *sweep_at = now + SWEEP_PAUSE;
                }
                calls.push((host, 0..if sweep { IDS } else { PROBED_IDS }));
            }
        }
        self.inboxes.retain(|&inbox, contact| inbox != own && now < contact.forget_at);
        for (inbox, contact) in self.inboxes.iter_mut().filter(|(_, contact)| contact.call_at <= now) {
            contact.call_at = now + CALL_PAUSE;
            calls.push((inbox.host.into(), inbox.participant..inbox.participant + 1));
        }
        calls
    }

    fn audible(&self, now: Uptime) -> impl Iterator<Item = Inbox> {
        self.inboxes.iter().filter(move |(_, contact)| now < contact.heard_until).map(|(&inbox, _)| inbox)
    }

    /// `None` for an inbox that must not be called. On loopback nothing may leave the host.
    fn contact(&mut self, inbox: Inbox) -> Option<&mut Contact> {
        let host = Ipv4Addr::from(inbox.host);
        let in_reach = if self.interface.is_loopback() {
            self.secure && host == self.interface
        } else {
            !host.is_loopback() && is_unicast(host)
        };
        if !in_reach || inbox.participant >= IDS {
            return None;
        }
        if self.inboxes.len() >= MAX_CONTACTS && !self.inboxes.contains_key(&inbox) {
            let (&stalest, _) = self.inboxes.iter().min_by_key(|(_, contact)| contact.heard_until)?;
            self.inboxes.remove(&stalest);
        }
        Some(self.inboxes.entry(inbox).or_default())
    }
}

/// A random choice, so that each gets its turn.
fn at_most<T>(count: usize, all: impl Iterator<Item = T>) -> Vec<T> {
    let mut all: Vec<_> = all.collect();
    all.shuffle(&mut rand::rng());
    all.truncate(count);
    all
}

/// Just under a heartbeat, so that a call is due each time that an idle process wakes for its beacon.
const CALL_PAUSE: Duration = HEARTBEAT.saturating_sub(Duration::from_millis(50));

/// High ids are many and seldom used. This is as often as rustdds repeats its own announcement.
const SWEEP_PAUSE: Duration = Duration::from_secs(10);

/// One lost beacon is no reason to call.
const SILENCE: Duration = HEARTBEAT.saturating_mul(3);

/// How long a process that fell silent is called. After a longer partition, only the list or multicast mends it.
const MEMORY: Duration = Duration::from_secs(3600);

/// Enough calls that one gets through.
const HEARSAY_MEMORY: Duration = Duration::from_secs(5);

/// Twice as long as rustdds repeats a message of its handshake.
const MEETING_PATIENCE: Duration = Duration::from_secs(20);

/// Bounds the burst when a name stands for many hosts. One answer is enough.
const HOSTS_AT_ONCE: usize = 16;

/// Keeps a beacon within one packet.
const MAX_NEIGHBOURS: usize = 128;

/// Far more than a deployment's members. It bounds the calls on dead processes where addresses keep changing.
const MAX_CONTACTS: usize = 512;

#[cfg(test)]
mod tests {
    use super::*;

    const OWN: Inbox = Inbox { host: [10, 0, 0, 1], participant: 0 };
    const OTHER: Inbox = Inbox { host: [10, 0, 0, 2], participant: 3 };

    fn settled(interface: [u8; 4]) -> Contacts {
        let mut contacts = Contacts::new(interface.into(), false);
        assert_eq!(contacts.calls(OWN, Uptime::ZERO), [(interface.into(), PROBED_IDS..IDS)]);
        contacts
    }

    #[test]
    fn a_listed_host_is_called_until_it_is_heard() {
        let (mut contacts, host) = (settled(OWN.host), Ipv4Addr::from(OTHER.host));
        contacts.list(vec![OWN.host.into(), host]);
        assert_eq!(contacts.calls(OWN, Uptime::ZERO), [(host, 0..IDS)]);
        assert_eq!(contacts.calls(OWN, HEARTBEAT), [(host, 0..PROBED_IDS)]);
        contacts.heard(OTHER, HEARTBEAT);
        assert_eq!(contacts.calls(OWN, 2 * HEARTBEAT), []);
    }

    #[test]
    fn a_silent_peer_is_called_for_long_and_not_passed_on() {
        let mut contacts = settled(OWN.host);
        contacts.heard(OTHER, Uptime::ZERO);
        assert_eq!((contacts.neighbours(HEARTBEAT), contacts.neighbours(SILENCE)), (vec![OTHER], vec![]));
        assert_eq!(contacts.calls(OWN, MEMORY / 2), [(OTHER.host.into(), 3..4)]);
        assert_eq!(contacts.calls(OWN, MEMORY), []);
    }

    #[test]
    fn a_process_that_only_others_hear_is_reported() {
        let mut contacts = settled(OWN.host);
        let reports = (0..60).chain(100..115).filter(|&second| {
            if second == 30 {
                contacts.heard(OTHER, Uptime::from_secs(second));
            }
            contacts.heard_of(OTHER, Uptime::from_secs(second))
        });
        assert_eq!(reports.collect::<Vec<_>>(), [20, 50]);
    }

    #[test]
    fn hearsay_is_checked_bounded_and_ignored_on_loopback() {
        let mut contacts = settled(OWN.host);
        let hosts = [[127, 0, 0, 1], [0; 4], [255; 4], [239, 255, 0, 1]].map(|host| Inbox { host, ..OTHER });
        for inbox in hosts.into_iter().chain([OWN, Inbox { participant: u16::MAX, ..OTHER }]) {
            contacts.heard_of(inbox, Uptime::ZERO);
        }
        assert_eq!(contacts.calls(OWN, Uptime::ZERO), []);

        contacts.heard(OTHER, Uptime::ZERO);
        for [high, low] in (0..2 * MAX_CONTACTS as u16).map(u16::to_be_bytes) {
            contacts.heard_of(Inbox { host: [10, 1, high, low], participant: 0 }, Uptime::ZERO);
        }
        assert_eq!(contacts.calls(OWN, Uptime::ZERO).len(), MAX_CONTACTS - 1);
        assert_eq!(contacts.neighbours(Uptime::ZERO), [OTHER]);

        for secure in [false, true] {
            let mut contacts = Contacts { secure, ..settled([127, 0, 0, 1]) };
            contacts.heard_of(OTHER, Uptime::ZERO);
            assert_eq!(contacts.calls(OWN, Uptime::ZERO), []);
        }
    }
}
