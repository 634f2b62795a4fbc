//! Comparisons, ranges and text patterns.

use regex::RegexBuilder;
use throng_model::{Type, Value};

use super::Outcome;
use super::scope::{Scope, Typed};
use crate::ast;
use crate::{Comparison, Diagnostic, Expr, Op, Pattern};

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

    pub fn like(&mut self, [text, pattern]: &[ast::Expr; 2], escape: Option<&ast::Expr>) -> Outcome<Typed> {
        let escape = match escape {
            None => '\\',
            Some(escape) => (self.constant_text(escape)?.parse())
                .map_err(|_| Diagnostic::error(escape.span, "the escape must be one character"))?,
        };
        let written = self.constant_text(pattern)?;
        let mut regex = String::from("(?s)");
        let mut chars = written.chars();
        while let Some(c) = chars.next() {
            match c {
                _ if c == escape => regex += &regex::escape(&chars.next().unwrap_or(c).to_string()),
                '%' => regex += ".*",
                '_' => regex += ".",
                _ => regex += &regex::escape(&c.to_string()),
            }
        }
        self.matches(text, pattern, &regex)
    }

    pub fn regexp(&mut self, [text, pattern]: &[ast::Expr; 2]) -> Outcome<Typed> {
        let regex = self.constant_text(pattern)?;
        self.matches(text, pattern, &regex)
    }

    fn matches(&mut self, text: &ast::Expr, pattern: &ast::Expr, regex: &str) -> Outcome<Typed> {
        let compile = |regex: &str| RegexBuilder::new(regex).size_limit(MAX_PATTERN_BYTES).build();
        // Alone first, or a stray bracket could pair with one of the anchoring group.
        let regex = compile(regex).and_then(|_| compile(&format!("^(?:{regex})$"))).map_err(|error| {
            let cause = error.to_string().lines().last().unwrap_or_default().replace("error: ", "");
            Diagnostic::error(pattern.span, format!("bad pattern: {cause}"))
        })?;
        let text = self.expr_of(text, &Type::String)?;
        Ok(self.call(Op::Matches(Pattern(regex)), vec![text], Type::Bool))
    }

    pub fn constant_text(&mut self, expr: &ast::Expr) -> Outcome<String> {
        match self.constant(expr, &Type::String)? {
            Value::Text(text) => Ok(text.to_string()),
            _ => Err(Diagnostic::error(expr.span, "this must not be null")),
        }
    }
}

/// The size of one compiled pattern.
const MAX_PATTERN_BYTES: usize = 4 << 20;
