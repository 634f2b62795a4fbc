//! `insert into … select …`.

use throng_model::nearest_name;

use super::{Parsed, Parser};
use crate::Diagnostic;
use crate::ast::{Call, Column, Expr, Name, Select, Source};
use crate::lexer::Kind;

impl Parser<'_> {
    pub(super) fn select(&mut self) -> Parsed<Select> {
        let mut declared = Vec::new();
        while self.eat("expression") {
            declared.push(self.declared()?);
        }
        let (into, into_columns) = self.insert_into()?;
        self.expect("select")?;
        let selector = if self.at("rstream") || self.at("irstream") { Some(self.word("a stream")?) } else { None };
        self.eat("istream");
        self.refuse(&[("distinct", "`select distinct`")])?;
        let columns = self.list(Self::column)?;
        self.expect("from")?;
        let mut conditions = Vec::new();
        let sources = self.sources(&mut conditions)?;
        self.refuse(&[("match_recognize", "`match_recognize`")])?;
        if self.eat("where") {
            conditions.push(self.expr()?);
        }
        let mut group_by = Vec::new();
        if self.eat("group") {
            self.expect("by")?;
            self.refuse(&[("rollup", "`rollup`"), ("cube", "`cube`"), ("grouping", "`grouping sets`")])?;
            group_by = self.list(Self::expr)?;
        }
        let having = if self.eat("having") { Some(self.expr()?) } else { None };
        let snapshot = if self.eat("output") { Some(self.snapshot()?) } else { None };
        self.refuse(&[("order", "`order by`"), ("limit", "`limit`")])?;
        Ok(Select { declared, into, into_columns, selector, columns, sources, conditions, group_by, having, snapshot })
    }

    fn insert_into(&mut self) -> Parsed<(Name, Vec<Name>)> {
        if self.at("select") {
            return Err(Diagnostic::error(self.peek().span, "this statement's results have no name")
                .with_help("put `insert into SomeName` before `select`"));
        }
        if !self.eat("insert") {
            return Err(self.expected("`insert into` or `create`"));
        }
        self.refuse(&[("rstream", "`insert rstream`"), ("irstream", "`insert irstream`")])?;
        self.eat("istream");
        self.expect("into")?;
        let into = self.name("a stream's name")?;
        let columns = if self.eat("(") { self.list_until(")", |p| p.name("a column's name"))? } else { Vec::new() };
        Ok((into, columns))
    }

    fn column(&mut self) -> Parsed<Column> {
        let start = self.peek().span;
        if self.eat("*") {
            return Ok(Column::All { of: None, span: start });
        }
        if self.is(1, ".") && self.is(2, "*") {
            let of = Some(self.name("a source's name")?);
            self.bump();
            self.bump();
            return Ok(Column::All { of, span: self.since(start) });
        }
        Ok(Column::One { expr: self.expr()?, alias: self.alias(&["from"])? })
    }

    /// `as` may be left out, so a misspelt keyword that could come next would pass for an alias, and the error would
    /// land on the innocent word after it.
    fn alias(&mut self, next_keywords: &[&'static str]) -> Parsed<Option<Name>> {
        if self.eat("as") {
            return self.name("a name").map(Some);
        }
        let followed_by_operand = matches!(self.ahead(1).kind, Kind::Word | Kind::Number | Kind::String)
            && !super::RESERVED.iter().any(|word| self.is(1, word));
        let misspelt = nearest_name(self.spelling(self.peek()), next_keywords.iter().copied()).is_some();
        if self.at_name() && !(followed_by_operand && misspelt) { self.name("a name").map(Some) } else { Ok(None) }
    }

    fn sources(&mut self, conditions: &mut Vec<Expr>) -> Parsed<Vec<Source>> {
        let mut sources = vec![self.source()?];
        loop {
            self.refuse(&[("left", "an outer join"), ("right", "an outer join"), ("full", "an outer join")])?;
            if self.eat("inner") {
                self.expect("join")?;
            } else if !self.eat("join") && !self.eat(",") {
                return Ok(sources);
            }
            sources.push(self.source()?);
            if self.eat("on") {
                conditions.push(self.expr()?);
            }
        }
    }

    fn source(&mut self) -> Parsed<Source> {
        self.refuse(&[("pattern", "a pattern"), ("sql", "a database source"), ("method", "a method source")])?;
        let stream = self.name("a stream's name")?;
        let filters = if self.eat("(") { self.list_until(")", Self::expr)? } else { Vec::new() };
        let mut windows = Vec::new();
        while self.eat("#") || self.eat(".") {
            windows.push(self.window()?);
        }
        let alias = self.alias(&["where", "group", "having", "output", "join"])?;
        self.refuse(&[("unidirectional", "`unidirectional`"), ("retain", "`retain-union` or `retain-intersection`")])?;
        Ok(Source { stream, filters, windows, alias })
    }

    fn window(&mut self) -> Parsed<Call> {
        if self.is(1, ":") && ["win", "std", "ext"].iter().any(|namespace| self.at(namespace)) {
            self.bump();
            self.bump();
        }
        let name = self.word("a window's name")?;
        let arguments = if self.eat("(") { self.list_until(")", Self::sort_key)? } else { Vec::new() };
        let arguments = arguments.into_iter().map(|(argument, _)| argument).collect();
        Ok(Call { name, distinct: false, arguments, named: Vec::new() })
    }

    fn snapshot(&mut self) -> Parsed<Expr> {
        self.refuse(&[
            ("every", "`output every` without `snapshot`"),
            ("all", "`output all`"),
            ("first", "`output first`"),
            ("last", "`output last`"),
            ("after", "`output after`"),
        ])?;
        self.expect("snapshot")?;
        self.refuse(&[("at", "`output … at`"), ("when", "`output … when`")])?;
        self.expect("every")?;
        let period = self.expr()?;
        self.refuse(&[("events", "output by a number of events")])?;
        Ok(period)
    }
}
