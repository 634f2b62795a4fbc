use std::{fmt, io};

use crate::fcd::Flaw;

/// Why an input cannot be read. Its text is safe to print on a terminal.
#[derive(Debug, thiserror::Error)]
pub struct Error {
    /// The file's path, or `standard input`.
    pub input: String,
    pub line: Option<u64>,
    pub cause: Cause,
}

#[derive(Debug, thiserror::Error)]
pub enum Cause {
    #[error("cannot be read: {0}")]
    Io(io::Error),
    #[error("is empty")]
    Empty,
    #[error("looks like {looks_like}, not a table (CSV) or JSON lines; {advice}")]
    Foreign { looks_like: &'static str, advice: &'static str },
    #[error("a line is longer than the limit of {0} MiB")]
    LongLine(usize),
    #[error(
        "holds more than {0}, the limit for a file, which is sorted in memory; \
         sort it by time and pass it on standard input (--input -)"
    )]
    TooLarge(String),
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
    AmbiguousDate { value: String, day_first: String, month_first: String },
    #[error(
        "{value} and {other} (line {other_line}) have day and month in different orders; \
         say which is right with --time-format"
    )]
    MixedDates { value: String, other: String, other_line: u64 },
    #[error(
        "the time {0} could be a spreadsheet's count of days, or seconds; \
         pass --time-format spreadsheet or --time-format s"
    )]
    AmbiguousNumber(String),
    #[error("the header comes again with its columns in another order; give all parts of the file the same columns")]
    ReorderedHeader,
    #[error("{0}; without --strict this is counted, and reading goes on")]
    Strict(String),
    /// Why SUMO's floating-car data cannot be read.
    #[error("{0}")]
    Fcd(String),
    /// Why a reference table cannot be read.
    #[error("{0}")]
    Table(String),
    #[error("has no usable row{0}")]
    NoUsableRow(String),
}

/// An error that does not know its input's name yet.
#[derive(Debug)]
pub(crate) struct Fault {
    pub line: Option<u64>,
    pub cause: Cause,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}, line {line}: {}", self.input, self.cause),
            None => write!(f, "{}: {}", self.input, self.cause),
        }
    }
}

impl Cause {
    pub(crate) fn at(self, line: u64) -> Fault {
        Fault { line: Some(line), cause: self }
    }
}

impl From<Cause> for Fault {
    fn from(cause: Cause) -> Self {
        Fault { line: None, cause }
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        match error.downcast() {
            Ok(Flaw { line, why }) => Cause::Fcd(why).at(line),
            Err(error) => Cause::Io(error).into(),
        }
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
