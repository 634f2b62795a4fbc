use std::borrow::Cow;

use memchr::memchr;

use crate::blocks::count_line_ends;
use crate::write::needs_guard;

/// Splits rows into cells, as RFC 4180 does. Unlike a general CSV parser it gives up on a quote that does not close
/// properly, so that one stray quote costs one row and not all that follow.
pub(crate) struct Splitter<'a> {
    pub cells: Vec<Cell<'a>>,
    delimiter: u8,
    /// How far into a row a quote may close.
    reach: usize,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Cell<'a> {
    /// Between the quotes, if there are any.
    raw: &'a str,
    pub quoted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Split {
    /// The row takes this many bytes and lines.
    Row {
        bytes: usize,
        lines: usize,
    },
    /// The text ends inside quotes.
    Unfinished,
    BadQuote,
    TooWide,
}

impl<'a> Splitter<'a> {
    pub fn new(delimiter: u8) -> Self {
        Splitter { cells: Vec::new(), delimiter, reach: MAX_QUOTED_BYTES }
    }

    pub fn holding(self, reach: usize) -> Self {
        Splitter { reach, ..self }
    }

    /// Splits the row at the start of the text into `cells`.
    #[inline]
    pub fn split(&mut self, text: &'a str) -> Split {
        let bytes = text.as_bytes();
        let (mut at, mut lines) = (0, 1);
        self.cells.clear();
        loop {
            let start = at + spaces(&bytes[at..]);
            if bytes.get(start) == Some(&b'"') {
                match self.quoted_cell(text, start + 1, &mut lines) {
                    Ok(end) => at = end,
                    Err(split) => return split,
                }
            } else {
                at = start + cell_length(&bytes[start..], self.delimiter);
                self.cells.push(Cell { raw: &text[start..at], quoted: false });
            }
            match bytes[at..] {
                [next, ..] if next == self.delimiter && self.cells.len() >= MAX_COLUMNS => return Split::TooWide,
                [next, ..] if next == self.delimiter => at += 1,
                [b'\r', b'\n', ..] => return Split::Row { bytes: at + 2, lines },
                [b'\n' | b'\r', ..] => return Split::Row { bytes: at + 1, lines },
                [] => return Split::Row { bytes: at, lines },
                _ => return Split::BadQuote,
            }
        }
    }

    /// Returns the place after the closing quote and any spaces.
    fn quoted_cell(&mut self, text: &'a str, start: usize, lines: &mut usize) -> Result<usize, Split> {
        let bytes = text.as_bytes();
        let reach = &bytes[..bytes.len().min(self.reach)];
        let mut end = start;
        let closed = loop {
            let Some(quote) = reach.get(end..).and_then(|rest| memchr(b'"', rest)) else { break false };
            end += quote;
            if bytes.get(end + 1) != Some(&b'"') {
                break true;
            }
            end += 2;
        };
        if !closed && bytes.len() >= self.reach {
            return Err(Split::BadQuote);
        }
        let raw = if closed { &text[start..end] } else { &text[start..] };
        if raw.bytes().any(|byte| byte <= b'\r') {
            *lines += count_line_ends(raw);
        }
        if *lines > MAX_ROW_LINES {
            return Err(Split::BadQuote);
        } else if !closed {
            return Err(Split::Unfinished);
        }
        self.cells.push(Cell { raw, quoted: true });
        Ok(end + 1 + spaces(&bytes[end + 1..]))
    }
}

impl<'a> Cell<'a> {
    /// Quotes keep the spaces within them.
    #[inline(always)]
    pub fn text(self) -> Cow<'a, str> {
        match self.quoted {
            false => self.trimmed().into(),
            true if self.raw.contains('"') => self.raw.replace("\"\"", "\"").into(),
            true => self.raw.into(),
        }
    }

    /// The text without the apostrophe that keeps a spreadsheet from taking it for a formula.
    #[inline(always)]
    pub fn unguarded(self) -> Cow<'a, str> {
        match self.text() {
            text if text.starts_with('\'') && needs_guard(&text) => text[1..].to_owned().into(),
            text => text,
        }
    }

    /// For numbers, times and names, which hold no quotes.
    #[inline]
    pub fn trimmed(self) -> &'a str {
        match self.raw.as_bytes() {
            [b'!'..=b'~', .., b'!'..=b'~'] => self.raw,
            _ => self.raw.trim_matches(|c: char| c.is_whitespace() || c == '\0' || c == '\u{feff}'),
        }
    }
}

#[inline]
fn spaces(bytes: &[u8]) -> usize {
    bytes.iter().take_while(|&&byte| byte == b' ').count()
}

/// Looks at eight bytes at once. Cells are too short to repay a call to `memchr3`.
#[inline]
fn cell_length(bytes: &[u8], delimiter: u8) -> usize {
    const ONES: u64 = u64::from_ne_bytes([1; 8]);
    let (words, tail) = bytes.as_chunks::<8>();
    for (place, word) in words.iter().enumerate() {
        let word = u64::from_le_bytes(*word);
        // The lowest high bit that is set marks the first byte equal to the needle.
        let equal = |needle: u8| {
            let difference = word ^ (ONES * u64::from(needle));
            difference.wrapping_sub(ONES) & !difference
        };
        let found = (equal(delimiter) | equal(b'\n') | equal(b'\r')) & (ONES << 7);
        if found != 0 {
            return place * 8 + found.trailing_zeros() as usize / 8;
        }
    }
    words.len() * 8 + tail.iter().take_while(|&&byte| byte != delimiter && byte != b'\n' && byte != b'\r').count()
}

/// As many as a spreadsheet can have.
const MAX_COLUMNS: usize = 16_384;

/// More than an id of nothing but line ends takes. A stream waits this long for a stray quote to close.
const MAX_ROW_LINES: usize = 1_000;

/// How far into a row a quote may close: room for a detailed shape as text.
const MAX_QUOTED_BYTES: usize = 4 << 20;
