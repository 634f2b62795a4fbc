use std::collections::{HashMap, HashSet};
use std::net::Ipv4Addr;
use std::task::Waker;
use std::time::Duration;

use super::contacts::Contacts;
use super::departures::Departures;
use super::participant::{Change, Participant, Prefix, Reading, prefix};
use super::watchdog;
use crate::limits::{HEARTBEAT, REOPEN_PAUSE};
use crate::peers::Peers;
use crate::protocol::{Uptime, next_beat};
use crate::wire::{Beacon, Received, Sample, VERSION};
use crate::{Address, Error, Options};

/// Finds peers by their beacons, and carries samples to them.
///
/// It replaces its participant when rustdds can no longer be trusted with it. To the layers above that is only a short
/// spell of lost samples.
pub(crate) struct Transport {
    options: Options,
    address: Address,
    participant: Option<Participant>,
    check_at: Uptime,
    reopen_at: Uptime,
    /// Each peer's latest beacon, without its neighbours.
    routes: HashMap<Address, Beacon>,
    beacon_at: Uptime,
    beacon_pause: Duration,
    peers: Peers,
    contacts: Contacts,
    /// The participants whose lease ran out. rustdds will not match their readers and writers again.
    expired: HashSet<Prefix>,
    /// Those that have come back, each with the time at which we stop waiting for it to replace itself.
    returned: HashMap<Prefix, Uptime>,
    departures: Departures,
    warned_of_version: bool,
}

/// What the transport has for the protocol.
pub(crate) enum Input {
    Sample(Sample),
    Present(Address),
    Reached(Address),
    Left(Address),
    Undecodable,
    WrongVersion,
}

impl Transport {
    pub fn open(options: &Options, address: Address) -> Result<Self, Error> {
        let participant = Participant::open(options)?;
        let peers = Peers::watch(options)?;
        Ok(Self {
            options: options.clone(),
            address,
            participant: Some(participant),
            check_at: Uptime::ZERO,
            reopen_at: Uptime::ZERO,
            routes: HashMap::new(),
            beacon_at: Uptime::ZERO,
            beacon_pause: HEARTBEAT,
            peers,
            contacts: Contacts::new(options.interface, options.security.is_some()),
            expired: HashSet::new(),
            returned: HashMap::new(),
            departures: Departures::new(options.security.is_some()),
            warned_of_version: false,
        })
    }

    /// Takes all that has arrived, and has `waker` woken when there is more.
    pub fn read(&mut self, now: Uptime, waker: &Waker) -> Vec<Input> {
        self.maintain(now);
        if let Some(hosts) = self.peers.changed(waker) {
            self.contacts.list(hosts);
        }
        let mut inputs = Vec::new();
        let Some(participant) = &mut self.participant else { return inputs };
        // Beacons are read first and applied last, so that a goodbye does not overtake the samples before it.
        let beacons = participant.read_beacons(waker);
        let samples = participant.read_samples(waker);
        for change in participant.read_changes(waker) {
            self.apply(change, now, &mut inputs);
        }
        for reading in samples {
            let sample = self.body(reading, &mut inputs);
            inputs.extend(sample.map(Input::Sample));
        }
        for reading in beacons {
            if let Some(beacon) = self.body(reading, &mut inputs) {
                self.learn(beacon, now, &mut inputs);
            }
        }
        inputs
    }

    /// Writes the samples, and a beacon if one is due. Returns when to read and write again.
    pub fn write(&mut self, now: Uptime, samples: Vec<Sample>) -> Uptime {
        let Some(participant) = &mut self.participant else { return self.reopen_at };
        for sample in samples {
            if let Some(route) = self.routes.get(&sample.to) {
                participant.write_sample(route, sample);
            }
        }
        for call in self.contacts.calls(participant.inbox, now) {
            participant.introduce(call);
        }
        if self.beacon_at <= now {
            participant.write_beacon(self.address, self.contacts.neighbours(now));
            self.beacon_at = if self.beacon_pause < HEARTBEAT { now + self.beacon_pause } else { next_beat(now) };
            self.beacon_pause = (self.beacon_pause * 2).min(HEARTBEAT);
        }
        self.beacon_at.min(self.check_at)
    }

    pub fn retain_peers(&mut self, known: impl Fn(Address) -> bool) {
        self.routes.retain(|&peer, _| known(peer));
    }

    /// The next read opens a new one.
    pub fn discard_participant(&mut self, reason: &str) {
        tracing::info!("rejoining DDS domain {}: {reason}", self.options.domain);
        self.participant = None;
        self.expired.clear();
        self.returned.clear();
        self.departures = Departures::new(self.options.security.is_some());
    }

    /// Says goodbye. A peer that misses it notices the silence.
    pub fn leave(self) {
        if let Some(participant) = &self.participant {
            participant.write_goodbye(self.address);
        }
    }

    fn maintain(&mut self, now: Uptime) {
        if self.returned.values().any(|&at| at <= now) {
            self.discard_participant("a participant came back after its lease had run out");
        }
        if self.routes.is_empty() && !self.expired.is_empty() {
            // It costs nothing now, and if this is the process that was cut off, it spares all others theirs later.
            self.discard_participant("a lease ran out while no peer was in reach");
        }
        if self.departures.are_too_many() {
            self.discard_participant("to free what rustdds keeps of departed participants");
        }
        if self.check_at <= now {
            self.check_at = next_beat(now);
            if self.participant.as_mut().is_some_and(|participant| !participant.is_running()) {
                self.discard_participant("a signal has stopped rustdds's threads");
            }
        }
        if self.participant.is_none() && self.reopen_at <= now {
            self.participant = Participant::open(&self.options)
                .inspect_err(|error| tracing::error!("cannot rejoin the deployment: {error}"))
                .ok();
            self.reopen_at = now + REOPEN_PAUSE;
            self.contacts.start_afresh();
        }
    }

    fn apply(&mut self, change: Change, now: Uptime, inputs: &mut Vec<Input>) {
        match change {
            Change::BeaconMatched => (self.beacon_at, self.beacon_pause) = (now, FIRST_BEACON_PAUSE),
            Change::InboxMatched(participant) => {
                let routes = self.routes.values().filter(|route| prefix(route.reader) == participant);
                inputs.extend(routes.map(|route| Input::Reached(route.from)));
            }
            Change::Found { participant, caller } => {
                self.departures.found(participant);
                if self.expired.contains(&participant) {
                    self.returned.insert(participant, now + RETURN_PATIENCE);
                }
                if let Some(inbox) = caller {
                    self.contacts.heard_of(inbox, now);
                }
            }
            Change::Lost { participant, lease_expired } => {
                self.returned.remove(&participant);
                self.departures.lost(participant);
                if lease_expired {
                    self.expired.insert(participant);
                }
            }
        }
    }

    fn learn(&mut self, mut beacon: Beacon, now: Uptime, inputs: &mut Vec<Input>) {
        let peer = beacon.from;
        // rustdds listens on all interfaces, whichever it was told to use.
        let off_host = self.options.interface.is_loopback() && !Ipv4Addr::from(beacon.inbox.host).is_loopback();
        if peer == self.address || off_host {
            return;
        }
        if beacon.leaving {
            self.contacts.left(beacon.inbox);
            return inputs.push(Input::Left(peer));
        }
        self.contacts.heard(beacon.inbox, now);
        for inbox in std::mem::take(&mut beacon.neighbours) {
            let is_own = self.participant.as_ref().is_some_and(|participant| participant.inbox == inbox);
            if !is_own && self.contacts.heard_of(inbox, now) && self.options.security.is_some() {
                tracing::warn!(
                    "others hear participant {} on {}, but this process does not: if the network between the two is \
                     sound, rustdds has given up their DDS Security handshake, and one of them must be restarted",
                    inbox.participant,
                    Ipv4Addr::from(inbox.host)
                );
            }
        }
        if let Some(Err(error)) = self.participant.as_mut().map(|participant| participant.connect(beacon.inbox)) {
            tracing::warn!("cannot make a DDS writer for peer {peer}: {error}");
            watchdog::abandon(self.participant.take());
            return self.discard_participant("the participant is stuck");
        }
        self.returned.remove(&prefix(beacon.reader));
        inputs.push(Input::Present(peer));
        if self.routes.insert(peer, beacon.clone()) != Some(beacon) {
            inputs.push(Input::Reached(peer));
        }
    }

    fn body<T>(&mut self, reading: Reading<T>, inputs: &mut Vec<Input>) -> Option<T> {
        match reading {
            Some(Received::Body(body)) => return Some(body),
            Some(Received::OtherVersion(version)) => {
                if !std::mem::replace(&mut self.warned_of_version, true) {
                    tracing::warn!("ignoring a process that speaks version {version} of the bus, not {VERSION}");
                }
                inputs.push(Input::WrongVersion);
            }
            None => inputs.push(Input::Undecodable),
        }
        None
    }
}

/// After a match, the other end may need a few more milliseconds for its half. The pause doubles from here.
const FIRST_BEACON_PAUSE: Duration = Duration::from_millis(10);

/// A process that wakes from a long suspension replaces its participant within this time, and then we need not.
const RETURN_PATIENCE: Duration = Duration::from_secs(2);
