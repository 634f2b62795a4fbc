use std::borrow::Cow;
use std::sync::Arc;

use super::WireError;
use super::bytes::{Reader, Writer};
use crate::limits::{MAX_DEPTH, MAX_EVENT_BYTES};
use crate::{Event, Value};

/// An event as it travels, known to be within the limits. A client keeps these until they are acknowledged.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EncodedEvent(pub(super) Arc<[u8]>);

/// A value where it lies in an [`EncodedEvent`].
#[derive(Clone, Debug, PartialEq)]
pub enum Field<'a> {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(&'a str),
    /// A list or a record.
    Nested(Cow<'a, Value>),
}

impl EncodedEvent {
    pub fn new(event: &Event) -> Result<Self, WireError> {
        EncodedEvent::of(&event.kind, event.time, named(&event.fields))
    }

    /// The same as `new`, for one who has no use for the [`Event`].
    pub fn of<'a>(
        kind: &str,
        time: i64,
        fields: impl Iterator<Item = (&'a str, Field<'a>)> + Clone,
    ) -> Result<Self, WireError> {
        let mut writer = Writer(Vec::with_capacity(USUAL_EVENT_BYTES));
        writer.name(kind, TYPE_NAME)?;
        writer.int(time);
        write_named(&mut writer, fields, 0)?;
        Ok(EncodedEvent(writer.0.into()))
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    /// Checks what `as_bytes` gave.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, WireError> {
        let (_, _, count, mut reader) = head(bytes)?;
        (0..count)
            .try_for_each(|_| reader.name_bytes(FIELD_NAME).and_then(|_| read_field(&mut reader, 0)).map(drop))?;
        reader.skip_extensions().map(|()| EncodedEvent(bytes.into()))
    }

    pub fn event(&self) -> Event {
        decode(&self.0).expect(CHECKED)
    }

    /// The name of its type, in UTF-8.
    #[inline]
    pub fn kind(&self) -> &[u8] {
        Reader(&self.0).bytes().expect(CHECKED)
    }

    #[inline]
    pub fn time(&self) -> i64 {
        let mut reader = Reader(&self.0);
        reader.bytes().and_then(|_| reader.int()).expect(CHECKED)
    }

    /// Each with its name in UTF-8. Only lists and records take an allocation.
    #[inline]
    pub fn fields(&self) -> impl ExactSizeIterator<Item = (&[u8], Field<'_>)> {
        let mut reader = Reader(&self.0);
        let count = reader.bytes().and_then(|_| reader.int()).and_then(|_| reader.uint()).expect(CHECKED);
        (0..count as usize).map(move |_| (reader.bytes().expect(CHECKED), read_field(&mut reader, 0).expect(CHECKED)))
    }

    /// Reads what `as_bytes` gave.
    pub fn decode(bytes: &[u8]) -> Result<Event, WireError> {
        decode(bytes)
    }
}

impl From<Field<'_>> for Value {
    fn from(field: Field<'_>) -> Self {
        match field {
            Field::Null => Value::Null,
            Field::Bool(b) => Value::Bool(b),
            Field::Int(n) => Value::Int(n),
            Field::Float(x) => Value::Float(x),
            Field::Text(text) => Value::Text(text.to_owned()),
            Field::Nested(value) => value.into_owned(),
        }
    }
}

impl<'a> From<&'a Value> for Field<'a> {
    fn from(value: &'a Value) -> Self {
        match value {
            Value::Null => Field::Null,
            Value::Bool(b) => Field::Bool(*b),
            Value::Int(n) => Field::Int(*n),
            Value::Float(x) => Field::Float(*x),
            Value::Text(text) => Field::Text(text),
            Value::List(_) | Value::Record(_) => Field::Nested(Cow::Borrowed(value)),
        }
    }
}

fn decode(bytes: &[u8]) -> Result<Event, WireError> {
    let (kind, time, count, mut reader) = head(bytes)?;
    let event = Event { kind: String::from_utf8_lossy(kind).into(), time, fields: read_named(&mut reader, count, 0)? };
    reader.skip_extensions().map(|()| event)
}

/// The type's name, the time, the count of the fields, and the rest.
#[inline]
fn head(bytes: &[u8]) -> Result<(&[u8], i64, u64, Reader<'_>), WireError> {
    if bytes.len() > MAX_EVENT_BYTES {
        return Err(WireError::EventTooLarge);
    }
    let mut reader = Reader(bytes);
    Ok((reader.name_bytes(TYPE_NAME)?, reader.int()?, reader.uint()?, reader))
}

pub(super) fn write_fields(writer: &mut Writer, fields: &[(String, Value)], depth: usize) -> Result<(), WireError> {
    write_named(writer, named(fields), depth)
}

fn named(fields: &[(String, Value)]) -> impl Iterator<Item = (&str, Field<'_>)> + Clone {
    fields.iter().map(|(name, value)| (name.as_str(), value.into()))
}

#[inline]
fn write_named<'a>(
    writer: &mut Writer,
    mut fields: impl Iterator<Item = (&'a str, Field<'a>)> + Clone,
    depth: usize,
) -> Result<(), WireError> {
    writer.uint(fields.clone().count() as u64);
    fields.try_for_each(|(name, field)| {
        writer.name(name, FIELD_NAME)?;
        write_field(writer, &field, depth)
    })
}

#[inline]
fn write_field(writer: &mut Writer, field: &Field, depth: usize) -> Result<(), WireError> {
    match field {
        Field::Null => writer.0.push(NULL),
        Field::Bool(false) => writer.0.push(FALSE),
        Field::Bool(true) => writer.0.push(TRUE),
        Field::Int(number) => {
            writer.0.push(INT);
            writer.int(*number);
        }
        Field::Float(number) => {
            writer.0.push(FLOAT);
            writer.float(*number);
        }
        Field::Text(text) => {
            writer.0.push(TEXT);
            writer.bytes(text.as_bytes());
        }
        Field::Nested(value) => write_nested(writer, value, depth)?,
    }
    if writer.0.len() > MAX_EVENT_BYTES { Err(WireError::EventTooLarge) } else { Ok(()) }
}

fn write_nested(writer: &mut Writer, value: &Value, depth: usize) -> Result<(), WireError> {
    match value {
        Value::List(values) => {
            let depth = deeper(depth)?;
            writer.0.push(LIST);
            writer.uint(values.len() as u64);
            values.iter().try_for_each(|value| write_field(writer, &value.into(), depth))
        }
        Value::Record(fields) => {
            writer.0.push(RECORD);
            write_fields(writer, fields, deeper(depth)?)
        }
        plain => write_field(writer, &plain.into(), depth),
    }
}

pub(super) fn read_fields(reader: &mut Reader<'_>, depth: usize) -> Result<Vec<(String, Value)>, WireError> {
    let count = reader.uint()?;
    read_named(reader, count, depth)
}

fn read_named(reader: &mut Reader<'_>, count: u64, depth: usize) -> Result<Vec<(String, Value)>, WireError> {
    reader.repeat(count, |reader| Ok((reader.name(FIELD_NAME)?, read_field(reader, depth)?.into())))
}

#[inline(always)]
fn read_field<'a>(reader: &mut Reader<'a>, depth: usize) -> Result<Field<'a>, WireError> {
    Ok(match reader.byte()? {
        NULL => Field::Null,
        FALSE => Field::Bool(false),
        TRUE => Field::Bool(true),
        INT => Field::Int(reader.int()?),
        FLOAT => Field::Float(reader.float()?),
        TEXT => Field::Text(reader.text()?),
        tag => Field::Nested(Cow::Owned(read_nested(reader, tag, depth)?)),
    })
}

#[inline(never)]
fn read_nested(reader: &mut Reader<'_>, tag: u8, depth: usize) -> Result<Value, WireError> {
    Ok(match tag {
        LIST => {
            let (depth, count) = (deeper(depth)?, reader.uint()?);
            Value::List(reader.repeat(count, |reader| read_field(reader, depth).map(Value::from))?)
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
const CHECKED: &str = "it was checked";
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
            prop_assert_eq!(EncodedEvent::from_bytes(&bytes).err(), decode(&bytes).err());
            if let Ok(kept) = EncodedEvent::from_bytes(&bytes) {
                let text = |name| str::from_utf8(name).unwrap();
                let fields = kept.fields().map(|(name, field)| (text(name), field.into()));
                let viewed = EncodedEvent::new(&Event::new(text(kept.kind()), kept.time(), fields));
                prop_assert_eq!(viewed.unwrap(), EncodedEvent::new(&kept.event()).unwrap());
            }
        }
    }
}
