//! Whole statements, and the clauses of a `select`.

use throng_model::Type;

use super::Outcome;
use super::scope::{Scope, Typed};
use crate::ast::{self, Body, Name};
use crate::{Action, AggregateKind, Context, Diagnostic, Expr, Op, Opens, Origin, Read, SortKey, Source, Statement};

impl Scope<'_, '_> {
    /// A split gives one for each branch.
    pub fn statement(mut self, written: &ast::Statement) -> Outcome<Vec<Statement>> {
        let context = written.context.as_ref().map(|name| self.context(name)).transpose()?;
        let mut statements = match &written.body {
            Body::Notify(into, _) if self.is_function(&into.stream.text) => {
                return Err(Diagnostic::unnamed_results(into.stream.span));
            }
            Body::Insert(into, select) | Body::Notify(into, select) => {
                let (sources, joined) = self.sources(&select.sources)?;
                vec![self.insert_select(into, select, sources, joined)?]
            }
            Body::IntoTable(table, select) => {
                self.fills_table = true;
                let (sources, joined) = self.sources(&select.sources)?;
                let (statement, columns) = self.select(select, table, sources, joined)?;
                vec![self.fill_table(table, statement, columns)?]
            }
            Body::Window { name, windows, model } => vec![self.named_window(name, windows, model)?],
            Body::On(trigger, on) => self.on(trigger, on)?,
        };
        for statement in &mut statements {
            statement.context = context.clone();
            read_keys_from_context(statement);
            if let Body::Insert(_, ast::Select { rate: Some(rate), .. }) = &written.body {
                super::output::check_snapshot(statement, rate.span)?;
            }
            self.review(statement, written.context.as_ref())?;
        }
        Ok(statements)
    }

    pub fn insert_select(
        &mut self,
        into: &ast::Into,
        select: &ast::Select,
        sources: Vec<Source>,
        joined: Expr,
    ) -> Outcome<Statement> {
        let (mut statement, columns) = self.select(select, &into.stream, sources, joined)?;
        (statement.target, statement.columns) = self.insert(into, columns)?;
        statement.selector = into.selector;
        if let Some(key) = select.group_by.iter().find_map(first_key)
            && statement.aggregates.is_empty()
            && statement.rate.is_none()
            && !statement.is_row_per_group()
        {
            statement.group_by.clear();
            self.checker
                .diagnostics
                .push(Diagnostic::warning(key.span, "`group by` does nothing without an aggregate"));
        }
        if let Some(selector) = select.selector.as_ref().filter(|_| into.selector == crate::Selector::Arrivals) {
            let message = format!("`select {}` does not change what is inserted", selector.text);
            let help = format!("as in Esper, `insert into` takes arrivals; write `insert {} into`", selector.text);
            self.checker.diagnostics.push(Diagnostic::warning(selector.span, message).with_help(help));
        }

        if !statement.levels.is_empty() && !statement.is_row_per_group() {
            return Err(Diagnostic::error(statement.span, "a rollup can select only its keys and aggregates"));
        }
        Ok(statement)
    }

    /// The statement has no target and no columns yet. Its sources are in sight.
    fn select(
        &mut self,
        select: &ast::Select,
        named: &Name,
        sources: Vec<Source>,
        joined: Expr,
    ) -> Outcome<(Statement, Vec<(Name, Typed)>)> {
        let mut statement = Statement { sources, distinct: select.distinct, ..Statement::new(named.span, 0) };
        self.no_aggregates_in = Some("`where`");
        statement.condition = Expr::all([joined, self.conditions(&select.conditions)?]);
        self.no_aggregates_in = Some("`group by` or `output`");
        (statement.group_by, statement.levels) = self.grouping(&select.group_by)?;
        statement.rate = select.rate.as_ref().map(|rate| self.rate(rate)).transpose()?;
        statement.limit =
            select.limit.as_ref().map(|(count, offset)| self.limit(count, offset.as_ref())).transpose()?;
        self.no_aggregates_in = select.no_aggregates_in;
        self.rolled_up =
            Some((statement.group_by.clone(), statement.levels.clone())).filter(|(_, levels)| !levels.is_empty());
        let mut columns =
            if self.fills_table { self.columns(&select.columns) } else { self.columns_to_insert(&select.columns) }?;
        let having = self.conditions(select.having.as_slice()).map_err(|error| {
            let marked = self.checker.text(error.span);
            match error.unknown.is_some() && columns.iter().any(|(name, _)| name.text == marked) {
                true => error.with_help(format!("`having` cannot read the column `{marked}`; repeat its expression")),
                false => error,
            }
        })?;
        let in_sight = self.bound.len();
        let single = columns.iter().filter(|(_, column)| !column.expr.is_unnested());
        self.bound.extend(single.map(|(name, column)| (name.text.clone(), column.clone())));
        for (key, descending) in &select.order_by {
            let key = self.expr(key)?.expr;
            statement.order_by.push(SortKey { expr: self.blank_absent_keys(&key), descending: *descending });
        }
        self.bound.truncate(in_sight);
        statement.having = self.blank_absent_keys(&having);
        columns.iter_mut().for_each(|(_, column)| column.expr = self.blank_absent_keys(&column.expr));
        self.finish(&mut statement);
        Ok((statement, columns))
    }

    /// Gives the statement what its expressions have gathered.
    pub fn finish(&mut self, statement: &mut Statement) {
        statement.aggregates = std::mem::take(&mut self.aggregates);
        statement.subqueries = std::mem::take(&mut self.subqueries);
        let is_unbounded = matches!(&statement.sources[..], [only] if !only.has_departures());
        for aggregate in &mut statement.aggregates {
            // As in Esper, `lastever` passes over nulls, and `last` is that where there is no window.
            if matches!(aggregate.kind, AggregateKind::First(0) | AggregateKind::Last(0))
                && (aggregate.ever || is_unbounded)
            {
                aggregate.skip_nulls();
            }
        }
        for (source, (_, priors)) in statement.sources.iter_mut().zip(std::mem::take(&mut self.histories)) {
            source.priors = priors;
        }
    }

    fn limit(&mut self, count: &ast::Expr, offset: Option<&ast::Expr>) -> Outcome<[Expr; 2]> {
        let sources = std::mem::take(&mut self.sources);
        let count = self.expr_of(count, &Type::Long);
        let offset =
            offset.map_or(Ok(Expr::Const(throng_model::Value::Int(0))), |offset| self.expr_of(offset, &Type::Long));
        self.sources = sources;
        Ok([offset?, count?])
    }

    /// What only the whole statement shows.
    fn review(&self, statement: &Statement, context: Option<&Name>) -> Outcome<()> {
        let error = |message: &str| Diagnostic::error(statement.span, message);
        if statement.rate.as_ref().is_some_and(|rate| rate.at_end)
            && statement.context.as_ref().is_none_or(|c| c.end.is_none())
        {
            return Err(error("`when terminated` needs a context that ends"));
        }
        if let Some((context, name)) = statement.context.as_ref().zip(context) {
            super::context::check_use(context, statement, name)?;
        }
        super::history::check_statement(statement)?;
        let keeps = |source: &Source| source.has_departures() || matches!(source.origin, Origin::Store(_));
        let lists =
            |kind: &AggregateKind| matches!(kind, AggregateKind::Window | AggregateKind::Sorted { first: false, .. });
        if !statement.sources.iter().any(keeps) && statement.aggregates.iter().any(|aggregate| lists(&aggregate.kind)) {
            return Err(error("`window` and `sorted` list what a window holds, but this statement's source has none"));
        }
        // What an event added to an aggregate is worked out again when it leaves, and so must not depend on the time.
        let aggregated = statement.aggregates.iter().flat_map(crate::Aggregate::expressions).chain(&statement.group_by);
        let mut remembered = aggregated.chain([&statement.condition]);
        let has_departures = statement.trigger().is_none() && statement.sources.iter().any(Source::has_departures);
        if statement.is_aggregated()
            && has_departures
            && (!statement.is_snapshot() || matches!(statement.action, Action::Accumulate(_)))
            && remembered.any(|expr| expr.any(&mut |part| *part == Expr::Now))
        {
            return Err(Diagnostic::unsupported(
                statement.span,
                "`current_timestamp` in what decides an aggregate over a window",
            )
            .with_help("select it into a stream of its own first, and read that"));
        }
        Ok(())
    }
}

/// The key of a keyed context is the same for all the events of a group, as if it were in `group by`.
fn read_keys_from_context(statement: &mut Statement) {
    let (Some(context), [source]) = (statement.context.clone(), &statement.sources[..]) else { return };
    let Opens::ByKey(keys) = &context.opens else { return };
    let Some(keyed) = keys.iter().find(|keyed| source.hears(keyed.stream) && source.recognize.is_none()) else {
        return;
    };
    let property = |part: &Expr| {
        let place = keyed.key.iter().position(|key| key == part && !matches!(key, Expr::Const(_)))?;
        Some(Expr::Call(Op::Read(Read::Context(Context::OWN + place)), Vec::new()))
    };
    let shown = statement
        .columns
        .iter_mut()
        .chain([&mut statement.having])
        .chain(statement.order_by.iter_mut().map(|key| &mut key.expr));
    shown.filter(|_| !statement.aggregates.is_empty()).for_each(|expr| *expr = expr.rewrite(&property));
}

fn first_key(grouping: &ast::Grouping) -> Option<&ast::Expr> {
    if let ast::Grouping::Keys(keys) = grouping { keys.first() } else { None }
}
