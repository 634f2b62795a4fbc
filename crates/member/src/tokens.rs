//! The tokens' part of the checkpoint store: the key that signs them, a record of each, and the revocations.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use throng_model::Time;
use throng_store::Flaw;
use throng_store::vault::{Cause, Error};

use crate::{Archive, decode, encode};

/// What a token grants. It has no secret.
#[derive(Debug, Serialize, Deserialize)]
pub struct Issued {
    pub id: u64,
    pub holder: String,
    pub covers: Vec<String>,
    pub groups: Vec<String>,
    pub streams: Vec<String>,
    pub at: Time,
    pub expires: Option<Time>,
}

impl Archive {
    /// The first to ask gives the deployment its key.
    pub async fn token_key(&self, fresh: [u8; 32]) -> Result<[u8; 32], Error> {
        let stored = match self.vault.get(KEY).await {
            Err(error) if error.cause == Cause::Missing => {
                self.vault.hide(TOKENS)?;
                match self.vault.create(KEY, fresh.into()).await {
                    Err(error) if error.cause != Cause::Taken => return Err(error),
                    _ => self.vault.get(KEY).await?,
                }
            }
            stored => stored?,
        };
        stored.try_into().map_err(|_| self.vault.error(KEY, Cause::Unreadable(Flaw::Damaged)))
    }

    /// Those of one command go into one record.
    pub async fn record_tokens(&self, issued: &[Issued]) -> Result<(), Error> {
        let Some(first) = issued.first() else { return Ok(()) };
        self.vault.put(&format!("{ISSUED}/{:020}-{:016x}", first.at, first.id), encode(&issued)).await
    }

    /// Oldest first.
    pub async fn issued_tokens(&self) -> Result<Vec<Issued>, Error> {
        let mut all = Vec::new();
        for (name, _) in self.vault.list(ISSUED).await? {
            let record = decode::<Vec<Issued>>(&self.vault.get(&name).await?);
            all.extend(record.ok_or_else(|| self.vault.error(&name, Cause::Unreadable(Flaw::Damaged)))?);
        }
        Ok(all)
    }

    /// The name says it all, so that damage to the content revives no token.
    pub async fn revoke_token(&self, id: u64) -> Result<(), Error> {
        self.vault.put(&format!("{REVOKED}/{id:016x}"), Vec::new()).await
    }

    pub async fn revoked_tokens(&self) -> Result<HashSet<u64>, Error> {
        let names = self.vault.list(REVOKED).await?;
        Ok(names.iter().filter_map(|(name, _)| u64::from_str_radix(name.rsplit('/').next()?, 16).ok()).collect())
    }
}

const TOKENS: &str = "tokens";
const KEY: &str = "tokens/key";
const ISSUED: &str = "tokens/issued";
const REVOKED: &str = "tokens/revoked";

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_of_version_1_opens_whole() {
        let record = decode::<Vec<Issued>>(b"\x01\x07\x03bus\x01\x01a\x01\x01b\x01\x01c\x02\x01\x04").unwrap();
        let [Issued { id: 7, holder, covers, groups, streams, at: 1, expires: Some(2) }] = &record[..] else {
            panic!("{record:?}");
        };
        assert_eq!([holder, &covers.concat(), &groups.concat(), &streams.concat()], ["bus", "a", "b", "c"]);
    }
}
