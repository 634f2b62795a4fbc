//! A sample in XCDR version 2, of either byte order, as the fields that a client would send.

use throng_bus::Body;
use throng_link::Value as Sent;

use crate::structure::{ALIGNMENT, ID_MASK, LENGTH_SHIFT, Shape, Structure};

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Malformed {
    #[error("it is shorter than it says")]
    Short,
    #[error("it is longer than its type")]
    Long,
    #[error("it is not UTF-8 with a NUL at the end")]
    Text,
    #[error("a boolean is neither 0 nor 1")]
    Boolean,
    #[error("it has the unknown member {0}, which must be understood")]
    Unknown(u32),
    #[error("in the field {0:?}, {1}")]
    Field(String, Box<Malformed>),
}

/// A member that the type lacks stays, without its value, so that the gateway counts it as it counts any other.
pub fn decode(structure: &Structure, body: &Body) -> Result<Vec<(String, Sent)>, Malformed> {
    Cursor { bytes: &body.bytes, at: 0, is_big_endian: body.is_big_endian }.whole(|all| all.structure(structure))
}

/// Its bytes start at an aligned place in the sample.
#[derive(Clone, Copy)]
struct Cursor<'a> {
    bytes: &'a [u8],
    at: usize,
    is_big_endian: bool,
}

impl<'a> Cursor<'a> {
    fn structure(&mut self, structure: &Structure) -> Result<Vec<(String, Sent)>, Malformed> {
        let (mut members, mut fields) = (self.sized()?, Vec::new());
        while !members.is_done() {
            let header = members.word()?;
            let (id, content) = (header & ID_MASK, members.member(header >> LENGTH_SHIFT & 7)?);
            fields.push(match structure.places.get(&id) {
                Some(&place) => {
                    let (name, shape) = (structure.schema.fields[place].name.clone(), &structure.members[place].shape);
                    match content.whole(|content| content.value(shape)) {
                        Ok(value) => (name, value),
                        Err(cause) => return Err(Malformed::Field(name, Box::new(cause))),
                    }
                }
                None if header & MUST_UNDERSTAND != 0 => return Err(Malformed::Unknown(id)),
                None => (UNKNOWN.into(), Sent::Null),
            });
        }
        Ok(fields)
    }

    /// With the last three codes, the count is also the first word of the member.
    fn member(&mut self, length_code: u32) -> Result<Self, Malformed> {
        let unit = match length_code {
            0..=3 => return self.part(1 << length_code),
            4 => return self.sized(),
            5 => 1,
            6 => 4,
            _ => 8,
        };
        let count = { *self }.word()? as usize;
        self.part(count.saturating_mul(unit).saturating_add(size_of::<u32>()))
    }

    fn value(&mut self, shape: &Shape) -> Result<Sent, Malformed> {
        Ok(match shape {
            Shape::Bool => match self.take(1)? {
                [byte @ (0 | 1)] => Sent::Bool(*byte == 1),
                _ => return Err(Malformed::Boolean),
            },
            Shape::Int => Sent::Int(i32::from_le_bytes(self.number()?).into()),
            Shape::Long => Sent::Int(i64::from_le_bytes(self.number()?)),
            Shape::Double => Sent::Float(f64::from_le_bytes(self.number()?)),
            Shape::Text => {
                let text = self.sized()?.bytes.strip_suffix(&[0]).and_then(|text| str::from_utf8(text).ok());
                Sent::Text(text.ok_or(Malformed::Text)?.into())
            }
            Shape::Sequence(element) if element.size().is_some() => self.elements(element)?,
            Shape::Sequence(element) => self.sized()?.whole(|all| all.elements(element))?,
            Shape::Struct(structure) => Sent::Record(self.structure(structure)?),
        })
    }

    /// Each takes a byte at least, so a false count ends at the end of the sample.
    fn elements(&mut self, shape: &Shape) -> Result<Sent, Malformed> {
        (0..self.word()?).map(|_| self.value(shape)).collect::<Result<_, _>>().map(Sent::List)
    }

    fn whole<T>(mut self, read: impl FnOnce(&mut Self) -> Result<T, Malformed>) -> Result<T, Malformed> {
        let value = read(&mut self)?;
        if self.is_done() { Ok(value) } else { Err(Malformed::Long) }
    }

    /// Whether only padding is left.
    fn is_done(&self) -> bool {
        self.at.next_multiple_of(ALIGNMENT) >= self.bytes.len()
    }

    fn sized(&mut self) -> Result<Self, Malformed> {
        let length = self.word()?;
        self.part(length as usize)
    }

    fn part(&mut self, length: usize) -> Result<Self, Malformed> {
        Ok(Cursor { bytes: self.take(length)?, at: 0, ..*self })
    }

    fn word(&mut self) -> Result<u32, Malformed> {
        self.number().map(u32::from_le_bytes)
    }

    /// Gives the least significant byte first.
    fn number<const N: usize>(&mut self) -> Result<[u8; N], Malformed> {
        self.at = self.at.next_multiple_of(ALIGNMENT);
        let mut bytes: [u8; N] = *self.take(N)?.first_chunk().ok_or(Malformed::Short)?;
        if self.is_big_endian {
            bytes.reverse();
        }
        Ok(bytes)
    }

    fn take(&mut self, length: usize) -> Result<&'a [u8], Malformed> {
        let taken = self.bytes.get(self.at..).and_then(|rest| rest.get(..length)).ok_or(Malformed::Short)?;
        self.at += length;
        Ok(taken)
    }
}

/// No field has this name, as a backtick cannot be quoted.
const UNKNOWN: &str = "`";

const MUST_UNDERSTAND: u32 = 1 << 31;
