//! The start of a statement, and the `create` statements.

use super::{Parsed, Parser};
use crate::Diagnostic;
use crate::ast::{Constant, Declared, Item, Schema, TypeName};
use crate::lexer::Kind;

impl Parser<'_> {
    pub(super) fn item(&mut self) -> Parsed<Item> {
        while self.eat("@") {
            self.annotation()?;
        }
        self.refuse(&[
            ("on", "an `on` statement"),
            ("context", "a context"),
            ("into", "a table"),
            ("update", "`update`"),
            ("import", "`import`"),
            ("module", "`module`"),
        ])?;
        let item = if self.eat("create") { self.create()? } else { Item::Select(Box::new(self.select()?)) };
        if self.peek().kind == Kind::End || self.eat(";") {
            return Ok(item);
        }
        let error = self.expected("`;`");
        Err(match self.spelling(self.peek()).to_ascii_lowercase().as_str() {
            "insert" | "create" | "expression" => error.with_help("end the statement before this one with `;`"),
            "m" | "km" => error.with_help("distances in rules are plain numbers of metres"),
            _ => error,
        })
    }

    /// Only annotations that label a statement pass, as they change no result.
    fn annotation(&mut self) -> Parsed<()> {
        let name = self.word("an annotation")?;
        if !LABELS.iter().any(|label| name.text.eq_ignore_ascii_case(label)) {
            return Err(Diagnostic::unsupported(name.span, &format!("the annotation `@{}`", name.text)));
        }
        if self.eat("(") {
            self.list_until(")", Self::expr)?;
        }
        Ok(())
    }

    fn create(&mut self) -> Parsed<Item> {
        self.refuse(&[
            ("window", "a named window"),
            ("table", "a table"),
            ("context", "a context"),
            ("variable", "a variable that is not `constant`"),
            ("variant", "a variant schema"),
            ("index", "`create index`"),
            ("dataflow", "a dataflow"),
        ])?;
        if ["map", "objectarray", "json"].iter().any(|layout| self.at(layout)) {
            self.bump();
        }
        if self.eat("schema") {
            self.schema().map(Item::Schema)
        } else if self.eat("constant") {
            self.expect("variable")?;
            let (ty, name) = (self.type_name()?, self.name("the constant's name")?);
            self.expect("=")?;
            Ok(Item::Constant(Constant { name, ty, value: self.expr()? }))
        } else if self.eat("expression") {
            self.declared().map(Item::Expression)
        } else {
            Err(self.expected("`schema`, `constant variable` or `expression`"))
        }
    }

    fn schema(&mut self) -> Parsed<Schema> {
        let name = self.name("the event type's name")?;
        self.eat("as");
        self.expect("(")?;
        let fields = self.list_until(")", |p| Ok((p.name("a field's name")?, p.type_name()?)))?;
        self.refuse(&[("inherits", "`inherits`"), ("copyfrom", "`copyfrom`"), ("starttimestamp", "`starttimestamp`")])?;
        Ok(Schema { name, fields })
    }

    pub(super) fn type_name(&mut self) -> Parsed<TypeName> {
        let name = self.name("a type")?;
        let array = self.eat("[");
        if array {
            self.expect("]")?;
        }
        Ok(TypeName { name, array })
    }

    pub(super) fn declared(&mut self) -> Parsed<Declared> {
        let name = self.name("the expression's name")?;
        self.expect("{")?;
        let parameters = self.parameters()?.unwrap_or_default();
        let body = self.expr()?;
        self.expect("}")?;
        Ok(Declared { name, parameters, body })
    }
}

const LABELS: &[&str] = &["name", "description", "public", "buseventtype"];
