//! Moves aggregates over the instants of a sweep into that sweep, so that its pairs are never built for them.

use throng_epl::{Batch, Expr, Op, Program, Statement, Window};

use super::{Method, Pass, Step, sweep};

/// A statement in a cycle stays as it is, since it must share a stage with the rest of that.
pub fn fuse(program: &Program, steps: &mut [Option<Step>], in_cycle: &[bool]) {
    for number in (0..steps.len()).filter(|&number| !in_cycle[number]) {
        if let Some(fused) = steps[number].as_ref().and_then(|step| fused(program, steps, step)) {
            steps[number] = Some(fused);
        }
    }
}

fn fused(program: &Program, steps: &[Option<Step>], step: &Step) -> Option<Step> {
    let reader = &step.statement;
    let [source] = &reader.sources[..] else { return None };
    let reads_whole_instants = source.window == Window { batch: Some(Batch::Instant), ..Window::default() };
    let stream = source.origin.stream().filter(|&stream| reads_whole_instants && !program.streams[stream].declared)?;
    let [into] = program.writers(stream).collect::<Vec<_>>()[..] else { return None };
    let Step { statement: writer, distance: Some(join), method: Method::Sweep(_), .. } = steps[into].as_ref()? else {
        return None;
    };
    let gives_pairs = !writer.is_aggregated() && !writer.columns.iter().any(Expr::is_unnested);
    if !(sweep::is_plain(reader) && reader.is_aggregated() && reader.rate.is_none() && gives_pairs) {
        return None;
    }
    let statement =
        Statement { condition: Expr::all([source.filter.clone(), reader.condition.clone()]), ..reader.clone() };
    let written: usize = statement.expressions().iter().map(|expr| expr.size()).sum();
    if written * writer.columns.iter().map(Expr::size).sum::<usize>() > MAX_FUSED_SIZE {
        return None;
    }
    let pair = Expr::Call(Op::Row, writer.columns.clone());
    let mut statement = statement.rewritten(&|expr| expr.of_event(&pair));
    // Substitution can make a column follow from the keys, or hide that it does, which would change how many rows there
    // are.
    if statement.is_row_per_group() != reader.is_row_per_group() {
        return None;
    }
    statement.condition = Expr::all([writer.condition.clone(), writer.having.clone(), statement.condition]);
    statement.sources = writer.sources.clone();
    let pass = Pass::new(&statement, join, true);
    Some(Step::with_method(step.number, statement, Some(join.clone()), Method::Fused { into, pass }))
}

/// Each use of a column copies its expression. Past this many parts, building the pairs is the lesser evil.
const MAX_FUSED_SIZE: usize = 1_000_000;
