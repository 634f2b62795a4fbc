use std::io::{self, Cursor, Read, Seek};
use std::sync::Arc;

use crate::batch::{Batch, Context};
use crate::blocks::{Blocks, split_line, to_text};
use crate::decode::{Decoder, Scout};
use crate::error::Fault;
use crate::fcd::{self, Fcd};
use crate::fixes::Fixes;
use crate::json::value::{entries, mend, uncommented};
use crate::records::shape::Shapes;
use crate::records::{Records, document, gpx, parquet, saved};
use crate::source::{self, Bytes, Opened};
use crate::xml::Xml;
use crate::{Cause, GtfsFeed, NmeaDecoder, Summary, foreign};

/// The batches of one file or stream, whose format is told from its content.
pub(crate) enum Input {
    Lines(Box<Decoder>),
    Fixes(Box<Fixes>),
}

impl Input {
    /// Reads until the format is known. The summary learns what its places count.
    pub fn open(opened: Opened, context: &Context, summary: &mut Summary) -> Result<Input, Fault> {
        let Opened { bytes, stem, file, progress } = opened;
        let is_rereadable = file.is_some();
        let (head, mut rest) = source::unwrap(bytes)?;
        let mut head = head.into_inner();
        let blocks = |bytes| Blocks::new(bytes, !context.stream, context.limits.block_bytes);
        let mut records = |place, lines: Bytes| {
            summary.place = place;
            Ok(Input::Lines(Box::new(Decoder::of_records(blocks(lines), is_rereadable))))
        };

        if head.starts_with(PARQUET) {
            let (file, progress) = match file.filter(begins_as_parquet) {
                Some(file) => (file, Some(Arc::clone(&progress))),
                None => (spool(Cursor::new(head).chain(rest))?, None),
            };
            return records(
                Some("row"),
                Records::lines(context, |context, out| parquet::read(file, progress, context, out))?,
            );
        } else if GtfsFeed::begins(&head) {
            summary.place = Some("entity");
            return Ok(Input::Fixes(Box::new(Fixes::gtfs(Box::new(Cursor::new(head).chain(rest)), context)?)));
        }
        let text = first_lines(&mut head, &mut rest)?;
        let verdict = foreign::refuse(&head[..head.len().min(source::HEAD_BYTES)]);
        let bytes: Bytes = Box::new(Cursor::new(head).chain(rest));
        let bytes: Bytes = match verdict {
            _ if Shapes(context).begins_document(&text) => {
                let read = move |context: &Context, out: &mut Records| document::read(bytes, &stem, context, out);
                return records(Some("record"), Records::lines(context, read)?);
            }
            _ if is_nmea(&text, context) => {
                summary.place = Some("line");
                return Ok(Input::Fixes(Box::new(Fixes::nmea(blocks(bytes), &stem, context)?)));
            }
            Err(refusal @ Cause::Foreign { looks_like: foreign::XML, .. }) => match Xml::open(bytes)? {
                Some(xml) if xml.root == fcd::ROOT => Box::new(Fcd::new(xml)?),
                Some(xml) if xml.root == "gpx" => {
                    return records(Some("point"), Records::lines(context, move |_, out| gpx::read(xml, &stem, out))?);
                }
                _ => return Err(refusal.into()),
            },
            Err(refusal) => return Err(refusal.into()),
            Ok(()) => match saved::delimiter(&text).filter(|_| context.options.columns.0.is_empty()) {
                Some(delimiter) => {
                    let rows = blocks(bytes);
                    return records(None, Records::lines(context, move |_, out| saved::read(rows, delimiter, out))?);
                }
                None => bytes,
            },
        };
        Ok(Input::Lines(Box::new(Decoder::of_text(blocks(bytes), is_rereadable, context, summary)?)))
    }

    /// The places in the batch count from the start of the input.
    pub fn next(&mut self, context: &Context, scout: Scout) -> Result<Option<Batch>, Fault> {
        match self {
            Input::Lines(decoder) => decoder.next(context, scout),
            Input::Fixes(fixes) => fixes.next(context),
        }
    }
}

/// Reads on until the head has a whole line, or two if the first only opens a JSON value. A stream can give no event
/// before that anyway.
fn first_lines(head: &mut Vec<u8>, rest: &mut Bytes) -> io::Result<String> {
    loop {
        let text = to_text(head.clone()).0;
        let start = uncommented(&text).trim_start();
        let (first, after) = split_line(start);
        let is_open = first.starts_with(['{', '[']) && entries(&mend(first).unwrap_or(first.into())).is_none();
        let last = if is_open { after.trim_start() } else { start };
        let known = head.len();
        if known >= MAX_HEAD_BYTES || last.contains(['\r', '\n']) {
            return Ok(text);
        }
        head.resize(2 * known + source::HEAD_BYTES, 0);
        let count = rest.read(&mut head[known..])?;
        head.truncate(known + count);
        if count == 0 {
            return Ok(text);
        }
    }
}

/// A log may begin with a title or half a sentence. A table or JSON that has sentences beside its positions is no log.
fn is_nmea(head: &str, context: &Context) -> bool {
    let names_position = |line: &str| {
        let mut words = line.split([',', ';', '\t', '|']);
        words.any(|word| crate::columns::is_latitude(word, &context.options.columns))
    };
    let mut lines =
        head.split(['\r', '\n']).take_while(|line| !line.trim_start().starts_with(['{', '<']) && !names_position(line));
    context.options.columns.column("lat").is_none() && lines.any(NmeaDecoder::recognizes)
}

/// Whether the file itself is Parquet, and not gzip around it.
fn begins_as_parquet(mut file: &std::fs::File) -> bool {
    let Ok(position) = file.stream_position() else { return false };
    let mut magic = [0; PARQUET.len()];
    let read = file.rewind().and_then(|()| file.read_exact(&mut magic));
    file.seek(io::SeekFrom::Start(position)).and(read).is_ok() && magic == *PARQUET
}

/// Parquet is read from its end.
fn spool(mut bytes: impl Read) -> Result<std::fs::File, Fault> {
    let mut file = tempfile::tempfile().map_err(Cause::Scratch)?;
    let mut buffer = vec![0; MAX_HEAD_BYTES];
    loop {
        match bytes.read(&mut buffer)? {
            0 => return Ok(file),
            count => io::Write::write_all(&mut file, &buffer[..count]).map_err(Cause::Scratch)?,
        }
    }
}

const PARQUET: &[u8; 4] = b"PAR1";

/// A first line that is longer is judged by its start.
const MAX_HEAD_BYTES: usize = 1 << 20;
