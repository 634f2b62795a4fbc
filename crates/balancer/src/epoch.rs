//! Ends one epoch and begins the next.

use throng_model::Time;
use throng_slicing::wire::{Assignment, Checkpoint, Era, Flaw, Placement, Source, Standing, Subscriber, Subscription};
use throng_slicing::{Layout, Worker};
use tracing::{error, info};

use crate::roster::Roster;
use crate::sources;

/// Why the epoch cannot go on, if it cannot.
pub fn breakage(plan: &Assignment, roster: &Roster) -> Option<&'static str> {
    let is_back = |source: &Source| {
        roster.holder(source).is_some_and(|(id, ..)| id != source.member || source.standing == Standing::Fenced)
    };
    let reasons = [
        (plan.nodes.is_empty(), "nothing ran"),
        (!plan.nodes.iter().all(|&id| roster.has_node(id)), "a node has gone"),
        (plan.senders().any(is_back), "a gateway is back"),
        (!roster.broken_links(plan).is_empty(), "members lost touch"),
        (unusable(plan, roster).is_some(), "a checkpoint is unusable"),
        (roster.directory.peers.values().any(|member| member.serial >= plan.serial), "the store has lost assignments"),
    ];
    reasons.into_iter().find_map(|(holds, reason)| holds.then_some(reason))
}

/// Drops the checkpoint that a node could not read. If it was the last, the rules start afresh at a time from which
/// nothing has been published, and warm up for as long as `warm_up` allows.
pub fn discard_unusable(plan: &mut Assignment, roster: &Roster, warm_up: i64) {
    let Some(why) = unusable(plan, roster) else { return };
    error!("a checkpoint cannot be used, so the rules go back to an earlier one: {why}");
    plan.checkpoints.retain(|checkpoint| checkpoint.at < plan.resume.at);
    if plan.checkpoints.is_empty() {
        let (from, rules) = (plan.resume.at, plan.era().rules);
        let horizon = roster.directory.layout(rules).and_then(|layout| layout.horizon());
        let warm_up_from = (from - horizon.map_or(warm_up, |horizon| horizon.min(warm_up))).max(plan.origin);
        plan.eras.retain(|era| era.from > from);
        plan.eras.insert(0, Era { from, rules, warm_up_from, opener: 0 });
        plan.checkpoints.push(Checkpoint { at: from, ..Checkpoint::default() });
        confess(
            plan,
            from,
            format!(
                "no checkpoint could be used, so the rules have only the state that they regain from the logs: {why}"
            ),
        );
    }
}

/// The checkpoint to resume from: the newest that no subscriber is behind, among those whose input is within reach.
pub fn choose(plan: &Assignment, roster: &Roster, given: Time) -> Checkpoint {
    let absent = plan.sources.iter().filter(|source| roster.holder(source).is_none());
    let reachable_from = absent.map(Source::until).fold(Time::MIN, Time::max);
    let mut reachable = plan.checkpoints.iter().filter(|checkpoint| plan.needed_by(checkpoint) >= reachable_from);
    reachable.clone().rfind(|checkpoint| checkpoint.at <= given).or(reachable.next()).unwrap_or(plan.newest()).clone()
}

/// The rules that an epoch from this checkpoint would run, if they are open.
pub fn layout_at<'a>(plan: &Assignment, roster: &Roster<'a>, checkpoint: &Checkpoint) -> Option<&'a Layout> {
    roster.directory.layout(plan.era_at(checkpoint.at).rules).map(AsRef::as_ref)
}

pub fn begin(
    plan: &mut Assignment,
    roster: &Roster,
    resume: Checkpoint,
    workers: &[Worker],
    stages: Vec<Placement>,
    why: &str,
) {
    let published = plan.senders().filter_map(|source| Some((source, roster.holder(source)?.2.published)));
    let published = sources::slowest(&Vec::from_iter(published));
    plan.warm = plan.warm.max(resume.at).max(published.unwrap_or(Time::MIN));
    plan.checkpoints.retain(|checkpoint| checkpoint.at <= resume.at);
    (plan.epoch, plan.resume, plan.cut, plan.halted) = (plan.serial, resume, None, false);
    (plan.nodes, plan.stages) = (workers.iter().map(|(_, id)| *id).collect(), stages);
    sources::muster(plan, roster);
    let list = |(member, _, subscription): (_, _, &Subscription)| {
        let since = subscription.given.unwrap_or(plan.warm).max(plan.resume.at);
        Subscriber { member, names: subscription.names.clone(), since }
    };
    plan.subscribers = roster.subscribers().map(list).collect();
    let slices: usize = plan.stages.iter().map(|stage| stage.owners.len()).sum();
    info!(epoch = plan.epoch, nodes = workers.len(), slices, resume = plan.resume.at, "assigned slices, as {why}");
}

/// Tells everybody that results from this time on may differ from a replay's.
pub fn confess(plan: &mut Assignment, from: Time, text: String) {
    error!("{text}");
    plan.flaws.push(Flaw { serial: plan.serial, from, text });
    plan.flaws.drain(..plan.flaws.len().saturating_sub(MAX_FLAWS));
}

fn unusable<'a>(plan: &Assignment, roster: &Roster<'a>) -> Option<&'a str> {
    roster.states(plan).into_iter().flatten().map(|state| state.unusable.as_str()).find(|why| !why.is_empty())
}

const MAX_FLAWS: usize = 16;
