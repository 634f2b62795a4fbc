//! Calls of the form `value.method(…)`.

use throng_model::Type;

use super::Outcome;
use super::scope::{Scope, Typed};
use super::signature::Signature;
use crate::{Diagnostic, Span, ast};

impl Scope<'_, '_> {
    pub fn method(&mut self, of: &ast::Expr, call: &ast::Call, span: Span) -> Outcome<Typed> {
        let receiver = self.collection(of)?;
        if call.distinct || !call.named.is_empty() {
            return Err(Diagnostic::error(span, "only aggregates take `distinct` or named parameters"));
        }
        if let Type::Array(element) = receiver.ty {
            return self.enumeration(receiver.expr, *element, call, span);
        }
        let name = &call.name.text;
        let is_time = matches!(receiver.ty, Type::Int | Type::Long);
        if is_time && let Some(typed) = self.time_method(&receiver.expr, call, span)? {
            return Ok(typed);
        }
        let methods = || Signature::methods_of(&receiver.ty);
        let overloads: Vec<_> = methods().filter(|method| method.is_named(name)).collect();
        if overloads.is_empty() {
            let known = methods().map(Signature::name).chain(super::date::METHODS.into_iter().filter(|_| is_time));
            return Err(Diagnostic::error(call.name.span, format!("{} has no method `{name}`", receiver.ty))
                .with_choices(name, known));
        }
        let mut arguments = vec![(receiver.clone(), of.span)];
        arguments.extend(self.arguments(call)?);
        self.resolve(&overloads, arguments, span)
    }
}
