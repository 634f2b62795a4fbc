use std::collections::{BTreeMap, BTreeSet, VecDeque};

use throng_model::Time;
use throng_slicing::wire::{Batch, Member, MemberId, NodeState, Origin, Role, SliceId, Target};
use throng_slicing::{Directory, Slice};

/// A processing node with no I/O and no clock: batches in, mail out.
///
/// `P` is whatever must be kept until a batch has been taken in, so that its sender waits.
pub struct Node<P> {
    pub directory: Directory,
    slices: BTreeMap<SliceId, Slice>,
    /// Batches that their slice has no room for, or whose assignment has not arrived, by epoch.
    held: BTreeMap<(u64, SliceId, Origin), VecDeque<(Batch, P)>>,
    lateness: i64,
    handled: u64,
    pub faults: BTreeSet<String>,
}

impl<P> Node<P> {
    pub fn new(directory: Directory, lateness: i64) -> Self {
        Node {
            directory,
            lateness,
            slices: BTreeMap::new(),
            held: BTreeMap::new(),
            handled: 0,
            faults: BTreeSet::new(),
        }
    }

    pub fn announcement(&self, now: Time) -> Member {
        self.directory.announcement(Role::Node(NodeState {
            slices: self.slices.len() as u64,
            handled: self.handled,
            lag: self.slices.values().map(|slice| now - self.lateness - slice.outbox.frontier()).fold(0, i64::max)
                / LAG_STEP
                * LAG_STEP,
            faults: self.faults.iter().cloned().collect(),
        }))
    }

    /// Says whether this brought a new assignment.
    pub fn observe(&mut self, peer: MemberId, member: Member) -> bool {
        if !self.directory.observe(peer, member) {
            return false;
        }
        self.faults.clear();
        self.slices.clear();
        if let Some((assignment, router)) = self.directory.assignment() {
            let own = router.all_slices().filter(|&id| assignment.owner(id) == self.directory.id);
            self.slices.extend(own.map(|id| (id, Slice::new(router.clone(), assignment.epoch, id, assignment.start))));
        }
        true
    }

    pub fn forget(&mut self, peer: MemberId) {
        self.directory.forget(peer);
        self.slices.values_mut().for_each(|slice| slice.outbox.untap(peer));
    }

    pub fn receive(&mut self, batch: Batch, permit: P) {
        if let Target::Slice(slice) = batch.to {
            self.held.entry((batch.epoch, slice, batch.from)).or_default().push_back((batch, permit));
        }
    }

    /// Lets each slice whose receivers keep up take one step. Says whether anything happened.
    pub fn work(&mut self) -> bool {
        let (epoch, following) = (self.directory.me().epoch, self.directory.assignment().is_some());
        self.held.retain(|&(of, ..), batches| !batches.is_empty() && (of > epoch || of == epoch && following));
        let mut busy = false;
        for (&id, slice) in self.slices.iter_mut().filter(|_| following) {
            if self.directory.is_blocked(&slice.outbox) {
                continue;
            }
            for (&(.., from), batches) in self.held.iter_mut().filter(|((of, to, _), _)| (*of, *to) == (epoch, id)) {
                while let Some((batch, _permit)) = batches.pop_front_if(|_| slice.inbox.has_room_for(from)) {
                    slice.inbox.accept(from, batch.messages, batch.frontier);
                    busy = true;
                }
            }
            let mut batches = Vec::new();
            self.directory.tap(&mut slice.outbox);
            self.handled += slice.work(&mut batches) as u64;
            self.directory.post(batches);
            let program = &self.directory.layout.plan.program;
            self.faults.extend(slice.faults().iter().map(|fault| {
                format!("{} was stopped: {}", program.name(program.statements[fault.statement].target), fault.cause)
            }));
        }
        busy
    }
}

/// Lag is told in steps of this many milliseconds, so that an idle node has no news for its peers.
const LAG_STEP: i64 = 100;
