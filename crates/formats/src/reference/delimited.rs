//! CSV and its kin.

use std::cmp::Reverse;

use throng_model::{Schema, Type, Value};

use super::cell::names_an_id;
use super::sheet::{Sheet, Typing};
use crate::blocks::{count_line_ends, split_line};
use crate::error::{Fault, quoted};
use crate::scalar::{self, Decimal};
use crate::table::sniff::{DELIMITERS, commonest, declared_delimiter, sample};
use crate::table::split::{Cell, Split, Splitter};
use crate::table::{BAD_QUOTE, TOO_NARROW, TOO_WIDE};
use crate::time::TimeFormat;
use crate::{Cause, Effect};

pub(super) fn read(whole: &str, expected: Option<&Schema>) -> Result<Sheet, Fault> {
    let (first, rest) = split_line(whole.trim_start_matches(['\r', '\n']));
    let (delimiter, text) = declared_delimiter(first).map_or_else(|| (delimiter(whole), whole), |said| (said, rest));
    let mut rows = Rows { splitter: Splitter::new(delimiter), text, line: 1 };
    rows.line += count_line_ends(&whole[..whole.len() - text.len()]) as u64;
    let mut sheet = Sheet::default();
    let header = header(&mut rows, expected, &mut sheet)?;
    let names: Vec<_> = header.iter().map(|cell| cell.text().trim().to_owned()).collect();
    let named = names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
    for name in &names[..named] {
        sheet.add_column(name, if names_an_id(name) { Typing::Known(Type::String) } else { Typing::BySpelling });
    }
    // Writers that quote only where they must leave their header bare.
    let quotes_mean_text = !header.iter().all(|cell| cell.quoted || cell.trimmed().is_empty());
    let value = |cell: &Cell| match cell.text() {
        text if text.is_empty() && !(cell.quoted && quotes_mean_text) => Value::Null,
        text => Value::from(&*text),
    };
    while let Some((line, row, split)) = rows.next(names.len()) {
        let (cells, example) = (&rows.splitter.cells, || quoted(split_line(row).0));
        let is_header = || cells.len() >= named && cells.iter().zip(&names).all(|(cell, name)| cell.trimmed() == name);
        let (effect, cause) = match split {
            _ if row.starts_with("# ") => (Effect::Noted, "the line is passed over as a comment"),
            Err(cause) => (Effect::Skipped, cause),
            Ok(()) if filled(cells) == 0 || row == "\x1a" || named > 1 && is_header() => continue,
            Ok(()) if filled(cells.get(named..).unwrap_or_default()) > 0 => (Effect::Skipped, TOO_WIDE),
            Ok(()) => {
                sheet.push_at(line, cells.iter().take(named).map(value).collect()).map_err(|cause| cause.at(line))?;
                if cells.len() >= named {
                    continue;
                }
                (Effect::Nulled, TOO_NARROW)
            }
        };
        sheet.summary.count(effect, "", cause, line, example);
    }
    if let Some(fault) = sheet.summary.first_fault().filter(|_| sheet.rows.is_empty()) {
        return Err(Cause::NoUsableRow(format!("; {}", fault.describe())).at(fault.first_line));
    }
    if let [(line, first), (_, second), ..] = &sheet.rows[..]
        && are_units(first, second)
    {
        sheet.summary.note(format!("passed over line {line}, which gives the columns' units"));
        sheet.rows.remove(0);
    }
    // It stays, since that may be a name too.
    if let Some((line, last)) = sheet.rows.last()
        && let Some(Value::Text(first)) = last.first()
        && ["total", "totals", "sum", "grand total"].contains(&&*first.trim_end_matches(':').to_lowercase())
    {
        sheet.summary.count(Effect::Noted, "", "what may be a total is read as data", *line, || quoted(first));
    }
    find_decimal_marks(&mut sheet, delimiter);
    Ok(sheet)
}

struct Rows<'a> {
    splitter: Splitter<'a>,
    text: &'a str,
    line: u64,
}

impl<'a> Rows<'a> {
    /// The next row's line and text, and whether `splitter` has its cells.
    fn next(&mut self, width: usize) -> Option<(u64, &'a str, Result<(), &'static str>)> {
        let (text, line) = (Some(self.text).filter(|text| !text.is_empty())?, self.line);
        let one_line = |cause| (text.len() - split_line(text).1.len(), 1, Err(cause));
        let (bytes, lines, split) = match self.splitter.split(text) {
            // Two stray quotes that pair up seldom leave the right number of cells.
            Split::Row { lines: 2.., .. } if width > 0 && self.splitter.cells.len() != width => one_line(BAD_QUOTE),
            Split::Row { bytes, lines } => (bytes, lines as u64, Ok(())),
            Split::TooWide => one_line(TOO_WIDE),
            Split::Unfinished | Split::BadQuote => one_line(BAD_QUOTE),
        };
        (self.text, self.line) = (&text[bytes..], line + lines);
        Some((line, &text[..bytes], split))
    }
}

/// The one that cuts most lines into the same number of cells, and then into more.
fn delimiter(text: &str) -> u8 {
    let merit = |delimiter: u8| {
        let rows = sample(text, delimiter);
        let width = commonest(rows.iter().map(Vec::len)).filter(|&width| width > 1)?;
        // Decimal commas cut all lines but the header.
        let has_header = rows.iter().any(|row| row.len() >= width && !has_values(row));
        Some((has_header, rows.iter().filter(|row| row.len() == width).count(), delimiter != b',', width))
    };
    DELIMITERS.into_iter().filter_map(|d| Some((Reverse(merit(d)?), d))).min().map_or(b',', |(_, best)| best)
}

/// Leaves `rows` after the header. Above it there may be titles, and names of groups of columns.
fn header<'a>(rows: &mut Rows<'a>, expected: Option<&Schema>, sheet: &mut Sheet) -> Result<Vec<Cell<'a>>, Fault> {
    let mut top = Vec::new();
    while let Some((line, text, split)) = rows.next(0).filter(|_| top.len() < MAX_TOP_ROWS) {
        if split.is_ok() && filled(&rows.splitter.cells) > 0 {
            top.push((line, text, rows.splitter.cells.clone(), (rows.text, rows.line)));
        }
    }
    let cells = |place: usize| &top[place].2[..];
    let width = commonest(top.iter().map(|(_, _, cells, _)| cells.len())).ok_or(Cause::Empty)?;
    let widest = (0..top.len()).map(|place| filled(cells(place))).max().unwrap_or(0).min(width);
    let is_table = |&place: &usize| filled(cells(place)) * 2 > widest && !top[place].1.starts_with("# ");
    let has = |place: usize, name: &str| cells(place).iter().any(|cell| cell.text().trim().eq_ignore_ascii_case(name));
    let known = expected.and_then(|schema| (0..top.len()).find(|&at| schema.field_names().all(|name| has(at, name))));
    let data = (0..top.len()).filter(is_table).find(|&at| has_values(cells(at)) && cells(at).len() >= width);
    let above = (0..data.unwrap_or(top.len())).filter(is_table).filter(|&place| !has_values(cells(place)));
    // In a table of nothing but text, a fuller row further down is just data.
    let guess = above.take(if data.is_some() { MAX_HEADER_ROWS } else { 1 }).min_by_key(|&place| {
        let cells = cells(place);
        Reverse(
            filled(cells) + usize::from(cells.len() > 2 && cells[0].trimmed().is_empty() && filled(&cells[1..2]) > 0),
        )
    });
    let Some(place) = known.or(guess) else {
        let (line, text, ..) = top[data.unwrap_or(0)];
        let row = quoted(split_line(text).0);
        let mend = "add a line that names the columns, or declare `columns` if these are their names";
        return Err(Cause::Table(format!("there is no header above {row}; {mend}")).at(line));
    };
    if place > 0 {
        let first = quoted(split_line(top[0].1).0);
        sheet.summary.note(format!("passed over {place} line(s) above the table, from {first}"));
    }
    (rows.text, rows.line) = top[place].3;
    Ok(top.swap_remove(place).2)
}

fn filled(cells: &[Cell]) -> usize {
    cells.iter().filter(|cell| !cell.trimmed().is_empty()).count()
}

fn has_values(cells: &[Cell]) -> bool {
    cells.iter().any(|cell| is_value(cell.trimmed()))
}

fn is_value(text: &str) -> bool {
    scalar::double(text, Decimal::Either).is_some() || TimeFormat::Usual(None).parse(text).is_ok()
}

/// Loggers and scientific exports put such a row under the header. It would turn each column of numbers into text.
fn are_units(row: &[Value], next: &[Value]) -> bool {
    let is_unit = |(place, cell): (usize, &Value)| {
        let Value::Text(text) = cell else { return true };
        let bare = text.trim().trim_matches(['[', ']', '(', ')']).to_lowercase();
        let heads_values = matches!(next.get(place), Some(Value::Text(below)) if is_value(below.trim()));
        matches!(&*bare, "" | "-") || heads_values && UNITS.split(' ').any(|unit| unit == bare)
    };
    row.iter().enumerate().all(is_unit)
}

/// A column that does not show its own mark has that of the others.
fn find_decimal_marks(sheet: &mut Sheet, delimiter: u8) {
    let shown = |column| {
        let texts =
            sheet.cells(column).filter_map(|value| if let Value::Text(text) = value { Some(text) } else { None });
        let marks = texts.take(MARK_SAMPLE).filter_map(|text| scalar::decimal_shown(text));
        commonest(marks.map(|mark| mark == Decimal::Comma))
    };
    let commas: Vec<_> = (0..sheet.columns.len()).map(shown).collect();
    let usual = commonest(commas.iter().flatten().copied());
    for (column, comma) in sheet.columns.iter_mut().zip(commas) {
        let name = column.name.to_ascii_lowercase();
        let is_degrees =
            ["lat", "latitude", "lon", "lng", "longitude"].contains(&name.rsplit('_').next().unwrap_or(""));
        column.decimal = match comma.or(usual) {
            _ if is_degrees => Decimal::Either,
            Some(true) => Decimal::Comma,
            Some(false) => Decimal::Point,
            None if delimiter == b',' => Decimal::Point,
            None => Decimal::Unknown,
        };
    }
}

const UNITS: &str = "m km cm ft mi nm ms s sec min h m/s km/h kmh kph mph kn kt knots ° deg degrees degrees_north \
    degrees_east % kg t l °c utc";

/// The rows among which the header must be.
const MAX_TOP_ROWS: usize = 200;

/// A title, groups of columns, and the names themselves.
const MAX_HEADER_ROWS: usize = 3;

const MARK_SAMPLE: usize = 10_000;
