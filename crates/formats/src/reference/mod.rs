//! Reference tables: whole files of rows that have no time.

mod cell;
mod delimited;
mod features;
mod gtfs;
mod sheet;

pub use sheet::Sheet;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use throng_model::Schema;

use crate::blocks::to_text;
use crate::error::{Fault, escaped};
use crate::source::{self, Bytes};
use crate::{Cause, Error, foreign};

/// What a path holds, by its content.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Container {
    /// One table: CSV, GeoJSON or JSON.
    Text,
    /// A folder or a zip archive.
    Gtfs,
    Sqlite,
}

impl Container {
    pub fn of(path: &Path) -> Result<Self, Error> {
        let find = || {
            let metadata = path.metadata()?;
            // To look into a pipe would use it up.
            if !metadata.is_file() {
                return Ok(if metadata.is_dir() { Container::Gtfs } else { Container::Text });
            }
            let mut head = Vec::new();
            File::open(path)?.take(source::HEAD_BYTES as u64).read_to_end(&mut head)?;
            Ok(match foreign::recognize(&head) {
                Some((foreign::ZIP, _)) => Container::Gtfs,
                Some((foreign::SQLITE, _)) => Container::Sqlite,
                _ => Container::Text,
            })
        };
        find().map_err(|fault| located(&path.to_string_lossy(), fault))
    }
}

impl Sheet {
    /// Reads CSV, GeoJSON or JSON. Columns that are `expected` help to find a header.
    pub fn read(path: &Path, expected: Option<&Schema>) -> Result<Sheet, Error> {
        let read = || {
            let (text, legacy) = whole_text(Box::new(File::open(path)?))?;
            let mut sheet =
                if features::is_json(&text) { features::read(&text)? } else { delimited::read(&text, expected)? };
            crate::decode::note_encoding(legacy, &mut sheet.summary);
            Ok(sheet)
        };
        read().map_err(|fault| located(&path.to_string_lossy(), fault))
    }

    /// Reads one file of a static GTFS feed, such as `stops`.
    pub fn read_gtfs(feed: &Path, table: &str) -> Result<Sheet, Error> {
        let name = feed.to_string_lossy();
        let bytes = gtfs::member(feed, table).map_err(|fault| located(&name, fault))?;
        let read = || {
            let Some(bytes) = bytes else { return gtfs::absent(table) };
            let (text, legacy) = whole_text(Box::new(std::io::Cursor::new(bytes)))?;
            let mut sheet = gtfs::interpret(table, delimited::read(&text, None)?)?;
            crate::decode::note_encoding(legacy, &mut sheet.summary);
            Ok(sheet)
        };
        read().map_err(|fault| located(&format!("{name}/{table}.txt"), fault))
    }
}

/// Also says whether some of it was not UTF-8.
fn whole_text(bytes: Bytes) -> Result<(String, bool), Fault> {
    let (head, rest) = source::unwrap(bytes)?;
    let (text, legacy) = to_text(whole(head.chain(rest))?);
    let text = unfenced(text);
    let head = &text.as_bytes()[..text.len().min(source::HEAD_BYTES)];
    match foreign::recognize(head).filter(|_| !features::is_json(&text)) {
        Some((looks_like, advice)) => Err(foreign_table(looks_like, advice)),
        None => Ok((text, legacy)),
    }
}

/// Without the Markdown fence that came along with pasted text. Its lines keep their numbers.
fn unfenced(text: String) -> String {
    let inside = text.strip_prefix("```").and_then(|rest| rest.trim_end().strip_suffix("```"));
    inside.and_then(|inside| Some(inside[inside.find(['\r', '\n'])?..].to_owned())).unwrap_or(text)
}

fn foreign_table(looks_like: &str, advice: &str) -> Fault {
    Cause::Table(format!("looks like {looks_like}, not CSV, GeoJSON, GTFS or SQLite; {advice}")).into()
}

fn whole(bytes: impl Read) -> Result<Vec<u8>, Fault> {
    let mut all = Vec::new();
    match bytes.take(MAX_TEXT_BYTES + 1).read_to_end(&mut all)? as u64 > MAX_TEXT_BYTES {
        true => Err(Cause::Table(format!("is larger than a table's limit of {} GiB", MAX_TEXT_BYTES >> 30)).into()),
        false => Ok(all),
    }
}

fn located(name: &str, fault: Fault) -> Error {
    fault.of(&escaped(name), None)
}

/// Unpacked. The `stop_times.txt` of a whole small country fits.
const MAX_TEXT_BYTES: u64 = 1 << 30;
