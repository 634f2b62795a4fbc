use throng_model::Time;
use throng_slicing::wire::{Assignment, Cuts, Digest, Placement, SliceLoad};
use throng_slicing::{Layout, Placed, Worker, place};

use crate::roster::Roster;

/// Decides when the load is uneven enough to move slices for.
#[derive(Default)]
pub struct Leveller {
    measure: Option<Measure>,
    /// Since when the loads have been uneven, and in which epoch.
    uneven: Option<(Time, u64)>,
    /// How many tries in a row have not levelled them.
    tries: u32,
    next_try: Time,
    /// Since when one node has been the busiest by far.
    hot_since: Option<Time>,
}

/// What the slices cost at a checkpoint.
struct Measure {
    rules: Digest,
    cuts: Vec<Cuts>,
    loads: Vec<SliceLoad>,
}

impl Leveller {
    /// Whether it wants a checkpoint, for the samples that come with one.
    pub fn watch(&mut self, plan: &Assignment, roster: &Roster, now: Time) -> bool {
        let Some(loads) = node_loads(plan, roster) else { return false };
        let (peak, mean) = (loads.iter().copied().fold(0.0, f64::max), loads.iter().sum::<f64>() / loads.len() as f64);
        if peak < NOTABLE || peak <= UNEVEN * mean {
            (self.uneven, self.hot_since, self.tries, self.next_try) = (None, None, 0, Time::MIN);
            return false;
        }
        self.hot_since.get_or_insert(now);
        let (since, _) =
            *self.uneven.insert(self.uneven.filter(|(_, of)| *of == plan.epoch).unwrap_or((now, plan.epoch)));
        now >= self.next_try.max(since + SUSTAINED)
    }

    /// To be called as a checkpoint is committed. Says why slices should move, if they should.
    pub fn consider(
        &mut self,
        plan: &mut Assignment,
        roster: &Roster,
        rotate_every: i64,
        now: Time,
    ) -> Option<&'static str> {
        let peak = node_loads(plan, roster)?.into_iter().fold(0.0, f64::max);
        let loads = roster.states(plan).into_iter().flatten().flat_map(|state| state.loads.clone()).collect();
        self.measure = Some(Measure { rules: plan.era().rules, cuts: plan.newest().cuts.clone(), loads });
        if !self.watch(plan, roster, now) {
            return None;
        }
        let (rules, peers) = (plan.era().rules, &roster.directory.peers);
        let workers: Vec<_> = plan.nodes.iter().filter_map(|id| Some((peers.get(id)?.name.as_str(), *id))).collect();
        let placed = |turn| Some(self.placed(roster.directory.layout(rules)?, rules, &workers, turn));
        let (now_placed, next_turn) = (placed(plan.turn)?, placed(plan.turn.wrapping_add(1))?);
        let turn_due = self.hot_since.map(|since| since + rotate_every).filter(|&due| due > now);
        self.next_try = (now + (FIRST_PAUSE << self.tries) - FIRST_PAUSE).min(turn_due.unwrap_or(now + rotate_every));
        self.tries = (self.tries + 1).min(MAX_DOUBLINGS);
        if next_turn.stages != now_placed.stages
            && self.hot_since.take_if(|since| now - *since >= rotate_every).is_some()
        {
            plan.turn = plan.turn.wrapping_add(1);
            return Some("a hot spot moves on");
        }
        (now_placed.peak < (1.0 - GAIN) * peak).then_some("the load was uneven")
    }

    pub fn place(&self, layout: &Layout, rules: Digest, workers: &[Worker], turn: u32) -> Vec<Placement> {
        self.placed(layout, rules, workers, turn).stages
    }

    /// A load that is too small to matter is mostly noise, and even shares do better when it grows.
    fn placed(&self, layout: &Layout, rules: Digest, workers: &[Worker], turn: u32) -> Placed {
        let is_notable =
            |measure: &Measure| measure.loads.iter().map(|slice| f64::from(slice.load)).sum::<f64>() >= NOTABLE;
        match self.measure.as_ref().filter(|measure| measure.rules == rules && is_notable(measure)) {
            Some(Measure { cuts, loads, .. }) => place(layout, workers, cuts, loads, turn),
            None => place(layout, workers, &[], &[], turn),
        }
    }
}

/// None until all have measured.
fn node_loads(plan: &Assignment, roster: &Roster) -> Option<Vec<f64>> {
    let measured = roster.states(plan).into_iter().zip(&plan.nodes).map(|(state, node)| {
        let is_idle = !plan.stages.iter().any(|stage| stage.owners.contains(node));
        state.filter(|state| is_idle || !state.loads.is_empty()).map(|state| state.load() as f64)
    });
    measured.collect()
}

/// A fortieth of a core, in microseconds per second.
const NOTABLE: f64 = 25_000.0;

/// The busiest node's load against the mean, and the part of it that a move must promise to take off.
const UNEVEN: f64 = 1.15;
const GAIN: f64 = 0.07;

/// In milliseconds. Loads are means over three seconds already.
const SUSTAINED: i64 = 500;

/// After tries that did not help, it waits 0, 4, 12, 28 and then 60 seconds.
const FIRST_PAUSE: i64 = 4_000;
const MAX_DOUBLINGS: u32 = 4;
