//! Resolves names and types, and turns the syntax tree into a [`Program`].

mod aggregate;
mod date;
mod enumeration;
mod expr;
mod function;
mod lint;
mod method;
mod number;
mod pattern;
mod predicate;
mod recognize;
mod schedule;
mod scope;
mod select;
mod signature;
mod source;
mod space;
mod stateful;
mod text;
mod types;

use std::collections::HashSet;

use std::sync::Arc;

use throng_model::{Schema, Type, Value};

use crate::ast::{self, Item};
use crate::{Diagnostic, Expr, ExternalFunction, FileId, Program, Severity, SourceFile, Span, Statement, parser};
use scope::{Globals, Scope};

/// Files that share parameters, constants and declared expressions: one network, or one file of rules. Event types and
/// streams are shared by all modules.
#[derive(Clone, Debug, Default)]
pub struct Module {
    pub files: Vec<FileId>,
    pub parameters: Vec<Parameter>,
    /// Whether it may also call the declared expressions of the other modules, as a file of rules may those of its
    /// networks.
    pub borrows: bool,
    /// Its event types give way to those of the same name in a module of higher precedence.
    pub precedence: i8,
    /// The external functions that it may call.
    pub functions: Vec<ExternalFunction>,
    /// The reference tables that it declares, each named as its schema is. All modules may read them.
    pub tables: Vec<Arc<Schema>>,
    /// Goes before the name of each stream, named window, table and variable that it makes, unless that is renamed.
    pub prefix: String,
    /// Names of streams as its files spell them, each with the name that it stands for.
    pub renames: Vec<(String, String)>,
}

/// A constant from outside the text. It replaces the value of a `create constant variable` of its name.
#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: String,
    pub value: Value,
    pub ty: Type,
    /// As it was given, which is its value if the rules declare it a string.
    pub text: String,
    /// Whether it is a length of time, in seconds.
    pub is_period: bool,
}

#[derive(Debug)]
pub struct Checked {
    /// Absent if any diagnostic is an error.
    pub program: Option<Program>,
    /// In the order of the text.
    pub diagnostics: Vec<Diagnostic>,
    /// The names of the parameters and constants that some rule reads.
    pub used_constants: HashSet<String>,
}

/// `fold` gives the value of an expression that reads no event, since evaluation is not this crate's to know.
pub fn check(files: &[SourceFile], modules: &[Module], fold: fn(&Expr) -> Value) -> Checked {
    let mut checker = Checker { files, fold, program: Program::default(), diagnostics: vec![], used: HashSet::new() };
    let mut parse = |&file: &FileId| parser::parse(file, &files[file].text, &mut checker.diagnostics);
    let items: Vec<Vec<Item>> = modules.iter().map(|m| m.files.iter().flat_map(&mut parse).collect()).collect();
    // A statement that did not parse may have declared anything, so errors about names would be guesses.
    if checker.is_clean() {
        checker.declare_schemas(modules, &items);
    }
    let mut globals: Vec<_> = match checker.is_clean() {
        true => modules.iter().zip(&items).map(|(module, items)| checker.globals(module, items)).collect(),
        false => Vec::new(),
    };
    let lent: Vec<_> = globals.iter().flat_map(|globals| globals.expressions.clone()).collect();
    globals
        .iter_mut()
        .zip(modules)
        .filter(|(_, module)| module.borrows)
        .for_each(|(own, _)| own.expressions.extend(&lent));
    if checker.is_clean() {
        let selects = items.iter().zip(&globals).flat_map(|(items, globals)| {
            items
                .iter()
                .filter_map(move |item| if let Item::Select(select) = item { Some((&**select, globals)) } else { None })
        });
        checker.statements(&selects.collect::<Vec<_>>());
        checker.review_writers(modules);
    }
    checker.diagnostics.sort_by_key(|diagnostic| diagnostic.span);
    checker.diagnostics.dedup();
    let program = checker.is_clean().then_some(checker.program);
    Checked { program, diagnostics: checker.diagnostics, used_constants: checker.used }
}

type Outcome<T> = Result<T, Diagnostic>;

struct Checker<'a> {
    files: &'a [SourceFile],
    fold: fn(&Expr) -> Value,
    program: Program,
    diagnostics: Vec<Diagnostic>,
    used: HashSet<String>,
}

impl<'a> Checker<'a> {
    fn is_clean(&self) -> bool {
        self.diagnostics.iter().all(|diagnostic| diagnostic.severity != Severity::Error)
    }

    fn text(&self, span: Span) -> &'a str {
        &self.files[span.file].text[span.start..span.end]
    }

    fn twice(&self, name: &ast::Name, first: Span) -> Diagnostic {
        Diagnostic::error(name.span, format!("`{}` is declared twice", name.text))
            .with_help(format!("the other is at {}", first.place(self.files)))
    }

    fn globals<'t>(&mut self, module: &'t Module, items: &'t [Item]) -> Globals<'t> {
        let mut globals = Globals::new(module);
        let mut seen: Vec<&ast::Name> = Vec::new();
        for item in items {
            let name = match item {
                Item::Expression(declared) => {
                    globals.expressions.push(declared);
                    &declared.name
                }
                Item::Constant(constant) => &constant.name,
                _ => continue,
            };
            if let Some(first) = seen.iter().find(|seen| seen.text == name.text) {
                self.diagnostics.push(self.twice(name, first.span));
            }
            seen.push(name);
        }
        for item in items {
            if let Item::Constant(constant) = item {
                match Scope::new(self, &globals, &[]).declare_constant(constant) {
                    Ok(value) => drop(globals.constants.insert(constant.name.text.clone(), value)),
                    Err(diagnostic) => self.diagnostics.push(diagnostic),
                }
            }
        }
        globals
    }

    /// Checks each statement after those that feed it, so that the order of files does not matter.
    fn statements(&mut self, selects: &[(&ast::Select, &Globals)]) {
        if let Some((select, _)) = selects.get(MAX_STATEMENTS) {
            let message = format!("there are more than the limit of {MAX_STATEMENTS} statements");
            return self.diagnostics.push(Diagnostic::error(select.into.span, message));
        }
        let targets: HashSet<&str> = selects.iter().map(|(select, _)| select.into.text.as_str()).collect();
        let mut checked: Vec<Option<Statement>> = vec![None; selects.len()];
        let mut waiting: Vec<usize> = (0..selects.len()).collect();
        while !waiting.is_empty() {
            let unfinished: HashSet<&str> = waiting.iter().map(|&n| selects[n].0.into.text.as_str()).collect();
            let (ready, blocked): (Vec<usize>, Vec<usize>) = waiting
                .iter()
                .partition(|&&n| !selects[n].0.sources.iter().any(|s| unfinished.contains(s.stream.text.as_str())));
            if ready.is_empty() {
                return self.diagnostics.push(cycle(&blocked.iter().map(|&n| selects[n].0).collect::<Vec<_>>()));
            }
            for number in ready {
                let (select, globals) = selects[number];
                let mut names = select.sources.iter().map(|source| source.stream.text.as_str());
                // The statement that should have made its source has an error of its own.
                if names.any(|name| targets.contains(name) && self.program.stream_named(name).is_none()) {
                    continue;
                }
                match Scope::new(self, globals, &select.declared).statement(select, &targets) {
                    Ok(statement) => checked[number] = Some(statement),
                    Err(diagnostic) => self.diagnostics.push(diagnostic),
                }
            }
            waiting = blocked;
        }
        self.program.statements = checked.into_iter().flatten().collect();
    }
}

/// Each blocked statement waits for another, so following them long enough ends up inside a cycle.
fn cycle(blocked: &[&ast::Select]) -> Diagnostic {
    let feeder = |select: &ast::Select| {
        blocked.iter().find(|other| select.sources.iter().any(|source| source.stream.text == other.into.text))
    };
    let inside = blocked.iter().fold(blocked[0], |select, _| feeder(select).unwrap_or(&select));
    Diagnostic::unsupported(inside.into.span, "a cycle of inserts")
        .with_help(format!("`{}` feeds a statement that inserts into it", inside.into.text))
}

/// An event's order key has 16 bits for a statement's number and for its depth.
const MAX_STATEMENTS: usize = 10_000;
