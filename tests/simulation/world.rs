//! A deployment, its clients, and a clock that jumps.

use std::collections::{BTreeMap, VecDeque};

use rand::{RngExt, SeedableRng};
use throng_balancer::{Balancer, Periods};
use throng_gateway::{Gateway, Limits};
use throng_link::{Caller, EncodedEvent, Event, Hello, Value, Verdict};
use throng_model::{Root, Time};
use throng_node::Node;
use throng_slicing::wire::{Assignment, Folder, GatewayState, Member, MemberId, Request, Role};
use throng_slicing::{Directory, Watch};

use crate::Dice;
use crate::network::Network;
use crate::process::{Core, Process, Surroundings};
use crate::rules::Rules;
use crate::storage::{Disk, Store};

pub struct World<'a> {
    pub rules: &'a Rules,
    pub around: Surroundings,
    pub processes: BTreeMap<MemberId, Process>,
    pub periods: Periods,
    pub limits: Limits,
    /// By gateway: its disk, and how far its clock is ahead.
    pub hosts: Vec<(Disk, i64)>,
    /// Those that start again, and when.
    pub returning: Vec<(Time, Seat)>,
    pub seats: BTreeMap<MemberId, Seat>,
    pub clients: Vec<Client>,
    /// How likely each client is to report in one step.
    pub eagerness: f64,
    /// A field of every report.
    pub trip: String,
    /// Every verdict that a client was given.
    pub verdicts: Vec<(Root, Verdict)>,
    last_id: MemberId,
}

/// A role, and which of that role.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Seat {
    Gateway(usize),
    Node(usize),
    Balancer(usize),
    Watcher(&'static [&'static str]),
    Operator(Request),
}

#[derive(Default)]
pub struct Client {
    unacknowledged: VecDeque<Event>,
    /// Of the first of them.
    sequence: u64,
    /// Of its last try: the number, and when to give it up.
    tried: (u64, Time),
}

pub const STEP: i64 = 50;

impl<'a> World<'a> {
    pub fn new(rules: &'a Rules, seed: u64) -> Self {
        let mut dice = Dice::seed_from_u64(seed);
        let network =
            Network::new(dice.random_range(0..60), [0.0, 0.05][dice.random_range(0..2)], dice.random_range(8..200));
        let checkpoint_every = dice.random_range(1_000..6_000);
        let periods = Periods { checkpoint_every, patience: 6_000, warm_up: 60_000, rotate_every: 8_000 };
        let (now, store) = (1_700_000_000_000 + dice.random_range(0..1_000), Store::default());
        World {
            rules,
            around: Surroundings { now, dice, network, store, acknowledged: Vec::new(), table: 0 },
            processes: BTreeMap::new(),
            periods,
            limits: Limits { lateness: 2_000, max_ahead: 60_000, max_backlog: 1 << 20, max_log: u64::MAX },
            hosts: Vec::new(),
            returning: Vec::new(),
            seats: BTreeMap::new(),
            clients: (0..12).map(|_| Client::default()).collect(),
            eagerness: 0.04,
            trip: String::new(),
            verdicts: Vec::new(),
            last_id: 0,
        }
    }

    pub fn start(&mut self, seat: Seat) -> MemberId {
        self.last_id += 1;
        let (id, now) = (self.last_id, self.around.now);
        let directory = |name: String, skew: i64| Directory::new(id, Member::new(name, 0, now + skew));
        let process = match seat {
            Seat::Gateway(host) => {
                self.hosts.resize_with(self.hosts.len().max(host + 1), Default::default);
                let ((disk, skew), state) =
                    (self.hosts[host].clone(), GatewayState { log: host as u64 + 1, ..Default::default() });
                let gateway =
                    Gateway::new(directory(format!("gateway-{host}"), skew), state, self.limits, disk.open()).unwrap();
                Process::new(Core::Gateway { gateway: Box::new(gateway), disk, writing: None, reads: None }, skew)
            }
            Seat::Node(number) => {
                let (node, cost) = (
                    Box::new(Node::new(directory(format!("node-{number}"), 0))),
                    self.around.dice.random_range(10..400),
                );
                Process::new(Core::Node { node, errands: VecDeque::new(), processor: 0.into(), cost }, 0)
            }
            Seat::Balancer(number) => {
                let mut balancer = Box::new(Balancer::new(directory(format!("balancer-{number}"), 0), self.periods));
                balancer.edited(Ok(Folder { place: number as u64, rules: 1 }));
                Process::new(Core::Balancer { balancer, writing: None }, 0)
            }
            Seat::Watcher(names) => {
                let watch =
                    Watch::new(directory("watch".into(), 0), names.iter().map(|&name| name.into()).collect(), None);
                Process::new(Core::Watcher { watch: Box::new(watch), seen: Vec::new() }, 0)
            }
            Seat::Operator(request) => {
                Process::new(Core::Operator(Box::new(directory("operator".into(), 0)), request), 0)
            }
        };
        self.around.network.join(id, now);
        self.processes.insert(id, process);
        self.seats.insert(id, seat);
        id
    }

    /// A write that was under way may have reached the disk or the store, though nobody heard of it.
    pub fn kill(&mut self, id: MemberId, back_after: Option<i64>) {
        let (now, completes) = (self.around.now, self.around.dice.random_bool(0.5));
        match self.processes.remove(&id).map(|process| process.core) {
            Some(Core::Gateway { disk, writing: Some((_, commit)), .. }) if completes => drop(disk.write(commit, now)),
            Some(Core::Balancer { writing: Some((_, after, next)), .. }) if completes => {
                drop(self.around.store.succeed(after, &next, now));
            }
            _ => {}
        }
        self.around.network.leave(id, false);
        self.returning.extend(self.seats.remove(&id).zip(back_after).map(|(seat, after)| (now + after, seat)));
    }

    pub fn plan(&self) -> Option<Assignment> {
        self.around.store.latest().assignment
    }

    pub fn describe(&mut self) -> String {
        let mut lines = vec![format!("{:?}", self.plan())];
        for (id, process) in &mut self.processes {
            let mut member = process.announcement(self.around.now);
            if let Role::Balancer(state) = &mut member.role {
                state.assignment = None;
            }
            lines.push(format!("{id}: {member:?}"));
        }
        lines.join("\n")
    }

    pub fn those(&self, is_wanted: impl Fn(Seat) -> bool) -> Vec<MemberId> {
        self.seats.iter().filter(|(_, seat)| is_wanted(**seat)).map(|(&id, _)| id).collect()
    }

    pub fn pass(&mut self, millis: i64) {
        (0..millis / STEP).for_each(|_| self.step());
    }

    pub fn step(&mut self) {
        self.around.now += STEP;
        let now = self.around.now;
        for (_, seat) in Vec::from_iter(self.returning.extract_if(.., |(due, _)| *due <= now)) {
            self.start(seat);
        }
        let is_awake = |id| self.processes.get(&id).is_some_and(|process| process.frozen_until <= now);
        self.around.network.pass(now, is_awake, &mut self.around.dice);
        (0..self.clients.len()).for_each(|client| self.report(client));
        let ended = self
            .processes
            .extract_if(.., |_, process| process.frozen_until <= now && !process.turn(&mut self.around, self.rules));
        for id in Vec::from_iter(ended.map(|(id, _)| id)) {
            self.around.network.leave(id, true);
            self.seats.remove(&id);
        }
        for ((number, tried), verdicts) in std::mem::take(&mut self.around.acknowledged) {
            let client = &mut self.clients[number];
            // An acknowledgement that is lost makes the client repeat itself, perhaps at another gateway.
            if tried == client.tried.0 && self.around.dice.random_bool(0.9) {
                client.unacknowledged.drain(..verdicts.len());
                for verdict in verdicts {
                    self.verdicts.push((Root::of_client(&number.to_string(), 1, client.sequence), verdict));
                    client.sequence += 1;
                }
                client.tried.1 = now;
            }
        }
    }

    /// The clients wander round a corner where cells meet.
    fn report(&mut self, number: usize) {
        let (now, dice, client) = (self.around.now, &mut self.around.dice, &mut self.clients[number]);
        if dice.random_bool(self.eagerness) {
            // Whole speeds have exact sums, whenever a warm-up began.
            let fields = [
                ("lat", Value::Float(-22.5 + dice.random_range(-0.0008..0.0008))),
                ("lon", Value::Float(-45.0 + dice.random_range(-0.0008..0.0008))),
                ("speed", Value::Int(dice.random_range(0..100))),
                ("route", Value::Text(dice.random_range(6..8).to_string())),
                ("trip", Value::Text(self.trip.clone())),
            ];
            // Round times make ties, and fall on cuts.
            let time = (now + dice.random_range(-2_200..600)) / STEP * STEP;
            let fields = fields.map(|(name, value)| (name.into(), value)).into();
            client.unacknowledged.push_back(Event { kind: "MNLocationReport".into(), time, fields });
        }
        if client.unacknowledged.is_empty() || now < client.tried.1 {
            return;
        }
        let awake = self.processes.values_mut().filter(|process| process.frozen_until <= now);
        let mut open: Vec<_> = awake
            .filter_map(|process| match &mut process.core {
                Core::Gateway { gateway, .. } if gateway.is_open() => Some((gateway, now + process.skew)),
                _ => None,
            })
            .collect();
        if !open.is_empty() {
            let (gateway, clock) = open.swap_remove(dice.random_range(0..open.len()));
            client.tried = (client.tried.0 + 1, now + 400);
            let (hello, events) = (
                Hello { id: number.to_string(), run: 1 },
                client.unacknowledged.iter().map(EncodedEvent::new).collect(),
            );
            gateway.accept(
                &Caller { hello, grant: None, connection: 0 },
                client.sequence,
                events,
                (number, client.tried.0),
                clock,
            );
        }
    }
}
