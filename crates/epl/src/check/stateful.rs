//! Calls that read more than their arguments.

use super::Outcome;
use super::aggregate::AGGREGATES;
use super::scope::{Scope, Typed};
use crate::{Span, ast};

impl Scope<'_, '_> {
    /// Nothing if `name`, which is in lower case, is not that of an aggregate or of a function like `prev`.
    pub fn stateful(&mut self, name: &str, call: &ast::Call, span: Span) -> Outcome<Option<Typed>> {
        let scalar_extreme = ["min", "max"].contains(&name) && call.arguments.len() > 1;
        (AGGREGATES.contains(&name) && !scalar_extreme).then(|| self.aggregate(name, call, span)).transpose()
    }

    /// An expression before an enumeration method, where a subquery or a named window stands for all its rows.
    pub fn collection(&mut self, expr: &ast::Expr) -> Outcome<Typed> {
        self.expr(expr)
    }
}

pub fn stateful_names<'a>() -> impl Iterator<Item = &'a str> {
    AGGREGATES.iter().copied()
}
