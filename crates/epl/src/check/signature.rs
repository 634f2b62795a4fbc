//! The table of built-in functions, and the choice among overloads.

use std::sync::LazyLock;

use throng_model::{Type, Value};

use super::Outcome;
use super::function::count_arguments;
use super::scope::{Scope, Typed};
use super::types::passes_for;
use super::{date, number, space, text};
use crate::{Diagnostic, Expr, Function, Op, Span};

/// One way to call a function. Of those with one name, in any letter case, the first that fits is taken.
pub struct Signature {
    name: &'static str,
    parameters: Vec<Type>,
    result: Type,
    op: Op,
    /// Whether the first parameter stands before the dot.
    is_method: bool,
    prepare: Prepare,
}

/// Sees the operands before any event does, to refuse a bad constant or to compile a good one into the operator.
pub type Prepare = fn(&mut Op, &mut Vec<Expr>) -> Result<(), Refusal>;

/// The place of an argument, and what is wrong with it.
pub type Refusal = (usize, String);

impl Signature {
    pub fn new(name: &'static str, parameters: &[Type], result: Type, op: Op) -> Self {
        Signature { name, parameters: parameters.to_vec(), result, op, is_method: false, prepare: |_, _| Ok(()) }
    }

    pub fn prepared(self, prepare: Prepare) -> Self {
        Signature { prepare, ..self }
    }

    pub fn method(self) -> Self {
        Signature { is_method: true, ..self }
    }

    pub fn functions<'a>() -> impl Iterator<Item = &'a Signature> {
        SIGNATURES.iter().filter(|signature| !signature.is_method)
    }

    pub fn methods_of(ty: &Type) -> impl Iterator<Item = &Signature> {
        SIGNATURES.iter().filter(move |signature| signature.is_method && passes_for(ty, &signature.parameters[0]))
    }

    pub fn name(&self) -> &str {
        self.name
    }

    /// `Math.` may be left out.
    pub fn is_named(&self, name: &str) -> bool {
        [self.name, self.name.trim_start_matches("Math.")].iter().any(|known| known.eq_ignore_ascii_case(name))
    }
}

/// The operand at this place, if it is a constant text.
pub fn known_text(operands: &[Expr], place: usize) -> Option<&str> {
    if let Some(Expr::Const(Value::Text(text))) = operands.get(place) { Some(text) } else { None }
}

impl Scope<'_, '_> {
    /// A call of the first of `overloads` that takes these arguments.
    pub fn resolve(&self, overloads: &[&Signature], arguments: Vec<(Typed, Span)>, span: Span) -> Outcome<Typed> {
        let skipped = usize::from(overloads[0].is_method);
        let counts = overloads.iter().map(|signature| signature.parameters.len() - skipped);
        let (least, most) = (counts.clone().min().unwrap_or(0), counts.max().unwrap_or(0));
        let name = overloads[0].name;
        let forms =
            overloads.iter().map(|signature| list(&signature.parameters[skipped..])).collect::<Vec<_>>().join(" or ");
        let explained = |error: Diagnostic| error.with_help(format!("`{name}` takes {forms}"));
        count_arguments(name, span, arguments.len() - skipped, least..=most).map_err(explained)?;
        let mut misfits = Vec::new();
        for signature in overloads.iter().filter(|signature| signature.parameters.len() == arguments.len()) {
            let operands = arguments.iter().zip(&signature.parameters);
            match operands.map(|((value, span), ty)| self.assign(value.clone(), ty, *span)).collect() {
                Err(misfit) => misfits.push(misfit),
                Ok(mut operands) => {
                    let mut op = signature.op.clone();
                    (signature.prepare)(&mut op, &mut operands)
                        .map_err(|(place, cause)| Diagnostic::error(arguments[place].1, cause))?;
                    return Ok(self.built_in(op, operands, signature.result.clone()));
                }
            }
        }
        Err(explained(misfits.pop().filter(|_| misfits.is_empty()).unwrap_or_else(|| {
            let given = list(arguments[skipped..].iter().map(|(value, _)| &value.ty));
            Diagnostic::error(span, format!("`{name}` does not take {given}"))
        })))
    }

    /// As `call`, but a text is not folded to null: it may have been too long, which the running statement reports.
    pub fn built_in(&self, op: Op, operands: Vec<Expr>, ty: Type) -> Typed {
        let unfolded = (matches!(op, Op::Function(Function::Text(_))) && ty == Type::String)
            .then(|| Expr::Call(op.clone(), operands.clone()));
        let typed = self.call(op, operands, ty);
        Typed { expr: unfolded.filter(|_| typed.expr == Expr::Const(Value::Null)).unwrap_or(typed.expr), ..typed }
    }
}

fn list<'t>(types: impl IntoIterator<Item = &'t Type>) -> String {
    format!("({})", types.into_iter().map(Type::to_string).collect::<Vec<_>>().join(", "))
}

static SIGNATURES: LazyLock<Vec<Signature>> = LazyLock::new(|| {
    [number::signatures(), text::signatures(), date::signatures(), space::signatures()].into_iter().flatten().collect()
});
