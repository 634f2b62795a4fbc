use super::bytes::{Reader, Writer, check_name};
use super::{EncodedEvent, WireError, downlink, query};
use crate::limits::{MAX_BATCH_EVENTS, MAX_FRAME_BYTES, MAX_REASON_BYTES, MAX_TOKEN_BYTES};
use crate::{Answer, Attachment, Greeting, Hello, Interests, Letter, Receipt, Request, Token, Verdict};

/// A frame of a known type, not yet decoded.
#[derive(Debug)]
pub(crate) struct Frame {
    pub kind: Kind,
    pub body: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Hello = 1,
    Welcome = 2,
    Events = 3,
    Ack = 4,
    Gateways = 5,
    Interests = 6,
    Granted = 7,
    Message = 8,
    Receipts = 9,
    Query = 10,
    Route = 11,
    Credit = 12,
    Cancel = 13,
    Switch = 14,
    Results = 15,
    Warning = 16,
    End = 17,
}

/// What a client may send after its hello.
#[derive(Debug, PartialEq)]
pub(crate) enum Upward {
    Events { first_sequence: u64, events: Vec<EncodedEvent> },
    Interests(Interests),
    Receipts(Vec<Receipt>),
    Request(u64, Request),
}

/// What a gateway may send after its welcome.
#[derive(Debug, PartialEq)]
pub enum Downward {
    Ack(Ack),
    /// In order of preference. With `moves`, the client should go to the first now.
    Gateways {
        list: Vec<Attachment>,
        moves: bool,
    },
    Granted(Interests),
    Message(Letter),
    /// To the moving query of this number.
    Answer(u64, Answer),
}

/// Consecutive events, framed for sending.
#[derive(Debug)]
pub struct Batch {
    pub(crate) bytes: Vec<u8>,
    count: usize,
}

/// The verdicts on consecutive events.
#[derive(Debug, PartialEq, Eq)]
pub struct Ack {
    pub first_sequence: u64,
    pub verdicts: Vec<Verdict>,
}

impl Kind {
    /// `None` for a type from a later release.
    pub fn from_byte(byte: u8) -> Option<Kind> {
        use Kind::*;
        let all = [Hello, Welcome, Events, Ack, Gateways, Interests, Granted, Message, Receipts];
        all.into_iter()
            .chain([Query, Route, Credit, Cancel, Switch, Results, Warning, End])
            .find(|&kind| kind as u8 == byte)
    }
}

impl Frame {
    pub fn encode_hello(greeting: &Greeting) -> Result<Vec<u8>, WireError> {
        greeting.check()?;
        Ok(framed(Kind::Hello, |writer| {
            writer.bytes(greeting.hello.id.as_bytes());
            writer.0.extend(greeting.hello.run.to_be_bytes());
            let token = greeting.token.iter().map(|token| (TOKEN, token.reveal()));
            let abilities = [greeting.follows.then_some((FOLLOWS, "")), greeting.asks.then_some((ASKS, ""))];
            for (tag, content) in token.chain(abilities.into_iter().flatten()) {
                writer.uint(tag);
                writer.bytes(content.as_bytes());
            }
        }))
    }

    pub fn encode_welcome(clock: i64, takes_queries: bool) -> Vec<u8> {
        framed(Kind::Welcome, |writer| {
            writer.int(clock);
            if takes_queries {
                writer.uint(ASKS);
                writer.bytes(&[]);
            }
        })
    }

    /// As many frames as the verdicts need. Long reasons are cut.
    pub fn encode_acks(first_sequence: u64, verdicts: &[Verdict]) -> Vec<u8> {
        let frames = verdicts.chunks(VERDICTS_PER_FRAME).enumerate().map(|(index, verdicts)| {
            framed(Kind::Ack, |writer| {
                writer.uint(first_sequence + (index * VERDICTS_PER_FRAME) as u64);
                writer.uint(verdicts.len() as u64);
                verdicts.iter().for_each(|verdict| write_verdict(writer, verdict));
            })
        });
        frames.flatten().collect()
    }

    pub fn hello(&self) -> Result<Greeting, WireError> {
        self.decode(|reader| match self.kind {
            Kind::Hello => {
                let hello = Hello { id: reader.name(CLIENT_ID)?, run: u64::from_be_bytes(reader.fixed()?) };
                let mut greeting = Greeting { hello, token: None, follows: false, asks: false };
                while let Some((tag, content)) = reader.extension()? {
                    match tag {
                        TOKEN => greeting.token = Some(Token::new(&String::from_utf8_lossy(content))),
                        FOLLOWS => greeting.follows = true,
                        ASKS => greeting.asks = true,
                        _ => {}
                    }
                }
                Ok(greeting)
            }
            other => Err(WireError::OutOfPlace(other as u8)),
        })
    }

    /// The gateway's clock, and whether it takes moving queries.
    pub fn welcome(&self) -> Result<(i64, bool), WireError> {
        self.decode(|reader| match self.kind {
            Kind::Welcome => {
                let (clock, mut takes_queries) = (reader.int()?, false);
                while let Some((tag, _)) = reader.extension()? {
                    takes_queries |= tag == ASKS;
                }
                Ok((clock, takes_queries))
            }
            other => Err(WireError::OutOfPlace(other as u8)),
        })
    }

    pub fn upward(&self) -> Result<Upward, WireError> {
        self.decode(|reader| match self.kind {
            Kind::Events => numbered(reader, |reader| EncodedEvent::from_bytes(reader.bytes()?))
                .map(|(first_sequence, events)| Upward::Events { first_sequence, events }),
            Kind::Interests => downlink::interests(reader).map(Upward::Interests),
            Kind::Receipts => downlink::receipts(reader).map(Upward::Receipts),
            Kind::Query | Kind::Route | Kind::Credit | Kind::Cancel => {
                query::request(self.kind, reader).map(|(number, request)| Upward::Request(number, request))
            }
            other => Err(WireError::OutOfPlace(other as u8)),
        })
    }

    pub fn downward(&self) -> Result<Downward, WireError> {
        self.decode(|reader| match self.kind {
            Kind::Ack => numbered(reader, read_verdict)
                .map(|(first_sequence, verdicts)| Downward::Ack(Ack { first_sequence, verdicts })),
            Kind::Gateways => {
                Ok(Downward::Gateways { moves: reader.byte()? != 0, list: downlink::attachments(reader)? })
            }
            Kind::Granted => downlink::interests(reader).map(Downward::Granted),
            Kind::Message => downlink::letter(reader).map(Downward::Message),
            Kind::Switch | Kind::Results | Kind::Warning | Kind::End => {
                query::answer(self.kind, reader).map(|(number, answer)| Downward::Answer(number, answer))
            }
            other => Err(WireError::OutOfPlace(other as u8)),
        })
    }

    fn decode<T>(&self, read: impl FnOnce(&mut Reader<'_>) -> Result<T, WireError>) -> Result<T, WireError> {
        let mut reader = Reader(&self.body);
        let decoded = read(&mut reader)?;
        reader.skip_extensions().map(|()| decoded)
    }
}

impl Greeting {
    /// Whether the protocol can carry it.
    pub fn check(&self) -> Result<(), WireError> {
        match self.token.as_ref().map_or(0, |token| token.reveal().len()) {
            bytes if bytes > MAX_TOKEN_BYTES => Err(WireError::TokenTooLong(bytes)),
            _ => check_name(&self.hello.id, CLIENT_ID).map(drop),
        }
    }
}

impl Batch {
    /// Takes as many of the events as fit in a frame, which is at least one if there is any.
    pub fn new<'a>(first_sequence: u64, events: impl Iterator<Item = &'a EncodedEvent> + Clone) -> Option<Batch> {
        let mut size = MAX_NUMBERING_BYTES;
        let fitting = events.clone().take(MAX_BATCH_EVENTS).take_while(|event| {
            size += MAX_LENGTH_BYTES + event.0.len();
            size <= MAX_FRAME_BYTES
        });
        let count = Some(fitting.count()).filter(|&count| count > 0)?;
        let bytes = framed(Kind::Events, |writer| {
            writer.uint(first_sequence);
            writer.uint(count as u64);
            events.take(count).for_each(|event| writer.bytes(&event.0));
        });
        Some(Batch { bytes, count })
    }

    pub fn count(&self) -> usize {
        self.count
    }
}

pub(super) fn framed(kind: Kind, body: impl FnOnce(&mut Writer)) -> Vec<u8> {
    let mut writer = Writer(vec![kind as u8, 0, 0]);
    body(&mut writer);
    let len = u16::try_from(writer.0.len() - 3).expect("every caller bounds its body");
    writer.0[1..3].copy_from_slice(&len.to_be_bytes());
    writer.0
}

/// Reads a first sequence number, a count and that many entries. The number after the last fits in 64 bits too.
fn numbered<'a, T>(
    reader: &mut Reader<'a>,
    entry: impl FnMut(&mut Reader<'a>) -> Result<T, WireError>,
) -> Result<(u64, Vec<T>), WireError> {
    let (first_sequence, count) = (reader.uint()?, reader.uint()?);
    if !(1..=MAX_BATCH_EVENTS as u64).contains(&count) {
        return Err(WireError::Count(count));
    }
    first_sequence.checked_add(count).ok_or(WireError::Overflow)?;
    Ok((first_sequence, reader.repeat(count, entry)?))
}

fn write_verdict(writer: &mut Writer, verdict: &Verdict) {
    match verdict {
        Verdict::OnTime => writer.0.push(ON_TIME),
        Verdict::Late => writer.0.push(LATE),
        Verdict::Refused(reason) => {
            writer.0.push(REFUSED);
            write_reason(writer, reason);
        }
    }
}

fn read_verdict(reader: &mut Reader<'_>) -> Result<Verdict, WireError> {
    match reader.byte()? {
        ON_TIME => Ok(Verdict::OnTime),
        LATE => Ok(Verdict::Late),
        // Higher codes are kept for kinds of refusal.
        REFUSED.. => read_reason(reader).map(Verdict::Refused),
    }
}

pub(super) fn write_reason(writer: &mut Writer, reason: &str) {
    writer.bytes(&reason.as_bytes()[..reason.floor_char_boundary(MAX_REASON_BYTES)]);
}

pub(super) fn read_reason(reader: &mut Reader<'_>) -> Result<String, WireError> {
    match reader.text()? {
        reason if reason.len() > MAX_REASON_BYTES => Err(WireError::ReasonTooLong(reason.len())),
        reason => Ok(reason.to_owned()),
    }
}

const ON_TIME: u8 = 0;
const LATE: u8 = 1;
const REFUSED: u8 = 2;

/// The extensions of a hello. A welcome answers the last with the same tag.
const TOKEN: u64 = 1;
const FOLLOWS: u64 = 2;
const ASKS: u64 = 3;

const CLIENT_ID: &str = "the client's id";

/// A sequence number and a count.
const MAX_NUMBERING_BYTES: usize = 10 + 2;

/// The length before an event or a reason.
const MAX_LENGTH_BYTES: usize = 3;

/// As many as fit even if all are refusals with the longest reason.
const VERDICTS_PER_FRAME: usize = (MAX_FRAME_BYTES - MAX_NUMBERING_BYTES) / (1 + MAX_LENGTH_BYTES + MAX_REASON_BYTES);

#[cfg(test)]
pub(super) mod tests {
    use super::*;
    use crate::{Event, Value};

    pub fn split(mut bytes: &[u8]) -> Vec<Frame> {
        let mut frames = Vec::new();
        while let [kind, high, low, rest @ ..] = bytes {
            let (body, rest) = rest.split_at(u16::from_be_bytes([*high, *low]).into());
            frames.push(Frame { kind: Kind::from_byte(*kind).unwrap(), body: body.into() });
            bytes = rest;
        }
        frames
    }

    /// Clients in the field depend on these bytes. They are the example in `docs/link.md`.
    #[test]
    fn the_bytes_of_version_1_never_change() {
        let hello = Hello { id: "bus7".into(), run: 0x0102_0304_0506_0708 };
        let plain = Greeting { hello, token: None, follows: false, asks: false };
        let full = Greeting { token: Some(Token::new("key")), follows: true, ..plain.clone() };
        for (greeting, bytes) in [
            (
                Greeting { asks: true, ..plain.clone() },
                &b"\x01\x00\x0f\x04bus7\x01\x02\x03\x04\x05\x06\x07\x08\x03\x00"[..],
            ),
            (plain, &b"\x01\x00\x0d\x04bus7\x01\x02\x03\x04\x05\x06\x07\x08"[..]),
            (full, b"\x01\x00\x14\x04bus7\x01\x02\x03\x04\x05\x06\x07\x08\x01\x03key\x02\x00"),
        ] {
            assert_eq!(Frame::encode_hello(&greeting).unwrap(), bytes);
            assert_eq!(split(bytes)[0].hello(), Ok(greeting));
        }
        assert_eq!(Frame::encode_welcome(1000, false), b"\x02\x00\x02\xd0\x0f");
        assert_eq!(Frame::encode_welcome(1000, true), b"\x02\x00\x04\xd0\x0f\x03\x00");

        let list = Value::List(vec![Value::Null, Value::Bool(false), Value::Bool(true), Value::Int(-2)]);
        let record = Value::Record(vec![("s".into(), Value::Text("ok".into()))]);
        let fields = vec![("x".into(), Value::Float(1.5)), ("l".into(), list), ("r".into(), record)];
        let event = Event { kind: "Ping".into(), time: 1000, fields };
        let event_bytes = b"\x03\x00\x29\x00\x01\x26\x04Ping\xd0\x0f\x03\x01x\x04\x3f\xf8\0\0\0\0\0\0\
            \x01l\x06\x04\x00\x01\x02\x03\x03\x01r\x07\x01\x01s\x05\x02ok";
        let events = vec![EncodedEvent::new(&event).unwrap()];
        assert_eq!((&Batch::new(0, events.iter()).unwrap().bytes[..], events[0].event()), (&event_bytes[..], event));
        assert_eq!(split(event_bytes)[0].upward(), Ok(Upward::Events { first_sequence: 0, events }));

        let verdicts = vec![Verdict::OnTime, Verdict::Late, Verdict::Refused("no".into())];
        let ack_bytes = b"\x04\x00\x08\x00\x03\x00\x01\x02\x02no";
        assert_eq!(Frame::encode_acks(0, &verdicts), ack_bytes);
        assert_eq!(split(ack_bytes)[0].downward(), Ok(Downward::Ack(Ack { first_sequence: 0, verdicts })));
    }

    #[test]
    fn a_batch_stops_at_the_count_or_the_size() {
        for (text_bytes, fitting) in [(0, MAX_BATCH_EVENTS), (1_000, 64), (32_700, 2), (32_758, 1)] {
            let fields = vec![("f".into(), Value::Text("x".repeat(text_bytes)))];
            let event = EncodedEvent::new(&Event { kind: "T".into(), time: 0, fields }).unwrap();
            let batch = Batch::new(1 << 63, std::iter::repeat(&event)).unwrap();
            let Ok(Upward::Events { events, .. }) = split(&batch.bytes)[0].upward() else { panic!() };
            assert_eq!((batch.count(), events.len()), (fitting, fitting));
        }
        assert!(Batch::new(0, [].iter()).is_none());
    }

    #[test]
    fn long_refusals_are_cut_and_spread_over_frames() {
        let mut next = 7;
        for frame in split(&Frame::encode_acks(next, &vec![Verdict::Refused("€".repeat(500)); MAX_BATCH_EVENTS])) {
            let Ok(Downward::Ack(ack)) = frame.downward() else { panic!() };
            assert_eq!(ack.first_sequence, next);
            assert!(ack.verdicts.iter().all(|verdict| *verdict == Verdict::Refused("€".repeat(333))));
            next += ack.verdicts.len() as u64;
        }
        assert_eq!(next, 7 + MAX_BATCH_EVENTS as u64);
    }

    #[test]
    fn numbering_is_checked_and_later_refusals_are_understood() {
        let ack = |body: &[u8]| Frame { kind: Kind::Ack, body: body.into() }.downward();
        assert_eq!(ack(&[0, 0]), Err(WireError::Count(0)));
        assert_eq!(ack(&[0, 0x81, 0x08]), Err(WireError::Count(1025)));
        assert_eq!(ack(&[&[0xff; 9][..], &[1, 1, 0]].concat()), Err(WireError::Overflow));
        assert_eq!(ack(&[&[0, 1, 2, 0xe9, 0x07][..], &[b'x'; 1001]].concat()), Err(WireError::ReasonTooLong(1001)));
        let verdicts = vec![Verdict::Refused("no".into())];
        assert_eq!(ack(b"\x00\x01\x63\x02no"), Ok(Downward::Ack(Ack { first_sequence: 0, verdicts })));
    }
}
