//! Files of NMEA sentences and of GTFS Realtime feeds.

use std::io::{BufRead, BufReader, Read};

use throng_model::{Type, Value};

use crate::batch::{Batch, Builder, Context};
use crate::blocks::{Blocks, split_line, to_text};
use crate::columns::{self, Unbound};
use crate::error::{Fault, quoted};
use crate::scalar::{self, Decimal};
use crate::source::Bytes;
use crate::{Cause, Effect, FeedError, Fix, GtfsFeed, NmeaDecoder, TimeReader};

/// Turns fixes into batches, as though they were the rows of a table with the columns of their format.
pub(crate) struct Fixes {
    feed: Feed,
    /// Pairs of field and column.
    fields: Vec<(usize, &'static str)>,
    /// How many lines or entities have been read.
    place: u64,
    /// Given once the batch before it is out.
    fault: Option<Fault>,
    ended: bool,
}

enum Feed {
    Nmea(Blocks, Box<NmeaDecoder>),
    /// With the number of bytes that have been decoded.
    Gtfs(BufReader<Bytes>, usize),
}

impl Fixes {
    pub fn nmea(blocks: Blocks, stem: &str, context: &Context) -> Result<Self, Cause> {
        let decoder = NmeaDecoder::new(stem, TimeReader(context.time_format.clone()));
        Fixes::new(Feed::Nmea(blocks, Box::new(decoder)), &NmeaDecoder::FIELDS, context)
    }

    pub fn gtfs(bytes: Bytes, context: &Context) -> Result<Self, Cause> {
        Fixes::new(Feed::Gtfs(BufReader::new(bytes), 0), &GtfsFeed::FIELDS, context)
    }

    fn new(feed: Feed, optional: &[&'static str], context: &Context) -> Result<Self, Cause> {
        let names = [&["id", "ts", "lat", "lon"], optional].concat();
        match columns::bind(&names, context.table_target()?, &context.options.columns, false) {
            Ok(binding) => {
                let fields = binding.fields.iter().map(|&(field, column)| (field, names[column])).collect();
                Ok(Fixes { feed, fields, place: 0, fault: None, ended: false })
            }
            Err(Unbound::Missing(message) | Unbound::Refused(message)) => Err(Cause::Columns(message)),
        }
    }

    pub fn next(&mut self, context: &Context) -> Result<Option<Batch>, Fault> {
        if self.ended {
            return self.fault.take().map_or(Ok(None), Err);
        }
        let mut builder = Builder::new(context, None);
        builder.line = self.place + 1;
        self.ended = match &mut self.feed {
            Feed::Nmea(blocks, decoder) => read_nmea(blocks, decoder, &self.fields, &mut builder)?,
            Feed::Gtfs(bytes, offset) => read_gtfs(bytes, offset, &self.fields, &mut builder)?,
        };
        let mut batch = builder.finish();
        (self.place, self.fault) = (batch.lines, batch.fault.take());
        self.ended |= self.fault.is_some();
        Ok(Some(batch))
    }
}

/// Reads one block, and says whether the input has ended.
fn read_nmea(
    blocks: &mut Blocks,
    decoder: &mut NmeaDecoder,
    fields: &[(usize, &str)],
    builder: &mut Builder,
) -> Result<bool, Fault> {
    let mut fixes = Vec::new();
    let Some(block) = blocks.next()? else {
        builder.line -= 1;
        decoder.finish(&mut fixes).unwrap_or_else(|cause| builder.skip(cause, "GGA"));
        fixes.iter().for_each(|fix| add(fix, fields, builder));
        return Ok(true);
    };
    let text = to_text(block).0;
    let mut rest = &*text;
    while !rest.is_empty() && !builder.stopped() {
        let line;
        (line, rest) = split_line(rest);
        let outcome = decoder.line(line.trim_end_matches('\x1a'), None, &mut fixes);
        fixes.drain(..).for_each(|fix| add(&fix, fields, builder));
        match outcome {
            Ok(false) => {}
            Ok(true) => builder.count(Effect::Noted, "", OTHER_KIND, || quoted(line)),
            Err(cause) => builder.skip(cause, line),
        }
        builder.line += 1;
    }
    Ok(false)
}

/// Reads one feed, and says whether the input has ended.
fn read_gtfs(
    bytes: &mut BufReader<Bytes>,
    start: &mut usize,
    fields: &[(usize, &str)],
    builder: &mut Builder,
) -> Result<bool, Fault> {
    let message = next_message(bytes)?;
    if message.is_empty() {
        return Ok(true);
    }
    let mut feed = GtfsFeed::decode(&message, None).map_err(|error| {
        let error = match error {
            FeedError::Damaged { offset, why } => FeedError::Damaged { offset: *start + offset, why },
            FeedError::NoHeader => FeedError::Damaged { offset: *start, why: "a feed has no version".into() },
        };
        Cause::Malformed(error.to_string())
    })?;
    *start += message.len();
    let entities = feed.summary.findings.iter().map(|finding| finding.count).sum::<u64>() + feed.summary.used;
    feed.summary.findings.iter_mut().for_each(|finding| finding.first_line += builder.line - 1);
    if let Some(finding) = feed.summary.first_fault().filter(|_| builder.context.options.strict) {
        return Err(Cause::Strict(finding.describe()).at(finding.first_line));
    }
    builder.batch.summary.findings = feed.summary.findings;
    feed.fixes.iter().for_each(|fix| add(fix, fields, builder));
    builder.line += entities;
    Ok(false)
}

/// The bytes up to the next header, where feeds were joined end to end. Each field of a feed has its length before it;
/// anything else is left for the decoder to judge.
fn next_message(bytes: &mut BufReader<Bytes>) -> Result<Vec<u8>, Fault> {
    let mut message = Vec::new();
    while let Some(&key) = bytes.fill_buf()?.first().filter(|&&key| key != HEADER_KEY || message.is_empty()) {
        let mut length = 0;
        for _key_then_length in 0..if key & 7 == LENGTH_DELIMITED { 2 } else { 0 } {
            let start = message.len();
            while message.len() - start < MAX_VARINT_BYTES
                && bytes.take(1).read_to_end(&mut message)? == 1
                && message.last() >= Some(&0x80)
            {}
            length = prost::decode_length_delimiter(&message[start..]).unwrap_or(usize::MAX);
        }
        let length = if key & 7 == LENGTH_DELIMITED { length } else { usize::MAX };
        bytes.take(length.min(MAX_FEED_BYTES) as u64).read_to_end(&mut message)?;
        if message.len() > MAX_FEED_BYTES {
            return Err(
                Cause::Malformed(format!("a feed is larger than the limit of {} MiB", MAX_FEED_BYTES >> 20)).into()
            );
        }
    }
    Ok(message)
}

fn add(fix: &Fix, fields: &[(usize, &str)], builder: &mut Builder) {
    let context = builder.context;
    let target = &context.targets[context.options.table_type];
    for &(field, column) in fields {
        let value = match column {
            "id" => Value::Text(fix.id.clone()),
            "ts" => Value::Int(fix.time),
            "lat" => Value::Float(fix.lat),
            "lon" => Value::Float(fix.lon),
            _ => fix.fields.iter().find(|(name, _)| *name == column).map_or(Value::Null, |(_, value)| value.clone()),
        };
        let ty = &target.schema.fields[field].ty;
        let text = match (&value, ty) {
            (Value::Float(x), ty) if *ty != Type::Double => x.to_string(),
            (Value::Int(n), _) => n.to_string(),
            (Value::Text(text), ty) if *ty != Type::String => text.to_string(),
            _ => {
                builder.set(field, Some(value), "");
                continue;
            }
        };
        builder.set(field, scalar::parse(&text, ty, Decimal::Point), &text);
    }
    builder.set_ts(target, fix.time);
    builder.commit(context.options.table_type, fix.time, &fix.id);
}

const OTHER_KIND: &str = "the sentence is of a kind that is not read, and is passed over";

/// Of Protocol Buffers.
const LENGTH_DELIMITED: u8 = 2;
const HEADER_KEY: u8 = 1 << 3 | LENGTH_DELIMITED;
const MAX_VARINT_BYTES: usize = 10;

/// A whole country's feed, with its trip updates, has some tens of megabytes.
const MAX_FEED_BYTES: usize = 256 << 20;
