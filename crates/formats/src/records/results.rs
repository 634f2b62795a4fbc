//! Puts events together again from the rows of our own tables, which `write::Layout` describes.

use super::Records;
use crate::error::Fault;
use crate::json::value::string;
use crate::write::{POSITION, write_string};

/// A result to whose list the next rows may add.
pub(super) struct OpenList {
    /// The JSON of its `type` and its `at`.
    head: (String, String),
    position: u64,
    rows: usize,
}

impl Records {
    /// Whether a table with these columns may hold our results. Who names columns has another table in mind.
    pub(super) fn may_be_results<'a>(&self, mut names: impl Iterator<Item = &'a str> + Clone) -> bool {
        self.context.options.columns.0.is_empty()
            && names.clone().any(|name| name == "type")
            && names.any(|name| name == "at")
    }

    /// Adds a row that may be one of our results. Says whether it was.
    pub(super) fn result(&mut self, cells: &[(&str, &str)]) -> Result<bool, Fault> {
        let cell = |name: &str| cells.iter().find(|(key, _)| *key == name).map(|&(_, json)| json);
        let is_time = |at: &&str| at.trim_start_matches(['"', '-']).starts_with(|c: char| c.is_ascii_digit());
        let (Some(ty), Some(at)) = (cell("type"), cell("at").filter(is_time)) else { return Ok(false) };
        let Some(name) = string(ty) else { return Ok(false) };
        let mut fields: Vec<_> = cells
            .iter()
            .filter(|(key, json)| !matches!(*key, "type" | "at") && *json != "null")
            .map(|&(key, json)| (within(key, &name).unwrap_or(key), json))
            .collect();
        fields.sort_by(|(a, _), (b, _)| a.split('.').cmp(b.split('.')));
        let list = fields.iter().find_map(|&(key, json)| {
            Some((key.strip_suffix(POSITION)?.strip_suffix('.')?, json.trim_matches('"').parse::<f64>().ok()? as u64))
        });
        let in_list = |key| within(key, list?.0);
        let own: Vec<_> = fields.iter().copied().filter(|&(key, _)| in_list(key).is_none()).collect();
        let item = fields.iter().filter_map(|&(key, json)| Some((in_list(key).filter(|&key| key != POSITION)?, json)));

        let position = list.map_or(0, |(_, position)| position);
        let goes_on =
            |open: &OpenList| (&*open.head.0, &*open.head.1) == (ty, at) && (1..position).contains(&open.position);
        if !self.list.as_ref().is_some_and(goes_on) {
            self.close_list();
        }
        let start = self.text.len();
        if let Some(open) = &mut self.list {
            (open.position, open.rows) = (position, open.rows + 1);
            self.text.push(b',');
        } else {
            self.text.extend(format!(r#"{{"type":{ty},"at":{at},"event":{{"#).bytes());
            write_members(&mut self.text, &own, 0);
            let Some((list, _)) = list else {
                self.text.extend(b"}}");
                return self.end_line(start).map(|()| true);
            };
            self.text.extend((!own.is_empty()).then_some(b','));
            write_string(&mut self.text, list);
            self.text.extend(b":[");
            self.list = Some(OpenList { head: (ty.to_owned(), at.to_owned()), position, rows: 1 });
        }
        if position > 0 {
            self.text.push(b'{');
            write_members(&mut self.text, &item.collect::<Vec<_>>(), 0);
            self.text.push(b'}');
        }
        self.join_lines(start);
        self.send_if_due().map(|()| true)
    }

    /// Adds a line that holds nothing, and ends no list.
    pub(super) fn blank(&mut self) -> Result<(), Fault> {
        let Some(open) = &mut self.list else { return self.json("") };
        open.rows += 1;
        Ok(())
    }

    /// Blank lines stand for the later rows, so that lines still count rows.
    pub(super) fn close_list(&mut self) {
        if let Some(OpenList { rows, .. }) = self.list.take() {
            self.text.extend(b"]}}");
            self.text.extend(std::iter::repeat_n(b'\n', rows));
        }
    }
}

/// `b.c` for `a.b.c` within `a`.
fn within<'a>(key: &'a str, parent: &str) -> Option<&'a str> {
    key.strip_prefix(parent)?.strip_prefix('.')
}

/// The members are in order of their keys, whose dots make nested objects.
fn write_members(out: &mut Vec<u8>, members: &[(&str, &str)], depth: usize) {
    fn parent(key: &str, depth: usize) -> Option<&str> {
        key.split_once('.').map(|(parent, _)| parent).filter(|_| depth < MAX_DEPTH)
    }
    let siblings = members.chunk_by(|a, b| parent(a.0, depth).is_some() && parent(a.0, depth) == parent(b.0, depth));
    for (place, group) in siblings.enumerate() {
        out.extend((place > 0).then_some(b','));
        let (key, json) = group[0];
        write_string(out, parent(key, depth).unwrap_or(key));
        out.push(b':');
        let Some(parent) = parent(key, depth) else {
            out.extend_from_slice(json.as_bytes());
            continue;
        };
        out.push(b'{');
        let inner: Vec<_> = group.iter().map(|&(key, json)| (&key[parent.len() + 1..], json)).collect();
        write_members(out, &inner, depth + 1);
        out.push(b'}');
    }
}

/// Deeper than any event type nests, and shallow enough for the stack.
const MAX_DEPTH: usize = 64;
