//! `sensor`, `primitive` and `complex`.

use super::{Parsed, Parser};
use crate::ast::{Declaration, ExprKind, Item, Name, Operator, OperatorKind, Subevent, TypeName};
use crate::lexer::Kind;
use crate::{Diagnostic, translate};

impl Parser<'_> {
    pub(super) fn starts_declaration(&self) -> bool {
        ["sensor", "primitive", "complex"].iter().any(|word| self.at(word))
    }

    /// Whether one comes next for certain, as its first word could also be a name.
    pub(super) fn at_declaration(&self) -> bool {
        self.starts_declaration() && self.is(2, if self.at("sensor") { "schema" } else { "on" })
    }

    /// The items that it stands for.
    pub(super) fn declaration(&mut self) -> Parsed<Vec<Item>> {
        if self.eat("sensor") {
            let name = self.name("the sensor's name")?;
            self.expect("schema")?;
            let attributes = self.list(Self::typed_attribute)?;
            self.end_of_declaration("`,`")?;
            return translate::sensor(name, attributes);
        }
        let is_primitive = self.at("primitive");
        self.bump();
        let name = self.name("the event's name")?;
        self.expect("on")?;
        let mut subevents = self.list(Self::subevent)?;
        subevents.retain(|subevent| subevent.stream.text != translate::NODE);
        if subevents.is_empty() {
            return Err(Diagnostic::error(name.span, format!("`{}` needs a source besides `node`", name.text)));
        }
        self.expect("schema")?;
        // The paper's listings have a comma before `where`.
        let attributes = self.list(|p| {
            let name = p.name("an attribute's name")?;
            p.expect("as")?;
            let value = p.expr()?;
            p.next += usize::from(p.at(",") && p.is(1, "where"));
            Ok((name, value))
        })?;
        let condition = self.after("where", Self::expr)?;
        self.end_of_declaration(if condition.is_some() { "`and`, `or`" } else { "`,`, `where`" })?;
        translate::event(Declaration { name, is_primitive, subevents, attributes, condition })
    }

    /// `double[2] loc`.
    fn typed_attribute(&mut self) -> Parsed<(Name, TypeName)> {
        let (name, array) = (self.name("a type")?, self.eat("["));
        if array {
            self.next += usize::from(self.peek().kind == Kind::Number);
            self.expect("]")?;
        }
        Ok((self.name("an attribute's name")?, TypeName { name, array }))
    }

    fn subevent(&mut self) -> Parsed<Subevent> {
        let stream = self.name("a sensor or an event type")?;
        let alias = if self.at("schema") || stream.text == translate::NODE { None } else { self.alias(&["schema"])? };
        Ok(Subevent { alias: alias.unwrap_or_else(|| stream.clone()), stream })
    }

    fn end_of_declaration(&self, others: &str) -> Parsed<()> {
        match self.peek().kind == Kind::End || self.starts_declaration() || STARTS.iter().any(|word| self.at(word)) {
            true => Ok(()),
            false => Err(self.expected(&format!("{others} or the next statement"))),
        }
    }

    /// Nothing unless one comes next, in a declaration.
    pub(super) fn operator(&mut self) -> Parsed<Option<ExprKind>> {
        let Some(&(_, kind)) = OPERATORS.iter().find(|(word, _)| self.declaring && self.eat_all(&[word, "("])) else {
            return Ok(None);
        };
        let operands = self.list(Self::expr)?;
        let window = self.after(";", Self::expr)?.map(Box::new);
        if window.is_none() && kind != OperatorKind::Or {
            return Err(self.expected("`;` and a window").with_help("the seconds come last, as in `seq(A, B; 60)`"));
        }
        self.expect(")")?;
        Ok(Some(ExprKind::Operator(Operator { kind, operands, window })))
    }
}

/// What may follow a declaration, besides another.
const STARTS: &[&str] = &[";", "@", "context", "create", "expression", "insert", "into", "on", "select"];

const OPERATORS: &[(&str, OperatorKind)] =
    &[("and", OperatorKind::And), ("or", OperatorKind::Or), ("seq", OperatorKind::Seq)];
