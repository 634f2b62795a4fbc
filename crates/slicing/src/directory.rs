use std::collections::BTreeMap;
use std::sync::Arc;

use throng_epl::StreamId;

use crate::wire::{Assignment, Batch, Member, MemberId, Role, Target, VERSION, WATCH_LANE};
use crate::{Layout, Mail, Outbox, Router};

/// One member's view of the others, and the assignment that it follows.
pub struct Directory {
    pub id: MemberId,
    pub layout: Arc<Layout>,
    /// As it announces itself, but for the role.
    me: Member,
    pub peers: BTreeMap<MemberId, Member>,
    /// It outlives its balancer, so that data flows while none runs.
    current: Option<(Assignment, Arc<Router>)>,
    pub mail: Mail,
}

impl Directory {
    pub fn new(id: MemberId, me: Member, layout: Arc<Layout>) -> Self {
        Directory { id, layout, me, peers: BTreeMap::new(), current: None, mail: Mail::default() }
    }

    pub fn me(&self) -> &Member {
        &self.me
    }

    pub fn announcement(&self, role: Role) -> Member {
        Member { role, ..self.me.clone() }
    }

    /// None until the first arrives, and while the last is broken.
    pub fn assignment(&self) -> Option<&(Assignment, Arc<Router>)> {
        self.current.as_ref().filter(|_| !self.me.broken)
    }

    pub fn agrees_with(&self, member: &Member) -> bool {
        member.version == VERSION && member.rules == self.me.rules
    }

    /// Says whether this brought a new assignment.
    pub fn observe(&mut self, peer: MemberId, member: Member) -> bool {
        let newer = match &member.role {
            Role::Balancer(Some(assignment)) if assignment.epoch > self.me.epoch && self.agrees_with(&member) => {
                Some(assignment.clone()).filter(|assignment| self.fits(assignment))
            }
            _ => None,
        };
        self.peers.insert(peer, member);
        newer.map(|assignment| self.follow(assignment)).is_some()
    }

    fn fits(&self, assignment: &Assignment) -> bool {
        assignment.stages.len() == self.layout.stages.len()
            && assignment.stages.iter().all(|stage| stage.cuts.slices() as usize == stage.owners.len())
    }

    pub fn follow(&mut self, assignment: Assignment) {
        let cuts = assignment.stages.iter().map(|stage| stage.cuts.clone()).collect();
        let router = Router::new(self.layout.clone(), cuts, assignment.gateways.len());
        (self.me.epoch, self.me.broken) = (assignment.epoch, false);
        self.mail = Mail::default();
        self.current = Some((assignment, Arc::new(router)));
    }

    /// What was under way to or from the peer is lost. If both had a part in the assignment, that ends it.
    pub fn forget(&mut self, peer: MemberId) {
        self.peers.remove(&peer);
        self.mail.forget(peer);
        if self.has_part(peer) && self.has_part(self.id) {
            self.me.broken = true;
        }
    }

    /// Gives up the assignment, so that the balancer makes a new one.
    pub fn ask_for_another(&mut self) {
        self.me.broken = true;
    }

    pub fn post(&mut self, batches: Vec<Batch>) {
        let Some((assignment, _)) = &self.current else { return };
        batches.into_iter().for_each(|batch| self.mail.post(assignment.address(batch.to), batch));
    }

    /// Whether a slice that this outbox feeds has not taken all that it was sent. Watchers hold nobody up.
    pub fn is_blocked(&self, outbox: &Outbox) -> bool {
        let waits = |assignment: &Assignment, slice| self.mail.waiting(assignment.address(Target::Slice(slice))) > 0;
        self.current.iter().any(|(assignment, _)| outbox.receivers().any(|slice| waits(assignment, slice)))
    }

    fn has_part(&self, member: MemberId) -> bool {
        self.current.as_ref().is_some_and(|(assignment, _)| assignment.members().any(|other| other == member))
    }

    /// Subscribes each watcher at this outbox.
    pub fn tap(&self, outbox: &mut Outbox) {
        let Some((assignment, _)) = &self.current else { return };
        for (&watcher, member) in self.peers.iter().filter(|(_, member)| self.agrees_with(member)) {
            if let Some(names) = member.watched() {
                let streams: Vec<StreamId> =
                    names.iter().filter_map(|name| self.layout.plan.program.stream_named(name)).collect();
                outbox.tap(
                    watcher,
                    &streams,
                    assignment.warm,
                    MAX_WATCHER_BACKLOG.saturating_sub(self.mail.waiting((watcher, WATCH_LANE))),
                );
            }
        }
    }
}

/// What one member holds for one watcher, in bytes: a million pairs of reports.
const MAX_WATCHER_BACKLOG: usize = 512 << 20;
