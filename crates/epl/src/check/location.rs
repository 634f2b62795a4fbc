//! `distance` and `avg` in declarations, where a location is `[x, y]` or a geometry.

use throng_model::Surface::{Globe, Plane};
use throng_model::{Type, Value};

use super::Outcome;
use super::scope::{Scope, Typed};
use super::types::{common, passes_for};
use crate::{Arithmetic, Diagnostic, Expr, Function, Op, Space, ast};

impl Scope<'_, '_> {
    pub fn separation(&mut self, places: &[ast::Expr; 2]) -> Outcome<Typed> {
        let (surface, operands) = match self.places(places)? {
            (shapes, Type::Geometry) => (Globe, shapes),
            (pairs, ty) if is_pair(&ty) => {
                (Plane, pairs.iter().flat_map(|pair| [0, 1].map(|axis| self.coordinate(pair, axis))).collect())
            }
            (_, ty) => return Err(no_location(&places[0], "a location", &ty)),
        };
        Ok(self.call(Op::Function(Function::Space(Space::Distance(surface))), operands, Type::Double))
    }

    pub fn mean(&mut self, written: &[ast::Expr]) -> Outcome<Typed> {
        let (values, ty) = self.places(written)?;
        if ty.is_numeric() {
            return Ok(self.mean_of_numbers(values));
        }
        if ty == Type::Geometry {
            let shapes = self.call(Op::Row, values, Type::Array(Box::new(Type::Geometry))).expr;
            return Ok(self.call(Op::Function(Function::Space(Space::Centroid)), vec![shapes], ty));
        }
        if !is_pair(&ty) {
            return Err(no_location(&written[0], "a number or a location", &ty));
        }
        let [x, y] = [0, 1].map(|axis| {
            let coordinates = values.iter().map(|pair| self.coordinate(pair, axis)).collect();
            self.mean_of_numbers(coordinates)
        });
        let (null, ty) = (Expr::Const(Value::Null), Type::Array(Box::new(Type::Double)));
        let is_unknown = self.call(Op::Is, vec![x.expr.clone(), null.clone()], Type::Bool).expr;
        let pair = self.call(Op::Row, vec![x.expr, y.expr], ty.clone()).expr;
        Ok(self.call(Op::Case, vec![is_unknown, null, pair], ty))
    }

    /// As `alike`, but numbers become doubles, and a pair like `{0, 0}` goes with one of doubles.
    fn places(&mut self, written: &[ast::Expr]) -> Outcome<(Vec<Expr>, Type)> {
        let (mut all, mut ty) = (Vec::new(), Type::Null);
        for expr in written {
            let typed = self.expr(expr)?;
            let pair = (is_pair(&ty) && is_pair(&typed.ty)).then(|| Type::Array(Box::new(Type::Double)));
            ty = common(&ty, &typed.ty).or(pair).ok_or_else(|| {
                Diagnostic::error(expr.span, format!("this is of type {}, which does not go with {ty}", typed.ty))
            })?;
            all.push(typed);
        }
        let ty = if ty.is_numeric() { Type::Double } else { ty };
        Ok((all.into_iter().map(|typed| self.widen(typed, &ty)).collect(), ty))
    }

    /// Adds by halves, so that a long list makes no deep expression.
    fn mean_of_numbers(&self, mut terms: Vec<Expr>) -> Typed {
        let double = |arithmetic, operands| self.call(Op::Arithmetic(arithmetic, Type::Double), operands, Type::Double);
        let count = Expr::Const(Value::Float(terms.len() as f64));
        while terms.len() > 1 {
            let add = |pair: &[Expr]| match pair {
                [odd] => odd.clone(),
                _ => double(Arithmetic::Add, pair.to_vec()).expr,
            };
            terms = terms.chunks(2).map(add).collect();
        }
        terms.push(count);
        double(Arithmetic::Divide, terms)
    }

    /// Each use copies the pair's expression, which counts as work, since nested calls multiply it.
    fn coordinate(&mut self, pair: &Expr, axis: i64) -> Expr {
        self.work += pair.size();
        let part = self.call(Op::Index, vec![pair.clone(), Expr::Const(Value::Int(axis))], Type::Null).expr;
        self.call(Op::Cast(Type::Double), vec![part], Type::Double).expr
    }
}

fn is_pair(ty: &Type) -> bool {
    [Type::Double, Type::Long].into_iter().any(|part| passes_for(ty, &Type::Array(Box::new(part))))
}

fn no_location(written: &ast::Expr, wanted: &str, ty: &Type) -> Diagnostic {
    Diagnostic::error(written.span, format!("expected {wanted}, found {ty}"))
        .with_help("a location is a `double[2]` of x and y in metres, or a geometry")
}
