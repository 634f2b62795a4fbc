//! `insert into` and `select`.

use throng_model::nearest_name;

use super::{Parsed, Parser};
use crate::ast::{Body, Column, Expr, ExprKind, Grouping, Into, Name, Select};
use crate::lexer::Kind;
use crate::{Diagnostic, Selector};

impl Parser<'_> {
    pub(super) fn insert_into(&mut self) -> Parsed<Into> {
        if self.at("select") {
            return Err(Diagnostic::unnamed_results(self.peek().span));
        }
        if !self.eat("insert") {
            return Err(self.expected("`insert into`, `on` or `create`"));
        }
        let selector = SELECTORS.iter().find(|(word, _)| self.eat(word)).map_or(Selector::Arrivals, |(_, is)| *is);
        self.expect("into")?;
        let into = Into { stream: self.name("a stream's name")?, columns: self.column_names()?, selector };
        self.refuse(&[("event", "`event-precedence`"), ("values", "`values`")])?;
        Ok(into)
    }

    /// A `select` with no `insert into`, which must be of one call.
    pub(super) fn notification(&mut self) -> Parsed<Body> {
        let (start, mut select) = (self.peek().span, self.select()?);
        match <[Column; 1]>::try_from(select.columns) {
            Ok([Column::One { expr: Expr { kind: ExprKind::Call(call), .. }, alias: None }])
                if !call.distinct && call.named.is_empty() =>
            {
                select.columns = call.arguments.into_iter().map(|expr| Column::One { expr, alias: None }).collect();
                Ok(Body::Notify(Into { stream: call.name, columns: Vec::new(), selector: Selector::Arrivals }, select))
            }
            _ => Err(Diagnostic::unnamed_results(start)),
        }
    }

    pub(super) fn column_names(&mut self) -> Parsed<Vec<Name>> {
        Ok(self.after("(", |p| p.list_until(")", |p| p.name("a column's name")))?.unwrap_or_default())
    }

    pub(super) fn select(&mut self) -> Parsed<Select> {
        self.expect("select")?;
        let mut select = self.projection()?;
        self.expect("from")?;
        select.sources = self.sources()?;
        self.clauses(&mut select)?;
        Ok(select)
    }

    /// From after `select` up to `from`.
    pub(super) fn projection(&mut self) -> Parsed<Select> {
        let selector = if self.at("rstream") || self.at("irstream") { Some(self.word("a stream")?) } else { None };
        if !self.is(1, "(") {
            self.eat("istream");
        }
        let distinct = self.eat("distinct");
        Ok(Select { selector, distinct, columns: self.list(Self::column)?, ..Select::default() })
    }

    /// From `where` on.
    pub(super) fn clauses(&mut self, select: &mut Select) -> Parsed<()> {
        select.conditions.extend(self.after("where", Self::expr)?);
        if self.eat("group") {
            self.expect("by")?;
            select.group_by = self.list(|p| p.grouping(true))?;
        }
        select.having = self.after("having", Self::expr)?;
        select.rate = self.after("output", Self::rate)?;
        if self.eat("order") {
            self.expect("by")?;
            select.order_by = self.list(Self::sort_key)?;
        }
        if let Some(first) = self.after("limit", Self::expr)? {
            select.limit = Some(match self.after(",", Self::expr)? {
                Some(count) => (count, Some(first)),
                None => (first, self.after("offset", Self::expr)?),
            });
        }
        self.refuse(&[("for", "`for grouped_delivery` or `for discrete_delivery`")])
    }

    fn grouping(&mut self, outermost: bool) -> Parsed<Grouping> {
        if self.eat_all(&["rollup", "("]) {
            self.list_until(")", Self::keys).map(Grouping::Rollup)
        } else if self.eat_all(&["cube", "("]) {
            self.list_until(")", Self::keys).map(Grouping::Cube)
        } else if outermost && self.eat_all(&["grouping", "sets", "("]) {
            self.list_until(")", |p| p.grouping(false)).map(Grouping::Sets)
        } else {
            self.keys().map(Grouping::Keys)
        }
    }

    fn keys(&mut self) -> Parsed<Vec<Expr>> {
        if self.at_bracketed_list() && self.eat("(") {
            self.list_until(")", Self::expr)
        } else {
            Ok(vec![self.expr()?])
        }
    }

    /// Tells `()` and `(a, b)` from `(a + b) * 2`.
    fn at_bracketed_list(&self) -> bool {
        let mut open = 0;
        let mut inside = (0..self.tokens.len() - self.next).map_while(|skip| {
            let any = |brackets: [&str; 3]| i32::from(brackets.iter().any(|bracket| self.is(skip, bracket)));
            open += any(["(", "[", "{"]) - any([")", "]", "}"]);
            (open > 0 && !self.is(skip, ";")).then_some(open == 1 && self.is(skip, ","))
        });
        self.at("(") && !self.is(1, "select") && (self.is(1, ")") || inside.any(|comma| comma))
    }

    pub(super) fn column(&mut self) -> Parsed<Column> {
        let start = self.peek().span;
        if self.eat("*") {
            return Ok(Column::All { of: None, span: start });
        }
        if self.is(1, ".") && self.is(2, "*") && !self.is(3, "as") {
            let of = Some(self.name("a source's name")?);
            self.bump();
            self.bump();
            return Ok(Column::All { of, span: self.since(start) });
        }
        Ok(Column::One { expr: self.expr()?, alias: self.alias(&["from"])? })
    }

    /// `as` may be left out, so a misspelt keyword that could come next would pass for an alias, and the error would
    /// land on the innocent word after it.
    pub(super) fn alias(&mut self, next_keywords: &[&'static str]) -> Parsed<Option<Name>> {
        if self.eat("as") {
            return self.name("a name").map(Some);
        }
        if self.at("for") && (self.is(1, "grouped_delivery") || self.is(1, "discrete_delivery")) {
            return Ok(None);
        }
        let followed_by_operand = matches!(self.ahead(1).kind, Kind::Word | Kind::Number | Kind::String)
            && !super::RESERVED.iter().any(|word| self.is(1, word));
        let misspelt = nearest_name(self.spelling(self.peek()), next_keywords.iter().copied()).is_some();
        if self.at_name() && !(followed_by_operand && misspelt) { self.name("a name").map(Some) } else { Ok(None) }
    }
}

const SELECTORS: &[(&str, Selector)] =
    &[("istream", Selector::Arrivals), ("rstream", Selector::Departures), ("irstream", Selector::Both)];
