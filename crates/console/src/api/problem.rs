//! How a request is refused.

use std::fmt::Display;

use axum::Json;
use axum::http::header::{ALLOW, CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use utoipa::ToSchema;

#[derive(Debug, Serialize, ToSchema)]
pub struct Problem {
    #[serde(skip)]
    pub status: StatusCode,
    pub error: String,
}

impl Problem {
    pub fn new(status: StatusCode, cause: impl Display) -> Self {
        Problem { status, error: cause.to_string() }
    }

    pub fn bad(cause: impl Display) -> Self {
        Problem::new(StatusCode::BAD_REQUEST, cause)
    }

    pub fn missing(cause: impl Display) -> Self {
        Problem::new(StatusCode::NOT_FOUND, cause)
    }

    pub fn unavailable(cause: impl Display) -> Self {
        Problem::new(StatusCode::SERVICE_UNAVAILABLE, cause)
    }

    pub fn internal(cause: impl Display) -> Self {
        Problem::new(StatusCode::INTERNAL_SERVER_ERROR, cause)
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let header = match self.status {
            StatusCode::UNAUTHORIZED => Some([(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))]),
            StatusCode::SERVICE_UNAVAILABLE => Some([(RETRY_AFTER, HeaderValue::from_static("1"))]),
            _ => None,
        };
        (self.status, header, Json(self)).into_response()
    }
}

/// Gives the refusals of axum itself the form of all others.
pub async fn as_json(response: Response) -> Response {
    let is_json = response.headers().get(CONTENT_TYPE).is_some_and(|kind| kind == "application/json");
    if is_json || !response.status().is_client_error() {
        return response;
    }
    let (head, body) = response.into_parts();
    let text = axum::body::to_bytes(body, MAX_CAUSE_BYTES).await.unwrap_or_default();
    let cause = str::from_utf8(&text).ok().filter(|text| !text.is_empty()).or(head.status.canonical_reason());
    let allowed = head.headers.get(ALLOW).map(|methods| [(ALLOW, methods.clone())]);
    (allowed, Problem::new(head.status, cause.unwrap_or_default())).into_response()
}

/// It may quote a whole query.
const MAX_CAUSE_BYTES: usize = 64 << 10;
