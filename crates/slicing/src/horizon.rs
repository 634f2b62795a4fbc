//! How far back the input that bears on a result can lie.

use throng_epl::{
    Expr, Keep, Op, Origin, PatternOp, Rate, Read, Release, Reporting, Skip, Source, Statement, StreamId, StreamKind,
    When,
};
use throng_model::calendar::Schedule;

use crate::Layout;

impl Layout {
    /// In milliseconds. There is no bound if some state never expires.
    pub fn horizon(&self) -> Option<i64> {
        let mut running = self.stages.iter().flat_map(|stage| &stage.statements);
        let horizons = self.horizons();
        running.try_fold(0, |most, &number| {
            let fills_store = self.plan.program.statements[number].targets().any(|target| self.is_kept(target));
            Some(horizons[number].filter(|_| !fills_store)?.max(most))
        })
    }

    /// By statement: its own, through all that feeds it.
    pub(crate) fn horizons(&self) -> Vec<Option<i64>> {
        let (plan, streams) = (&self.plan, &self.plan.program.streams);
        let mut by_stream: Vec<_> = (0..streams.len()).map(|stream| (!self.is_kept(stream)).then_some(0)).collect();
        let mut horizons = vec![None; plan.steps.len()];
        let clocked = self.clocked();
        for number in self.placed() {
            let statement = &plan.program.statements[number];
            let lasts =
                |store: usize| !matches!(streams[store].kind, StreamKind::Reference) && !plan.writers(store).is_empty();
            let lingers = |source: &Source| source.window.is_instant() && !hears_clocked(source, &clocked);
            let is_endless = plan.is_in_cycle(number)
                || statement.stores().into_iter().any(lasts)
                || statement.all_sources().any(lingers);
            let before = statement.ports().iter().try_fold(0i64, |most, port| Some(most.max(by_stream[port.stream]?)));
            let own = of_statement(statement).filter(|_| !is_endless);
            let through = before.zip(own).map(|(before, own)| before.saturating_add(own));
            for target in statement.targets() {
                by_stream[target] = by_stream[target].zip(through).map(|(others, own)| others.max(own));
            }
            horizons[number] = through;
        }
        horizons
    }

    /// By stream: whether the clock fires it. The last firing of any other may stay in an `#instant` for good.
    pub(crate) fn clocked(&self) -> Vec<bool> {
        let mut clocked: Vec<_> = self.plan.program.streams.iter().map(|stream| !stream.declared).collect();
        for statement in self.placed().map(|number| &self.plan.program.statements[number]) {
            let is_clocked = is_clocked(statement, &clocked);
            statement.targets().for_each(|target| clocked[target] &= is_clocked);
        }
        clocked
    }

    fn placed(&self) -> impl Iterator<Item = usize> {
        self.stages.iter().flat_map(|stage| stage.setters.iter().chain(&stage.statements)).copied()
    }

    fn is_kept(&self, stream: StreamId) -> bool {
        matches!(self.plan.program.streams[stream].kind, StreamKind::NamedWindow { .. } | StreamKind::Table(_))
    }
}

fn is_clocked(statement: &Statement, clocked: &[bool]) -> bool {
    let fires_by_clock = |source: &Source| {
        matches!(source.origin, Origin::Store(_))
            || source.window.schedule().is_some()
            || (source.window.is_instant() || statement.is_stateless()) && hears_clocked(source, clocked)
    };
    statement.is_snapshot() || statement.rate.is_none() && statement.sources.iter().all(fires_by_clock)
}

fn hears_clocked(source: &Source, clocked: &[bool]) -> bool {
    source.origin.stream().is_some_and(|stream| clocked[stream])
}

fn of_statement(statement: &Statement) -> Option<i64> {
    let sums_all = statement.is_aggregated() && statement.trigger().is_none() && !takes_rows_back(statement)
        || statement.subqueries.iter().any(|query| query.is_running() && !query.source.has_departures());
    if statement.context.is_some() || sums_all || statement.aggregates.iter().any(|aggregate| aggregate.ever) {
        return None;
    }
    let held = match &statement.rate {
        None => 0,
        // Once it has had an event, a total speaks in every period.
        Some(_) if statement.is_row_per_group() && statement.group_by.is_empty() && !statement.is_snapshot() => {
            return None;
        }
        Some(Rate {
            after: None,
            release: Release::Held | Release::Last | Release::Snapshot,
            when: Some(When::At(Schedule::Every(period))),
            ..
        }) => *period,
        Some(_) => return None,
    };
    let own = longest(statement.sources.iter())?;
    let asked = longest(statement.subqueries.iter().map(|query| &query.source))?;
    // What a filter was told on arrival counts for as long as the event is held.
    let filters_ask = statement.ports().iter().any(|port| port.filter.any(&mut is_subquery));
    Some(held + if filters_ask { own + asked } else { own.max(asked) })
}

/// Whether each row that its aggregates count is taken out of them again.
fn takes_rows_back(statement: &Statement) -> bool {
    // An unmatched row may have found a partner by the time that it leaves, and `where` may have changed its mind.
    let is_outer = |source: &Source| source.join.as_ref().is_some_and(|join| join.keeps.contains(&true));
    let may_miss = statement.sources.iter().any(is_outer)
        || statement.condition.any(&mut |part| is_subquery(part) || matches!(part, Expr::Now));
    statement.sources.iter().any(Source::has_departures) && (statement.is_snapshot() || !may_miss)
}

fn is_subquery(expr: &Expr) -> bool {
    matches!(expr, Expr::Call(Op::Read(Read::Subquery(_)), _))
}

fn longest<'a>(mut sources: impl Iterator<Item = &'a Source>) -> Option<i64> {
    sources.try_fold(0, |most, source| Some(of_source(source)?.max(most)))
}

fn of_source(source: &Source) -> Option<i64> {
    let window = &source.window;
    let found = match &source.origin {
        _ if source.priors > 0 || !matches_are_independent(source) || !window.is_plain() => return None,
        Origin::Pattern(pattern) => pattern.horizon().filter(|_| pattern.head() == Some(&PatternOp::Every))?,
        _ => 0,
    };
    let kept = match (window.time(), window.schedule()) {
        (Some(time), _) => time,
        (_, Some(Schedule::Every(period))) => 2 * period,
        _ if window.is_instant() || !window.is_present() => 0,
        _ => return None,
    };
    Some(found + kept)
}

/// Whether each match of its `match_recognize`, if it has one, follows from its own rows, which a time window bounds.
fn matches_are_independent(source: &Source) -> bool {
    source.recognize.as_ref().is_none_or(|clause| {
        matches!((&source.window.parts[..], &source.window.batch), ([Keep::Time(_)], None))
            && (clause.skip, clause.reporting, clause.lookback) == (Skip::ToCurrentRow, Reporting::AtOnce, 0)
            && !source.expressions().iter().any(|expr| expr.is_volatile())
    })
}
