//! `match_recognize`.

use super::{Parsed, Parser};
use crate::Diagnostic;
use crate::ast::Recognize;

impl Parser<'_> {
    /// From `match_recognize` to the closing bracket.
    pub(super) fn recognize(&mut self) -> Parsed<Recognize> {
        Err(Diagnostic::unsupported(self.peek().span, "`match_recognize`"))
    }
}
