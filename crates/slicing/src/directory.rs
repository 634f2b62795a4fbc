use std::collections::{BTreeMap, BTreeSet};
use std::mem::discriminant;
use std::sync::Arc;

use throng_epl::StreamId;
use throng_model::Time;

use crate::wire::{Assignment, Batch, Digest, Member, MemberId, Request, Role, Target, VERSION, WATCH_LANE};
use crate::{Layout, Mail, Outbox, Router};

/// One member's view of the others, the assignment that it follows, and the rules that this names.
pub struct Directory {
    pub id: MemberId,
    /// As it announces itself, but for the role.
    me: Member,
    pub peers: BTreeMap<MemberId, Member>,
    /// It outlives its balancer, so that data flows while none runs.
    assignment: Option<Arc<Assignment>>,
    /// Each version of the rules, or why it could not be opened.
    layouts: BTreeMap<Digest, Result<Arc<Layout>, String>>,
    /// Rules to open besides those of the assignment.
    pub wish: Option<Digest>,
    /// Of this epoch, once its rules are open.
    router: Option<Arc<Router>>,
    watchers: BTreeMap<MemberId, Watcher>,
    pub mail: Mail,
    /// Whether it has something to announce that others wait for.
    pub news: bool,
    is_hurried: bool,
}

struct Watcher {
    /// Each subscription has its own, which tells it from an earlier one of the same member.
    streams: Arc<[StreamId]>,
    since: Time,
}

impl Directory {
    pub fn new(id: MemberId, me: Member) -> Self {
        Directory {
            id,
            me,
            peers: BTreeMap::new(),
            assignment: None,
            layouts: BTreeMap::new(),
            wish: None,
            router: None,
            watchers: BTreeMap::new(),
            mail: Mail::default(),
            news: true,
            is_hurried: false,
        }
    }

    pub fn me(&self) -> &Member {
        &self.me
    }

    /// A fault of the role's own goes before one with the rules.
    pub fn announcement(&self, role: Role, fault: Option<&str>) -> Member {
        let needed = self.assignment.iter().flat_map(|assignment| assignment.editions());
        let unfit = needed.filter_map(|rules| self.failure(rules)).next();
        let latest = self.assignment.as_ref().map(|assignment| assignment.latest_era().rules);
        let rules = latest.filter(|&rules| self.layout(rules).is_some()).unwrap_or(0);
        let fault = fault.or(unfit).unwrap_or_default().to_owned();
        Member { role, rules, unfit: unfit.is_some(), fault, ..self.me.clone() }
    }

    pub fn assignment(&self) -> Option<&Arc<Assignment>> {
        self.assignment.as_ref()
    }

    /// The assignment with its router, if it has slices and its rules are open.
    pub fn running(&self) -> Option<(Arc<Assignment>, Arc<Router>)> {
        self.assignment.clone().zip(self.router.clone())
    }

    pub fn layout(&self, rules: Digest) -> Option<&Arc<Layout>> {
        self.layouts.get(&rules)?.as_ref().ok()
    }

    pub fn failure(&self, rules: Digest) -> Option<&str> {
        self.layouts.get(&rules)?.as_ref().err().map(String::as_str)
    }

    /// The least watermark of the gateways that are sources. It may be minutes behind the others, and all results wait
    /// for it.
    pub fn slowest_source(&self) -> Option<Time> {
        let sources = self.peers.values().filter_map(Member::gateway).filter(|state| state.source.is_some());
        sources.map(|state| state.watermark).min()
    }

    /// All input before this is logged and final, as far as the others have announced. `Time::MIN` if none has.
    pub fn frontier(&self) -> Time {
        let reached = self.peers.values().filter_map(|peer| Some(peer.node()?.frontiers?[1])).max();
        // Where no rules run, no slice tells.
        let sent = self.assignment.as_ref().filter(|assignment| assignment.stages.is_empty()).and_then(|assignment| {
            let senders = assignment.senders().filter(|source| source.member != self.id);
            senders.map(|source| Some(self.peers.get(&source.member)?.gateway()?.delivered)).min()?
        });
        reached.or(sent).unwrap_or(Time::MIN)
    }

    /// The versions of the rules that it should have open.
    pub fn wanted(&self) -> BTreeSet<Digest> {
        self.assignment.iter().flat_map(|assignment| assignment.editions()).chain(self.wish).collect()
    }

    pub fn learn(&mut self, rules: Digest, layout: Result<Arc<Layout>, String>) {
        self.layouts.insert(rules, layout);
        self.news = true;
        self.prepare();
    }

    pub fn observe(&mut self, peer: MemberId, member: Member) {
        if member.version != VERSION {
            return;
        }
        if member.role == Role::Operator(Request::Drain(self.id)) {
            self.leave();
        }
        let newer = member.balancer().and_then(|state| state.assignment.as_deref());
        let newer = newer.filter(|assignment| assignment.serial > self.me.serial).cloned();
        self.peers.insert(peer, member);
        match newer {
            Some(assignment) => self.follow(assignment),
            None => self.subscribe(peer),
        }
    }

    pub fn follow(&mut self, assignment: Assignment) {
        if !assignment.is_sound() {
            return;
        }
        if assignment.epoch != self.me.epoch {
            (self.me.lost, self.mail, self.router, self.watchers) = Default::default();
        }
        (self.me.serial, self.me.epoch, self.news) = (assignment.serial, assignment.epoch, true);
        self.assignment = Some(Arc::new(assignment));
        self.prepare();
    }

    /// Drops the rules that are no longer wanted, and makes the epoch's router once it can.
    fn prepare(&mut self) {
        let wanted = self.wanted();
        self.layouts.retain(|rules, _| wanted.contains(rules));
        let Some(assignment) = self.assignment.clone().filter(|_| self.router.is_none()) else { return };
        let fits =
            |layout: &Arc<Layout>| !assignment.nodes.is_empty() && layout.stages.len() == assignment.stages.len();
        let Some(layout) = self.layout(assignment.era().rules).cloned().filter(fits) else { return };
        for listed in assignment.subscribers.iter().filter(|listed| !self.me.lost.contains(&listed.member)) {
            let streams = layout.streams_matching(&listed.names).into();
            self.watchers.insert(listed.member, Watcher { streams, since: listed.since });
        }
        let cuts = assignment.stages.iter().map(|stage| stage.cuts.clone()).collect();
        self.router = Some(Arc::new(Router::new(layout, cuts, assignment.sources.len())));
        Vec::from_iter(self.peers.keys().copied()).into_iter().for_each(|peer| self.subscribe(peer));
    }

    fn subscribe(&mut self, peer: MemberId) {
        if let (Some(assignment), Some(router)) = (&self.assignment, &self.router)
            && let Some(subscription) = self.peers.get(&peer).and_then(Member::subscription)
        {
            self.watchers.entry(peer).or_insert_with(|| Watcher {
                streams: router.layout.streams_matching(&subscription.names).into(),
                since: subscription.given.unwrap_or(assignment.warm).max(assignment.resume.at),
            });
        }
    }

    /// What was under way to or from the peer is lost.
    pub fn forget(&mut self, peer: MemberId) {
        self.peers.remove(&peer);
        self.watchers.remove(&peer);
        self.mail.forget(peer);
        let has_part = |assignment: &Arc<Assignment>| {
            assignment.members().chain(assignment.subscribers.iter().map(|listed| listed.member)).any(|id| id == peer)
        };
        if self.assignment.as_ref().is_some_and(has_part) && !self.me.lost.contains(&peer) {
            self.me.lost.push(peer);
            self.news = true;
        }
    }

    /// Asks the balancer to give its work to others.
    pub fn leave(&mut self) {
        self.news |= !std::mem::replace(&mut self.me.leaving, true);
    }

    /// Like `leave`, but it stops at once if nobody can take its work.
    pub fn hurry(&mut self) {
        self.is_hurried = true;
        self.leave();
    }

    pub fn is_hurried(&self) -> bool {
        self.is_hurried
    }

    /// Whether it is leaving, and has handed its work over or need not.
    pub fn may_stop(&self, role: &Role) -> bool {
        let stay = || self.peers.values().filter(|peer| !peer.leaving);
        // A gateway that has just restarted is known only by its log.
        let has_part = self.assignment.as_ref().is_none_or(|assignment| match role {
            Role::Gateway(state) => assignment.senders().any(|source| source.log == state.log),
            _ => assignment.nodes.contains(&self.id),
        });
        let has_heir = stay().any(|peer| discriminant(&peer.role) == discriminant(role) && peer.source().is_none());
        let can_hand_over = has_heir && stay().any(|peer| peer.balancer().is_some());
        self.me.leaving && (!has_part || self.is_hurried && !can_hand_over)
    }

    pub fn post(&mut self, batches: Vec<Batch>) {
        let Some(assignment) = &self.assignment else { return };
        for batch in batches {
            // A slice must never get what comes after a hole. A watcher is told where its stream begins again, and a
            // gateway that missed a receipt knows that itself.
            let (to, lane) = assignment.address(batch.from, batch.to);
            if !matches!(batch.to, Target::Slice(_)) || !self.me.lost.contains(&to) {
                self.mail.post((to, lane), batch);
            }
        }
    }

    /// Whether a slice that this outbox feeds has not taken all that it was sent. Watchers hold nobody up.
    pub fn is_blocked(&self, outbox: &Outbox) -> bool {
        let Some(assignment) = &self.assignment else { return true };
        let mut lanes = outbox.receivers().map(|slice| assignment.address(outbox.from, Target::Slice(slice)));
        lanes.any(|lane| self.mail.waiting(lane) > 0 || self.me.lost.contains(&lane.0))
    }

    /// Subscribes each watcher at this outbox.
    pub fn tap(&self, outbox: &mut Outbox) {
        outbox.retain_taps(|id, streams| self.watchers.get(&id).is_some_and(|now| Arc::ptr_eq(&now.streams, streams)));
        for (&id, Watcher { streams, since }) in &self.watchers {
            outbox.tap(id, streams, *since, MAX_WATCHER_BACKLOG.saturating_sub(self.mail.waiting((id, WATCH_LANE))));
        }
    }
}

/// What one member holds for one watcher, in bytes: a million pairs of reports.
const MAX_WATCHER_BACKLOG: usize = 512 << 20;
