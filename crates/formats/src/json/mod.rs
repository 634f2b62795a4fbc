//! JSON lines: our own output, flat events, clock lines, and objects with no type, which are read like a table's rows.

pub(crate) mod value;

pub(crate) use value::parse_value;

use throng_model::{Time, nearest_name};

use crate::batch::{Builder, CLOCK};
use crate::blocks::split_line;
use crate::columns::{self, Binding, Unbound};
use crate::error::quoted;
use crate::time::{self, TimeFormat, Unit};
use crate::{Cause, Effect};
use value::{Member, member, parse_object, string};

struct Parser<'a, 'b> {
    builder: &'b mut Builder<'a>,
    /// The sets of keys seen in objects with no type, the newest last.
    shapes: Vec<Shape>,
}

struct Shape {
    keys: Vec<String>,
    /// None if a needed key is missing.
    binding: Option<(Binding, TimeFormat)>,
}

pub(crate) fn parse(mut text: &str, builder: &mut Builder) {
    let mut parser = Parser { builder, shapes: Vec::new() };
    let (mut members, mut inner) = (Vec::new(), Vec::new());
    while !text.is_empty() && !parser.builder.stopped() {
        let (line, rest) = split_line(text);
        let line = line.trim_start_matches('\u{feff}').trim();
        if line.is_empty() {
        } else if parse_object(line, &mut members) {
            parser.object(line, &members, &mut inner);
        } else {
            let mended = value::mend_not_finite(line).unwrap_or_default();
            let mut members = Vec::new();
            if parse_object(&mended, &mut members) {
                parser.object(line, &members, &mut Vec::new());
            } else {
                parser.builder.skip("line is not a JSON object", line);
            }
        }
        parser.builder.line += 1;
        text = rest;
    }
}

impl Parser<'_, '_> {
    fn object<'t>(&mut self, line: &str, members: &[Member<'t>], inner: &mut Vec<Member<'t>>) {
        match (member(members, "type"), members) {
            (Some(name), _) => self.typed(line, name, members, inner),
            (None, [(key, json)]) if key == "ts" => {
                if let Some(time) = self.typed_time(line, Some(json)) {
                    self.builder.push(CLOCK, time);
                }
            }
            (None, _) => self.untyped(line, members),
        }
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
            None => self.builder.skip("line has no type, and lacks a key that is needed", line),
            Some((binding, format)) => {
                if let Some(time) = self.time(line, Some(members[binding.time].1), format) {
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

fn shown(json: &str) -> &str {
    if json == value::NOT_FINITE { "NaN or Infinity" } else { json }
}

/// Every mix of six optional keys. More only costs time.
const MAX_SHAPES: usize = 64;
