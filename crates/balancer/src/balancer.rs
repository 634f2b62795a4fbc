use std::collections::BTreeMap;

use throng_model::Time;
use throng_slicing::wire::{Member, MemberId, Role};
use throng_slicing::{Directory, Worker, assign};
use tracing::{info, warn};

/// Makes a new assignment whenever the gateways and nodes are no longer those of the last. It has no I/O and no clock.
pub struct Balancer {
    pub directory: Directory,
    lateness: i64,
    /// Since when the assignment has been out of date, for just these gateways and nodes.
    stale: Option<(Time, [Vec<MemberId>; 2])>,
    /// The nodes of a pinned stage, if none of them is alive.
    awaited: Option<Vec<String>>,
}

impl Balancer {
    pub fn new(directory: Directory, lateness: i64) -> Self {
        Balancer { directory, lateness, stale: None, awaited: None }
    }

    pub fn announcement(&self) -> Member {
        self.directory
            .announcement(Role::Balancer(self.directory.assignment().map(|(assignment, _)| assignment.clone())))
    }

    /// When `decide` should be called again, if nothing else happens.
    pub fn due(&self) -> Option<Time> {
        self.stale.as_ref().map(|(since, _)| since + SETTLE)
    }

    /// Says whether it made a new assignment.
    pub fn decide(&mut self, now: Time) -> bool {
        let mut members =
            [self.members(|role| matches!(role, Role::Gateway(_))), self.members(|role| matches!(role, Role::Node(_)))];
        // The first gateway reads the reference tables, and holds their versions. A newcomer must not take its place.
        members[0].sort_by_key(|id| self.directory.peers[id].started);
        if !self.leads()
            || members.iter().any(Vec::is_empty)
            || self.awaits_pinned(&members[1])
            || self.still_holds(&members)
        {
            self.stale = None;
            return false;
        }
        let since = self.stale.take().filter(|(_, then)| *then == members).map_or(now, |(since, _)| since);
        if now < since + SETTLE {
            self.stale = Some((since, members));
            return false;
        }
        let [gateways, nodes] = members;
        let directory = &self.directory;
        if directory.assignment().is_some_and(|(last, _)| last.gateways.iter().any(|id| !gateways.contains(id))) {
            warn!("a gateway was lost with the reports that it held, so the next results may lack them");
        }
        // The clock keeps epochs apart even if all who knew the last one have gone.
        let epoch =
            directory.peers.values().chain([directory.me()]).map(|member| member.epoch + 1).fold(now as u64, u64::max);
        let origin = gateways.iter().map(|id| directory.peers[id].started).fold(now, Time::min) - self.lateness;
        let assignment = assign(&directory.layout, epoch, gateways, &self.named(&nodes), origin, now - self.lateness);
        self.directory.follow(assignment);
        true
    }

    /// The oldest balancer decides, and the others stand by.
    fn leads(&self) -> bool {
        let me = (self.directory.me().started, self.directory.id);
        self.members(|role| matches!(role, Role::Balancer(_)))
            .iter()
            .all(|id| (self.directory.peers[id].started, *id) > me)
    }

    /// In order of name. Of two with one name the younger counts, since the other has died and been restarted.
    fn members(&self, has_role: fn(&Role) -> bool) -> Vec<MemberId> {
        let mut by_age: Vec<_> =
            self.directory.peers.iter().filter(|(_, m)| has_role(&m.role) && self.directory.agrees_with(m)).collect();
        by_age.sort_by_key(|(_, member)| member.started);
        by_age.into_iter().map(|(id, member)| (&member.name, *id)).collect::<BTreeMap<_, _>>().into_values().collect()
    }

    fn named(&self, nodes: &[MemberId]) -> Vec<Worker<'_>> {
        nodes.iter().map(|id| (self.directory.peers[id].name.as_str(), *id)).collect()
    }

    /// To run a pinned stage elsewhere would break its pin, and to leave it out would change the answer. So all wait.
    fn awaits_pinned(&mut self, nodes: &[MemberId]) -> bool {
        let Directory { layout, peers, .. } = &self.directory;
        let stranded = layout.stranded(|name| nodes.iter().any(|id| peers[id].name == name)).next();
        let awaited = stranded.map(|stage| stage.nodes.clone());
        if let Some(names) = awaited.as_ref().filter(|_| awaited != self.awaited) {
            info!("all rules wait for a node named {}, to which an agent is pinned", names.join(" or "));
        }
        self.awaited = awaited;
        self.awaited.is_some()
    }

    fn still_holds(&self, [gateways, nodes]: &[Vec<MemberId>; 2]) -> bool {
        let Some((current, _)) = self.directory.assignment() else { return false };
        let nodes = self.named(nodes);
        let mut stages = self.directory.layout.owners(&nodes).zip(&current.stages);
        let is_well = |id: MemberId| {
            let member = &self.directory.peers[&id];
            member.epoch < current.epoch || member.epoch == current.epoch && !member.broken
        };
        current.gateways == *gateways
            && stages.all(|(owners, placement)| owners.eq(placement.owners.iter().copied()))
            && current.members().chain(self.members(|role| matches!(role, Role::Sink(_)))).all(is_well)
    }
}

/// Milliseconds for which the members must stay the same, so that those who start together get one assignment.
const SETTLE: i64 = 300;
