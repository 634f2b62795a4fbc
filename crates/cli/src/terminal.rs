//! Writing to standard output and error, neither of which may panic when its pipe has closed.

use std::io::IsTerminal;

use throng_epl::{Diagnostic, SourceFile};
use throng_model::Time;

use crate::logs::Format;

/// Prints a line of results. A closed pipe is an `io::Error`, which ends the command quietly.
macro_rules! say {
    ($($format:tt)*) => {{
        use std::io::Write;
        writeln!(std::io::stdout(), $($format)*)
    }};
}

/// Prints a line for people. If nobody reads it, the work goes on.
macro_rules! note {
    ($($format:tt)*) => {{
        use std::io::Write;
        let _ = std::io::stderr().write_all($crate::logs::line(format!($($format)*)).as_bytes());
    }};
}

pub(crate) use {note, say};

pub fn show_diagnostics(files: &[SourceFile], diagnostics: &[Diagnostic]) {
    let is_for_people = std::io::stderr().is_terminal() && Format::chosen() == Format::Text;
    let colour = is_for_people && std::env::var_os("NO_COLOR").is_none_or(|set| set.is_empty());
    diagnostics.iter().take(MAX_SHOWN).for_each(|diagnostic| note!("{}\n", diagnostic.render(files, colour)));
    if diagnostics.len() > MAX_SHOWN {
        note!("and {} more", diagnostics.len() - MAX_SHOWN);
    }
}

/// An error and its causes in one line. Some have their cause in their own text too, and it is told once.
pub fn described(error: &anyhow::Error) -> String {
    let texts = error.chain().map(|cause| cause.to_string());
    texts.reduce(|all, cause| if all.ends_with(&cause) { all } else { format!("{all}: {cause}") }).unwrap_or_default()
}

/// `3 statements`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Text from another process, with nothing left in it that could steer a terminal.
pub fn harmless(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// One harmless line, short enough to be announced to a whole deployment.
pub fn brief(text: &str) -> String {
    let end = text.floor_char_boundary(MAX_BRIEF_BYTES);
    harmless(&text[..end]) + if end < text.len() { "…" } else { "" }
}

/// In UTC.
pub fn clock(time: Time) -> String {
    jiff::Timestamp::from_millisecond(time).map_or(time.to_string(), |time| time.strftime("%H:%M:%S").to_string())
}

/// In UTC, as ISO 8601 has it, to the second.
pub fn date(time: Time) -> String {
    jiff::Timestamp::from_millisecond(time).map_or(time.to_string(), |time| time.strftime("%FT%TZ").to_string())
}

/// More would scroll the first, which is the one to mend, out of sight.
const MAX_SHOWN: usize = 20;

/// A path and a database's message fit.
const MAX_BRIEF_BYTES: usize = 400;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cause_is_told_once() {
        let error = anyhow::anyhow!("the disk is full").context("cannot write: the disk is full").context("no token");
        assert_eq!(described(&error), "no token: cannot write: the disk is full");
    }
}
