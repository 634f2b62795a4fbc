//! What keeps a statement in one slice, whatever its key.

use throng_engine::plan::Step;
use throng_epl::{Batch, Expr, Keep, Lapse, Op, Origin, Read, Release, Source, When, Window};

use super::Found;
use crate::WhyGlobal;

pub fn check(step: &Step) -> Found<()> {
    let statement = &step.statement;
    if looks_back(step, true) {
        return Err(WhyGlobal::LooksBack);
    }
    if statement.sources.iter().any(|source| counts(&source.window) && source.window.group_by.is_empty()) {
        return Err(WhyGlobal::CountsEvents);
    }
    if keeps_groups(step)
        && (statement.group_by.is_empty()
            || statement.levels.iter().any(|lacking| lacking.count_ones() as usize == statement.group_by.len()))
    {
        return Err(WhyGlobal::Ungrouped);
    }
    check_output(step, statement.sources.iter().all(acts_on_events_only))
}

/// Whether `prev` or `prior` may read an event of another slice. `whole_groups` says whether each key of a `#groupwin`
/// lies in one slice, as `prev` looks no further than that.
pub fn looks_back(step: &Step, whole_groups: bool) -> bool {
    let statement = &step.statement;
    let is_grouped = |source: usize| !statement.sources[source].window.group_by.is_empty();
    let mut crosses = |part: &Expr| match part {
        Expr::Call(Op::Read(Read::Previous(_)), operands) => {
            !whole_groups || matches!(operands[0], Expr::Event(source) if !is_grouped(source))
        }
        _ => matches!(part, Expr::Call(Op::Read(Read::Prior(_)), _)),
    };
    statement.expressions().iter().any(|expr| expr.any(&mut crosses))
}

/// `by_events` says whether all the rows of a firing come from one slice.
pub fn check_output(step: &Step, by_events: bool) -> Found<()> {
    let statement = &step.statement;
    if statement.is_arranged() && !(statement.rate.is_none() && (by_events || step.trigger.is_some())) {
        return Err(WhyGlobal::Arranged);
    }
    let Some(rate) = &statement.rate else { return Ok(()) };
    let picks = matches!(rate.release, Release::First | Release::Last);
    let counts = matches!(rate.when, Some(When::Events(_))) && rate.release != Release::First;
    match counts || matches!(rate.after, Some(Lapse::Events(_))) || picks && statement.group_by.is_empty() {
        true => Err(WhyGlobal::CountsRows),
        false => Ok(()),
    }
}

/// Whether its groups outlast the event that sets it off.
pub fn keeps_groups(step: &Step) -> bool {
    step.statement.is_aggregated() && (step.trigger.is_none() || step.statement.rate.is_some())
}

/// Whether events with different values of this key never push each other out.
pub fn divides(window: &Window, key: &Expr) -> bool {
    let by_key =
        |part: &Keep| if let Keep::Unique(own) | Keep::FirstUnique(own) = part { key.follows_from(own) } else { true };
    match &window.group_by[..] {
        [] => !counts(window) && window.parts.iter().all(by_key),
        own => key.follows_from(own),
    }
}

/// Whether any event may decide when another enters or leaves.
fn counts(window: &Window) -> bool {
    let counts = |part: &Keep| {
        matches!(
            part,
            Keep::Length(_) | Keep::FirstLength(_) | Keep::Best { .. } | Keep::UntilQuiet(_) | Keep::Behind { .. }
        )
    };
    window.parts.iter().any(counts)
        || matches!(window.batch, Some(Batch::External { .. } | Batch::Clocked { length: Some(_), .. }))
}

/// Or on the timers of one key of a `#groupwin` at a time.
fn acts_on_events_only(source: &Source) -> bool {
    let window = &source.window;
    let has_timer =
        window.batch.is_some() || window.parts.iter().any(|part| matches!(part, Keep::Time(_) | Keep::Until { .. }));
    matches!(source.origin, Origin::Stream(_) | Origin::Store(_))
        && source.recognize.is_none()
        && !window.is_instant()
        && (!has_timer || !window.group_by.is_empty())
}
