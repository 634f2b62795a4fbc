//! Event patterns.

use std::collections::BTreeMap;
use std::sync::Arc;

use throng_model::time::MAX_PERIOD;
use throng_model::{Schema, Type, Value};

use super::Outcome;
use super::scope::{Scope, Typed};
use super::types::new_schema;
use crate::ast::{self, ExprKind, Name, PatternKind, Times};
use crate::{Atom, Diagnostic, EventPattern, Expr, Op, PatternOp, PatternTerm, Span};

impl Scope<'_, '_> {
    /// Leaves `bound` as it found it.
    pub fn pattern(&mut self, pattern: &ast::Pattern) -> Outcome<EventPattern> {
        let sources = std::mem::take(&mut self.sources);
        let place = self.no_aggregates_in.replace("a pattern");
        let mut walk = Walk { scope: self, atoms: Vec::new(), tags: Vec::new(), repeat: None };
        let checked = walk.term(pattern).and_then(|root| {
            refuse_immediate(&root, pattern.span, "a pattern")?;
            Ok(EventPattern { schema: walk.schema(pattern.span)?, atoms: walk.atoms, root })
        });
        (self.sources, self.no_aggregates_in) = (sources, place);
        checked
    }
}

/// Goes through a pattern in the order of its text.
struct Walk<'w, 's, 'f> {
    scope: &'w mut Scope<'s, 'f>,
    atoms: Vec<Atom>,
    tags: Vec<Tag>,
    /// The innermost repeat around the part at hand.
    repeat: Option<Span>,
}

struct Tag {
    name: Name,
    /// An event, or after its repeat an array of them.
    ty: Type,
    repeat: Option<Span>,
    /// Whether it can have a value when the part at hand starts.
    ready: bool,
}

impl Walk<'_, '_, '_> {
    fn term(&mut self, pattern: &ast::Pattern) -> Outcome<PatternTerm> {
        let mut operands = Vec::new();
        let op = match &pattern.kind {
            PatternKind::Atom { tag, stream, filters } => self.atom(tag.as_ref(), stream, filters)?,
            PatternKind::Interval(length) => PatternOp::Interval(self.length(length)?),
            PatternKind::At(cron) => PatternOp::At(self.scope.cron(cron)?),
            PatternKind::Repeat(times) => return self.repeat(pattern, times.as_ref()),
            PatternKind::Every => {
                operands.push(self.patient(&pattern.operands[0], "the operand of `every`")?);
                PatternOp::Every
            }
            PatternKind::EveryDistinct(arguments) => {
                operands.push(self.patient(&pattern.operands[0], "the operand of `every-distinct`")?);
                self.distinct(arguments, pattern.span)?
            }
            PatternKind::Not => {
                let first = self.tags.len();
                operands.push(self.patient(&pattern.operands[0], "the operand of `not`")?);
                self.set_ready(first, false);
                PatternOp::Not
            }
            PatternKind::And | PatternKind::Or => {
                let first = self.tags.len();
                for operand in &pattern.operands {
                    self.set_ready(first, false);
                    operands.push(self.term(operand)?);
                }
                self.set_ready(first, true);
                if matches!(pattern.kind, PatternKind::And) { PatternOp::And } else { PatternOp::Or }
            }
            PatternKind::FollowedBy => {
                for operand in &pattern.operands {
                    // `(A -> B) -> C` is `A -> B -> C`, whose head is plain to see.
                    match self.term(operand)? {
                        first if operands.is_empty() && first.op == PatternOp::FollowedBy => operands = first.operands,
                        other => operands.push(other),
                    }
                }
                PatternOp::FollowedBy
            }
            PatternKind::Within(length) => {
                let length = self.length(length)?;
                operands.push(self.term(&pattern.operands[0])?);
                PatternOp::Within { length, most: None }
            }
            PatternKind::WithinMax(arguments) => {
                let (length, most) = (self.length(&arguments[0])?, Some(self.count(&arguments[1], 0)?));
                operands.push(self.term(&pattern.operands[0])?);
                PatternOp::Within { length, most }
            }
            PatternKind::While(condition) => {
                operands.push(self.term(&pattern.operands[0])?);
                PatternOp::While(self.over_tags(condition, |scope| scope.expr_of(condition, &Type::Bool))?)
            }
        };
        Ok(PatternTerm { op, operands })
    }

    /// A part that must wait for something before it matches.
    fn patient(&mut self, pattern: &ast::Pattern, what: &str) -> Outcome<PatternTerm> {
        let term = self.term(pattern)?;
        refuse_immediate(&term, pattern.span, what)?;
        Ok(term)
    }

    fn atom(&mut self, tag: Option<&Name>, name: &Name, filters: &[ast::Expr]) -> Outcome<PatternOp> {
        let stream = self.scope.stream(name)?;
        let schema = self.scope.checker.program.streams[stream].schema.clone();
        // In its own filter, a tag is the arriving event.
        let mut names = self.tag_names();
        names.retain(|(other, _)| tag.is_none_or(|tag| tag.text != *other));
        self.scope.sources = vec![(tag.unwrap_or(name).text.clone(), schema.clone())];
        let span = filters.iter().map(|filter| filter.span).reduce(Span::to).unwrap_or(name.span);
        let filter = self.with_names(names, span, |scope| scope.conditions(filters))?;
        self.scope.sources.clear();
        let tag = tag.map(|tag| self.declare(tag, Type::Event(schema))).transpose()?;
        self.atoms.push(Atom { stream, filter, tag });
        Ok(PatternOp::Atom(self.atoms.len() - 1))
    }

    fn declare(&mut self, name: &Name, ty: Type) -> Outcome<usize> {
        let Some(field) = self.tags.iter().position(|tag| tag.name.text == name.text) else {
            self.tags.push(Tag { name: name.clone(), ty, repeat: self.repeat, ready: true });
            return self.schema(name.span).map(|_| self.tags.len() - 1);
        };
        let tag = &mut self.tags[field];
        if (&tag.ty, tag.repeat) != (&ty, self.repeat) {
            return Err(Diagnostic::error(name.span, format!("the tag `{}` is already in use", name.text)).with_help(
                "filters can share a tag only if they have one stream, and no repeat has just one of them",
            ));
        }
        tag.ready = true;
        Ok(field)
    }

    fn repeat(&mut self, pattern: &ast::Pattern, times: Option<&Times>) -> Outcome<PatternTerm> {
        let (least, most) = match times {
            None => (None, None),
            Some(Times::Exactly(times)) => self.count(times, 1).map(|times| (Some(times.clone()), Some(times)))?,
            Some(Times::Between(ends)) => (
                ends[0].as_ref().map(|least| self.count(least, 0)).transpose()?,
                ends[1].as_ref().map(|most| self.count(most, 1)).transpose()?,
            ),
        };
        if matches!((&least, &most), (Some(Expr::Const(least)), Some(Expr::Const(most))) if least > most) {
            return Err(Diagnostic::error(pattern.span, "the range of this repeat must go from low to high"));
        }
        if pattern.operands.len() == 1 && least != most {
            return Err(Diagnostic::error(pattern.span, "a repeat with a range needs an `until`")
                .with_help("to repeat under `every`, write `every ([2:5] A until B)`"));
        }
        let (first, outer) = (self.tags.len(), self.repeat.replace(pattern.span));
        let mut operands = vec![self.patient(&pattern.operands[0], "what is repeated")?];
        self.repeat = outer;
        let mut gathers = Vec::new();
        for (field, tag) in self.tags.iter_mut().enumerate().skip(first) {
            let gathered = matches!(tag.ty, Type::Array(_));
            if !gathered {
                tag.ty = Type::Array(Box::new(tag.ty.clone()));
            }
            gathers.push((field, gathered));
        }
        if let Some(until) = pattern.operands.get(1) {
            self.set_ready(first, false);
            operands.push(self.patient(until, "what follows `until`")?);
            self.set_ready(first, true);
        }
        Ok(PatternTerm { op: PatternOp::Repeat { least, most, gathers }, operands })
    }

    /// A constant at the end is the expiry.
    fn distinct(&mut self, arguments: &[ast::Expr], span: Span) -> Outcome<PatternOp> {
        let (mut keys, mut expiry) = (Vec::new(), None);
        for (place, argument) in arguments.iter().enumerate() {
            let key = self.over_tags(argument, |scope| Ok(scope.expr(argument)?.expr))?;
            match (place == arguments.len() - 1, &key, &argument.kind) {
                (true, Expr::Const(_), _) => expiry = Some(self.scope.millis(argument)?),
                (true, _, ExprKind::Period(_)) => {
                    return Err(Diagnostic::unsupported(argument.span, "an expiry that is not a constant"));
                }
                _ => keys.push(key),
            }
        }
        if keys.iter().all(|key| matches!(key, Expr::Const(_))) {
            return Err(Diagnostic::error(span, "`every-distinct` needs a key that is not a constant"));
        }
        Ok(PatternOp::EveryDistinct { keys, expiry })
    }

    fn length(&mut self, length: &ast::Expr) -> Outcome<Expr> {
        let checked = self.over_tags(length, |scope| scope.expr_of(length, &Type::Double))?;
        let fits = |seconds: f64| (0.0..=MAX_PERIOD as f64).contains(&(seconds * 1_000.0));
        if matches!(&checked, Expr::Const(seconds) if !seconds.as_f64().is_some_and(fits)) {
            return Err(Diagnostic::error(length.span, "this length of time must lie between 0 and 1,000 years"));
        }
        Ok(checked)
    }

    fn count(&mut self, count: &ast::Expr, least: i64) -> Outcome<Expr> {
        match self.over_tags(count, |scope| scope.expr_of(count, &Type::Long))? {
            Expr::Const(value) if value < Value::Int(least) => {
                Err(Diagnostic::error(count.span, format!("this number must be at least {least}")))
            }
            checked => Ok(checked),
        }
    }

    /// Outside filters, a field that only one tag has needs no tag before it.
    fn over_tags(&mut self, expr: &ast::Expr, check: impl FnOnce(&mut Scope) -> Outcome<Expr>) -> Outcome<Expr> {
        let tags = self.tag_names();
        let mut fields = BTreeMap::new();
        for (_, tag) in &tags {
            let Type::Event(schema) = &tag.ty else { continue };
            for (place, field) in schema.fields.iter().enumerate() {
                let value = Typed { expr: Expr::call(Op::Member(place), vec![tag.expr.clone()]), ty: field.ty.clone() };
                fields.entry(field.name.clone()).and_modify(|only| *only = None).or_insert(Some(value));
            }
        }
        let names = fields.into_iter().filter_map(|(name, only)| Some((name, only?))).chain(tags).collect();
        self.with_names(names, expr.span, check)
    }

    fn tag_names(&self) -> Vec<(String, Typed)> {
        let value = |field, tag: &Tag| Typed { expr: Expr::Field { source: 1, field }, ty: tag.ty.clone() };
        self.tags.iter().enumerate().map(|(field, tag)| (tag.name.text.clone(), value(field, tag))).collect()
    }

    fn with_names(
        &mut self,
        names: Vec<(String, Typed)>,
        span: Span,
        check: impl FnOnce(&mut Scope) -> Outcome<Expr>,
    ) -> Outcome<Expr> {
        let outer = self.scope.bound.len();
        self.scope.bound.extend(names);
        let checked = check(self.scope);
        self.scope.bound.truncate(outer);
        let checked = checked?;
        for (field, tag) in self.tags.iter().enumerate() {
            if !tag.ready && checked.any(&mut |part| *part == Expr::Field { source: 1, field }) {
                let warning = Diagnostic::warning(span, format!("the tag `{}` is always null here", tag.name.text));
                self.scope.checker.diagnostics.push(warning.with_help("a tag passes its event on only through `->`"));
            }
        }
        Ok(checked)
    }

    fn set_ready(&mut self, first: usize, ready: bool) {
        self.tags[first..].iter_mut().for_each(|tag| tag.ready = ready);
    }

    fn schema(&self, span: Span) -> Outcome<Arc<Schema>> {
        new_schema("", span, self.tags.iter().map(|tag| (tag.name.clone(), tag.ty.clone())).collect())
    }
}

fn refuse_immediate(term: &PatternTerm, span: Span, what: &str) -> Outcome<()> {
    if !term.is_immediate() {
        return Ok(());
    }
    Err(Diagnostic::error(span, format!("{what} must wait for something, but this is true at once"))
        .with_help("`not` holds from the start; say for how long, as in `timer:interval(10 sec) and not A`"))
}
