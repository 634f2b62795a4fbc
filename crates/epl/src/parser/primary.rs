//! Operands: literals, names, calls and bracketed forms.

use throng_model::time::unit_millis;
use throng_model::{Type, Value};

use super::{Parsed, Parser};
use crate::ast::{Call, Expr, ExprKind, Name, Named, Unit};
use crate::lexer::Kind;
use crate::{Diagnostic, Span};

impl Parser<'_> {
    pub(super) fn postfix(&mut self) -> Parsed<Expr> {
        let start = self.peek().span;
        let mut expr = self.primary()?;
        loop {
            // `first(a.*)` is `first(a)`.
            if self.at(".") && self.is(1, "*") && (self.is(2, ")") || self.is(2, ",") || self.is(2, "as")) {
                self.next += 2;
            }
            if self.at("?")
                && self.peek().span.start == expr.span.end
                && matches!(expr.kind, ExprKind::Name(_) | ExprKind::Member(..) | ExprKind::Index(_))
            {
                return Err(Diagnostic::unsupported(start.to(self.peek().span), "a dynamic property")
                    .with_help("declare the field and drop the `?`; it is null in an event that lacks it"));
            }
            let kind = if self.eat(".") {
                let member = self.word("a field's name")?;
                if self.eat("(") {
                    ExprKind::Method(Box::new(expr), self.arguments(member)?)
                } else {
                    ExprKind::Member(Box::new(expr), member)
                }
            } else if self.eat("[") {
                let operands = [expr].into_iter().chain(self.list(Self::expr)?).collect();
                self.expect("]")?;
                ExprKind::Index(operands)
            } else if matches!(expr.kind, ExprKind::Literal(..) | ExprKind::Name(_) | ExprKind::Member(..))
                && self.unit(0).is_some()
            {
                self.period(expr)?
            } else {
                return Ok(expr);
            };
            expr = self.node(start, kind)?;
        }
    }

    /// A unit of one letter must touch its number, as in `30s`, or it could be an alias.
    fn unit(&self, skip: usize) -> Option<Unit> {
        let (before, token) = (self.tokens[self.next + skip - 1], self.ahead(skip));
        let touches = before.kind == Kind::Number && before.span.end == token.span.start;
        let word = self.spelling(token);
        // `50m` reads as metres to anybody who writes about distances, so `m` is no unit of time in a rule.
        let millis = unit_millis(word).filter(|_| word.len() > 1 || touches && ["s", "h"].contains(&word));
        match word.to_ascii_lowercase().as_str() {
            "month" | "months" => Some(Unit::Months(1)),
            "year" | "years" => Some(Unit::Months(12)),
            _ => millis.map(Unit::Millis),
        }
    }

    fn period(&mut self, first: Expr) -> Parsed<ExprKind> {
        let mut parts = Vec::new();
        let mut amount = Some(first);
        while let Some((number, unit)) = amount.take().zip(self.unit(0)) {
            self.bump();
            parts.push((number, unit));
            if self.peek().kind == Kind::Number && self.unit(1).is_some() {
                amount = Some(self.primary()?);
            }
        }
        Ok(ExprKind::Period(parts))
    }

    fn primary(&mut self) -> Parsed<Expr> {
        let start = self.peek().span;
        let exists = self.eat_all(&["exists", "("]);
        if exists && self.at_name() && ["?", ".", "[", ")"].iter().any(|symbol| self.is(1, symbol)) {
            return Err(Diagnostic::unsupported(start, "`exists` of a property")
                .with_help("a declared field is null in an event that lacks it, so write `is not null`"));
        }
        if exists || self.eat("(") {
            let inner = match exists {
                true => self.subquery(ExprKind::Exists)?,
                false if self.at("select") => self.subquery(ExprKind::Subquery)?,
                false => self.expr()?,
            };
            self.expect(")")?;
            return Ok(Expr { span: self.since(start), ..inner });
        }
        self.refuse(&[("?", "a substitution parameter")])?;
        let kind = match self.peek().kind {
            Kind::Number => self.number()?,
            Kind::String => {
                let token = self.bump();
                ExprKind::Literal(unescape(self.spelling(token)).as_str().into(), Type::String)
            }
            _ if let Some(operator) = self.operator()? => operator,
            _ if self.eat("true") => ExprKind::Literal(Value::Bool(true), Type::Bool),
            _ if self.eat("false") => ExprKind::Literal(Value::Bool(false), Type::Bool),
            _ if self.eat("null") => ExprKind::Literal(Value::Null, Type::Null),
            _ if self.eat("case") => self.case()?,
            _ if self.eat("new") => self.record()?,
            _ if self.eat("{") => ExprKind::Array(self.list_until("}", Self::expr)?),
            _ if self.at_name() => self.name_or_call()?,
            _ => return Err(self.expected("an expression")),
        };
        self.node(start, kind)
    }

    fn number(&mut self) -> Parsed<ExprKind> {
        let token = self.bump();
        let digits = self.spelling(token);
        let touched = self.peek().kind == Kind::Word && self.peek().span.start == token.span.end;
        let long = touched && self.eat("l");
        let double = touched && !long && (self.eat("d") || self.eat("f"));
        if touched && !long && !double && self.unit(0).is_none() {
            return Err(Diagnostic::error(self.peek().span, format!("unknown unit `{}`", self.spelling(self.peek())))
                .with_help("distances are plain numbers of metres; times take msec, sec, min, hour or day"));
        }
        let hexadecimal = digits.strip_prefix("0x").or(digits.strip_prefix("0X"));
        let literal = if hexadecimal.is_none() && (double || digits.contains(['.', 'e', 'E'])) {
            digits.parse().ok().filter(|x: &f64| x.is_finite()).map(|x| (Value::Float(x), Type::Double))
        } else {
            let ty = |n: i64| if long || i32::try_from(n).is_err() { Type::Long } else { Type::Int };
            let whole = hexadecimal.map_or_else(|| digits.parse(), |digits| i64::from_str_radix(digits, 16));
            whole.ok().map(|n| (Value::Int(n), ty(n)))
        };
        let (value, ty) = literal.ok_or_else(|| Diagnostic::error(token.span, "this number is too large"))?;
        Ok(ExprKind::Literal(value, ty))
    }

    fn case(&mut self) -> Parsed<ExprKind> {
        let subject = if self.at("when") { None } else { Some(Box::new(self.expr()?)) };
        self.expect("when")?;
        let mut branches = Vec::new();
        while branches.is_empty() || self.eat("when") {
            let test = self.expr()?;
            self.expect("then")?;
            branches.push([test, self.expr()?]);
        }
        let otherwise = if self.eat("else") { Some(Box::new(self.expr()?)) } else { None };
        self.expect("end")?;
        Ok(ExprKind::Case { subject, branches, otherwise })
    }

    fn record(&mut self) -> Parsed<ExprKind> {
        self.expect("{")?;
        let fields = self.list_until("}", |p| {
            let name = p.name("a field's name")?;
            let value = if p.eat("=") { p.expr()? } else { p.node(name.span, ExprKind::Name(name.clone()))? };
            Ok((name, value))
        })?;
        Ok(ExprKind::Record(fields))
    }

    /// A name, or one of these classes of `java.lang` without its package. Java's other classes are refused.
    pub(super) fn name_or_class(&mut self, what: &str, classes: &[&str]) -> Parsed<Name> {
        // A field may be named `java` too, so only a capital after a package marks a class.
        let word = |skip| self.spelling(self.ahead(skip));
        let mut last = 0;
        while self.is(last + 1, ".") && word(last).starts_with(char::is_lowercase) {
            last += 2;
        }
        if word(0) != "java" || last < 4 || !word(last).starts_with(char::is_uppercase) {
            return self.name(what);
        }
        let span = self.peek().span.to(self.ahead(last).span);
        if last > 4 || word(2) != "lang" || !classes.contains(&word(last)) {
            return Err(self.java_class(span));
        }
        let text = word(last).to_owned();
        self.next += last + 1;
        Ok(Name { text, span })
    }

    pub(super) fn java_class(&self, span: Span) -> Diagnostic {
        Diagnostic::unsupported(span, &format!("the Java class `{}`", &self.text[span.start..span.end]))
    }

    fn name_or_call(&mut self) -> Parsed<ExprKind> {
        let mut name = self.name_or_class("a name", CLASSES)?;
        if CLASSES.contains(&name.text.as_str()) && self.eat(".") {
            let function = self.word("a function's name")?;
            name = Name { text: format!("{}.{}", name.text, function.text), span: name.span.to(function.span) };
        }
        if !self.eat("(") {
            return Ok(ExprKind::Name(name));
        }
        if name.text.eq_ignore_ascii_case("cast") {
            let value = self.expr()?;
            if !self.eat("as") {
                self.expect(",")?;
            }
            let ty = self.type_name()?;
            if self.at(",") && self.is(1, "dateformat") && self.is(2, ":") {
                if ty.array || !ty.name.text.eq_ignore_ascii_case("long") {
                    return Err(Diagnostic::error(ty.name.span, "a time is a `long`, of milliseconds"));
                }
                self.next += 3;
                let (name, arguments) = (Name { text: "parse_time".into(), ..name }, vec![value, self.expr()?]);
                self.expect(")")?;
                return Ok(ExprKind::Call(Call { name, distinct: false, arguments, named: Vec::new() }));
            }
            self.expect(")")?;
            return Ok(ExprKind::Cast(Box::new(value), ty));
        }
        self.arguments(name).map(ExprKind::Call)
    }

    /// From after the opening bracket.
    pub(super) fn arguments(&mut self, name: Name) -> Parsed<Call> {
        let mut call = Call { name, distinct: self.eat("distinct"), arguments: Vec::new(), named: Vec::new() };
        self.list_until(")", |p| p.argument(&mut call))?;
        Ok(call)
    }

    /// The parameters of a lambda or a declared expression and the arrow after them, if they come next.
    pub(super) fn parameters(&mut self) -> Parsed<Option<Vec<Name>>> {
        let arrow = |p: &Self, skip| p.is(skip, "=>") || p.is(skip, "->");
        let mut close = if self.is(1, ")") { 1 } else { 2 };
        while self.is(close, ",") {
            close += 2;
        }
        if !(arrow(self, 1) || self.at("(") && self.is(close, ")") && arrow(self, close + 1)) {
            return Ok(None);
        }
        let parameter = |p: &mut Self| p.name("a parameter");
        let parameters = if self.eat("(") { self.list_until(")", parameter)? } else { vec![parameter(self)?] };
        self.bump();
        Ok(Some(parameters))
    }

    fn argument(&mut self, call: &mut Call) -> Parsed<()> {
        let start = self.peek().span;
        if self.eat("*") {
            call.arguments.push(self.node(start, ExprKind::Star)?);
        } else if self.is(1, ":") {
            let name = self.word("a parameter's name")?;
            self.bump();
            let values = if self.at_bracketed_argument() && self.eat("(") {
                self.list_until(")", Self::sort_key)?
            } else {
                vec![self.sort_key()?]
            };
            call.named.push(Named { name, values });
        } else if let Some(parameters) = self.parameters()? {
            let body = Box::new(self.expr()?);
            call.arguments.push(self.node(start, ExprKind::Lambda(parameters, body))?);
        } else {
            let (value, descending) = self.sort_key()?;
            call.arguments.push(if descending {
                self.node(start, ExprKind::Descending(Box::new(value)))?
            } else {
                value
            });
        }
        Ok(())
    }

    /// Tells `(a, b)` from `(a + b) * 2`: only the first ends where the argument does.
    fn at_bracketed_argument(&self) -> bool {
        let mut open = 0;
        let length = (0..self.tokens.len() - self.next).take_while(|&skip| {
            open += i32::from(self.is(skip, "(")) - i32::from(self.is(skip, ")"));
            open > 0 && !self.is(skip, ";")
        });
        let close = length.count();
        self.at("(") && (self.is(close + 1, ",") || self.is(close + 1, ")"))
    }
}

/// An unknown escape keeps its backslash, so that regular expressions read as usual.
fn unescape(quoted: &str) -> String {
    let mut text = String::new();
    let mut chars = quoted[1..quoted.len() - 1].chars();
    while let Some(c) = chars.next() {
        match (c == '\\').then(|| chars.next()).flatten() {
            None => text.push(c),
            Some('n') => text.push('\n'),
            Some('r') => text.push('\r'),
            Some('t') => text.push('\t'),
            Some(plain @ ('\\' | '\'' | '"')) => text.push(plain),
            Some(other) => {
                let code = chars.as_str().get(..4).and_then(|hex| u32::from_str_radix(hex, 16).ok());
                match code.and_then(char::from_u32).filter(|_| other == 'u') {
                    Some(coded) => {
                        text.push(coded);
                        chars.nth(3);
                    }
                    None => text.extend(['\\', other]),
                }
            }
        }
    }
    text
}

/// Java's classes of which some functions or constants are built in.
const CLASSES: &[&str] = &["Boolean", "Double", "Integer", "Long", "Math", "String"];
