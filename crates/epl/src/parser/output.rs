//! The `output` clause.

use super::{Parsed, Parser};
use crate::Release;
use crate::ast::{Lapse, Rate};

impl Parser<'_> {
    /// From after `output`.
    pub(super) fn rate(&mut self) -> Parsed<Rate> {
        let start = self.peek().span;
        let after = self.after("after", Self::lapse)?;
        let release = RELEASES.iter().find(|(word, _)| self.eat(word)).map_or(Release::Held, |(_, release)| *release);
        let every = self.after("every", Self::lapse)?;
        let at = if every.is_none() { self.after("at", Self::cron)? } else { None };
        let timed = every.is_some() || at.is_some();
        let at_end = self.eat_all(if timed { &["and", "when", "terminated"] } else { &["when", "terminated"] });
        let conditional = "`output … when` with a condition or a `then set`";
        self.refuse(&[("when", conditional), ("and", conditional), ("then", conditional)])?;
        if !timed && !at_end && (after.is_none() || release != Release::Held) {
            return Err(self.expected("`every`, `at` or `when terminated`"));
        }
        Ok(Rate { after, release, every, at, at_end, span: self.since(start) })
    }

    fn lapse(&mut self) -> Parsed<Lapse> {
        let amount = self.value()?;
        Ok(if self.eat("events") { Lapse::Events(amount) } else { Lapse::Time(amount) })
    }
}

const RELEASES: &[(&str, Release)] =
    &[("all", Release::All), ("first", Release::First), ("last", Release::Last), ("snapshot", Release::Snapshot)];
