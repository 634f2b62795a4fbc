//! Comparisons, ranges and text patterns.

use throng_model::{Type, Value};

use super::Outcome;
use super::scope::{Scope, Typed};
use crate::ast;
use crate::{Comparison, Diagnostic, Expr, Function, Op, Pattern, TextFunction};

impl Scope<'_, '_> {
    /// A test on operands of one type.
    pub fn test<'e>(&mut self, op: Op, operands: impl IntoIterator<Item = &'e ast::Expr>) -> Outcome<Typed> {
        let (operands, _) = self.alike(operands)?;
        Ok(self.call(op, operands, Type::Bool))
    }

    pub fn compare(&mut self, comparison: Comparison, operands: &[ast::Expr; 2]) -> Outcome<Typed> {
        if matches!(comparison, Comparison::Equal | Comparison::NotEqual) {
            return self.test(Op::Compare(comparison), operands);
        }
        let (operands, _) = self.ordered(operands)?;
        Ok(self.call(Op::Compare(comparison), operands, Type::Bool))
    }

    /// Expressions of one type that has an order.
    pub fn ordered(&mut self, operands: &[ast::Expr]) -> Outcome<(Vec<Expr>, Type)> {
        match self.alike(operands)? {
            (_, ty @ (Type::Bool | Type::Geometry | Type::Array(_) | Type::Event(_))) => {
                Err(Diagnostic::error(operands[0].span, format!("expected a number or a string, found {ty}")))
            }
            ordered => Ok(ordered),
        }
    }

    pub fn like(&mut self, operands: &[ast::Expr; 2], escape: Option<&ast::Expr>) -> Outcome<Typed> {
        let escape = match escape {
            None => '\\',
            Some(escape) => (self.constant_text(escape)?.parse())
                .map_err(|_| Diagnostic::error(escape.span, "the escape must be one character"))?,
        };
        self.matches(operands, TextFunction::Like(escape), |written| Pattern::like(written, escape))
    }

    pub fn regexp(&mut self, operands: &[ast::Expr; 2]) -> Outcome<Typed> {
        self.matches(operands, TextFunction::Matches, Pattern::regexp)
    }

    /// A number is matched by its spelling, as in Esper.
    fn matches(
        &mut self,
        [text, pattern]: &[ast::Expr; 2],
        varying: TextFunction,
        compile: impl Fn(&str) -> Result<Pattern, String>,
    ) -> Outcome<Typed> {
        let subject = match self.expr(text)? {
            number if number.ty.is_numeric() => self.call(Op::Cast(Type::String), vec![number.expr], Type::String).expr,
            other => self.assign(other, &Type::String, text.span)?,
        };
        Ok(match self.expr_of(pattern, &Type::String)? {
            Expr::Const(Value::Text(written)) => {
                let compiled = compile(&written).map_err(|cause| Diagnostic::error(pattern.span, cause))?;
                self.call(Op::Matches(compiled), vec![subject], Type::Bool)
            }
            pattern => self.call(Op::Function(Function::Text(varying)), vec![subject, pattern], Type::Bool),
        })
    }

    pub fn constant_text(&mut self, expr: &ast::Expr) -> Outcome<String> {
        match self.constant(expr, &Type::String)? {
            Value::Text(text) => Ok(text.to_string()),
            _ => Err(Diagnostic::error(expr.span, "this must not be null")),
        }
    }
}
