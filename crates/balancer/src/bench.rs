use std::collections::BTreeMap;

use throng_model::Time;
use throng_slicing::wire::{Assignment, MemberId};
use tracing::warn;

use crate::roster::Roster;

/// Keeps work from a node that the balancer hears but others do not, as it would break one epoch after another.
#[derive(Default)]
pub struct Bench {
    /// When each was last part of a broken link.
    suspects: BTreeMap<MemberId, Time>,
    /// Until when.
    benched: BTreeMap<MemberId, Time>,
}

impl Bench {
    pub fn holds(&self, node: MemberId, now: Time) -> bool {
        self.benched.get(&node).is_some_and(|&until| now < until)
    }

    /// To be called as a broken epoch ends.
    pub fn blame(&mut self, plan: &Assignment, roster: &Roster, now: Time) {
        self.suspects.retain(|_, at| now - *at < MEMORY);
        self.benched.retain(|_, until| now < *until);
        let mut counts = BTreeMap::<MemberId, usize>::new();
        let links = roster.broken_links(plan).into_iter().filter(|[_, lost]| roster.has_node(*lost));
        links.flatten().filter(|id| plan.nodes.contains(id)).for_each(|node| *counts.entry(node).or_default() += 1);
        let again = counts.iter().filter(|(node, _)| self.suspects.contains_key(node)).max_by_key(|(_, count)| **count);
        if let Some((node, member)) = again.and_then(|(node, _)| roster.directory.peers.get_key_value(node)) {
            warn!(
                "{} keeps losing touch with other members, and gets no slices for a while",
                member.name.escape_debug()
            );
            self.benched.insert(*node, now + REST);
        }
        self.suspects.extend(counts.into_keys().map(|node| (node, now)));
    }
}

/// In milliseconds. A node that is still cut off after its rest is benched again at once.
const REST: i64 = 30_000;
const MEMORY: i64 = REST + 15_000;
