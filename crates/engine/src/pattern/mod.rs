//! Runs event patterns.

mod combine;
mod node;
mod pairs;
mod plan;
mod run;
mod tree;
mod waiting;

use std::cmp::Reverse;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use throng_epl::{PatternOp, StreamId};
use throng_model::{Row, Time};

use crate::eval::{Env, Moment};
use crate::operator::{Entry, Match};
use crate::{Limits, Overflow};
use node::{Memory, NEVER, Node, Partial};
use pairs::Pairs;
pub use plan::PatternPlan;
use run::Run;
use tree::{Handle, Place, ROOT, Tree};
use waiting::Waiting;

/// The state of one running pattern.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Matcher {
    tree: Tree,
    /// In place of that, if the plan has them.
    pairs: Option<Box<Pairs>>,
    /// A small tree has none, and is searched whole. That makes a context's partitions cheap.
    #[serde(skip)]
    waiting: Option<Box<Waiting>>,
    /// The attempts under each `every` and `->`, and the matches and keys that nodes hold.
    partial_matches: usize,
    /// The nodes and partial matches that it started with, unless it depends on when that was.
    fresh: Option<(usize, usize)>,
}

impl Matcher {
    /// Starts the pattern at `moment.now`.
    pub fn new(plan: &PatternPlan, moment: Moment) -> Self {
        let mut matcher = Matcher::default();
        if plan.pairs.is_some() {
            return Matcher { pairs: Some(Box::default()), ..matcher };
        }
        let limits = Limits { partial_matches: usize::MAX, ..Limits::default() };
        let nothing = Partial { tags: plan.no_tags.clone(), witness: None };
        Run::new(&mut matcher, plan, moment, &limits, &mut Vec::new())
            .start(None, 0, nothing)
            .expect("there is no limit to pass");
        matcher.fresh = plan.starts_alike.then_some((matcher.tree.len(), matcher.partial_matches));
        matcher
    }

    /// Unless the event is `owned`, as one in a halo is not, the pattern's first atom ignores it. The matches come in the
    /// order of their witnesses.
    #[allow(clippy::too_many_arguments)]
    pub fn event(
        &mut self,
        plan: &PatternPlan,
        stream: StreamId,
        entry: &Arc<Entry>,
        owned: bool,
        moment: Moment,
        limits: &Limits,
        found: &mut Vec<Match>,
    ) -> Result<(), Overflow> {
        if let Some((pairs, own)) = self.pairs.as_mut().zip(plan.pairs.as_deref()) {
            return pairs.event((plan, own), (stream, entry, owned), moment, limits, found);
        }
        // All are found before any acts, so that an event never meets a filter that it has started itself.
        let mut hits = SmallVec::<[_; 4]>::new();
        let is_offered = |atom: usize| {
            let filter = &plan.filters[atom];
            filter.stream == stream && (owned || atom != 0) && Env::at(&entry.row, moment).holds(&filter.of_event)
        };
        let mut try_at = |atom: usize, handle: Handle, node: &Node| {
            let filter = &plan.filters[atom];
            if Env::at(&[&entry.row, &node.before.tags], moment).holds(&filter.with_tags) {
                hits.push((Reverse(filter.strictness), handle, filter.tag));
            }
        };
        if let Some(waiting) = &self.waiting {
            for atom in (0..plan.filters.len()).filter(|&atom| is_offered(atom)) {
                let near = waiting.atoms[atom].find(&plan.lookups[atom], &Env::at(&entry.row, moment));
                near.iter().for_each(|&handle| try_at(atom, handle, &self.tree[handle.place]));
            }
        } else {
            for (handle, node) in self.tree.nodes() {
                match plan.step(node.step).op {
                    PatternOp::Atom(atom) if is_offered(atom) => try_at(atom, handle, node),
                    _ => {}
                }
            }
        }
        hits.sort_unstable();
        let earlier = found.len();
        let mut run = Run::new(self, plan, moment, limits, found);
        hits.iter().try_for_each(|&(_, handle, tag)| run.arrive(handle, tag, entry))?;
        self.settle(plan, &mut found[earlier..]);
        Ok(())
    }

    /// Its next timer, which lies after the moment at which it was set.
    pub fn due(&self) -> Option<Time> {
        self.pairs.as_ref().map_or_else(|| self.next_timer().map(|(due, _)| due), |pairs| pairs.due())
    }

    /// Fires the timers that are due at `moment.now`. The matches come in the order of their witnesses.
    pub fn tick(
        &mut self,
        plan: &PatternPlan,
        moment: Moment,
        limits: &Limits,
        found: &mut Vec<Match>,
    ) -> Result<(), Overflow> {
        if let Some((pairs, own)) = self.pairs.as_mut().zip(plan.pairs.as_deref()) {
            pairs.tick(own, moment.now);
            return Ok(());
        }
        let earlier = found.len();
        while let Some((_, handle)) = self.next_timer().filter(|(due, _)| *due <= moment.now) {
            Run::new(self, plan, moment, limits, found).ring(handle.place)?;
        }
        self.settle(plan, &mut found[earlier..]);
        Ok(())
    }

    /// Whether it holds no more than a new one would, whenever that was started. A keyed context then forgets it.
    pub fn is_idle(&self) -> bool {
        if let Some(pairs) = &self.pairs {
            return pairs.is_idle();
        }
        self.fresh == Some((self.tree.len(), self.partial_matches)) && self.tree.nodes().all(|(_, node)| !node.worn)
    }

    /// Adds the state of another slice of a pattern that divides.
    pub fn merge(&mut self, plan: &PatternPlan, mut other: Matcher) {
        if let Some((pairs, theirs)) = self.pairs.as_mut().zip(other.pairs.take()) {
            return pairs.merge(*theirs);
        }
        let (Some(head), Some(other_head)) = (self.head(plan), other.head(plan)) else { return };
        for attempt in other.attempts(other_head) {
            self.tree.graft(Some(ROOT), &other.tree, attempt);
        }
        let theirs = std::mem::replace(&mut other.tree[other_head].memory, Memory::Nothing);
        if let (Memory::Distinct(keys), Memory::Distinct(theirs)) = (&mut self.tree[head].memory, theirs) {
            keys.merge(*theirs);
        }
    }

    /// Keeps the partial matches whose first event passes, which is asked with its atom. It is always the last call before
    /// state that has been stored or merged runs again, so it builds the indexes anew. A pattern that does not divide
    /// keeps all.
    pub fn retain(&mut self, plan: &PatternPlan, keeps: &dyn Fn(usize, &Row) -> bool) {
        if let Some((pairs, own)) = self.pairs.as_mut().zip(plan.pairs.as_deref()) {
            return pairs.retain(own, |row| keeps(0, row));
        }
        self.waiting = None;
        let places: Vec<_> = self.tree.nodes().map(|(handle, _)| handle.place).collect();
        self.partial_matches = 0;
        for place in places {
            let node = &mut self.tree[place];
            if let Memory::Distinct(keys) = &mut node.memory {
                keys.retain(|event| keeps(0, event));
                node.due = keys.due();
            }
            self.partial_matches += self.weight(plan, place);
        }
        for attempt in self.head(plan).map(|head| self.attempts(head)).unwrap_or_default() {
            if !self.tree[attempt].before.witness.as_ref().is_none_or(|first| keeps(0, &first.row)) {
                self.remove(plan, attempt);
            }
        }
        self.rebuild(plan);
    }

    /// The node of the pattern's head, if it has one.
    fn head(&self, plan: &PatternPlan) -> Option<Place> {
        let head = plan.head?;
        self.tree.nodes().find(|(_, node)| node.step == head).map(|(handle, _)| handle.place)
    }

    /// All that the head has started.
    fn attempts(&self, head: Place) -> Vec<Place> {
        self.tree.children(ROOT).filter(|&child| head != ROOT && child != head).collect()
    }

    fn next_timer(&self) -> Option<(Time, Handle)> {
        match &self.waiting {
            Some(waiting) => waiting.timers.first().copied(),
            None => self.tree.nodes().map(|(handle, node)| (node.due, handle)).filter(|(due, _)| *due != NEVER).min(),
        }
    }

    #[inline]
    fn add(&mut self, plan: &PatternPlan, parent: Option<Place>, node: Node) -> Handle {
        let handle = self.tree.add(parent, node);
        self.partial_matches += self.weight(plan, handle.place);
        if let Some(waiting) = &mut self.waiting {
            waiting.insert(plan, handle, &self.tree[handle.place]);
        }
        handle
    }

    /// With all below it.
    fn remove(&mut self, plan: &PatternPlan, place: Place) {
        while let Some(child) = self.tree.first_child(place) {
            self.remove(plan, child);
        }
        self.partial_matches -= self.weight(plan, place);
        if let Some(waiting) = &mut self.waiting {
            waiting.remove(plan, self.tree.handle(place), &self.tree[place]);
        }
        // A node with no witness may be one that a new matcher has, and only `every` puts the like in its place.
        if self.tree[place].before.witness.is_none()
            && let Some(parent) = self.tree.parent(place)
        {
            self.tree[parent].worn |= !plan.step(self.tree[parent].step).is_every();
        }
        self.tree.remove(place);
    }

    fn set_timer(&mut self, place: Place, due: Time) {
        let (handle, old) = (self.tree.handle(place), std::mem::replace(&mut self.tree[place].due, due));
        if let Some(waiting) = self.waiting.as_mut().filter(|_| old != due) {
            waiting.timers.remove(&(old, handle));
            waiting.timers.extend((due != NEVER).then_some((due, handle)));
        }
    }

    /// What a node adds to the partial matches.
    #[inline]
    fn weight(&self, plan: &PatternPlan, place: Place) -> usize {
        let node = &self.tree[place];
        usize::from(plan.step(node.step).is_attempt) + node.memory.held()
    }

    /// Ends an event or a tick, when no place is in use.
    #[inline]
    fn settle(&mut self, plan: &PatternPlan, found: &mut [Match]) {
        found.sort_by(|a, b| a.witness.cmp(&b.witness));
        if self.tree.is_sparse() || self.waiting.is_none() && self.tree.len() > FEW_NODES {
            self.rebuild(plan);
        }
    }

    fn rebuild(&mut self, plan: &PatternPlan) {
        self.tree = std::mem::take(&mut self.tree).compacted();
        self.waiting = (self.tree.len() > FEW_NODES).then(|| Box::new(Waiting::of(plan, &self.tree)));
    }
}

/// Up to here, looking at every node is quicker than keeping indexes.
const FEW_NODES: usize = 24;
