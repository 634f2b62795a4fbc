use std::collections::VecDeque;
use std::ops::Range;

use throng_engine::Message;
use throng_epl::StreamId;
use throng_model::{Order, Time};

use crate::wire::{Batch, Member, MemberId, Role, Target};
use crate::{Directory, Inbox};

/// A subscriber's end: it gives the events of some streams in the one order, each once, also across assignments.
///
/// `P` is whatever must be kept until a batch has been dealt with, so that its sender waits.
pub struct Watch<P> {
    pub directory: Directory,
    streams: Vec<StreamId>,
    inbox: Inbox,
    /// Batches of an assignment that it has not heard of yet.
    early: VecDeque<(Batch, P)>,
    /// The latest frontier from which a sender began to send. Only from there on is the stream whole.
    whole_from: Time,
    /// The frontier up to which events have been given.
    given: Option<Time>,
    /// Those of the last assignment, and whether one has gone that nobody was told of.
    gateways: Vec<MemberId>,
    lost_gateway: bool,
    /// Whether it will turn down the first assignment that it hears of.
    wants_replay: bool,
}

#[derive(Debug, PartialEq)]
pub enum Seen {
    /// Every event from here on will be given.
    Begun,
    Events(Vec<Message>),
    /// The events between these times were missed, if there were any.
    Gap(Time, Time),
    /// A gateway went, and the results that its reports bear on may be wrong.
    GatewayLost,
    /// It fell too far behind, and gets no more.
    CutOff,
}

impl<P> Watch<P> {
    pub fn new(directory: Directory, streams: Vec<StreamId>) -> Self {
        let inbox = Inbox::new(Vec::new(), Time::MIN);
        Watch {
            directory,
            streams,
            inbox,
            early: VecDeque::new(),
            whole_from: Time::MIN,
            given: None,
            gateways: Vec::new(),
            lost_gateway: false,
            wants_replay: false,
        }
    }

    /// Begins with the results of the last seconds, which a new assignment gives again. It asks for one only if the
    /// rules soon regain all their state.
    pub fn from_the_past(self) -> Self {
        let wants_replay = self.directory.layout.horizon().is_some_and(|horizon| horizon <= MAX_REPLAYED_HORIZON);
        Watch { wants_replay, ..self }
    }

    pub fn announcement(&self) -> Member {
        let program = &self.directory.layout.plan.program;
        self.directory
            .announcement(Role::Watcher(self.streams.iter().map(|&stream| program.name(stream).to_owned()).collect()))
    }

    /// When the last unbroken stretch of events began, and the frontier that it has reached. None until it has begun.
    pub fn span(&self) -> Option<Range<Time>> {
        self.given.map(|given| self.whole_from..given)
    }

    pub fn observe(&mut self, peer: MemberId, member: Member) {
        if self.directory.observe(peer, member)
            && let Some((assignment, router)) = self.directory.assignment()
        {
            let before = std::mem::replace(&mut self.gateways, assignment.gateways.clone());
            self.lost_gateway |= before.iter().any(|gateway| !self.gateways.contains(gateway));
            self.inbox = Inbox::new(router.senders_of(&self.streams), Time::MIN);
            if std::mem::take(&mut self.wants_replay) {
                self.directory.ask_for_another();
            }
        }
    }

    pub fn receive(&mut self, batch: Batch, permit: P) {
        self.early.push_back((batch, permit));
    }

    pub fn poll(&mut self) -> Vec<Seen> {
        let epoch = self.directory.me().epoch;
        for (batch, permit) in std::mem::take(&mut self.early) {
            match batch.to {
                _ if batch.epoch > epoch => self.early.push_back((batch, permit)),
                Target::CutOff { .. } => return vec![Seen::CutOff],
                Target::Watcher { since, .. } if batch.epoch == epoch && self.directory.assignment().is_some() => {
                    self.whole_from = self.whole_from.max(since);
                    self.inbox.accept(batch.from, batch.messages, batch.frontier);
                }
                _ => {}
            }
        }
        let (frontier, mut events) = (self.inbox.frontier(), self.inbox.take());
        let from = self.whole_from.max(self.given.unwrap_or(Time::MIN));
        if frontier <= from {
            return Vec::new();
        }
        events.retain(|event| event.order >= Order::frontier(from));
        let notice = match self.given.replace(frontier) {
            None => Some(Seen::Begun),
            Some(given) => (given < from).then_some(Seen::Gap(given, from)),
        };
        let lost = std::mem::take(&mut self.lost_gateway).then_some(Seen::GatewayLost);
        notice.into_iter().chain(lost).chain((!events.is_empty()).then_some(Seen::Events(events))).collect()
    }
}

/// To send more input again would hold up all results for long, and the gateways may no longer have it.
const MAX_REPLAYED_HORIZON: i64 = 10 * 60_000;
