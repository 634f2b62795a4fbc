use std::collections::BTreeMap;

use bytes::Bytes;

use super::lanes::Lanes;
use super::notices::{Claim, Notice, Notices};
use super::repair::MIN_WINDOW;
use super::session::Session;
use super::{Uptime, next_beat};
use crate::limits::{INBOX_SAMPLES, MAX_FLIGHT};
use crate::wire::Sample;
use crate::{Address, Counters, Error, Lane};

/// One process's side of all its conversations.
pub(crate) struct Exchange {
    address: Address,
    state: Bytes,
    sample_bytes: usize,
    sessions: BTreeMap<Address, Session>,
    last_session: u64,
    /// The lanes from this process to itself.
    own: Lanes,
    notices: Notices,
    now: Uptime,
    wants_poll: bool,
    pub counters: Counters,
}

/// What the application does.
impl Exchange {
    pub fn new(address: Address, state: Bytes, sample_bytes: usize) -> Self {
        Self {
            sample_bytes,
            address,
            state,
            sessions: BTreeMap::new(),
            last_session: 0,
            own: Lanes::default(),
            notices: Notices::default(),
            now: Uptime::ZERO,
            wants_poll: false,
            counters: Counters::default(),
        }
    }

    pub fn announce(&mut self, state: Bytes) {
        if state != self.state {
            self.sessions.values_mut().for_each(|session| session.lanes.announce(state.clone()));
            self.state = state;
            self.wants_poll = true;
        }
    }

    pub fn send(&mut self, to: Address, lane: Lane, message: Bytes) -> Result<(), Error> {
        let accepted = if to == self.address {
            let accepted = self.own.push(lane, message);
            self.deliver_own();
            accepted
        } else if self.notices.gone_is_unread(to) {
            // The application is still talking in the session that has ended. In a new one this would follow a hole.
            self.counters.dropped += 1;
            true
        } else {
            self.wants_poll = true;
            let now = self.now;
            self.session(to).send(lane, message, now)
        };
        if accepted { Ok(()) } else { Err(Error::LaneFull { to, lane }) }
    }

    pub fn release(&mut self, claim: Claim) {
        if claim.from == self.address {
            self.own.release(claim.lane, claim.cost);
            self.deliver_own();
        } else if let Some(session) = self.sessions.get_mut(&claim.from)
            && session.number == claim.session
        {
            self.wants_poll |= session.release(claim.lane, claim.cost);
        }
    }

    pub fn backlog(&self, to: Address, lane: Lane) -> usize {
        if to == self.address {
            return self.own.backlog(lane);
        }
        self.sessions.get(&to).map_or(0, |session| session.lanes.backlog(lane))
    }

    pub fn has_notices(&self) -> bool {
        !self.notices.is_empty()
    }

    pub fn take_notice(&mut self) -> Option<Notice> {
        self.notices.take()
    }

    fn deliver_own(&mut self) {
        while let frames = self.own.fill(usize::MAX, true)
            && !frames.is_empty()
        {
            for outcome in frames.into_iter().filter_map(|frame| self.own.accept(frame).ok()) {
                self.notices.push(self.address, 0, outcome);
            }
        }
    }
}

/// What the network and the clock do.
impl Exchange {
    /// Sets the time for the calls that follow.
    pub fn advance(&mut self, now: Uptime) {
        self.now = now;
    }

    /// A beacon shows that a peer exists. It does not keep a session alive: only samples prove that the two can talk.
    pub fn discover(&mut self, peer: Address) {
        self.session(peer);
    }

    /// The way to a peer has just opened, so what was sent before is probably lost.
    pub fn reached(&mut self, peer: Address) {
        if let Some(session) = self.sessions.get_mut(&peer) {
            session.hurry();
        }
    }

    pub fn receive(&mut self, sample: Sample) {
        // An inbox is inherited, and with it some samples for its last owner.
        if sample.to != self.address || sample.from == self.address {
            return;
        }
        self.counters.samples_received += 1;
        self.counters.bytes_received += sample.payload.size() as u64;
        let peer = sample.from;
        if self.session(peer).is_superseded_by(&sample) {
            self.end(peer);
            self.session(peer);
        }
        if let Some(session) = self.sessions.get_mut(&peer)
            && session.receive(sample, self.now, &mut self.notices).is_err()
        {
            self.counters.undecodable += 1;
            self.end(peer);
        }
    }

    /// Ends the session with a peer, and forgets it.
    pub fn end(&mut self, peer: Address) {
        let Some(session) = self.sessions.remove(&peer) else { return };
        self.counters.dropped += session.unconfirmed_messages() as u64;
        if session.visible {
            self.notices.push_gone(peer);
        }
        if session.lanes.any_congested() {
            self.notices.push_drained();
        }
    }

    /// Appends the samples that are due, and returns when to poll again.
    pub fn poll(&mut self, out: &mut Vec<Sample>) -> Uptime {
        let now = self.now;
        while let Some((&peer, _)) = self.sessions.iter().find(|(_, session)| session.has_expired(now)) {
            self.end(peer);
        }
        self.wants_poll = false;
        // Each peer has as many peers as we do, so together we stay within its inbox.
        let flight = (INBOX_SAMPLES / 2 / self.sessions.len().max(1)).clamp(MIN_WINDOW, MAX_FLIGHT);
        let deadlines = self
            .sessions
            .values_mut()
            .map(|session| session.poll(now, flight, self.sample_bytes, &mut self.counters, out));
        deadlines.fold(next_beat(now), Ord::min)
    }

    /// Whether the application has done something that cannot wait for the deadline of the last poll.
    pub fn wants_poll(&self) -> bool {
        self.wants_poll
    }

    pub fn knows(&self, peer: Address) -> bool {
        self.sessions.contains_key(&peer)
    }

    /// Whether every message for a peer has reached it.
    pub fn is_flushed(&self) -> bool {
        self.sessions.values().all(|session| session.unconfirmed_messages() == 0)
    }

    fn session(&mut self, peer: Address) -> &mut Session {
        self.sessions.entry(peer).or_insert_with(|| {
            self.last_session += 1;
            Session::new(self.address, peer, self.last_session, self.state.clone(), self.now)
        })
    }
}
