use throng_formats::{Effect, Fix, GtfsFeed, NmeaDecoder, TimeReader};
use throng_link::{Event, Value as Sent};
use throng_model::report::REPORT_TYPE;
use throng_model::{Time, Value};
use throng_repo::{Format, Mapping, Source};
use xxhash_rust::xxh3::Xxh3;

use super::json;
use crate::Error;

/// Turns the messages of one source into events.
pub enum Decoder {
    Json(Mapping, TimeReader),
    OwnTracks,
    GtfsRealtime,
    Nmea(Box<NmeaDecoder>),
}

/// What a protocol lacks is empty.
#[derive(Default)]
pub struct Message<'a> {
    pub payload: &'a [u8],
    pub topic: &'a str,
    pub key: &'a [u8],
    /// For events that tell no time themselves.
    pub time: Time,
}

impl Decoder {
    pub fn new(source: &Source) -> Result<Self, Error> {
        let times = TimeReader::new(source.time_format.as_deref()).map_err(Error::TimeFormat)?;
        Ok(match &source.format {
            Format::Json(mapping) => Decoder::Json(mapping.clone(), times),
            Format::OwnTracks => Decoder::OwnTracks,
            Format::GtfsRealtime => Decoder::GtfsRealtime,
            Format::Nmea(id) => Decoder::Nmea(Box::new(NmeaDecoder::new(id, times))),
        })
    }

    /// Adds each event with its digest. `unreadable` is told how many are left out, and why.
    pub fn decode(
        &mut self,
        message: &Message,
        events: &mut Vec<(u64, Event)>,
        unreadable: &mut dyn FnMut(u64, String),
    ) {
        let mut add = |event: Result<Event, String>| match event {
            Ok(event) => events.push((digest(&event, event.fields.len()), event)),
            Err(why) => unreadable(1, why),
        };
        match self {
            // An empty message deletes a retained one, or a key.
            _ if message.payload.is_empty() => {}
            Decoder::Json(mapping, times) => json::each(message, &mapping.items, |item| {
                add(item.and_then(|item| json::event(mapping, times, message, item)));
            }),
            Decoder::OwnTracks => json::each(message, "", |item| {
                let read = |item| throng_trackers::owntracks_report(message.topic, item, message.time);
                let report = item.and_then(|item| read(item).map_err(|why| why.to_string()));
                report.transpose().into_iter().for_each(&mut add);
            }),
            Decoder::GtfsRealtime => match GtfsFeed::decode(message.payload, Some(message.time)) {
                Ok(GtfsFeed { fixes, summary, .. }) => {
                    events.extend(fixes.into_iter().map(report));
                    let skipped = summary.findings.iter().filter(|finding| finding.effect == Effect::Skipped);
                    skipped.for_each(|kind| unreadable(kind.count, format!("{}, in {}", kind.cause, kind.example)));
                }
                Err(error) => unreadable(1, format!("the message: {error}")),
            },
            Decoder::Nmea(decoder) => {
                let mut fixes = Vec::new();
                for line in String::from_utf8_lossy(message.payload).split(['\r', '\n']) {
                    if let Err(why) = decoder.line(line, Some(message.time), &mut fixes) {
                        unreadable(1, why.into());
                    }
                }
                events.extend(fixes.into_iter().map(report));
            }
        }
    }
}

/// A feed may tell more of a fix from one poll to the next, so only its id, time and position make its digest.
fn report(Fix { id, time, lat, lon, fields }: Fix) -> (u64, Event) {
    let sent = |(name, value)| match value {
        Value::Bool(flag) => Some((name, Sent::Bool(flag))),
        Value::Int(number) => Some((name, Sent::Int(number))),
        Value::Float(number) => Some((name, Sent::Float(number))),
        Value::Text(text) => Some((name, Sent::Text(text.to_string()))),
        Value::Null | Value::Row(_) | Value::Geometry(_) => None,
    };
    let own = [("id", Sent::Text(id.to_string())), ("lat", Sent::Float(lat)), ("lon", Sent::Float(lon))];
    let event = Event::new(REPORT_TYPE, time, own.into_iter().chain(fields.into_iter().filter_map(sent)));
    (digest(&event, 3), event)
}

/// Of an event with its first `fields`. It tells a repeat from a new event in every release, so it may never change.
fn digest(event: &Event, fields: usize) -> u64 {
    fn feed(hash: &mut Xxh3, tag: u8, bytes: &[u8]) {
        hash.update(&[tag]);
        hash.update(&(bytes.len() as u64).to_le_bytes());
        hash.update(bytes);
    }
    fn record(hash: &mut Xxh3, fields: &[(String, Sent)]) {
        feed(hash, b'{', &(fields.len() as u64).to_le_bytes());
        for (name, member) in fields {
            feed(hash, b':', name.as_bytes());
            value(hash, member);
        }
    }
    fn value(hash: &mut Xxh3, of: &Sent) {
        match of {
            Sent::Null => feed(hash, b'0', &[]),
            Sent::Bool(flag) => feed(hash, b'b', &[u8::from(*flag)]),
            Sent::Int(number) => feed(hash, b'i', &number.to_le_bytes()),
            Sent::Float(number) => feed(hash, b'f', &number.to_le_bytes()),
            Sent::Text(text) => feed(hash, b't', text.as_bytes()),
            Sent::List(members) => {
                feed(hash, b'[', &(members.len() as u64).to_le_bytes());
                members.iter().for_each(|member| value(hash, member));
            }
            Sent::Record(fields) => record(hash, fields),
        }
    }
    let mut hash = Xxh3::with_seed(event.time as u64);
    feed(&mut hash, b'k', event.kind.as_bytes());
    record(&mut hash, &event.fields[..fields]);
    hash.digest()
}

#[cfg(test)]
mod tests;
