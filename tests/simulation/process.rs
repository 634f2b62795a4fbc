//! The shells of the roles, round their real cores.

use std::cell::Cell;
use std::collections::VecDeque;

use rand::RngExt;
use throng_balancer::Balancer;
use throng_gateway::{Commit, Gateway, Reading, Version};
use throng_link::Verdict;
use throng_model::Time;
use throng_node::{Errand, Node};
use throng_slicing::wire::{Assignment, Digest, Member, Request, Role};
use throng_slicing::{Directory, Seen, Watch};

use crate::Dice;
use crate::network::{Network, Permit};
use crate::rules::{Rules, table_rows};
use crate::storage::{Disk, Store};

pub struct Process {
    pub core: Core,
    pub frozen_until: Time,
    /// How far its clock is ahead.
    pub skew: i64,
    /// While it is there, a watcher frees no room for its senders.
    pub unread: Option<Vec<Permit>>,
    next_status: Time,
}

pub enum Core {
    Gateway {
        gateway: Box<Gateway<Ticket, Disk>>,
        disk: Disk,
        writing: Option<(Time, Commit)>,
        /// What it last read the table for.
        reads: Option<(Digest, Time)>,
    },
    Node {
        node: Box<Node<Permit>>,
        errands: VecDeque<(Time, Errand)>,
        processor: Cell<u64>,
        /// What a step seems to cost it, in microseconds.
        cost: u64,
    },
    Balancer {
        balancer: Box<Balancer>,
        writing: Option<(Time, u64, Box<Assignment>)>,
    },
    Watcher {
        watch: Box<Watch<Permit>>,
        seen: Vec<Seen>,
    },
    Operator(Box<Directory>, Request),
}

/// A client, and one try of its.
pub type Ticket = (usize, u64);

/// What the processes share.
pub struct Surroundings {
    pub now: Time,
    pub dice: Dice,
    pub network: Network,
    pub store: Store,
    pub acknowledged: Vec<(Ticket, Vec<Verdict>)>,
    /// What the reference table's source holds.
    pub table: i64,
}

impl Process {
    pub fn new(core: Core, skew: i64) -> Self {
        Process { core, frozen_until: 0, skew, unread: None, next_status: 0 }
    }

    pub fn directory(&mut self) -> &mut Directory {
        match &mut self.core {
            Core::Gateway { gateway, .. } => &mut gateway.directory,
            Core::Node { node, .. } => &mut node.directory,
            Core::Balancer { balancer, .. } => &mut balancer.directory,
            Core::Watcher { watch, .. } => &mut watch.directory,
            Core::Operator(directory, _) => directory,
        }
    }

    /// Says whether it goes on living.
    pub fn turn(&mut self, world: &mut Surroundings, rules: &Rules) -> bool {
        let (now, directory) = (world.now, self.directory());
        let batches = world.network.receive(directory, now);
        for digest in directory.wanted() {
            if directory.layout(digest).is_none() && now >= world.store.down_until && world.dice.random_bool(0.4) {
                directory.learn(digest, Ok(rules.layout(digest)));
            }
        }
        let (clock, period_passed) = (now + self.skew, now >= self.next_status);
        match &mut self.core {
            Core::Gateway { gateway, disk, writing, reads } => {
                batches.iter().for_each(|(receipt, _)| gateway.receive(receipt));
                if world.dice.random_bool(0.3) {
                    gateway.tick(clock);
                }
                if let Some((_, commit)) = writing.take_if(|(due, _)| *due <= now) {
                    world.acknowledged.extend(gateway.committed(disk.write(commit, now), clock));
                }
                if let Some((digest, _)) = gateway.reads_tables()
                    && (*reads != gateway.reads_tables() || world.dice.random_bool(0.01))
                {
                    let (version, stream) = (Version::new(table_rows(world.table)).unwrap(), rules.table(digest));
                    gateway.take_table(stream, Reading::Changed(version, Vec::new()), clock);
                }
                *reads = gateway.reads_tables();
                if let Some(commit) = gateway.commit(clock) {
                    *writing = Some((now + world.dice.random_range(0..=80), commit));
                }
                while gateway.work() | world.network.send(&mut gateway.directory, now, &mut world.dice) {}
            }
            Core::Node { node, errands, processor, cost } => {
                batches.into_iter().for_each(|(batch, permit)| node.receive(batch, permit));
                for _ in 0..3 {
                    let busy = node.work(|| processor.replace(processor.get() + *cost));
                    if !(busy | world.network.send(&mut node.directory, now, &mut world.dice)) {
                        break;
                    }
                    world
                        .network
                        .receive(&mut node.directory, now)
                        .into_iter()
                        .for_each(|(b, permit)| node.receive(b, permit));
                }
                errands.extend(node.errands.drain(..).map(|errand| (now + world.dice.random_range(0..=200), errand)));
                while let Some((_, errand)) = errands.pop_front_if(|(due, _)| *due <= now) {
                    match errand {
                        Errand::Store(id, _) if now < world.store.down_until => {
                            node.stored(id, Err("it is down".into()))
                        }
                        Errand::Store(id, state) => {
                            world.store.states.insert(id, throng_member::encode(&state));
                            node.stored(id, Ok(()));
                        }
                        errand if now < world.store.down_until => errands.push_back((world.store.down_until, errand)),
                        Errand::Fetch { epoch, states } => {
                            let fetch = |id| {
                                world.store.states.get(&id).map(|state| (id, state.clone())).ok_or("it is torn".into())
                            };
                            node.fetched(epoch, states.into_iter().map(fetch).collect(), now);
                        }
                    }
                }
                if period_passed {
                    node.turn_meters(now, processor.get());
                }
            }
            Core::Balancer { balancer, writing } => {
                if let Some((_, after, assignment)) = writing.take_if(|(due, ..)| *due <= now) {
                    let outcome = world.store.succeed(after, &assignment, now);
                    balancer.written(*assignment, outcome, clock);
                }
                if balancer.must_look() && now >= world.store.down_until {
                    balancer.found(world.store.latest());
                }
                if writing.is_none() {
                    *writing = balancer
                        .decide(clock)
                        .map(|(after, next)| (now + world.dice.random_range(0..=80), after, Box::new(next)));
                }
            }
            Core::Watcher { watch, seen } => {
                self.unread.iter_mut().for_each(|held| held.extend(batches.iter().map(|(_, permit)| permit.clone())));
                batches.into_iter().for_each(|(batch, permit)| watch.receive(batch, permit));
                seen.extend(watch.poll());
            }
            Core::Operator(directory, _) => {
                let refusals = directory.peers.values().filter_map(Member::balancer).flat_map(|state| &state.refusals);
                let is_answered = directory.assignment().is_some_and(|plan| plan.answered.contains(&directory.id));
                if is_answered || refusals.into_iter().any(|refusal| refusal.operator == directory.id) {
                    return false;
                }
            }
        }
        if !std::mem::take(&mut self.directory().news) && !period_passed {
            return true;
        }
        self.next_status = if period_passed { now + 500 } else { self.next_status };
        let member = self.announcement(clock);
        let (id, stops) = (self.directory().id, self.directory().may_stop(&member.role));
        world.network.announce(id, member, now, &mut world.dice);
        !stops
    }

    pub fn announcement(&mut self, clock: Time) -> Member {
        match &mut self.core {
            Core::Gateway { gateway, .. } => gateway.announcement(clock),
            Core::Node { node, .. } => node.announcement(),
            Core::Balancer { balancer, .. } => balancer.announcement(),
            Core::Watcher { watch, .. } => watch.announcement(Role::Watcher),
            Core::Operator(directory, request) => directory.announcement(Role::Operator(*request), None),
        }
    }
}
