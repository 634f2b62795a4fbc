//! The sources of `from`, and how they join.

use std::sync::Arc;

use throng_model::Type;

use super::Outcome;
use super::history::{self, history_in};
use super::scope::Scope;
use crate::{Diagnostic, Expr, Join, Keep, Origin, Source, Span, StreamKind, ast};

impl Scope<'_, '_> {
    /// Leaves all the sources in sight. Also gives what their rows must satisfy before `where`.
    pub fn sources(&mut self, written: &[ast::Source]) -> Outcome<(Vec<Source>, Expr)> {
        if let Some(extra) = written.get(MAX_SOURCES) {
            return Err(Diagnostic::error(extra.span, format!("a join may have at most {MAX_SOURCES} sources")));
        }
        let mut sources = written.iter().map(|source| self.source(source)).collect::<Outcome<Vec<_>>>()?;
        choose_trigger(&mut sources, written, &self.checker.program)?;
        let (outer, mut conditions) = (written.iter().any(|source| source.keeps != [false; 2]), Vec::new());
        self.sources.clear();
        self.no_aggregates_in = Some("`on`");
        for (number, (source, written)) in sources.iter_mut().zip(written).enumerate() {
            self.admit(source, written)?;
            let mut on = self.conditions(written.on.as_slice())?;
            if matches!(source.origin, Origin::Store(_)) {
                on = Expr::all([on, std::mem::replace(&mut source.filter, Expr::TRUE).on_source(number)]);
            }
            match outer && number > 0 {
                true => source.join = Some(Join { on, keeps: written.keeps }),
                false => conditions.push(on),
            }
        }
        self.histories = sources.iter().map(|source| (source.has_departures(), 0)).collect();
        Ok((sources, Expr::all(conditions)))
    }

    /// Brings one more source in sight.
    pub fn admit(&mut self, source: &Source, written: &ast::Source) -> Outcome<()> {
        if self.sources.iter().any(|(alias, _)| *alias == source.alias) {
            let span = written.alias.as_ref().map_or(written.span, |alias| alias.span);
            return Err(Diagnostic::error(span, format!("two sources are called `{}`", source.alias))
                .with_help("give each its own name with `as`"));
        }
        self.sources.push((source.alias.clone(), source.schema.clone()));
        Ok(())
    }

    /// Leaves it the only source in sight.
    pub fn source(&mut self, written: &ast::Source) -> Outcome<Source> {
        self.no_aggregates_in = Some("a filter or a window");
        self.sources.clear();
        let alias = |otherwise: &str| written.alias.as_ref().map_or(otherwise, |alias| &alias.text).to_owned();
        let (mut source, filters) = match &written.origin {
            ast::Origin::Pattern(pattern) => {
                let pattern = Arc::new(self.filtering(|scope| scope.pattern(pattern))?);
                (Source::new(alias("pattern"), pattern.schema.clone(), Origin::Pattern(pattern)), &[][..])
            }
            ast::Origin::Stream(ast::Filtered { stream: name, filters }) => {
                let id = self.readable(name)?;
                let stream = &self.checker.program.streams[id];
                let origin = match stream.kind {
                    StreamKind::Events => Origin::Stream(id),
                    StreamKind::NamedWindow { .. } => Origin::Mirror(id),
                    _ => Origin::Store(id),
                };
                (Source::new(alias(&name.text), stream.schema.clone(), origin), &filters[..])
            }
        };
        self.sources = vec![(source.alias.clone(), source.schema.clone())];
        self.no_aggregates_in = Some("a filter or a window");
        source.filter = self.filtering(|scope| scope.conditions(filters))?;
        source.window = self.window(&written.windows)?;
        source.unidirectional = written.unidirectional;
        source.is_history = history_in(&written.windows).is_some();
        history::check_source(&source, written)?;
        self.check_window(&mut source, written)?;
        if let Some(clause) = &written.recognize {
            if matches!(source.origin, Origin::Store(_) | Origin::Pattern(_)) {
                return Err(Diagnostic::unsupported(written.span, "`match_recognize` over a table or a pattern"));
            }
            let clause = Arc::new(self.recognize(clause)?);
            (source.schema, source.recognize) = (clause.schema.clone(), Some(clause));
            self.sources = vec![(source.alias.clone(), source.schema.clone())];
        }
        Ok(source)
    }

    fn check_window(&self, source: &mut Source, written: &ast::Source) -> Outcome<()> {
        let span = written.windows.calls.first().map_or(written.span, |call| call.name.span);
        let is_kept = matches!(source.origin, Origin::Mirror(_) | Origin::Store(_));
        if source.window.is_present() && (is_kept || source.unidirectional) {
            let what = if is_kept { "a named window or a table" } else { "a unidirectional source" };
            return Err(Diagnostic::error(span, format!("{what} takes no window of its own")));
        }
        if source.window.is_instant() {
            let name = source.origin.stream().map_or("pattern", |stream| self.checker.program.name(stream));
            if !self.checker.promised.contains(name) {
                return Err(Diagnostic::error(span, format!("no rule fires `{name}`, so it has no instants"))
                    .with_help("for events from outside, use `#time_batch` or `#lastevent`"));
            }
        }
        if matches!(source.origin, Origin::Mirror(_)) && !source.unidirectional {
            source.window.parts.push(Keep::All);
        }
        Ok(())
    }

    /// Checks what decides whether an event is taken in at all.
    pub fn filtering<T>(&mut self, check: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<T> {
        let before = std::mem::replace(&mut self.in_filter, true);
        let checked = check(self);
        self.in_filter = before;
        checked
    }

    pub fn conditions(&mut self, conditions: &[ast::Expr]) -> Outcome<Expr> {
        let checked = conditions.iter().map(|condition| self.expr_of(condition, &Type::Bool));
        let all = Expr::all(checked.collect::<Outcome<Vec<_>>>()?);
        Ok(self.sharpen(all))
    }
}

/// As in Esper, a lone stream beside tables is unidirectional. Beside reference tables it keeps its window, if it has one.
/// Beside a `#history` it is unidirectional too, but a window that would be dropped for that is an error.
fn choose_trigger(sources: &mut [Source], written: &[ast::Source], program: &crate::Program) -> Outcome<()> {
    let error = |number: usize, message: &str| Diagnostic::error(written[number].span, message);
    let moving: Vec<_> = (0..sources.len()).filter(|&n| !sources[n].is_passive()).collect();
    let history = sources.iter().position(|source| source.is_history);
    let is_table = |source: &Source| matches!(source.origin, Origin::Store(id) if program.streams[id].kind != StreamKind::Reference);
    match moving[..] {
        [] if let Some(history) = history => {
            let error = error(history, "a `#history` is only looked up, so nothing would set this statement off");
            return Err(error.with_help("join it with a stream, or read it in a subquery"));
        }
        [only] if history.is_some() && sources[only].recognize.is_some() => sources[only].unidirectional = true,
        [] => return Err(error(0, "a table has no events, so nothing would set this statement off").with_help(ASK)),
        [only] if sources.len() > 1 && (sources.iter().any(is_table) || !sources[only].window.is_present()) => {
            if sources[only].window.batch.is_none() && sources[only].recognize.is_none() {
                sources[only].window = Default::default();
            }
            sources[only].unidirectional = true;
        }
        _ => {}
    }
    let mut triggers = (0..sources.len()).filter(|&number| sources[number].unidirectional);
    match (triggers.next(), triggers.next()) {
        (_, Some(second)) => return Err(unsupported(written[second].span, "more than one unidirectional source")),
        (Some(only), _) if sources.len() == 1 || !moving.contains(&only) => {
            return Err(error(only, "only a stream in a join can be unidirectional"));
        }
        (None, _) if let Some(history) = history => {
            return Err(error(history, "a join with a `#history` needs one stream that drives it")
                .with_help("give that stream no window, and make it `unidirectional` if there are others"));
        }
        _ => {}
    }
    for number in moving.into_iter().filter(|_| sources.len() > 1) {
        if sources[number].recognize.is_some() && !sources[number].unidirectional {
            return Err(unsupported(written[number].span, "`match_recognize` in a join of streams"));
        }
        if !sources[number].window.is_present() && !sources[number].unidirectional {
            return Err(error(number, "each source of a join needs a window").with_help(
                "say which events it keeps, as with `#time(30 sec)` or `#unique(id)`, or make it `unidirectional`",
            ));
        }
    }
    Ok(())
}

fn unsupported(span: Span, what: &str) -> Diagnostic {
    Diagnostic::unsupported(span, what).with_help("insert it into a stream of its own, and read that")
}

const ASK: &str = "join it with a stream, or ask it with `on Event insert into … select … from Table`";

/// The work of a join grows with the power of this.
const MAX_SOURCES: usize = 8;
