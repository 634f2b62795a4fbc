//! The table of built-in functions, and the choice among overloads.

use std::sync::LazyLock;

use throng_model::Type;

use super::Outcome;
use super::function::count_arguments;
use super::scope::{Scope, Typed};
use crate::{Diagnostic, Expr, Op, Span};

/// One way to call a function. Of those with one name, in any letter case, the first that fits is taken.
pub struct Signature {
    name: &'static str,
    parameters: Vec<Type>,
    result: Type,
    op: Op,
    prepare: Prepare,
}

/// Sees the operands before any event does, to refuse a bad constant or to compile a good one into the operator.
pub type Prepare = fn(&mut Op, &mut Vec<Expr>) -> Result<(), Refusal>;

/// The place of an argument, and what is wrong with it.
pub type Refusal = (usize, String);

impl Signature {
    pub fn new(name: &'static str, parameters: &[Type], result: Type, op: Op) -> Self {
        Signature { name, parameters: parameters.to_vec(), result, op, prepare: |_, _| Ok(()) }
    }

    #[allow(dead_code)]
    pub fn prepared(self, prepare: Prepare) -> Self {
        Signature { prepare, ..self }
    }

    pub fn names<'a>() -> impl Iterator<Item = &'a str> {
        SIGNATURES.iter().map(|signature| signature.name)
    }

    pub fn named(name: &str) -> Vec<&'static Signature> {
        SIGNATURES.iter().filter(|signature| signature.name.eq_ignore_ascii_case(name)).collect()
    }
}

impl Scope<'_, '_> {
    /// A call of the first of `overloads` that takes these arguments.
    pub fn resolve(&self, overloads: &[&Signature], arguments: Vec<(Typed, Span)>, span: Span) -> Outcome<Typed> {
        let counts = overloads.iter().map(|signature| signature.parameters.len());
        let (least, most) = (counts.clone().min().unwrap_or(0), counts.max().unwrap_or(0));
        let name = overloads[0].name;
        let forms = overloads.iter().map(|signature| list(&signature.parameters)).collect::<Vec<_>>().join(" or ");
        let explained = |error: Diagnostic| error.with_help(format!("`{name}` takes {forms}"));
        count_arguments(name, span, arguments.len(), least..=most).map_err(explained)?;
        let mut misfits = Vec::new();
        for signature in overloads.iter().filter(|signature| signature.parameters.len() == arguments.len()) {
            let operands = arguments.iter().zip(&signature.parameters);
            match operands.map(|((value, span), ty)| self.assign(value.clone(), ty, *span)).collect() {
                Err(misfit) => misfits.push(misfit),
                Ok(mut operands) => {
                    let mut op = signature.op.clone();
                    (signature.prepare)(&mut op, &mut operands)
                        .map_err(|(place, cause)| Diagnostic::error(arguments[place].1, cause))?;
                    return Ok(self.call(op, operands, signature.result.clone()));
                }
            }
        }
        Err(explained(misfits.pop().filter(|_| misfits.is_empty()).unwrap_or_else(|| {
            let given = list(arguments.iter().map(|(value, _)| &value.ty));
            Diagnostic::error(span, format!("`{name}` does not take {given}"))
        })))
    }
}

fn list<'t>(types: impl IntoIterator<Item = &'t Type>) -> String {
    format!("({})", types.into_iter().map(Type::to_string).collect::<Vec<_>>().join(", "))
}

static SIGNATURES: LazyLock<Vec<Signature>> = LazyLock::new(super::space::signatures);
