use std::collections::HashMap;
use std::time::Duration;

use throng_link::{Grant, Token, TokenKey};
use throng_model::time::now;

use crate::Error;

/// What the nodes show to gateways.
#[derive(Clone, Debug, Default)]
pub enum Tokens {
    #[default]
    None,
    /// Made as they are needed, with the deployment's key.
    Made(TokenKey),
    Listed(TokenList),
}

/// The tokens of a file, by holder.
#[derive(Clone, Debug)]
pub struct TokenList {
    file: String,
    first_holder: String,
    tokens: HashMap<String, Token>,
}

/// What a token that is made must allow.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Terms {
    /// After this time it is replaced. It holds a little longer.
    pub period: Duration,
    pub covers_all: bool,
}

impl TokenList {
    /// One token to a line. Of several for one holder, the last counts.
    pub fn parse(file: &str, text: &str) -> Result<Self, Error> {
        let (mut first_holder, mut tokens) = (None, HashMap::new());
        let lines = text.trim_start_matches('\u{feff}').lines().zip(1..);
        for (text, line) in lines.filter(|(text, _)| !text.trim().is_empty()) {
            let token = Token::new(text);
            let holder = token.claims().ok_or_else(|| Error::NotAToken { file: file.to_owned(), line })?.holder;
            first_holder.get_or_insert_with(|| holder.clone());
            tokens.insert(holder, token);
        }
        let first_holder = first_holder.ok_or_else(|| Error::NoTokens(file.to_owned()))?;
        Ok(TokenList { file: file.to_owned(), first_holder, tokens })
    }
}

impl Tokens {
    /// The client that looks whether any gateway answers. It sends nothing.
    pub(crate) fn probe_id(&self) -> &str {
        match self {
            Tokens::Listed(list) => &list.first_holder,
            _ => "sim",
        }
    }

    pub(crate) fn of(&self, id: &str, terms: Terms) -> Result<Option<Token>, Error> {
        match self {
            Tokens::None => Ok(None),
            Tokens::Listed(TokenList { file, tokens, .. }) => {
                tokens.get(id).cloned().map(Some).ok_or_else(|| Error::NoTokenFor { file: file.clone(), id: id.into() })
            }
            Tokens::Made(key) => {
                let expires = Some(now() + (terms.period + SPARE_LIFE).as_millis() as i64);
                let covers = Vec::from_iter(terms.covers_all.then(|| "*".to_owned()));
                let streams = vec!["*".to_owned()];
                let grant =
                    Grant { id: rand::random(), holder: id.to_owned(), covers, streams, expires, ..Grant::default() };
                Ok(Some(key.issue(&grant).map_err(Error::Issue)?))
            }
        }
    }
}

/// Time for the largest crowd to connect before its run, and for clocks to differ.
const SPARE_LIFE: Duration = Duration::from_secs(600);

#[cfg(test)]
mod tests {
    use super::*;

    const TERMS: Terms = Terms { period: Duration::from_secs(60), covers_all: false };

    fn made(id: &str) -> Token {
        Tokens::Made(TokenKey([1; 32])).of(id, TERMS).unwrap().unwrap()
    }

    #[test]
    fn a_made_token_is_for_one_node_and_expires_soon_after_the_run() {
        let (before, grant, after) = (now(), made("a").claims().unwrap(), now());
        assert!(grant.speaks_for("a") && !grant.speaks_for("b"));
        assert!((before..=after).contains(&(grant.expires.unwrap() - 660_000)));
    }

    #[test]
    fn a_list_gives_each_holder_its_last_token_and_never_repeats_a_line() {
        let [old, a, b] = ["a", "a", "b"].map(made);
        let text = format!("\u{feff}{}\r\n\r\n{}\n {} \n", b.reveal(), old.reveal(), a.reveal());
        let tokens = Tokens::Listed(TokenList::parse("f", &text).unwrap());
        assert_eq!((tokens.probe_id(), tokens.of("a", TERMS).unwrap()), ("b", Some(a)));
        let refusal = |text: &str| TokenList::parse("f", text).unwrap_err().to_string();
        assert_eq!(refusal(&(text + "secret")), "f, line 5: this is not a token, as `throng token issue` prints them");
        assert_eq!(refusal("\n"), "f has no tokens");
    }
}
