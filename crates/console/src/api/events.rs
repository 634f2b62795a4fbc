//! Following streams.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::extract::{Query, State};
use axum::http::HeaderMap;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use futures_util::stream::{Stream, StreamExt, unfold};
use serde::Deserialize;
use serde_json::json;
use throng_model::time::now;
use tokio::time::timeout;
use utoipa::IntoParams;

use super::{Problem, Shared};
use crate::follower::{Follower, Place, Streams, named};
use crate::gate::Caller;
use crate::station::MAX_FOLLOWERS;
use crate::{Edition, Station};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
pub struct Wish {
    /// The names of event types or streams, with commas between them. `*` matches anything.
    #[param(example = "ClusterList")]
    types: String,
    /// Begin with up to this many past events, unless it resumes.
    #[param(maximum = 10_000)]
    recent: Option<usize>,
    /// Like the header `Last-Event-ID`, which wins.
    after: Option<String>,
}

/// Follow streams
///
/// Each event comes once and in order, as the `data` of an unnamed server-sent event. Give the last `id` back, with the
/// same `types`, to resume. The named events are `ready`, `gap` with the `from` and `to` of what may be missing, `flaw`
/// with a `text`, and `end` with an `error`.
#[utoipa::path(
    get,
    path = "/api/v1/events",
    operation_id = "follow_events",
    tag = "events",
    params(Wish, ("Last-Event-ID" = Option<String>, Header, nullable = false, description = "Resume after this event")),
    responses((status = OK, description = "An endless stream", content_type = "text/event-stream", body = String))
)]
pub async fn follow(
    State(station): Shared,
    Extension(caller): Extension<Caller>,
    Query(Wish { types, recent, after }): Query<Wish>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    let last = headers.get("last-event-id").map(|id| id.to_str().unwrap_or("?").to_owned()).filter(|id| !id.is_empty());
    let is_possible = |place: &Place| (0..now() + MAX_SKEW).contains(&place.tick.at());
    let place = last.or(after).map(|id| id.parse().ok().filter(is_possible).ok_or("that is not the id of an event"));
    let (place, streams) = (place.transpose().map_err(Problem::bad)?, streams(&types)?);
    let past = Some(recent.unwrap_or(0)).filter(|&past| past <= MAX_PAST);
    let past = past.ok_or_else(|| Problem::bad(format!("`recent` may be at most {MAX_PAST}")))?;
    let rules = latest_rules(&station).await?;
    // A client that resumes must keep its `types`, also if the rules have lost one of them.
    if place.is_none() {
        streams.among(&rules.layout.plan.program).map_err(Problem::missing)?;
    }
    let seat = station.followers.clone().try_acquire_owned();
    let seat = seat.map_err(|_| Problem::unavailable(format!("{MAX_FOLLOWERS} clients follow streams already")))?;
    let follower = Follower::new(station.clone(), streams, place, past).await.map_err(Problem::unavailable)?;
    let lines = unfold(Some((follower, station, caller, seat)), async |state| {
        let (mut follower, station, caller, seat) = state?;
        let next = follower.next().await;
        Some(match station.gate.check(&caller).map_err(|denial| denial.to_string()).and(next) {
            Ok(lines) => (lines, Some((follower, station, caller, seat))),
            Err(why) => (named("end", json!({ "error": why })), None),
        })
    });
    Ok(event_stream(lines))
}

pub fn event_stream(lines: impl Stream<Item = Vec<u8>> + Send + 'static) -> Response {
    // The second keeps nginx from holding events back.
    let headers = [(CONTENT_TYPE.as_str(), "text/event-stream"), ("x-accel-buffering", "no")];
    (headers, axum::body::Body::from_stream(lines.map(Ok::<_, Infallible>))).into_response()
}

pub fn streams(types: &str) -> Result<Streams, Problem> {
    let names: Vec<_> = types.split(',').map(|name| name.trim().to_owned()).collect();
    if names.len() > MAX_NAMES {
        return Err(Problem::bad(format!("`types` may have {MAX_NAMES} names at most")));
    }
    Streams::new(names).map_err(Problem::bad)
}

/// It waits for them in a console that has just started, as a browser that is refused does not come back.
pub async fn latest_rules(station: &Station) -> Result<Arc<Edition>, Problem> {
    let mut scenes = station.scene.subscribe();
    let known = timeout(RULES_PATIENCE, scenes.wait_for(|scene| scene.edition.is_some())).await;
    let rules = known.ok().and_then(Result::ok).and_then(|scene| scene.latest.clone().or(scene.edition.clone()));
    rules.ok_or_else(|| Problem::unavailable("no rules run yet"))
}

/// Longer than a console takes to meet the other members.
const RULES_PATIENCE: Duration = Duration::from_secs(10);

const MAX_PAST: usize = 10_000;

/// A glob stands for more.
pub const MAX_NAMES: usize = 256;

/// In milliseconds. An id from further ahead would leave its stream silent.
const MAX_SKEW: i64 = 60_000;
