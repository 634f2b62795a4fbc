//! Finds in the old rules the state that the new ones claim.

use std::collections::{BTreeSet, VecDeque};
use std::mem::discriminant;

use foldhash::HashMap;
use throng_engine::plan::{Method, same_points};
use throng_epl::{Action, Origin, Source, StreamId};

use super::Bequest;
use super::claims::{Claim, statements, stores, trackers};
use crate::{Kind, Layout, Route};

/// Two sets of rules, side by side.
pub struct Twins<'a> {
    old: &'a Layout,
    new: &'a Layout,
    /// By new number: the old one.
    pub statements: Vec<Option<usize>>,
    pub streams: Vec<Option<StreamId>>,
    /// By old number: the stages that run a statement, and those that keep a store up.
    running: Vec<Vec<usize>>,
    keeping: Vec<Vec<usize>>,
}

impl<'a> Twins<'a> {
    pub fn new(old: &'a Layout, new: &'a Layout) -> Self {
        let (before, after) = (old.plan.program.digests(), new.plan.program.digests());
        let (mut running, mut keeping) =
            (vec![Vec::new(); before.statements.len()], vec![Vec::new(); before.streams.len()]);
        for stage in 0..old.stages.len() {
            statements(old, stage).for_each(|number| running[number].push(stage));
            stores(old, stage).into_iter().for_each(|store| keeping[store].push(stage));
        }
        let (statements, streams) =
            (pair(&before.statements, &after.statements), pair(&before.streams, &after.streams));
        Twins { old, new, statements, streams, running, keeping }
    }

    /// Finds one old stage that has all of a claim, if possible among the `sources` that are needed anyway.
    pub fn meet(&self, claim: &Claim, stage: usize, sources: &BTreeSet<usize>) -> Option<Bequest> {
        let statements: Vec<_> =
            claim.statements.iter().map(|&new| Some([new, self.same_state(new)?])).collect::<Option<_>>()?;
        let stores: Vec<_> = claim.stores.iter().map(|&new| Some([new, self.streams[new]?])).collect::<Option<_>>()?;
        // A table's aggregates would hold for good what an `into table` that has gone had yet to take away.
        let is_orphan = |writer: &usize| {
            matches!(self.old.plan.program.statements[*writer].action, Action::Accumulate(_))
                && statements.iter().all(|[_, old]| old != writer)
        };
        if stores.iter().flat_map(|&[_, old]| self.old.plan.writers(old)).any(is_orphan) {
            return None;
        }
        let homes: Vec<_> = (statements.iter().map(|&[_, old]| &self.running[old]))
            .chain(stores.iter().map(|&[_, old]| &self.keeping[old]))
            .collect();
        let (source, trackers) = (homes.first()?.iter().copied())
            .filter(|source| homes.iter().all(|stages| stages.contains(source)))
            .filter_map(|source| {
                let twin =
                    |&new: &usize| Some([new, trackers(self.old, source).find(|&old| self.track_alike(new, old))?]);
                Some((source, claim.trackers.iter().map(twin).collect::<Option<_>>()?))
            })
            .min_by_key(|(source, _)| !sources.contains(source))?;
        Some(Bequest { stage: [stage, source], statements, stores, trackers })
    }

    /// A statement's twin, if that keeps its state in the same form.
    fn same_state(&self, number: usize) -> Option<usize> {
        let twin = self.statements[number].filter(|_| self.old.plan.optimized == self.new.plan.optimized)?;
        let agree = match (&self.new.plan.steps[number].as_ref()?.method, &self.old.plan.steps[twin].as_ref()?.method) {
            (Method::Fused { into: new, .. }, Method::Fused { into: old, .. }) => self.statements[*new] == Some(*old),
            (new, old) => discriminant(new) == discriminant(old),
        };
        agree.then_some(twin)
    }

    fn track_alike(&self, new: usize, old: usize) -> bool {
        let [new, old] = [&self.new.stages[new], &self.old.stages[old]];
        let (Kind::Tracker { source, spot, .. }, Kind::Tracker { source: theirs, spot: at, .. }) =
            (&new.kind, &old.kind)
        else {
            return false;
        };
        let (input, other) = (&new.inputs[0], &old.inputs[0]);
        self.streams[input.stream] == Some(other.stream)
            && matches!((&input.route, &other.route), (Route::ByKey(a), Route::ByKey(b)) if a == b)
            && same_points((&Source { origin: Origin::Stream(other.stream), ..(**source).clone() }, spot), (theirs, at))
    }
}

/// For each new digest, the place of an equal old one. Several that are equal pair up in order.
fn pair(old: &[u64], new: &[u64]) -> Vec<Option<usize>> {
    let mut places = HashMap::<u64, VecDeque<usize>>::default();
    old.iter().enumerate().for_each(|(place, digest)| places.entry(*digest).or_default().push_back(place));
    new.iter().map(|digest| places.get_mut(digest)?.pop_front()).collect()
}
