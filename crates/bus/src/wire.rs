//! The types on the DDS topics. `idl/bus.idl` describes the same bytes: change both, and [`VERSION`], together.

use std::fmt;
use std::marker::PhantomData;

use byteorder::LittleEndian;
use bytes::Bytes;
use serde::de::{self, DeserializeOwned, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use crate::{Address, Error, Lane};

/// Tells everybody that a process exists, and where its samples go.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Beacon {
    pub from: Address,
    pub inbox: Inbox,
    /// The GUID of the reader on that inbox's topic.
    pub reader: [u8; 16],
    pub leaving: bool,
    /// The inboxes of other processes whose beacons the sender hears.
    pub neighbours: Vec<Inbox>,
}

/// Names a topic that one live process reads. Later processes take the name over, so topics do not pile up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Inbox {
    pub host: [u8; 4],
    pub participant: u16,
}

/// All that one process tells one peer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Sample {
    pub from: Address,
    pub to: Address,
    /// The sender's number for this session. It grows each time that the sender starts afresh with a peer.
    pub session: u64,
    /// The receiver's number for it, or 0 if the sender has heard none.
    pub peer_session: u64,
    pub receipt: Receipt,
    pub payload: Payload,
}

/// Which payloads have arrived.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Receipt {
    /// All below this number have.
    pub next: u64,
    /// Bit `i` says that `next + i` has.
    pub later: u64,
}

/// Without frames it is no payload at all, and its number means nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Payload {
    pub number: u64,
    /// The sender wants a receipt at once.
    pub urgent: bool,
    pub frames: Vec<Frame>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Frame {
    State(Piece),
    Message { lane: Lane, piece: Piece },
    Credit { lane: Lane, bytes: u64 },
}

/// The next bytes of an encoded state or message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Piece {
    pub last: bool,
    pub bytes: Bytes,
}

/// What is written to a topic: a [`VERSION`], and then the body.
pub(crate) type Versioned<T> = (u32, T);

/// What is read from a topic. Nothing after the version is looked at unless it is ours.
#[derive(Debug, PartialEq)]
pub(crate) enum Received<T> {
    Body(T),
    OtherVersion(u32),
}

/// Why bytes are not a value of the expected type.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Undecodable {
    #[error("not CDR of the expected type ({0})")]
    Invalid(#[from] cdr_encoding::Error),
    #[error("{0} bytes longer than the expected type")]
    Trailing(usize),
}

impl Payload {
    pub fn size(&self) -> usize {
        self.frames.iter().map(Frame::size).sum()
    }
}

impl Frame {
    /// No less than its size on the wire.
    pub fn size(&self) -> usize {
        match self {
            Self::State(piece) | Self::Message { piece, .. } => FRAME_OVERHEAD + piece.bytes.len(),
            Self::Credit { .. } => FRAME_OVERHEAD,
        }
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Received<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_tuple(2, VersionFirst(PhantomData))
    }
}

struct VersionFirst<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for VersionFirst<T> {
    type Value = Received<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a version and a body")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut fields: A) -> Result<Self::Value, A::Error> {
        match fields.next_element()?.ok_or_else(|| de::Error::missing_field("version"))? {
            VERSION => fields.next_element()?.map(Received::Body).ok_or_else(|| de::Error::missing_field("body")),
            other => Ok(Received::OtherVersion(other)),
        }
    }
}

pub(crate) fn encode<T: Serialize>(what: &'static str, value: &T, limit: usize) -> Result<Bytes, Error> {
    let bytes = cdr_encoding::to_vec::<T, LittleEndian>(value)
        .map_err(|error| Error::Encode { what, cause: error.to_string() })?;
    if bytes.len() > limit {
        return Err(Error::TooLarge { what, size: bytes.len(), limit });
    }
    Ok(bytes.into())
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Undecodable> {
    match cdr_encoding::from_bytes::<T, LittleEndian>(bytes)? {
        (value, used) if used == bytes.len() => Ok(value),
        (_, used) => Err(Undecodable::Trailing(bytes.len() - used)),
    }
}

pub(crate) const VERSION: u32 = 2;

/// A frame's tag, fields and padding at their largest.
pub(crate) const FRAME_OVERHEAD: usize = 24;

#[cfg(test)]
mod tests {
    use super::*;

    fn sample() -> Sample {
        let piece = |bytes| Piece { last: true, bytes: Bytes::from_static(bytes) };
        let frames = vec![
            Frame::State(piece(b"s")),
            Frame::Message { lane: 8, piece: piece(b"hi") },
            Frame::Credit { lane: 9, bytes: 10 },
        ];
        Sample {
            from: Address(1),
            to: Address(2),
            session: 3,
            peer_session: 4,
            receipt: Receipt { next: 5, later: 6 },
            payload: Payload { number: 7, urgent: true, frames },
        }
    }

    fn bytes_of<T: Serialize>(value: &T) -> Bytes {
        encode("sample", value, usize::MAX).unwrap()
    }

    fn words(words: &[u32]) -> Vec<u8> {
        words.iter().flat_map(|word| word.to_le_bytes()).collect()
    }

    #[test]
    fn a_sample_has_the_layout_of_the_idl() {
        let header = [2, 0, 1, 0, 2, 0, 3, 0, 4, 0, 5, 0, 6, 0, 7, 0, 1, 3];
        let frames = [0, 1, 1, 0x73, 1, 8, 1, 2, 0x6968, 2, 9, 0, 10, 0];
        let expected = [words(&header), words(&frames)].concat();
        assert_eq!(bytes_of(&(VERSION, sample())), expected);
        assert_eq!(decode::<Received<Sample>>(&expected).unwrap(), Received::Body(sample()));
    }

    #[test]
    fn a_beacon_has_the_layout_of_the_idl() {
        let inbox = Inbox { host: [127, 0, 0, 1], participant: 3 };
        let neighbours = vec![Inbox { host: [10, 0, 0, 2], participant: 4 }];
        let beacon = Beacon { from: Address(2), inbox, reader: [9; 16], leaving: true, neighbours };
        let expected = [&words(&[2, 0, 2, 0])[..], &[127, 0, 0, 1, 3, 0], &[9; 16], &[1, 0]].concat();
        let expected = [expected, words(&[1]), vec![10, 0, 0, 2, 4, 0]].concat();
        assert_eq!(bytes_of(&(VERSION, beacon)), expected);
    }

    #[test]
    fn another_version_is_recognised_whatever_follows() {
        let bytes = bytes_of(&(1u32, "something else"));
        let (received, _) = cdr_encoding::from_bytes::<Received<Sample>, LittleEndian>(&bytes).unwrap();
        assert_eq!(received, Received::OtherVersion(1));
    }

    #[test]
    fn a_sample_that_is_cut_short_or_too_long_is_an_error() {
        let bytes = bytes_of(&(VERSION, sample()));
        for length in 0..bytes.len() {
            assert!(decode::<Received<Sample>>(&bytes[..length]).is_err(), "{length} bytes");
        }
        assert!(matches!(decode::<Received<Sample>>(&[&bytes[..], &[0]].concat()), Err(Undecodable::Trailing(1))));
    }
}
