//! `match_recognize`.

mod pattern;
mod term;

use std::mem::take;

use throng_model::{Type, Value};

use super::Outcome;
use super::scope::{Scope, Typed};
use super::types::new_schema;
use crate::ast::{self, ExprKind, MatchMode, Name, PerMatch};
use crate::{Diagnostic, Expr, Recognize, Reporting, RowVariable, Skip};
pub use term::Matching;

impl Scope<'_, '_> {
    /// The source whose events it reads is the only one in sight.
    pub fn recognize(&mut self, clause: &ast::Recognize) -> Outcome<Recognize> {
        let no_aggregates_in = self.no_aggregates_in.replace("this part of `match_recognize`");
        let (aggregates, bound) = (take(&mut self.aggregates), self.bound.len());
        let checked = self.recognize_parts(clause);
        (self.no_aggregates_in, self.aggregates, self.matching) = (no_aggregates_in, aggregates, None);
        self.bound.truncate(bound);
        checked
    }

    fn recognize_parts(&mut self, clause: &ast::Recognize) -> Outcome<Recognize> {
        let partition_by: Vec<_> = clause.partition_by.iter().map(|key| self.match_key(key)).collect::<Outcome<_>>()?;
        clause.order_by.iter().try_for_each(|key| self.row_order(key))?;
        let interval = clause.interval.as_ref().map(|interval| self.match_interval(interval)).transpose()?;
        let mut names = Vec::new();
        let (pattern, _) = self.row_pattern(&clause.pattern, &mut names, clause.span)?;
        self.no_aggregates_in = None;
        self.begin_matching(&names, &pattern, clause.is_sql());
        let variables = self.definitions(clause, &names)?;
        let (fields, measures) = self.measures(clause, &partition_by)?.into_iter().unzip();
        let matching = self.matching.take().expect("it was begun above");
        Ok(Recognize {
            schema: new_schema("", clause.span, fields)?,
            partition_by,
            variables,
            pattern,
            terms: matching.terms,
            measures,
            all_rows: clause.per_match == Some(PerMatch::AllRows),
            all_matches: clause.all_matches,
            skip: clause.skip.unwrap_or(Skip::PastLastRow),
            interval,
            reporting: reporting(clause)?,
            lookback: matching.lookback,
        })
    }

    fn match_key(&mut self, key: &ast::Expr) -> Outcome<Expr> {
        let checked = self.expr(key)?.expr;
        if checked.is_volatile() {
            return Err(Diagnostic::unsupported(key.span, "a key of `partition by` that reads more than its event")
                .with_help("select it into a stream of its own first, and read that"));
        }
        Ok(checked)
    }

    /// A stream cannot be sorted, so only the order that it has anyway may be asked for.
    fn row_order(&mut self, key: &ast::Expr) -> Outcome<()> {
        self.number(key)?;
        match &key.kind {
            ExprKind::Name(name) | ExprKind::Member(_, name)
                if TIMES.iter().any(|time| name.text.eq_ignore_ascii_case(time)) =>
            {
                Ok(())
            }
            _ => Err(Diagnostic::unsupported(key.span, "matching in another order than that of time")
                .with_help("rows come in the order of event time: write `order by ts`, or leave it out")),
        }
    }

    fn match_interval(&mut self, interval: &ast::Expr) -> Outcome<Expr> {
        match self.expr_of(interval, &Type::Double)? {
            Expr::Const(_) => Ok(Expr::Const(Value::Float(self.millis(interval)? as f64 / 1_000.0))),
            seconds if seconds.sources() == 0 => Ok(seconds),
            _ => Err(Diagnostic::error(interval.span, "an `interval` cannot read the events")),
        }
    }

    fn definitions(&mut self, clause: &ast::Recognize, names: &[String]) -> Outcome<Vec<RowVariable>> {
        let mut conditions = vec![None; names.len()];
        for (name, condition) in &clause.define {
            let variable = names.iter().position(|known| *known == name.text).ok_or_else(|| {
                Diagnostic::error(name.span, format!("the pattern has no variable `{}`", name.text))
                    .with_choices(&name.text, names.iter().map(String::as_str))
            })?;
            self.matching().defining = Some(variable);
            let condition = self.expr_of(condition, &Type::Bool)?;
            if conditions[variable].replace(condition).is_some() {
                return Err(Diagnostic::error(name.span, format!("`{}` is defined twice", name.text)));
            }
        }
        self.matching().defining = None;
        let variable = |(name, condition): (&String, Option<Expr>)| RowVariable {
            name: name.clone(),
            condition: condition.unwrap_or(Expr::TRUE),
        };
        Ok(names.iter().zip(conditions).map(variable).collect())
    }

    /// SQL puts fields of the row before the measures: those that partition it, or with `all rows`, all.
    fn measures(&mut self, clause: &ast::Recognize, partition_by: &[Expr]) -> Outcome<Vec<((Name, Type), Expr)>> {
        let mut columns = Vec::new();
        for (place, field) in self.sources[0].1.fields.iter().enumerate() {
            let value = Expr::Field { source: 0, field: place };
            let wanted =
                clause.per_match == Some(PerMatch::AllRows) || clause.is_sql() && partition_by.contains(&value);
            if wanted && clause.measures.iter().all(|(name, _)| name.text != field.name) {
                columns.push(((Name { text: field.name.clone(), span: clause.span }, field.ty.clone()), value));
            }
        }
        for (name, measure) in &clause.measures {
            let Typed { expr, ty } = self.expr(measure)?;
            columns.push(((name.clone(), ty), expr));
        }
        if columns.is_empty() {
            return Err(Diagnostic::error(clause.span, "this `match_recognize` reports nothing of a match")
                .with_help("add `measures`, such as `measures A.id as id`"));
        }
        Ok(columns)
    }
}

fn reporting(clause: &ast::Recognize) -> Outcome<Reporting> {
    Ok(match (clause.mode, &clause.interval) {
        (Some(MatchMode::Maximal), _) => Reporting::Maximal,
        (_, None) => Reporting::AtOnce,
        (None, Some(_)) if clause.or_terminated => Reporting::Terminated,
        (None, Some(_)) => Reporting::AtInterval,
        (Some(MatchMode::Incremental), Some(interval)) => {
            return Err(Diagnostic::error(
                interval.span,
                "an `incremental match` is reported at once, and cannot wait",
            ));
        }
    })
}

/// The usual names of an event's time.
const TIMES: &[&str] =
    &["ts", "tstamp", "time", "timestamp", "rowtime", "event_time", "eventtime", "current_timestamp"];
