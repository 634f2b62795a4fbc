use std::sync::Arc;

use super::WireError;
use super::bytes::{Reader, Writer};
use crate::limits::{MAX_DEPTH, MAX_EVENT_BYTES};
use crate::{Event, Value};

/// An event as it travels, known to be within the limits. A client keeps these until they are acknowledged.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EncodedEvent(pub(super) Arc<[u8]>);

impl EncodedEvent {
    pub fn new(event: &Event) -> Result<Self, WireError> {
        let mut writer = Writer(Vec::with_capacity(USUAL_EVENT_BYTES));
        writer.name(&event.kind, TYPE_NAME)?;
        writer.int(event.time);
        write_fields(&mut writer, &event.fields, 0)?;
        Ok(EncodedEvent(writer.0.into()))
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// Checks what `as_bytes` gave.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, WireError> {
        decode(bytes).map(|_| EncodedEvent(bytes.into()))
    }

    pub fn event(&self) -> Event {
        decode(&self.0).expect("it was checked")
    }

    pub fn time(&self) -> i64 {
        let mut reader = Reader(&self.0);
        reader.bytes().and_then(|_| reader.int()).expect("it was checked")
    }

    /// Reads what `as_bytes` gave.
    pub fn decode(bytes: &[u8]) -> Result<Event, WireError> {
        decode(bytes)
    }
}

pub(super) fn decode(bytes: &[u8]) -> Result<Event, WireError> {
    if bytes.len() > MAX_EVENT_BYTES {
        return Err(WireError::EventTooLarge);
    }
    let mut reader = Reader(bytes);
    let event = Event { kind: reader.name(TYPE_NAME)?, time: reader.int()?, fields: read_fields(&mut reader, 0)? };
    reader.skip_extensions().map(|()| event)
}

pub(super) fn write_fields(writer: &mut Writer, fields: &[(String, Value)], depth: usize) -> Result<(), WireError> {
    writer.uint(fields.len() as u64);
    fields.iter().try_for_each(|(name, value)| {
        writer.name(name, FIELD_NAME)?;
        write_value(writer, value, depth)
    })
}

fn write_value(writer: &mut Writer, value: &Value, depth: usize) -> Result<(), WireError> {
    match value {
        Value::Null => writer.0.push(NULL),
        Value::Bool(false) => writer.0.push(FALSE),
        Value::Bool(true) => writer.0.push(TRUE),
        Value::Int(number) => {
            writer.0.push(INT);
            writer.int(*number);
        }
        Value::Float(number) => {
            writer.0.push(FLOAT);
            writer.float(*number);
        }
        Value::Text(text) => {
            writer.0.push(TEXT);
            writer.bytes(text.as_bytes());
        }
        Value::List(values) => {
            let depth = deeper(depth)?;
            writer.0.push(LIST);
            writer.uint(values.len() as u64);
            values.iter().try_for_each(|value| write_value(writer, value, depth))?;
        }
        Value::Record(fields) => {
            writer.0.push(RECORD);
            write_fields(writer, fields, deeper(depth)?)?;
        }
    }
    if writer.0.len() > MAX_EVENT_BYTES { Err(WireError::EventTooLarge) } else { Ok(()) }
}

pub(super) fn read_fields(reader: &mut Reader<'_>, depth: usize) -> Result<Vec<(String, Value)>, WireError> {
    let count = reader.uint()?;
    reader.repeat(count, |reader| Ok((reader.name(FIELD_NAME)?, read_value(reader, depth)?)))
}

fn read_value(reader: &mut Reader<'_>, depth: usize) -> Result<Value, WireError> {
    Ok(match reader.byte()? {
        NULL => Value::Null,
        FALSE => Value::Bool(false),
        TRUE => Value::Bool(true),
        INT => Value::Int(reader.int()?),
        FLOAT => Value::Float(reader.float()?),
        TEXT => Value::Text(reader.text()?.to_owned()),
        LIST => {
            let (depth, count) = (deeper(depth)?, reader.uint()?);
            Value::List(reader.repeat(count, |reader| read_value(reader, depth))?)
        }
        RECORD => Value::Record(read_fields(reader, deeper(depth)?)?),
        tag => return Err(WireError::UnknownTag(tag)),
    })
}

fn deeper(depth: usize) -> Result<usize, WireError> {
    if depth < MAX_DEPTH { Ok(depth + 1) } else { Err(WireError::TooDeep) }
}

const NULL: u8 = 0;
const FALSE: u8 = 1;
const TRUE: u8 = 2;
const INT: u8 = 3;
const FLOAT: u8 = 4;
const TEXT: u8 = 5;
const LIST: u8 = 6;
const RECORD: u8 = 7;

const TYPE_NAME: &str = "the event type's name";
const FIELD_NAME: &str = "a field's name";
const USUAL_EVENT_BYTES: usize = 128;

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::limits::MAX_NAME_BYTES;

    fn holding(value: Value) -> Event {
        Event { kind: "T".into(), time: 0, fields: vec![("f".into(), value)] }
    }

    fn round_trip(event: &Event) -> Result<Event, WireError> {
        decode(&EncodedEvent::new(event)?.0)
    }

    /// The bytes of `holding`, up to the value.
    const HEAD: &[u8] = b"\x01T\x00\x01\x01f";

    #[test]
    fn both_ends_stop_at_the_same_depth() {
        let nested = |depth| holding((0..depth).fold(Value::Null, |inner, _| Value::List(vec![inner])));
        assert_eq!(round_trip(&nested(MAX_DEPTH)), Ok(nested(MAX_DEPTH)));
        assert_eq!(EncodedEvent::new(&nested(MAX_DEPTH + 1)), Err(WireError::TooDeep));
        for level in [&[LIST, 1][..], &[RECORD, 1, 1, b'f']] {
            assert_eq!(decode(&[HEAD, &level.repeat(MAX_DEPTH + 1), &[NULL]].concat()), Err(WireError::TooDeep));
        }
    }

    #[test]
    fn both_ends_stop_at_the_same_size() {
        let sized = |bytes: usize| holding(Value::Text("x".repeat(bytes - HEAD.len() - 4)));
        let largest = EncodedEvent::new(&sized(MAX_EVENT_BYTES)).unwrap().0;
        assert_eq!(largest.len(), MAX_EVENT_BYTES);
        assert_eq!(decode(&largest), Ok(sized(MAX_EVENT_BYTES)));
        assert_eq!(EncodedEvent::new(&sized(MAX_EVENT_BYTES + 1)), Err(WireError::EventTooLarge));
        assert_eq!(decode(&[&largest[..], &[9, 0]].concat()), Err(WireError::EventTooLarge));
    }

    #[test]
    fn names_are_neither_empty_nor_long() {
        let named = |bytes| Event { kind: "x".repeat(bytes), time: 0, fields: vec![] };
        assert_eq!(round_trip(&named(MAX_NAME_BYTES)), Ok(named(MAX_NAME_BYTES)));
        for bytes in [0, MAX_NAME_BYTES + 1] {
            assert_eq!(EncodedEvent::new(&named(bytes)), Err(WireError::NameLength { what: TYPE_NAME, bytes }));
        }
        assert_eq!(decode(b"\x01T\x00\x01\x00\x00"), Err(WireError::NameLength { what: FIELD_NAME, bytes: 0 }));
    }

    #[test]
    fn bad_values_are_named_and_extensions_skipped() {
        let read = |value: &[u8]| decode(&[HEAD, value].concat());
        assert_eq!(read(&[8]), Err(WireError::UnknownTag(8)));
        assert_eq!(read(&[TEXT, 1, 0xff]), Err(WireError::NotUtf8));
        assert_eq!(read(&[LIST, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x7f]), Err(WireError::Truncated));
        assert_eq!(read(&[TRUE, 9, 2, 0xaa, 0xbb]), Ok(holding(Value::Bool(true))));
        assert_eq!(read(&[TRUE, 9, 2, 0xaa]), Err(WireError::Truncated));
    }

    fn events() -> impl Strategy<Value = Event> {
        let name = || vec(any::<char>(), 1..6).prop_map(String::from_iter);
        let leaf = prop_oneof![
            Just(Value::Null),
            any::<bool>().prop_map(Value::Bool),
            any::<i64>().prop_map(Value::Int),
            any::<f64>().prop_map(Value::Float),
            vec(any::<char>(), 0..20).prop_map(|text| Value::Text(text.into_iter().collect())),
        ];
        let value = leaf.prop_recursive(4, 24, 4, move |inner| {
            prop_oneof![
                vec(inner.clone(), 0..4).prop_map(Value::List),
                vec((name(), inner), 0..4).prop_map(Value::Record)
            ]
        });
        (name(), any::<i64>(), vec((name(), value), 0..5)).prop_map(|(kind, time, fields)| Event { kind, time, fields })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn events_arrive_as_sent_and_no_part_passes_for_the_whole(event in events()) {
            let bytes = EncodedEvent::new(&event).unwrap().0;
            prop_assert_eq!(decode(&bytes), Ok(event));
            for len in 0..bytes.len() {
                prop_assert_eq!(decode(&bytes[..len]), Err(WireError::Truncated));
            }
        }

        #[test]
        fn a_damaged_event_is_refused_or_within_limits(event in events(), damage in vec(any::<(usize, u8)>(), 1..4)) {
            let mut bytes = EncodedEvent::new(&event).unwrap().0.to_vec();
            for (at, byte) in damage {
                let place = at % bytes.len();
                bytes[place] = byte;
            }
            if let Ok(read) = decode(&bytes) {
                prop_assert!(EncodedEvent::new(&read).is_ok());
            }
        }
    }
}
