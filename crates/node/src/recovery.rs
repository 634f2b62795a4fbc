//! Brings a node's slices to where an epoch starts.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use throng_member::{StateId, decode};
use throng_slicing::wire::{Assignment, SliceId};
use throng_slicing::{Directory, Router, Saved, Slice, Succession};

pub struct Recovery {
    assignment: Arc<Assignment>,
    router: Arc<Router>,
    /// By own slice: the states that it takes from.
    needs: BTreeMap<SliceId, Vec<StateId>>,
    /// If the rules change at the checkpoint.
    succession: Option<Arc<Succession>>,
}

/// What a slice takes over from the old rules, once it has warmed up.
pub type Heirloom = (Arc<Succession>, Vec<(usize, Saved)>);

impl Recovery {
    /// None until the rules that it needs are open.
    pub fn new(directory: &Directory) -> Option<Self> {
        let (assignment, router) = directory.running()?;
        let checkpoint = &assignment.resume;
        let succession = match checkpoint.epoch != 0 && assignment.opens_era() {
            true => Some(Arc::new(Succession::new(directory.layout(checkpoint.rules)?, &router.layout))),
            false => None,
        };
        let state = |stage: usize, slice| StateId {
            epoch: checkpoint.epoch,
            at: checkpoint.at,
            slice: SliceId { stage: stage as u32, slice },
        };
        let needs = |SliceId { stage, slice }| match (&succession, stage as usize) {
            (Some(succession), stage) => {
                let whole =
                    |old: usize| (0..checkpoint.cuts.get(old).map_or(0, |cuts| cuts.slices())).map(move |n| (old, n));
                succession.sources(stage).into_iter().flat_map(whole).map(|(old, slice)| state(old, slice)).collect()
            }
            (None, stage) => {
                let old = checkpoint.cuts.get(stage).map(|old| assignment.stages[stage].cuts.overlapping(slice, old));
                old.into_iter().flatten().map(|slice| state(stage, slice)).collect()
            }
        };
        let own = router.all_slices().filter(|&id| assignment.owner(id) == directory.id);
        let needs = own.map(|id| (id, needs(id))).collect();
        Some(Recovery { assignment, router, needs, succession })
    }

    pub fn states(&self) -> BTreeSet<StateId> {
        self.needs.values().flatten().copied().collect()
    }

    /// Fails with the name of a state that cannot be decoded.
    pub fn finish(
        self,
        states: &BTreeMap<StateId, Vec<u8>>,
    ) -> Result<Vec<(SliceId, Slice, Option<Heirloom>)>, String> {
        let Recovery { assignment, router, needs, succession } = self;
        let read = |id: StateId| {
            let saved = states.get(&id).and_then(|bytes| decode::<Saved>(bytes));
            saved
                .map(|saved| (id.slice.stage as usize, saved))
                .ok_or_else(|| format!("{} cannot be decoded", id.name()))
        };
        let start = |(id, needs): (SliceId, Vec<StateId>)| {
            let parts = needs.into_iter().map(read).collect::<Result<Vec<_>, _>>()?;
            let empty = || Slice::new(router.clone(), assignment.epoch, id, assignment.start());
            if let Some(succession) = &succession {
                return Ok((id, empty(), Some((succession.clone(), parts))));
            }
            let whole = parts.into_iter().map(|(_, saved)| saved).reduce(|a, b| a.merge(&router.layout.plan, b));
            let restore = |whole| Slice::restore(router.clone(), assignment.epoch, id, assignment.start(), whole);
            Ok((id, whole.map_or_else(empty, restore), None))
        };
        needs.into_iter().map(start).collect()
    }
}
