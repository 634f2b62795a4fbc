use std::collections::BTreeSet;

use throng_epl::PatternOp;
use throng_model::Time;

use super::node::{NEVER, Node};
use super::plan::PatternPlan;
use super::tree::{Handle, Tree};
use crate::operator::Index;

/// Finds the nodes of a tree that wait for an event or a time, without looking at the others.
#[derive(Clone)]
pub struct Waiting {
    /// By atom, filed by their tags.
    pub atoms: Vec<Index<Handle>>,
    pub timers: BTreeSet<(Time, Handle)>,
}

impl Waiting {
    pub fn of(plan: &PatternPlan, tree: &Tree) -> Self {
        let mut waiting = Waiting { atoms: plan.lookups.iter().map(Index::new).collect(), timers: BTreeSet::new() };
        let mut nodes: Vec<_> = tree.nodes().collect();
        nodes.sort_unstable_by_key(|(handle, _)| *handle);
        nodes.into_iter().for_each(|(handle, node)| waiting.insert(plan, handle, node));
        waiting
    }

    #[inline]
    pub fn insert(&mut self, plan: &PatternPlan, handle: Handle, node: &Node) {
        if let PatternOp::Atom(atom) = plan.step(node.step).op {
            self.atoms[atom].insert(&plan.lookups[atom], &node.before.tags, handle);
        } else if node.due != NEVER {
            self.timers.insert((node.due, handle));
        }
    }

    #[inline]
    pub fn remove(&mut self, plan: &PatternPlan, handle: Handle, node: &Node) {
        if let PatternOp::Atom(atom) = plan.step(node.step).op {
            self.atoms[atom].remove(&plan.lookups[atom], &node.before.tags, &handle);
        } else if node.due != NEVER {
            self.timers.remove(&(node.due, handle));
        }
    }
}
