//! The column that makes a row of each element of an array.

use throng_model::Type;

use super::Outcome;
use super::function::count_arguments;
use super::scope::{Scope, Typed};
use crate::ast::{self, ExprKind, Name};
use crate::{Diagnostic, Enumeration, Expr, Op, Span};

impl Scope<'_, '_> {
    /// As [`Self::columns`], but one may be an `unnest`.
    pub fn columns_to_insert(&mut self, written: &[ast::Column]) -> Outcome<Vec<(Name, Typed)>> {
        let columns = self.columns_by(written, Self::perhaps_unnested)?;
        match columns.iter().filter(|(_, column)| column.expr.is_unnested()).nth(1) {
            Some((name, _)) => Err(Diagnostic::error(name.span, "only one column can be an `unnest`")
                .with_help("keep this array whole, and unnest it in a statement that reads these rows")),
            None => Ok(columns),
        }
    }

    fn perhaps_unnested(&mut self, column: &ast::Expr) -> Outcome<Typed> {
        let is_unnest = |name: &str| name.eq_ignore_ascii_case(UNNEST) && self.declared(name).is_none();
        let call = match &column.kind {
            ExprKind::Call(call) if is_unnest(&call.name.text) && !call.distinct && call.named.is_empty() => call,
            _ => return self.expr(column),
        };
        count_arguments(UNNEST, column.span, call.arguments.len(), 1..=1)?;
        match self.collection(&call.arguments[0])? {
            Typed { expr, ty: Type::Array(element) } => {
                Ok(Typed { expr: Expr::Call(Op::Unnest, vec![expr]), ty: *element })
            }
            Typed { ty, .. } => {
                Err(Diagnostic::error(call.arguments[0].span, format!("`unnest` needs an array, found {ty}")))
            }
        }
    }

    /// As [`Self::assign`]. An `unnest` stays outermost, so it is its elements that are converted.
    pub fn assign_column(&self, column: Typed, ty: &Type, span: Span) -> Outcome<Expr> {
        let Expr::Call(Op::Unnest, array) = &column.expr else { return self.assign(column, ty, span) };
        Ok(match self.assign(Typed { expr: Expr::Local(self.locals), ty: column.ty }, ty, span)? {
            Expr::Local(_) => column.expr,
            converted => {
                let each = Expr::Call(Op::Enumerate(Enumeration::map(self.locals)), vec![array[0].clone(), converted]);
                Expr::Call(Op::Unnest, vec![each])
            }
        })
    }
}

pub fn misplaced(span: Span) -> Diagnostic {
    Diagnostic::error(span, "`unnest` must be a whole column of the rows that are inserted")
        .with_help("write `insert into Each select unnest(items) as item from …`, and read `Each`")
}

pub const UNNEST: &str = "unnest";
