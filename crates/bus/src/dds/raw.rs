//! Passes samples through rustdds as bytes. It does not say whose sample it failed to decode, and a count of lost
//! samples needs the number of every one that came.

use std::convert::Infallible;

use byteorder::{BigEndian, LittleEndian};
use bytes::Bytes;
use rustdds::RepresentationIdentifier as Encoding;
use rustdds::no_key::{Decode, DefaultDecoder, DeserializerAdapter, SerializerAdapter};
use serde::de::DeserializeOwned;

use crate::MAX_DESK_SAMPLE;

/// A sample as another program wrote it.
pub(crate) struct Raw {
    encoding: Encoding,
    bytes: Vec<u8>,
}

#[derive(Clone)]
pub(super) struct Verbatim;

impl Raw {
    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    pub fn decode<T: DeserializeOwned>(&self) -> Option<T> {
        let (value, used) = match self.encoding {
            Encoding::CDR_LE => cdr_encoding::from_bytes::<T, LittleEndian>(&self.bytes).ok()?,
            Encoding::CDR_BE => cdr_encoding::from_bytes::<T, BigEndian>(&self.bytes).ok()?,
            _ => return None,
        };
        (self.bytes.len() - used < ALIGNMENT).then_some(value)
    }
}

impl SerializerAdapter<Bytes> for Verbatim {
    type Error = Infallible;

    fn output_encoding() -> Encoding {
        Encoding::CDR_LE
    }

    fn to_bytes(bytes: &Bytes) -> Result<Bytes, Infallible> {
        Ok(bytes.clone())
    }
}

/// `None` stands for a sample that is too large.
impl DeserializerAdapter<Option<Raw>> for Verbatim {
    type Error = Infallible;
    type Decoded = Option<Raw>;

    fn supported_encodings() -> &'static [Encoding] {
        ENCODINGS
    }

    fn transform_decoded(decoded: Option<Raw>) -> Option<Raw> {
        decoded
    }
}

impl DefaultDecoder<Option<Raw>> for Verbatim {
    type Decoder = Self;
    const DECODER: Self = Self;
}

impl Decode<'_, Option<Raw>> for Verbatim {
    type Error = Infallible;

    fn decode_bytes(self, bytes: &[u8], encoding: Encoding) -> Result<Option<Raw>, Infallible> {
        Ok((bytes.len() <= MAX_DESK_SAMPLE).then(|| Raw { encoding, bytes: bytes.to_vec() }))
    }
}

/// Writers pad a sample to a multiple of this.
const ALIGNMENT: usize = 4;

/// All that a DDS implementation may choose for a type, though only the first two can be decoded.
const ENCODINGS: &[Encoding] = &[
    Encoding::CDR_LE,
    Encoding::CDR_BE,
    Encoding::PL_CDR_LE,
    Encoding::PL_CDR_BE,
    Encoding::XCDR2_LE,
    Encoding::XCDR2_BE,
    Encoding::D_CDR2_LE,
    Encoding::D_CDR2_BE,
    Encoding::PL_XCDR2_LE,
    Encoding::PL_XCDR2_BE,
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_cdr_is_decoded_in_either_byte_order_and_with_padding() {
        let decode = |encoding, bytes: &[u8]| Raw { encoding, bytes: bytes.into() }.decode::<u16>();
        assert_eq!(decode(Encoding::CDR_LE, &[1, 0]), Some(1));
        assert_eq!(decode(Encoding::CDR_BE, &[1, 0, 0, 0]), Some(256));
        assert_eq!(decode(Encoding::CDR_LE, &[1]), None);
        assert_eq!(decode(Encoding::CDR_LE, &[1, 0, 0, 0, 0, 0, 0, 0]), None);
        assert_eq!(decode(Encoding::XCDR2_LE, &[1, 0]), None);
    }
}
