//! Event patterns.

use super::Outcome;
use super::scope::Scope;
use crate::{EventPattern, ast};

impl Scope<'_, '_> {
    /// Leaves `bound` as it found it.
    pub fn pattern(&mut self, _pattern: &ast::Pattern) -> Outcome<EventPattern> {
        unreachable!("the parser refuses patterns")
    }
}
