//! Tells a JSON record from the objects and arrays around it.

use std::borrow::Cow;
use std::rc::Rc;

use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::feature;
use crate::Cause;
use crate::batch::Context;
use crate::blocks::split_line;
use crate::columns::{OUTER, bind, is_latitude};
use crate::error::Fault;
use crate::json::value::{Member, entries, member, mend, string, uncommented};

/// Judges by the names of keys, and by the types that the rules declare.
#[derive(Clone, Copy)]
pub(crate) struct Shapes<'a>(pub &'a Context);

/// What the objects around a record say of it.
#[derive(Clone, Default)]
pub(super) struct Outer {
    /// Their small members, with `../` before each key for each step outwards.
    members: Vec<(String, String)>,
    bytes: usize,
    /// The names for the cells of records that are arrays.
    columns: Rc<[String]>,
    depth: usize,
}

impl Shapes<'_> {
    /// Whether text that begins so is a JSON document, rather than JSON lines or no JSON. It has its first line whole,
    /// if that is of a moderate length, and its second too if the first is no value by itself.
    pub fn begins_document(self, head: &str) -> bool {
        let head = uncommented(head).trim_start();
        let after = |opener| head.strip_prefix(opener).map(str::trim_start);
        if head.starts_with('\x1e')
            || after('[').is_some_and(|rest| rest.is_empty() || rest.starts_with(['{', '[', ']']))
        {
            return true;
        } else if !after('{').is_some_and(|rest| rest.is_empty() || rest.starts_with('"')) {
            return false;
        }
        let mended = mend(head);
        let head = mended.as_deref().unwrap_or(head);
        let (line, rest) = split_line(head);
        if let Some(members) = entries(line.trim_end().trim_end_matches(',')) {
            return feature::is_feature(&members) || self.wraps(&members, 0);
        }
        // A first line that is merely damaged spoils the text up to the next line's first key.
        let reach = head.len() - split_line(rest.trim_start()).1.len();
        match serde_json::Deserializer::from_str(&head[..reach]).into_iter::<IgnoredAny>().next() {
            Some(Err(error)) if !error.is_eof() => !rest.trim_start().starts_with('{'),
            _ => !rest.is_empty() || !begins_event(line),
        }
    }

    fn wraps(self, members: &[Member], depth: usize) -> bool {
        let holds = |(key, json): &Member| {
            let inner = || entries(json).filter(|_| depth < MAX_DEPTH && !self.is_field(key));
            self.lists_records(key, json, members) || inner().is_some_and(|inner| self.wraps(&inner, depth + 1))
        };
        self.is_frame(members) || !self.is_record(members) && (self.is_keyed(members) || members.iter().any(holds))
    }

    /// Whether it is a line of ours, or names a declared type.
    pub(super) fn is_event(self, members: &[Member]) -> bool {
        member(members, "type").and_then(string).is_some_and(|name| {
            self.0.targets.iter().any(|target| target.schema.name == name)
                || member(members, "at").is_some() && member(members, "event").is_some()
        })
    }

    /// A report is known by its position. An event of another type is known by a field, and a time beside it.
    pub(super) fn is_record(self, members: &[Member]) -> bool {
        let names = || Vec::from_iter(members.iter().map(|(key, _)| &**key));
        let fills = |target| {
            bind(&names(), target, &self.0.options.columns, true).is_ok_and(|binding| !binding.fields.is_empty())
        };
        self.is_event(members)
            || members.iter().any(|(key, _)| self.is_latitude(key))
            || self.0.table_target().is_ok_and(|target| target.fix.is_none() && fills(target))
    }

    /// Whether its members are columns.
    pub(super) fn is_frame(self, members: &[Member]) -> bool {
        let is_column = |(key, json): &Member| json.starts_with(['[', '{']) && self.is_latitude(key);
        members.iter().any(is_column) && !self.is_event(members)
    }

    /// Whether each member is a record, under its id or its number.
    pub(super) fn is_keyed(self, members: &[Member]) -> bool {
        let is_record = |(_, json): &Member| entries(json).is_some_and(|members| self.is_record(&members));
        !members.is_empty() && members.iter().all(is_record)
    }

    /// An array does on two of three grounds: it has a usual name, it tells of positions, and the object around it has no
    /// position of its own.
    pub(super) fn lists_records(self, key: &str, json: &str, siblings: &[Member]) -> bool {
        let Some(first @ ('{' | '[' | ']')) = first_item(json).filter(|_| !self.is_field(key)) else { return false };
        let is_usual = USUAL_LISTS.iter().any(|usual| usual.eq_ignore_ascii_case(key));
        let pieces: Vec<_> = json[..json.floor_char_boundary(MAX_GLANCE_BYTES)].split('"').collect();
        let mut keys = pieces.windows(2).filter(|pair| pair[1].trim_start().starts_with(':')).map(|pair| pair[0]);
        let has_positions = first == '{' && keys.any(|key| key == "coordinates" || self.is_latitude(key));
        let is_position = |(_, json): &Member| entries(json).is_some_and(|members| self.is_record(&members));
        let is_placed = || siblings.iter().take(MAX_GLANCE_MEMBERS).any(is_position);
        is_usual && has_positions || (is_usual || has_positions) && !is_placed()
    }

    pub(super) fn is_field(self, key: &str) -> bool {
        self.0.table_target().is_ok_and(|target| target.schema.position(key).is_some())
    }

    /// Whether an object with this key cannot be taken apart, however large it is.
    pub(super) fn is_part_of_record(self, key: &str) -> bool {
        matches!(key, "geometry" | "event") || self.is_latitude(key)
    }

    fn is_latitude(self, key: &str) -> bool {
        is_latitude(key, &self.0.options.columns)
    }
}

impl Outer {
    /// One step further in, to within an object with these members.
    pub fn within(&self, members: &[Member]) -> Result<Outer, Fault> {
        if self.depth >= MAX_DEPTH {
            return Err(Cause::Malformed(format!("its records lie deeper than the limit of {MAX_DEPTH} levels")).into());
        }
        let mut inner = Outer { depth: self.depth + 1, ..self.clone() };
        inner.members.iter_mut().for_each(|(key, _)| key.insert_str(0, OUTER));
        members.iter().for_each(|(key, json)| inner.add(key, json));
        Ok(inner)
    }

    pub fn add(&mut self, key: &str, json: &str) {
        let bytes = self.bytes + key.len() + json.len();
        if json.starts_with('[') {
            if key.eq_ignore_ascii_case("columns") {
                self.columns = items(json).into_iter().map(|name| string(name).unwrap_or(name.into()).into()).collect();
            }
        } else if bytes <= MAX_INHERITED_BYTES && key != "type" {
            self.members.push((format!("{OUTER}{key}"), json.to_owned()));
            self.bytes = bytes;
        }
    }

    pub fn inherited(&self) -> impl Iterator<Item = (&str, &str)> {
        self.members.iter().map(|(key, json)| (&**key, &**json))
    }

    /// Columns with no name go by their numbers.
    pub fn column(&self, place: usize) -> Cow<'_, str> {
        self.columns.get(place).map_or_else(|| (place + 1).to_string().into(), Cow::from)
    }
}

/// The items of an array, or none.
pub(super) fn items(json: &str) -> Vec<&str> {
    serde_json::from_str::<Vec<&RawValue>>(json).unwrap_or_default().into_iter().map(RawValue::get).collect()
}

/// The first character within an array.
pub(super) fn first_item(json: &str) -> Option<char> {
    json.strip_prefix('[')?.trim_start().chars().next()
}

/// Whether a line that is too long to be seen whole begins as ours do.
fn begins_event(line: &str) -> bool {
    let start = &line[..line.floor_char_boundary(MAX_GLANCE_BYTES)];
    let mut keys = start.split('"').skip(1).step_by(2);
    keys.next() == Some("type") && matches!(keys.nth(1), Some("at" | "ts"))
}

const USUAL_LISTS: [&str; 17] = [
    "data",
    "features",
    "items",
    "results",
    "result",
    "records",
    "rows",
    "events",
    "reports",
    "positions",
    "locations",
    "points",
    "vehicles",
    "entity",
    "states",
    "value",
    "values",
];

/// SIRI, the most deeply wrapped of the common feeds, needs five.
const MAX_DEPTH: usize = 16;

/// How much of an array, and how many of the members beside it, are searched for a position.
const MAX_GLANCE_BYTES: usize = 4 << 10;
const MAX_GLANCE_MEMBERS: usize = 64;

/// Each record repeats what it inherits, so this bounds how much a document can grow.
pub(super) const MAX_INHERITED_BYTES: usize = 2 << 10;
