//! JSON lines: our own output, flat events, clock lines, and objects with no type, which are read like a table's rows.

pub(crate) mod value;

pub(crate) use value::parse_value;

use std::borrow::Cow;

use throng_model::{Time, nearest_name};

use crate::batch::{Builder, CLOCK, Context, Target};
use crate::blocks::split_line;
use crate::columns::{self, Binding, Unbound};
use crate::error::quoted;
use crate::time::{self, TimeFormat, Unit};
use crate::{Cause, Effect};
use value::{MAX_KEYS, Member, member, parse_object, string};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    Lines,
    /// The lines were made from the records of another format, where `type` is as likely to be a kind of vehicle.
    Records,
}

struct Parser<'a, 'b> {
    origin: Origin,
    builder: &'b mut Builder<'a>,
    /// The sets of keys seen in objects with no type, the newest last.
    shapes: Vec<Shape>,
}

struct Shape {
    keys: Vec<String>,
    /// None if a needed key is missing.
    binding: Option<(Binding, TimeFormat)>,
}

pub(crate) fn parse(mut text: &str, origin: Origin, builder: &mut Builder) {
    let mut parser = Parser { origin, builder, shapes: Vec::new() };
    let (mut members, mut inner) = (Vec::new(), Vec::new());
    while !text.is_empty() && !parser.builder.stopped() {
        let (line, rest) = split_line(text);
        let line = line.trim_start_matches('\u{feff}').trim();
        if line.is_empty() {
        } else if parse_object(line, &mut members) {
            parser.object(line, &members, &mut inner);
        } else {
            let mended = value::mend(line).unwrap_or_default();
            let mut members = Vec::new();
            if parse_object(&mended, &mut members) {
                parser.object(line, &members, &mut Vec::new());
            } else {
                let cause = if origin == Origin::Lines { "line is not a JSON object" } else { "record is malformed" };
                parser.builder.skip(cause, line);
            }
        }
        parser.builder.line += 1;
        text = rest;
    }
}

impl Parser<'_, '_> {
    fn object<'t>(&mut self, line: &str, members: &[Member<'t>], inner: &mut Vec<Member<'t>>) {
        match (member(members, "type"), members) {
            (Some(name), _) if !self.is_row(name, members) => self.typed(line, name, members, inner),
            (None, [(key, json)]) if key == "ts" => {
                if let Some(time) = self.typed_time(line, Some(json)) {
                    self.builder.push(CLOCK, time);
                }
            }
            _ if members.iter().any(|(_, json)| json.starts_with('{')) => {
                let mut columns = Vec::new();
                flatten(members, "", self.builder.context, &mut columns);
                self.untyped(line, &columns);
            }
            _ => self.untyped(line, members),
        }
    }

    /// Whether an object's `type` is just another column.
    fn is_row(&self, name: &str, members: &[Member]) -> bool {
        let (context, has) = (self.builder.context, |key| member(members, key).is_some());
        if has("at") && has("event") || has("ts") && self.origin == Origin::Lines {
            return false;
        }
        let is_declared =
            string(name).is_some_and(|name| context.targets.iter().any(|target| target.schema.name == name));
        let takes_it = |target: &Target| target.fix.is_some() || target.schema.position("type").is_some();
        !is_declared && context.table_target().is_ok_and(takes_it)
    }

    fn typed<'t>(&mut self, line: &str, name: &str, members: &[Member<'t>], inner: &mut Vec<Member<'t>>) {
        let targets = &self.builder.context.targets;
        let name = string(name).unwrap_or(name.into());
        let Some(ty) = targets.iter().position(|target| target.schema.name == name) else {
            return self.builder.count(Effect::Skipped, "", "type is not one that the rules declare", || {
                let near = nearest_name(&name, targets.iter().map(|target| &*target.schema.name));
                quoted(&name) + &near.map_or(String::new(), |near| format!("; did you mean {}?", quoted(near)))
            });
        };
        let target = &targets[ty];
        let ts = member(members, "ts");
        let (time, fields) = match (ts, member(members, "event")) {
            (None, Some(event)) if parse_object(event, inner) => (member(members, "at"), &inner[..]),
            _ => (ts, members),
        };
        let Some(time) = self.typed_time(line, time) else { return };

        // In our own lines `ts` is a field like any other, and may differ from `at`.
        let flat = ts.is_some();
        let mut matched = 0;
        for (place, field) in target.schema.fields.iter().enumerate() {
            let json = member(fields, &field.name);
            matched += usize::from(json.is_some() && !(flat && matches!(&*field.name, "type" | "ts")));
            match json {
                _ if target.ts == Some(place) && (flat || json.is_none()) => self.builder.set_ts(target, time),
                Some(json) => self.builder.set(place, parse_value(json, &field.ty), shown(json)),
                None => {}
            }
        }
        if self.builder.commit(ty, time, line) && matched + 2 * usize::from(flat) < fields.len() {
            let known = |key: &str| target.schema.position(key).is_some() || flat && matches!(key, "type" | "ts");
            if let Some((key, _)) = fields.iter().find(|(key, _)| !known(key)) {
                self.builder
                    .count(Effect::Noted, "", "a key is not a field of its type, and is ignored", || quoted(key));
            }
        }
    }

    /// Here a number is always milliseconds.
    fn typed_time(&mut self, line: &str, json: Option<&str>) -> Option<Time> {
        const MILLIS: &TimeFormat = &TimeFormat::Usual(Some(Unit::Millis));
        let format = match &self.builder.context.time_format {
            layout @ TimeFormat::Layout(_) if json.is_some_and(|json| json.starts_with('"')) => layout,
            _ => MILLIS,
        };
        self.time(line, json, format)
    }

    /// Skips the row if there is none.
    fn time(&mut self, line: &str, json: Option<&str>, format: &TimeFormat) -> Option<Time> {
        let Some(json) = json.filter(|&json| json != "null") else {
            self.builder.skip(time::MISSING, line);
            return None;
        };
        let text = string(json).unwrap_or(json.into());
        self.builder.time(format, text.trim()).map_err(|cause| self.builder.skip(cause, shown(&text))).ok()
    }

    fn untyped(&mut self, line: &str, members: &[Member]) {
        let context = self.builder.context;
        let Ok(target) = context.table_target() else { return self.builder.skip("line has no type", line) };
        let keys = || members.iter().map(|(key, _)| &**key);
        let mut shapes = std::mem::take(&mut self.shapes);
        let known = shapes.iter().rposition(|shape| shape.keys.iter().map(String::as_str).eq(keys()));
        let place = known.unwrap_or_else(|| {
            if shapes.len() == MAX_SHAPES {
                shapes.remove(0);
            }
            let keys: Vec<_> = keys().collect();
            let binding = self.bound(columns::bind(&keys, target, &context.options.columns, true));
            shapes.push(Shape { keys: keys.into_iter().map(str::to_owned).collect(), binding });
            shapes.len() - 1
        });
        match &shapes[place].binding {
            None if self.origin == Origin::Records => self.builder.skip("record lacks a key that is needed", line),
            None => self.builder.skip("line has no type, and lacks a key that is needed", line),
            Some((binding, format)) => {
                let joined = with_date(binding, format, members);
                if let Some(time) = self.time(line, Some(joined.as_deref().unwrap_or(members[binding.time].1)), format)
                {
                    for &(field, column) in &binding.fields {
                        let json = members[column].1;
                        self.builder.set(field, parse_value(json, &target.schema.fields[field].ty), shown(json));
                    }
                    self.builder.set_ts(target, time);
                    self.builder.commit(context.options.table_type, time, line);
                }
            }
        }
        self.shapes = shapes;
    }

    fn bound(&mut self, result: Result<Binding, Unbound>) -> Option<(Binding, TimeFormat)> {
        let batch = &mut self.builder.batch;
        match result {
            Ok(mut binding) => {
                binding.notes.drain(..).for_each(|note| batch.summary.note(note));
                let format = self.builder.context.time_format.or_unit(binding.unit);
                return Some((binding, format));
            }
            Err(Unbound::Missing(message)) => drop(batch.unbound.get_or_insert(message)),
            Err(Unbound::Refused(message)) => batch.fault = Some(Cause::Columns(message).at(self.builder.line)),
        }
        None
    }
}

/// Makes columns such as `position.lat` of the members of nested objects.
fn flatten<'t>(members: &[Member<'t>], parent: &str, context: &Context, columns: &mut Vec<Member<'t>>) {
    let mut inner = Vec::new();
    for (key, json) in members.iter().take(MAX_KEYS.saturating_sub(columns.len())) {
        let key: Cow<str> = if parent.is_empty() { key.clone() } else { format!("{parent}.{key}").into() };
        let is_nested = json.starts_with('{') && key.len() < MAX_PATH_BYTES && !context.takes_whole(&key);
        if is_nested && !key.is_empty() && parse_object(json, &mut inner) {
            flatten(&inner, &key, context, columns);
        } else {
            columns.push((key, json));
        }
    }
}

/// The time as JSON, if it is in two members.
fn with_date(binding: &Binding, format: &TimeFormat, members: &[Member]) -> Option<String> {
    let json = members[binding.time].1;
    let time = json.trim_matches('"');
    // As a number, `090509` has lost its zero, and could be seconds.
    let is_compact = || json.starts_with('"') && *format == TimeFormat::Usual(None) && time::is_compact_clock(time);
    let names = || Vec::from_iter(members.iter().map(|(key, _)| &**key));
    let beside =
        || (time::is_time_of_day(time) || is_compact()).then(|| columns::date_beside(&names(), binding.time))?;
    let mut joined = String::new();
    format.join(members[binding.date.or_else(beside)?].1.trim_matches('"'), time, &mut joined);
    Some(format!("\"{joined}\""))
}

fn shown(json: &str) -> &str {
    if json == value::NOT_FINITE { "NaN or Infinity" } else { json }
}

/// Objects under a longer path are not taken apart, which bounds both depth and memory.
const MAX_PATH_BYTES: usize = 200;

/// Every mix of six optional keys. More only costs time.
const MAX_SHAPES: usize = 64;
