//! Event patterns.

use super::{Parsed, Parser};
use crate::Diagnostic;
use crate::ast::{Cron, Pattern};

impl Parser<'_> {
    /// From `pattern` to the closing bracket. Its streams are taken with `stream_name`.
    pub(super) fn pattern(&mut self) -> Parsed<Pattern> {
        Err(Diagnostic::unsupported(self.peek().span, "a pattern"))
    }

    /// With its brackets.
    pub(super) fn cron(&mut self) -> Parsed<Cron> {
        Err(Diagnostic::unsupported(self.peek().span, "a schedule"))
    }
}
