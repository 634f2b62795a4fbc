//! Calls of the form `value.method(…)`.

use super::Outcome;
use super::scope::{Scope, Typed};
use crate::{Diagnostic, Span, ast};

impl Scope<'_, '_> {
    pub fn method(&mut self, of: &ast::Expr, call: &ast::Call, span: Span) -> Outcome<Typed> {
        self.collection(of)?;
        Err(Diagnostic::unsupported(span, &format!("the method `{}`", call.name.text)))
    }
}
