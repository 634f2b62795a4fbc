//! A grant, as a token holds it.

use super::WireError;
use super::bytes::{Reader, Writer};
use crate::Grant;
use crate::limits::MAX_TOKEN_BYTES;

impl Grant {
    pub(crate) fn encode(&self) -> Result<Vec<u8>, WireError> {
        let mut writer = Writer(self.id.to_be_bytes().into());
        writer.name(&self.holder, HOLDER)?;
        writer.int(self.expires.unwrap_or(NEVER));
        for list in [&self.covers, &self.groups, &self.streams] {
            writer.names(list, MAX_TOKEN_BYTES, ENTRY)?;
        }
        Ok(writer.0)
    }

    pub(crate) fn decode(bytes: &[u8]) -> Result<Grant, WireError> {
        let mut reader = Reader(bytes);
        let (id, holder, expires) = (u64::from_be_bytes(reader.fixed()?), reader.name(HOLDER)?, reader.int()?);
        let mut list = || reader.list(MAX_TOKEN_BYTES, |reader| reader.name(ENTRY));
        let expires = Some(expires).filter(|&expires| expires != NEVER);
        Ok(Grant { id, holder, covers: list()?, groups: list()?, streams: list()?, expires, generation: 0 })
    }
}

const NEVER: i64 = 0;

const HOLDER: &str = "the holder's id";
const ENTRY: &str = "an id, a group or a stream";
