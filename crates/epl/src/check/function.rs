//! Calls of built-in functions.

use std::ops::RangeInclusive;

use throng_model::Type;

use super::Outcome;
use super::scope::{Scope, Typed};
use super::signature::Signature;
use super::stateful::stateful_names;
use super::unnest::{UNNEST, misplaced};
use crate::{Diagnostic, Expr, Function, Op, Span, ast};

impl Scope<'_, '_> {
    pub fn function(&mut self, call: &ast::Call, span: Span) -> Outcome<Typed> {
        let name = call.name.text.to_ascii_lowercase();
        let arguments = &call.arguments[..];
        let declared = self.declared(&call.name.text);
        if declared.is_none()
            && let Some(typed) = self.stateful(&name, call, span)?
        {
            return Ok(typed);
        }
        if LEFT_OUT.contains(&name.as_str()) && declared.is_none() {
            return Err(Diagnostic::unsupported(call.name.span, &format!("the function `{name}`")));
        }
        if call.distinct || !call.named.is_empty() {
            return Err(Diagnostic::error(span, "only aggregates take `distinct` or named parameters"));
        }
        if let Some(declared) = declared {
            return self.write_out(declared, span, arguments);
        }
        if let Some(external) = self.external(&call.name.text) {
            let types = external.0.parameters();
            count_arguments(&call.name.text, span, arguments.len(), types.len()..=types.len())?;
            let operands = arguments.iter().zip(types).map(|(argument, ty)| self.expr_of(argument, ty));
            let operands = operands.collect::<Outcome<_>>()?;
            return Ok(self.call(Op::External(external.clone()), operands, external.0.result().clone()));
        }
        if let Some(typed) = self.of_any_number(&name, call, span)? {
            return Ok(typed);
        }
        let overloads: Vec<_> = Signature::functions().filter(|function| function.is_named(&name)).collect();
        if overloads.is_empty() {
            let in_class = name.contains('.');
            let built_in = Signature::functions().map(Signature::name).chain(OF_ANY_NUMBER);
            let built_in = built_in.map(|known| if in_class { known } else { known.trim_start_matches("Math.") });
            let declared = self.declared_expressions().map(|declared| declared.name.text.as_str());
            return Err(Diagnostic::error(call.name.span, format!("unknown function `{}`", call.name.text))
                .with_choices(&name, built_in.chain(stateful_names()).chain(declared)));
        }
        let arguments = self.arguments(call)?;
        self.resolve(&overloads, arguments, span)
    }

    pub fn is_function(&self, written: &str) -> bool {
        let name = written.to_ascii_lowercase();
        let mut others = stateful_names().chain(OF_ANY_NUMBER).chain(["nearest", "planar_nearest"]);
        self.declared(written).is_some()
            || self.external(written).is_some()
            || Signature::functions().any(|function| function.is_named(&name))
            || others.any(|known| known.eq_ignore_ascii_case(&name))
    }

    pub fn arguments(&mut self, call: &ast::Call) -> Outcome<Vec<(Typed, Span)>> {
        call.arguments.iter().map(|argument| Ok((self.expr(argument)?, argument.span))).collect()
    }

    /// The functions that no signature describes.
    fn of_any_number(&mut self, name: &str, call: &ast::Call, span: Span) -> Outcome<Option<Typed>> {
        let arguments = &call.arguments[..];
        let count = |wanted| count_arguments(&call.name.text, span, arguments.len(), wanted);
        let (op, (operands, ty)) = match name {
            "coalesce" => (Op::Coalesce, count(2..=usize::MAX).and_then(|()| self.alike(arguments))?),
            "max" | "math.max" => (Op::Greatest, count(2..=usize::MAX).and_then(|()| self.ordered(arguments))?),
            "min" | "math.min" => (Op::Least, count(2..=usize::MAX).and_then(|()| self.ordered(arguments))?),
            "hash" => {
                count(1..=usize::MAX)?;
                let operands = self.arguments(call)?.into_iter().map(|(typed, _)| typed.expr).collect();
                (Op::Function(Function::Hash), (operands, Type::Long))
            }
            "nearest" | "planar_nearest" => return self.nearest(name, arguments, span).map(Some),
            UNNEST => return Err(misplaced(span)),
            "concat" => return count(1..=usize::MAX).and_then(|()| self.concat(arguments)).map(Some),
            "string.format" => {
                count(1..=usize::MAX)?;
                return self.format(&arguments[0], &arguments[1..], span).map(Some);
            }
            "current_timestamp" => return count(0..=0).map(|()| Some(Typed { expr: Expr::Now, ty: Type::Long })),
            "random" | "math.random" => {
                return Err(Diagnostic::unsupported(call.name.span, &format!("the function `{}`", call.name.text))
                    .with_help("a replay must give the same answer; `hash(id, ts) % 100 < 5` samples 5 %"));
            }
            _ => return Ok(None),
        };
        Ok(Some(self.call(op, operands, ty)))
    }
}

pub fn count_arguments(name: &str, span: Span, given: usize, wanted: RangeInclusive<usize>) -> Outcome<()> {
    let wanted = match (*wanted.start(), *wanted.end()) {
        _ if wanted.contains(&given) => return Ok(()),
        (1, 1) => "1 argument".to_owned(),
        (least, usize::MAX) => format!("{least} or more arguments"),
        (least, most) if least == most => format!("{least} arguments"),
        (least, most) => format!("{least} to {most} arguments"),
    };
    Err(Diagnostic::error(span, format!("`{name}` takes {wanted}, not {given}")))
}

const OF_ANY_NUMBER: [&str; 8] =
    ["coalesce", "concat", "current_timestamp", "hash", "Math.max", "Math.min", "String.format", UNNEST];

/// Esper's functions that are refused by name, so that nobody hunts for a misspelling.
const LEFT_OUT: &[&str] = &["instanceof", "typeof"];
