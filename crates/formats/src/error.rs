use std::{fmt, io};

/// Why an input cannot be read. Its text is safe to print on a terminal.
#[derive(Debug, thiserror::Error)]
pub struct Error {
    /// The file's path, or `standard input`.
    pub input: String,
    pub line: Option<u64>,
    /// What `line` counts, if not lines.
    pub place: Option<&'static str>,
    pub cause: Cause,
}

#[derive(Debug, thiserror::Error)]
pub enum Cause {
    #[error("cannot be read: {0}")]
    Io(io::Error),
    #[error("is empty")]
    Empty,
    #[error(
        "looks like {looks_like}, not CSV, JSON, GeoJSON, GPX, Parquet, GTFS Realtime, NMEA \
         or SUMO's floating-car data; {advice}"
    )]
    Foreign { looks_like: &'static str, advice: &'static str },
    #[error("a line is longer than the limit of {0} MiB")]
    LongLine(usize),
    #[error(
        "cannot use a temporary file in {folder}: {0}; set TMPDIR to a folder with room",
        folder = escaped(&std::env::temp_dir().to_string_lossy())
    )]
    Scratch(io::Error),
    #[error("is a table, but the rules declare no event type for its rows")]
    NoTableType,
    /// A column is missing, or several could be one field. The text lists those found, and the mend.
    #[error("{0}")]
    Columns(String),
    #[error(
        "--time-format {0} is neither a strftime layout, such as '%d/%m/%Y %H:%M:%S', \
         nor one of s, ms, us, ns and spreadsheet"
    )]
    TimeFormat(String),
    #[error(
        "{value} could have its day or its month first, and no other date settles it; \
         pass --time-format '{day_first}' or --time-format '{month_first}'"
    )]
    AmbiguousDate { value: Box<str>, day_first: Box<str>, month_first: Box<str> },
    #[error(
        "{value} and {other} ({other_place} {other_line}) have day and month in different orders; \
         say which is right with --time-format"
    )]
    MixedDates { value: Box<str>, other: Box<str>, other_place: &'static str, other_line: u64 },
    #[error(
        "the time {0} could be a spreadsheet's count of days, or seconds; \
         pass --time-format spreadsheet or --time-format s"
    )]
    AmbiguousNumber(String),
    #[error("the header comes again with its columns in another order; give all parts of the file the same columns")]
    ReorderedHeader,
    #[error("{0}; without --strict this is counted, and reading goes on")]
    Strict(String),
    /// Why a document or a binary file cannot be read on. Its place, if it has one, is a line of the text.
    #[error("{0}")]
    Malformed(String),
    /// Why a reference table cannot be read.
    #[error("{0}")]
    Table(String),
    #[error("has no usable row{0}")]
    NoUsableRow(String),
}

/// An error that does not know its input's name yet. It can travel inside an `io::Error`.
#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub(crate) struct Fault {
    pub line: Option<u64>,
    pub cause: Cause,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}, {} {line}: {}", self.input, self.place.unwrap_or("line"), self.cause),
            None => write!(f, "{}: {}", self.input, self.cause),
        }
    }
}

impl Cause {
    pub(crate) fn at(self, line: u64) -> Fault {
        Fault { line: Some(line), cause: self }
    }
}

impl Fault {
    /// `place` is what the input's rows are counted in, if not in lines.
    pub fn of(self, input: &str, place: Option<&'static str>) -> Error {
        let Fault { line, mut cause } = self;
        if let Cause::MixedDates { other_place, .. } = &mut cause {
            *other_place = place.unwrap_or(other_place);
        }
        Error { input: input.to_owned(), line, place: place.filter(|_| !matches!(cause, Cause::Malformed(_))), cause }
    }
}

impl From<Cause> for Fault {
    fn from(cause: Cause) -> Self {
        Fault { line: None, cause }
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        error.downcast().unwrap_or_else(|error| Cause::Io(error).into())
    }
}

/// A piece of the input, made short and harmless, in backticks.
pub(crate) fn quoted(text: &str) -> String {
    match text.char_indices().nth(MAX_EXAMPLE_CHARS) {
        Some((end, _)) => format!("`{}…`", escaped(&text[..end])),
        None => format!("`{}`", escaped(text)),
    }
}

/// Spells out whatever a terminal would act on or hide.
pub(crate) fn escaped(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        if matches!(c, '"' | '\'' | '\\') { out.push(c) } else { out.extend(c.escape_debug()) }
    }
    out
}

/// Enough to know a row by, and short enough for one line of a message.
const MAX_EXAMPLE_CHARS: usize = 60;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn examples_are_short_and_cannot_drive_a_terminal() {
        assert_eq!(quoted("\x1b[2J\"é\"\u{9b}\u{202e}\n"), r#"`\u{1b}[2J"é"\u{9b}\u{202e}\n`"#);
        assert_eq!(quoted(&"é".repeat(100)), format!("`{}…`", "é".repeat(60)));
    }
}
