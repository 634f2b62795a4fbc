//! Finds the statements that hold no events themselves, and so can skip windows and joins.

use throng_epl::{
    Action, Batch, Clause, Expr, Op, Origin, Program, Read, Selector, Source, Statement, StreamId, Window,
};

use super::join::SubqueryPlan;
use super::{Joining, Lookup, Method, Probe, Step};

#[derive(Debug)]
pub enum Shortcut {
    /// It filters and projects a stream, with subqueries on stores.
    Project,
    /// It filters and projects the rows that leave a named window, by nothing but each row and the time.
    Departures,
    /// It aggregates all of each firing of a stream that only rules write, and so can take its rows as they come.
    Fold,
    /// It merges a stream into the rows of a store whose key is `wanted`, and that pass the `rest` of its condition.
    Merge { wanted: Vec<Expr>, rest: Expr, glance: Option<Box<Glance>> },
}

/// A lookup among the shapes of a table that a merge makes for each event which meets a row. Its `place` reads those two.
#[derive(Debug)]
pub struct Glance {
    pub table: StreamId,
    pub probe: Probe,
}

impl Shortcut {
    pub(super) fn of(statement: &Statement, method: &Method, subqueries: &[SubqueryPlan]) -> Option<Shortcut> {
        let (Method::Incremental(joins), first) = (method, statement.sources.first()?) else { return None };
        let asks_stores = statement.subqueries.iter().all(|query| matches!(query.source.origin, Origin::Store(_)));
        let is_direct = statement.context.is_none() && statement.is_direct() && !statement.is_aggregated();
        (asks_stores && is_direct && first.recognize.is_none() && first.priors == 0).then_some(())?;
        match (&statement.action, &statement.sources[..], &first.origin, &joins.joining) {
            (Action::Insert, [_], Origin::Stream(_), _) if statement.selector == Selector::Arrivals => {
                (first.is_simple() && !first.window.is_present()).then_some(Shortcut::Project)
            }
            (Action::Insert, [_], Origin::Mirror(_), _) if statement.selector == Selector::Departures => {
                reads_only_rows(statement, first).then_some(Shortcut::Departures)
            }
            (Action::Merge(clauses), _, Origin::Stream(_), Joining::Inner(probes)) => match &probes[0][0].lookup {
                Lookup::Equal { wanted, .. } if !wanted.iter().any(Expr::is_volatile) => {
                    let tests = statement.condition.conjuncts();
                    let rest = if tests.len() == wanted.len() { Expr::TRUE } else { statement.condition.clone() };
                    Some(Shortcut::Merge {
                        wanted: wanted.clone(),
                        rest,
                        glance: glance(statement, clauses, subqueries).map(Box::new),
                    })
                }
                _ => None,
            },
            _ => None,
        }
    }
}

/// That of the first condition which has one.
fn glance(statement: &Statement, clauses: &[Clause], subqueries: &[SubqueryPlan]) -> Option<Glance> {
    let of_call = |part: &Expr| {
        let Expr::Call(Op::Read(Read::Subquery(number)), arguments) = part else { return None };
        let (mut probe, origin) = (subqueries[*number].probe.clone()?, &statement.subqueries[*number].source.origin);
        let (Lookup::Overlap { place, .. }, &Origin::Store(table)) = (&mut probe.lookup, origin) else { return None };
        let argument =
            |part: &Expr| if let Expr::Field { field, .. } = part { arguments.get(*field).cloned() } else { None };
        place.iter_mut().for_each(|part| *part = part.rewrite(&argument));
        let is_plain = |part: &Expr| !part.is_volatile() && !part.any(&mut |inner| matches!(inner, Expr::Local(_)));
        place.iter().all(is_plain).then_some(Glance { table, probe })
    };
    let (clause, mut found) = (clauses.iter().find(|clause| clause.matched)?, None);
    for condition in [&clause.condition].into_iter().chain(clause.effects.iter().map(|(condition, _)| condition)) {
        condition.any(&mut |part| {
            found = found.take().or_else(|| of_call(part));
            found.is_some()
        });
    }
    found
}

/// A firing's rows and its end have one time, so no state is ever saved between them.
pub(super) fn folds(step: &Step, program: &Program) -> bool {
    let (statement, instant) = (&step.statement, Window { batch: Some(Batch::Instant), ..Window::default() });
    let suits = |source: &Source| {
        source.window == instant && matches!(source.origin, Origin::Stream(stream) if !program.streams[stream].declared)
    };
    matches!(&statement.sources[..], [only] if suits(only))
        && matches!(step.method, Method::Incremental(_))
        && step.is_batched
        && step.per_group
        && statement.group_by.is_empty()
}

fn reads_only_rows(statement: &Statement, source: &Source) -> bool {
    let reads_more = |expr: &&Expr| expr.any(&mut |part| matches!(part, Expr::Call(Op::Read(_) | Op::External(_), _)));
    !source.unidirectional && !source.filter.is_volatile() && !statement.expressions().iter().any(reads_more)
}
