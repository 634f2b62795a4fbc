//! Times by the calendar.

use throng_model::calendar::Schedule;

use super::Outcome;
use super::scope::Scope;
use crate::{Diagnostic, ast};

impl Scope<'_, '_> {
    pub fn cron(&mut self, _cron: &ast::Cron) -> Outcome<Schedule> {
        unreachable!("the parser refuses schedules")
    }

    /// The boundaries of `#calendar_batch('day', 'America/New_York')`.
    pub fn calendar(&mut self, call: &ast::Call) -> Outcome<Schedule> {
        Err(Diagnostic::unsupported(call.name.span, "a calendar window"))
    }
}
