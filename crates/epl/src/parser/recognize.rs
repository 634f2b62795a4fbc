//! `match_recognize`, as Esper and SQL spell it.

use super::{Parsed, Parser};
use crate::ast::{Expr, MatchMode, Name, PerMatch, Recognize, RowPattern, RowQuantifier};
use crate::{Diagnostic, Skip};

impl Parser<'_> {
    /// From `match_recognize` to the closing bracket.
    pub(super) fn recognize(&mut self) -> Parsed<Recognize> {
        let span = self.peek().span;
        self.expect("match_recognize")?;
        self.expect("(")?;
        let partition_by = if self.phrase(&["partition", "by"])? { self.list(Self::expr)? } else { Vec::new() };
        let order_by = if self.phrase(&["order", "by"])? { Some(self.row_order()?) } else { None };
        let measures = if self.eat("measures") { self.list(Self::measure)? } else { Vec::new() };
        let mut clause = Recognize {
            span,
            partition_by,
            order_by,
            measures,
            per_match: None,
            all_matches: false,
            skip: None,
            mode: None,
            pattern: RowPattern::Sequence(Vec::new()),
            interval: None,
            or_terminated: false,
            define: Vec::new(),
        };
        while !self.eat("pattern") {
            self.match_option(&mut clause)?;
        }
        self.expect("(")?;
        clause.pattern = self.row_pattern()?;
        self.expect(")")?;
        if self.eat("interval") {
            clause.interval = Some(self.postfix()?);
            clause.or_terminated = self.phrase(&["or", "terminated"])?;
        }
        self.refuse(&[("subset", "`subset`"), ("within", "`within` in `match_recognize`")])?;
        if self.eat("define") {
            // DejaVu prints no comma between two definitions.
            while clause.define.is_empty() || self.eat(",") || self.is(1, "as") && !self.at(")") {
                let variable = self.name("a variable of the pattern")?;
                self.expect("as")?;
                clause.define.push((variable, self.expr()?));
            }
        }
        self.expect(")")?;
        Ok(clause)
    }

    /// All these words, if the first comes next.
    fn phrase(&mut self, words: &[&'static str]) -> Parsed<bool> {
        if !self.eat(words[0]) {
            return Ok(false);
        }
        words[1..].iter().try_for_each(|word| self.expect(word))?;
        Ok(true)
    }

    fn row_order(&mut self) -> Parsed<Expr> {
        let key = self.expr()?;
        self.refuse(&[("desc", "matching backwards in time")])?;
        self.eat("asc");
        self.refuse(&[(",", "a second key in the `order by` of `match_recognize`")])?;
        Ok(key)
    }

    fn measure(&mut self) -> Parsed<(Name, Expr)> {
        let value = self.expr()?;
        self.expect("as")?;
        Ok((self.name("the measure's name")?, value))
    }

    fn match_option(&mut self, clause: &mut Recognize) -> Parsed<()> {
        let start = self.peek().span;
        let settled = if self.phrase(&["one", "row", "per", "match"])? {
            clause.per_match.replace(PerMatch::OneRow).is_some()
        } else if self.is(1, "rows") && self.phrase(&["all", "rows", "per", "match"])? {
            self.refuse(&[("show", "`show empty matches`"), ("with", "`with unmatched rows`")])?;
            self.phrase(&["omit", "empty", "matches"])?;
            clause.per_match.replace(PerMatch::AllRows).is_some()
        } else if self.phrase(&["all", "matches"])? {
            std::mem::replace(&mut clause.all_matches, true)
        } else if self.phrase(&["after", "match", "skip"])? {
            clause.skip.replace(self.match_skip()?).is_some()
        } else if self.phrase(&["incremental", "match"])? {
            clause.mode.replace(MatchMode::Incremental).is_some()
        } else if self.phrase(&["maximal", "match"])? {
            clause.mode.replace(MatchMode::Maximal).is_some()
        } else {
            return Err(self.expected("`pattern`"));
        };
        if settled { Err(Diagnostic::error(self.since(start), "the clause has settled this already")) } else { Ok(()) }
    }

    fn match_skip(&mut self) -> Parsed<Skip> {
        if self.phrase(&["past", "last", "row"])? {
            return Ok(Skip::PastLastRow);
        }
        self.expect("to")?;
        if self.phrase(&["next", "row"])? {
            Ok(Skip::ToNextRow)
        } else if self.phrase(&["current", "row"])? {
            Ok(Skip::ToCurrentRow)
        } else if self.at_name() && !self.is(1, "row") {
            Err(Diagnostic::unsupported(self.peek().span, "a skip to a variable"))
        } else {
            Err(self.expected("`next row` or `current row`"))
        }
    }

    fn row_pattern(&mut self) -> Parsed<RowPattern> {
        self.nested(|p| {
            let mut choices = Vec::new();
            while choices.is_empty() || p.eat("|") {
                let mut sequence = vec![p.row_factor()?];
                while !["|", ")", ","].iter().any(|end| p.at(end)) {
                    sequence.push(p.row_factor()?);
                }
                choices.push(RowPattern::Sequence(sequence));
            }
            Ok(RowPattern::Either(choices))
        })
    }

    fn row_factor(&mut self) -> Parsed<RowPattern> {
        self.refuse(&[("^", "an anchor"), ("$", "an anchor"), ("{", "the exclusion `{- -}`")])?;
        let body = if self.eat("(") {
            let group = self.row_pattern()?;
            self.expect(")")?;
            group
        } else if self.is(1, "(") && (self.eat("match_recognize_permute") || self.eat("permute")) {
            self.bump();
            let parts = self.list(Self::row_pattern)?;
            self.expect(")")?;
            RowPattern::Permute(parts)
        } else {
            RowPattern::Variable(self.name("a variable of the pattern")?)
        };
        let Some(quantifier) = self.row_quantifier()? else { return Ok(body) };
        Ok(RowPattern::Repeat { body: Box::new(body), quantifier, greedy: !self.eat("?") })
    }

    fn row_quantifier(&mut self) -> Parsed<Option<RowQuantifier>> {
        let simple = [("?", RowQuantifier::Optional), ("*", RowQuantifier::Any), ("+", RowQuantifier::AtLeastOne)];
        if let Some((_, quantifier)) = simple.into_iter().find(|(symbol, _)| self.eat(symbol)) {
            return Ok(Some(quantifier));
        }
        if self.is(1, "-") || !self.eat("{") {
            return Ok(None);
        }
        let least = if self.at(",") { None } else { Some(self.expr()?) };
        let quantifier = match (self.eat(","), least) {
            (false, Some(count)) => RowQuantifier::Exactly(Box::new(count)),
            (_, least) => {
                RowQuantifier::Between(Box::new([least, if self.at("}") { None } else { Some(self.expr()?) }]))
            }
        };
        self.expect("}")?;
        Ok(Some(quantifier))
    }
}
