//! Which gateways count, and when: how they join, leave, and are sealed.

use std::collections::BTreeMap;

use throng_model::Time;
use throng_slicing::wire::{Assignment, Checkpoint, Member, MemberId, Source, Span, Standing};
use tracing::{info, warn};

use crate::epoch::confess;
use crate::roster::Roster;

/// Keeps track of the gateways that are missing.
#[derive(Default)]
pub struct Absences {
    /// By log.
    since: BTreeMap<u64, Time>,
    fenced_at: Time,
}

impl Absences {
    /// Patience runs only while the others could go on.
    pub fn note(&mut self, plan: &Assignment, roster: &Roster, now: Time) {
        self.since.retain(|log, _| roster.can_run() && !roster.gateways.contains_key(log));
        for source in plan.sources.iter().filter(|source| roster.can_run() && is_missed(plan, roster, source)) {
            self.since.entry(source.log).or_insert_with(|| {
                warn!("the gateway {} has gone, and results wait for it", source.name.escape_debug());
                now
            });
        }
    }

    /// Whether a missing gateway may yet come back.
    pub fn awaits_any(&self, plan: &Assignment, roster: &Roster, patience: i64, now: Time) -> bool {
        plan.senders().any(|source| is_missed(plan, roster, source) && !self.is_overdue(source, roster, patience, now))
    }

    fn is_overdue(&self, source: &Source, roster: &Roster, patience: i64, now: Time) -> bool {
        self.since.get(&source.log).is_some_and(|since| now - since >= patience || has_new_log(roster, source))
    }

    /// Lets time move on without the gateways that are overdue, with no new epoch. First the receivers stop listening to
    /// them, and then each is sealed at the highest frontier that any receiver had from it. Says whether that is under
    /// way.
    pub fn seal(&mut self, plan: &mut Assignment, roster: &Roster, patience: i64, now: Time) -> bool {
        let fenced: Vec<_> =
            (0..plan.sources.len()).filter(|&n| plan.sources[n].standing == Standing::Fenced).collect();
        if fenced.is_empty() {
            let is_due = |source: &Source| {
                source.standing == Standing::Sending && self.is_overdue(source, roster, patience, now)
            };
            plan.sources
                .iter_mut()
                .filter(|source| is_due(source))
                .for_each(|source| source.standing = Standing::Fenced);
            self.fenced_at = now;
            return plan.sources.iter().any(|source| source.standing == Standing::Fenced);
        }
        let (peers, serial) = (&roster.directory.peers, roster.directory.me().serial);
        let has_heard = |id: &MemberId| peers.get(id).is_some_and(|member| member.serial == serial);
        let subscribers: Vec<_> = roster.subscribers().map(|(id, ..)| id).collect();
        if !plan.nodes.iter().all(has_heard)
            || now - self.fenced_at < SUBSCRIBERS_WAIT && !subscribers.iter().all(has_heard)
        {
            return true;
        }
        for place in fenced {
            let receivers = plan.nodes.iter().chain(&subscribers).filter_map(|&id| roster.in_epoch(plan, id));
            let seen = receivers.filter_map(|member| member.seen.get(place).copied()).fold(plan.start(), Time::max);
            let (at, until) = (seen.max(plan.newest().at), plan.sources[place].until());
            let name = plan.sources[place].name.escape_debug().to_string();
            warn!("time moves on without the gateway {name}; what it logged from then on will be late");
            if seen < plan.warm.min(until) {
                confess(plan, seen, format!("the gateway {name} went before it had sent its events again"));
            }
            close(&mut plan.sources[place], at);
            plan.sources[place].standing = Standing::Out;
            // Until a checkpoint covers its last events, another crash would lose them.
            let cut = at.min(plan.end());
            plan.cut = plan.cut.filter(|&other| other >= cut).or(Some(cut).filter(|&cut| cut > plan.newest().at));
        }
        choose_reader(plan);
        true
    }
}

/// Whether its gateway is absent with events that the newest checkpoint does not cover.
pub fn is_missed(plan: &Assignment, roster: &Roster, source: &Source) -> bool {
    roster.holder(source).is_none() && source.until() > plan.needed_by(plan.newest())
}

/// A time that no slice has passed, given how far each source has come. One that is past its end holds nobody back.
pub fn slowest(reached: &[(&Source, Time)]) -> Option<Time> {
    let holding = reached.iter().filter(|(source, time)| *time < source.until());
    holding.map(|(_, time)| *time).min().or(reached.iter().map(|(_, time)| *time).max())
}

/// Closes the span of each gateway that is leaving, and lets it go once a checkpoint covers that.
pub fn release(plan: &mut Assignment, roster: &Roster) {
    let stays =
        |source: &Source| source.is_open() && roster.holder(source).is_some_and(|(_, member, _)| !member.leaving);
    let (has_heir, newest, covered) = (plan.sources.iter().any(stays), plan.newest().at, plan.needed_by(plan.newest()));
    let opener = opener(plan, roster, plan.newest());
    for source in plan.sources.iter_mut().filter(|source| source.standing == Standing::Sending) {
        let drained =
            roster.holder(source).filter(|(id, ..)| *id == source.member).and_then(|(.., state)| state.drained);
        if let Some(at) = drained.filter(|_| has_heir && source.is_open()) {
            info!("the gateway {} is leaving", source.name.escape_debug());
            close(source, at.max(newest));
        } else if source.until() <= covered && Some(source.log) != opener {
            source.standing = Standing::Out;
        }
    }
    choose_reader(plan);
}

/// The logs of the live gateways that have no open span, and want one.
pub fn newcomers(plan: &Assignment, roster: &Roster) -> Vec<u64> {
    let has_room = plan.sources.len() < MAX_SOURCES;
    let is_new = |log: u64| plan.source(log).map_or(has_room, |source| !source.is_open());
    roster
        .gateways
        .iter()
        .filter(|&(&log, (_, member, _))| !member.leaving && is_new(log))
        .map(|(&log, _)| log)
        .collect()
}

/// Call it when a draft that may have admitted some becomes the plan.
pub fn tell_of_joining(plan: &Assignment, next: &Assignment, roster: &Roster) {
    let waiting = newcomers(next, roster);
    for log in newcomers(plan, roster).into_iter().filter(|log| !waiting.contains(log)) {
        info!("the gateway {} joins", roster.gateways[&log].1.name.escape_debug());
    }
}

/// Opens a span for each newcomer, at a time that no slice has passed. It takes a new epoch.
pub fn admit(plan: &mut Assignment, roster: &Roster, at: Time) {
    for log in newcomers(plan, roster) {
        let (member, Member { name, .. }, state) = roster.gateways[&log];
        if let Some(source) = plan.sources.iter_mut().find(|source| source.log == log) {
            match source.spans.last_mut().filter(|last| last.until >= at) {
                Some(last) => last.until = Time::MAX,
                None => source.spans.push(Span { from: at, until: Time::MAX }),
            }
            source.spans.drain(..source.spans.len().saturating_sub(MAX_SPANS));
            continue;
        }
        let namesake = plan.sources.iter().rfind(|source| source.name == *name && roster.holder(source).is_none());
        if let Some(until) = namesake.map(Source::until) {
            let name = name.escape_debug();
            confess(plan, until, format!("the gateway {name} came back with a new disk; its earlier log is lost"));
        }
        if state.log_end > 0 {
            let name = name.escape_debug();
            let cause = "`storage.checkpoints` names another store than before, or it was emptied";
            confess(plan, at, format!("the rules know nothing of what the gateway {name} logged so far: {cause}"));
        }
        let (spans, end) = (vec![Span { from: at, until: Time::MAX }], state.log_end);
        plan.sources.push(Source { log, name: name.clone(), member, standing: Standing::Sending, spans, end });
    }
    // Only `throng export` still asks about those that are long gone.
    let (mut spare, needed) = (plan.sources.len().saturating_sub(MAX_SOURCES / 2), plan.needed());
    plan.sources.retain(|source| {
        let goes = spare > 0 && source.until() < needed && roster.holder(source).is_none();
        spare -= usize::from(goes);
        !goes
    });
}

/// For a new epoch: each source that has events for it gets its present process, or is cut short.
pub fn muster(plan: &mut Assignment, roster: &Roster) {
    let (start, resume, needed) = (plan.start(), plan.resume.at, plan.needed_by(&plan.resume));
    // Another log may hold other versions of the tables than the era first began with.
    let first_opener = Some(plan.era().opener).filter(|&log| plan.opens_era() && log != 0);
    plan.reader = first_opener.filter(|log| roster.gateways.contains_key(log)).unwrap_or(plan.reader);
    let opener = opener(plan, roster, &plan.resume);
    for place in 0..plan.sources.len() {
        let source = &mut plan.sources[place];
        let (holder, until, name) = (roster.holder(source), source.until(), source.name.escape_debug().to_string());
        let found = holder.filter(|(id, ..)| *id != source.member).map_or(source.end, |(.., state)| state.log_end);
        let missing = source.end.saturating_sub(found);
        (source.member, source.end) = (holder.map_or(source.member, |(id, ..)| id), source.end - missing);
        let is_needed = until > needed || Some(source.log) == opener;
        source.standing = if holder.is_some() && is_needed { Standing::Sending } else { Standing::Out };
        if holder.is_none() && until > resume {
            close(source, resume);
            confess(
                plan,
                resume,
                format!("the rules resumed without the log of the gateway {name}, whose last events are late"),
            );
        } else if holder.is_none() && until > start {
            confess(plan, resume, format!("changed rules warmed up without the log of the gateway {name}"));
        }
        if missing > 0 {
            confess(plan, resume, format!("the log of the gateway {name} has lost its last {missing} bytes or more"));
        }
    }
    choose_reader(plan);
    let has_tables = roster.directory.layout(plan.era().rules).is_some_and(|layout| layout.has_tables());
    if has_tables && plan.warm > resume && first_opener.is_some_and(|log| log != plan.reader) {
        confess(plan, resume, "the rules began again without the gateway that first gave them their tables".into());
    }
    plan.eras.iter_mut().filter(|era| era.from == resume).for_each(|era| era.opener = plan.reader);
}

/// The reader's log, if it is there and an era after this checkpoint has yet to be given its tables.
fn opener(plan: &Assignment, roster: &Roster, checkpoint: &Checkpoint) -> Option<u64> {
    Some(plan.reader).filter(|log| roster.gateways.contains_key(log) && plan.latest_era().from >= checkpoint.at)
}

fn has_new_log(roster: &Roster, source: &Source) -> bool {
    roster.gateways.values().any(|(_, member, _)| member.name == source.name)
}

fn close(source: &mut Source, at: Time) {
    source.spans.retain(|span| span.from < at);
    match source.spans.last_mut() {
        Some(last) => last.until = last.until.min(at),
        None => source.spans.push(Span { from: at, until: at }),
    }
}

/// The reader stays as long as it can, as it has the versions that a warm-up needs.
fn choose_reader(plan: &mut Assignment) {
    if plan.source(plan.reader).is_none_or(|source| source.standing == Standing::Out) {
        plan.reader = plan.sources.iter().find(|source| source.is_open()).map_or(plan.reader, |source| source.log);
    }
}

/// Milliseconds for which a seal waits to hear from subscribers.
const SUBSCRIBERS_WAIT: i64 = 2_000;

/// With these, an assignment stays well below the size of one announcement. A source is forgotten only while there are
/// more than half as many.
const MAX_SOURCES: usize = 512;
const MAX_SPANS: usize = 64;
