//! Columns, and the streams, named windows and tables that they go into.

use std::sync::Arc;

use throng_model::{Schema, Type, Value};

use super::Outcome;
use super::scope::{Scope, Typed};
use super::types::{new_schema, passes_for};
use crate::ast::{self, Model, Name};
use crate::{
    Action, Aggregate, AggregateKind, Diagnostic, Expr, Op, Origin, Source, Span, Statement, StreamId, StreamKind,
};

impl Scope<'_, '_> {
    pub fn columns(&mut self, written: &[ast::Column]) -> Outcome<Vec<(Name, Typed)>> {
        self.columns_by(written, Self::expr)
    }

    pub fn columns_by(
        &mut self,
        written: &[ast::Column],
        check: fn(&mut Self, &ast::Expr) -> Outcome<Typed>,
    ) -> Outcome<Vec<(Name, Typed)>> {
        let mut columns = Vec::new();
        for column in written {
            match column {
                ast::Column::All { of, span } => columns.extend(self.all_columns(of.as_ref(), *span)?),
                ast::Column::One { expr, alias } => {
                    // As in Esper, a column with no alias is named by its text.
                    let text = self.checker.text(expr.span).split_whitespace().collect::<String>().replace('`', "");
                    columns.push((alias.clone().unwrap_or(Name { text, span: expr.span }), check(self, expr)?));
                }
            }
        }
        Ok(columns)
    }

    /// `*` is each field of a lone source, or each source of a join.
    fn all_columns(&mut self, of: Option<&Name>, span: Span) -> Outcome<Vec<(Name, Typed)>> {
        let event = match of {
            Some(name) => self.name(name)?,
            None if self.inner.is_some() || self.starred.is_some() || self.sources.len() == 1 => {
                self.lone_event(span)?
            }
            None => {
                let column = |(source, (alias, schema)): (usize, &(String, Arc<Schema>))| {
                    (
                        Name { text: alias.clone(), span },
                        Typed { expr: Expr::Event(source), ty: Type::Event(schema.clone()) },
                    )
                };
                return Ok(self.sources.iter().enumerate().map(column).collect());
            }
        };
        self.fields_of(&event, span)
    }

    fn fields_of(&self, event: &Typed, span: Span) -> Outcome<Vec<(Name, Typed)>> {
        let Type::Event(schema) = &event.ty else {
            return Err(Diagnostic::error(span, format!("a value of type {} has no fields", event.ty)));
        };
        let member = |(place, field): (usize, &throng_model::Field)| {
            (
                Name { text: field.name.clone(), span },
                self.call(Op::Member(place), vec![event.expr.clone()], field.ty.clone()),
            )
        };
        Ok(schema.fields.iter().enumerate().map(member).collect())
    }

    /// The first statement to insert into an undeclared stream gives it its type. Otherwise columns are matched by
    /// name, and the fields that are left over are null. What goes into a named window goes to its inlet.
    pub fn insert(&mut self, into: &ast::Into, mut columns: Vec<(Name, Typed)>) -> Outcome<(StreamId, Vec<Expr>)> {
        let (name, names) = (&into.stream, &into.columns);
        if !names.is_empty() && names.len() != columns.len() {
            let message = format!("`insert into` names {} columns, but `select` gives {}", names.len(), columns.len());
            return Err(Diagnostic::error(name.span, message));
        }
        columns.iter_mut().zip(names).for_each(|((name, _), given)| *name = given.clone());
        let types = columns.iter().map(|(name, column)| (name.clone(), column.ty.clone()));
        let own = new_schema(&self.globals.stream_name(&name.text), name.span, types.collect())?;
        let target =
            self.find_stream(&name.text).unwrap_or_else(|| self.checker.add_stream(own, StreamKind::Events, name.span));
        let crate::Stream { schema, kind, .. } = self.checker.program.streams[target].clone();
        if let [(only, event)] = &columns[..]
            && schema.position(&only.text).is_none()
            && !event.expr.is_unnested()
            && passes_for(&event.ty, &Type::Event(schema.clone()))
        {
            columns = self.fields_of(event, only.span)?;
        }
        let mut fields = vec![Expr::Const(Value::Null); schema.fields.len()];
        for (name, column) in columns {
            let place = self.settable(target, &name)?;
            fields[place] = self.assign_column(column, &schema.fields[place].ty, name.span)?;
        }
        match kind {
            StreamKind::NamedWindow { inlet } => Ok((inlet, fields)),
            StreamKind::Reference | StreamKind::Variable(_) => Err(Diagnostic::error(
                name.span,
                format!("`{}` is a reference table or a variable, and takes no rows", name.text),
            )),
            _ => Ok((target, fields)),
        }
    }

    /// The place of a field that a statement gives a value.
    pub fn settable(&self, target: StreamId, name: &Name) -> Outcome<usize> {
        let crate::Stream { schema, kind, .. } = &self.checker.program.streams[target];
        let place = schema.position(&name.text).ok_or_else(|| {
            Diagnostic::error(name.span, format!("{} has no field `{}`", schema.name, name.text))
                .with_choices(&name.text, schema.field_names())
        })?;
        match kind {
            StreamKind::Table(table) if table.aggregates.iter().any(|(field, _)| *field == place) => {
                Err(Diagnostic::error(
                    name.span,
                    format!("`{}` is an aggregate, which only `into table` changes", name.text),
                ))
            }
            _ => Ok(place),
        }
    }

    pub fn named_window(&mut self, name: &Name, windows: &ast::Windows, model: &Model) -> Outcome<Statement> {
        self.no_aggregates_in = Some("a named window");
        let fields = match model {
            Model::Fields(fields) => fields
                .iter()
                .map(|(name, ty)| Ok((name.clone(), self.checker.resolve_type(ty)?)))
                .collect::<Outcome<_>>()?,
            Model::Columns(columns, of) => {
                self.sources = vec![(of.text.clone(), self.checker.program.streams[self.readable(of)?].schema.clone())];
                self.columns(columns)?.into_iter().map(|(name, column)| (name, column.ty)).collect()
            }
        };
        let schema = self.fresh_schema(name, fields)?;
        self.sources = vec![(name.text.clone(), schema.clone())];
        let window = self.window(windows)?;
        if !window.is_present() || window.is_instant() || super::history::history_in(windows).is_some() {
            return Err(Diagnostic::error(name.span, "a named window must say which rows it keeps")
                .with_help("put a window after its name, such as `#keepall`, `#unique(id)` or `#time(1 hour)`"));
        }
        let entering = Schema { name: format!("into {}", schema.name), fields: schema.fields.clone() };
        let inlet = self.checker.add_stream(Arc::new(entering), StreamKind::Inlet, name.span);
        let target = self.checker.add_stream(schema.clone(), StreamKind::NamedWindow { inlet }, name.span);
        Ok(Statement {
            columns: (0..schema.fields.len()).map(|field| Expr::Field { source: 0, field }).collect(),
            sources: vec![Source { window, ..Source::new(name.text.clone(), schema, Origin::Stream(inlet)) }],
            action: Action::Keep,
            ..Statement::new(name.span, target)
        })
    }

    /// Gives each aggregate to the table's column of its name.
    pub fn fill_table(
        &mut self,
        name: &Name,
        mut statement: Statement,
        columns: Vec<(Name, Typed)>,
    ) -> Outcome<Statement> {
        statement.target = self.readable(name)?;
        let crate::Stream { schema, kind: StreamKind::Table(table), .. } =
            self.checker.program.streams[statement.target].clone()
        else {
            return Err(Diagnostic::error(name.span, format!("`{}` was not made by `create table`", name.text)));
        };
        if !statement.is_direct()
            || statement.having != Expr::TRUE
            || !statement.levels.is_empty()
            || statement.trigger().is_some()
        {
            let what = "`having`, `output`, `order by`, a rollup or a unidirectional source with `into table`";
            return Err(Diagnostic::unsupported(name.span, what));
        }
        if statement.group_by.len() != table.key.len() {
            let (wanted, given) = (table.key.len(), statement.group_by.len());
            let message =
                format!("the primary key of `{}` has {wanted} columns, but `group by` has {given}", name.text);
            return Err(Diagnostic::error(name.span, message));
        }
        let (mut aggregates, mut places) = (Vec::new(), Vec::new());
        for (column, typed) in columns.into_iter().filter(|(_, typed)| !statement.group_by.contains(&typed.expr)) {
            let names = || table.aggregates.iter().map(|(field, _)| schema.fields[*field].name.as_str());
            let place = names().position(|name| name == column.text).ok_or_else(|| {
                Diagnostic::error(column.span, format!("`{}` has no aggregate `{}`", name.text, column.text))
                    .with_choices(&column.text, names())
            })?;
            let (declared, has_departures) =
                (&table.aggregates[place].1, statement.sources.iter().any(Source::has_departures));
            let mut given = if let Expr::Aggregate(number) = typed.expr {
                Some(statement.aggregates[number].clone())
            } else {
                None
            };
            if let Some(Aggregate { kind: AggregateKind::Sorted { by, .. }, ty, .. }) = &mut given
                && let AggregateKind::Sorted { by: own, .. } = &declared.kind
                && by.is_empty()
                && *ty == declared.ty
            {
                by.clone_from(own);
            }
            let Some(given) =
                given.filter(|given| is_like(given, declared) && (given.ever == declared.ever || !has_departures))
            else {
                return Err(Diagnostic::error(
                    column.span,
                    format!("this is not the aggregate that `{}` declares", name.text),
                ));
            };
            let value =
                self.assign(Typed { expr: given.value.clone(), ty: given.ty.clone() }, &declared.ty, column.span)?;
            aggregates.push(Aggregate { value, ever: declared.ever, ..given });
            places.push(place);
        }
        for ((key, ty), &field) in statement.group_by.iter_mut().zip(&self.key_types).zip(&table.key) {
            *key = self.assign(Typed { expr: key.clone(), ty: ty.clone() }, &schema.fields[field].ty, name.span)?;
        }
        Ok(Statement { aggregates, action: Action::Accumulate(places), ..statement })
    }
}

fn is_like(given: &Aggregate, declared: &Aggregate) -> bool {
    let same_kind = match (&given.kind, &declared.kind) {
        (AggregateKind::Sorted { by: a, first: x }, AggregateKind::Sorted { by: b, first: y }) => {
            x == y && a.iter().map(|key| key.descending).eq(b.iter().map(|key| key.descending))
        }
        (AggregateKind::Peaks(_) | AggregateKind::Components { .. }, _) => false,
        (a, b) => a == b,
    };
    same_kind && given.distinct == declared.distinct && given.group_by.is_none()
}
