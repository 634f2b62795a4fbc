//! All that a gateway does for its clients besides logging their events.

use std::sync::Arc;

use throng_link::{Access, Delivery, Dismissal, EncodedEvent, Ending, Field, Interests, Peer, Receipt, Value};
use throng_model::report::{REPORT_TYPE, check_fix};
use throng_model::{Root, Time};
use throng_moving::{Fix, Place};
use throng_slicing::wire::{GatewayState, Member, MemberId, Note};

use crate::attachment::Manager;
use crate::queries::Queries;
use crate::relay::Relay;
use crate::roll::{Client, Roll};
use crate::{Gateway, Journal};

pub struct Edge {
    pub roll: Roll,
    pub relay: Relay,
    pub queries: Queries,
    /// Connections that it has ended for their token.
    pub unauthorized: u64,
    manager: Manager,
    access: Arc<Access>,
    /// In a second.
    move_rate: u32,
    /// The moves that it may ask for now.
    allowance: f64,
    /// The connection after the last that it has looked at.
    cursor: u64,
    last_round: Time,
    /// Since when it has been in a hurry to leave, and how many clients it had then.
    hurry: Option<(Time, usize)>,
    /// Of the events that it has published.
    sequence: u64,
}

impl Edge {
    pub fn new(access: Arc<Access>, move_rate: u32) -> Self {
        let (roll, relay, queries, manager) = Default::default();
        Edge {
            roll,
            relay,
            queries,
            unauthorized: 0,
            manager,
            access,
            move_rate,
            allowance: 0.0,
            cursor: 0,
            last_round: 0,
            hurry: None,
            sequence: 0,
        }
    }

    pub fn connect(&mut self, peer: Peer) {
        let connection = peer.caller.connection;
        tracing::debug!(id = ?peer.caller.hello.id, from = %peer.address(), connection, "a client has connected");
        self.roll.connect(peer);
        self.roll.clients.get_mut(&connection).into_iter().for_each(|client| tell(client, &self.manager, None));
    }

    pub fn disconnect(&mut self, connection: u64, ending: Ending) {
        self.queries.disconnect(connection);
        if self.roll.disconnect(connection, ending).is_some_and(|client| client.listens) {
            self.relay.tell(Note::Detach { connection });
        }
    }

    pub fn listen(&mut self, connection: u64, mut interests: Interests) {
        let Some(client) = self.roll.clients.get_mut(&connection) else { return };
        let grant = client.peer.caller.grant.as_ref();
        interests.groups.retain(|group| grant.is_none_or(|grant| grant.may_join(group)));
        interests.streams.retain(|name| grant.is_none_or(|grant| grant.may_subscribe(name)));
        if !std::mem::replace(&mut client.listens, true) {
            self.relay.tell(Note::Attach { connection, id: client.peer.caller.hello.id.clone() });
        }
        self.roll.listen(connection, interests);
    }

    pub fn take_receipts(&mut self, connection: u64, receipts: &[Receipt]) {
        let Some(client) = self.roll.clients.get(&connection) else { return };
        for &Receipt { number, .. } in receipts.iter().filter(|receipt| receipt.taken) {
            self.relay.tell(Note::Receipt { id: client.peer.caller.hello.id.clone(), number });
        }
    }

    /// Notes where a client says that it is itself.
    pub fn locate(&mut self, Delivery { caller, events, .. }: &Delivery) {
        let fix = events.iter().flatten().rev().filter(|it| it.kind() == REPORT_TYPE.as_bytes()).find_map(|report| {
            let field = |wanted: &str| report.fields().find(|(name, _)| *name == wanted.as_bytes()).map(|(_, it)| it);
            if matches!(field("id"), Some(Field::Text(id)) if id != caller.hello.id) {
                return None;
            }
            let (lat, lon) = (Value::from(field("lat")?).as_f64()?, Value::from(field("lon")?).as_f64()?);
            check_fix(lat, lon).is_ok().then(|| Fix { at: report.time(), place: Place { lat, lon } })
        });
        if let Some((fix, client)) = fix.zip(self.roll.clients.get_mut(&caller.connection)) {
            client.fix = Some(fix);
            self.queries.locate(caller.connection, fix);
        }
    }

    pub fn take_notes<D, J: Journal>(
        &mut self,
        gateway: &mut Gateway<D, J>,
        from: MemberId,
        notes: Option<Vec<Note>>,
        now: Time,
    ) {
        let Some(notes) = notes else {
            self.queries.lose(from);
            return self.relay.lose(from);
        };
        for note in notes {
            match note {
                Note::Post { deadline, root, event } => {
                    gateway.publish(EncodedEvent::decode(&event).map(|event| (root, event)), deadline, now);
                }
                Note::Reply { hold, reply } => self.queries.take(hold, reply),
                letter => self.relay.deliver(from, letter, &self.roll),
            }
        }
    }

    /// Logs who has come and gone. Says whether it did, and so waits for `Roll::written`.
    pub fn publish<D, J: Journal>(&mut self, gateway: &mut Gateway<D, J>, offered: &[String], now: Time) -> bool {
        self.roll.align(gateway.counts_since());
        let events =
            if gateway.is_open() { self.roll.notices(&gateway.directory.me().name, offered) } else { Vec::new() };
        let (origin, first) = (gateway.directory.id, self.sequence);
        self.sequence += events.len() as u64;
        gateway.publish((first..).map(|sequence| Root { origin, sequence }).zip(events), Time::MAX, now);
        self.sequence > first
    }

    /// Looks at some of the clients, several times a second. Says whether new ones should be turned away.
    pub fn tend<D, J: Journal>(&mut self, gateway: &mut Gateway<D, J>, now: Time) -> bool {
        let (directory, connections) = (&gateway.directory, self.roll.clients.len());
        let stays = |member: &&Member| !member.leaving && member.epoch != 0;
        let others = directory
            .peers
            .iter()
            .filter_map(|(&id, member)| Some((id, Some(member).filter(stays)?.point_of_attachment()?)));
        let (is_leaving, has_heir) = (directory.me().leaving, others.clone().any(|(_, state)| state.open));
        let own = GatewayState { connections: connections as u64, open: true, ..gateway.state.clone() };
        self.manager.observe(directory.id, others.chain((!is_leaving).then_some((directory.id, &own))), now);
        self.hurry = self.hurry.or(directory.is_hurried().then_some((now, connections)));
        let rate = f64::from(self.move_rate).max(self.hurry.map_or(0.0, |(_, count)| count as f64 / HURRY_SECONDS));
        let passed = (now - std::mem::replace(&mut self.last_round, now)).clamp(0, LONGEST_ROUND);
        self.allowance = self.allowance.min(1.0) + rate * passed as f64 / 1e3;
        let is_draining = is_leaving && has_heir;
        gateway.state.moved += self.visit(is_draining, now);
        let has_time = self.hurry.is_none_or(|(since, _)| now - since < LONGEST_HURRY);
        let has_programs = gateway.state.bridge.as_ref().is_some_and(|own| own.writers > 0 || !own.streams.is_empty());
        gateway.has_clients = has_heir && has_time && (!self.roll.is_empty() || has_programs) && gateway.is_sending();
        is_draining
    }

    /// Says how many it has asked to move.
    fn visit(&mut self, is_draining: bool, now: Time) -> u64 {
        let (mut moved, mut lists) = (0, 0);
        let start = std::mem::take(&mut self.cursor);
        for (visited, (&connection, client)) in self.roll.clients.range_mut(start..).enumerate() {
            if visited >= VISITS_PER_ROUND || lists >= LISTS_PER_ROUND {
                self.cursor = connection;
                break;
            }
            if let Some(Err(denial)) = client.peer.caller.grant.as_ref().map(|grant| self.access.check(grant)) {
                self.unauthorized += 1;
                client.peer.dismiss(Dismissal::Unauthorized(denial));
                continue;
            }
            let pause = if is_draining { TIME_TO_MOVE } else { ASK_AGAIN };
            let is_due = self.allowance >= 1.0 && client.asked.is_none_or(|asked| now - asked >= pause);
            let may_ask = is_due && client.peer.follows && (client.asked.is_none() || !is_draining);
            let target = may_ask.then(|| self.manager.relocate(client.position(), is_draining, now)).flatten();
            if target.is_some() || is_due && is_draining {
                (self.allowance, client.asked, moved) = (self.allowance - 1.0, Some(now), moved + 1);
            }
            if target.is_none() && is_due && is_draining {
                client.peer.dismiss(Dismissal::ShuttingDown);
            } else if target.is_some() || client.listed != self.manager.version && !is_draining {
                lists += usize::from(target.is_none());
                tell(client, &self.manager, target);
            }
        }
        moved
    }
}

fn tell(client: &mut Client, manager: &Manager, target: Option<MemberId>) {
    client.listed = manager.version;
    if let Some(list) =
        manager.list(&client.peer.caller.hello.id, client.position(), target).filter(|_| client.peer.follows)
    {
        client.peer.tell_gateways(&list, target.is_some());
    }
}

/// With 20 rounds a second, a gateway looks at 100,000 clients in little more than a second, and tells them of a new
/// gateway in half a minute.
const VISITS_PER_ROUND: usize = 4_096;
const LISTS_PER_ROUND: usize = 128;

/// All in milliseconds. Time for which the gateway stood still earns no burst of moves.
const LONGEST_ROUND: i64 = 200;

/// A client that has not left a draining gateway by then cannot reach the other, and is sent away.
const TIME_TO_MOVE: i64 = 5_000;

/// For a client that stayed.
const ASK_AGAIN: i64 = 60_000;

/// After SIGTERM it asks all within two seconds and waits one more, which leaves time to hand its log over.
const HURRY_SECONDS: f64 = 2.0;
const LONGEST_HURRY: i64 = 3_000;
