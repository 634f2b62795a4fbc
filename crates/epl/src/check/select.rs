//! A whole `insert into … select` statement, and the stream that it feeds.

use std::collections::HashSet;

use throng_model::{Type, Value};

use super::Outcome;
use super::scope::{Scope, Typed};
use super::types::new_schema;
use crate::ast::{self, Name};
use crate::{Diagnostic, Expr, Span, Statement, Stream, StreamId};

impl Scope<'_, '_> {
    pub fn statement(mut self, select: &ast::Select, targets: &HashSet<&str>) -> Outcome<Statement> {
        let sources = self.sources(&select.sources, targets)?;
        self.no_aggregates_in = Some("`where`");
        let condition = self.conditions(&select.conditions)?;
        self.no_aggregates_in = Some("`group by` or `output`");
        let group_by = select.group_by.iter().map(|key| Ok(self.expr(key)?.expr)).collect::<Outcome<_>>()?;
        let snapshot = select.snapshot.as_ref().map(|period| self.millis(period)).transpose()?;
        self.no_aggregates_in = None;
        let columns = self.columns(select)?;
        let having = self.conditions(select.having.as_slice()).map_err(|error| {
            let marked = self.checker.text(error.span);
            match columns.iter().any(|(name, _)| name.text == marked) && error.message.starts_with("unknown name") {
                true => error.with_help(format!("`having` cannot read the column `{marked}`; repeat its expression")),
                false => error,
            }
        })?;
        let (target, columns) = self.insert(&select.into, columns)?;
        let (span, aggregates) = (select.into.span, std::mem::take(&mut self.aggregates));
        let mut statement = Statement {
            span,
            nodes: Vec::new(),
            sources,
            condition,
            group_by,
            aggregates,
            having,
            columns,
            snapshot,
            target,
        };
        if let Some(period) = &select.snapshot {
            check_snapshot(&statement, period.span)?;
        }
        check_clock(&statement)?;
        if let (false, Some(key)) = (statement.is_aggregated(), select.group_by.first()) {
            statement.group_by.clear();
            self.checker
                .diagnostics
                .push(Diagnostic::warning(key.span, "`group by` does nothing without an aggregate"));
        }
        if let Some(selector) = &select.selector {
            let message = format!("`select {}` does not change what is inserted", selector.text);
            let warning =
                Diagnostic::warning(selector.span, message).with_help("as in Esper, `insert into` takes arrivals");
            self.checker.diagnostics.push(warning);
        }
        Ok(statement)
    }

    fn columns(&mut self, select: &ast::Select) -> Outcome<Vec<(Name, Typed)>> {
        let mut columns = Vec::new();
        for column in &select.columns {
            match column {
                ast::Column::All { of, span } => columns.extend(self.all_columns(of.as_ref(), *span)?),
                ast::Column::One { expr, alias } => {
                    // As in Esper, a column with no alias is named by its text.
                    let text = self.checker.text(expr.span).split_whitespace().collect::<String>().replace('`', "");
                    columns.push((alias.clone().unwrap_or(Name { text, span: expr.span }), self.expr(expr)?));
                }
            }
        }
        let names = &select.into_columns;
        if !names.is_empty() && names.len() != columns.len() {
            let message = format!("`insert into` names {} columns, but `select` gives {}", names.len(), columns.len());
            return Err(Diagnostic::error(select.into.span, message));
        }
        columns.iter_mut().zip(names).for_each(|((name, _), given)| *name = given.clone());
        Ok(columns)
    }

    /// `*` is each field of a lone source, or each source of a join.
    fn all_columns(&mut self, of: Option<&Name>, span: Span) -> Outcome<Vec<(Name, Typed)>> {
        let name = |text: &String| Name { text: text.clone(), span };
        let sources: Vec<_> = self.sources.iter().map(|(alias, _)| name(alias)).collect();
        let event = match (of, &sources[..]) {
            (Some(only), _) | (None, [only]) => self.name(only)?,
            (None, _) => {
                return sources.into_iter().map(|alias| self.name(&alias).map(|event| (alias, event))).collect();
            }
        };
        let Type::Event(schema) = &event.ty else {
            return Err(Diagnostic::error(span, format!("a value of type {} has no fields", event.ty)));
        };
        let member = |place, ty: &Type| self.call(crate::Op::Member(place), vec![event.expr.clone()], ty.clone());
        Ok(schema
            .fields
            .iter()
            .enumerate()
            .map(|(place, field)| (name(&field.name), member(place, &field.ty)))
            .collect())
    }

    /// The first statement to insert into an undeclared stream gives it its type. Otherwise columns are matched by
    /// name, and the fields that are left over are null.
    fn insert(&mut self, into: &Name, columns: Vec<(Name, Typed)>) -> Outcome<(StreamId, Vec<Expr>)> {
        let types = columns.iter().map(|(name, column)| (name.clone(), column.ty.clone()));
        let own = new_schema(&into.text, into.span, types.collect())?;
        let program = &mut self.checker.program;
        let target = program.stream_named(&into.text).unwrap_or_else(|| {
            program.streams.push(Stream {
                schema: own,
                declared: false,
                kind: crate::StreamKind::Events,
                span: into.span,
            });
            program.streams.len() - 1
        });
        let schema = program.streams[target].schema.clone();
        let mut fields = vec![Expr::Const(Value::Null); schema.fields.len()];
        for (name, column) in columns {
            let place = schema.position(&name.text).ok_or_else(|| {
                Diagnostic::error(name.span, format!("{} has no field `{}`", schema.name, name.text))
                    .with_choices(&name.text, schema.field_names())
            })?;
            fields[place] = self.assign(column, &schema.fields[place].ty, name.span)?;
        }
        Ok((target, fields))
    }
}

fn check_snapshot(statement: &Statement, period: Span) -> Outcome<()> {
    let [source] = &statement.sources[..] else { return Ok(()) };
    if !source.window.present && !statement.is_row_per_group() {
        return Err(Diagnostic::error(period, "a snapshot lists what a window holds, but this source has no window")
            .with_help("add one, such as `#unique(id)` or `#time(30 sec)`"));
    }
    // Esper lists the batch that is still filling, beside the aggregates of the one before.
    if source.window.batch.is_some() && !(statement.is_row_per_group() && statement.group_by.is_empty()) {
        return Err(Diagnostic::unsupported(period, "a snapshot of the rows or groups of a `#time_batch` window")
            .with_help("leave `output snapshot` out: the window releases its rows at the end of each period"));
    }
    Ok(())
}

/// What an event added to an aggregate is worked out again when it leaves, and so must not depend on the time.
fn check_clock(statement: &Statement) -> Outcome<()> {
    let keeps = statement.sources.iter().any(|source| source.window.present);
    let mut remembered = Statement { columns: Vec::new(), having: Expr::TRUE, ..statement.clone() };
    if statement.snapshot.is_some() || !statement.is_aggregated() || !keeps {
        remembered = Statement { condition: Expr::TRUE, group_by: Vec::new(), aggregates: Vec::new(), ..remembered };
    }
    let mut unique_keys = statement.sources.iter().flat_map(|source| source.window.unique.iter().flatten());
    if unique_keys.any(Expr::is_volatile) || remembered.expressions_mut().iter().any(|expr| expr.is_volatile()) {
        let what = "`current_timestamp` in a key of `#unique`, or in what decides an aggregate over a window,";
        return Err(Diagnostic::unsupported(statement.span, what)
            .with_help("select it into a stream of its own first, and read that"));
    }
    Ok(())
}
