//! What every request passes through, and the record of those that change something.

use std::net::SocketAddr;
use std::sync::atomic::Ordering::Relaxed;

use axum::Extension;
use axum::extract::{Request, State};
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, HeaderName, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS, X_FRAME_OPTIONS,
};
use axum::http::{HeaderValue, Method, StatusCode};
use axum::middleware::Next;
use axum::response::Response;
use throng_link::Denial;
use throng_member::Right;
use throng_model::time::now;
use tracing::{info, warn};

use super::{Problem, Shared, blocking, hex};
use crate::Station;
use crate::audit::Change;
use crate::gate::Caller;

/// Gives the request its `Caller`, if that has the right to it.
pub async fn admit(
    State(station): Shared,
    Extension(address): Extension<SocketAddr>,
    mut request: Request,
    next: Next,
) -> Result<Response, Problem> {
    let refuse = |status, cause: &str| {
        station.gate.unauthorized.fetch_add(1, Relaxed);
        Problem::new(status, cause)
    };
    station.gate.check_site(request.headers()).map_err(|cause| refuse(StatusCode::FORBIDDEN, cause))?;
    let caller =
        station.gate.admit(request.headers(), address, &station.archive).await.map_err(|denial| match denial {
            Denial::Unready => Problem::unavailable("the console cannot check tokens yet"),
            Denial::Missing => refuse(StatusCode::UNAUTHORIZED, MISSING),
            Denial::Invalid => refuse(StatusCode::UNAUTHORIZED, INVALID),
            other => refuse(StatusCode::UNAUTHORIZED, &other.to_string()),
        })?;
    let path = request.uri().path();
    let only_reads = [Method::GET, Method::HEAD].contains(request.method()) && path != "/api/v1/tokens";
    // What a query needs depends on its rules, so its routes see to that.
    let is_query = path == "/api/v1/queries" || path.starts_with("/api/v1/queries/");
    if !only_reads && !is_query && caller.right < Right::Change {
        return Err(refuse(StatusCode::FORBIDDEN, "this token may only read; this needs one with `--api change`"));
    }
    request.extensions_mut().insert(caller);
    Ok(next.run(request).await)
}

/// Tells browsers to run only the console's own scripts, and to lend its answers to no other site.
pub async fn protect(State(station): Shared, request: Request, next: Next) -> Response {
    let tiles = station.settings().tile_origin().unwrap_or_default();
    let policy = format!("default-src 'self'; img-src 'self' data: {tiles}; {NOTHING_ELSE}");
    let mut response = next.run(request).await;
    let headers = response.headers_mut();
    headers.extend(policy.try_into().map(|policy: HeaderValue| (CONTENT_SECURITY_POLICY, policy)));
    let fixed = [
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (X_FRAME_OPTIONS, "DENY"),
        // Some tile servers ask for it.
        (REFERRER_POLICY, "strict-origin"),
        (CACHE_CONTROL, "no-store"),
        (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
    ];
    headers.extend(fixed.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

/// Records a change and then makes it. One that cannot be recorded is not made, and one that has begun is finished even
/// if its client goes.
pub async fn audited<T: Send + 'static>(
    station: &Station,
    caller: &Caller,
    action: &'static str,
    mut detail: String,
    change: impl Future<Output = Result<T, Problem>> + Send + 'static,
) -> Result<T, Problem> {
    detail.truncate(detail.floor_char_boundary(MAX_DETAIL_BYTES));
    let (user, token, address) = (caller.name().to_owned(), caller.token().map(hex), caller.address.to_string());
    let (entry, audit) = (
        Change { at: now(), user, token, address, action: action.into(), detail, failure: None },
        station.audit.clone(),
    );
    let record = move |entry: Change| {
        let audit = audit.clone();
        let unwritable =
            |path: &std::path::Path, cause| format!("cannot record changes in {}: {cause}", path.display());
        blocking(move || audit.record(entry).map_err(|cause| Problem::unavailable(unwritable(&audit.path, cause))))
    };
    let whole = async move {
        record(entry.clone()).await?;
        info!(user = ?entry.user, address = entry.address, action, detail = ?entry.detail, "makes a change");
        let outcome = change.await;
        if let Err(Problem { error, .. }) = &outcome {
            warn!(user = ?entry.user, action, cause = ?error, "a change has failed");
            record(Change { at: now(), failure: Some(error.clone()), ..entry }).await?;
        }
        outcome
    };
    tokio::spawn(whole).await.map_err(Problem::internal)?
}

const MISSING: &str =
    "this console needs a token, as in `Authorization: Bearer TOKEN`; `throng token issue NAME --api read` makes one";
const INVALID: &str = "the token is not one that this deployment has issued with `--api`";

const NOTHING_ELSE: &str = "frame-ancestors 'none'; base-uri 'none'; form-action 'none'; object-src 'none'";

/// Enough to name some dozens of files or holders.
const MAX_DETAIL_BYTES: usize = 2 << 10;
