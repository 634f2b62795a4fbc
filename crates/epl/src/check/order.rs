//! The order in which statements are checked, so that the order of files does not matter.

use std::collections::{HashMap, HashSet};

use super::Checker;
use super::scope::{Globals, Scope};
use crate::ast::{self, Body, Item, Name};
use crate::{Diagnostic, Statement};

struct Task<'t> {
    statement: &'t ast::Statement,
    globals: &'t Globals<'t>,
    /// The streams that must have their types first.
    needs: Vec<String>,
    writes: Vec<String>,
}

impl Checker<'_> {
    /// Checks each statement after those that feed it. In a cycle, one whose sources have their types goes first.
    pub(super) fn statements(&mut self, items: &[Vec<Item>], globals: &[Globals]) {
        let tasks = tasks(items, globals);
        self.promised = tasks.iter().flat_map(|task| task.writes.clone()).collect();
        if let Some(Task { statement, .. }) = tasks.get(MAX_STATEMENTS) {
            return self.diagnostics.push(too_many(statement.reads[0].span));
        }
        let mut checked: Vec<Vec<Statement>> = vec![Vec::new(); tasks.len()];
        let mut waiting: Vec<usize> = (0..tasks.len()).collect();
        // Named windows go first, as an expression may name one that its statement does not list.
        waiting.sort_by_key(|&number| !matches!(tasks[number].statement.body, Body::Window { .. }));
        while !waiting.is_empty() {
            let mut writers: HashMap<&str, usize> = HashMap::new();
            waiting
                .iter()
                .flat_map(|&number| &tasks[number].writes)
                .for_each(|name| *writers.entry(name).or_default() += 1);
            let known: HashSet<_> = self.program.streams.iter().map(|stream| stream.schema.name.clone()).collect();
            let is_settled = |name: &String| !writers.contains_key(name.as_str());
            let (mut ready, mut blocked): (Vec<_>, Vec<_>) =
                waiting.iter().partition(|&&number| tasks[number].needs.iter().all(is_settled));
            if ready.is_empty() {
                let is_typed = |name: &String| is_settled(name) || known.contains(name);
                (ready, blocked) = waiting.iter().partition(|&&number| tasks[number].needs.iter().all(is_typed));
            }
            if ready.is_empty() {
                // The statement that should have given the cycle its types may have an error of its own.
                let untyped =
                    self.is_clean().then(|| untyped_cycle(&blocked.iter().map(|&n| &tasks[n]).collect::<Vec<_>>()));
                return self.diagnostics.extend(untyped);
            }
            for number in ready {
                let Task { statement, globals, needs, .. } = &tasks[number];
                if needs.iter().any(|name| self.promised.contains(name) && self.program.stream_named(name).is_none()) {
                    continue;
                }
                match Scope::new(self, globals, &statement.declared).statement(statement) {
                    Ok(statements) => checked[number] = statements,
                    Err(diagnostic) => self.diagnostics.push(diagnostic),
                }
            }
            waiting = blocked;
        }
        self.program.statements = checked.into_iter().flatten().collect();
        self.diagnostics.extend(self.program.statements.get(MAX_STATEMENTS).map(|extra| too_many(extra.span)));
        if self.is_clean() {
            self.unused_contexts(items, globals);
        }
    }

    fn unused_contexts(&mut self, items: &[Vec<Item>], globals: &[Globals]) {
        for (items, globals) in items.iter().zip(globals) {
            for item in items {
                if let Item::Context(context) = item
                    && let Err(diagnostic) = Scope::new(self, globals, &[]).context(&context.name)
                {
                    self.diagnostics.push(diagnostic);
                }
            }
        }
    }
}

fn tasks<'t>(items: &'t [Vec<Item>], globals: &'t [Globals]) -> Vec<Task<'t>> {
    let mut tasks = Vec::new();
    for (items, globals) in items.iter().zip(globals) {
        let named = |name: &Name| globals.stream_name(&name.text);
        for item in items {
            let Item::Statement(statement) = item else { continue };
            let contexts = globals.contexts.iter().filter(|c| statement.context.iter().any(|n| n.text == c.name.text));
            let needs = statement.reads.iter().chain(contexts.flat_map(|context| &context.reads));
            let (needs, writes) =
                (needs.map(named).collect(), statement.body.writes().into_iter().map(named).collect());
            tasks.push(Task { statement, globals, needs, writes });
        }
    }
    let makes_window = |task: &Task| matches!(task.statement.body, Body::Window { .. });
    let windows: HashSet<_> = tasks.iter().filter(|task| makes_window(task)).flat_map(|t| t.writes.clone()).collect();
    for task in tasks.iter_mut().filter(|task| !makes_window(task)) {
        task.needs.extend(task.writes.extract_if(.., |name| windows.contains(name)));
    }
    need_what_expressions_read(&mut tasks);
    tasks
}

/// Which declared expressions a statement uses is not known yet, so it waits for what any of them reads, unless it helps to
/// make that.
fn need_what_expressions_read(tasks: &mut [Task]) {
    let reads = |task: &Task| {
        task.globals
            .expressions
            .iter()
            .flat_map(|e| &e.reads)
            .map(|n| task.globals.stream_name(&n.text))
            .collect::<Vec<_>>()
    };
    let mut upstream: HashSet<String> = tasks.iter().flat_map(reads).collect();
    let mut others: Vec<&mut Task> = tasks.iter_mut().collect();
    loop {
        let makers: Vec<_> =
            others.extract_if(.., |task| task.writes.iter().any(|name| upstream.contains(name))).collect();
        if makers.is_empty() {
            return others.into_iter().for_each(|task| task.needs.extend(reads(task)));
        }
        upstream.extend(makers.iter().flat_map(|task| task.needs.clone()));
    }
}

/// Each blocked statement waits for another, so following them long enough ends up inside a cycle.
fn untyped_cycle(blocked: &[&Task]) -> Diagnostic {
    let feeder = |task: &Task| blocked.iter().find(|other| other.writes.iter().any(|name| task.needs.contains(name)));
    let inside = blocked.iter().fold(blocked[0], |task, _| feeder(task).unwrap_or(&task));
    let name = inside.statement.body.writes()[0];
    Diagnostic::error(
        name.span,
        format!("`{}` is fed only by a cycle of inserts, so nothing gives it its fields", name.text),
    )
    .with_help("declare it with `create schema`, or insert into it from outside the cycle too")
}

fn too_many(span: crate::Span) -> Diagnostic {
    Diagnostic::error(span, format!("there are more than the limit of {MAX_STATEMENTS} statements"))
}

/// An event's order key has 16 bits for a statement's number and for its depth.
const MAX_STATEMENTS: usize = 10_000;
