use std::io::Read;

use memchr::{memchr_iter, memchr2};
use serde::de::IgnoredAny;

use crate::Cause;
use crate::blocks::to_text;
use crate::error::{Fault, quoted};
use crate::json::value::mend;
use crate::source::Bytes;

/// Takes one JSON value after another from text that may be larger than memory.
///
/// It only finds where a value ends, and serde_json checks it. That could not stop short of a large value, or pass
/// Python's `NaN`.
pub(super) struct Scanner {
    bytes: Bytes,
    buffer: Vec<u8>,
    at: usize,
    line: u64,
}

impl Scanner {
    pub fn new(bytes: Bytes) -> Self {
        Scanner { bytes, buffer: Vec::new(), at: 0, line: 1 }
    }

    /// The next byte that is not white space, or None at the end.
    pub fn peek(&mut self) -> Result<Option<u8>, Fault> {
        while self.at < self.buffer.len() || self.fill()? {
            match self.buffer[self.at] {
                // Besides white space: the separator of JSON text sequences, and DOS's end of file.
                byte @ (b' ' | b'\t' | b'\r' | b'\n' | 0x1e | 0x1a) => self.line += u64::from(byte == b'\n'),
                byte => return Ok(Some(byte)),
            }
            self.at += 1;
        }
        Ok(None)
    }

    /// The first byte of the next document, after any lines of comment.
    pub fn next_document(&mut self) -> Result<Option<u8>, Fault> {
        while matches!(self.peek()?, Some(b'/' | b'#' | b'`')) {
            while (self.at < self.buffer.len() || self.fill()?) && !matches!(self.buffer[self.at], b'\r' | b'\n') {
                self.at += 1;
            }
        }
        self.peek()
    }

    pub fn eat(&mut self, byte: u8) -> Result<bool, Fault> {
        let found = self.peek()? == Some(byte);
        self.at += usize::from(found);
        Ok(found)
    }

    /// Steps to the next item of an array or an object, and says whether there is one. A last comma is let pass.
    pub fn next_item(&mut self, first: bool, closer: u8) -> Result<bool, Fault> {
        let parted = first || self.eat(b',')?;
        match self.eat(closer)? {
            false if !parted => Err(self.expected(&format!("`,` or `{}`", char::from(closer)))),
            closed => Ok(!closed),
        }
    }

    /// The next value. None if it is longer than `limit`, and then nothing is taken.
    pub fn value(&mut self, limit: usize) -> Result<Option<String>, Fault> {
        if matches!(self.peek()?, None | Some(b',' | b':' | b']' | b'}')) {
            return Err(self.expected("a value"));
        }
        let Some(length) = self.measure(limit)? else { return Ok(None) };
        let bytes = &self.buffer[self.at..self.at + length];
        let check = |text: &str| serde_json::from_str::<IgnoredAny>(text).map(drop);
        let mut text = to_text(bytes.to_vec()).0;
        if check(&text).is_err() {
            text = mend(&text).unwrap_or(text);
            check(&text).map_err(|error| self.malformed(&error, &text))?;
        }
        self.line += memchr_iter(b'\n', bytes).count() as u64;
        self.at += length;
        Ok(Some(text))
    }

    pub fn expected(&self, what: &str) -> Fault {
        match &self.buffer[self.at..] {
            [] => self.fault(CUT_SHORT.to_owned()),
            rest => {
                let found = String::from_utf8_lossy(&rest[..rest.len().min(EXAMPLE_BYTES)]);
                self.fault(format!("its JSON cannot be read: expected {what} at {}", quoted(&found)))
            }
        }
    }

    pub fn fault(&self, why: String) -> Fault {
        Cause::Malformed(why).at(self.line)
    }

    fn malformed(&self, error: &serde_json::Error, text: &str) -> Fault {
        let lines = error.line().saturating_sub(1);
        let line = text.split('\n').nth(lines).unwrap_or_default();
        let near = quoted(&line[line.floor_char_boundary(error.column().saturating_sub(EXAMPLE_BYTES))..]);
        let message = error.to_string();
        let why = match message.split_once(" at line ") {
            Some((what, _)) if !error.is_eof() => format!("its JSON cannot be read: {what} near {near}"),
            _ => CUT_SHORT.to_owned(),
        };
        Cause::Malformed(why).at(self.line + lines as u64)
    }

    /// The length of the value at hand, or of all that is left if it never closes.
    fn measure(&mut self, limit: usize) -> Result<Option<usize>, Fault> {
        let (mut length, mut depth, mut in_string) = (0, 0_usize, false);
        loop {
            while let Some(rest @ [byte, ..]) = self.buffer.get(self.at + length..) {
                if length > limit {
                    return Ok(None);
                }
                let closes = match byte {
                    b'\\' if in_string => {
                        length += 1;
                        false
                    }
                    b'"' => {
                        in_string = !in_string;
                        !in_string
                    }
                    _ if in_string => {
                        length += memchr2(b'"', b'\\', rest).unwrap_or(rest.len());
                        continue;
                    }
                    b'{' | b'[' => {
                        depth += 1;
                        false
                    }
                    b'}' | b']' if depth > 0 => {
                        depth -= 1;
                        true
                    }
                    b'}' | b']' | b',' | b' ' | b'\t' | b'\r' | b'\n' if depth == 0 => return Ok(Some(length)),
                    _ => false,
                };
                length += 1;
                if closes && depth == 0 {
                    return Ok(Some(length));
                }
            }
            if !self.fill()? {
                return Ok(Some(self.buffer.len()));
            }
        }
    }

    /// Drops what has been taken, and reads on. False at the end.
    fn fill(&mut self) -> Result<bool, Fault> {
        self.buffer.drain(..std::mem::take(&mut self.at));
        let kept = self.buffer.len();
        self.buffer.resize(kept + READ_BYTES, 0);
        let count = self.bytes.read(&mut self.buffer[kept..])?;
        self.buffer.truncate(kept + count);
        Ok(count > 0)
    }
}

const CUT_SHORT: &str = "its JSON ends before all is closed, so it is cut short";

/// What a pipe holds.
const READ_BYTES: usize = 64 << 10;

/// Enough to find the place in a file that is one long line.
const EXAMPLE_BYTES: usize = 30;
