//! What the readers of XML share: bounded pieces of markup, their lines, and messages.

use std::io::{self, BufReader, Cursor, Read, Take};

use memchr::memchr_iter;
use quick_xml::XmlVersion;
use quick_xml::events::{BytesStart, Event};

use crate::Cause;
use crate::blocks::to_text;
use crate::error::{Fault, escaped};
use crate::source::Bytes;

pub(crate) struct Xml {
    reader: quick_xml::Reader<Take<BufReader<Utf8>>>,
    markup: Vec<u8>,
    /// Where the latest piece of markup begins.
    line: u64,
    /// The root element's name, without a prefix.
    pub root: String,
    /// Those before the root element.
    pub comments: String,
    depth: usize,
}

/// Reads what is not UTF-8 as Windows-1252, as is done for tables.
struct Utf8 {
    bytes: Bytes,
    text: Cursor<String>,
    /// What may be the start of a character.
    rest: Vec<u8>,
}

impl Xml {
    /// Reads up to the root element, which a long comment may precede. None if there is none.
    pub fn open(bytes: Bytes) -> Result<Option<Xml>, Fault> {
        let text = BufReader::new(Utf8 { bytes, text: Cursor::default(), rest: Vec::new() });
        let mut reader = quick_xml::Reader::from_reader(text.take(MAX_MARKUP_BYTES));
        reader.config_mut().expand_empty_elements = true;
        let (mut markup, mut comments) = (Vec::new(), String::new());
        let root = loop {
            match reader.read_event_into(&mut markup) {
                Ok(Event::Start(root)) => break root.local_name().into_inner().to_owned(),
                Ok(Event::Comment(comment)) => comments += &comment.into_inner(),
                Err(quick_xml::Error::Io(error)) => return Err(io::Error::new(error.kind(), error).into()),
                Ok(Event::Eof) | Err(_) => return Ok(None),
                Ok(_) => {}
            }
        };
        Ok(Some(Xml { reader, markup, line: 1, root, comments, depth: 1 }))
    }

    /// The next piece of markup, with its line. None at the end of a whole document.
    pub fn next(&mut self) -> Result<Option<(Event<'_>, u64)>, Fault> {
        self.line += line_ends(&self.markup);
        self.markup.clear();
        self.reader.get_mut().set_limit(MAX_MARKUP_BYTES);
        let line = self.line;
        let flaw = |why| Cause::Malformed(why).at(line);
        let event = self.reader.read_event_into(&mut self.markup);
        if self.reader.get_ref().limit() == 0 {
            return Err(flaw(format!("a tag or a text is longer than the limit of {} MiB", MAX_MARKUP_BYTES >> 20)));
        }
        let event = event.map_err(|error| flaw(malformed(error)))?;
        match event {
            Event::Start(_) if self.depth == MAX_DEPTH => {
                return Err(flaw(format!("its elements nest deeper than the limit of {MAX_DEPTH}")));
            }
            Event::Start(_) => self.depth += 1,
            Event::End(_) => self.depth = self.depth.saturating_sub(1),
            Event::Eof if self.depth > 0 => {
                return Err(flaw(format!("it ends before </{}>, so it is cut short", self.root)));
            }
            Event::Eof => return Ok(None),
            _ => {}
        }
        Ok(Some((event, line)))
    }
}

impl Read for Utf8 {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.text.position() == self.text.get_ref().len() as u64 {
            let (mut bytes, count) = (std::mem::take(&mut self.rest), self.bytes.read(buffer)?);
            bytes.extend_from_slice(&buffer[..count]);
            if bytes.is_empty() {
                break;
            }
            let last_start = bytes.iter().rev().take(3).position(|&byte| byte >= 0xc0).filter(|_| count > 0);
            let open = last_start
                .map(|back| bytes.len() - 1 - back)
                .filter(|&at| bytes[at..].iter().all(|&byte| byte >= 0x80));
            self.rest = bytes.split_off(open.unwrap_or(bytes.len()));
            self.text = Cursor::new(to_text(bytes).0);
        }
        self.text.read(buffer)
    }
}

/// Empty where there is none.
pub(crate) fn attributes<const N: usize>(tag: &BytesStart, names: [&str; N]) -> Result<[String; N], String> {
    let mut values = names.map(|_| String::new());
    for attribute in tag.attributes() {
        let attribute = attribute.map_err(malformed)?;
        if let Some(place) = names.iter().position(|&name| name == attribute.key.0) {
            values[place] = attribute.normalized_value(XmlVersion::Implicit1_0).map_err(malformed)?.into_owned();
        }
    }
    Ok(values)
}

pub(crate) fn malformed(error: impl ToString) -> String {
    format!("its XML cannot be read: {}", escaped(&String::from_iter(error.to_string().chars().take(MAX_CAUSE_CHARS))))
}

pub(crate) fn line_ends(bytes: &[u8]) -> u64 {
    memchr_iter(b'\n', bytes).count() as u64
}

/// For one tag, comment or text, and for all before the root. SUMO's longest is its header, of some kilobytes.
pub(crate) const MAX_MARKUP_BYTES: u64 = 1 << 20;

/// The parser keeps the name of each open element. GPX with Garmin's extensions needs seven.
const MAX_DEPTH: usize = 64;

/// The parser's messages quote names from the input, which may be of any length.
const MAX_CAUSE_CHARS: usize = 200;
