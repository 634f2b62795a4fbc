//! The tokens' part of the checkpoint store: the key that signs them, a record of each, and the revocations.

use std::collections::HashSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use throng_link::{Grant, Token, TokenKey, WireError};
use throng_model::Time;
use throng_store::Flaw;
use throng_store::vault::{Cause, Error};

use crate::{Archive, decode, encode};

/// What a token grants. It has no secret.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Issued {
    pub id: u64,
    pub holder: String,
    pub covers: Vec<String>,
    pub groups: Vec<String>,
    pub streams: Vec<String>,
    pub at: Time,
    pub expires: Option<Time>,
    /// With one, it is for the HTTP API and not for gateways.
    pub api: Option<Right>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Right {
    Read,
    /// It includes reading.
    Change,
}

#[derive(Debug, thiserror::Error)]
pub enum IssueError {
    #[error("cannot issue the token: {0}")]
    Grant(#[from] WireError),
    #[error("cannot reach the tokens in the checkpoint store: {0}")]
    Store(#[from] Error),
}

impl Right {
    /// The key for its tokens, from the deployment's. So no token serves for another right, or at a gateway.
    pub fn key(self, key: &TokenKey) -> TokenKey {
        key.derive(match self {
            Right::Read => "api read",
            Right::Change => "api change",
        })
    }
}

impl Archive {
    /// The first to ask gives the deployment its key.
    pub async fn token_key(&self) -> Result<TokenKey, Error> {
        let stored = match self.vault.get(KEY).await {
            Err(error) if error.cause == Cause::Missing => {
                self.vault.hide(TOKENS)?;
                match self.vault.create(KEY, TokenKey::generate().0.into()).await {
                    Err(error) if error.cause != Cause::Taken => return Err(error),
                    _ => self.vault.get(KEY).await?,
                }
            }
            stored => stored?,
        };
        stored.try_into().map(TokenKey).map_err(|_| self.vault.error(KEY, Cause::Unreadable(Flaw::Damaged)))
    }

    /// Gives each holder a token like `model`, with its id. They go into one record, as one that is not on record could
    /// not be found to be revoked.
    pub async fn issue_tokens(&self, holders: Vec<String>, model: &Issued) -> Result<Vec<(u64, Token)>, IssueError> {
        let key = self.token_key().await?;
        let key = model.api.map_or(key.clone(), |right| right.key(&key));
        let records = holders.into_iter().map(|holder| Issued { id: rand::random(), holder, ..model.clone() });
        let records: Vec<_> = records.collect();
        let sign = |Issued { id, holder, covers, groups, streams, expires, .. }| {
            key.issue(&Grant { id, holder, covers, groups, streams, expires, generation: 0 }).map(|token| (id, token))
        };
        let tokens = records.iter().cloned().map(sign).collect::<Result<_, _>>()?;
        if let Some(first) = records.first() {
            self.vault.put(&format!("{ISSUED}/{:020}-{:016x}", first.at, first.id), encode(&records)).await?;
        }
        Ok(tokens)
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

    /// What each grants, as `throng token list` prints it.
    pub async fn token_list(&self) -> Result<Vec<Value>, Error> {
        let revoked = self.revoked_tokens().await?;
        let line = |Issued { id, holder, covers, groups, streams, at, expires, api }| {
            json!({
                "token": format!("{id:016x}"), "holder": holder, "covers": covers, "groups": groups, "streams": streams,
                "api": api, "issued": at, "expires": expires, "revoked": revoked.contains(&id),
            })
        };
        Ok(self.issued_tokens().await?.into_iter().map(line).collect())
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

/// How often those who check tokens ask for the key and the revocations. With the time that those two requests take, a
/// revoked token fails within 2 s.
pub const RENEW_TOKENS_EVERY: Duration = Duration::from_millis(1_500);

const TOKENS: &str = "tokens";
const KEY: &str = "tokens/key";
const ISSUED: &str = "tokens/issued";
const REVOKED: &str = "tokens/revoked";

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_of_version_1_opens_whole() {
        let record = decode::<Vec<Issued>>(b"\x01\x07\x03bus\x01\x01a\x01\x01b\x01\x01c\x02\x01\x04\x01\x01").unwrap();
        let [Issued { id: 7, holder, covers, groups, streams, at: 1, expires: Some(2), api: Some(Right::Change) }] =
            &record[..]
        else {
            panic!("{record:?}");
        };
        assert_eq!([holder, &covers.concat(), &groups.concat(), &streams.concat()], ["bus", "a", "b", "c"]);
    }
}
