//! Event types, and which types go together.

use std::collections::BTreeSet;
use std::sync::Arc;

use throng_model::{Field, Schema, Type};

use super::{Checker, Module, Outcome};
use crate::ast::{self, Item, Name};
use crate::{Diagnostic, Span, Stream};

impl Checker<'_> {
    /// Declares each schema after those that it nests, so that the order of files does not matter.
    pub(super) fn declare_schemas(&mut self, modules: &[Module], items: &[Vec<Item>]) {
        let mut waiting: Vec<&ast::Schema> = Vec::new();
        for precedence in modules.iter().map(|module| module.precedence).collect::<BTreeSet<_>>().into_iter().rev() {
            let firm = waiting.len();
            let of_modules = modules.iter().zip(items).filter(|(module, _)| module.precedence == precedence);
            for item in of_modules.flat_map(|(_, items)| items) {
                let Item::Schema(schema) = item else { continue };
                match waiting.iter().position(|other| other.name.text == schema.name.text) {
                    None => waiting.push(schema),
                    // A network that is used twice declares its types twice, in the same words.
                    Some(other) if other < firm || self.same_words(schema, waiting[other]) => {}
                    Some(other) => self.diagnostics.push(self.twice(&schema.name, waiting[other].name.span)),
                }
            }
        }
        while !waiting.is_empty() && self.is_clean() {
            let unfinished = |name: &Name| waiting.iter().any(|schema| schema.name.text == name.text);
            let (ready, blocked): (Vec<_>, Vec<_>) =
                waiting.iter().partition(|schema| !schema.fields.iter().any(|(_, ty)| unfinished(&ty.name)));
            if ready.is_empty() {
                let name = &waiting[0].name;
                let message = format!("the event type `{}` nests a type that nests itself", name.text);
                self.diagnostics.push(Diagnostic::error(name.span, message));
            }
            for schema in ready {
                match self.schema(schema) {
                    Ok(checked) => self.program.streams.push(Stream {
                        schema: checked,
                        declared: true,
                        kind: crate::StreamKind::Events,
                        span: schema.name.span,
                    }),
                    Err(diagnostic) => self.diagnostics.push(diagnostic),
                }
            }
            waiting = blocked;
        }
    }

    fn same_words(&self, a: &ast::Schema, b: &ast::Schema) -> bool {
        let [a, b] = [a, b].map(|schema| (&self.files[schema.name.span.file], schema.name.span.start));
        a == b
    }

    fn schema(&self, schema: &ast::Schema) -> Outcome<Arc<Schema>> {
        let fields = schema.fields.iter().map(|(name, ty)| Ok((name.clone(), self.resolve_type(ty)?)));
        new_schema(&schema.name.text, schema.name.span, fields.collect::<Outcome<_>>()?)
    }

    pub(super) fn resolve_type(&self, ty: &ast::TypeName) -> Outcome<Type> {
        let name = &ty.name.text;
        let declared = || self.program.input_schemas();
        let simple =
            SIMPLE_TYPES.iter().find(|(simple, _)| simple.eq_ignore_ascii_case(name)).map(|(_, ty)| ty.clone());
        let element = simple.or_else(|| declared().find(|schema| schema.name == *name).cloned().map(Type::Event));
        let element = element.ok_or_else(|| {
            let known = SIMPLE_TYPES.iter().map(|(name, _)| *name).chain(declared().map(|schema| schema.name.as_str()));
            Diagnostic::error(ty.name.span, format!("unknown type `{name}`")).with_choices(name, known)
        })?;
        Ok(if ty.array { Type::Array(Box::new(element)) } else { element })
    }
}

pub(super) fn new_schema(name: &str, span: Span, fields: Vec<(Name, Type)>) -> Outcome<Arc<Schema>> {
    let mut schema = Schema { name: name.to_owned(), fields: Vec::new() };
    for (name, ty) in fields {
        if schema.position(&name.text).is_some() {
            return Err(Diagnostic::error(name.span, format!("there are two fields named `{}`", name.text)));
        }
        schema.fields.push(Field { name: name.text, ty });
    }
    let schema = Arc::new(schema);
    if fits(&Type::Event(schema.clone()), MAX_TYPE_DEPTH, &mut { MAX_TYPE_FIELDS }) {
        return Ok(schema);
    }
    let message =
        format!("this type passes the limit of {MAX_TYPE_FIELDS} fields in all, or of {MAX_TYPE_DEPTH} levels");
    Err(Diagnostic::error(span, message))
}

fn fits(ty: &Type, depth: usize, fields: &mut usize) -> bool {
    match ty {
        Type::Array(element) => depth > 0 && fits(element, depth - 1, fields),
        Type::Event(schema) if depth > 0 && schema.fields.len() <= *fields => {
            *fields -= schema.fields.len();
            schema.fields.iter().all(|field| fits(&field.ty, depth - 1, fields))
        }
        Type::Event(_) => false,
        _ => true,
    }
}

/// The narrowest type that holds the values of both.
pub(super) fn common(a: &Type, b: &Type) -> Option<Type> {
    match (a, b) {
        _ if a == b => Some(a.clone()),
        (Type::Null, other) | (other, Type::Null) => Some(other.clone()),
        (Type::Int, Type::Long) | (Type::Long, Type::Int) => Some(Type::Long),
        _ if a.is_numeric() && b.is_numeric() => Some(Type::Double),
        _ => None,
    }
}

/// Whether a value of one type is, as it stands, a value of the other.
pub(super) fn passes_for(have: &Type, want: &Type) -> bool {
    match (have, want) {
        (Type::Null, _) | (Type::Int, Type::Long) => true,
        (Type::Array(have), Type::Array(want)) => passes_for(have, want),
        (Type::Event(have), Type::Event(want)) if have.name.is_empty() || have.fields == want.fields => {
            have.field_names().eq(want.field_names())
                && have.fields.iter().zip(&want.fields).all(|(have, want)| passes_for(&have.ty, &want.ty))
        }
        _ => have == want,
    }
}

/// Counted through nested events, which can double at each statement of a chain.
const MAX_TYPE_FIELDS: usize = 4_096;

/// Values are compared, printed and freed by recursion.
const MAX_TYPE_DEPTH: usize = 32;

pub(super) const SIMPLE_TYPES: &[(&str, Type)] = &[
    ("string", Type::String),
    ("boolean", Type::Bool),
    ("bool", Type::Bool),
    ("int", Type::Int),
    ("integer", Type::Int),
    ("long", Type::Long),
    ("double", Type::Double),
    ("float", Type::Double),
    ("geometry", Type::Geometry),
];
