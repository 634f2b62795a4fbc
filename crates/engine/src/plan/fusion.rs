//! Moves aggregates over the instants of a sweep into that sweep, so that its pairs are never built for them.

use std::sync::Arc;

use throng_epl::{Expr, Op, Program, Statement, Window};

use super::{Method, Pass, Step};

pub fn fuse(program: &Program, steps: &mut [Option<Arc<Step>>]) {
    for number in 0..steps.len() {
        if let Some(fused) = steps[number].as_ref().and_then(|step| fused(program, steps, &step.statement)) {
            steps[number] = Some(Arc::new(fused));
        }
    }
}

fn fused(program: &Program, steps: &[Option<Arc<Step>>], reader: &Statement) -> Option<Step> {
    let [source] = &reader.sources[..] else { return None };
    let [into] = program.writers(source.stream).collect::<Vec<_>>()[..] else { return None };
    let Step { statement: writer, distance: Some(join), method: Method::Sweep(_), .. } = &**steps[into].as_ref()?
    else {
        return None;
    };
    let reads_whole_instants = source.window == Window { present: true, instant: true, ..Window::default() };
    let only_writer = !program.streams[source.stream].declared;
    if !(reads_whole_instants
        && only_writer
        && reader.is_aggregated()
        && reader.snapshot.is_none()
        && !writer.is_aggregated())
    {
        return None;
    }
    let mut statement =
        Statement { condition: Expr::all([source.filter.clone(), reader.condition.clone()]), ..reader.clone() };
    let written: usize = statement.expressions_mut().iter().map(|expr| expr.size()).sum();
    if written * writer.columns.iter().map(Expr::size).sum::<usize>() > MAX_FUSED_SIZE {
        return None;
    }
    for expr in statement.expressions_mut() {
        *expr = expr.rewrite(&|part| match part {
            Expr::Field { field, .. } => Some(writer.columns[*field].clone()),
            Expr::Event(_) => Some(Expr::Call(Op::Row, writer.columns.clone())),
            _ => None,
        });
    }
    // Substitution can make a column follow from the keys, or hide that it does, which would change how many rows there
    // are.
    if statement.is_row_per_group() != reader.is_row_per_group() {
        return None;
    }
    statement.condition = Expr::all([writer.condition.clone(), writer.having.clone(), statement.condition]);
    statement.sources = writer.sources.clone();
    let pass = Pass::new(&statement, join, true);
    Some(Step::with_method(statement, Some(join.clone()), Method::Fused { into, pass }))
}

/// Each use of a column copies its expression. Past this many parts, building the pairs is the lesser evil.
const MAX_FUSED_SIZE: usize = 1_000_000;
