//! Tokens: what they grant, and who checks them.

use std::collections::HashSet;
use std::fmt;
use std::sync::{PoisonError, RwLock};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ring::hmac;
use ring::rand::{SecureRandom, SystemRandom};

use crate::limits::MAX_TOKEN_BYTES;
use crate::{WireError, now};

/// Decides who is let in.
#[derive(Debug)]
pub struct Access(RwLock<Mode>);

#[derive(Debug)]
enum Mode {
    Open,
    AwaitingKey,
    Tokens { key: TokenKey, generation: u32, revoked: HashSet<u64> },
}

/// What a token allows. An entry of a list is a name, or the start of names with a `*` after it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Grant {
    /// Names the token, and is no secret.
    pub id: u64,
    pub holder: String,
    /// The subjects that it speaks for besides the holder.
    pub covers: Vec<String>,
    pub groups: Vec<String>,
    pub streams: Vec<String>,
    pub expires: Option<i64>,
    /// Of the key that it was admitted under. No token holds this.
    pub generation: u32,
}

/// A grant and its signature: a secret, which `Debug` does not show.
#[derive(Clone, PartialEq, Eq)]
pub struct Token(String);

/// Signs and verifies a deployment's tokens.
#[derive(Clone, PartialEq, Eq)]
pub struct TokenKey(pub [u8; 32]);

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Denial {
    #[error("this gateway needs a token")]
    Missing,
    #[error("the token is not one of this deployment")]
    Invalid,
    #[error("the token has expired")]
    Expired,
    #[error("the token has been revoked")]
    Revoked,
    #[error("the token belongs to another id")]
    OtherHolder,
    /// Says nothing of the token.
    #[error("the gateway cannot check tokens yet")]
    Unready,
}

impl Access {
    /// For everybody, with any token or none.
    pub fn open() -> Self {
        Access(RwLock::new(Mode::Open))
    }

    /// For nobody, until `require` is called.
    pub fn closed() -> Self {
        Access(RwLock::new(Mode::AwaitingKey))
    }

    pub fn require(&self, key: TokenKey, revoked: HashSet<u64>) {
        let mut mode = self.0.write().unwrap_or_else(PoisonError::into_inner);
        let generation = match &*mode {
            Mode::Tokens { key: old, generation, .. } => generation + u32::from(*old != key),
            _ => 0,
        };
        *mode = Mode::Tokens { key, generation, revoked };
    }

    /// None if no token is needed, and all is allowed.
    pub fn admit(&self, token: Option<&Token>) -> Result<Option<Grant>, Denial> {
        let grant = match &*self.0.read().unwrap_or_else(PoisonError::into_inner) {
            Mode::Open => return Ok(None),
            Mode::AwaitingKey => return Err(Denial::Unready),
            Mode::Tokens { key, generation, .. } => {
                Grant { generation: *generation, ..key.verify(token.ok_or(Denial::Missing)?).ok_or(Denial::Invalid)? }
            }
        };
        self.check(&grant).map(|()| Some(grant))
    }

    /// Whether a grant that was admitted still holds.
    pub fn check(&self, grant: &Grant) -> Result<(), Denial> {
        match &*self.0.read().unwrap_or_else(PoisonError::into_inner) {
            Mode::Tokens { generation, .. } if *generation != grant.generation => Err(Denial::Invalid),
            Mode::Tokens { revoked, .. } if revoked.contains(&grant.id) => Err(Denial::Revoked),
            _ if grant.expires.is_some_and(|expires| expires <= now()) => Err(Denial::Expired),
            _ => Ok(()),
        }
    }
}

impl Grant {
    pub fn speaks_for(&self, subject: &str) -> bool {
        subject == self.holder || is_listed(&self.covers, subject)
    }

    pub fn may_join(&self, group: &str) -> bool {
        is_listed(&self.groups, group)
    }

    pub fn may_subscribe(&self, stream: &str) -> bool {
        is_listed(&self.streams, stream)
    }
}

impl Token {
    /// A file or a variable often has a line end too.
    pub fn new(text: &str) -> Self {
        Token(text.trim().to_owned())
    }

    pub fn reveal(&self) -> &str {
        &self.0
    }

    /// What it says that it grants, which only the key can confirm.
    pub fn claims(&self) -> Option<Grant> {
        Grant::decode(self.bytes()?.split_last_chunk::<SIGNATURE_BYTES>()?.0).ok()
    }

    fn bytes(&self) -> Option<Vec<u8>> {
        URL_SAFE_NO_PAD.decode(self.0.strip_prefix(PREFIX).filter(|_| self.0.len() <= MAX_TOKEN_BYTES)?).ok()
    }
}

impl TokenKey {
    pub fn generate() -> Self {
        let mut key = [0; 32];
        SystemRandom::new().fill(&mut key).expect("the system has random numbers");
        TokenKey(key)
    }

    /// A key whose tokens hold for this purpose and for no other.
    pub fn derive(&self, purpose: &str) -> TokenKey {
        let mut key = [0; 32];
        // No grant is encoded as this text: its holder's name would run past the end.
        key.copy_from_slice(hmac::sign(&self.hmac(), format!("key for {purpose}").as_bytes()).as_ref());
        TokenKey(key)
    }

    pub fn issue(&self, grant: &Grant) -> Result<Token, WireError> {
        let mut bytes = grant.encode()?;
        bytes.extend(hmac::sign(&self.hmac(), &bytes).as_ref());
        let text = PREFIX.to_owned() + &URL_SAFE_NO_PAD.encode(bytes);
        if text.len() > MAX_TOKEN_BYTES { Err(WireError::TokenTooLong(text.len())) } else { Ok(Token(text)) }
    }

    fn verify(&self, token: &Token) -> Option<Grant> {
        let bytes = token.bytes()?;
        let (grant, signature) = bytes.split_last_chunk::<SIGNATURE_BYTES>()?;
        hmac::verify(&self.hmac(), grant, signature).ok().and_then(|()| Grant::decode(grant).ok())
    }

    fn hmac(&self) -> hmac::Key {
        hmac::Key::new(hmac::HMAC_SHA256, &self.0)
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Token(..)")
    }
}

impl fmt::Debug for TokenKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("TokenKey(..)")
    }
}

fn is_listed(list: &[String], name: &str) -> bool {
    list.iter().any(|entry| entry.strip_suffix('*').map_or(entry == name, |start| name.starts_with(start)))
}

/// With the version of the format. Tokens are in the field for years, so every later release must take this one.
const PREFIX: &str = "throng1_";

const SIGNATURE_BYTES: usize = 32;

#[cfg(test)]
mod tests {
    use super::*;

    fn grant() -> Grant {
        let (covers, groups) = (vec!["bus-*".into(), "van".into()], vec!["crew".into()]);
        Grant {
            id: 7,
            holder: "depot".into(),
            covers,
            groups,
            streams: Vec::new(),
            expires: Some(i64::MAX),
            generation: 0,
        }
    }

    #[test]
    fn a_token_of_version_1_stays_valid() {
        let text = "throng1_AAAAAAAAAAcFZGVwb3T-__________8BAgVidXMtKgN2YW4BBGNyZXcA0-lXEee9n_C0ZywnpNkiVqSY-4NToRrSsmMaaEituJs\n";
        let (key, token) = (TokenKey([1; 32]), Token::new(text));
        assert_eq!(key.issue(&grant()).unwrap().reveal(), token.reveal());
        assert_eq!(key.verify(&token), Some(grant()));
        assert!(!format!("{token:?} {key:?}").contains(['1', '_']));
    }

    #[test]
    fn a_token_with_any_letter_changed_or_cut_is_refused() {
        let key = TokenKey::generate();
        let text = key.issue(&grant()).unwrap().0;
        for place in 0..text.len() {
            let other = if &text[place..=place] == "A" { "B" } else { "A" };
            assert_eq!(key.verify(&Token([&text[..place], other, &text[place + 1..]].concat())), None);
            assert_eq!(key.verify(&Token::new(&text[..place])), None);
        }
        assert_eq!(TokenKey::generate().verify(&Token(text)), None);
    }

    #[test]
    fn access_follows_the_key_the_revocations_and_the_time() {
        let (key, access) = (TokenKey::generate(), Access::closed());
        let admit = |grant: Grant| access.admit(Some(&key.issue(&grant).unwrap()));
        assert_eq!(admit(grant()), Err(Denial::Unready));
        access.require(key.clone(), [8].into());
        assert_eq!((admit(grant()), access.admit(None)), (Ok(Some(grant())), Err(Denial::Missing)));
        assert_eq!(admit(Grant { id: 8, ..grant() }), Err(Denial::Revoked));
        assert_eq!(admit(Grant { expires: Some(now()), ..grant() }), Err(Denial::Expired));
        access.require(TokenKey::generate(), [].into());
        assert_eq!(access.check(&grant()), Err(Denial::Invalid));
        let speaks = ["depot", "bus-", "bus-7", "van", "van2", "a-bus-7", ""].map(|id| grant().speaks_for(id));
        assert_eq!(speaks, [true, true, true, true, false, false, false]);
    }
}
