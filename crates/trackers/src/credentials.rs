//! Finds a request's token. Some apps can set a header, some a password, and some only the URL.

use axum::http::HeaderMap;
use axum::http::header::AUTHORIZATION;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use throng_link::Token;

use crate::parameters::Parameters;

/// The first that looks like a token, since an app may also send a password or a path that was meant for a proxy.
pub fn token(headers: &HeaderMap, path: &str, query: &Parameters) -> Option<Token> {
    let password = basic(headers).map(|(_, password)| password);
    let places = [scheme(headers, "bearer"), password.as_deref(), query.get(&["token"]), Some(path.trim_matches('/'))];
    let offered = places.into_iter().flatten().filter(|text| !text.is_empty()).map(Token::new);
    offered.min_by_key(|token| token.claims().is_none())
}

/// The user and the password.
pub fn basic(headers: &HeaderMap) -> Option<(String, String)> {
    let text = String::from_utf8(STANDARD.decode(scheme(headers, "basic")?).ok()?).ok()?;
    // A token has no colon, and an id may.
    text.rsplit_once(':').map(|(user, password)| (user.into(), password.into()))
}

fn scheme<'a>(headers: &'a HeaderMap, wanted: &str) -> Option<&'a str> {
    let (scheme, rest) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case(wanted).then_some(rest.trim())
}

#[cfg(test)]
mod tests {
    use throng_link::{Grant, TokenKey};

    use super::*;

    #[test]
    fn a_token_is_found_in_each_place_and_beside_other_secrets() {
        let issued = TokenKey([1; 32]).issue(&Grant { holder: "van".into(), ..Grant::default() }).unwrap();
        let text = issued.reveal();
        let found = |authorization: &str, path: &str, query: &str| {
            let headers = HeaderMap::from_iter([(AUTHORIZATION, authorization.parse().unwrap())]);
            token(&headers, path, &Parameters::parse(query.as_bytes()))
        };
        let basic = |pair: &str| format!("Basic {}", STANDARD.encode(pair));
        let places = [
            found(&format!("bearer  {text}"), "/pub", ""),
            found(&basic(&format!("urn:van:{text}\n")), "/", ""),
            found(&basic("van:hunter2"), "/", &format!("id=van&Token={text}")),
            found("Basic ?", &format!("/{text}/"), "token="),
        ];
        assert_eq!(places, [(); 4].map(|()| Some(issued.clone())));
        assert_eq!(found(&basic("van:"), "/", "id=van"), None);
        assert_eq!(found("Bearer wrong", "/", ""), Some(Token::new("wrong")));
    }
}
