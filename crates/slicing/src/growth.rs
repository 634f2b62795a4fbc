//! Finds state that nothing bounds.

use throng_engine::Plan;
use throng_engine::plan::Step;
use throng_epl::{
    Action, AggregateKind, Batch, Edge, Effect, Keep, Opens, Origin, PatternOp, Release, Source, StreamKind, Window,
};

/// What grows for as long as a statement runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Growth {
    Events,
    EventsByKey,
    Groups,
    Values,
    Attempts,
    DistinctKeys,
    Sequences,
    Partitions,
    TableRows,
}

pub fn growth(plan: &Plan, step: &Step) -> Vec<Growth> {
    let (statement, mut found) = (&step.statement, Vec::new());
    let deletes = |&writer: &usize| match &plan.program.statements[writer].action {
        Action::Merge(clauses) => {
            clauses.iter().flat_map(|clause| &clause.effects).any(|(_, effect)| matches!(effect, Effect::Delete))
        }
        action => matches!(action, Action::Query { deletes: true }),
    };
    let is_pruned = plan.writers(statement.target).iter().any(deletes);
    if let StreamKind::Table(table) = &plan.program.streams[statement.target].kind {
        found.extend((!table.key.is_empty() && !is_pruned).then_some(Growth::TableRows));
    }
    if let Some(context) = &statement.context {
        let ends_by_clock = match &context.end {
            Some(Edge::After(_) | Edge::At(_)) => true,
            Some(Edge::Pattern(pattern)) => {
                pattern.root.terms().iter().any(|term| matches!(term.op, PatternOp::Interval(_) | PatternOp::At(_)))
            }
            _ => false,
        };
        if ends_by_clock {
            return found;
        }
        let stays = match context.opens {
            Opens::ByKey(_) => {
                !step.forgets_idle_keys
                    || statement.all_sources().any(|source| !empties(source, statement.is_aggregated()))
            }
            Opens::Periods { overlapping, .. } => overlapping,
            Opens::Categories { .. } => false,
        };
        found.extend(stays.then_some(Growth::Partitions));
    }
    for source in statement.all_sources().filter(|_| !(is_pruned && matches!(statement.action, Action::Keep))) {
        found.extend(of_source(source));
    }
    let loses_rows = step.trigger.is_some() || statement.sources.iter().any(Source::has_departures);
    let repeats = statement.rate.as_ref().is_some_and(|rate| rate.release == Release::All);
    let has_groups =
        !statement.group_by.is_empty() || statement.aggregates.iter().any(|aggregate| aggregate.group_by.is_some());
    found.extend(
        (has_groups && (!loses_rows || repeats) && matches!(statement.action, Action::Insert))
            .then_some(Growth::Groups),
    );
    let remembers = |kind: &AggregateKind| {
        matches!(
            kind,
            AggregateKind::Median | AggregateKind::Avedev | AggregateKind::Peaks(_) | AggregateKind::Components { .. }
        )
    };
    found.extend(
        (!loses_rows && statement.aggregates.iter().any(|aggregate| aggregate.distinct || remembers(&aggregate.kind)))
            .then_some(Growth::Values),
    );
    found.extend(
        statement
            .subqueries
            .iter()
            .any(|query| query.is_running() && !query.group_by.is_empty() && !query.source.has_departures())
            .then_some(Growth::Groups),
    );
    found.sort_unstable();
    found.dedup();
    found
}

fn of_source(source: &Source) -> Vec<Growth> {
    let mut found: Vec<_> =
        of_window(&source.window).filter(|_| !matches!(source.origin, Origin::Mirror(_))).into_iter().collect();
    if let Origin::Pattern(pattern) = &source.origin {
        let terms = pattern.root.terms();
        // An `every` at the root restarts only once its one attempt is over.
        let multiplies = terms[1..].iter().any(|term| term.is_every());
        found.extend((multiplies && pattern.horizon().is_none()).then_some(Growth::Attempts));
        found.extend(
            terms
                .iter()
                .any(|term| matches!(term.op, PatternOp::EveryDistinct { expiry: None, .. }))
                .then_some(Growth::DistinctKeys),
        );
    }
    if let Some(clause) = &source.recognize {
        let stays = clause.lookback > 0 && !clause.partition_by.is_empty()
            || !source.window.is_present() && clause.interval.is_none();
        found.extend(stays.then_some(Growth::Sequences));
    }
    found
}

fn of_window(window: &Window) -> Option<Growth> {
    let of_part = |part: &Keep| match part {
        Keep::Time(_) | Keep::Until { .. } | Keep::UntilQuiet(_) => None,
        Keep::All => Some(Growth::Events),
        Keep::Unique(_) | Keep::FirstUnique(_) => Some(Growth::EventsByKey),
        _ => (!window.group_by.is_empty()).then_some(Growth::EventsByKey),
    };
    let parts = window.parts.iter().map(of_part);
    match &window.batch {
        Some(Batch::Clocked { schedule: None, timeout: None, .. } | Batch::External { .. })
            if !window.group_by.is_empty() =>
        {
            Some(Growth::EventsByKey)
        }
        Some(_) => None,
        None if window.union => parts.flatten().min(),
        None => parts.collect::<Option<Vec<_>>>()?.into_iter().max(),
    }
}

/// Whether it comes to hold nothing once its key falls silent.
fn empties(source: &Source, is_aggregated: bool) -> bool {
    let by_clock = source.window.time().is_some() || source.window.schedule().is_some();
    source.priors == 0 && (by_clock || !source.window.is_present() && !is_aggregated)
}
