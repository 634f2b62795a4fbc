//! The sources of `from`, with their filters and windows.

use std::collections::HashSet;

use throng_model::time::MAX_PERIOD;
use throng_model::{Type, Value};

use super::Outcome;
use super::function::count_arguments;
use super::scope::Scope;
use crate::{Diagnostic, Expr, Source, Window, ast};

impl Scope<'_, '_> {
    /// Leaves all the sources in sight. `targets` are the streams that some statement inserts into.
    pub fn sources(&mut self, written: &[ast::Source], targets: &HashSet<&str>) -> Outcome<Vec<Source>> {
        if let Some(extra) = written.get(MAX_SOURCES) {
            return Err(Diagnostic::error(extra.stream.span, format!("a join may have at most {MAX_SOURCES} sources")));
        }
        let mut sources: Vec<Source> = Vec::new();
        for source in written {
            let checked = self.source(source, targets)?;
            let alias = source.alias.as_ref().unwrap_or(&source.stream);
            if sources.iter().any(|other| other.alias == checked.alias) {
                return Err(Diagnostic::error(alias.span, format!("two sources are called `{}`", alias.text))
                    .with_help("give each its own name with `as`"));
            }
            if written.len() > 1 && !checked.window.present {
                return Err(Diagnostic::error(source.stream.span, "each source of a join needs a window")
                    .with_help("say which events it keeps, as with `#time(30 sec)` or `#unique(id)`"));
            }
            sources.push(checked);
        }
        let streams = &self.checker.program.streams;
        self.sources = sources.iter().map(|s| (s.alias.clone(), streams[s.stream].schema.clone())).collect();
        Ok(sources)
    }

    fn source(&mut self, source: &ast::Source, targets: &HashSet<&str>) -> Outcome<Source> {
        let program = &self.checker.program;
        let name = source.stream.text.as_str();
        let stream = program.stream_named(name).ok_or_else(|| {
            let known = program.names().chain(targets.iter().copied());
            Diagnostic::error(source.stream.span, format!("unknown stream `{name}`")).with_choices(name, known)
        })?;
        let alias = source.alias.as_ref().unwrap_or(&source.stream).text.clone();
        self.sources = vec![(alias.clone(), program.streams[stream].schema.clone())];
        self.no_aggregates_in = Some("a filter or a window");
        let filter = self.conditions(&source.filters)?;
        let mut window = Window::default();
        for call in &source.windows {
            self.intersect(&mut window, call)?;
            if window.instant && !targets.contains(name) {
                return Err(Diagnostic::error(
                    call.name.span,
                    format!("no rule fires `{name}`, so it has no instants"),
                )
                .with_help("for events from outside, use `#time_batch` or `#lastevent`"));
            }
        }
        Ok(Source { alias, stream, filter, window })
    }

    pub fn conditions(&mut self, conditions: &[ast::Expr]) -> Outcome<Expr> {
        let checked = conditions.iter().map(|condition| self.expr_of(condition, &Type::Bool));
        Ok(Expr::all(checked.collect::<Outcome<Vec<_>>>()?))
    }

    fn intersect(&mut self, window: &mut Window, call: &ast::Call) -> Outcome<()> {
        let (name, span) = (call.name.text.to_ascii_lowercase(), call.name.span);
        if LEFT_OUT.contains(&name.as_str()) {
            return Err(Diagnostic::unsupported(span, &format!("the window `#{name}`")));
        }
        let Some((_, count)) = WINDOWS.iter().find(|(known, _)| *known == name) else {
            return Err(Diagnostic::error(span, format!("unknown window `#{}`", call.name.text))
                .with_choices(&name, WINDOWS.iter().map(|(name, _)| *name)));
        };
        count_arguments(&format!("#{name}"), span, call.arguments.len(), count.clone())?;
        let was_batch = window.is_batch();
        match name.as_str() {
            "time" => window.time = Some(self.millis(&call.arguments[0])?.min(window.time.unwrap_or(i64::MAX))),
            "length" => window.length = Some(self.length(&call.arguments[0])?.min(window.length.unwrap_or(usize::MAX))),
            "lastevent" => window.length = Some(1),
            "time_batch" => window.batch = Some(self.millis(&call.arguments[0])?),
            "instant" => window.instant = true,
            "unique" => {
                let key = call.arguments.iter().map(|key| Ok(self.expr(key)?.expr));
                window.unique.push(key.collect::<Outcome<_>>()?);
            }
            _ => {}
        }
        window.present = true;
        let second_batch = was_batch && ["time_batch", "instant"].contains(&name.as_str());
        if second_batch || window.is_batch() && (window.time.is_some() || window.length.is_some()) {
            return Err(Diagnostic::unsupported(span, "a batch window beside any other window than `#unique`"));
        }
        Ok(())
    }

    /// A constant length of time, in milliseconds.
    pub fn millis(&mut self, period: &ast::Expr) -> Outcome<i64> {
        let millis = self.constant(period, &Type::Double)?.as_f64().map(|seconds| (seconds * 1_000.0).round());
        let millis = millis.filter(|millis| (1.0..=MAX_PERIOD as f64).contains(millis));
        millis.map(|millis| millis as i64).ok_or_else(|| {
            Diagnostic::error(period.span, "this length of time must lie between 1 millisecond and 1,000 years")
        })
    }

    fn length(&mut self, length: &ast::Expr) -> Outcome<usize> {
        match self.constant(length, &Type::Long)? {
            Value::Int(events @ 1..) => Ok(usize::try_from(events).unwrap_or(usize::MAX)),
            _ => Err(Diagnostic::error(length.span, "a window must hold at least one event")),
        }
    }
}

/// The work of a join grows with the power of this.
const MAX_SOURCES: usize = 8;

const WINDOWS: &[(&str, std::ops::RangeInclusive<usize>)] = &[
    ("instant", 0..=0),
    ("keepall", 0..=0),
    ("lastevent", 0..=0),
    ("length", 1..=1),
    ("time", 1..=1),
    ("time_batch", 1..=1),
    ("unique", 1..=usize::MAX),
];

/// Esper's windows that are refused by name.
const LEFT_OUT: &[&str] = &[
    "expr",
    "expr_batch",
    "ext_timed",
    "ext_timed_batch",
    "firstevent",
    "firstlength",
    "firsttime",
    "firstunique",
    "groupwin",
    "length_batch",
    "rank",
    "size",
    "sort",
    "time_accum",
    "time_length_batch",
    "time_order",
    "timetolive",
];
