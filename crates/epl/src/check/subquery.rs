//! Subqueries, and comparisons with all that one gives.

use std::cell::RefCell;
use std::mem::{replace, take};

use throng_model::Type;

use super::Outcome;
use super::scope::{INNER, Scope, Typed};
use super::types::{common, new_schema};
use crate::ast::{self, ExprKind};
use crate::{Comparison, Diagnostic, Expr, Gives, Op, Origin, Read, Span, Subquery};

impl Scope<'_, '_> {
    pub fn subquery(&mut self, select: &ast::Select, gives: Gives, span: Span) -> Outcome<Typed> {
        if self.inner.is_some() {
            return Err(Diagnostic::unsupported(span, "a subquery within another"));
        }
        let [source] = &select.sources[..] else { return Err(Diagnostic::unsupported(span, "a join in a subquery")) };
        if select.distinct || select.rate.is_some() || select.limit.is_some() || !select.order_by.is_empty() {
            return Err(Diagnostic::unsupported(span, "`distinct`, `output`, `order by` or `limit` in a subquery")
                .with_help("methods such as `.distinctOf()`, `.orderBy(…)` and `.take(1)` act on its rows"));
        }
        if matches!(source.origin, ast::Origin::Pattern(_)) || source.recognize.is_some() || source.unidirectional {
            return Err(Diagnostic::unsupported(
                source.span,
                "a pattern, `match_recognize` or `unidirectional` in a subquery",
            ));
        }
        // Only values of the outer row can be passed in.
        let is_passable = |(_, bound): &(String, Typed)| {
            !bound.expr.any(&mut |part| {
                matches!(
                    part,
                    Expr::Aggregate(_)
                        | Expr::Local(_)
                        | Expr::Call(Op::Read(Read::Subquery(_) | Read::Previous(_) | Read::Prior(_)), _)
                )
            })
        };
        let passable: Vec<_> = self.bound.iter().filter(|bound| is_passable(bound)).cloned().collect();
        let outer =
            (take(&mut self.aggregates), take(&mut self.histories), self.matching.take(), self.rolled_up.take());
        let more = (self.no_aggregates_in, replace(&mut self.in_filter, false), take(&mut self.key_types));
        let bound = replace(&mut self.bound, passable);
        let checked = self.inside(select, source, gives, span);
        (self.aggregates, self.histories, self.matching, self.rolled_up) = outer;
        (self.no_aggregates_in, self.in_filter, self.key_types) = more;
        (self.bound, self.inner) = (bound, None);
        let (subquery, ty) = checked?;
        let (subquery, arguments) = close_over(subquery);
        self.subqueries.push(subquery);
        Ok(self.call(Op::Read(Read::Subquery(self.subqueries.len() - 1)), arguments, ty))
    }

    fn inside(
        &mut self,
        select: &ast::Select,
        written: &ast::Source,
        gives: Gives,
        span: Span,
    ) -> Outcome<(Subquery, Type)> {
        // Its filter sees only its own event, as source 0.
        let outer = (take(&mut self.sources), take(&mut self.calls), self.bound.clone(), self.preferred.take());
        self.bound.retain(|(_, bound)| bound.expr.sources() == 0);
        let nested = self.subqueries.len();
        let source = self.source(written);
        (self.sources, self.calls, self.bound, self.preferred) = outer;
        let mut source = source?;
        if self.subqueries.len() > nested {
            return Err(Diagnostic::unsupported(written.span, "a subquery within another"));
        }
        self.inner = Some((source.alias.clone(), source.schema.clone(), self.calls.len()));
        self.no_aggregates_in = Some("`where` or `group by`");
        let mut condition = self.conditions(&select.conditions)?;
        if matches!(source.origin, Origin::Store(_)) {
            condition = Expr::all([replace(&mut source.filter, Expr::TRUE).on_source(INNER), condition]);
        }
        let (group_by, levels) = self.grouping(&select.group_by)?;
        self.no_aggregates_in = None;
        let value = self.subquery_value(&select.columns, span)?;
        let (having, aggregates) = (self.conditions(select.having.as_slice())?, take(&mut self.aggregates));
        if !levels.is_empty() || aggregates.iter().any(|aggregate| aggregate.group_by.is_some()) {
            return Err(Diagnostic::unsupported(span, "a rollup, or an aggregate's own `group_by`, in a subquery"));
        }
        let ty = match gives {
            Gives::One => value.ty,
            Gives::Array | Gives::Rows => Type::Array(Box::new(value.ty)),
            Gives::Whether => Type::Bool,
        };
        let subquery = Subquery {
            source,
            condition,
            group_by,
            aggregates,
            having,
            value: value.expr,
            gives,
            is_record: select.columns.len() > 1,
        };
        let is_fixed = |expr: &Expr| {
            let own = expr.rewrite(&|part| {
                matches!(part, Expr::Event(source) | Expr::Field { source, .. } if *source != INNER)
                    .then_some(Expr::TRUE)
            });
            own.follows_from(&subquery.group_by) || expr.follows_from(&subquery.group_by)
        };
        if subquery.is_aggregated() && !(is_fixed(&subquery.value) && is_fixed(&subquery.having)) {
            return Err(Diagnostic::error(span, "a subquery that aggregates can select only its keys and aggregates"));
        }
        let keeps_rows = subquery.source.window.is_present() || matches!(subquery.source.origin, Origin::Store(_));
        if !keeps_rows && !close_over(subquery.clone()).0.is_running() {
            return Err(Diagnostic::error(written.span, "this subquery's source needs a window")
                .with_help("say which events it keeps, as with `#lastevent`, `#time(30 sec)` or `#unique(id)`"));
        }
        Ok((subquery, ty))
    }

    /// The event for `*`, and a record for several columns.
    fn subquery_value(&mut self, columns: &[ast::Column], span: Span) -> Outcome<Typed> {
        match columns {
            [ast::Column::All { of: None, .. }] => self.lone_event(span),
            [ast::Column::All { of: Some(name), .. }] => self.name(name),
            [ast::Column::One { expr, .. }] => self.expr(expr),
            _ => {
                let (types, values) =
                    self.columns(columns)?.into_iter().map(|(name, c)| ((name, c.ty), c.expr)).unzip();
                Ok(Typed { expr: Expr::Call(Op::Row, values), ty: Type::Event(new_schema("", span, types)?) })
            }
        }
    }

    /// `in`, `any` and `all`: the first operand against a list, the elements of an array, or the rows of a subquery.
    pub fn quantified(&mut self, comparison: Comparison, all: bool, operands: &[ast::Expr]) -> Outcome<Typed> {
        let value = self.expr(&operands[0])?;
        let mut members = Vec::new();
        for member in &operands[1..] {
            members.push(match &member.kind {
                ExprKind::Subquery(select) if operands.len() == 2 => {
                    self.subquery(select, Gives::Array, member.span)?
                }
                _ => self.expr(member)?,
            });
        }
        let is_list = |member: &Typed| matches!(member.ty, Type::Array(_)) && !matches!(value.ty, Type::Array(_));
        let mut ty = value.ty.clone();
        for (member, written) in members.iter().zip(&operands[1..]) {
            let own = match &member.ty {
                Type::Array(element) if is_list(member) => element,
                own => own,
            };
            ty = common(&ty, own).ok_or_else(|| {
                Diagnostic::error(written.span, format!("this is of type {own}, which does not go with {ty}"))
            })?;
        }
        let is_equality = matches!(comparison, Comparison::Equal | Comparison::NotEqual);
        if !(is_equality || ty.is_numeric() || matches!(ty, Type::String | Type::Null)) {
            return Err(Diagnostic::error(operands[0].span, format!("expected a number or a string, found {ty}")));
        }
        let (lists, singles): (Vec<_>, Vec<_>) = members.into_iter().partition(is_list);
        let (value, singles): (_, Vec<_>) =
            (self.widen(value, &ty), singles.into_iter().map(|m| self.widen(m, &ty)).collect());
        if lists.is_empty() && comparison == Comparison::Equal && !all {
            return Ok(self.call(Op::In, [value].into_iter().chain(singles).collect(), Type::Bool));
        }
        let mut arrays: Vec<_> =
            (!singles.is_empty()).then(|| self.call(Op::Row, singles, Type::Null).expr).into_iter().collect();
        for Typed { expr, ty: own } in lists {
            if let (Expr::Call(Op::Read(Read::Subquery(number)), _), Type::Array(element)) = (&expr, own) {
                let value = Typed { expr: self.subqueries[*number].value.clone(), ty: *element };
                self.subqueries[*number].value = self.widen(value, &ty);
            }
            arrays.push(expr);
        }
        let test = |array| self.call(Op::Quantified { comparison, all }, vec![value.clone(), array], Type::Bool).expr;
        let mut tests: Vec<_> = arrays.into_iter().map(test).collect();
        Ok(match tests.len() {
            1 => Typed { expr: tests.remove(0), ty: Type::Bool },
            _ => self.call(if all { Op::And } else { Op::Or }, tests, Type::Bool),
        })
    }

    /// Where `x in (select …)` must hold, null and false are alike, and it need only look for one row.
    pub fn sharpen(&mut self, condition: Expr) -> Expr {
        let mut sharpened = |test: &Expr| {
            let Expr::Call(Op::Quantified { comparison: Comparison::Equal, all: false }, operands) = test else {
                return None;
            };
            let [value, Expr::Call(Op::Read(read @ Read::Subquery(number)), arguments)] = &operands[..] else {
                return None;
            };
            // A declared expression may use its argument twice, and with it this subquery.
            let mut subquery = self.subqueries[*number].clone();
            if subquery.is_aggregated() || subquery.gives != Gives::Array {
                return None;
            }
            subquery.search_for(arguments.len());
            let mut uses = 0;
            condition.any(&mut |part| {
                uses += usize::from(matches!(part, Expr::Call(Op::Read(other), _) if other == read));
                false
            });
            (uses == 1).then(|| self.subqueries[*number] = subquery)?;
            Some(Expr::Call(Op::Read(*read), arguments.iter().chain([value]).cloned().collect()))
        };
        Expr::all(
            condition
                .conjuncts()
                .into_iter()
                .map(|test| sharpened(test).unwrap_or_else(|| test.clone()))
                .collect::<Vec<_>>(),
        )
    }
}

/// Makes what it reads of the outer row its arguments.
fn close_over(subquery: Subquery) -> (Subquery, Vec<Expr>) {
    let arguments = RefCell::new(Vec::new());
    let close = |expr: &Expr| {
        expr.rewrite(&|part| match part {
            Expr::Event(INNER) | Expr::Field { source: INNER, .. } => Some(part.on_source(0)),
            _ if is_outer_path(part) => {
                let mut arguments = arguments.borrow_mut();
                let field = arguments.iter().position(|known| known == part).unwrap_or(arguments.len());
                if field == arguments.len() {
                    arguments.push(part.clone());
                }
                Some(Expr::Field { source: 1, field })
            }
            _ => None,
        })
    };
    let closed = Subquery {
        condition: close(&subquery.condition),
        group_by: subquery.group_by.iter().map(close).collect(),
        aggregates: subquery.aggregates.iter().map(|aggregate| aggregate.rewritten(&close)).collect(),
        having: close(&subquery.having),
        value: close(&subquery.value),
        ..subquery
    };
    (closed, arguments.into_inner())
}

fn is_outer_path(expr: &Expr) -> bool {
    match expr {
        Expr::Event(source) | Expr::Field { source, .. } => *source != INNER,
        Expr::Call(Op::Member(_), of) => is_outer_path(&of[0]),
        _ => false,
    }
}
