//! Results that were saved as CSV.

use super::{Records, quote};
use crate::blocks::{Blocks, split_line, to_text};
use crate::error::Fault;
use crate::table::sniff::DELIMITERS;
use crate::table::split::{Cell, Split, Splitter};

/// The delimiter, if the text begins with the header of such a table.
pub(crate) fn delimiter(head: &str) -> Option<u8> {
    DELIMITERS.into_iter().find(|&delimiter| {
        let mut splitter = Splitter::new(delimiter);
        splitter.split(split_line(head).0);
        splitter.cells.iter().map(|cell| cell.trimmed()).take(2).eq(["type", "at"])
    })
}

/// Each line of the table has its line among the records. What is no row is passed on as it is, and so is counted.
pub(crate) fn read(mut blocks: Blocks, delimiter: u8, records: &mut Records) -> Result<(), Fault> {
    let (mut names, mut unfinished): (Vec<String>, _) = (Vec::new(), String::new());
    // As in any table, `""` is empty text unless the writer quotes all.
    let mut quotes_all = false;
    loop {
        let block = blocks.next()?;
        let last = block.is_none();
        let text = unfinished + &to_text(block.unwrap_or_default()).0;
        let (mut splitter, mut rest) = (Splitter::new(delimiter).holding(MAX_ROW_BYTES), &*text);
        while !rest.is_empty() {
            rest = match splitter.split(rest) {
                Split::Unfinished if !last => break,
                Split::Row { bytes, lines } => {
                    let cells = &splitter.cells;
                    if names.is_empty() {
                        names = cells.iter().map(|cell| cell.text().into_owned()).collect();
                        quotes_all = cells[0].quoted;
                    }
                    row(&names, cells, quotes_all, split_line(rest).0, records)?;
                    (1..lines).try_for_each(|_| records.blank())?;
                    &rest[bytes..]
                }
                _ => {
                    records.json(split_line(rest).0)?;
                    split_line(rest).1
                }
            };
        }
        if last {
            return Ok(());
        }
        unfinished = rest.to_owned();
    }
}

fn row(names: &[String], cells: &[Cell], quotes_all: bool, line: &str, records: &mut Records) -> Result<(), Fault> {
    if cells.iter().all(|cell| cell.trimmed().is_empty())
        || cells.iter().map(|cell| cell.text()).eq(names.iter().map(String::as_str))
    {
        return records.blank();
    }
    let json = |cell: &Cell| match cell.unguarded() {
        text if text.is_empty() && (quotes_all || !cell.quoted) => "null".to_owned(),
        text => quote(&text),
    };
    let values: Vec<_> = cells.iter().map(json).collect();
    let row: Vec<_> = names.iter().zip(&values).map(|(name, json)| (&**name, &**json)).collect();
    if cells.len() == names.len() && records.result(&row)? { Ok(()) } else { records.json(line) }
}

/// As long as a line may be: a cell may hold a large shape or array.
const MAX_ROW_BYTES: usize = crate::blocks::MAX_LINE_BYTES;
