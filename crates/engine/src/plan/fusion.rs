//! Moves aggregates over the instants of a sweep into that sweep, so that its pairs are never built for them.

use throng_epl::{Aggregate, AggregateKind, Batch, Expr, Op, Program, Statement, Window};

use super::{Method, Pass, Shortcut, Step, Strategy, shortcut, sweep};

/// The aggregates of the one statement that folds a fused statement's rows, over that one's events and counts. Where
/// both run in one engine, the rows between them need not be built either.
#[derive(Debug)]
pub struct Onward {
    pub condition: Expr,
    pub aggregates: Vec<Aggregate>,
}

/// A statement in a cycle stays as it is, since it must share a stage with the rest of that.
pub fn fuse(program: &Program, steps: &mut [Option<Step>], in_cycle: &[bool]) {
    for number in (0..steps.len()).filter(|&number| !in_cycle[number]) {
        if let Some(fused) = steps[number].as_ref().and_then(|step| fused(program, steps, step)) {
            steps[number] = Some(fused);
        }
    }
}

/// Has the statements that aggregate whole firings take their rows as they come, or straight from a fused statement.
pub fn fold(program: &Program, steps: &mut [Option<Step>]) {
    for step in steps.iter_mut().flatten().filter(|step| shortcut::folds(step, program)) {
        step.shortcut = Some(Shortcut::Fold);
    }
    for number in 0..steps.len() {
        let onward = steps[number].as_ref().and_then(|step| onward(program, steps, step));
        steps[number].iter_mut().zip(onward).for_each(|(step, onward)| step.onward = Some(onward));
    }
}

fn onward(program: &Program, steps: &[Option<Step>], step: &Step) -> Option<Onward> {
    let (writer, counts_each) = (
        &step.statement,
        matches!(step.method, Method::Fused { pass: Pass { strategy: Strategy::CountEach, .. }, .. }),
    );
    let hears = |other: &&Step| program.statements[other.number].reads().contains(&writer.target);
    let [reader] = Vec::from_iter(steps.iter().flatten().filter(|other| counts_each && hears(other)))[..] else {
        return None;
    };
    let is_private = program.writers(writer.target).count() == 1 && !writer.columns.iter().any(Expr::is_unnested);
    // The others keep their rows' orders.
    let reads_values = |aggregate: &Aggregate| {
        use AggregateKind::{Avg, Count, Max, Min, Peaks, Sum};
        matches!(aggregate.kind, Count | Sum | Avg | Min | Max | Peaks(_))
    };
    let suits = matches!(reader.shortcut, Some(Shortcut::Fold)) && reader.statement.aggregates.iter().all(reads_values);
    (suits && is_private).then_some(())?;
    let Statement { condition, aggregates, .. } = over_columns(&reader.statement, writer)?;
    Some(Onward { condition, aggregates })
}

/// The reader of a lone source, with the writer's columns in place of its fields, and its filter in its condition.
fn over_columns(reader: &Statement, writer: &Statement) -> Option<Statement> {
    let condition = Expr::all([reader.sources[0].filter.clone(), reader.condition.clone()]);
    let (statement, row) = (Statement { condition, ..reader.clone() }, Expr::Call(Op::Row, writer.columns.clone()));
    let written: usize = statement.expressions().iter().map(|expr| expr.size()).sum();
    (written * row.size() <= MAX_FUSED_SIZE).then(|| statement.rewritten(&|expr| expr.of_event(&row)))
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
    let mut statement = over_columns(reader, writer)?;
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
