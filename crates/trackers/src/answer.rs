//! What an app is told. No answer quotes the request, any part of which may be a token.

use axum::http::header::{ALLOW, CACHE_CONTROL, CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use throng_link::{Denial, Fault, Verdict};

use crate::fix::Unusable;
use crate::limits::{MAX_BODY_BYTES, MAX_FIXES, MAX_URL_BYTES};
use crate::message::App;

/// The final word on each fix of a request. It is a success whatever they are: apps send their queue in order, and
/// repeat a request until it succeeds.
#[derive(Debug)]
pub struct Answer {
    pub app: App,
    pub outcomes: Vec<Result<Verdict, Unusable>>,
}

/// Why a whole request is turned down. Either time or a change of settings cures each of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Rejection {
    #[error(transparent)]
    Denied(#[from] Denial),
    #[error("the token does not speak for the device's id")]
    OtherSubject,
    #[error("the request names no device; add `id` to the URL")]
    NoDevice,
    #[error("the body is not JSON, at line {0}, column {1}")]
    BadJson(usize, usize),
    #[error("the body is cut short or badly framed")]
    BadBody,
    #[error("the message is encrypted; remove the app's encryption key, and use HTTPS")]
    Encrypted,
    #[error("the path must be / or /TOKEN")]
    Path,
    #[error("the method must be GET or POST")]
    Method,
    #[error("the URL has more than {MAX_URL_BYTES} bytes")]
    LongUrl,
    #[error("the body has more than {MAX_BODY_BYTES} bytes or {MAX_FIXES} fixes")]
    LargeBody,
    #[error("the body did not come in time")]
    SlowBody,
    #[error("the sender is over its rate")]
    OverRate,
    #[error("the gateway cannot take reports at present")]
    Unavailable,
}

impl IntoResponse for Answer {
    fn into_response(self) -> Response {
        let mut words = Vec::from_iter(self.outcomes.iter().map(|outcome| match outcome {
            Ok(Verdict::OnTime) => "on time".to_owned(),
            Ok(Verdict::Late) => "late".to_owned(),
            Ok(Verdict::Refused(why)) => format!("refused: {why}"),
            Err(why) => format!("refused: {why}"),
        }));
        words.sort_unstable();
        words.dedup();
        let words = words.join("; ");
        let mut response = match self.app {
            App::OsmAnd => format!("{words}\n").into_response(),
            // It takes the body for a list of messages to the app.
            App::OwnTracks => ([(CONTENT_TYPE, "application/json")], "[]").into_response(),
        };
        // A cache on the way would answer a GET in the gateway's stead.
        response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
        if let Ok(words) = HeaderValue::try_from(words) {
            response.headers_mut().insert("throng-verdict", words);
        }
        response
    }
}

impl Rejection {
    /// None for those that are no fault of the client, which will send the same again.
    pub fn fault(self) -> Option<Fault> {
        match self.status() {
            _ if self == Rejection::SlowBody => Some(Fault::Malformed),
            StatusCode::SERVICE_UNAVAILABLE => None,
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Some(Fault::Unauthorized),
            _ => Some(Fault::Malformed),
        }
    }

    fn status(self) -> StatusCode {
        use Rejection::*;
        match self {
            // Not 408 or 429: OwnTracks on iOS discards a fix on any 4xx.
            Denied(Denial::Unready) | SlowBody | OverRate | Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            Denied(_) => StatusCode::UNAUTHORIZED,
            OtherSubject => StatusCode::FORBIDDEN,
            NoDevice | BadJson(..) | BadBody | Encrypted => StatusCode::BAD_REQUEST,
            Path => StatusCode::NOT_FOUND,
            Method => StatusCode::METHOD_NOT_ALLOWED,
            LongUrl => StatusCode::URI_TOO_LONG,
            LargeBody => StatusCode::PAYLOAD_TOO_LARGE,
        }
    }
}

impl IntoResponse for Rejection {
    fn into_response(self) -> Response {
        let advice = match self.status() {
            // Some HTTP libraries send a password only when they are asked for it.
            StatusCode::UNAUTHORIZED => Some([(WWW_AUTHENTICATE, "Basic realm=\"throng\"")]),
            StatusCode::METHOD_NOT_ALLOWED => Some([(ALLOW, "GET, POST")]),
            StatusCode::SERVICE_UNAVAILABLE => Some([(RETRY_AFTER, "5")]),
            _ => None,
        };
        (self.status(), advice, format!("{self}\n")).into_response()
    }
}
