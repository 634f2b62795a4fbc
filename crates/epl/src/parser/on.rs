//! The `on` statements.

use super::{Parsed, Parser};
use crate::ast::{Body, Clause, Effect, Expr, Filtered, Into, Name, On, Origin, Select, Source};
use crate::{Diagnostic, Selector};

impl Parser<'_> {
    /// From after `on`.
    pub(super) fn on(&mut self) -> Parsed<Body> {
        let span = self.peek().span;
        let mut trigger = Source::new(self.origin()?, span);
        trigger.alias = self.alias_before(&["delete", "update", "merge", "set"])?;
        let on = if self.eat("set") {
            On::Set(self.assignments()?)
        } else if self.eat("delete") {
            self.expect("from")?;
            let store = self.store()?;
            self.single_effect(store, Effect::Delete)?
        } else if self.eat("update") {
            let store = self.store()?;
            self.expect("set")?;
            let effect = Effect::Update(self.assignments()?);
            self.single_effect(store, effect)?
        } else if self.eat("merge") {
            self.merge()?
        } else if self.at("insert") || self.at("select") {
            self.select_or_split()?
        } else {
            return Err(self.expected("`insert into`, `set`, `update`, `delete` or `merge`"));
        };
        Ok(Body::On(Box::new(trigger), on))
    }

    /// An alias may lack its `as` unless it is one of these words.
    fn alias_before(&mut self, keywords: &[&str]) -> Parsed<Option<Name>> {
        let named = self.eat("as") || self.at_name() && !keywords.iter().any(|word| self.at(word));
        named.then(|| self.name("a name")).transpose()
    }

    fn store(&mut self) -> Parsed<Source> {
        let stream = self.stream_name()?;
        let span = stream.span;
        let source = Source::new(Origin::Stream(Filtered { stream, filters: Vec::new() }), span);
        Ok(Source { alias: self.alias_before(&["set"])?, ..source })
    }

    fn single_effect(&mut self, store: Source, effect: Effect) -> Parsed<On> {
        let clauses = vec![Clause { matched: true, condition: None, effects: vec![(effect, None)] }];
        Ok(On::Merge { store, conditions: self.after("where", Self::expr)?.into_iter().collect(), clauses })
    }

    /// A name may follow the alias of what it is a field of.
    fn assignments(&mut self) -> Parsed<Vec<(Name, Expr)>> {
        self.list(|p| {
            let mut name = p.name("the name of what is set")?;
            if p.eat(".") {
                let field = p.word("a field's name")?;
                name = Name { text: format!("{}.{}", name.text, field.text), span: name.span.to(field.span) };
            }
            p.refuse(&[("[", "setting one element of an array")])?;
            p.expect("=")?;
            Ok((name, p.expr()?))
        })
    }

    fn select_or_split(&mut self) -> Parsed<On> {
        let mut branches = Vec::new();
        while branches.is_empty() || self.at("insert") {
            let into = self.insert_into()?;
            self.expect("select")?;
            let deletes = self.eat_all(&["and", "delete"]) || self.eat("delete");
            let mut select = self.projection()?;
            if branches.is_empty() && (deletes || self.at("from")) {
                self.expect("from")?;
                select.sources.push(self.store()?);
                self.clauses(&mut select)?;
                return Ok(On::Select { into, select, deletes });
            }
            self.refuse(&[("from", "`from` in a branch of a split")])?;
            let conditions = self.after("where", Self::expr)?.into_iter().collect();
            if branches.len() == MAX_BRANCHES {
                return Err(Diagnostic::error(
                    into.stream.span,
                    format!("a split may have at most {MAX_BRANCHES} branches"),
                ));
            }
            branches.push((into, Select { conditions, ..select }));
        }
        let all = self.eat_all(&["output", "all"]);
        self.eat_all(&["output", "first"]);
        Ok(On::Split { branches, all })
    }

    fn merge(&mut self) -> Parsed<On> {
        self.eat("into");
        let store = self.store()?;
        let Origin::Stream(Filtered { stream: name, .. }) = &store.origin else { unreachable!("a store has a name") };
        let mut conditions: Vec<_> = self.after("where", Self::expr)?.into_iter().collect();
        let mut clauses = Vec::new();
        if conditions.is_empty() && self.at("insert") {
            // With no clause it always inserts, as if nothing matched.
            let never = crate::ast::ExprKind::Literal(throng_model::Value::Bool(false), throng_model::Type::Bool);
            conditions.push(self.node(name.span, never)?);
            clauses.push(Clause { matched: false, condition: None, effects: vec![self.effect(name, false)?] });
        }
        while clauses.is_empty() || self.at("when") {
            self.expect("when")?;
            let matched = !self.eat("not");
            self.expect("matched")?;
            let mut clause = Clause { matched, condition: self.after("and", Self::expr)?, effects: Vec::new() };
            while clause.effects.is_empty() || self.at("then") {
                self.expect("then")?;
                clause.effects.push(self.effect(name, matched)?);
            }
            clauses.push(clause);
        }
        Ok(On::Merge { store, conditions, clauses })
    }

    fn effect(&mut self, store: &Name, matched: bool) -> Parsed<(Effect, Option<Expr>)> {
        let effect = if matched && self.eat("delete") {
            Effect::Delete
        } else if matched && self.eat("update") {
            self.expect("set")?;
            Effect::Update(self.assignments()?)
        } else if self.eat("insert") {
            let stream = self.after("into", |p| p.name("a stream's name"))?.unwrap_or_else(|| store.clone());
            let into = Into { stream, columns: self.column_names()?, selector: Selector::Arrivals };
            self.expect("select")?;
            Effect::Insert(into, self.list(Self::column)?)
        } else {
            return Err(self.expected(if matched { "`update`, `delete` or `insert`" } else { "`insert`" }));
        };
        Ok((effect, self.after("where", Self::expr)?))
    }
}

/// Each branch tests the conditions of all before it.
const MAX_BRANCHES: usize = 256;
