use std::io::Read;
use std::mem;

use encoding_rs::WINDOWS_1252;
use memchr::{memchr_iter, memchr2, memrchr2};

use crate::Cause;
use crate::error::Fault;
use crate::source::Bytes;

/// Cuts text into blocks of whole lines. Lines end in LF, CRLF or CR; only the last block may lack an end.
pub(crate) struct Blocks {
    bytes: Bytes,
    /// A file fills each block. A stream hands on whatever has arrived.
    fill: bool,
    buffer: Vec<u8>,
    /// The start of a line whose end has not been read.
    rest: Vec<u8>,
    ended: bool,
}

impl Blocks {
    pub fn new(bytes: Bytes, fill: bool, size: usize) -> Self {
        Blocks { bytes, fill, buffer: vec![0; size], rest: Vec::new(), ended: false }
    }

    pub fn next(&mut self) -> Result<Option<Vec<u8>>, Fault> {
        while !self.ended {
            let count = self.read()?;
            let fresh = &self.buffer[..count];
            if self.rest.len() + memchr2(b'\n', b'\r', fresh).unwrap_or(count) > MAX_LINE_BYTES {
                return Err(Cause::LongLine(MAX_LINE_BYTES >> 20).into());
            }
            // A final CR may be half of a CRLF, which must stay in one block.
            let end = match memrchr2(b'\n', b'\r', fresh.strip_suffix(b"\r").unwrap_or(fresh)) {
                Some(end) => end + 1,
                None if self.rest.ends_with(b"\r") => 0,
                None => {
                    self.rest.extend_from_slice(fresh);
                    continue;
                }
            };
            let block = [&self.rest, &fresh[..end]].concat();
            self.rest = fresh[end..].to_vec();
            return Ok(Some(block));
        }
        Ok(Some(mem::take(&mut self.rest)).filter(|rest| !rest.is_empty()))
    }

    fn read(&mut self) -> Result<usize, Fault> {
        let mut filled = 0;
        loop {
            let count = self.bytes.read(&mut self.buffer[filled..])?;
            filled += count;
            self.ended = count == 0;
            if self.ended || !self.fill || filled == self.buffer.len() {
                return Ok(filled);
            }
        }
    }
}

/// Reads each line that is not UTF-8 as Windows-1252, and says whether there was one. Going line by line makes the
/// result the same wherever blocks are cut.
pub(crate) fn to_text(block: Vec<u8>) -> (String, bool) {
    let block = match String::from_utf8(block) {
        Ok(text) => return (text, false),
        Err(error) => error.into_bytes(),
    };
    let mut text = String::with_capacity(block.len() + block.len() / 8);
    for line in block.split_inclusive(|&byte| byte == b'\n' || byte == b'\r') {
        match str::from_utf8(line) {
            Ok(line) => text.push_str(line),
            Err(_) => text.push_str(&WINDOWS_1252.decode_without_bom_handling(line).0),
        }
    }
    (text, true)
}

/// The first line without its end, and what follows that end.
#[inline]
pub(crate) fn split_line(text: &str) -> (&str, &str) {
    match memchr2(b'\n', b'\r', text.as_bytes()) {
        Some(end) => (&text[..end], &text[end + 1 + usize::from(text[end..].starts_with("\r\n"))..]),
        None => (text, ""),
    }
}

pub(crate) fn count_line_ends(text: &str) -> usize {
    let bytes = text.as_bytes();
    memchr_iter(b'\n', bytes).count() + memchr_iter(b'\r', bytes).filter(|at| bytes.get(at + 1) != Some(&b'\n')).count()
}

/// Small enough to stay in a core's cache while it is parsed, and large enough that a block's columns make a good
/// chunk.
pub(crate) const BLOCK_BYTES: usize = 512 << 10;

/// Room for one of our own output lines that lists half a million clusters.
pub(crate) const MAX_LINE_BYTES: usize = 64 << 20;
