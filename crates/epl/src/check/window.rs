//! Data windows.

use std::ops::RangeInclusive;

use throng_model::calendar::Schedule;
use throng_model::time::MAX_PERIOD;
use throng_model::{Type, Value};

use super::Outcome;
use super::function::count_arguments;
use super::scope::Scope;
use crate::ast::{self, ExprKind};
use crate::{Batch, Diagnostic, Expr, Flow, Keep, SortKey, Window};

impl Scope<'_, '_> {
    /// Their source is the only one in sight.
    pub fn window(&mut self, written: &ast::Windows) -> Outcome<Window> {
        let mut window = Window::default();
        for (place, call) in written.calls.iter().enumerate() {
            let (name, span) = (call.name.text.to_ascii_lowercase(), call.name.span);
            if LEFT_OUT.contains(&name.as_str()) {
                return Err(Diagnostic::unsupported(span, &format!("the window `#{name}`")));
            }
            let Some((_, count)) = WINDOWS.iter().find(|(known, _)| *known == name) else {
                return Err(Diagnostic::error(span, format!("unknown window `#{}`", call.name.text))
                    .with_choices(&name, WINDOWS.iter().map(|(name, _)| *name)));
            };
            count_arguments(&format!("#{name}"), span, call.arguments.len(), count.clone())?;
            if call.distinct || !call.named.is_empty() {
                return Err(Diagnostic::error(span, "a window takes no `distinct` and no named parameter"));
            }
            if name == "groupwin" {
                if place > 0 || written.calls.len() == 1 {
                    return Err(Diagnostic::error(span, "`#groupwin` must come first, and another window after it"));
                }
                window.group_by = self.keys(&call.arguments)?;
                continue;
            }
            let second_batch = match self.batch(&name, call)? {
                Some(batch) => window.batch.replace(batch).is_some(),
                None => self.part(&name, &call.arguments).map(|part| window.parts.push(part)).map(|()| false)?,
            };
            let by_key = |part: &Keep| matches!(part, Keep::Unique(_) | Keep::FirstUnique(_) | Keep::All);
            if second_batch || window.batch.is_some() && !window.parts.iter().all(by_key) {
                return Err(Diagnostic::unsupported(
                    span,
                    "a batch window beside any other than `#unique` and `#firstunique`",
                ));
            }
            window.union = written.union && window.parts.len() + usize::from(window.batch.is_some()) > 1;
            if window.batch.is_some() && window.union {
                return Err(Diagnostic::unsupported(span, "a batch window in a union"));
            }
        }
        Ok(window)
    }

    fn part(&mut self, name: &str, arguments: &[ast::Expr]) -> Outcome<Keep> {
        Ok(match name {
            "time" | "history" => Keep::Time(self.millis(&arguments[0])?),
            "length" => Keep::Length(self.length(&arguments[0])?),
            "lastevent" => Keep::Length(1),
            "unique" => Keep::Unique(self.keys(arguments)?),
            "firstunique" => Keep::FirstUnique(self.keys(arguments)?),
            "firstevent" => Keep::FirstLength(1),
            "firstlength" => Keep::FirstLength(self.length(&arguments[0])?),
            "firsttime" => Keep::FirstTime(self.millis(&arguments[0])?),
            "time_accum" => Keep::UntilQuiet(self.millis(&arguments[0])?),
            "timetolive" => Keep::Until { time: self.time_of(&arguments[0])?, delay: 0 },
            "time_order" => Keep::Until { time: self.time_of(&arguments[0])?, delay: self.millis(&arguments[1])? },
            "ext_timed" => Keep::Behind { time: self.time_of(&arguments[0])?, length: self.millis(&arguments[1])? },
            "sort" => self.best(&[], &arguments[0], &arguments[1..])?,
            "rank" => {
                let mut size = 1;
                while size + 2 < arguments.len() && !matches!(self.expr(&arguments[size])?.expr, Expr::Const(_)) {
                    size += 1;
                }
                self.best(&arguments[..size], &arguments[size], &arguments[size + 1..])?
            }
            _ => Keep::All,
        })
    }

    fn best(&mut self, unique: &[ast::Expr], size: &ast::Expr, by: &[ast::Expr]) -> Outcome<Keep> {
        let key = |key: &ast::Expr| {
            let (key, descending) = direction(key);
            Ok(SortKey { expr: self.pure(key)?.expr, descending })
        };
        Ok(Keep::Best {
            by: by.iter().map(key).collect::<Outcome<_>>()?,
            size: self.length(size)?,
            unique: self.keys(unique)?,
        })
    }

    fn batch(&mut self, name: &str, call: &ast::Call) -> Outcome<Option<Batch>> {
        let arguments = &call.arguments[..];
        let (mut schedule, mut timeout, mut length, mut flow) = (None, None, None, Flow::Usual);
        match name {
            "instant" => return Ok(Some(Batch::Instant)),
            "ext_timed_batch" => {
                let (time, length) = (self.time_of(&arguments[0])?, self.millis(&arguments[1])?);
                let reference = arguments.get(2).map(|point| self.whole(point)).transpose()?;
                return Ok(Some(Batch::External { time, length, reference }));
            }
            "length_batch" => length = Some(self.length(&arguments[0])?),
            "calendar_batch" => schedule = Some(self.calendar(call)?),
            "time_batch" => {
                let period = self.millis(&arguments[0])?;
                for option in &arguments[1..] {
                    if self.expr(option)?.ty == Type::String {
                        flow = self.flow(option)?;
                    } else if self.whole(option)? % period != 0 {
                        return Err(Diagnostic::unsupported(
                            option.span,
                            "a reference point that is no multiple of the period",
                        ));
                    }
                }
                schedule = Some(Schedule::Every(period));
            }
            "time_length_batch" => {
                (timeout, length) = (Some(self.millis(&arguments[0])?), Some(self.length(&arguments[1])?));
                flow = arguments.get(2).map_or(Ok(flow), |option| self.flow(option))?;
            }
            _ => return Ok(None),
        }
        Ok(Some(Batch::Clocked { schedule, timeout, length, flow }))
    }

    fn flow(&mut self, option: &ast::Expr) -> Outcome<Flow> {
        let words = match self.constant(option, &Type::String)? {
            Value::Text(text) => text.as_str().to_ascii_uppercase(),
            _ => String::new(),
        };
        words.split(',').try_fold(Flow::Usual, |flow, word| match word.trim() {
            "FORCE_UPDATE" => Ok(flow.max(Flow::Forced)),
            "START_EAGER" => Ok(Flow::Eager),
            _ => Err(Diagnostic::error(option.span, "expected 'FORCE_UPDATE', 'START_EAGER', or both with a comma")),
        })
    }

    pub fn keys(&mut self, keys: &[ast::Expr]) -> Outcome<Vec<Expr>> {
        keys.iter().map(|key| Ok(self.pure(key)?.expr)).collect()
    }

    fn time_of(&mut self, time: &ast::Expr) -> Outcome<Expr> {
        let typed = self.pure(time)?;
        self.assign(typed, &Type::Long, time.span)
    }

    /// A constant length of time, in milliseconds.
    pub fn millis(&mut self, period: &ast::Expr) -> Outcome<i64> {
        let millis = self.constant(period, &Type::Double)?.as_f64().map(|seconds| (seconds * 1_000.0).round());
        let millis = millis.filter(|millis| (1.0..=MAX_PERIOD as f64).contains(millis));
        millis.map(|millis| millis as i64).ok_or_else(|| {
            Diagnostic::error(period.span, "this length of time must lie between 1 millisecond and 1,000 years")
        })
    }

    /// A constant whole number.
    pub fn whole(&mut self, number: &ast::Expr) -> Outcome<i64> {
        match self.constant(number, &Type::Long)? {
            Value::Int(number) => Ok(number),
            _ => Err(Diagnostic::error(number.span, "this must not be null")),
        }
    }

    fn length(&mut self, length: &ast::Expr) -> Outcome<usize> {
        match self.whole(length)? {
            events @ 1.. => Ok(usize::try_from(events).unwrap_or(usize::MAX)),
            _ => Err(Diagnostic::error(length.span, "a window must hold at least one event")),
        }
    }
}

/// An argument without its `desc`, and whether it had one.
pub fn direction(key: &ast::Expr) -> (&ast::Expr, bool) {
    if let ExprKind::Descending(key) = &key.kind { (key, true) } else { (key, false) }
}

const WINDOWS: &[(&str, RangeInclusive<usize>)] = &[
    ("calendar_batch", 1..=2),
    ("ext_timed", 2..=2),
    ("ext_timed_batch", 2..=3),
    ("firstevent", 0..=0),
    ("firstlength", 1..=1),
    ("firsttime", 1..=1),
    ("firstunique", 1..=usize::MAX),
    ("groupwin", 1..=usize::MAX),
    ("history", 1..=1),
    ("instant", 0..=0),
    ("keepall", 0..=0),
    ("lastevent", 0..=0),
    ("length", 1..=1),
    ("length_batch", 1..=1),
    ("rank", 3..=usize::MAX),
    ("sort", 2..=usize::MAX),
    ("time", 1..=1),
    ("time_accum", 1..=1),
    ("time_batch", 1..=3),
    ("time_length_batch", 2..=3),
    ("time_order", 2..=2),
    ("timetolive", 1..=1),
    ("unique", 1..=usize::MAX),
];

/// Esper's windows that are refused by name.
const LEFT_OUT: &[&str] = &["correl", "expr", "expr_batch", "linest", "merge", "size", "uni", "weighted_avg"];
