//! The start and the end of a statement.

use std::mem::take;

use super::{Parsed, Parser};
use crate::Diagnostic;
use crate::ast::{Body, Declared, Item, Statement};
use crate::lexer::Kind;

impl Parser<'_> {
    /// What one statement of the text stands for.
    pub(super) fn item(&mut self) -> Parsed<Vec<Item>> {
        while self.eat("@") {
            self.annotation()?;
        }
        if self.starts_declaration() {
            self.declaring = true;
            return self.declaration();
        }
        self.refuse(&[
            ("update", "`update istream`"),
            ("delete", "`delete` with no `on`"),
            ("import", "`import`"),
            ("module", "`module`"),
            ("uses", "`uses`"),
            ("inlined_class", "Java code"),
        ])?;
        let items = if self.eat("create") { self.create()?.into_iter().collect() } else { vec![self.statement()?] };
        if self.peek().kind == Kind::End || self.eat(";") {
            return Ok(items);
        }
        let error = self.expected("`;`");
        Err(match self.spelling(self.peek()).to_ascii_lowercase().as_str() {
            "insert" | "create" | "expression" | "on" | "sensor" | "primitive" | "complex" => {
                error.with_help("end the statement before this one with `;`")
            }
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

    fn statement(&mut self) -> Parsed<Item> {
        let (mut declared, mut context) = (Vec::new(), None);
        loop {
            if self.eat("expression") {
                declared.push(self.declared()?);
            } else if context.is_none() && self.eat("context") {
                context = Some(self.name("a context's name")?);
            } else {
                break;
            }
        }
        if context.is_some() {
            self.refuse(&[("create", "a named window, table or variable in a context")])?;
        }
        let body = if self.eat("on") {
            self.on()?
        } else if self.eat_all(&["into", "table"]) {
            let table = self.name("a table's name")?;
            self.refuse(&[("insert", "`into table` together with `insert into`")])?;
            Body::IntoTable(table, self.select()?)
        } else if self.at("select") {
            self.notification()?
        } else {
            Body::Insert(self.insert_into()?, self.select()?)
        };
        Ok(Item::Statement(Box::new(Statement { declared, context, body, reads: take(&mut self.reads) })))
    }

    pub(super) fn declared(&mut self) -> Parsed<Declared> {
        if self.is(1, ":") || self.is(2, ":") {
            return Err(Diagnostic::unsupported(self.peek().span, "a script"));
        }
        let name = self.name("the expression's name")?;
        self.refuse(&[("alias", "an expression alias")])?;
        self.expect("{")?;
        let before = self.reads.len();
        let parameters = self.parameters()?.unwrap_or_default();
        let body = self.expr()?;
        self.expect("}")?;
        Ok(Declared { name, parameters, body, reads: self.reads[before..].to_vec() })
    }
}

const LABELS: &[&str] = &["name", "description", "public", "protected", "private", "buseventtype"];
