//! Resolves names and types, and turns the syntax tree into a [`Program`].

mod aggregate;
mod context;
mod date;
mod declare;
mod enumeration;
mod expr;
mod function;
mod grouping;
mod history;
mod insert;
mod lint;
mod location;
mod method;
mod naming;
mod number;
mod on;
mod order;
mod output;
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
mod subquery;
mod text;
mod types;
mod unnest;
mod window;

use std::collections::HashSet;
use std::sync::Arc;

use throng_model::{Schema, Type, Value};

pub use naming::Naming;

use crate::ast::{self, Item};
use crate::{Diagnostic, Expr, ExternalFunction, FileId, Program, Severity, SourceFile, Span, parser};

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
    /// The reference tables that are its own, as it spells them.
    pub own_tables: Vec<String>,
    /// The uses that it comes by, the innermost first.
    pub namings: Vec<Naming>,
}

impl Module {
    /// The name in the program of a reference table that it spells so.
    pub fn table_name(&self, written: &str) -> String {
        let is_own = self.own_tables.iter().any(|own| own == written);
        self.namings.iter().fold(written.to_owned(), |name, naming| naming.apply(name, is_own))
    }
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
    let work = || check_here(files, modules, fold);
    std::thread::scope(|scope| match std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work) {
        Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        Err(_) => work(),
    })
}

/// Nesting has a limit, but what it allows must fit whatever stack the caller has left.
const STACK_BYTES: usize = 32 << 20;

fn check_here(files: &[SourceFile], modules: &[Module], fold: fn(&Expr) -> Value) -> Checked {
    let mut checker = Checker {
        files,
        fold,
        program: Program::default(),
        diagnostics: vec![],
        used: HashSet::new(),
        promised: HashSet::new(),
    };
    let mut parse = |&file: &FileId| parser::parse(file, &files[file].text, &mut checker.diagnostics);
    let items: Vec<Vec<Item>> = modules.iter().map(|m| m.files.iter().flat_map(&mut parse).collect()).collect();
    // A statement that did not parse may have declared anything, so errors about names would be guesses.
    if checker.is_clean() {
        checker.declare_schemas(modules, &items);
    }
    let globals = if checker.is_clean() { checker.declare(modules, &items) } else { Vec::new() };
    if checker.is_clean() {
        checker.statements(&items, &globals);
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
    /// The names of the streams that some statement inserts into, whether or not it has been checked yet.
    promised: HashSet<String>,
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
}
