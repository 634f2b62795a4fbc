//! The `create` statements.

use std::mem::take;

use super::{Parsed, Parser};
use crate::ast::{Body, Column, Item, Model, Name, Schema, Statement, Table, TableColumn, TypeName, Variable};

impl Parser<'_> {
    /// From after `create`. An index makes no item, as the planner chooses its own.
    pub(super) fn create(&mut self) -> Parsed<Option<Item>> {
        self.refuse(&[("variant", "a variant schema"), ("unique", "a unique index"), ("dataflow", "a dataflow")])?;
        if ["map", "objectarray", "json"].iter().any(|layout| self.at(layout)) {
            self.bump();
        }
        Ok(Some(if self.eat("schema") {
            Item::Schema(self.schema()?)
        } else if self.eat("constant") || self.eat("const") {
            self.expect("variable")?;
            Item::Variable(self.variable(true)?)
        } else if self.eat("variable") {
            Item::Variable(self.variable(false)?)
        } else if self.eat("expression") {
            Item::Expression(self.declared()?)
        } else if self.eat("window") {
            self.named_window()?
        } else if self.eat("table") {
            Item::Table(self.table()?)
        } else if self.eat("context") {
            Item::Context(Box::new(self.context()?))
        } else if self.eat("index") {
            return self.index().map(|()| None);
        } else {
            return Err(self.expected("`schema`, `variable`, `expression`, `window`, `table` or `context`"));
        }))
    }

    fn schema(&mut self) -> Parsed<Schema> {
        let name = self.name("the event type's name")?;
        self.eat("as");
        let fields = self.fields()?;
        self.refuse(&[("inherits", "`inherits`"), ("copyfrom", "`copyfrom`"), ("starttimestamp", "`starttimestamp`")])?;
        Ok(Schema { name, fields })
    }

    fn fields(&mut self) -> Parsed<Vec<(Name, TypeName)>> {
        self.expect("(")?;
        self.list_until(")", |p| Ok((p.name("a field's name")?, p.type_name()?)))
    }

    pub(super) fn type_name(&mut self) -> Parsed<TypeName> {
        let name = self.name_or_class("a type", &["Boolean", "Double", "Float", "Integer", "Long", "String"])?;
        if self.at(".") {
            while self.eat(".") {
                self.word("a class's name")?;
            }
            return Err(self.java_class(self.since(name.span)));
        }
        let array = self.eat("[");
        if array {
            self.eat("primitive");
            self.expect("]")?;
        }
        Ok(TypeName { name, array })
    }

    fn variable(&mut self, constant: bool) -> Parsed<Variable> {
        let (ty, name) = (self.type_name()?, self.name("the variable's name")?);
        let value = self.after("=", Self::expr)?;
        if constant && value.is_none() {
            return Err(self.expected("`=`"));
        }
        Ok(Variable { name, ty, value, constant })
    }

    fn named_window(&mut self) -> Parsed<Item> {
        let name = self.name("the window's name")?;
        let mut windows = self.windows()?;
        self.retention(&mut windows);
        self.eat("as");
        let model = if self.at("(") {
            Model::Fields(self.fields()?)
        } else if self.eat("select") {
            let columns = self.list(Self::column)?;
            self.expect("from")?;
            Model::Columns(columns, self.stream_name()?)
        } else {
            Model::Columns(vec![Column::All { of: None, span: self.peek().span }], self.stream_name()?)
        };
        if self.at("insert") && !self.is(1, "into") {
            self.refuse(&[("insert", "filling a new window from another")])?;
        }
        let body = Body::Window { name, windows, model };
        Ok(Item::Statement(Box::new(Statement {
            declared: Vec::new(),
            context: None,
            body,
            reads: take(&mut self.reads),
        })))
    }

    fn table(&mut self) -> Parsed<Table> {
        let name = self.name("the table's name")?;
        self.eat("as");
        self.expect("(")?;
        let columns = self.list_until(")", |p| Ok((p.name("a column's name")?, p.table_column()?)))?;
        Ok(Table { name, columns })
    }

    fn table_column(&mut self) -> Parsed<TableColumn> {
        if !self.is(1, "(") {
            return Ok(TableColumn::Plain { ty: self.type_name()?, key: self.eat_all(&["primary", "key"]) });
        }
        let (call, mut of) = (self.expr()?, None);
        if self.eat_all(&["@", "type", "("]) {
            let token = self.bump();
            of = Some(Name { text: self.spelling(token).trim_matches(['\'', '"', '`']).to_owned(), span: token.span });
            self.expect(")")?;
        }
        Ok(TableColumn::Aggregate { call, of })
    }

    fn index(&mut self) -> Parsed<()> {
        self.name("the index's name")?;
        self.expect("on")?;
        self.name("a named window or a table")?;
        self.expect("(")?;
        self.list_until(")", |p| p.name("a column's name").map(|_| p.eat("hash") || p.eat("btree"))).map(drop)
    }
}
