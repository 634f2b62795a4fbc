//! Delimited tables.

pub(crate) mod sniff;
pub(crate) mod split;

mod date;

pub(crate) use sniff::{Format, sniff};

use throng_model::{Type, Value};

use crate::batch::Builder;
use crate::blocks::{count_line_ends, split_line};
use crate::error::quoted;
use crate::scalar::{self, Decimal};
use crate::time::TimeFormat;
use crate::{Cause, Effect, json};
use split::{Cell, Split, Splitter};

/// How the rows of one table are read.
pub(crate) struct Layout {
    delimiter: u8,
    /// Empty where there is none.
    header: Vec<String>,
    /// How many cells a row has. A header may end in columns with no name, which rows may leave out.
    width: std::ops::RangeInclusive<usize>,
    time: usize,
    /// The column of dates, where `time` has only the time of day.
    date: Option<usize>,
    time_format: TimeFormat,
    fields: Vec<Fill>,
    /// Whether `""` is empty text rather than null. Writers that quote only where they must leave their header bare.
    quotes_mean_text: bool,
}

struct Fill {
    field: usize,
    column: usize,
    ty: Type,
    decimal: Decimal,
}

impl Layout {
    /// Parses the rows of a block. Unless it is the last, a row that is still in quotes at its end is left unfinished.
    pub fn parse(&self, mut text: &str, last: bool, builder: &mut Builder) {
        let mut splitter = Splitter::new(self.delimiter);
        let mut joined = String::new();
        while !text.is_empty() && !builder.stopped() {
            let cause = match splitter.split(text) {
                // Two stray quotes that pair up seldom leave the right number of cells.
                Split::Row { lines: 2.., .. } if !self.width.contains(&splitter.cells.len()) => BAD_QUOTE,
                Split::Row { bytes, lines: 2.. } if self.swallows_rows(&text[..bytes]) => BAD_QUOTE,
                Split::Row { bytes, lines } => {
                    let (row, rest) = text.split_at(bytes);
                    if self.row(row, &splitter.cells, &mut joined, builder) && builder.batch.summary.used == 1 {
                        builder.fit(count_line_ends(rest) + 2);
                    }
                    if lines > 1 {
                        builder.count(Effect::Noted, "", "a cell in quotes spans several lines", || quoted(row));
                    }
                    builder.line += lines as u64;
                    text = rest;
                    continue;
                }
                Split::Unfinished if !last && splitter.cells.len() < *self.width.end() => {
                    builder.batch.unfinished = text.len();
                    return;
                }
                Split::Unfinished | Split::BadQuote => BAD_QUOTE,
                Split::TooWide => TOO_WIDE,
            };
            let (line, rest) = split_line(text);
            builder.skip(cause, line);
            builder.line += 1;
            text = rest;
        }
    }

    /// Says whether the row became an event.
    #[inline]
    fn row(&self, row: &str, cells: &[Cell], joined: &mut String, builder: &mut Builder) -> bool {
        let cell = |column: usize| cells.get(column).copied().unwrap_or_default();
        let short = cells.len() < *self.width.start();
        let time_text = match self.date {
            None => cell(self.time).trimmed(),
            Some(date) => {
                self.time_format.join(cell(date).trimmed(), cell(self.time).trimmed(), joined);
                joined
            }
        };
        let time = if cells.iter().skip(*self.width.end()).any(|cell| !cell.trimmed().is_empty()) {
            Err(TOO_WIDE)
        } else if row.starts_with("# ") {
            builder.count(Effect::Noted, "", "the line is passed over as a comment", || quoted(split_line(row).0));
            return false;
        } else if short && (cells.len() <= self.time || !row.ends_with(['\n', '\r'])) {
            Err("row is cut short")
        } else {
            builder.time(&self.time_format, time_text)
        };
        let time = match time {
            Ok(time) => time,
            Err(_) if self.is_filler(row, cells) => return false,
            Err(_) if self.is_header_reordered(cells) => {
                builder.batch.fault = Some(Cause::ReorderedHeader.at(builder.line));
                return false;
            }
            Err(cause) => {
                let about_time = cause.starts_with("time") && !time_text.trim().is_empty();
                builder.skip(cause, if about_time { time_text } else { split_line(row).0 });
                return false;
            }
        };

        for Fill { field, column, ty, decimal } in &self.fields {
            let cell = cell(*column);
            let value = match ty {
                Type::String => match cell.unguarded() {
                    text if text.is_empty() && !(cell.quoted && self.quotes_mean_text) => continue,
                    text => Some(Value::from(&*text)),
                },
                _ if cell.trimmed().is_empty() => continue,
                Type::Double => {
                    builder.set_double(*field, scalar::double(cell.trimmed(), *decimal), cell.trimmed());
                    continue;
                }
                Type::Array(_) | Type::Event(_) => json::parse_value(cell.text().trim(), ty),
                Type::Geometry => scalar::parse(&cell.text(), ty, *decimal),
                _ => scalar::parse(cell.trimmed(), ty, *decimal),
            };
            builder.set(*field, value, cell.trimmed());
        }
        let ty = builder.context.options.table_type;
        builder.set_ts(&builder.context.targets[ty], time);
        if short && builder.context.options.strict {
            builder.count(Effect::Nulled, "", TOO_NARROW, || quoted(split_line(row).0));
            return false;
        }
        let kept = builder.commit(ty, time, row);
        if short && kept {
            builder.count(Effect::Nulled, "", TOO_NARROW, || quoted(split_line(row).0));
        }
        kept
    }

    /// Whether the lines of what seems one row are rows themselves, joined by two stray quotes in one column.
    #[cold]
    fn swallows_rows(&self, row: &str) -> bool {
        let is_row = |line: &str| {
            let cells: Vec<_> = line.split(char::from(self.delimiter)).collect();
            let is_time = |cell: &&str| self.time_format.parse(cell.trim_matches([' ', '"'])).is_ok();
            self.width.contains(&cells.len()) && cells.get(self.date.unwrap_or(self.time)).is_some_and(is_time)
        };
        let mut lines = row.split(['\r', '\n']);
        lines.next().is_some_and(is_row) && lines.any(is_row)
    }

    /// The rows after such a line would be read with their fields exchanged.
    #[cold]
    fn is_header_reordered(&self, cells: &[Cell]) -> bool {
        let has = |name: &String| cells.iter().any(|cell| cell.trimmed().eq_ignore_ascii_case(name));
        !self.header.is_empty() && self.header.iter().filter(|name| !name.is_empty()).all(has)
    }

    /// Whether a row is blank, or the header again, as where files were joined.
    #[cold]
    fn is_filler(&self, row: &str, cells: &[Cell]) -> bool {
        let names = cells.iter().map(|cell| cell.trimmed());
        let is_header = cells.len() >= *self.width.start()
            && !self.header.is_empty()
            && names.clone().zip(&self.header).all(|(cell, name)| cell.eq_ignore_ascii_case(name));
        is_header || row == "\x1a" || names.clone().all(str::is_empty)
    }
}

pub(crate) const BAD_QUOTE: &str = "a quote is not closed properly";
pub(crate) const TOO_WIDE: &str = "row has more cells than the table has columns";
pub(crate) const TOO_NARROW: &str = "row has fewer cells than the table has columns";
