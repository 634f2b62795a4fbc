//! `create context`.

use std::mem::take;

use super::{Parsed, Parser};
use crate::Diagnostic;
use crate::ast::{Context, Edge, Expr, Filtered, Name, Opens};

impl Parser<'_> {
    pub(super) fn context(&mut self) -> Parsed<Context> {
        let name = self.name("the context's name")?;
        self.eat("as");
        self.refuse(&[("coalesce", "a hash-segmented context"), ("context", "a nested context")])?;
        let opens = if self.eat("partition") {
            self.eat("by");
            let keys = self.list(Self::keyed_by)?;
            self.refuse(&[("initiated", "`initiated by` in a keyed context")])?;
            Opens::ByKey(keys)
        } else if self.at("group") {
            let categories = self.list(Self::category)?;
            self.expect("from")?;
            let opens = Opens::Categories(categories, self.filtered()?);
            return Ok(Context { name, opens, end: None, reads: take(&mut self.reads) });
        } else if self.eat("start") {
            let now = self.eat_all(&["@", "now"]);
            let start = (!now).then(|| self.edge()).transpose()?;
            Opens::Periods { now, start, overlapping: false, distinct: Vec::new() }
        } else if self.eat("initiated") {
            self.eat("by");
            let distinct =
                if self.eat_all(&["distinct", "("]) { self.list_until(")", Self::expr)? } else { Vec::new() };
            let now = self.eat_all(&["@", "now", "and"]);
            Opens::Periods { now, start: Some(self.edge()?), overlapping: true, distinct }
        } else {
            return Err(self.expected("`partition by`, `group`, `start` or `initiated by`"));
        };
        let ends = self.eat("end") || self.eat_all(&["terminated", "by"]) || self.eat("terminated");
        let end = ends.then(|| self.edge()).transpose()?;
        Ok(Context { name, opens, end, reads: take(&mut self.reads) })
    }

    fn keyed_by(&mut self) -> Parsed<(Vec<Expr>, Filtered, Option<Name>)> {
        let mut key = vec![self.value()?];
        while self.eat("and") || self.eat(",") {
            key.push(self.value()?);
        }
        self.expect("from")?;
        let filtered = self.filtered()?;
        Ok((key, filtered, self.eat("as").then(|| self.name("a name")).transpose()?))
    }

    fn category(&mut self) -> Parsed<(Expr, Name)> {
        self.expect("group")?;
        self.eat("by");
        let condition = self.expr()?;
        self.expect("as")?;
        Ok((condition, self.name("the category's label")?))
    }

    fn edge(&mut self) -> Parsed<Edge> {
        if self.at("(") {
            return self.cron().map(Edge::At);
        }
        if self.eat("after") {
            return self.expr().map(Edge::After);
        }
        if self.at_pattern() {
            let pattern = self.pattern()?;
            if self.at("@") || self.at("as") {
                return Err(Diagnostic::unsupported(
                    self.peek().span,
                    "`@inclusive` or a name after a context's pattern",
                ));
            }
            return Ok(Edge::Pattern(pattern));
        }
        let filtered = self.filtered()?;
        let named = self.eat("as") || self.at_name() && !self.at("terminated");
        Ok(Edge::Event(filtered, named.then(|| self.name("a name")).transpose()?))
    }
}
