//! Event patterns: the operators from the loosest to the tightest, and schedules.

use super::{Parsed, Parser};
use crate::ast::{Cron, CronField, CronPart, Name, Pattern, PatternKind, Times};
use crate::{Diagnostic, Span};

impl Parser<'_> {
    /// From `pattern` to the closing bracket. Its streams are taken with `stream_name`.
    pub(super) fn pattern(&mut self) -> Parsed<Pattern> {
        self.expect("pattern")?;
        self.refuse_pattern_annotation()?;
        self.expect("[")?;
        self.pattern_until("]")
    }

    fn pattern_until(&mut self, close: &'static str) -> Parsed<Pattern> {
        let pattern = self.nested(|p| {
            p.pattern_chain("->", PatternKind::FollowedBy, |p| {
                p.pattern_chain("or", PatternKind::Or, |p| p.pattern_chain("and", PatternKind::And, Self::until))
            })
        })?;
        if self.at("-") && self.is(1, "[") {
            return Err(Diagnostic::unsupported(self.peek().span, "followed-by with a limit, `-[n]>`,"));
        }
        self.refuse(&[("#", "a window inside a pattern")])?;
        self.expect(close)?;
        Ok(pattern)
    }

    fn pattern_node(&self, start: Span, kind: PatternKind, operands: Vec<Pattern>) -> Parsed<Pattern> {
        let (span, size) = (self.since(start), 1 + operands.iter().map(|operand| operand.size).sum::<usize>());
        if size > MAX_PARTS {
            return Err(Diagnostic::error(span, format!("this pattern has more than the limit of {MAX_PARTS} parts")));
        }
        Ok(Pattern { kind, operands, span, size })
    }

    fn pattern_chain(
        &mut self,
        word: &'static str,
        kind: PatternKind,
        operand: fn(&mut Self) -> Parsed<Pattern>,
    ) -> Parsed<Pattern> {
        let start = self.peek().span;
        let mut operands = vec![operand(self)?];
        while operands.len() < MAX_PARTS && self.eat(word) {
            operands.push(operand(self)?);
        }
        if operands.len() == 1 { Ok(operands.remove(0)) } else { self.pattern_node(start, kind, operands) }
    }

    fn until(&mut self) -> Parsed<Pattern> {
        let start = self.peek().span;
        let times = self.times()?;
        let mut operands = vec![self.prefixed_pattern()?];
        if self.eat("until") {
            operands.push(self.prefixed_pattern()?);
        } else if times.is_none() {
            return Ok(operands.remove(0));
        }
        self.pattern_node(start, PatternKind::Repeat(times), operands)
    }

    fn times(&mut self) -> Parsed<Option<Times>> {
        if !self.eat("[") {
            return Ok(None);
        }
        let least = if self.at(":") { None } else { Some(self.expr()?) };
        let times = match (least, self.eat(":")) {
            (Some(times), false) => Times::Exactly(times),
            (least @ Some(_), true) if self.at("]") => Times::Between(Box::new([least, None])),
            (least, _) => Times::Between(Box::new([least, Some(self.expr()?)])),
        };
        self.expect("]")?;
        Ok(Some(times))
    }

    fn prefixed_pattern(&mut self) -> Parsed<Pattern> {
        let start = self.peek().span;
        let kind = if self.eat("not") {
            PatternKind::Not
        } else if !self.eat("every") {
            return self.guarded_pattern();
        } else if self.eat("-") {
            self.expect("distinct")?;
            self.expect("(")?;
            PatternKind::EveryDistinct(self.list_until(")", Self::expr)?)
        } else {
            PatternKind::Every
        };
        let inner = self.peek().span;
        let times = self.times()?;
        let mut operand = self.nested(Self::prefixed_pattern)?;
        if times.is_some() {
            operand = self.pattern_node(inner, PatternKind::Repeat(times), vec![operand])?;
        }
        self.pattern_node(start, kind, vec![operand])
    }

    fn guarded_pattern(&mut self) -> Parsed<Pattern> {
        let start = self.peek().span;
        let operand = if self.eat("(") {
            self.pattern_until(")")?
        } else {
            let kind = if self.is(1, ":") { self.observer()? } else { self.pattern_atom()? };
            self.pattern_node(start, kind, Vec::new())?
        };
        let kind = if self.eat("where") {
            self.timer_guard()?
        } else if self.eat("while") {
            self.expect("(")?;
            PatternKind::While(self.expr()?)
        } else {
            return Ok(operand);
        };
        self.expect(")")?;
        self.pattern_node(start, kind, vec![operand])
    }

    fn pattern_atom(&mut self) -> Parsed<PatternKind> {
        let tag = if self.is(1, "=") { Some(self.name("a tag")?) } else { None };
        if let Some(tag) = &tag {
            self.bump();
            if self.is(1, ":") {
                return Err(Diagnostic::unsupported(tag.span, "a tag on a timer"));
            }
        }
        let stream = self.stream_name()?;
        let filters = if self.eat("(") { self.list_until(")", Self::expr)? } else { Vec::new() };
        self.refuse(&[("[", "selecting contained events")])?;
        self.refuse_pattern_annotation()?;
        Ok(PatternKind::Atom { tag, stream, filters })
    }

    fn refuse_pattern_annotation(&self) -> Parsed<()> {
        if !self.at("@") {
            return Ok(());
        }
        let name = self.ahead(1);
        Err(Diagnostic::unsupported(self.peek().span.to(name.span), &format!("`@{}`", self.spelling(name))))
    }

    fn observer(&mut self) -> Parsed<PatternKind> {
        let name = self.timer_name()?;
        match name.text.as_str() {
            "timer:at" => self.cron().map(PatternKind::At),
            "timer:interval" => {
                self.expect("(")?;
                let length = self.expr()?;
                self.expect(")")?;
                Ok(PatternKind::Interval(length))
            }
            "timer:schedule" => Err(Diagnostic::unsupported(name.span, "`timer:schedule`")),
            guard @ ("timer:within" | "timer:withinmax") => {
                Err(Diagnostic::error(name.span, format!("`{guard}` is a guard, not something to wait for"))
                    .with_help(format!("write it after what it limits, as in `B where {guard}(…)`")))
            }
            other => Err(Diagnostic::error(name.span, format!("unknown timer `{other}`"))
                .with_choices(other, ["timer:interval", "timer:at"])),
        }
    }

    /// Up to the closing bracket.
    fn timer_guard(&mut self) -> Parsed<PatternKind> {
        if !self.is(1, ":") {
            let help = "a condition goes in the brackets after a stream's name, or in a `where` after the pattern";
            return Err(self.expected("`timer:within` or `timer:withinmax`").with_help(help));
        }
        let (name, guards) = (self.timer_name()?, ["timer:within", "timer:withinmax"]);
        if !guards.contains(&name.text.as_str()) {
            let unknown = Diagnostic::error(name.span, format!("unknown guard `{}`", name.text));
            return Err(unknown.with_choices(&name.text, guards));
        }
        self.expect("(")?;
        let length = self.expr()?;
        if name.text == "timer:within" {
            return Ok(PatternKind::Within(length));
        }
        self.expect(",")?;
        Ok(PatternKind::WithinMax(Box::new([length, self.expr()?])))
    }

    /// Two words with a colon between, in lower case.
    fn timer_name(&mut self) -> Parsed<Name> {
        let space = self.word("`timer`")?;
        self.expect(":")?;
        let name = self.word("a timer's name")?;
        Ok(Name { text: format!("{}:{}", space.text, name.text).to_lowercase(), span: space.span.to(name.span) })
    }

    /// With its brackets.
    pub(super) fn cron(&mut self) -> Parsed<Cron> {
        let start = self.peek().span;
        self.expect("(")?;
        let fields = self.list_until(")", |p| {
            let start = p.peek().span;
            let parts = if p.eat("[") { p.list_until("]", Self::cron_part)? } else { vec![p.cron_part()?] };
            Ok(CronField { parts, span: p.since(start) })
        })?;
        Ok(Cron { fields, span: self.since(start) })
    }

    fn cron_part(&mut self) -> Parsed<CronPart> {
        if self.eat("*") {
            return Ok(if self.eat("/") { CronPart::Multiples(self.expr()?) } else { CronPart::Any });
        } else if self.eat("last") {
            return Ok(CronPart::Last(None));
        } else if self.eat("lastweekday") {
            return Ok(CronPart::Weekday(None));
        }
        let value = self.expr()?;
        Ok(if self.eat(":") {
            CronPart::Range(Box::new([value, self.expr()?]))
        } else if self.eat("last") {
            CronPart::Last(Some(value))
        } else if self.eat("weekday") {
            CronPart::Weekday(Some(value))
        } else {
            CronPart::One(value)
        })
    }
}

/// Filters, timers and operators. A match may pass through all of them in one recursion.
const MAX_PARTS: usize = 256;
