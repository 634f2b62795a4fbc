//! What a name in an expression can mean.

use std::collections::BTreeMap;
use std::sync::Arc;

use throng_model::{Schema, Type, Value};

use super::recognize::Matching;
use super::{Checker, Module, Outcome, Parameter};
use crate::ast::{self, Name};
use crate::{Aggregate, Diagnostic, Expr, ExternalFunction, Span, StreamId};

/// The checking of one statement.
pub struct Scope<'s, 'f> {
    pub checker: &'s mut Checker<'f>,
    globals: &'s Globals<'s>,
    local_expressions: &'s [ast::Declared],
    /// The sources in sight, by alias.
    pub sources: Vec<(String, Arc<Schema>)>,
    /// Names that come before all others, the last first: parameters, tags and the like.
    pub bound: Vec<(String, Typed)>,
    /// The declared expressions being written out, innermost last.
    calls: Vec<&'s ast::Declared>,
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

/// What all the statements of a module see.
pub struct Globals<'t> {
    module: &'t Module,
    pub constants: BTreeMap<String, Typed>,
    pub expressions: Vec<&'t ast::Declared>,
}

#[derive(Clone, Debug)]
pub struct Typed {
    pub expr: Expr,
    pub ty: Type,
}

impl<'t> Globals<'t> {
    pub fn new(module: &'t Module) -> Self {
        let constant = |p: &Parameter| (p.name.clone(), Typed::constant(p.value.clone(), p.ty.clone()));
        Globals { module, constants: module.parameters.iter().map(constant).collect(), expressions: Vec::new() }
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
            aggregates: Vec::new(),
            no_aggregates_in: Some("a constant"),
            work: 0,
            depth: 0,
        }
    }

    pub fn declare_constant(&mut self, constant: &ast::Constant) -> Outcome<Typed> {
        let ty = self.checker.resolve_type(&constant.ty)?;
        let written = Typed { expr: Expr::Const(self.constant(&constant.value, &ty)?), ty: ty.clone() };
        let Some(given) = self.parameter(&constant.name.text) else { return Ok(written) };
        let value = match ty {
            Type::String => Typed::constant(given.text.as_str().into(), Type::String),
            _ => Typed::constant(given.value.clone(), given.ty.clone()),
        };
        let expr = self.assign(value, &ty, constant.name.span).map_err(|_| {
            let message = format!("`{}` is of type {ty}, but it was set to `{}`", constant.name.text, given.text);
            Diagnostic::error(constant.name.span, message)
        })?;
        Ok(Typed { expr, ty })
    }

    pub fn parameter(&self, name: &str) -> Option<&'s Parameter> {
        self.globals.module.parameters.iter().rfind(|parameter| parameter.name == name)
    }

    pub fn external(&self, name: &str) -> Option<&'s ExternalFunction> {
        self.globals.module.functions.iter().find(|function| function.0.name() == name)
    }

    /// A stream whose events can be waited for.
    pub fn stream(&self, name: &Name) -> Outcome<StreamId> {
        let program = &self.checker.program;
        program.stream_named(&name.text).ok_or_else(|| {
            Diagnostic::error(name.span, format!("unknown stream `{}`", name.text))
                .with_choices(&name.text, program.names())
        })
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
                let of_sources = sources.flat_map(|(alias, schema)| schema.field_names().chain([alias.as_str()]));
                let bound = self.bound.iter().map(|(name, _)| name);
                let others = bound.chain(self.globals.constants.keys()).map(String::as_str);
                Err(Diagnostic::error(name.span, format!("unknown name `{text}`"))
                    .with_choices(text, of_sources.chain(others)))
            }
        }
    }

    /// A declared expression sees events only through its parameters.
    fn sources_in_sight(&self) -> &[(String, Arc<Schema>)] {
        if self.calls.is_empty() { &self.sources } else { &[] }
    }

    fn source_or_field(&self, name: &Name) -> Outcome<Option<Typed>> {
        let sources = self.sources_in_sight();
        if let Some(source) = sources.iter().position(|(alias, _)| *alias == name.text) {
            return Ok(Some(Typed { expr: Expr::Event(source), ty: Type::Event(sources[source].1.clone()) }));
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
