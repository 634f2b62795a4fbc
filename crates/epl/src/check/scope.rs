//! What a name in an expression can mean.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use throng_model::{Schema, Type, Value};

use super::recognize::Matching;
use super::{Checker, Module, Outcome, Parameter};
use crate::ast::{self, Name};
use crate::{
    Aggregate, Diagnostic, Expr, ExternalFunction, Op, Read, Span, Stream, StreamId, StreamKind, Subquery, Unknown,
};

/// The checking of one statement.
pub struct Scope<'s, 'f> {
    pub checker: &'s mut Checker<'f>,
    pub globals: &'s Globals<'s>,
    local_expressions: &'s [ast::Declared],
    /// The sources in sight, by alias.
    pub sources: Vec<(String, Arc<Schema>)>,
    /// Names that come before all others, the last first: parameters, tags and the like.
    pub bound: Vec<(String, Typed)>,
    /// The declared expressions being written out, innermost last.
    pub calls: Vec<&'s ast::Declared>,
    /// The source of the subquery at hand, and how many declared expressions it lies in.
    pub inner: Option<(String, Arc<Schema>, usize)>,
    /// The source that a bare field means, if several have it.
    pub preferred: Option<usize>,
    /// The source that `*` means, if there are several.
    pub starred: Option<usize>,
    /// By source, where `prev` and `prior` may stand: whether it has a window, and how far back `prior` looks.
    pub histories: Vec<(bool, usize)>,
    /// The keys of a rollup.
    pub rolled_up: Option<(Vec<Expr>, Vec<u32>)>,
    /// Those of a plain `group by`.
    pub key_types: Vec<Type>,
    pub in_filter: bool,
    /// Whether the statement is an `into table`.
    pub fills_table: bool,
    pub subqueries: Vec<Subquery>,
    /// How many parameters of lambdas have been given their number.
    pub locals: usize,
    pub matching: Option<Matching>,
    pub aggregates: Vec<Aggregate>,
    /// Where the expression stands, if no aggregate may.
    pub no_aggregates_in: Option<&'static str>,
    /// The syntax nodes visited so far, and how deep the visit is now. Declared expressions multiply both.
    pub work: usize,
    pub depth: usize,
}

/// The number of a subquery's source while the sources around it are in sight too.
pub const INNER: usize = 31;

/// What all the statements of a module see.
pub struct Globals<'t> {
    pub module: &'t Module,
    pub constants: BTreeMap<String, Typed>,
    pub expressions: Vec<&'t ast::Declared>,
    pub contexts: Vec<&'t ast::Context>,
    /// The names of the streams, tables and variables that it makes.
    pub made: HashSet<&'t str>,
    /// For each of its uses, the names of all that is made inside it.
    pub inside: Vec<HashSet<String>>,
}

#[derive(Clone, Debug)]
pub struct Typed {
    pub expr: Expr,
    pub ty: Type,
}

impl<'t> Globals<'t> {
    pub fn new(module: &'t Module) -> Self {
        let constant = |p: &Parameter| (p.name.clone(), Typed::constant(p.value.clone(), p.ty.clone()));
        Globals {
            module,
            constants: module.parameters.iter().map(constant).collect(),
            expressions: Vec::new(),
            contexts: Vec::new(),
            made: module.own_tables.iter().map(String::as_str).collect(),
            inside: Vec::new(),
        }
    }

    /// The name in the program of what the module spells so.
    pub fn stream_name(&self, written: &str) -> String {
        self.module.namings.iter().zip(&self.inside).fold(written.to_owned(), |name, (naming, made)| {
            let is_made = made.contains(&name);
            naming.apply(name, is_made)
        })
    }
}

impl Typed {
    pub fn constant(value: Value, ty: Type) -> Self {
        Typed { expr: Expr::Const(value), ty }
    }
}

impl<'s, 'f> Scope<'s, 'f> {
    pub fn new(checker: &'s mut Checker<'f>, globals: &'s Globals, local_expressions: &'s [ast::Declared]) -> Self {
        Scope {
            checker,
            globals,
            local_expressions,
            sources: Vec::new(),
            bound: Vec::new(),
            calls: Vec::new(),
            locals: 0,
            matching: None,
            inner: None,
            preferred: None,
            starred: None,
            histories: Vec::new(),
            rolled_up: None,
            key_types: Vec::new(),
            in_filter: false,
            fills_table: false,
            subqueries: Vec::new(),
            aggregates: Vec::new(),
            no_aggregates_in: Some("a constant"),
            work: 0,
            depth: 0,
        }
    }

    pub fn parameter(&self, name: &str) -> Option<&'s Parameter> {
        self.globals.module.parameters.iter().rfind(|parameter| parameter.name == name)
    }

    pub fn external(&self, name: &str) -> Option<&'s ExternalFunction> {
        self.globals.module.functions.iter().find(|function| function.0.name() == name)
    }

    pub fn find_stream(&self, written: &str) -> Option<StreamId> {
        self.checker.program.stream_named(&self.globals.stream_name(written))
    }

    /// Anything that `from` can read.
    pub fn readable(&self, name: &Name) -> Outcome<StreamId> {
        let program = &self.checker.program;
        let found =
            self.find_stream(&name.text).filter(|&id| !matches!(program.streams[id].kind, StreamKind::Variable(_)));
        found.ok_or_else(|| {
            let promised = self.checker.promised.iter().map(String::as_str);
            Diagnostic::unknown(Unknown::Stream, name, program.names().chain(promised))
        })
    }

    /// A stream whose events can be waited for.
    pub fn stream(&self, name: &Name) -> Outcome<StreamId> {
        let stream = self.readable(name)?;
        if self.checker.program.streams[stream].has_events() {
            return Ok(stream);
        }
        Err(Diagnostic::error(name.span, format!("`{}` is a table, so it has no events to wait for", name.text)))
    }

    /// The value of an expression that reads one event and nothing else.
    pub fn pure(&mut self, expr: &ast::Expr) -> Outcome<Typed> {
        let typed = self.expr(expr)?;
        if !typed.expr.is_volatile() {
            return Ok(typed);
        }
        Err(Diagnostic::unsupported(
            expr.span,
            "the time, a variable, a table or an external function in a key or a window",
        )
        .with_help("select it into a stream of its own first, and read that"))
    }

    /// The value of an expression that must not depend on events.
    pub fn constant(&mut self, expr: &ast::Expr, ty: &Type) -> Outcome<Value> {
        match self.expr_of(expr, ty)? {
            Expr::Const(value) => Ok(value),
            _ => Err(Diagnostic::error(expr.span, "this must be a constant or a parameter")),
        }
    }

    pub fn name(&mut self, name: &Name) -> Outcome<Typed> {
        let text = name.text.as_str();
        if let Some((_, bound)) = self.bound.iter().rfind(|(bound, _)| bound == text) {
            return Ok(bound.clone());
        }
        if let Some(found) = self.source_or_field(name)? {
            return Ok(found);
        }
        if let Some(stream) = self.find_stream(text)
            && let Stream { kind: StreamKind::Variable(_), schema, .. } = &self.checker.program.streams[stream]
        {
            let read = Read::Variable { stream, settled: self.in_filter };
            return Ok(self.call(Op::Read(read), Vec::new(), schema.fields[0].ty.clone()));
        }
        if let Some(row) = self.table_row(name, &[])? {
            return Ok(row);
        }
        if let Some(constant) = self.globals.constants.get(text) {
            self.checker.used.insert(name.text.clone());
            return Ok(constant.clone());
        }
        if let Some(declared) = self.declared(text) {
            return self.write_out(declared, name.span, &[]);
        }
        match text {
            _ if let Some(constant) = super::number::constant(text) => Ok(constant),
            _ if text.eq_ignore_ascii_case("current_timestamp") => Ok(Typed { expr: Expr::Now, ty: Type::Long }),
            _ => {
                let sources = self.sources_in_sight().iter();
                let sources = sources
                    .map(|(alias, schema)| (alias, schema))
                    .chain(self.inner.iter().map(|(alias, schema, _)| (alias, schema)));
                let of_sources = sources.flat_map(|(alias, schema)| schema.field_names().chain([alias.as_str()]));
                let bound = self.bound.iter().map(|(name, _)| name);
                let others = bound.chain(self.globals.constants.keys()).map(String::as_str);
                Err(Diagnostic::unknown(Unknown::Value, name, of_sources.chain(others)))
            }
        }
    }

    /// A declared expression sees events only through its parameters.
    fn sources_in_sight(&self) -> &[(String, Arc<Schema>)] {
        if self.calls.is_empty() { &self.sources } else { &[] }
    }

    pub fn source_or_field(&self, name: &Name) -> Outcome<Option<Typed>> {
        let sources = self.sources_in_sight();
        let inner = self.inner.as_ref().filter(|(.., calls)| *calls == self.calls.len());
        let event = |source, schema: &Arc<Schema>| {
            Ok(Some(Typed { expr: Expr::Event(source), ty: Type::Event(schema.clone()) }))
        };
        if let Some((_, schema, _)) = inner.filter(|(alias, ..)| *alias == name.text) {
            return event(INNER, schema);
        }
        if let Some(source) = sources.iter().position(|(alias, _)| *alias == name.text) {
            return event(source, &sources[source].1);
        }
        let preferred = self.preferred.and_then(|source| Some((source, &sources.get(source)?.1)));
        for (source, schema) in inner.map(|(_, schema, _)| (INNER, schema)).into_iter().chain(preferred) {
            if let Some(field) = schema.position(&name.text) {
                return Ok(Some(Typed { expr: Expr::Field { source, field }, ty: schema.fields[field].ty.clone() }));
            }
        }
        let mut found = (0..sources.len()).filter_map(|source| Some((source, sources[source].1.position(&name.text)?)));
        match (found.next(), found.next()) {
            (Some((a, _)), Some((b, _))) => {
                let field = &name.text;
                Err(Diagnostic::error(name.span, format!("more than one source has a field `{field}`"))
                    .with_help(format!("write `{}.{field}` or `{}.{field}`", sources[a].0, sources[b].0)))
            }
            (only, _) => Ok(only.map(|(source, field)| Typed {
                expr: Expr::Field { source, field },
                ty: sources[source].1.fields[field].ty.clone(),
            })),
        }
    }

    pub fn declared_expressions(&self) -> impl Iterator<Item = &'s ast::Declared> + use<'s> {
        self.local_expressions.iter().chain(self.globals.expressions.iter().copied())
    }

    pub fn declared(&self, name: &str) -> Option<&'s ast::Declared> {
        self.declared_expressions().find(|declared| declared.name.text == name)
    }

    /// A declared expression is checked anew at each use, with the types of that use.
    pub fn write_out(&mut self, declared: &'s ast::Declared, span: Span, arguments: &[ast::Expr]) -> Outcome<Typed> {
        let name = &declared.name.text;
        if self.calls.iter().any(|open| std::ptr::eq(*open, declared)) {
            return Err(Diagnostic::error(span, format!("`{name}` uses itself")));
        }
        let wanted = declared.parameters.len();
        super::function::count_arguments(name, span, arguments.len(), wanted..=wanted)?;
        let bind = |(name, argument): (&Name, _)| Ok((name.text.clone(), self.expr(argument)?));
        let arguments = declared.parameters.iter().zip(arguments).map(bind).collect::<Outcome<_>>()?;
        let outer = std::mem::replace(&mut self.bound, arguments);
        self.calls.push(declared);
        let body = self.expr(&declared.body);
        self.calls.pop();
        self.bound = outer;
        body.map_err(|error| match error.help {
            None => error.with_help(format!("in `{name}`, as used at {}", span.place(self.checker.files))),
            Some(_) => error,
        })
    }
}
