//! Passes samples through rustdds as bytes. It does not say whose sample it failed to decode, and a count of lost
//! samples needs the number of every one that came.

use std::convert::Infallible;

use byteorder::{BigEndian, LittleEndian};
use bytes::Bytes;
use rustdds::RepresentationIdentifier as Encoding;
use rustdds::no_key::{Decode, DefaultDecoder, DeserializerAdapter, SerializerAdapter};
use serde::de::DeserializeOwned;

use crate::MAX_DESK_SAMPLE;

/// A sample's data as another program wrote it, without the encapsulation header.
pub struct Body {
    pub is_big_endian: bool,
    pub bytes: Vec<u8>,
}

/// For `@mutable` types in XCDR version 2, or else for `@final` ones in version 1.
#[derive(Clone)]
pub(super) struct Verbatim<const MUTABLE: bool>;

impl Body {
    /// As a `@final` type.
    pub(crate) fn decode<T: DeserializeOwned>(&self) -> Option<T> {
        let (value, used) = match self.is_big_endian {
            false => cdr_encoding::from_bytes::<T, LittleEndian>(&self.bytes).ok()?,
            true => cdr_encoding::from_bytes::<T, BigEndian>(&self.bytes).ok()?,
        };
        (self.bytes.len() - used < ALIGNMENT).then_some(value)
    }
}

impl<const MUTABLE: bool> Verbatim<MUTABLE> {
    const LITTLE: Encoding = if MUTABLE { Encoding::PL_XCDR2_LE } else { Encoding::CDR_LE };
    const BIG: Encoding = if MUTABLE { Encoding::PL_XCDR2_BE } else { Encoding::CDR_BE };
}

impl<const MUTABLE: bool> SerializerAdapter<Bytes> for Verbatim<MUTABLE> {
    type Error = Infallible;

    fn output_encoding() -> Encoding {
        Self::LITTLE
    }

    fn to_bytes(bytes: &Bytes) -> Result<Bytes, Infallible> {
        Ok(bytes.clone())
    }
}

/// `None` stands for a sample that is too large, or in another encoding.
impl<const MUTABLE: bool> DeserializerAdapter<Option<Body>> for Verbatim<MUTABLE> {
    type Error = Infallible;
    type Decoded = Option<Body>;

    fn supported_encodings() -> &'static [Encoding] {
        ENCODINGS
    }

    fn transform_decoded(decoded: Option<Body>) -> Option<Body> {
        decoded
    }
}

impl<const MUTABLE: bool> DefaultDecoder<Option<Body>> for Verbatim<MUTABLE> {
    type Decoder = Self;
    const DECODER: Self = Self;
}

impl<const MUTABLE: bool> Decode<'_, Option<Body>> for Verbatim<MUTABLE> {
    type Error = Infallible;

    fn decode_bytes(self, bytes: &[u8], encoding: Encoding) -> Result<Option<Body>, Infallible> {
        let fits = bytes.len() <= MAX_DESK_SAMPLE && [Self::LITTLE, Self::BIG].contains(&encoding);
        Ok(fits.then(|| Body { is_big_endian: encoding == Self::BIG, bytes: bytes.to_vec() }))
    }
}

/// Writers pad a sample to a multiple of this.
const ALIGNMENT: usize = 4;

/// All that a DDS implementation may choose for a type, though a reader takes only two.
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
        let decode = |encoding, bytes: &[u8]| Verbatim::<false>.decode_bytes(bytes, encoding).unwrap()?.decode::<u16>();
        assert_eq!(decode(Encoding::CDR_LE, &[1, 0]), Some(1));
        assert_eq!(decode(Encoding::CDR_BE, &[1, 0, 0, 0]), Some(256));
        assert_eq!(decode(Encoding::CDR_LE, &[1]), None);
        assert_eq!(decode(Encoding::CDR_LE, &[1, 0, 0, 0, 0, 0, 0, 0]), None);
        assert_eq!(decode(Encoding::XCDR2_LE, &[1, 0]), None);
    }
}
