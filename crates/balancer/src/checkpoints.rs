use throng_model::Time;
use throng_slicing::wire::{Assignment, Checkpoint, NodeState, Role, Source, Standing};

use crate::roster::Roster;

/// Names the cuts, and turns each into a checkpoint once all slices have stored their state there.
#[derive(Default)]
pub struct Checkpointer {
    /// When the last cut was committed or given up.
    pub ended: Time,
    /// How long the slices stood still for the last.
    cost: i64,
    /// How many in a row were missed.
    misses: u32,
    /// The cut that waits only for subscribers, and since when.
    complete: Option<(Time, Time)>,
}

impl Checkpointer {
    /// Says whether it committed one.
    pub fn advance(&mut self, plan: &mut Assignment, roster: &Roster, now: Time) -> bool {
        let (Some(cut), states) = (plan.cut, roster.states(plan)) else { return false };
        if cut > plan.end() || states.iter().flatten().any(|state| state.missed == plan.cut) {
            (plan.cut, self.ended, self.misses) = (None, now, (self.misses + 1).min(MAX_DOUBLINGS));
            return false;
        }
        let is_saved = states.iter().all(|state| state.is_some_and(|state| state.saved == plan.cut));
        if !is_saved || !roster.senders(plan).iter().all(|state| state.is_some_and(|state| state.delivered >= cut)) {
            return false;
        }
        // A subscriber that is behind the checkpoint, or lacks the next rules, would have a gap.
        let (_, since) = *self.complete.insert(self.complete.filter(|(at, _)| *at == cut).unwrap_or((cut, now)));
        let ends_era = plan.era_end() == plan.cut;
        let lacks_rules =
            ends_era && roster.subscribers().any(|(_, member, _)| member.rules != plan.latest_era().rules);
        let lacks_mail = mailed(roster).any(|stored| stored < Some(cut));
        if (roster.given() < cut || lacks_rules || lacks_mail)
            && now - since < if ends_era { WAIT_AT_ERA_END } else { WAIT }
        {
            return false;
        }
        let cuts = plan.stages.iter().map(|stage| stage.cuts.clone()).collect();
        plan.checkpoints.push(Checkpoint { at: cut, epoch: plan.epoch, rules: plan.era().rules, cuts });
        self.cost = states.iter().flatten().map(|state| i64::from(state.save_millis)).fold(0, i64::max);
        (plan.cut, plan.stored, self.ended, self.misses) = (None, stored(roster).or(plan.stored), now, 0);
        plan.mailed = mailed(roster).fold(plan.mailed, Option::max);
        for source in &mut plan.sources {
            let holder = roster.holder(source).filter(|(id, ..)| *id == source.member);
            source.end = holder.map_or(source.end, |(.., state)| state.log_end);
        }
        prune(plan);
        true
    }

    /// Names a cut if one is due, a little ahead of the fastest slice.
    pub fn schedule(&self, plan: &mut Assignment, roster: &Roster, every: i64, is_urgent: bool, now: Time) {
        plan.stored = plan.stored.or(stored(roster));
        let (Some(front), newest) = (front(plan, roster), plan.newest().at) else { return };
        let covered = plan.needed_by(plan.newest());
        let closed = plan.sources.iter().map(Source::until).filter(|&until| covered < until && until < Time::MAX).max();
        let is_near = |time: Time| front.saturating_add(2 * MARGIN) >= time;
        let is_needed = is_urgent || is_near(plan.end()) || closed.is_some_and(is_near);
        let pause = if is_needed { 0 } else { (every - MARGIN).max(SPACING * self.cost) };
        if plan.cut.is_some() || now - self.ended < pause.max(i64::from(self.misses) * RETRY) {
            return;
        }
        // Slices that catch up are fast, but cannot pass the gateways' clocks.
        let watermark = roster.senders(plan).iter().flatten().map(|state| state.watermark).fold(Time::MAX, Time::min);
        let cut = (front + (MARGIN << self.misses)).min(watermark.max(front).saturating_add(MARGIN)).max(newest + 1);
        let cut = if is_near(plan.end()) { plan.end() } else { cut.min(plan.end()) };
        plan.cut = Some(cut).filter(|&cut| cut > newest);
    }

    /// Whether a new epoch would have little to do again.
    pub fn is_fresh(&self, plan: &Assignment, roster: &Roster, now: Time) -> bool {
        let just_committed = self.misses == 0 && now - self.ended < MARGIN && plan.newest().epoch == plan.epoch;
        just_committed || front(plan, roster).is_some_and(|front| front - plan.newest().at < 2 * MARGIN)
    }
}

/// The frontier of the fastest slice, or of the slowest gateway if there is no slice. None until all have begun.
fn front(plan: &Assignment, roster: &Roster) -> Option<Time> {
    let states: Vec<&NodeState> = roster.states(plan).into_iter().collect::<Option<_>>()?;
    match plan.stages.is_empty() {
        false => states.iter().filter_map(|state| Some(state.frontiers?[1])).max(),
        true if plan.sources.iter().all(|source| source.standing == Standing::Out) => Some(plan.end()),
        true => roster.senders(plan).iter().map(|state| Some(state.as_ref()?.delivered.max(plan.start()))).min()?,
    }
}

fn stored(roster: &Roster) -> Option<Time> {
    let stored = |role: &Role| if let Role::Sink { stored, .. } = role { *stored } else { None };
    roster.directory.peers.values().filter_map(|member| stored(&member.role)).min()
}

fn mailed(roster: &Roster) -> impl Iterator<Item = Option<Time>> {
    roster.directory.peers.values().filter_map(|member| Some(member.courier()?.stored))
}

/// Keeps the newest two, in case one is damaged, the recent ones for subscribers that lose touch, and one each for sinks
/// and for the courier.
fn prune(plan: &mut Assignment) {
    let (newest, times) = (plan.newest().at, Vec::from_iter(plan.checkpoints.iter().map(|checkpoint| checkpoint.at)));
    let last_by = |time: Time| times.iter().copied().rfind(|&at| at <= time);
    let is_in_reach = |at: &Time| newest - at < KEPT_FOR_SINKS && plan.eras.len() < MAX_ERAS;
    let owed = [plan.stored, plan.mailed].map(|stored| stored.and_then(last_by).filter(is_in_reach));
    let oldest = last_by(newest - KEPT_FOR).unwrap_or(Time::MIN).max(times[times.len().saturating_sub(MAX_KEPT)]);
    plan.checkpoints.retain(|checkpoint| checkpoint.at >= oldest || owed.contains(&Some(checkpoint.at)));
    let first = plan.era_at(plan.checkpoints[0].at).from;
    plan.eras.retain(|era| era.from >= first);
}

/// All in milliseconds. A cut lies this far ahead, since the balancer's news of the slices is half a second old.
const MARGIN: i64 = 1_000;
const MAX_DOUBLINGS: u32 = 8;
const RETRY: i64 = 250;

/// Slices spend at most one part in this many on saving.
const SPACING: i64 = 10;

const WAIT: i64 = 2_000;
const WAIT_AT_ERA_END: i64 = 5_000;
const KEPT_FOR: i64 = 30_000;
const KEPT_FOR_SINKS: i64 = 3_600_000;
const MAX_KEPT: usize = 16;

/// Every member has the rules of each open.
const MAX_ERAS: usize = 16;
