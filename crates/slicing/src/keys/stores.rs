//! Holds a key to what a statement looks up and changes: subqueries, tables and named windows.

use throng_engine::Holder;
use throng_engine::plan::{Step, equalities};
use throng_epl::{Action, Effect, Expr, Op, Origin, Read, Statement, StreamId, StreamKind, Subquery};

use super::limits::divides;
use super::{Choice, Found};
use crate::WhyGlobal;

pub fn follow(choice: &mut Choice, step: &Step, internal: &[StreamId]) -> Found<()> {
    let statement = &step.statement;
    for (read, arguments) in reads(statement) {
        match read {
            Read::Subquery(number) => ask(choice, statement, &statement.subqueries[number], arguments.as_deref())?,
            Read::TableRow(table) => {
                let found = arguments.is_some_and(|key| flows(choice, table, &by_primary_key(choice, table, &key)));
                found.then_some(()).ok_or(WhyGlobal::Store)?;
            }
            _ => {}
        }
    }
    let target = statement.target;
    let inserts =
        |choice: &mut Choice, target, columns: &[Expr]| !internal.contains(&target) || flows(choice, target, columns);
    let agrees = match &statement.action {
        Action::Insert | Action::Query { .. } => inserts(choice, target, &statement.columns),
        Action::Keep => choice.assign(Holder::Stream(target), choice.class.first().cloned().as_ref()),
        Action::Accumulate(_) => flows(choice, target, &by_primary_key(choice, target, &statement.group_by)),
        Action::Merge(clauses) => clauses.iter().flat_map(|clause| &clause.effects).all(|(_, effect)| match effect {
            Effect::Delete => true,
            Effect::Insert { target, columns } => inserts(choice, *target, columns),
            Effect::Update(assignments) => {
                assignments.iter().all(|(field, value)| keeps_key(choice, target, *field, value))
            }
        }),
        Action::Set(_) => false,
    };
    agrees.then_some(()).ok_or(WhyGlobal::Store)
}

/// Whether rows with these columns belong to the slice that makes them.
fn flows(choice: &mut Choice, target: StreamId, columns: &[Expr]) -> bool {
    match choice.key_of(target) {
        Some(key) => choice.class.contains(&over(key, columns)),
        None => (0..columns.len()).any(|field| {
            choice.class.contains(&columns[field])
                && choice.assign(Holder::Stream(target), Some(&Expr::Field { source: 0, field }))
        }),
    }
}

fn keeps_key(choice: &Choice, store: StreamId, field: usize, value: &Expr) -> bool {
    let changed = Expr::Field { source: 0, field };
    choice.key_of(store).is_some_and(|key| {
        *key == changed && choice.class.contains(value)
            || !key.any(&mut |part| *part == changed || *part == Expr::Event(0))
    })
}

/// Columns of a table that have these values in its primary key.
fn by_primary_key(choice: &Choice, table: StreamId, key: &[Expr]) -> Vec<Expr> {
    let stream = &choice.plan.program.streams[table];
    let mut columns = vec![Expr::TRUE; stream.schema.fields.len()];
    if let StreamKind::Table(table) = &stream.kind {
        table.key.iter().zip(key).for_each(|(&field, part)| columns[field] = part.clone());
    }
    columns
}

/// A subquery's events follow the key if it asks only for those of the key. Otherwise every slice gets them all.
fn ask(choice: &mut Choice, statement: &Statement, query: &Subquery, arguments: Option<&[Expr]>) -> Found<()> {
    let Some(stream) = query.source.origin.stream() else { return Ok(()) };
    let is_partitioned = statement
        .context
        .as_ref()
        .is_some_and(|context| !context.is_fixed() && super::context::divides(choice, context, &query.source));
    if is_partitioned || choice.plan.program.streams[stream].kind == StreamKind::Reference {
        return Ok(());
    }
    let follows = equalities(&query.condition).into_iter().any(|[own, other]| {
        other.sources() == 1 << 1
            && arguments.is_some_and(|arguments| choice.class.contains(&over(other, arguments)))
            && divides(&query.source.window, own)
            && choice.assign(Holder::Stream(stream), Some(own))
    });
    let why = if matches!(query.source.origin, Origin::Stream(_)) { WhyGlobal::Subquery } else { WhyGlobal::Store };
    (follows || choice.assign(Holder::Stream(stream), None)).then_some(()).ok_or(why)
}

/// Each use of a subquery or a table's row, with its operands if they are over the rows of `from`.
fn reads(statement: &Statement) -> Vec<(Read, Option<Vec<Expr>>)> {
    let (mut found, own) = (Vec::new(), statement.expressions());
    for expr in statement.all_expressions() {
        let filtered = statement
            .sources
            .iter()
            .position(|source| std::ptr::eq(&source.filter, expr) && source.recognize.is_none());
        let operand = |operand: &Expr| match filtered {
            Some(source) => Some(operand.on_source(source)),
            None => own.iter().any(|known| std::ptr::eq(*known, expr)).then(|| operand.clone()),
        };
        expr.any(&mut |part| {
            if let Expr::Call(Op::Read(read), operands) = part {
                found.push((*read, operands.iter().map(operand).collect()));
            }
            false
        });
    }
    found
}

/// An expression over one row, for a row with these columns.
pub fn over(expr: &Expr, columns: &[Expr]) -> Expr {
    expr.of_event(&Expr::Call(Op::Row, columns.to_vec()))
}
