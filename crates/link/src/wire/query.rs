//! The frames of moving queries. Each begins with the number that the client gave its query.

use super::bytes::{Reader, Writer};
use super::event::{read_fields, write_fields};
use super::frame::{Frame, Kind, framed, read_reason, write_reason};
use super::{EncodedEvent, WireError};
use crate::limits::{MAX_BATCH_EVENTS, MAX_BOOKMARK_BYTES, MAX_ROUTE_POINTS};
use crate::{Answer, Mark, Query, Request, Route, Switch};

impl Frame {
    pub fn encode_request(number: u64, request: &Request) -> Result<Vec<u8>, WireError> {
        let mut body = Writer(Vec::new());
        body.uint(number);
        let kind = match request {
            Request::Query(query) => write_query(&mut body, query).map(|()| Kind::Query)?,
            Request::Route(route) => write_route(&mut body, route).map(|()| Kind::Route)?,
            Request::Credit(answers) => {
                body.uint(*answers);
                Kind::Credit
            }
            Request::Cancel => Kind::Cancel,
        };
        Ok(framed(kind, |writer| writer.0.extend(body.0)))
    }

    /// Results must fit in one frame. Long texts are cut.
    pub fn encode_answer(number: u64, answer: &Answer) -> Vec<u8> {
        let kind = match answer {
            Answer::Switch(_) => Kind::Switch,
            Answer::Results(_) => Kind::Results,
            Answer::Warning(_) => Kind::Warning,
            Answer::End(_) => Kind::End,
        };
        framed(kind, |writer| {
            writer.uint(number);
            match answer {
                Answer::Switch(switch) => write_switch(writer, switch),
                Answer::Results(events) => {
                    writer.uint(events.len() as u64);
                    events.iter().for_each(|event| writer.bytes(&event.0));
                }
                Answer::Warning(text) | Answer::End(text) => write_reason(writer, text),
            }
        })
    }
}

impl Request {
    /// Whether the protocol can carry it.
    pub fn check(&self) -> Result<(), WireError> {
        Frame::encode_request(0, self).map(drop)
    }
}

pub(super) fn request(kind: Kind, reader: &mut Reader<'_>) -> Result<(u64, Request), WireError> {
    let number = reader.uint()?;
    let request = match kind {
        Kind::Query => Request::Query(Box::new(Query {
            network: reader.name(NETWORK)?,
            terms: read_fields(reader, 0)?,
            route: read_route(reader)?,
            bookmark: check_bookmark(reader.bytes()?)?.into(),
            mark: Mark { time: reader.int()?, count: reader.uint()? },
        })),
        Kind::Route => Request::Route(read_route(reader)?),
        Kind::Credit => Request::Credit(reader.uint()?),
        _ => Request::Cancel,
    };
    Ok((number, request))
}

pub(super) fn answer(kind: Kind, reader: &mut Reader<'_>) -> Result<(u64, Answer), WireError> {
    let number = reader.uint()?;
    let answer = match kind {
        Kind::Switch => Answer::Switch(Switch {
            lat: reader.float()?,
            lon: reader.float()?,
            radius: reader.float()?,
            from: reader.int()?,
            live_from: reader.int()?,
            previous_until: Some(reader.int()?).filter(|&until| until != NO_PREVIOUS),
            completeness: reader.float()?,
            effectiveness: reader.float()?,
            delay: reader.uint()?,
            prepared: reader.byte()? != 0,
            bookmark: check_bookmark(reader.bytes()?)?.into(),
        }),
        Kind::Results => {
            Answer::Results(reader.list(MAX_BATCH_EVENTS, |reader| EncodedEvent::from_bytes(reader.bytes()?))?)
        }
        Kind::Warning => Answer::Warning(read_reason(reader)?),
        _ => Answer::End(read_reason(reader)?),
    };
    Ok((number, answer))
}

fn write_query(writer: &mut Writer, Query { network, terms, route, bookmark, mark }: &Query) -> Result<(), WireError> {
    writer.name(network, NETWORK)?;
    write_fields(writer, terms, 0)?;
    write_route(writer, route)?;
    writer.bytes(check_bookmark(bookmark)?);
    writer.int(mark.time);
    writer.uint(mark.count);
    Ok(())
}

fn write_route(writer: &mut Writer, route: &Route) -> Result<(), WireError> {
    if route.len() > MAX_ROUTE_POINTS {
        return Err(WireError::LongList { found: route.len() as u64, limit: MAX_ROUTE_POINTS });
    }
    writer.uint(route.len() as u64);
    route.iter().flatten().for_each(|&degrees| writer.float(degrees));
    Ok(())
}

fn read_route(reader: &mut Reader<'_>) -> Result<Route, WireError> {
    reader.list(MAX_ROUTE_POINTS, |reader| Ok([reader.float()?, reader.float()?]))
}

fn write_switch(writer: &mut Writer, switch: &Switch) {
    [switch.lat, switch.lon, switch.radius].into_iter().for_each(|number| writer.float(number));
    let times = [switch.from, switch.live_from, switch.previous_until.unwrap_or(NO_PREVIOUS)];
    times.into_iter().for_each(|time| writer.int(time));
    [switch.completeness, switch.effectiveness].into_iter().for_each(|share| writer.float(share));
    writer.uint(switch.delay);
    writer.0.push(switch.prepared.into());
    writer.bytes(&switch.bookmark);
}

fn check_bookmark(bookmark: &[u8]) -> Result<&[u8], WireError> {
    match bookmark.len() {
        ..=MAX_BOOKMARK_BYTES => Ok(bookmark),
        found => Err(WireError::LongList { found: found as u64, limit: MAX_BOOKMARK_BYTES }),
    }
}

const NETWORK: &str = "the network's name";
const NO_PREVIOUS: i64 = 0;

#[cfg(test)]
mod tests {
    use super::super::frame::tests::split;
    use super::*;
    use crate::wire::Upward;
    use crate::{Downward, Event, Value};

    /// Clients in the field depend on these bytes. They are the example in `docs/link.md`.
    #[test]
    fn the_bytes_of_version_1_never_change() {
        let terms = vec![("radius".into(), Value::Int(500))];
        let query = Query { network: "near".into(), terms, ..Query::default() };
        for (request, bytes) in [
            (Request::Query(query.into()), &b"\x0a\x00\x15\x07\x04near\x01\x06radius\x03\xe8\x07\0\0\0\0"[..]),
            (Request::Route(vec![[1.5, 2.0]]), b"\x0b\x00\x12\x07\x01\x3f\xf8\0\0\0\0\0\0\x40\0\0\0\0\0\0\0"),
            (Request::Credit(8), b"\x0c\x00\x02\x07\x08"),
            (Request::Cancel, b"\x0d\x00\x01\x07"),
        ] {
            assert_eq!(Frame::encode_request(7, &request).unwrap(), bytes);
            assert_eq!(split(bytes)[0].upward(), Ok(Upward::Request(7, request)));
        }
        let switch = Switch {
            lat: 1.5,
            lon: 2.0,
            radius: 500.0,
            from: 1000,
            live_from: 2000,
            previous_until: None,
            completeness: 1.0,
            effectiveness: 0.5,
            delay: 3,
            prepared: true,
            bookmark: vec![0xbb],
        };
        let switch_bytes = b"\x0e\x00\x32\x07\x3f\xf8\0\0\0\0\0\0\x40\0\0\0\0\0\0\0\x40\x7f\x40\0\0\0\0\0\
            \xd0\x0f\xa0\x1f\0\x3f\xf0\0\0\0\0\0\0\x3f\xe0\0\0\0\0\0\0\x03\x01\x01\xbb";
        let result = EncodedEvent::new(&Event::new("T", 1000, [])).unwrap();
        for (answer, bytes) in [
            (Answer::Switch(switch), &switch_bytes[..]),
            (Answer::Results(vec![result]), b"\x0f\x00\x08\x07\x01\x05\x01T\xd0\x0f\x00"),
            (Answer::Warning("no".into()), b"\x10\x00\x04\x07\x02no"),
            (Answer::End("no".into()), b"\x11\x00\x04\x07\x02no"),
        ] {
            assert_eq!(Frame::encode_answer(7, &answer), bytes);
            assert_eq!(split(bytes)[0].downward(), Ok(Downward::Answer(7, answer)));
        }
    }
}
