//! What is stored.

use std::ops::ControlFlow;

use axum::extract::{Path, Query, State};
use axum::{Extension, Json};
use serde::{Deserialize, Serialize};
use throng_history::Selection;
use throng_model::Time;
use throng_model::report::MAX_ID_BYTES;
use utoipa::{IntoParams, ToSchema};

use super::events::{latest_rules, streams};
use super::guard::audited;
use super::scope::{Spelled, limit, regions, times};
use super::{Event, Problem, Shared, blocking, json_of, recall};
use crate::gate::Caller;
use crate::past::{of_reports, read};
use crate::track::Track;

#[derive(Serialize, ToSchema)]
pub struct Stock {
    types: Vec<Stored>,
    /// The parts of the store that could not be read.
    missing: Vec<String>,
}

#[derive(Serialize, ToSchema)]
struct Stored {
    r#type: String,
    /// Whether rules made these events.
    is_derived: bool,
    /// The times of the first event and the last.
    first: Time,
    last: Time,
    /// One that is stored twice counts twice.
    events: u64,
    /// Without the last few seconds, which are only in the gateways' logs.
    bytes: u64,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
pub struct Search {
    /// The names of event types or stored streams, with commas between them. `*` matches anything.
    #[param(example = "MNLocationReport")]
    types: String,
    /// The first time, in epoch milliseconds or ISO 8601.
    from: Option<Spelled>,
    /// The first time after them.
    to: Option<Spelled>,
    /// WEST,SOUTH,EAST,NORTH.
    #[serde(rename = "box")]
    area: Option<String>,
    /// LAT,LON.
    near: Option<String>,
    /// From `near`, as in `500` or `1.5km`.
    radius: Option<Spelled>,
    /// Only this node's events.
    id: Option<String>,
    /// Whether to leave late events out.
    #[serde(default)]
    on_time: bool,
    /// The most to list; 1,000 by default.
    #[param(minimum = 1, maximum = 100_000)]
    limit: Option<usize>,
    /// The `next` of the answer before, to a request that was otherwise the same.
    after: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct Events {
    events: Vec<Event>,
    /// Null unless there are more.
    next: Option<String>,
    /// The parts of the store that could not be read.
    missing: Vec<String>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
pub struct Span {
    /// The first time, in epoch milliseconds or ISO 8601.
    from: Option<Spelled>,
    /// The first time after it.
    to: Option<Spelled>,
    /// The most points; 1,000 by default.
    #[param(minimum = 2, maximum = 100_000)]
    limit: Option<usize>,
}

#[derive(Serialize, ToSchema)]
pub struct Forgotten {
    /// How many stored events were erased.
    events: u64,
}

/// Say what is stored
#[utoipa::path(get, path = "/api/v1/history", operation_id = "get_history", tag = "history",
    responses((status = OK, description = "By type", body = Stock)))]
pub async fn stock(State(station): Shared) -> Result<Json<Stock>, Problem> {
    recall(station, |station| {
        let (stock, missing) = station.history.stock().map_err(Problem::unavailable)?;
        let stored = |throng_history::Stock { kind, is_derived, first, last, events, bytes }| Stored {
            r#type: kind,
            is_derived,
            first,
            last,
            events,
            bytes,
        };
        Ok(Json(Stock { types: stock.into_iter().map(stored).collect(), missing }))
    })
    .await
}

/// List stored events
///
/// They come in order of time, late ones in their place.
#[utoipa::path(get, path = "/api/v1/history/events", operation_id = "find_events", tag = "history", params(Search),
    responses((status = OK, description = "The first that match", body = Events)))]
pub async fn events(State(station): Shared, Query(search): Query<Search>) -> Result<Json<Events>, Problem> {
    let (mut times, limit) = (times(search.from.as_ref(), search.to.as_ref())?, limit(search.limit, 1)?);
    let regions = regions(search.area.as_deref(), search.near.as_deref(), search.radius.as_ref())?;
    // A time, and how many of its events have been listed.
    let place = |text: &str| text.split_once('.').and_then(|(at, count)| at.parse().ok().zip(count.parse().ok()));
    let after = search.after.as_deref().map_or(Some((Time::MIN, 0_u64)), place);
    let after = after.ok_or_else(|| Problem::bad("`after` is not the `next` of an answer"))?;
    times.start = times.start.max(after.0);
    let (wanted, edition) = (streams(&search.types)?, latest_rules(&station).await?);
    recall(station, move |station| {
        let program = &edition.layout.plan.program;
        let streams = wanted.among(program).map_err(Problem::missing)?;
        let names = Vec::from_iter(streams.iter().map(|&stream| program.name(stream).to_owned()));
        let Search { id, on_time, .. } = search;
        let selection =
            Selection { kinds: names.clone(), derived: names, times, regions, id, on_time, ..Selection::default() };
        let (mut events, mut next, mut place, mut bytes) = (Vec::new(), None, (Time::MIN, 0), 0);
        let missing = read(&station.history, &selection, |event| {
            if events.len() >= limit || bytes >= MAX_PAGE_BYTES {
                next = Some(format!("{}.{}", place.0, place.1));
                return ControlFlow::Break(());
            }
            place = (event.at, if event.at == place.0 { place.1 + 1 } else { 1 });
            if let Some(stream) = program.stream_named(event.kind()).filter(|_| place > after) {
                let schema = &program.streams[stream].schema;
                let fields = json_of(schema, &event.row(schema));
                bytes += fields.get().len();
                events.push(Event { r#type: schema.name.clone(), at: event.at, event: fields });
            }
            ControlFlow::Continue(())
        });
        Ok(Json(Events { missing: missing.map_err(Problem::unavailable)?, events, next }))
    })
    .await
}

/// Get a node's track
#[utoipa::path(get, path = "/api/v1/history/nodes/{id}", operation_id = "get_track", tag = "history",
    params(("id" = String, Path), Span), responses((status = OK, description = "Its stored positions", body = Track)))]
pub async fn track(
    State(station): Shared,
    Path(id): Path<String>,
    Query(span): Query<Span>,
) -> Result<Json<Track>, Problem> {
    let selection = Selection { id: Some(id), ..of_reports(times(span.from.as_ref(), span.to.as_ref())?) };
    let mut track = Track::new(limit(span.limit, 2)?);
    recall(station, move |station| {
        let missing = read(&station.history, &selection, |event| {
            event.position().into_iter().for_each(|(lat, lon)| track.add((event.at, lat, lon)));
            ControlFlow::Continue(())
        });
        track.missing = missing.map_err(Problem::unavailable)?;
        Ok(Json(track))
    })
    .await
}

/// Forget a node
///
/// It does what `throng forget` does, and this console drops the node's position and its recent events. It answers
/// 503 if a part of the store was out of reach, having erased the rest.
#[utoipa::path(delete, path = "/api/v1/history/nodes/{id}", operation_id = "forget_node", tag = "history",
    params(("id" = String, Path)), responses((status = OK, description = "They are erased", body = Forgotten)))]
pub async fn forget(
    State(station): Shared,
    Extension(caller): Extension<Caller>,
    Path(id): Path<String>,
) -> Result<Json<Forgotten>, Problem> {
    if id.len() > MAX_ID_BYTES {
        return Err(Problem::bad(format!("no id is longer than {MAX_ID_BYTES} bytes")));
    }
    let (own, detail) = (station.clone(), id.clone());
    let forgetting = blocking(move || {
        let forgotten = own.history.forget(&id);
        own.forget(&id);
        match forgotten.map_err(Problem::unavailable)? {
            all if all.missing.is_empty() => Ok(Json(Forgotten { events: all.events })),
            some => Err(Problem::unavailable(format!("some of its events may be left: {}", some.missing.join("; ")))),
        }
    });
    audited(&station, &caller, "node.forget", detail, forgetting).await
}

/// A result may have thousands of members.
const MAX_PAGE_BYTES: usize = 32 << 20;
