//! The types of expressions, and the conversions that they need.

use throng_model::{Type, Value};

use super::Outcome;
use super::scope::{Scope, Typed};
use super::types::{common, new_schema, passes_for};
use crate::ast::{self, ExprKind, Name};
use crate::{Arithmetic, Comparison, Diagnostic, Expr, Gives, Op, Span};

impl Scope<'_, '_> {
    pub fn expr(&mut self, expr: &ast::Expr) -> Outcome<Typed> {
        let too_large = || {
            let limits = format!("{MAX_WORK} parts, or {MAX_DEPTH} levels");
            Diagnostic::error(expr.span, format!("written out in full, this statement passes the limit of {limits}"))
        };
        if self.depth == MAX_DEPTH {
            return Err(too_large());
        }
        self.depth += 1;
        let typed = self.by_kind(expr);
        self.depth -= 1;
        let typed = typed?;
        self.lint(expr);
        // A name may stand for a whole argument, which is copied in.
        let named = matches!(expr.kind, ExprKind::Name(_));
        self.work += if named { typed.expr.size() } else { 1 };
        if self.work > MAX_WORK || named && self.depth + typed.expr.height() > MAX_DEPTH {
            return Err(too_large());
        }
        Ok(typed)
    }

    /// An expression that must give a value of this type.
    pub fn expr_of(&mut self, expr: &ast::Expr, ty: &Type) -> Outcome<Expr> {
        let typed = self.expr(expr)?;
        self.assign(typed, ty, expr.span)
    }

    pub fn assign(&self, value: Typed, ty: &Type, span: Span) -> Outcome<Expr> {
        if passes_for(&value.ty, ty) || value.ty.is_numeric() && *ty == Type::Double {
            Ok(self.widen(value, ty))
        } else {
            Err(Diagnostic::error(span, format!("expected a value of type {ty}, found {}", value.ty)))
        }
    }

    pub fn widen(&self, value: Typed, ty: &Type) -> Expr {
        match (&value.ty, ty) {
            (Type::Int | Type::Long, Type::Double) => {
                self.call(Op::Cast(Type::Double), vec![value.expr], Type::Double).expr
            }
            _ => value.expr,
        }
    }

    /// Folds the call if its operands are constants.
    pub fn call(&self, op: Op, operands: Vec<Expr>, ty: Type) -> Typed {
        let constant = !matches!(op, Op::Read(_) | Op::External(_))
            && operands.iter().all(|operand| matches!(operand, Expr::Const(_)));
        let expr = Expr::call(op, operands);
        Typed { expr: if constant { Expr::Const((self.checker.fold)(&expr)) } else { expr }, ty }
    }

    /// Expressions that must have a type in common, converted to it.
    pub fn alike<'e>(&mut self, exprs: impl IntoIterator<Item = &'e ast::Expr>) -> Outcome<(Vec<Expr>, Type)> {
        let mut ty = Type::Null;
        let mut all = Vec::new();
        for expr in exprs {
            let typed = self.expr(expr)?;
            ty = common(&ty, &typed.ty).ok_or_else(|| {
                Diagnostic::error(expr.span, format!("this is of type {}, which does not go with {ty}", typed.ty))
            })?;
            all.push(typed);
        }
        Ok((all.into_iter().map(|typed| self.widen(typed, &ty)).collect(), ty))
    }

    pub fn number(&mut self, expr: &ast::Expr) -> Outcome<Typed> {
        let typed = self.expr(expr)?;
        match typed.ty {
            Type::Null => Ok(Typed { ty: Type::Int, ..typed }),
            Type::Int | Type::Long | Type::Double => Ok(typed),
            other => Err(Diagnostic::error(expr.span, format!("expected a number, found {other}"))),
        }
    }

    pub fn all_of(&mut self, op: Op, exprs: &[ast::Expr], ty: Type) -> Outcome<Typed> {
        let operands = exprs.iter().map(|expr| self.expr_of(expr, &ty)).collect::<Outcome<_>>()?;
        Ok(self.call(op, operands, ty))
    }

    fn by_kind(&mut self, expr: &ast::Expr) -> Outcome<Typed> {
        if self.matching.is_some()
            && let Some(typed) = self.in_match(expr)?
        {
            return Ok(typed);
        }
        match &expr.kind {
            ExprKind::Literal(value, ty) => Ok(Typed::constant(value.clone(), ty.clone())),
            ExprKind::Period(parts) => self.period(parts),
            ExprKind::Name(name) => self.name(name),
            ExprKind::Star => Err(Diagnostic::error(expr.span, "`*` is an argument of aggregates only")),
            ExprKind::Member(of, name) => self.member(of, name),
            ExprKind::Index(operands) => self.index(operands),
            ExprKind::Call(call) => self.function(call, expr.span),
            ExprKind::Method(of, call) => self.method(of, call, expr.span),
            ExprKind::Lambda(..) => {
                Err(Diagnostic::error(expr.span, "a lambda is an argument of enumeration methods only"))
            }
            ExprKind::Descending(_) => Err(Diagnostic::error(expr.span, "this takes no `desc`")),
            ExprKind::Cast(value, ty) => self.cast(value, ty),
            ExprKind::Negate(operand) => {
                let operand = self.number(operand)?;
                Ok(self.arithmetic(Arithmetic::Multiply, Typed::constant(Value::Int(-1), Type::Int), operand))
            }
            ExprKind::Not(operand) => self.all_of(Op::Not, std::slice::from_ref(operand), Type::Bool),
            ExprKind::And(operands) => self.all_of(Op::And, operands, Type::Bool),
            ExprKind::Or(operands) => self.all_of(Op::Or, operands, Type::Bool),
            ExprKind::Concat(operands) => self.all_of(Op::Concat, &operands[..], Type::String),
            ExprKind::Arithmetic(arithmetic, operands) => {
                let (left, right) = (self.number(&operands[0])?, self.number(&operands[1])?);
                Ok(self.arithmetic(*arithmetic, left, right))
            }
            ExprKind::Compare(comparison, operands) => self.compare(*comparison, operands),
            ExprKind::Is(operands) => self.test(Op::Is, &operands[..]),
            ExprKind::In(operands) => self.quantified(Comparison::Equal, false, operands),
            ExprKind::Quantified { comparison, all, operands } => self.quantified(*comparison, *all, operands),
            ExprKind::Subquery(select) => self.subquery(select, Gives::One, expr.span),
            ExprKind::Exists(select) => self.subquery(select, Gives::Whether, expr.span),
            ExprKind::Bitwise(bitwise, operands) => match self.alike(&operands[..])? {
                (operands, ty @ (Type::Bool | Type::Int | Type::Long)) => {
                    Ok(self.call(Op::Bitwise(*bitwise), operands, ty))
                }
                (_, ty) => Err(Diagnostic::error(expr.span, format!("expected whole numbers or booleans, found {ty}"))),
            },
            ExprKind::Between { operands, open, negated } => {
                let (operands, _) = self.ordered(&operands[..])?;
                // As in Esper, a null value fails `not between`. A null bound does so only in a filter, or if it is written out.
                let is_strict = self.in_filter || operands.contains(&Expr::Const(Value::Null));

                if !*negated || is_strict {
                    return Ok(self.call(Op::Between { open: *open, negated: *negated }, operands, Type::Bool));
                }
                let is_null = Expr::Call(Op::Is, vec![operands[0].clone(), Expr::Const(Value::Null)]);
                let inside = self.call(
                    Op::Or,
                    vec![is_null, Expr::Call(Op::Between { open: *open, negated: false }, operands)],
                    Type::Bool,
                );
                Ok(self.call(Op::Not, vec![inside.expr], Type::Bool))
            }
            ExprKind::Like { operands, escape } => self.like(operands, escape.as_deref()),
            ExprKind::Regexp(operands) => self.regexp(operands),
            ExprKind::Case { subject, branches, otherwise } => {
                self.case(subject.as_deref(), branches, otherwise.as_deref())
            }
            ExprKind::Array(members) => {
                let (members, ty) = self.alike(members)?;
                Ok(self.call(Op::Row, members, Type::Array(Box::new(ty))))
            }
            ExprKind::Record(fields) => self.record(fields, expr.span),
            ExprKind::Operator(_) => Err(Diagnostic::error(expr.span, "an operator cannot stand here")),
            ExprKind::Absent(stream) => {
                let schema = self.checker.program.streams[self.stream(stream)?].schema.clone();
                Ok(Typed::constant(Value::Null, Type::Event(schema)))
            }
            ExprKind::Mean(values) => self.mean(values),
            ExprKind::Separation(places) => self.separation(places),
        }
    }

    /// Division always gives a double, as in Esper.
    fn arithmetic(&self, arithmetic: Arithmetic, left: Typed, right: Typed) -> Typed {
        let ty = common(&left.ty, &right.ty).filter(|_| arithmetic != Arithmetic::Divide).unwrap_or(Type::Double);
        let operands = vec![self.widen(left, &ty), self.widen(right, &ty)];
        self.call(Op::Arithmetic(arithmetic, ty.clone()), operands, ty)
    }

    /// A length of time is a number of seconds, as in Esper.
    fn period(&mut self, parts: &[(ast::Expr, ast::Unit)]) -> Outcome<Typed> {
        let double = |x: i64| Typed::constant(Value::Float(x as f64), Type::Double);
        let mut millis = double(0);
        for (amount, unit) in parts {
            let ast::Unit::Millis(unit) = unit else {
                return Err(Diagnostic::unsupported(amount.span, "a length of time in months or years")
                    .with_help("their length varies, so only `plus` and `minus` take them"));
            };
            let amount = self.number(amount)?;
            millis =
                self.arithmetic(Arithmetic::Add, millis, self.arithmetic(Arithmetic::Multiply, amount, double(*unit)));
        }
        Ok(self.arithmetic(Arithmetic::Divide, millis, double(1_000)))
    }

    fn member(&mut self, of: &ast::Expr, name: &Name) -> Outcome<Typed> {
        let Typed { expr, ty } = self.expr(of)?;
        let missing = Diagnostic::error(name.span, format!("{ty} has no field `{}`", name.text));
        if matches!(&ty, Type::Event(schema) if schema.name == "context") && name.text == "id" {
            return Err(Diagnostic::unsupported(name.span, "`context.id`, which would depend on the slicing,"));
        }
        let Type::Event(schema) = &ty else { return Err(missing) };
        let field =
            schema.position(&name.text).ok_or_else(|| missing.with_choices(&name.text, schema.field_names()))?;
        Ok(self.call(Op::Member(field), vec![expr], schema.fields[field].ty.clone()))
    }

    fn index(&mut self, operands: &[ast::Expr]) -> Outcome<Typed> {
        if let ExprKind::Name(name) = &operands[0].kind
            && let Some(row) = self.table_row(name, &operands[1..])?
        {
            return Ok(row);
        }
        let [array, index] = operands else {
            return Err(Diagnostic::error(operands[2].span, "an array takes one index"));
        };
        let Typed { expr, ty } = self.collection(array)?;
        let Type::Array(element) = ty else {
            return Err(Diagnostic::error(array.span, format!("expected an array, found {ty}")));
        };
        let index = self.expr_of(index, &Type::Long)?;
        Ok(self.call(Op::Index, vec![expr, index], *element))
    }

    fn cast(&mut self, value: &ast::Expr, to: &ast::TypeName) -> Outcome<Typed> {
        let (from, ty) = (self.expr(value)?, self.checker.resolve_type(to)?);
        let simple = |ty: &Type| !matches!(ty, Type::Array(_) | Type::Event(_));
        if from.ty == ty || from.ty == Type::Null {
            Ok(Typed { ty, ..from })
        } else if from.ty.is_numeric() && ty.is_numeric()
            || simple(&from.ty) && simple(&ty) && [&from.ty, &ty].contains(&&Type::String)
        {
            Ok(self.call(Op::Cast(ty.clone()), vec![from.expr], ty))
        } else {
            Err(Diagnostic::error(value.span, format!("cannot cast {} to {ty}", from.ty)))
        }
    }

    fn case(
        &mut self,
        subject: Option<&ast::Expr>,
        branches: &[[ast::Expr; 2]],
        otherwise: Option<&ast::Expr>,
    ) -> Outcome<Typed> {
        let (results, ty) = self.alike(branches.iter().map(|[_, result]| result).chain(otherwise))?;
        let mut results = results.into_iter();
        let mut operands = Vec::new();
        for [test, _] in branches {
            operands.push(match subject {
                Some(subject) => self.test(Op::Is, [subject, test])?.expr,
                None => self.expr_of(test, &Type::Bool)?,
            });
            operands.extend(results.next());
        }
        operands.push(results.next().unwrap_or(Expr::Const(Value::Null)));
        Ok(self.call(Op::Case, operands, ty))
    }

    fn record(&mut self, fields: &[(Name, ast::Expr)], span: Span) -> Outcome<Typed> {
        let values = fields.iter().map(|(_, value)| self.expr(value)).collect::<Outcome<Vec<_>>>()?;
        let types = fields.iter().zip(&values).map(|((name, _), value)| (name.clone(), value.ty.clone()));
        let schema = new_schema("", span, types.collect())?;
        Ok(self.call(Op::Row, values.into_iter().map(|value| value.expr).collect(), Type::Event(schema)))
    }
}

/// Per statement. Ten declared expressions that each use the last one twice would otherwise never end.
const MAX_WORK: usize = 200_000;

/// Twice what the parser allows one expression.
const MAX_DEPTH: usize = 128;
