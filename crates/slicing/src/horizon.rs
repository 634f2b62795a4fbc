//! How far back the input that bears on a result can lie.

use throng_epl::{Origin, PatternOp, Rate, Release, Source, Statement, StreamKind, When};
use throng_model::calendar::Schedule;

use crate::Layout;

impl Layout {
    /// In milliseconds. There is no bound if some state never expires.
    pub fn horizon(&self) -> Option<i64> {
        let (plan, streams) = (&self.plan, &self.plan.program.streams);
        let mut by_stream = vec![0i64; streams.len()];
        for number in self.stages.iter().flat_map(|stage| &stage.statements).copied() {
            let statement = &plan.program.statements[number];
            let lasts =
                |store: usize| !matches!(streams[store].kind, StreamKind::Reference) && !plan.writers(store).is_empty();
            let is_kept =
                |target: usize| matches!(streams[target].kind, StreamKind::NamedWindow { .. } | StreamKind::Table(_));
            if plan.is_in_cycle(number) || statement.stores().into_iter().any(lasts) || statement.targets().any(is_kept)
            {
                return None;
            }
            let before = statement.ports().iter().map(|port| by_stream[port.stream]).max().unwrap_or(0);
            let through = before.saturating_add(of_statement(statement)?);
            statement.targets().for_each(|target| by_stream[target] = through.max(by_stream[target]));
        }
        by_stream.into_iter().max()
    }
}

fn of_statement(statement: &Statement) -> Option<i64> {
    let sums_all = statement.is_aggregated()
        && statement.trigger().is_none()
        && !statement.sources.iter().any(Source::has_departures)
        || statement.subqueries.iter().any(|query| query.is_running() && !query.source.has_departures());
    if statement.context.is_some() || sums_all || statement.aggregates.iter().any(|aggregate| aggregate.ever) {
        return None;
    }
    let held = match &statement.rate {
        None => 0,
        Some(Rate {
            after: None,
            release: Release::Held | Release::Last | Release::Snapshot,
            when: Some(When::At(Schedule::Every(period))),
            ..
        }) => *period,
        Some(_) => return None,
    };
    statement.all_sources().try_fold(0, |most, source| Some(of_source(source)?.max(most))).map(|most| most + held)
}

fn of_source(source: &Source) -> Option<i64> {
    let window = &source.window;
    let found = match &source.origin {
        _ if source.priors > 0 || source.recognize.is_some() || !window.is_plain() => return None,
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
