//! Expressions that read more than their row: `prev`, `prior`, tables, and named windows as arrays.

use throng_model::{Type, Value};

use super::Outcome;
use super::aggregate::AGGREGATES;
use super::function::count_arguments;
use super::scope::{INNER, Scope, Typed};
use crate::ast::{self, ExprKind, Name};
use crate::{Diagnostic, Enumeration, Expr, Gives, Op, Previous, Read, Span, StreamKind};

impl Scope<'_, '_> {
    /// Nothing if `name`, which is in lower case, is not that of an aggregate or of a function like `prev`.
    pub fn stateful(&mut self, name: &str, call: &ast::Call, span: Span) -> Outcome<Option<Typed>> {
        let scalar_extreme = ["min", "max"].contains(&name) && call.arguments.len() > 1;
        if AGGREGATES.contains(&name) && !scalar_extreme {
            return self.aggregate(name, call, span).map(Some);
        }
        if LEFT_OUT.contains(&name) {
            return Err(Diagnostic::unsupported(call.name.span, &format!("the aggregate `{name}`")));
        }
        let Some((_, count)) = FUNCTIONS.iter().find(|(known, _)| *known == name) else { return Ok(None) };
        count_arguments(name, span, call.arguments.len(), count.clone())?;
        if call.distinct || !call.named.is_empty() {
            return Err(Diagnostic::error(span, "only aggregates take `distinct` or named parameters"));
        }
        match name {
            "istream" => Ok(self.call(Op::Read(Read::Arriving), Vec::new(), Type::Bool)),
            "grouping" | "grouping_id" => self.grouping_id(call),
            _ => self.earlier(name, &call.arguments, span),
        }
        .map(Some)
    }

    fn earlier(&mut self, name: &str, arguments: &[ast::Expr], span: Span) -> Outcome<Typed> {
        let (written, index) = match arguments {
            // Esper takes the index on either side.
            [value, index] if matches!(index.kind, ExprKind::Literal(..)) => (value, Some(index)),
            [index, value] => (value, Some(index)),
            _ => (&arguments[0], None),
        };
        let value = if matches!(written.kind, ExprKind::Star) { self.lone_event(span)? } else { self.pure(written)? };
        let source = value.expr.sources().trailing_zeros() as usize;
        if !value.expr.sources().is_power_of_two() {
            return Err(Diagnostic::error(written.span, format!("`{name}` needs an expression over one source")));
        }
        if self.in_filter || source >= self.histories.len() {
            return Err(Diagnostic::unsupported(
                span,
                &format!("`{name}` in a filter, a subquery or an `on` statement"),
            ));
        }
        let event = Expr::Event(source);
        let on = |event: &Expr| value.expr.of_event(event);
        let read = |kind, more: Option<Expr>| {
            Expr::Call(Op::Read(Read::Previous(kind)), [event.clone()].into_iter().chain(more).collect())
        };
        if name != "prior" && !self.histories[source].0 {
            return Err(Diagnostic::error(span, format!("`{name}` looks inside a window, but this source has none"))
                .with_help("add one, or use `prior(1, …)`"));
        }
        let found = match name {
            "prevcount" => return Ok(Typed { expr: read(Previous::Count, None), ty: Type::Long }),
            "prevwindow" => {
                self.locals += 1;
                let operands = vec![read(Previous::All, None), on(&Expr::Local(self.locals - 1))];
                return Ok(self.call(
                    Op::Enumerate(Enumeration::map(self.locals - 1)),
                    operands,
                    Type::Array(Box::new(value.ty)),
                ));
            }
            "prior" => {
                let back = self.whole(index.unwrap_or(written))?;
                let back = usize::try_from(back).ok().filter(|back| *back <= MAX_PRIOR);
                let back = back.ok_or_else(|| {
                    Diagnostic::error(span, format!("`prior` looks from 0 to {MAX_PRIOR} events back"))
                })?;
                self.histories[source].1 = back.max(self.histories[source].1);
                if back == 0 { event.clone() } else { Expr::Call(Op::Read(Read::Prior(back)), vec![event.clone()]) }
            }
            _ => {
                let (kind, usual) = if name == "prev" { (Previous::FromNewest, 1) } else { (Previous::FromOldest, 0) };
                read(
                    kind,
                    Some(index.map_or(Ok(Expr::Const(Value::Int(usual))), |index| self.expr_of(index, &Type::Long))?),
                )
            }
        };
        let expr = match value.expr {
            Expr::Event(_) | Expr::Field { .. } => on(&found),
            _ => {
                let is_missing = Expr::Call(Op::Is, vec![found.clone(), Expr::Const(Value::Null)]);
                Expr::Call(Op::Case, vec![is_missing, Expr::Const(Value::Null), on(&found)])
            }
        };
        Ok(Typed { expr, ty: value.ty })
    }

    /// What `*` stands for.
    pub fn lone_event(&self, span: Span) -> Outcome<Typed> {
        let (source, schema) = match (&self.inner, self.starred.or((self.sources.len() == 1).then_some(0))) {
            (Some((_, schema, _)), _) => (INNER, schema),
            (None, Some(source)) if source < self.sources.len() => (source, &self.sources[source].1),
            _ => {
                return Err(
                    Diagnostic::error(span, "here `*` needs exactly one source").with_help("name the source instead")
                );
            }
        };
        Ok(Typed { expr: Expr::Event(source), ty: Type::Event(schema.clone()) })
    }

    /// `Table[key]`, or a bare `Table` that has no key. Nothing if the name means something else.
    pub fn table_row(&mut self, name: &Name, key: &[ast::Expr]) -> Outcome<Option<Typed>> {
        let found = self.find_stream(&name.text).map(|id| (id, self.checker.program.streams[id].clone()));
        let Some((id, crate::Stream { schema, kind: StreamKind::Table(table), .. })) = found else { return Ok(None) };
        if key.len() != table.key.len() {
            let (wanted, given) = (table.key.len(), key.len());
            return Err(Diagnostic::error(
                name.span,
                format!("the key of `{}` has {wanted} columns, not {given}", name.text),
            )
            .with_help(format!("read a row as in `{}[key].column`", name.text)));
        }
        let key = key.iter().zip(&table.key).map(|(part, &field)| self.expr_of(part, &schema.fields[field].ty));
        let key = key.collect::<Outcome<_>>()?;
        Ok(Some(self.call(Op::Read(Read::TableRow(id)), key, Type::Event(schema))))
    }

    /// An expression before an enumeration method, where a subquery, a named window or a table stands for all its rows.
    pub fn collection(&mut self, expr: &ast::Expr) -> Outcome<Typed> {
        match &expr.kind {
            ExprKind::Subquery(select) => {
                let before = self.subqueries.len();
                let rows = self.subquery(select, Gives::Rows, expr.span)?;
                let subquery = &mut self.subqueries[before];
                // One that aggregates all its rows gives one value, which may well be an array itself.
                match rows.ty {
                    Type::Array(one) if subquery.is_aggregated() && subquery.group_by.is_empty() => {
                        subquery.gives = Gives::One;
                        Ok(Typed { expr: rows.expr, ty: *one })
                    }
                    _ => Ok(rows),
                }
            }
            ExprKind::Name(name) if self.is_store(name)? => self.rows_of(name, &[], expr.span),
            ExprKind::Call(ast::Call { name, distinct: false, arguments, named })
                if named.is_empty() && !self.is_function(&name.text) && self.is_store(name)? =>
            {
                self.rows_of(name, arguments, expr.span)
            }
            _ => self.expr(expr),
        }
    }

    /// The conditions stand in `where`, since they may read the outer row, which a source's filter cannot.
    fn rows_of(&mut self, store: &Name, conditions: &[ast::Expr], span: Span) -> Outcome<Typed> {
        let origin = ast::Origin::Stream(ast::Filtered { stream: store.clone(), filters: Vec::new() });
        let select = ast::Select {
            columns: vec![ast::Column::All { of: None, span }],
            sources: vec![ast::Source::new(origin, span)],
            conditions: conditions.to_vec(),
            ..Default::default()
        };
        self.subquery(&select, Gives::Rows, span)
    }

    fn is_store(&self, name: &Name) -> Outcome<bool> {
        let kind = self.find_stream(&name.text).map(|id| &self.checker.program.streams[id].kind);
        let has_rows =
            matches!(kind, Some(StreamKind::NamedWindow { .. } | StreamKind::Table(_) | StreamKind::Reference));
        Ok(has_rows && self.source_or_field(name)?.is_none() && self.bound.iter().all(|(bound, _)| *bound != name.text))
    }
}

pub fn stateful_names<'a>() -> impl Iterator<Item = &'a str> {
    AGGREGATES.iter().copied().chain(FUNCTIONS.iter().map(|(name, _)| *name))
}

const FUNCTIONS: &[(&str, std::ops::RangeInclusive<usize>)] = &[
    ("grouping", 1..=1),
    ("grouping_id", 1..=24),
    ("istream", 0..=0),
    ("prev", 1..=2),
    ("prevcount", 1..=1),
    ("prevtail", 1..=2),
    ("prevwindow", 1..=1),
    ("prior", 2..=2),
];

/// Esper's aggregates that are refused by name.
const LEFT_OUT: &[&str] = &["countminsketch", "leaving", "rate"];

/// Each event of a window remembers this many before it.
const MAX_PRIOR: usize = 1_000;
