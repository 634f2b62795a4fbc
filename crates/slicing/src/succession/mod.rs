//! Hands the state of old rules on to new ones.

mod claims;
mod twins;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use throng_engine::{Plan, State};
use throng_epl::StreamId;

use crate::slice::Work;
use crate::{Layout, Saved, Slice};
use claims::claims;
use twins::Twins;

/// What each stage of new rules takes from the stages of the old ones.
#[derive(Debug)]
pub struct Succession {
    old: Arc<Plan>,
    bequests: Vec<Bequest>,
    /// By new stage: its places in `bequests`.
    by_stage: Vec<Vec<usize>>,
    /// By old stream: the same stream in the new rules.
    streams: Vec<Option<StreamId>>,
    /// By new statement: whether it is unchanged, and has no state of its own.
    carries_on: Vec<bool>,
    fresh: Vec<String>,
    warm_up: Option<i64>,
}

/// A claim that the old rules can meet. Each part is a pair of its new number and its old one.
#[derive(Debug)]
struct Bequest {
    stage: [usize; 2],
    statements: Vec<[usize; 2]>,
    stores: Vec<[StreamId; 2]>,
    trackers: Vec<[usize; 2]>,
}

impl Succession {
    pub fn new(old: &Layout, new: &Layout) -> Self {
        let (twins, plan) = (Twins::new(old, new), &new.plan);
        let (mut bequests, mut by_stage) = (Vec::<Bequest>::new(), vec![Vec::<usize>::new(); new.stages.len()]);
        let (mut fresh, mut lacks_store) = (BTreeSet::new(), false);
        for stage in 0..new.stages.len() {
            let mut sources = BTreeSet::new();
            for claim in claims(new, stage) {
                let Some(bequest) = twins.meet(&claim, stage, &sources) else {
                    lacks_store |= claim.stores.iter().any(|&store| !plan.writers(store).is_empty());
                    fresh.extend(claim.statements);
                    continue;
                };
                sources.insert(bequest.stage[1]);
                claim.trackers.iter().chain([&stage]).for_each(|&heir| by_stage[heir].push(bequests.len()));
                bequests.push(bequest);
            }
        }
        let horizons = new.horizons();
        let warm_up = fresh.iter().try_fold(0, |most, &number| Some(horizons[number]?.max(most)));
        let mut streams = vec![None; old.plan.program.streams.len()];
        for (new, old) in twins.streams.iter().enumerate() {
            old.iter().for_each(|&old| streams[old] = Some(new));
        }
        let carries_on = (plan.steps.iter().zip(&twins.statements))
            .map(|(step, twin)| twin.is_some() && step.as_ref().is_some_and(|step| !step.remembers()))
            .collect();
        let name = |number: usize| plan.program.name(plan.program.statements[number].target).to_owned();
        let (fresh, warm_up) = (fresh.into_iter().map(name).collect(), warm_up.filter(|_| !lacks_store));
        Succession { old: old.plan.clone(), bequests, by_stage, streams, carries_on, fresh, warm_up }
    }

    /// The milliseconds of input that rebuild all state which is not inherited. There is no bound if some of that never
    /// expires, or lies in a named window, a table or a variable.
    pub fn warm_up(&self) -> Option<i64> {
        self.warm_up
    }

    /// The old stages whose state a new stage needs, in order.
    pub fn sources(&self, stage: usize) -> Vec<usize> {
        self.of(stage).flat_map(Bequest::sources).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// The new statements that have state and do not inherit it, in order. Each is named by its target.
    pub fn fresh(&self) -> &[String] {
        &self.fresh
    }

    /// Merges the states of each old stage's slices.
    fn gather(&self, parts: Vec<(usize, Saved)>) -> BTreeMap<usize, Saved> {
        let mut stages = BTreeMap::<usize, Saved>::new();
        for (stage, part) in parts {
            let whole = match stages.remove(&stage) {
                Some(others) => others.merge(&self.old, part),
                None => part,
            };
            stages.insert(stage, whole);
        }
        stages
    }

    fn of(&self, stage: usize) -> impl Iterator<Item = &Bequest> {
        self.by_stage[stage].iter().map(|&place| &self.bequests[place])
    }
}

impl Slice {
    /// Takes its share of the old rules' state at the frontier that it has reached. What was stopped there is not taken.
    ///
    /// `old` has the state of every slice of its stage's [`Succession::sources`], merged or not. It takes them all, since
    /// the new rules may divide the same state by another key or grid.
    pub fn inherit(&mut self, succession: &Succession, old: Vec<(usize, Saved)>) {
        let (stage, mut old) = (self.id.stage as usize, succession.gather(old));
        let intact: Vec<_> = succession.of(stage).filter(|bequest| bequest.is_intact(&old)).collect();
        let whole = match self.save() {
            Saved::Rules(mut state) => {
                for bequest in intact {
                    if let Some(Saved::Rules(theirs)) = old.get_mut(&bequest.stage[1]) {
                        bequest.hand_over(theirs, &mut state, &succession.streams);
                    }
                }
                state.revive(|number| succession.carries_on[number]);
                Saved::Rules(state)
            }
            own => {
                let mut trackers = intact.iter().flat_map(|bequest| &bequest.trackers);
                trackers.find(|[new, _]| *new == stage).and_then(|[_, twin]| old.remove(twin)).unwrap_or(own)
            }
        };
        self.work = Work::resume(&self.router, self.id, whole);
        if let Work::Rules(engine) = &mut self.work {
            engine.refill();
            // A snapshot that nobody read under the old rules may be read now.
            engine.wake();
        }
    }
}

impl Bequest {
    /// A stage and its trackers must agree on whether they inherit, so each needs to see the others' state.
    fn sources(&self) -> impl Iterator<Item = usize> {
        self.trackers.iter().chain([&self.stage]).map(|[_, old]| *old)
    }

    fn is_intact(&self, old: &BTreeMap<usize, Saved>) -> bool {
        self.sources().all(|source| match old.get(&source) {
            Some(Saved::Rules(state)) => self.statements.iter().all(|&[_, old]| !state.is_stopped(old)),
            Some(Saved::Tracking(_) | Saved::Thinning) => true,
            Some(Saved::Stopped(_)) | None => false,
        })
    }

    fn hand_over(&self, from: &mut State, to: &mut State, streams: &[Option<StreamId>]) {
        self.statements.iter().for_each(|&[new, old]| to.take_statement(new, from, old, streams));
        self.stores.iter().for_each(|&[new, old]| to.take_store(new, from, old));
    }
}
