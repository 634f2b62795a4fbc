//! Graphs that users share, counted by reference.

use std::collections::{BTreeMap, BTreeSet};

use throng_model::Time;

use crate::{Need, Scope};

/// The graphs of one host. `N` names a network with its parameters, `H` one hold (say, a query and a ticket), and `G` is
/// whatever runs a graph. A hold lapses unless it is renewed. A graph is handed back, once, when its last hold has gone.
pub struct Shares<N, H, G> {
    lease: i64,
    graphs: BTreeMap<GraphId, Graph<N, H, G>>,
    by_circle: BTreeSet<([u64; 3], GraphId)>,
    /// With the end of each lease.
    holds: BTreeMap<H, (GraphId, Time)>,
    started: u64,
}

/// Never used twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GraphId(pub u64);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Held {
    pub id: GraphId,
    /// The graph's own, which may start earlier than was asked.
    pub scope: Scope,
    /// By this call.
    pub started: bool,
}

struct Graph<N, H, G> {
    network: N,
    scope: Scope,
    holders: BTreeSet<H>,
    value: G,
}

impl<N: PartialEq, H: Ord + Clone, G> Shares<N, H, G> {
    /// With leases of `lease` milliseconds.
    pub fn new(lease: i64) -> Self {
        Shares { lease, graphs: BTreeMap::new(), by_circle: BTreeSet::new(), holds: BTreeMap::new(), started: 0 }
    }

    /// Joins a graph that meets the need, or else has `start` make one. A hold that exists is only renewed.
    pub fn hold(
        &mut self,
        now: Time,
        holder: H,
        network: N,
        need: Need,
        start: impl FnOnce(GraphId, Scope) -> G,
    ) -> Held {
        let found = self.held_by(&holder).or_else(|| self.find(&network, &need));
        let id = found.unwrap_or(GraphId(self.started));
        let graph = self.graphs.entry(id).or_insert_with(|| {
            self.started += 1;
            self.by_circle.insert((need.circle.bits(), id));
            Graph { network, scope: need.scope(), holders: BTreeSet::new(), value: start(id, need.scope()) }
        });
        graph.holders.insert(holder.clone());
        self.holds.insert(holder, (id, now + self.lease));
        Held { id, scope: graph.scope, started: found.is_none() }
    }

    /// Of the graphs that meet the need, the one that started first, as it is the likeliest to be ready.
    pub fn find(&self, network: &N, need: &Need) -> Option<GraphId> {
        let bits = need.circle.bits();
        let mut here = self.by_circle.range((bits, GraphId(0))..=(bits, GraphId(u64::MAX))).map(|(_, id)| *id);
        here.find(|id| self.graphs[id].network == *network && need.is_met_by(&self.graphs[id].scope))
    }

    /// False if there is no such hold.
    pub fn renew(&mut self, now: Time, holder: &H) -> bool {
        self.holds.get_mut(holder).map(|(_, until)| *until = now + self.lease).is_some()
    }

    /// Gives the graph if that was its last hold.
    pub fn release(&mut self, holder: &H) -> Option<(GraphId, G)> {
        let (id, _) = self.holds.remove(holder)?;
        let holders = &mut self.graphs.get_mut(&id)?.holders;
        holders.remove(holder);
        if holders.is_empty() { self.remove(id).map(|(value, _)| (id, value)) } else { None }
    }

    /// Releases the holds whose leases have ended, and gives the graphs that this frees.
    pub fn expire(&mut self, now: Time) -> Vec<(GraphId, G)> {
        let ended = self.holds.iter().filter(|(_, (_, until))| *until <= now);
        let ended: Vec<H> = ended.map(|(holder, _)| holder.clone()).collect();
        ended.iter().filter_map(|holder| self.release(holder)).collect()
    }

    /// Ends a graph that has failed, and gives it with those who held it.
    pub fn remove(&mut self, id: GraphId) -> Option<(G, BTreeSet<H>)> {
        let graph = self.graphs.remove(&id)?;
        self.by_circle.remove(&(graph.scope.circle.bits(), id));
        for holder in &graph.holders {
            self.holds.remove(holder);
        }
        Some((graph.value, graph.holders))
    }

    pub fn held_by(&self, holder: &H) -> Option<GraphId> {
        self.holds.get(holder).map(|(id, _)| *id)
    }

    pub fn holders(&self, id: GraphId) -> impl Iterator<Item = &H> {
        self.graphs.get(&id).into_iter().flat_map(|graph| &graph.holders)
    }

    pub fn get_mut(&mut self, id: GraphId) -> Option<(Scope, &mut G)> {
        self.graphs.get_mut(&id).map(|graph| (graph.scope, &mut graph.value))
    }

    pub fn graphs(&self) -> impl ExactSizeIterator<Item = (GraphId, Scope, &G)> {
        self.graphs.iter().map(|(id, graph)| (*id, graph.scope, &graph.value))
    }
}
