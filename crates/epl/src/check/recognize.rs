//! `match_recognize`.

use super::Outcome;
use super::scope::{Scope, Typed};
use crate::{Recognize, ast};

/// What is known while the expressions of a `match_recognize` are checked.
pub struct Matching {}

impl Scope<'_, '_> {
    /// The source whose events it reads is the only one in sight.
    pub fn recognize(&mut self, _clause: &ast::Recognize) -> Outcome<Recognize> {
        unreachable!("the parser refuses `match_recognize`")
    }

    /// An expression that has a meaning of its own in `define` and `measures`.
    pub fn in_match(&mut self, _expr: &ast::Expr) -> Outcome<Option<Typed>> {
        Ok(None)
    }
}
