//! The tokens of mobile nodes and of this API.

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::{Extension, Json};
use serde::{Deserialize, Serialize};
use throng_member::{IssueError, Issued, Right};
use throng_model::time::now;
use utoipa::ToSchema;

use super::guard::audited;
use super::{Body, Problem, Shared, hex};
use crate::gate::Caller;

/// As the options of `throng token issue`.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TokenRequest {
    holder: String,
    #[serde(default)]
    covers: Vec<String>,
    #[serde(default)]
    groups: Vec<String>,
    #[serde(default)]
    streams: Vec<String>,
    /// `read` or `change`, for a token of this API. Without it, the token is for gateways.
    #[schema(value_type = Option<String>, pattern = "^(read|change)$")]
    api: Option<Right>,
    /// In milliseconds; by default until it is revoked.
    #[schema(minimum = 1)]
    expires_in: Option<i64>,
}

#[derive(Serialize, ToSchema)]
pub struct NewToken {
    /// Its number, by which it is listed and revoked.
    token: String,
    /// It cannot be shown again.
    secret: String,
}

#[derive(Serialize, ToSchema)]
pub struct Tokens {
    /// Oldest first, each as `throng token list` prints it.
    #[schema(value_type = Vec<Object>)]
    tokens: Vec<serde_json::Value>,
}

/// List the tokens, without their secrets
#[utoipa::path(get, path = "/api/v1/tokens", operation_id = "list_tokens", tag = "tokens",
    responses((status = OK, description = "All that were issued", body = Tokens)))]
pub async fn list(State(station): Shared) -> Result<Json<Tokens>, Problem> {
    Ok(Json(Tokens { tokens: station.archive.token_list().await.map_err(Problem::unavailable)? }))
}

/// Issue a token
#[utoipa::path(post, path = "/api/v1/tokens", operation_id = "issue_token", tag = "tokens", request_body = TokenRequest,
    responses((status = CREATED, description = "The token", body = NewToken)))]
pub async fn issue(
    State(station): Shared,
    Extension(caller): Extension<Caller>,
    Body(TokenRequest { holder, covers, groups, streams, api, expires_in }): Body<TokenRequest>,
) -> Result<(StatusCode, Json<NewToken>), Problem> {
    if expires_in.is_some_and(|millis| millis <= 0) {
        return Err(Problem::bad("`expires_in` must be above 0"));
    } else if api.is_some() && [&covers, &groups, &streams].iter().any(|list| !list.is_empty()) {
        return Err(Problem::bad("`covers`, `groups` and `streams` are only for the tokens of gateways"));
    }
    let (at, archive) = (now(), station.archive.clone());
    let expires = expires_in.map(|millis| at.saturating_add(millis));
    let purpose = api.map_or("for gateways", |right| if right == Right::Read { "to read" } else { "to change" });
    let (detail, model) =
        (format!("{holder}, {purpose}"), Issued { covers, groups, streams, at, expires, api, ..Issued::default() });
    let issuing = async move {
        match archive.issue_tokens(vec![holder], &model).await.map(|mut tokens| tokens.remove(0)) {
            Ok((id, token)) => {
                Ok((StatusCode::CREATED, Json(NewToken { token: hex(id), secret: token.reveal().into() })))
            }
            Err(error @ IssueError::Grant(_)) => Err(Problem::bad(error)),
            Err(error) => Err(Problem::unavailable(error)),
        }
    };
    audited(&station, &caller, "token.issue", detail, issuing).await
}

/// Revoke a token
///
/// Gateways and other consoles end its connections within seconds.
#[utoipa::path(delete, path = "/api/v1/tokens/{token}", operation_id = "revoke_token", tag = "tokens",
    params(("token" = String, Path, description = "Its number")), responses((status = NO_CONTENT, description = "It is revoked")))]
pub async fn revoke(
    State(station): Shared,
    Extension(caller): Extension<Caller>,
    Path(token): Path<String>,
) -> Result<StatusCode, Problem> {
    let issued = station.archive.issued_tokens().await.map_err(Problem::unavailable)?;
    let found = issued.into_iter().find(|issued| hex(issued.id) == token);
    let (Issued { id, holder, .. }, own) =
        (found.ok_or_else(|| Problem::missing("no token has this number"))?, station.clone());
    let revoking = async move {
        own.archive.revoke_token(id).await.map_err(Problem::unavailable)?;
        own.gate.renew(&own.archive).await.map(|()| StatusCode::NO_CONTENT).map_err(Problem::unavailable)
    };
    audited(&station, &caller, "token.revoke", format!("{token} of {holder}"), revoking).await
}
