//! Who may use the console, and for what.

use std::convert::Infallible;
use std::net::{IpAddr, SocketAddr};
use std::sync::atomic::AtomicU64;

use axum::http::HeaderMap;
use axum::http::header::{AUTHORIZATION, HOST, ORIGIN};
use throng_link::{Access, Denial, Grant, Token};
use throng_member::{Archive, RENEW_TOKENS_EVERY, Right, StoreError};
use throng_model::time::until_beat;
use tokio::sync::watch;
use tokio::time::sleep;

pub struct Gate {
    needs_tokens: bool,
    readers: Access,
    changers: Access,
    /// Why it cannot learn of revocations. The last that it knew stay in force.
    trouble: watch::Sender<Option<String>>,
    pub unauthorized: AtomicU64,
}

/// Who makes a request.
#[derive(Clone)]
pub struct Caller {
    pub right: Right,
    pub address: SocketAddr,
    grant: Option<Grant>,
}

impl Gate {
    pub fn new(needs_tokens: bool) -> Self {
        let (readers, changers) = (Access::closed(), Access::closed());
        Gate { needs_tokens, readers, changers, trouble: watch::Sender::default(), unauthorized: AtomicU64::default() }
    }

    pub async fn keep_up(&self, archive: &Archive) -> Infallible {
        loop {
            if self.needs_tokens {
                let failure = self.renew(archive).await.err();
                self.trouble.send_replace(failure.map(|error| format!("cannot learn which tokens hold: {error}")));
            }
            sleep(until_beat(RENEW_TOKENS_EVERY)).await;
        }
    }

    pub async fn renew(&self, archive: &Archive) -> Result<(), StoreError> {
        let (key, revoked) = (archive.token_key().await?, archive.revoked_tokens().await?);
        self.readers.require(Right::Read.key(&key), revoked.clone());
        self.changers.require(Right::Change.key(&key), revoked);
        Ok(())
    }

    pub fn trouble(&self) -> Option<String> {
        self.trouble.borrow().clone()
    }

    /// A token that is given counts, also where none is needed.
    pub async fn admit(&self, headers: &HeaderMap, address: SocketAddr, archive: &Archive) -> Result<Caller, Denial> {
        let Some(header) = headers.get(AUTHORIZATION) else {
            let local = Caller { right: Right::Change, address, grant: None };
            return if self.needs_tokens { Err(Denial::Missing) } else { Ok(local) };
        };
        let bearer = header.to_str().ok().and_then(|text| text.split_once(' '));
        let token = bearer.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).ok_or(Denial::Invalid)?.1;
        if !self.needs_tokens {
            self.renew(archive).await.map_err(|_| Denial::Unready)?;
        }
        let admit =
            |right| self.access(right).admit(Some(&Token::new(token))).map(|grant| Caller { right, address, grant });
        admit(Right::Change).or_else(|denial| if denial == Denial::Invalid { admit(Right::Read) } else { Err(denial) })
    }

    /// Whether the token of one who was admitted still holds.
    pub fn check(&self, caller: &Caller) -> Result<(), Denial> {
        caller.grant.iter().try_for_each(|grant| self.access(caller.right).check(grant))
    }

    /// A browser says where a request comes from, and lets no page change that. Without tokens, a name that another site
    /// has pointed at this host must not do either.
    pub fn check_site(&self, headers: &HeaderMap) -> Result<(), &'static str> {
        let text = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or_default());
        let host = text(HOST.as_str()).unwrap_or_default();
        let is_own = |origin: &str| origin.split_once("://").is_some_and(|(_, own)| own.eq_ignore_ascii_case(host));
        if !self.needs_tokens && !is_loopback(host) {
            return Err(
                "without tokens, the console answers only to localhost; set `console.auth = \"tokens\"` to reach it by a name",
            );
        }
        match text("sec-fetch-site") {
            // It holds behind a proxy too, which may change the host.
            Some("same-origin") => Ok(()),
            None | Some("none") if text(ORIGIN.as_str()).is_none_or(is_own) => Ok(()),
            _ => Err("another site's page may not use this API"),
        }
    }

    fn access(&self, right: Right) -> &Access {
        if right == Right::Read { &self.readers } else { &self.changers }
    }
}

impl Caller {
    pub fn name(&self) -> &str {
        self.grant.as_ref().map_or(LOCAL, |grant| &grant.holder)
    }

    /// The number of its token.
    pub fn token(&self) -> Option<u64> {
        self.grant.as_ref().map(|grant| grant.id)
    }
}

fn is_loopback(host: &str) -> bool {
    let name = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(host, |(name, _)| name);
    let address = name.trim_start_matches('[').trim_end_matches(']').parse();
    name.eq_ignore_ascii_case("localhost") || address.is_ok_and(|address: IpAddr| address.is_loopback())
}

/// The name of whoever has no token.
const LOCAL: &str = "local";

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_consoles_own_page_and_programs_pass() {
        let passes = |needs_tokens, headers: &[(&'static str, &str)]| {
            let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
            Gate::new(needs_tokens).check_site(&headers.collect()).is_ok()
        };
        for host in ["localhost", "LOCALHOST:4780", "127.0.0.1:4780", "[::1]:4780", "[::1]"] {
            assert!(
                passes(false, &[("host", host)])
                    && passes(false, &[("host", host), ("origin", &format!("http://{host}"))])
            );
        }
        for host in ["example.org", "localhost.example.org", "127.0.0.1.example.org:4780", ""] {
            let headers = [("host", host), ("sec-fetch-site", "same-origin")];
            assert!(!passes(false, &headers) && passes(true, &headers));
        }
        let others = [("origin", "http://localhost:8000"), ("origin", "null"), ("origin", "https://example.org")];
        for header in others.into_iter().chain([("sec-fetch-site", "cross-site"), ("sec-fetch-site", "same-site")]) {
            assert!([false, true].iter().all(|&tokens| !passes(tokens, &[("host", "localhost:4780"), header])));
        }
    }
}
