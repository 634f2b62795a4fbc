//! Calls of built-in functions.

use std::ops::RangeInclusive;

use throng_model::Type;

use super::Outcome;
use super::scope::{Scope, Typed};
use super::signature::Signature;
use super::stateful::stateful_names;
use crate::{Diagnostic, Expr, Math, Op, Span, ast};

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
        let overloads = Signature::named(&name);
        if !overloads.is_empty() {
            let arguments = arguments.iter().map(|argument| Ok((self.expr(argument)?, argument.span)));
            let arguments = arguments.collect::<Outcome<_>>()?;
            return self.resolve(&overloads, arguments, span);
        }
        let bare = name.strip_prefix("math.").unwrap_or(&name);
        let Some((_, op, count)) = FUNCTIONS.iter().find(|(known, ..)| *known == bare) else {
            let declared = self.declared_expressions().map(|declared| declared.name.text.as_str());
            let known = FUNCTIONS.iter().map(|(name, ..)| *name).chain(Signature::names());
            let known = known.chain(stateful_names()).chain(declared);
            return Err(Diagnostic::error(call.name.span, format!("unknown function `{}`", call.name.text))
                .with_choices(bare, known));
        };
        count_arguments(&call.name.text, span, arguments.len(), count.clone())?;
        let Some(op) = op.clone() else { return Ok(Typed { expr: Expr::Now, ty: Type::Long }) };
        let (operands, ty) = match op {
            Op::Coalesce => self.alike(arguments)?,
            Op::Least | Op::Greatest => self.ordered(arguments)?,
            Op::Math(Math::Abs) => self.number(&arguments[0]).map(|number| (vec![number.expr], number.ty))?,
            Op::Math(Math::Round) => (vec![self.expr_of(&arguments[0], &Type::Double)?], Type::Long),
            _ => return self.all_of(op, arguments, Type::Double),
        };
        Ok(self.call(op, operands, ty))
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

/// Each with its operator (none for the clock) and how many arguments it takes.
const FUNCTIONS: &[(&str, Option<Op>, RangeInclusive<usize>)] = &[
    ("abs", Some(Op::Math(Math::Abs)), 1..=1),
    ("ceil", Some(Op::Math(Math::Ceil)), 1..=1),
    ("coalesce", Some(Op::Coalesce), 2..=usize::MAX),
    ("current_timestamp", None, 0..=0),
    ("floor", Some(Op::Math(Math::Floor)), 1..=1),
    ("max", Some(Op::Greatest), 2..=usize::MAX),
    ("min", Some(Op::Least), 2..=usize::MAX),
    ("pow", Some(Op::Math(Math::Pow)), 2..=2),
    ("round", Some(Op::Math(Math::Round)), 1..=1),
    ("sqrt", Some(Op::Math(Math::Sqrt)), 1..=1),
];

/// Esper's functions that are refused by name, so that nobody hunts for a misspelling.
const LEFT_OUT: &[&str] = &[
    "avedev",
    "countever",
    "first",
    "firstever",
    "fmax",
    "fmin",
    "grouping",
    "instanceof",
    "istream",
    "last",
    "lastever",
    "leaving",
    "maxby",
    "maxbyever",
    "maxever",
    "median",
    "minby",
    "minbyever",
    "minever",
    "nth",
    "prev",
    "prevcount",
    "prevtail",
    "prevwindow",
    "prior",
    "rate",
    "sorted",
    "stddev",
    "typeof",
    "window",
];
