//! Rules that are valid, but unlikely to mean what their author meant.

use throng_model::Value;

use super::scope::Scope;
use super::{Checker, Module};
use crate::ast::{self, ExprKind};
use crate::{Action, Arithmetic, Comparison, Diagnostic, StreamKind};

#[derive(Clone, Copy, PartialEq)]
enum Unit {
    Seconds,
    Milliseconds,
}

impl Scope<'_, '_> {
    pub fn lint(&mut self, expr: &ast::Expr) {
        let (ExprKind::Compare(_, sides) | ExprKind::Arithmetic(Arithmetic::Add | Arithmetic::Subtract, sides)) =
            &expr.kind
        else {
            return;
        };
        let is_null = |side: &ast::Expr| matches!(side.kind, ExprKind::Literal(Value::Null, _));
        let warning = |message, help| Diagnostic::warning(expr.span, message).with_help(help);
        if matches!(expr.kind, ExprKind::Compare(Comparison::Equal | Comparison::NotEqual, _))
            && sides.iter().any(is_null)
        {
            self.checker
                .diagnostics
                .push(warning("a comparison with null is never true", "write `is null` or `is not null`"));
        } else if self.unit(&sides[0]).zip(self.unit(&sides[1])).is_some_and(|(a, b)| a != b) {
            let message = "a length of time is in seconds, but `ts` and `current_timestamp` are in milliseconds";
            self.checker.diagnostics.push(warning(message, "multiply the length of time by 1000"));
        }
    }

    pub fn is_in_seconds(&self, expr: &ast::Expr) -> bool {
        self.unit(expr) == Some(Unit::Seconds)
    }

    /// As far as the spelling tells.
    fn unit(&self, expr: &ast::Expr) -> Option<Unit> {
        let is_time = |name: &ast::Name| name.text == "ts" || name.text.eq_ignore_ascii_case("current_timestamp");
        match &expr.kind {
            ExprKind::Period(_) => Some(Unit::Seconds),
            ExprKind::Name(name) if self.parameter(&name.text).is_some_and(|given| given.is_period) => {
                Some(Unit::Seconds)
            }
            ExprKind::Name(name) | ExprKind::Member(_, name) | ExprKind::Call(ast::Call { name, .. })
                if is_time(name) =>
            {
                Some(Unit::Milliseconds)
            }
            ExprKind::Arithmetic(Arithmetic::Add | Arithmetic::Subtract, sides) => {
                sides.iter().find_map(|side| self.unit(side))
            }
            ExprKind::Arithmetic(Arithmetic::Multiply | Arithmetic::Divide, sides) => {
                let is_small = |side: &ast::Expr| matches!(side.kind, ExprKind::Literal(Value::Int(..1_000), _));
                sides.iter().any(is_small).then(|| sides.iter().find_map(|side| self.unit(side)))?
            }
            _ => None,
        }
    }
}

impl Checker<'_> {
    /// Streams are shared by name, so a copied file or network feeds the original's readers.
    pub(super) fn review_writers(&mut self, modules: &[Module]) {
        let program = &self.program;
        let module_of = |file| modules.iter().position(|module| module.files.contains(&file));
        for statement in &program.statements {
            let target = &program.streams[statement.target];
            if target.kind == StreamKind::Events
                && !target.declared
                && module_of(target.span.file) != module_of(statement.span.file)
            {
                let (name, other) = (&target.schema.name, target.span.place(self.files));
                let error =
                    Diagnostic::error(statement.span, format!("another network inserts into `{name}` too, at {other}"));
                self.diagnostics.push(
                    error.with_help("rename one of them, or declare the stream with `create schema` to share it"),
                );
            }
            for stream in
                statement.all_sources().filter(|source| source.window.is_instant()).filter_map(|s| s.origin.stream())
            {
                if program.writers(stream).any(|writer| matches!(program.statements[writer].action, Action::Merge(_))) {
                    self.diagnostics
                        .push(Diagnostic::unsupported(statement.span, "`#instant` over what a merge inserts"));
                }
                let writers: Vec<_> =
                    program.writers(stream).map(|n| program.statements[n].span.place(self.files)).collect();
                if writers.len() > 1 {
                    let message = format!(
                        "{} statements fire `{}`, whose instants this reads",
                        writers.len(),
                        program.name(stream)
                    );
                    let help = format!("each firing of one replaces that of another: {}", writers.join(", "));
                    self.diagnostics.push(Diagnostic::warning(statement.span, message).with_help(help));
                }
            }
        }
    }
}
