//! Contexts. Each statement that names one gets a copy of its own.

use std::sync::Arc;

use throng_model::{Schema, Type};

use super::Outcome;
use super::scope::{Scope, Typed};
use super::types::{common, new_schema};
use crate::ast::{self, Name};
use crate::{Context, Diagnostic, Edge, Expr, KeyedBy, Op, Opens, Part, Read, Statement, StreamId, Unknown};

/// The properties of a partition so far. A name is empty where the rules gave none.
type Properties = Vec<(Name, Type)>;

impl Scope<'_, '_> {
    /// Leaves `context` in sight.
    pub fn context(&mut self, name: &Name) -> Outcome<Arc<Context>> {
        let contexts = &self.globals.contexts;
        let Some(written) = contexts.iter().find(|context| context.name.text == name.text) else {
            return Err(Diagnostic::unknown(
                Unknown::Context,
                name,
                contexts.iter().map(|context| context.name.text.as_str()),
            ));
        };
        let span = written.name.span;
        let named = |text: &str, ty| (Name { text: text.into(), span }, ty);
        let mut properties = vec![named("startTime", Type::Long), named("endTime", Type::Long)];
        self.no_aggregates_in = Some("a context");
        let opens = match &written.opens {
            ast::Opens::ByKey(written) => {
                let (keys, types) = self.keyed_by(written)?;
                properties.extend(types.into_iter().enumerate().map(|(n, ty)| named(&format!("key{}", n + 1), ty)));
                for (keyed, (_, _, tag)) in keys.iter().zip(written) {
                    let ty = Type::Event(self.checker.program.streams[keyed.stream].schema.clone());
                    properties.push(tag.clone().map_or(named("", ty.clone()), |tag| (tag, ty)));
                }
                Opens::ByKey(keys)
            }
            ast::Opens::Categories(written, from) => {
                let (stream, filter) = self.filtered(from, None)?;
                let category = |(condition, label): &(ast::Expr, Name)| {
                    Ok((label.text.clone(), self.filtering(|scope| scope.expr_of(condition, &Type::Bool))?))
                };
                properties.push(named("label", Type::String));
                Opens::Categories { stream, filter, categories: written.iter().map(category).collect::<Outcome<_>>()? }
            }
            ast::Opens::Periods { now, start, overlapping, distinct } => {
                let start = start.as_ref().map(|edge| self.edge(edge, &mut properties)).transpose()?;
                if let Some(key) = distinct.first().filter(|_| !matches!(start, Some(Edge::Event { .. }))) {
                    return Err(Diagnostic::error(key.span, "`distinct` needs an event that initiates the partitions"));
                }
                Opens::Periods { now: *now, start, overlapping: *overlapping, distinct: self.keys(distinct)? }
            }
        };
        let tags = properties
            .iter()
            .enumerate()
            .skip(Context::OWN)
            .filter(|(_, (_, ty))| matches!(ty, Type::Event(_) | Type::Array(_)));
        self.bound = tags.map(|(place, (name, ty))| (name.text.clone(), property(place, ty))).collect();
        self.bound.push(("context".into(), whole(&name.text, &properties)?));
        let end = written.end.as_ref().map(|edge| self.edge(edge, &mut properties)).transpose()?;
        if !self.subqueries.is_empty() {
            return Err(Diagnostic::unsupported(span, "a subquery in `create context`"));
        }
        self.bound = vec![("context".into(), whole(&name.text, &properties)?)];
        let fields = properties.iter().map(|(name, ty)| (name.text.as_str(), ty.clone()));
        Ok(Arc::new(Context {
            name: name.text.clone(),
            properties: Arc::new(Schema::new("context", fields)),
            opens,
            end,
        }))
    }

    fn keyed_by(
        &mut self,
        written: &[(Vec<ast::Expr>, ast::Filtered, Option<Name>)],
    ) -> Outcome<(Vec<KeyedBy>, Vec<Type>)> {
        let (mut all, mut types): (Vec<KeyedBy>, Vec<Type>) = (Vec::new(), Vec::new());
        for (key, from, tag) in written {
            let (stream, filter) = self.filtered(from, tag.as_ref())?;
            let parts = key.iter().map(|part| self.pure(part)).collect::<Outcome<Vec<_>>>()?;
            if all.is_empty() {
                types = parts.iter().map(|part| part.ty.clone()).collect();
            }
            let alike = |(part, ty): (&Typed, &Type)| {
                common(&part.ty, ty).is_some() && (part.ty == Type::Double) == (*ty == Type::Double)
            };
            if parts.len() != types.len() || !parts.iter().zip(&types).all(alike) {
                return Err(Diagnostic::error(key[0].span, "this key does not have the types of the first"));
            }
            if all.iter().any(|other| other.stream == stream) {
                return Err(Diagnostic::error(from.stream.span, format!("`{}` has a key already", from.stream.text)));
            }
            all.push(KeyedBy { stream, filter, key: parts.into_iter().map(|part| part.expr).collect() });
        }
        Ok((all, types))
    }

    /// Leaves the stream the only source in sight.
    fn filtered(&mut self, from: &ast::Filtered, alias: Option<&Name>) -> Outcome<(StreamId, Expr)> {
        let stream = self.stream(&from.stream)?;
        self.sources =
            vec![(alias.unwrap_or(&from.stream).text.clone(), self.checker.program.streams[stream].schema.clone())];
        Ok((stream, self.filtering(|scope| scope.conditions(&from.filters))?))
    }

    /// Adds its tags to the properties.
    fn edge(&mut self, edge: &ast::Edge, properties: &mut Properties) -> Outcome<Edge> {
        let span = properties[0].0.span;
        self.sources.clear();
        Ok(match edge {
            ast::Edge::At(cron) => Edge::At(self.cron(cron)?),
            ast::Edge::After(period) => {
                let seconds = self.expr_of(period, &Type::Double)?;
                if matches!(seconds, Expr::Const(_)) {
                    self.millis(period)?;
                }
                Edge::After(seconds)
            }
            ast::Edge::Event(from, tag) => {
                let (stream, filter) = self.filtered(from, tag.as_ref())?;
                let unnamed = Name { text: String::new(), span };
                properties.push((tag.clone().unwrap_or(unnamed), Type::Event(self.sources[0].1.clone())));
                Edge::Event { stream, filter }
            }
            ast::Edge::Pattern(pattern) => {
                let pattern = self.filtering(|scope| scope.pattern(pattern))?;
                properties.extend(
                    pattern.schema.fields.iter().map(|tag| (Name { text: tag.name.clone(), span }, tag.ty.clone())),
                );
                Edge::Pattern(Arc::new(pattern))
            }
        })
    }
}

fn property(place: usize, ty: &Type) -> Typed {
    Typed { expr: Expr::Call(Op::Read(Read::Context(place)), Vec::new()), ty: ty.clone() }
}

/// `context`, as a record of the properties that have names.
fn whole(name: &str, properties: &Properties) -> Outcome<Typed> {
    let span = properties[0].0.span;
    let named = properties.iter().enumerate().filter(|(_, (name, _))| !name.text.is_empty());
    let own_name = ((Name { text: "name".into(), span }, Type::String), Expr::Const(name.into()));
    let (fields, values) =
        named.map(|(place, field)| (field.clone(), property(place, &field.1).expr)).chain([own_name]).unzip();
    Ok(Typed { expr: Expr::Call(Op::Row, values), ty: Type::Event(new_schema("context", span, fields)?) })
}

/// A statement that reads none of the streams which its context divides would only be copied.
pub fn check_use(context: &Context, statement: &Statement, name: &Name) -> Outcome<()> {
    let divided: Vec<_> = match &context.opens {
        Opens::ByKey(keys) => keys.iter().map(|keyed| keyed.stream).collect(),
        Opens::Categories { stream, .. } => vec![*stream],
        Opens::Periods { .. } => return Ok(()),
    };
    let ports: Vec<_> = statement.ports().into_iter().filter(|port| port.part != Part::Context).collect();
    if ports.is_empty() || ports.iter().any(|port| divided.contains(&port.stream)) {
        return Ok(());
    }
    Err(Diagnostic::error(name.span, format!("this statement reads none of the streams that `{}` divides", name.text)))
}
