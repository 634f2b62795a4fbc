//! The sources of `from`.

use super::{Parsed, Parser};
use crate::ast::{Call, Filtered, Origin, Source, Windows};

impl Parser<'_> {
    pub(super) fn sources(&mut self) -> Parsed<Vec<Source>> {
        let mut sources = vec![self.source()?];
        loop {
            let outer = OUTER.iter().find(|(word, _)| self.eat(word)).map(|(_, keeps)| *keeps);
            if self.eat("outer") || outer.is_some() || self.eat("inner") {
                self.expect("join")?;
            } else if !self.eat("join") && !self.eat(",") {
                return Ok(sources);
            }
            let bare_outer = outer.is_none() && self.spelling(self.tokens[self.next - 2]).eq_ignore_ascii_case("outer");
            let keeps = outer.unwrap_or([bare_outer; 2]);
            let source = self.source()?;
            sources.push(Source { keeps, on: self.after("on", Self::expr)?, ..source });
        }
    }

    fn source(&mut self) -> Parsed<Source> {
        if self.is(1, ":") {
            self.refuse(&[("sql", "a database source"), ("method", "a method source")])?;
        }
        let span = self.peek().span;
        let mut source = Source::new(self.origin()?, span);
        source.windows = self.windows()?;
        if !self.at_retention() {
            source.alias = self.alias(&["where", "group", "having", "output", "join"])?;
        }
        source.unidirectional = self.eat("unidirectional");
        self.retention(&mut source.windows);
        if self.at("match_recognize") {
            source.recognize = Some(self.recognize()?);
            if source.alias.is_none() {
                source.alias = self.alias(&["where", "group", "having", "output"])?;
            }
        }
        Ok(source)
    }

    pub(super) fn origin(&mut self) -> Parsed<Origin> {
        if self.at_pattern() { self.pattern().map(Origin::Pattern) } else { self.filtered().map(Origin::Stream) }
    }

    pub(super) fn at_pattern(&self) -> bool {
        self.at("pattern") && (self.is(1, "[") || self.is(1, "@"))
    }

    pub(super) fn filtered(&mut self) -> Parsed<Filtered> {
        let stream = self.stream_name()?;
        let filters = self.after("(", |p| p.list_until(")", Self::expr))?.unwrap_or_default();
        self.refuse(&[("[", "contained-event selection")])?;
        Ok(Filtered { stream, filters })
    }

    pub(super) fn windows(&mut self) -> Parsed<Windows> {
        let mut calls = Vec::new();
        while self.eat("#") || self.eat(".") {
            if self.is(1, ":") {
                if !["win", "std", "ext", "stat"].iter().any(|known| self.at(known)) {
                    return Err(self.expected("a window's name, or before it `win:`, `std:` or `ext:`"));
                }
                self.next += 2;
            }
            let name = self.word("a window's name")?;
            // In `create window W#keepall (a int)`, the brackets hold the fields.
            let takes_none = ["keepall", "lastevent", "firstevent"].contains(&name.text.as_str()) && !self.is(1, ")");
            calls.push(match !takes_none && self.eat("(") {
                true => self.arguments(name)?,
                false => Call { name, distinct: false, arguments: Vec::new(), named: Vec::new() },
            });
        }
        Ok(Windows { calls, union: false })
    }

    fn at_retention(&self) -> bool {
        self.at("retain") && self.is(1, "-")
    }

    pub(super) fn retention(&mut self, windows: &mut Windows) {
        windows.union = self.eat_all(&["retain", "-", "union"]);
        self.eat_all(&["retain", "-", "intersection"]);
    }
}

const OUTER: &[(&str, [bool; 2])] = &[("left", [true, false]), ("right", [false, true]), ("full", [true, true])];
