use std::collections::BTreeMap;

use throng_model::Time;
use throng_slicing::wire::{Assignment, GatewayState, Member, MemberId, NodeState, Source, Subscription};
use throng_slicing::{Directory, Layout, Worker};

/// The live members that can work, as the balancer sees them at one moment.
pub struct Roster<'a> {
    pub directory: &'a Directory,
    /// By log. Of two processes with one log, or two nodes with one name, the younger counts: the other has died.
    pub gateways: BTreeMap<u64, (MemberId, &'a Member, &'a GatewayState)>,
    /// By name.
    nodes: BTreeMap<&'a str, (MemberId, &'a Member)>,
}

impl<'a> Roster<'a> {
    pub fn new(directory: &'a Directory) -> Self {
        let mut by_age: Vec<_> = directory.peers.iter().filter(|(_, member)| !member.unfit).collect();
        by_age.sort_by_key(|(_, member)| member.started);
        let gateways =
            by_age.iter().filter_map(|&(&id, member)| member.gateway().map(|state| (state.log, (id, member, state))));
        let nodes = by_age.iter().filter(|(_, member)| member.node().is_some());
        let nodes = nodes.map(|&(&id, member)| (member.name.as_str(), (id, member))).collect();
        Roster { directory, gateways: gateways.collect(), nodes }
    }

    /// Tells one set of members from another.
    pub fn ids(&self) -> Vec<MemberId> {
        self.gateways.values().map(|(id, ..)| *id).chain(self.nodes.values().map(|(id, _)| *id)).collect()
    }

    pub fn can_run(&self) -> bool {
        !self.gateways.is_empty() && !self.nodes.is_empty()
    }

    pub fn has_node(&self, id: MemberId) -> bool {
        self.nodes.values().any(|(other, _)| *other == id)
    }

    pub fn holder(&self, source: &Source) -> Option<(MemberId, &'a Member, &'a GatewayState)> {
        self.gateways.get(&source.log).copied()
    }

    /// The nodes that should have slices, by name. Those that are leaving or benched stay only if the rules cannot run
    /// without them. None if they cannot run at all.
    pub fn workers(&self, layout: &Layout, is_benched: impl Fn(MemberId) -> bool) -> Option<Vec<Worker<'a>>> {
        let all = self.nodes.iter().map(|(&name, &(id, member))| ((name, id), member.leaving || is_benched(id)));
        let willing = all.clone().filter(|(_, is_spare)| !is_spare).map(|(worker, _)| worker).collect();
        [willing, all.map(|(worker, _)| worker).collect()].into_iter().find(|workers: &Vec<Worker>| {
            !workers.is_empty() && layout.stranded(|pin| workers.iter().any(|(name, _)| *name == pin)).next().is_none()
        })
    }

    /// A member, if it works in the assignment's epoch.
    pub fn in_epoch(&self, plan: &Assignment, id: MemberId) -> Option<&'a Member> {
        self.directory.peers.get(&id).filter(|member| member.epoch == plan.epoch)
    }

    /// For each of the assignment's nodes, its state in this epoch if it has one.
    pub fn states(&self, plan: &Assignment) -> Vec<Option<&'a NodeState>> {
        plan.nodes.iter().map(|&id| self.in_epoch(plan, id)?.node()).collect()
    }

    /// For each gateway that time waits for, its state in this epoch if it has one.
    pub fn senders(&self, plan: &Assignment) -> Vec<Option<&'a GatewayState>> {
        plan.senders().map(|source| self.in_epoch(plan, source.member)?.gateway()).collect()
    }

    pub fn subscribers(&self) -> impl Iterator<Item = (MemberId, &'a Member, &'a Subscription)> + use<'a> {
        self.directory.peers.iter().filter_map(|(&id, member)| Some((id, member, member.subscription()?)))
    }

    /// How far the slowest subscriber has come.
    pub fn given(&self) -> Time {
        self.subscribers().filter_map(|(.., subscription)| subscription.given).fold(Time::MAX, Time::min)
    }

    /// Each live member of this epoch, with each of its nodes that the member has lost touch with.
    pub fn broken_links(&self, plan: &Assignment) -> Vec<[MemberId; 2]> {
        let members = plan.members().filter_map(|id| Some((id, self.in_epoch(plan, id)?)));
        let links = members.flat_map(|(id, member)| member.lost.iter().map(move |&lost| [id, lost]));
        links.filter(|[_, lost]| plan.nodes.contains(lost)).collect()
    }
}
