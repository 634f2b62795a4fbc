//! Operators, from the loosest to the tightest.

use super::{Parsed, Parser};
use crate::ast::{Descending, Expr, ExprKind, Select};
use crate::{Arithmetic, Bitwise, Comparison, Diagnostic, Span};

impl Parser<'_> {
    pub(super) fn expr(&mut self) -> Parsed<Expr> {
        self.nested(|p| p.chain("or", ExprKind::Or, |p| p.chain("and", ExprKind::And, Self::bitwise)))
    }

    /// An expression that stops short of comparisons and logic, for where `and` means something else.
    pub(super) fn value(&mut self) -> Parsed<Expr> {
        self.nested(|p| p.binary(0))
    }

    /// As in Esper, these bind more loosely than comparisons.
    fn bitwise(&mut self) -> Parsed<Expr> {
        let mut left = self.negation()?;
        while let Some(&(_, bitwise)) = BITWISE.iter().find(|(symbol, _)| self.eat(symbol)) {
            let (start, operands) = (left.span, Box::new([left, self.negation()?]));
            left = self.node(start, ExprKind::Bitwise(bitwise, operands))?;
        }
        Ok(left)
    }

    pub(super) fn sort_key(&mut self) -> Parsed<(Expr, Descending)> {
        let key = self.expr()?;
        Ok((key, !self.eat("asc") && self.eat("desc")))
    }

    pub(super) fn node(&self, start: Span, kind: ExprKind) -> Parsed<Expr> {
        let height = 1 + kind.children().iter().map(|child| child.height).max().unwrap_or(0);
        let span = self.since(start);
        if height > MAX_HEIGHT { Err(too_deep(span, MAX_HEIGHT)) } else { Ok(Expr { kind, span, height }) }
    }

    /// Every recursion of the parser passes through here.
    pub(super) fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth == MAX_NESTING {
            return Err(too_deep(self.peek().span, MAX_NESTING));
        }
        self.depth += 1;
        let expr = parse(self);
        self.depth -= 1;
        expr
    }

    /// A run of `and` or `or` is one node, so that its length adds no depth.
    fn chain(
        &mut self,
        word: &'static str,
        kind: fn(Vec<Expr>) -> ExprKind,
        operand: fn(&mut Self) -> Parsed<Expr>,
    ) -> Parsed<Expr> {
        let first = operand(self)?;
        if !self.eat(word) {
            return Ok(first);
        }
        let start = first.span;
        let mut operands = vec![first, operand(self)?];
        while self.eat(word) {
            operands.push(operand(self)?);
        }
        self.node(start, kind(operands))
    }

    fn negation(&mut self) -> Parsed<Expr> {
        let start = self.peek().span;
        if self.eat("not") {
            let operand = self.nested(Self::negation)?;
            return self.node(start, ExprKind::Not(Box::new(operand)));
        }
        let mut left = self.binary(0)?;
        while self.at_predicate() {
            left = self.predicate(left)?;
        }
        Ok(left)
    }

    fn at_predicate(&self) -> bool {
        let skip = usize::from(self.at("not"));
        ["in", "between", "like", "regexp"].iter().any(|word| self.is(skip, word))
            || self.at("is")
            || COMPARISONS.iter().any(|(symbol, _)| self.at(symbol))
    }

    fn predicate(&mut self, left: Expr) -> Parsed<Expr> {
        let start = left.span;
        if let Some(&(_, comparison)) = COMPARISONS.iter().find(|(symbol, _)| self.at(symbol)) {
            self.bump();
            let all = self.eat_all(&["all", "("]);
            if all || self.eat_all(&["any", "("]) || self.eat_all(&["some", "("]) {
                let operands = [left].into_iter().chain(self.members()?).collect();
                self.expect(")")?;
                return self.node(start, ExprKind::Quantified { comparison, all, operands });
            }
            let operands = Box::new([left, self.binary(0)?]);
            return self.node(start, ExprKind::Compare(comparison, operands));
        }
        let is = self.eat("is");
        let negated = self.eat("not");
        let kind = if is { ExprKind::Is(Box::new([left, self.binary(0)?])) } else { self.membership(left)? };
        if let ExprKind::Between { operands, open, .. } = kind {
            return self.node(start, ExprKind::Between { operands, open, negated });
        }
        let test = self.node(start, kind)?;
        if negated { self.node(start, ExprKind::Not(Box::new(test))) } else { Ok(test) }
    }

    fn membership(&mut self, value: Expr) -> Parsed<ExprKind> {
        if self.eat("between") {
            let low = self.binary(0)?;
            self.expect("and")?;
            Ok(ExprKind::Between {
                operands: Box::new([value, low, self.binary(0)?]),
                open: [false; 2],
                negated: false,
            })
        } else if self.eat("like") {
            let operands = Box::new([value, self.binary(0)?]);
            let escape = if self.eat("escape") { Some(Box::new(self.binary(0)?)) } else { None };
            Ok(ExprKind::Like { operands, escape })
        } else if self.eat("regexp") {
            Ok(ExprKind::Regexp(Box::new([value, self.binary(0)?])))
        } else {
            self.expect("in")?;
            self.list_or_range(value)
        }
    }

    /// A list, or a subquery that shares its brackets.
    fn members(&mut self) -> Parsed<Vec<Expr>> {
        if self.at("select") { Ok(vec![self.subquery(ExprKind::Subquery)?]) } else { self.list(Self::expr) }
    }

    /// Without its brackets.
    pub(super) fn subquery(&mut self, kind: fn(Box<Select>) -> ExprKind) -> Parsed<Expr> {
        let start = self.peek().span;
        let select = Box::new(self.nested(|p| p.nested(Self::select))?);
        self.node(start, kind(select))
    }

    fn list_or_range(&mut self, value: Expr) -> Parsed<ExprKind> {
        let low_open = !self.eat("[");
        if low_open {
            self.expect("(")?;
        }
        let mut members = self.members()?;
        let high = if members.len() == 1 && self.eat(":") { Some(self.expr()?) } else { None };
        let high_open = !self.eat("]");
        if high_open {
            self.expect(")")?;
        }
        Ok(match high {
            Some(high) => ExprKind::Between {
                operands: Box::new([value, members.remove(0), high]),
                open: [low_open, high_open],
                negated: false,
            },
            None => ExprKind::In([value].into_iter().chain(members).collect()),
        })
    }

    /// The operators that bind at least as tightly as `least`.
    fn binary(&mut self, least: u8) -> Parsed<Expr> {
        let mut left = self.signed()?;
        while let Some(&(_, binding, arithmetic)) =
            BINARY.iter().find(|(symbol, binding, _)| *binding >= least && self.at(symbol))
        {
            self.bump();
            let start = left.span;
            let operands = Box::new([left, self.binary(binding + 1)?]);
            left = match arithmetic {
                Some(arithmetic) => self.node(start, ExprKind::Arithmetic(arithmetic, operands))?,
                None => self.node(start, ExprKind::Concat(operands))?,
            };
        }
        Ok(left)
    }

    fn signed(&mut self) -> Parsed<Expr> {
        let start = self.peek().span;
        if !self.eat("-") {
            return self.postfix();
        }
        let operand = self.nested(Self::signed)?;
        self.node(start, ExprKind::Negate(Box::new(operand)))
    }
}

fn too_deep(span: Span, limit: usize) -> Diagnostic {
    Diagnostic::error(span, format!("this expression nests deeper than the limit of {limit}"))
}

/// Far beyond what anybody can read, and well within a thread's stack.
const MAX_HEIGHT: usize = 64;

/// Of brackets and calls. Each costs the parser up to 40 KB of stack in a debug build, and a thread has 2 MB.
const MAX_NESTING: usize = 40;

const COMPARISONS: &[(&str, Comparison)] = &[
    ("=", Comparison::Equal),
    ("!=", Comparison::NotEqual),
    ("<>", Comparison::NotEqual),
    ("<", Comparison::Less),
    ("<=", Comparison::LessOrEqual),
    (">", Comparison::Greater),
    (">=", Comparison::GreaterOrEqual),
];

const BINARY: &[(&str, u8, Option<Arithmetic>)] = &[
    ("||", 0, None),
    ("+", 1, Some(Arithmetic::Add)),
    ("-", 1, Some(Arithmetic::Subtract)),
    ("*", 2, Some(Arithmetic::Multiply)),
    ("/", 2, Some(Arithmetic::Divide)),
    ("%", 2, Some(Arithmetic::Remainder)),
];

const BITWISE: &[(&str, Bitwise)] = &[("&", Bitwise::And), ("|", Bitwise::Or), ("^", Bitwise::Xor)];
