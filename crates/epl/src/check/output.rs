//! The `output` clause.

use throng_model::calendar::Schedule;

use super::Outcome;
use super::scope::Scope;
use crate::{Diagnostic, Lapse, Rate, Release, Span, Statement, When, ast};

impl Scope<'_, '_> {
    pub fn rate(&mut self, rate: &ast::Rate) -> Outcome<Rate> {
        let when = match (rate.every.as_ref().map(|every| self.lapse(every, 1)).transpose()?, &rate.at) {
            (Some(Lapse::Millis(period)), _) => Some(When::At(Schedule::Every(period))),
            (Some(Lapse::Events(count)), _) => Some(When::Events(count)),
            (None, Some(cron)) => Some(When::At(self.cron(cron)?)),
            (None, None) => None,
        };
        if rate.release == Release::First && rate.at_end {
            return Err(Diagnostic::unsupported(rate.span, "`output first … when terminated`"));
        }
        let after = rate.after.as_ref().map(|after| self.lapse(after, 0)).transpose()?;
        Ok(Rate { after, release: rate.release, when, at_end: rate.at_end })
    }

    fn lapse(&mut self, lapse: &ast::Lapse, least_events: u64) -> Outcome<Lapse> {
        match lapse {
            ast::Lapse::Time(period) => self.millis(period).map(Lapse::Millis),
            ast::Lapse::Events(count) => {
                (u64::try_from(self.whole(count)?).ok().filter(|count| *count >= least_events))
                    .map(Lapse::Events)
                    .ok_or_else(|| Diagnostic::error(count.span, format!("this must be at least {least_events}")))
            }
        }
    }
}

pub fn check_snapshot(statement: &Statement, span: Span) -> Outcome<()> {
    if !statement.is_snapshot() {
        return Ok(());
    }
    if statement.trigger().is_some() {
        return Err(Diagnostic::error(
            span,
            "a snapshot lists what windows hold, but a unidirectional source holds nothing",
        )
        .with_help("write `output last`, or `output every`"));
    }

    if !statement.sources.iter().any(crate::Source::has_departures) && !statement.is_row_per_group() {
        return Err(Diagnostic::error(span, "a snapshot lists what a window holds, but this source has no window")
            .with_help("add one, such as `#unique(id)` or `#time(30 sec)`"));
    }
    Ok(())
}
