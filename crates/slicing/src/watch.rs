use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, OnceLock};

use throng_engine::Message;
use throng_model::{Order, Time};

use crate::wire::{Assignment, Batch, Digest, Member, Origin, Role, Standing, Subscription, Target};
use crate::{Directory, Inbox, Layout};

/// A subscriber's end: it gives the events of some streams in the one order, each once, also across epochs.
///
/// `P` is whatever must be kept until a batch has been dealt with, so that its sender waits.
pub struct Watch<P> {
    pub directory: Directory,
    /// Names may be added at any time. They count from the next epoch on.
    pub subscription: Subscription,
    /// The names in its first announcement. In an epoch that does not list it, a sender may serve just those.
    first_names: OnceLock<Vec<String>>,
    /// The epoch that the inbox is for.
    epoch: u64,
    rules: Digest,
    inbox: Inbox,
    /// How much each source that time waits for has sent.
    through: BTreeMap<Origin, Time>,
    /// Batches of an epoch that it has not begun yet.
    early: VecDeque<(Batch, P)>,
    /// The latest frontier from which a sender began to send. Only from there on is the stream whole.
    whole_from: Time,
    begun: bool,
    /// The serial of the last assignment whose flaws it has told, or that it began with.
    told: Option<u64>,
}

#[derive(Debug)]
pub enum Seen {
    /// The events that follow are of these rules.
    Rules(Digest, Arc<Layout>),
    /// Every event from here on will be given.
    Begun,
    Events(Vec<Message>),
    /// The events between these times were missed, if there were any.
    Gap(Time, Time),
    /// Results may be wrong, for this reason.
    Flaw(String),
    /// It fell too far behind, and gets no more.
    CutOff,
}

impl<P> Watch<P> {
    /// With `given`, it carries on where an earlier subscriber stopped.
    pub fn new(directory: Directory, names: Vec<String>, given: Option<Time>) -> Self {
        Watch {
            directory,
            subscription: Subscription { names, given, behind: false },
            first_names: OnceLock::new(),
            epoch: 0,
            rules: 0,
            inbox: Inbox::new(Vec::new(), Time::MIN),
            through: BTreeMap::new(),
            early: VecDeque::new(),
            whole_from: Time::MIN,
            begun: false,
            told: None,
        }
    }

    /// It tells of the state after the last `poll`, which must follow every change in the directory.
    pub fn announcement(&self, role: impl FnOnce(Subscription) -> Role) -> Member {
        self.first_names.get_or_init(|| self.subscription.names.clone());
        let member = self.directory.announcement(role(self.subscription.clone()), None);
        let sources =
            self.directory.assignment().filter(|now| now.epoch == self.epoch).map_or(0, |now| now.sources.len());
        let seen = (0..sources as u32).map(|place| self.inbox.frontier_of(Origin::Gateway(place)).unwrap_or(Time::MIN));
        Member { seen: seen.collect(), ..member }
    }

    /// Adds a name at once, which takes a new epoch. It gives all again from the frontier `from` on.
    pub fn widen(&mut self, name: &str, from: Time) {
        self.subscription.names.push(name.to_owned());
        (self.subscription.given, self.subscription.behind, self.directory.news) = (Some(from), true, true);
    }

    pub fn receive(&mut self, batch: Batch, permit: P) {
        self.early.push_back((batch, permit));
    }

    pub fn poll(&mut self) -> Vec<Seen> {
        let mut seen = Vec::new();
        let Some((assignment, router)) = self.directory.running() else {
            self.subscription.behind = false;
            return seen;
        };
        if std::mem::replace(&mut self.epoch, assignment.epoch) != assignment.epoch {
            let senders = router.senders_of(&router.layout.streams_matching(&self.subscription.names));
            let gateways = senders.iter().filter(|sender| matches!(sender, Origin::Gateway(_)));
            self.through = gateways.map(|&gateway| (gateway, assignment.start())).collect();
            (self.inbox, self.whole_from) = (Inbox::new(senders, Time::MIN), assignment.resume.at);
            let listed = assignment.subscribers.iter().find(|listed| listed.member == self.directory.id);
            let streams = |names| router.layout.streams_matching(names);
            let served = listed.map(|listed| &listed.names).or(self.first_names.get());
            self.subscription.behind = served.is_some_and(|names| streams(names) != streams(&self.subscription.names));
            if std::mem::replace(&mut self.rules, assignment.era().rules) != assignment.era().rules {
                seen.push(Seen::Rules(self.rules, router.layout.clone()));
            }
        }
        let told = self.told.replace(assignment.serial).unwrap_or(assignment.serial);
        seen.extend(
            assignment.flaws.iter().filter(|flaw| flaw.serial > told).map(|flaw| Seen::Flaw(flaw.text.clone())),
        );
        if self.take_in(&assignment) {
            self.give(&assignment, &mut seen);
        } else {
            seen.push(Seen::CutOff);
        }
        seen
    }

    /// Says whether it is still served.
    fn take_in(&mut self, assignment: &Assignment) -> bool {
        self.inbox.align(assignment);
        for (batch, permit) in std::mem::take(&mut self.early) {
            match batch.to {
                _ if batch.epoch > self.epoch => self.early.push_back((batch, permit)),
                Target::CutOff { .. } => return false,
                Target::Watcher { since, .. } if batch.epoch == self.epoch && !self.subscription.behind => {
                    let is_heard = self.inbox.accept(batch.from, batch.messages, batch.frontier);
                    if is_heard {
                        self.whole_from = self.whole_from.max(since);
                        self.through.entry(batch.from).and_modify(|through| *through = batch.through);
                    }
                }
                _ => {}
            }
        }
        // A gateway does not wait for watchers, so one that went out may have taken their events with it.
        for (source, place) in assignment.sources.iter().zip(0..).filter(|(source, _)| source.standing == Standing::Out)
        {
            if self.through.remove(&Origin::Gateway(place)).is_some_and(|through| through < source.until()) {
                self.whole_from = self.whole_from.max(source.until());
            }
        }
        true
    }

    fn give(&mut self, assignment: &Assignment, seen: &mut Vec<Seen>) {
        let (frontier, given) = (self.inbox.frontier().min(assignment.end()), self.subscription.given);
        let gap = given.filter(|&given| given < self.whole_from);
        let is_listed = assignment.subscribers.iter().any(|listed| listed.member == self.directory.id);
        let was_tried = is_listed && self.whole_from == assignment.resume.at;
        let can_mend = gap.is_some_and(|given| assignment.checkpoints.iter().any(|saved| saved.at <= given));
        // Gateways run ahead of a slow source. A new epoch makes them begin where the results stand.
        let is_far_off = |slowest: Time| self.whole_from.saturating_sub(slowest) > LONGEST_WAIT_TO_BEGIN;
        let would_wait = !is_listed && given.is_none() && self.directory.slowest_source().is_some_and(is_far_off);
        if !was_tried && can_mend || would_wait {
            self.directory.news |= !std::mem::replace(&mut self.subscription.behind, true);
        }
        let (mut events, from) = (self.inbox.take(frontier), self.whole_from.max(given.unwrap_or(Time::MIN)));
        if self.subscription.behind || frontier <= from {
            return;
        }
        events.retain(|event| event.order >= Order::frontier(from));
        self.subscription.given = Some(frontier);
        self.directory.news |= !self.begun || assignment.cut.is_some_and(|cut| from < cut && cut <= frontier);
        seen.extend((!std::mem::replace(&mut self.begun, true)).then_some(Seen::Begun));
        seen.extend(gap.map(|given| Seen::Gap(given, from)));
        seen.extend((!events.is_empty()).then_some(Seen::Events(events)));
    }
}

/// In milliseconds. A new epoch holds up all results for a moment, which a shorter wait is not worth.
const LONGEST_WAIT_TO_BEGIN: i64 = 5_000;
