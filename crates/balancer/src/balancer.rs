use throng_member::Latest;
use throng_model::Time;
use throng_slicing::Directory;
use throng_slicing::wire::{
    Assignment, BalancerState, Checkpoint, Era, Folder, Member, MemberId, Refusal, Role, Subscription, TableState,
};
use tracing::{error, info};

use crate::bench::Bench;
use crate::checkpoints::Checkpointer;
use crate::epoch;
use crate::leveller::Leveller;
use crate::roster::Roster;
use crate::sources::{self, Absences};
use crate::versions::{self, Change};

/// Decides on each next assignment. It has no I/O and no clock.
pub struct Balancer {
    pub directory: Directory,
    /// Why the checkpoint store fails it at present.
    pub trouble: Option<String>,
    /// The serial of the newest assignment in the store, once it has looked.
    stored: Option<u64>,
    /// Why that one cannot be read.
    damage: Option<String>,
    /// The rules in its repository's folder.
    folder: Option<Folder>,
    refusals: Vec<Refusal>,
    /// It decides nothing before this time.
    quiet_until: Time,
    last_call: Time,
    judge: Judge,
}

/// In milliseconds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Periods {
    pub checkpoint_every: i64,
    pub patience: i64,
    pub warm_up: i64,
    pub rotate_every: i64,
}

/// What the leader remembers besides the assignment. A successor does as well without it.
#[derive(Default)]
struct Judge {
    periods: Periods,
    absences: Absences,
    checkpointer: Checkpointer,
    leveller: Leveller,
    bench: Bench,
    /// The gateways and nodes, and since when they have been these.
    members: (Vec<MemberId>, Time),
    /// Until when members that it has not heard may merely be slow to find it.
    grace: Time,
    /// Since when the epoch has been broken, and since when another has been wanted.
    broken: Option<Time>,
    wanted: Option<Time>,
    /// When it last went back for a subscriber.
    went_back: Time,
    is_stranded: bool,
}

impl Balancer {
    pub fn new(directory: Directory, periods: Periods) -> Self {
        Balancer {
            directory,
            trouble: None,
            stored: None,
            damage: None,
            folder: None,
            refusals: Vec::new(),
            quiet_until: 0,
            last_call: 0,
            judge: Judge { periods, ..Judge::default() },
        }
    }

    pub fn announcement(&self) -> Member {
        let assignment = self.directory.assignment().map(|assignment| Box::new(Assignment::clone(assignment)));
        let state = BalancerState { assignment, leads: self.leads(), refusals: self.refusals.clone() };
        self.directory.announcement(Role::Balancer(state), self.trouble.as_deref())
    }

    /// Whether it must be told what the store holds before it can decide.
    pub fn must_look(&self) -> bool {
        self.stored.is_none()
    }

    pub fn found(&mut self, Latest { assignment, serial, damage }: Latest) {
        (self.stored, self.damage) = (Some(serial), damage.filter(|_| serial > self.directory.me().serial));
        if let Some(assignment) = assignment.filter(|assignment| assignment.serial > self.directory.me().serial) {
            self.directory.follow(assignment);
        }
    }

    /// Takes the rules that its folder holds now, or why they are refused.
    pub fn edited(&mut self, edit: Result<Folder, String>) {
        self.refusals.retain(|refusal| refusal.operator != 0);
        self.folder = edit.as_ref().ok().copied();
        self.refusals.extend(edit.err().map(|why| Refusal { operator: 0, why }));
        self.directory.news = true;
    }

    /// The next assignment, if one is due, and the serial of the stored one that it must succeed. It counts only once it
    /// is given to `written`. Call it several times a second.
    pub fn decide(&mut self, now: Time) -> Option<(u64, Assignment)> {
        let was_away = now - std::mem::replace(&mut self.last_call, now) > AWAY;
        if was_away || self.directory.peers.is_empty() {
            self.judge.grace = now + GRACE;
        }
        if !self.leads() {
            (self.judge, self.directory.wish) = (Judge { periods: self.judge.periods, ..Judge::default() }, None);
            return None;
        }
        let (after, known) = (self.stored.filter(|_| now >= self.quiet_until)?, self.directory.me().serial);
        let mut plan = match self.directory.assignment() {
            Some(current) => Assignment::clone(current),
            None => versions::first(self.folder?),
        };
        let after = after.max(known);
        plan.serial = after + 1;
        let before = self.directory.assignment().map(|_| plan.clone());
        if let Some(damage) = self.damage.as_ref().filter(|_| after > known) {
            let (from, lost) = match known {
                0 => (now, "all assignments are lost, and so the rules start afresh"),
                _ => (plan.newest().at, "the last assignment is lost, and any change that it made"),
            };
            epoch::confess(&mut plan, from, format!("{lost}: {damage}"));
            (plan.nodes, plan.stages, plan.epoch) = (Vec::new(), Vec::new(), plan.serial);
        } else if before.is_some() {
            let change = self.change(&mut plan);
            self.judge.step(&mut plan, &Roster::new(&self.directory), change, now);
        }
        (before.as_ref() != Some(&plan)).then_some((after, plan))
    }

    /// Takes what came of storing an assignment. False means that another balancer was first.
    pub fn written(&mut self, assignment: Assignment, outcome: Result<bool, String>, now: Time) {
        if let Some(trouble) = outcome.as_ref().err().filter(|&trouble| self.trouble.as_ref() != Some(trouble)) {
            error!("{trouble}");
        }
        (self.trouble, self.last_call) = (outcome.clone().err(), now);
        match outcome {
            Ok(true) => self.directory.follow(assignment),
            // It may be one that this balancer cannot hear, and the two must not undo each other's work in turn.
            Ok(false) => (self.stored, self.quiet_until) = (None, now + GRACE),
            Err(_) => (self.stored, self.quiet_until) = (None, now + RETRY),
        }
    }

    /// The oldest balancer decides, and the others stand by.
    pub fn leads(&self) -> bool {
        let me = self.directory.me();
        let mut rivals =
            self.directory.peers.iter().filter(|(_, peer)| peer.balancer().is_some() && peer.name != me.name);
        rivals.all(|(&id, rival)| (rival.started, id) > (me.started, self.directory.id))
    }

    /// The next change of the rules, once they are open.
    fn change(&mut self, plan: &mut Assignment) -> Option<Change> {
        let refused = self.refusals.len();
        let change = versions::next(plan, &self.directory, self.folder, &mut self.refusals);
        self.directory.wish = change.map(|change| change.rules);
        self.refusals.extend(change.and_then(|change| change.refusal(self.directory.failure(change.rules)?)));
        self.directory.news |= self.refusals.len() != refused;
        let change = change.filter(|change| self.directory.layout(change.rules).is_some())?;
        if change.rules != plan.latest_era().rules {
            return Some(change);
        }
        change.record(plan);
        None
    }
}

impl Judge {
    fn step(&mut self, plan: &mut Assignment, roster: &Roster, change: Option<Change>, now: Time) {
        if self.members.0 != roster.ids() {
            self.members = (roster.ids(), now);
        }
        if now >= self.grace {
            self.absences.note(plan, roster, now);
        }
        if let Some(why) = epoch::breakage(plan, roster) {
            return self.mend(plan, roster, change, why, now);
        }
        self.broken = None;
        if self.absences.seal(plan, roster, self.periods.patience, now) {
            return;
        }
        let committed = self.checkpointer.advance(plan, roster, now);
        sources::release(plan, roster);
        if plan.era_end() == Some(plan.newest().at) {
            self.restart(plan, roster, Time::MAX, "the rules change", now);
            return;
        }
        // While a gateway's last events are in no checkpoint, they are only in the running slices.
        let is_exposed = plan.sources.iter().any(|source| sources::is_missed(plan, roster, source));
        let is_urgent = !is_exposed && self.improve(plan, roster, change, committed, now);
        plan.halted &= !is_exposed;
        if !plan.halted && plan.epoch != plan.serial {
            self.checkpointer.schedule(plan, roster, self.periods.checkpoint_every, is_urgent, now);
        }
    }

    /// Starts a new epoch in place of a broken one, as soon as it is clear who is there.
    fn mend(&mut self, plan: &mut Assignment, roster: &Roster, change: Option<Change>, why: &str, now: Time) {
        let since = *self.broken.get_or_insert(now);
        let is_unheard = |id| !roster.directory.peers.contains_key(&id);
        let may_come = now < self.grace && plan.members().any(is_unheard);
        let is_settled = now - self.members.1.max(since) >= SETTLE || now - since >= LONGEST_SETTLE;
        // Rules that cannot run need not run up to a switch.
        let stranded =
            epoch::layout_at(plan, roster, plan.newest()).map(|old| roster.workers(old, |_| false).is_none());
        let is_stuck = roster.can_run() && is_settled && !may_come && stranded == Some(true);
        if let Some(change) = change.filter(|_| plan.sources.is_empty() || is_stuck) {
            (plan.nodes, plan.stages, plan.epoch) = (Vec::new(), Vec::new(), plan.serial);
            return change.apply(plan, roster.directory, plan.newest().at, self.periods.warm_up);
        }
        let awaits_gateway = self.absences.awaits_any(plan, roster, self.periods.patience, now);
        if !roster.can_run() || !is_settled || may_come || awaits_gateway {
            return;
        }
        let mut next = plan.clone();
        next.serial = roster.directory.peers.values().map(|member| member.serial + 1).fold(plan.serial, u64::max);
        self.bench.blame(plan, roster, now);
        epoch::discard_unusable(&mut next, roster, self.periods.warm_up);
        if next.sources.is_empty() && !found(&mut next, roster) {
            return;
        }
        if self.restart(&mut next, roster, roster.given(), why, now) {
            sources::tell_of_joining(plan, &next, roster);
            *plan = next;
        }
    }

    /// Makes the changes that can wait for a good moment. Says whether one waits for a checkpoint.
    fn improve(
        &mut self,
        plan: &mut Assignment,
        roster: &Roster,
        change: Option<Change>,
        committed: bool,
        now: Time,
    ) -> bool {
        let Some(layout) = roster.directory.layout(plan.era().rules) else { return false };
        let workers = roster.workers(layout, |node| self.bench.holds(node, now)).unwrap_or_default();
        let has_other_nodes = !workers.iter().map(|(_, id)| id).eq(&plan.nodes);
        let has_newcomers = !sources::newcomers(plan, roster).is_empty();
        let is_uneven =
            committed.then(|| self.leveller.consider(plan, roster, self.periods.rotate_every, now)).flatten();
        let is_behind =
            |(id, _, subscription): (_, _, &Subscription)| subscription.behind && roster.in_epoch(plan, id).is_some();
        let goes_back = now - self.went_back >= GO_BACK_EVERY && roster.subscribers().any(is_behind);
        self.wanted = self.wanted.or(Some(now)).filter(|_| has_other_nodes || has_newcomers);
        let is_ripe = self.wanted.is_some_and(|since| {
            let is_good_moment = now - self.members.1 >= SETTLE && self.checkpointer.is_fresh(plan, roster, now);
            plan.halted || is_good_moment || now - since >= LONGEST_WAIT
        });
        if change.is_some() || has_newcomers && is_ripe {
            let Some(tables) = change.map_or(Some(Time::MIN), |_| tables_known_from(plan, roster)) else {
                plan.halted = false;
                return false;
            };
            let Some(at) = halt(plan, roster) else { return false };
            match change {
                Some(change) => change.apply(plan, roster.directory, at.max(tables) + 1, self.periods.warm_up),
                None => {
                    let mut next = plan.clone();
                    sources::admit(&mut next, roster, at);
                    if self.restart(&mut next, roster, roster.given(), "a gateway joins", now) {
                        sources::tell_of_joining(plan, &next, roster);
                        *plan = next;
                    }
                }
            }
            plan.halted = false;
            return false;
        }
        plan.halted = false;
        let why = [goes_back.then_some("a subscriber is behind"), is_ripe.then_some("the nodes are others"), is_uneven];
        if let Some(why) = why.into_iter().flatten().next() {
            self.went_back = if goes_back { now } else { self.went_back };
            self.restart(plan, roster, roster.given(), why, now);
        }
        self.leveller.watch(plan, roster, now) || self.wanted.is_some()
    }

    /// Begins a new epoch, from before `given` if it can. Says whether it did.
    fn restart(&mut self, plan: &mut Assignment, roster: &Roster, given: Time, why: &str, now: Time) -> bool {
        let resume = epoch::choose(plan, roster, given);
        let Some(layout) = epoch::layout_at(plan, roster, &resume) else { return false };
        let workers = roster.workers(layout, |node| self.bench.holds(node, now));
        // To run a pinned stage elsewhere would break its pin, and to leave it out would change the answer.
        if !std::mem::replace(&mut self.is_stranded, workers.is_none()) && self.is_stranded {
            info!("all rules wait for a node to which an agent is pinned; `throng status` names it");
        }
        let Some(workers) = workers else {
            (plan.nodes, plan.stages, plan.epoch) = (Vec::new(), Vec::new(), plan.serial);
            return false;
        };
        let stages = self.leveller.place(layout, plan.era_at(resume.at).rules, &workers, plan.turn);
        epoch::begin(plan, roster, resume, &workers, stages, why);
        (self.broken, self.wanted, self.checkpointer.ended) = (None, None, now);
        true
    }
}

/// Starts the input of a new deployment where its slowest gateway stands. Says whether one is willing.
fn found(plan: &mut Assignment, roster: &Roster) -> bool {
    let watermarks = sources::newcomers(plan, roster).into_iter().map(|log| roster.gateways[&log].2.watermark);
    let Some(origin) = watermarks.min() else { return false };
    plan.eras = vec![Era { from: origin, rules: plan.latest_era().rules, warm_up_from: origin, opener: 0 }];
    (plan.origin, plan.checkpoints) = (origin, vec![Checkpoint { at: origin, ..Checkpoint::default() }]);
    sources::admit(plan, roster, origin);
    true
}

/// Stops the gateways. Once all have said so, gives a time that no slice has passed, in this epoch or any before.
fn halt(plan: &mut Assignment, roster: &Roster) -> Option<Time> {
    let (serial, was_halted) = (roster.directory.me().serial, std::mem::replace(&mut plan.halted, true));
    let stands_at = |id| {
        let member = roster.in_epoch(plan, id).filter(|member| was_halted && member.serial == serial)?;
        Some(member.gateway()?.watermark)
    };
    let stands = plan.senders().map(|source| Some((source, stands_at(source.member)?))).collect::<Option<Vec<_>>>()?;
    let slowest = sources::slowest(&stands).or(roster.gateways.values().map(|(.., state)| state.watermark).min())?;
    Some(slowest.max(plan.warm).max(plan.newest().at).max(plan.latest_era().from))
}

/// New rules get their tables from the reader, which may have taken over only just now. None while it is reading them.
fn tables_known_from(plan: &Assignment, roster: &Roster) -> Option<Time> {
    let tables = roster.gateways.get(&plan.reader).into_iter().flat_map(|(.., state)| &state.tables);
    let is_read = |table: &TableState| table.versions > 0 || !table.fault.is_empty();
    tables
        .map(|table| is_read(table).then_some(table.since))
        .try_fold(Time::MIN, |latest, since| Some(latest.max(since?)))
}

/// All in milliseconds. The members must stay the same this long, so that those who start together get one epoch.
const SETTLE: i64 = 300;
const LONGEST_SETTLE: i64 = 1_500;

/// How long a balancer that has just started, or been away, needs to hear from everybody.
const GRACE: i64 = 2_000;
const AWAY: i64 = 1_500;

/// After the store has failed.
const RETRY: i64 = 500;

/// A member that joins or leaves waits no longer for a checkpoint.
const LONGEST_WAIT: i64 = 5_000;

/// Going back holds up all results, so one subscriber with a bad link must not do it all the time.
const GO_BACK_EVERY: i64 = 10_000;
