//! What modules declare besides event types: constants, variables, expressions, contexts and tables.

use std::sync::Arc;

use throng_model::{Schema, Type, Value};

use super::scope::{Globals, Scope, Typed};
use super::types::{SIMPLE_TYPES, new_schema};
use super::{Checker, Module, Outcome};
use crate::ast::{self, Item, Name, TableColumn};
use crate::{Diagnostic, Expr, Span, Stream, StreamId, StreamKind, Table};

impl Checker<'_> {
    pub(super) fn declare<'t>(&mut self, modules: &'t [Module], items: &'t [Vec<Item>]) -> Vec<Globals<'t>> {
        let mut all: Vec<_> = modules.iter().zip(items).map(|(module, items)| self.names(module, items)).collect();
        super::naming::share_names(&mut all);
        for (globals, items) in all.iter().zip(items) {
            self.rename_schemas(globals, items);
        }
        for schema in modules.iter().flat_map(|module| &module.tables) {
            let span = Span { file: 0, start: 0, end: 0 };
            match self.program.stream_named(&schema.name).map(|other| &self.program.streams[other]) {
                None => drop(self.add_stream(schema.clone(), StreamKind::Reference, span)),
                Some(other) if other.kind == StreamKind::Reference => {}
                Some(other) => {
                    let message = format!("`{}` is also the name of a reference table", schema.name);
                    self.diagnostics.push(Diagnostic::error(other.span, message));
                }
            }
        }
        let expressions: Vec<_> = all.iter().flat_map(|globals| globals.expressions.clone()).collect();
        let contexts: Vec<_> = all.iter().flat_map(|globals| globals.contexts.clone()).collect();
        for ((globals, items), module) in all.iter_mut().zip(items).zip(modules) {
            if module.borrows {
                globals.expressions.extend(&expressions);
                globals.contexts.extend(&contexts);
            }
            for item in items {
                let mut scope = Scope::new(self, globals, &[]);
                let declared = match item {
                    Item::Variable(variable) => scope.variable(variable),
                    Item::Table(table) => scope.table(table).map(|()| None),
                    _ => continue,
                };
                match declared {
                    Ok(constant) => globals.constants.extend(constant),
                    Err(diagnostic) => self.diagnostics.push(diagnostic),
                }
            }
        }
        all
    }

    fn names<'t>(&mut self, module: &'t Module, items: &'t [Item]) -> Globals<'t> {
        let mut globals = Globals::new(module);
        let mut seen: Vec<&Name> = Vec::new();
        let is_own_schema =
            |name: &str| items.iter().any(|item| matches!(item, Item::Schema(s) if s.name.text == name));
        for item in items {
            let name = match item {
                Item::Expression(declared) => {
                    globals.expressions.push(declared);
                    &declared.name
                }
                Item::Context(context) => {
                    globals.contexts.push(context);
                    &context.name
                }
                Item::Variable(ast::Variable { name, .. }) | Item::Table(ast::Table { name, .. }) => {
                    globals.made.insert(&name.text);
                    name
                }
                Item::Statement(statement) => {
                    let written = statement.body.writes().into_iter().map(|name| name.text.as_str());
                    globals.made.extend(
                        written.filter(|name| self.program.stream_named(name).is_none() || is_own_schema(name)),
                    );
                    continue;
                }
                Item::Event(name) => name,
                Item::Schema(_) => continue,
            };
            if let Some(first) = seen.iter().find(|seen| seen.text == name.text) {
                self.diagnostics.push(self.twice(name, first.span));
            }
            seen.push(name);
        }
        globals
    }

    /// A network that is used under other names takes its event types along.
    fn rename_schemas(&mut self, globals: &Globals, items: &[Item]) {
        for item in items {
            let Item::Schema(ast::Schema { name, .. }) = item else { continue };
            let renamed = globals.stream_name(&name.text);
            if let (Some(original), None) = (self.program.stream_named(&name.text), self.program.stream_named(&renamed))
            {
                let original = &self.program.streams[original];
                let schema = Arc::new(Schema { name: renamed, fields: original.schema.fields.clone() });
                self.program.streams.push(Stream { schema, ..original.clone() });
            }
        }
    }

    pub(super) fn add_stream(&mut self, schema: Arc<Schema>, kind: StreamKind, span: Span) -> StreamId {
        self.program.streams.push(Stream { schema, declared: false, kind, span });
        self.program.streams.len() - 1
    }
}

impl Scope<'_, '_> {
    /// The schema of a stream that is about to be made, whose name must be free.
    pub fn fresh_schema(&self, name: &Name, fields: Vec<(Name, Type)>) -> Outcome<Arc<Schema>> {
        match self.find_stream(&name.text) {
            Some(other) => Err(self.checker.twice(name, self.checker.program.streams[other].span)),
            None => new_schema(&self.globals.stream_name(&name.text), name.span, fields),
        }
    }

    /// Gives a constant back, and makes a stream of any other.
    fn variable(&mut self, variable: &ast::Variable) -> Outcome<Option<(String, Typed)>> {
        let (name, ty) = (&variable.name, self.checker.resolve_type(&variable.ty)?);
        let mut value = variable.value.as_ref().map_or(Ok(Value::Null), |value| self.constant(value, &ty))?;
        if let Some(given) = self.parameter(&name.text) {
            let typed = match ty {
                Type::String => Typed::constant(given.text.as_str().into(), Type::String),
                _ => Typed::constant(given.value.clone(), given.ty.clone()),
            };
            let Ok(Expr::Const(given)) = self.assign(typed, &ty, name.span) else {
                let message = format!("`{}` is of type {ty}, but it was set to `{}`", name.text, given.text);
                return Err(Diagnostic::error(name.span, message));
            };
            value = given;
        }
        if variable.constant {
            return Ok(Some((name.text.clone(), Typed::constant(value, ty))));
        }
        let schema = self.fresh_schema(name, vec![(name.clone(), ty)])?;
        self.checker.used.insert(name.text.clone());
        self.checker.add_stream(schema, StreamKind::Variable(value), name.span);
        Ok(None)
    }

    fn table(&mut self, written: &ast::Table) -> Outcome<()> {
        let (mut table, mut fields) = (Table { key: Vec::new(), aggregates: Vec::new() }, Vec::new());
        // An aggregate's arguments are the names of types, which stand for values of them.
        let stand_in = |(name, ty): &(&str, Type)| ((*name).to_owned(), Typed { expr: Expr::Event(0), ty: ty.clone() });
        self.bound = SIMPLE_TYPES.iter().map(stand_in).collect();
        self.no_aggregates_in = None;
        for (place, (name, column)) in written.columns.iter().enumerate() {
            let ty = match column {
                TableColumn::Plain { ty, key } => {
                    table.key.extend(key.then_some(place));
                    self.checker.resolve_type(ty)?
                }
                TableColumn::Aggregate { call, of } => {
                    let of = of.as_ref().map(|name| self.stream(name)).transpose()?;
                    let schemas = of.map(|stream| self.checker.program.streams[stream].schema.clone());
                    self.sources = schemas.into_iter().map(|schema| (schema.name.clone(), schema)).collect();
                    let Typed { expr: Expr::Aggregate(number), ty } = self.expr(call)? else {
                        return Err(Diagnostic::error(
                            call.span,
                            "expected a type, or an aggregate such as `sum(int)`",
                        ));
                    };
                    table.aggregates.push((place, self.aggregates[number].clone()));
                    ty
                }
            };
            fields.push((name.clone(), ty));
        }
        let schema = self.fresh_schema(&written.name, fields)?;
        self.checker.add_stream(schema, StreamKind::Table(Arc::new(table)), written.name.span);
        Ok(())
    }
}
