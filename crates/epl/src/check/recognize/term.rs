//! What `define` and `measures` read of a match.

use std::collections::BTreeSet;
use std::mem::take;

use throng_model::{Type, Value};

use super::pattern::most_rows;
use crate::ast::{self, ExprKind};
use crate::check::Outcome;
use crate::check::function::count_arguments;
use crate::check::scope::{Scope, Typed};
use crate::{Diagnostic, Expr, MatchTerm, Op, RowAnchor, RowPattern, Span};

/// What is known while the expressions of a `match_recognize` are checked.
pub struct Matching {
    /// The first are the values of the variables, to which their names are bound.
    pub(super) terms: Vec<MatchTerm>,
    pub(super) lookback: usize,
    pub(super) defining: Option<usize>,
    /// Whether each variable can take several rows.
    groups: Vec<bool>,
    event: Type,
    sql: bool,
    /// Set in the arguments of a function that puts other rows at hand.
    focus: Option<Focus>,
    /// The name of a variable that stands before an index or a method, and so for all its rows.
    listed: Option<Span>,
}

#[derive(Clone, Copy)]
struct Focus {
    /// The variable that stands for the row at hand.
    of: Option<usize>,
    /// How far before the match that row can lie.
    back: usize,
}

impl Scope<'_, '_> {
    pub(super) fn begin_matching(&mut self, names: &[String], pattern: &RowPattern, sql: bool) {
        let event = Type::Event(self.sources[0].1.clone());
        let groups: Vec<_> = (0..names.len()).map(|variable| most_rows(pattern, variable) > 1).collect();
        let terms = Vec::new();
        let mut matching =
            Matching { terms, lookback: 0, defining: None, groups, event, sql, focus: None, listed: None };
        for (variable, name) in names.iter().enumerate() {
            let value = if matching.groups[variable] { matching.rows(variable) } else { matching.last(variable) };
            self.bound.push((name.clone(), value));
        }
        self.matching = Some(matching);
    }

    pub(super) fn matching(&mut self) -> &mut Matching {
        self.matching.as_mut().expect("only a `match_recognize` asks")
    }

    /// An expression that has a meaning of its own in `define` and `measures`.
    pub fn in_match(&mut self, expr: &ast::Expr) -> Outcome<Option<Typed>> {
        let subject = match &expr.kind {
            ExprKind::Call(call) if self.declared(&call.name.text).is_none() => {
                return self.match_call(call, expr.span);
            }
            ExprKind::Member(of, _) | ExprKind::Method(of, _) => of,
            ExprKind::Index(operands) => &operands[0],
            _ => expr,
        };
        let Some(variable) = self.row_variable(subject) else { return Ok(None) };
        let of = Some(variable);
        let matching = self.matching();
        let row = Typed { expr: Expr::Event(0), ty: matching.event.clone() };
        let at_hand = matching.at_hand() == of;
        Ok(Some(match &expr.kind {
            ExprKind::Member(_, name) => {
                let Type::Event(schema) = &row.ty else { unreachable!("a row is an event") };
                let field = schema.position(&name.text).ok_or_else(|| {
                    Diagnostic::error(name.span, format!("{} has no field `{}`", row.ty, name.text))
                        .with_choices(&name.text, schema.field_names())
                })?;
                let value = Typed { expr: Expr::Field { source: 0, field }, ty: schema.fields[field].ty.clone() };
                if at_hand { value } else { matching.pick(RowAnchor::Last { of, offset: 0 }, 0, value) }
            }
            ExprKind::Index(operands) => match self.expr_of(&operands[1], &Type::Long)? {
                Expr::Const(Value::Int(index @ 0..)) => {
                    let offset = usize::try_from(index).unwrap_or(usize::MAX);
                    self.matching().pick(RowAnchor::First { of, offset }, 0, row)
                }
                index => Typed { expr: Expr::Call(Op::Index, vec![self.matching().rows(variable).expr, index]), ..row },
            },
            // These need no array, which would be built anew at each row.
            ExprKind::Method(_, call) if is_bare(call, "firstof") => {
                matching.pick(RowAnchor::First { of, offset: 0 }, 0, row)
            }
            ExprKind::Method(_, call) if is_bare(call, "lastof") => matching.last(variable),
            ExprKind::Method(_, call) if is_bare(call, "countof") => {
                let count = matching.term(MatchTerm::Count { of }, Type::Int).expr;
                let none = Expr::Call(Op::Is, vec![count.clone(), Expr::Const(Value::Int(0))]);
                Typed { expr: Expr::Call(Op::Case, vec![none, Expr::Const(Value::Null), count]), ty: Type::Int }
            }
            ExprKind::Method(..) => {
                matching.listed = Some(subject.span);
                return Ok(None);
            }
            _ if matching.listed == Some(expr.span) => matching.rows(variable),
            _ if at_hand => row,
            _ => return Ok(None),
        }))
    }

    /// The variable that an expression names, unless a parameter hides it.
    fn row_variable(&self, expr: &ast::Expr) -> Option<usize> {
        let ExprKind::Name(name) = &expr.kind else { return None };
        let (_, bound) = self.bound.iter().rfind(|(bound, _)| *bound == name.text)?;
        MatchTerm::number(&bound.expr).filter(|term| self.matching.as_ref().is_some_and(|m| *term < m.groups.len()))
    }

    fn match_call(&mut self, call: &ast::Call, span: Span) -> Outcome<Option<Typed>> {
        let name = call.name.text.to_ascii_lowercase();
        let plain = |count| match call.distinct || !call.named.is_empty() {
            true => Err(Diagnostic::error(span, format!("here `{name}` takes no `distinct` or named parameters"))),
            false => count_arguments(&name, span, call.arguments.len(), count),
        };
        Ok(Some(match name.as_str() {
            "first" | "last" | "prev" => {
                plain(1..=2)?;
                self.navigate(call, span, 0)?
            }
            "classifier" => {
                plain(0..=0)?;
                self.matching().term(MatchTerm::Classifier, Type::String)
            }
            "running" | "final" => {
                plain(1..=1)?;
                if name == "final" && self.matching().defining.is_some() {
                    return Err(Diagnostic::error(span, "`define` cannot know the `final` value"));
                }
                let locals = self.locals;
                let value = self.expr(&call.arguments[0])?;
                refuse_parameters([&value.expr], locals, span)?;
                if name == "final" { self.matching().term(MatchTerm::Final(value.expr), value.ty) } else { value }
            }
            "next" | "match_number" | "prior" | "prevtail" | "prevcount" | "prevwindow" | "grouping" | "leaving" => {
                return Err(Diagnostic::unsupported(call.name.span, &format!("`{name}` in `match_recognize`")));
            }
            _ => return self.match_aggregate(&name, call, span),
        }))
    }

    /// `first`, `last` or `prev`, moved a further `back` rows by a `prev` around it.
    fn navigate(&mut self, call: &ast::Call, span: Span, mut back: usize) -> Outcome<Typed> {
        let is_prev = call.name.text.eq_ignore_ascii_case("prev");
        let (value, offset) = match &call.arguments[..] {
            [offset, value] if is_prev && matches!(offset.kind, ExprKind::Literal(..)) => (value, Some(offset)),
            arguments => (&arguments[0], arguments.get(1)),
        };
        let offset = offset.map_or(Ok(usize::from(is_prev)), |offset| self.row_offset(offset))?;
        if is_prev {
            back = offset;
            if let ExprKind::Call(inner) = &value.kind
                && is_end(inner)
                && (1..=2).contains(&inner.arguments.len())
                && (!inner.distinct && inner.named.is_empty())
            {
                return self.navigate(inner, span, back);
            }
        }
        let of = self.subject_variable(&[value], span)?;
        let matching = self.matching();
        let anchor = match () {
            _ if call.name.text.eq_ignore_ascii_case("first") => RowAnchor::First { of, offset },
            _ if !is_prev => RowAnchor::Last { of, offset },
            _ if of.is_none() || of == matching.at_hand() => RowAnchor::AtHand,
            _ if matching.sql || matching.defining.is_none() => RowAnchor::Last { of, offset: 0 },
            _ => {
                let warning = Diagnostic::warning(span, "as in Esper, this counts back from the row being defined")
                    .with_help("name the variable being defined, or write `prev(last(…))` to count from another");
                self.checker.diagnostics.push(warning);
                RowAnchor::AtHand
            }
        };
        let (matching, locals) = (self.matching.as_mut().expect("only a `match_recognize` asks"), self.locals);
        let reach = back + matching.focus.filter(|_| anchor == RowAnchor::AtHand).map_or(0, |focus| focus.back);
        matching.lookback = matching.lookback.max(reach);
        let value = self.focused(Focus { of, back: reach }, |scope| match value.kind {
            ExprKind::Star => Ok(Typed { expr: Expr::Event(0), ty: scope.matching().event.clone() }),
            _ => scope.expr(value),
        })?;
        refuse_parameters([&value.expr], locals, span)?;
        Ok(self.matching().pick(anchor, back, value))
    }

    fn row_offset(&mut self, offset: &ast::Expr) -> Outcome<usize> {
        match self.constant(offset, &Type::Long)? {
            Value::Int(rows @ 0..=MAX_OFFSET) => Ok(rows as usize),
            _ => Err(Diagnostic::error(offset.span, format!("this must be a number of rows from 0 to {MAX_OFFSET}"))),
        }
    }

    /// Nothing if the call is no aggregate.
    fn match_aggregate(&mut self, name: &str, call: &ast::Call, span: Span) -> Outcome<Option<Typed>> {
        let named = call.named.iter().flat_map(|named| &named.values).map(|(value, _)| value);
        let subject = self.subject_variable(&call.arguments.iter().chain(named).collect::<Vec<_>>(), span);
        let of = subject.as_ref().ok().copied().flatten();
        if let [rows] = &call.arguments[..]
            && (name == "count" && !call.distinct && call.named.is_empty())
            && (matches!(rows.kind, ExprKind::Star) || self.row_variable(rows).is_some())
        {
            return Ok(Some(self.matching().term(MatchTerm::Count { of }, Type::Long)));
        }
        let locals = self.locals;
        let value = self.focused(Focus { of, back: 0 }, |scope| scope.stateful(name, call, span))?;
        let Some(Typed { expr, ty }) = value else { return Ok(None) };
        subject?;
        let mut terms = Vec::new();
        for aggregate in take(&mut self.aggregates) {
            refuse_parameters([&aggregate.value, &aggregate.filter], locals, span)?;
            terms.push(self.matching().term(MatchTerm::Aggregate { of, aggregate: Box::new(aggregate) }, Type::Null));
        }
        let expr = expr.rewrite(&|part| match part {
            Expr::Aggregate(number) => Some(terms[*number].expr.clone()),
            _ => None,
        });
        Ok(Some(Typed { expr, ty }))
    }

    fn focused<T>(&mut self, focus: Focus, check: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.matching().focus.replace(focus);
        let checked = check(self);
        self.matching().focus = outer;
        checked
    }

    /// The variable over whose rows a function of these arguments goes: the one group, or else the one variable.
    fn subject_variable(&mut self, arguments: &[&ast::Expr], span: Span) -> Outcome<Option<usize>> {
        let mut named = BTreeSet::new();
        arguments.iter().for_each(|argument| self.named_rows(argument, &mut named));
        let groups = &self.matching().groups;
        if named.iter().any(|variable| groups[*variable]) {
            named.retain(|variable| groups[*variable]);
        }
        if named.len() > 1 {
            return Err(Diagnostic::error(span, "this function must read the rows of one variable, not of several"));
        }
        Ok(named.pop_first())
    }

    /// Adds the variables that stand for a row without saying which.
    fn named_rows(&self, expr: &ast::Expr, named: &mut BTreeSet<usize>) {
        named.extend(self.row_variable(expr));
        let listed = match &expr.kind {
            ExprKind::Call(call) if is_end(call) => return,
            ExprKind::Index(operands) => Some(&operands[0]),
            ExprKind::Method(of, _) => Some(&**of),
            _ => None,
        };
        for child in expr.kind.children() {
            if !listed.is_some_and(|listed| std::ptr::eq(listed, child) && self.row_variable(child).is_some()) {
                self.named_rows(child, named);
            }
        }
    }
}

impl Matching {
    /// The variable that stands for the row at hand.
    fn at_hand(&self) -> Option<usize> {
        self.focus.map_or(self.defining, |focus| focus.of)
    }

    fn term(&mut self, term: MatchTerm, ty: Type) -> Typed {
        let field = self.terms.iter().position(|known| *known == term).unwrap_or_else(|| {
            self.terms.push(term);
            self.terms.len() - 1
        });
        Typed { expr: Expr::Field { source: MatchTerm::SOURCE, field }, ty }
    }

    fn pick(&mut self, anchor: RowAnchor, back: usize, value: Typed) -> Typed {
        self.term(MatchTerm::Pick { anchor, back, value: value.expr }, value.ty)
    }

    fn last(&mut self, variable: usize) -> Typed {
        let row = Typed { expr: Expr::Event(0), ty: self.event.clone() };
        self.pick(RowAnchor::Last { of: Some(variable), offset: 0 }, 0, row)
    }

    fn rows(&mut self, variable: usize) -> Typed {
        self.term(MatchTerm::Rows(variable), Type::Array(Box::new(self.event.clone())))
    }
}

fn is_bare(call: &ast::Call, name: &str) -> bool {
    call.name.text.eq_ignore_ascii_case(name) && call.arguments.is_empty() && call.named.is_empty() && !call.distinct
}

fn is_end(call: &ast::Call) -> bool {
    ["first", "last"].iter().any(|name| call.name.text.eq_ignore_ascii_case(name))
}

/// A term is worked out apart from the lambdas around it, whose parameters have the numbers below `locals`.
fn refuse_parameters<'e>(exprs: impl IntoIterator<Item = &'e Expr>, locals: usize, span: Span) -> Outcome<()> {
    if exprs.into_iter().any(|expr| expr.any(&mut |part| matches!(part, Expr::Local(number) if *number < locals))) {
        return Err(Diagnostic::unsupported(span, "a lambda's parameter in a function of a match's rows"));
    }
    Ok(())
}

/// Every partition keeps as many rows as `prev` reaches back.
const MAX_OFFSET: i64 = 10_000;
