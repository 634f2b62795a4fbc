//! Running rules over history.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::Response;
use axum::{Extension, Json};
use futures_util::stream::{StreamExt, once, unfold};
use serde::{Deserialize, Serialize};
use serde_json::json;
use throng_history::Selection;
use throng_member::Right;
use throng_model::Time;
use tokio::runtime::Handle;
use tokio::sync::{mpsc, oneshot};
use tokio::time::sleep;
use utoipa::ToSchema;

use super::events::{MAX_NAMES, event_stream};
use super::guard::audited;
use super::rules::findings::{Findings, Rejection};
use super::scope::{Spelled, regions, times};
use super::{Body, Problem, Shared, hex, in_background};
use crate::Station;
use crate::follower::{HEARTBEAT, named};
use crate::gate::Caller;
use crate::query::{self, Ending, Part, Query, Tally, Task, Wanted};

/// With no `networks` and no `rules`, it takes the networks that the repository runs.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({"networks": ["clusters"], "set": {"CN": 5}, "from": "2024-05-01T12:00Z", "near": "-22.97,-43.18", "radius": 500})))]
pub struct Question {
    #[serde(default)]
    networks: Vec<String>,
    /// Text in the rule language. It needs the right `change`.
    rules: Option<String>,
    /// Those of a draft, which the networks are read with. They need the right `change`.
    #[serde(default)]
    files: BTreeMap<String, Option<String>>,
    /// Values of parameters. One that names a table's file needs the right `change`.
    #[serde(default)]
    set: BTreeMap<String, Spelled>,
    /// Globs of the streams to send. By default, the outputs.
    #[serde(default)]
    emit: Vec<String>,
    /// The first time of the input, in epoch milliseconds or ISO 8601.
    from: Option<Spelled>,
    /// The first time after it.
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
    /// Whether to go on live, up to `to`.
    #[serde(default)]
    follow: bool,
    /// It ends with this many results: by default a million, unless it follows.
    #[schema(minimum = 1)]
    limit: Option<u64>,
    /// In milliseconds: by default a minute and at most an hour, unless it follows.
    #[schema(minimum = 1)]
    timeout: Option<u64>,
}

#[derive(Serialize, ToSchema)]
pub struct Listed {
    id: String,
    user: String,
    started_at: Time,
    networks: Vec<String>,
    /// Whether it has `rules` or `files`.
    has_own_rules: bool,
    follow: bool,
    #[serde(flatten)]
    tally: Tally,
}

/// Run rules over history
///
/// The results are those of `throng run` on the same events, each the `data` of an unnamed server-sent event. The named
/// events are `ready` with the query's `id`; `missing` and `stopped`, with a `text` on a part of the store that could not
/// be read or a statement that failed; `mode`, when it turns to `push` (live), or to `pull` because it lags; `progress`; and last
/// `end`, whose `reason` is `done`, `limit`, `timeout`, `cancelled` or `failed`. To close the connection cancels it.
#[utoipa::path(post, path = "/api/v1/queries", operation_id = "run_query", tag = "history", request_body = Question,
    responses((status = OK, description = "Its results", content_type = "text/event-stream", body = String),
        (status = UNPROCESSABLE_ENTITY, description = "The rules have errors", body = Rejection)))]
pub async fn start(
    State(station): Shared,
    Extension(caller): Extension<Caller>,
    Body(question): Body<Question>,
) -> Result<Response, Problem> {
    let (patience, task) = (question.patience()?, question.task(&caller)?);
    let seat = station.queries.admit(caller, task).map_err(Problem::unavailable)?;
    let (query, runtime) = (seat.query.clone(), Handle::current());
    let ((sender, parts), (verdict, loaded)) = (mpsc::channel(MAX_PARTS), oneshot::channel());
    tokio::spawn(supervise(station.clone(), query.clone(), sender.clone(), patience));
    in_background(move || match station.plans.get(&station, &seat.query.task.wanted) {
        Ok(planned) => {
            let _ = verdict.send(Ok(()));
            query::run(&station, seat, &planned, sender, runtime);
        }
        Err(refusal) => _ = verdict.send(Err(refusal)),
    })?;
    if let Err(refusal) = loaded.await.map_err(Problem::internal)? {
        return Ok(Findings::of(refusal).reject("the rules have errors"));
    }
    let ready = named("ready", json!({ "id": hex(query.id) }));
    let rest = unfold(Some((query, parts, Tally::default())), async |state| {
        let (query, mut parts, tally) = state?;
        let next = tokio::select! {
            biased;
            Some(part) = parts.recv() => Ok(part),
            ending = query.ending() => parts.try_recv().map_err(|_| json!(ending)),
            () = sleep(HEARTBEAT) => Ok(Part(": waiting\n\n".into(), tally)),
        };
        Some(match next {
            Ok(Part(lines, tally)) => (lines, Some((query, parts, tally))),
            Err(mut end) => {
                (end["inputs"], end["results"], end["at"]) =
                    (tally.inputs.into(), tally.results.into(), tally.at.into());
                end["elapsed_ms"] = (query.started.elapsed().as_millis() as u64).into();
                (named("end", end), None)
            }
        })
    });
    Ok(event_stream(once(async { ready }).chain(rest)))
}

/// Ends a query whose client goes, whose token is revoked, whose time is up or that may be exhausting the console.
async fn supervise(station: Arc<Station>, query: Arc<Query>, parts: mpsc::Sender<Part>, patience: Duration) {
    let denial = async {
        loop {
            match station.gate.check(&query.caller) {
                Ok(()) => sleep(CHECK_EVERY).await,
                Err(denial) => break denial.to_string(),
            }
        }
    };
    query.end(tokio::select! {
        _ = query.ending() => return,
        () = parts.closed() => Ending::Cancelled("its client has gone".into()),
        () = sleep(patience) => Ending::Timeout(format!("it ran for its `timeout` of {patience:?}")),
        () = exhaustion(&station) => Ending::Failed(EXHAUSTED.into()),
        denial = denial => Ending::Cancelled(denial),
    });
}

/// Ends once the console holds too much, and has grown meanwhile. Nothing tells which query's rules hold it. An
/// allocator may keep what was freed, so without growth a high figure refuses nobody.
async fn exhaustion(station: &Station) {
    let mut least = u64::MAX;
    while let Some((held, total)) = station.host.memory() {
        least = least.min(held);
        if held > station.settings().max_memory.unwrap_or(total / 2) && held - least > LEAST_GROWTH {
            return;
        }
        sleep(WEIGH_EVERY).await;
    }
    std::future::pending().await
}

/// List the queries that run at this console
#[utoipa::path(get, path = "/api/v1/queries", operation_id = "list_queries", tag = "history",
    responses((status = OK, description = "The oldest first", body = Vec<Listed>)))]
pub async fn list(State(station): Shared) -> Json<Vec<Listed>> {
    let listed = |query: &Arc<Query>| Listed {
        id: hex(query.id),
        user: query.caller.name().to_owned(),
        started_at: query.started_at,
        networks: query.task.wanted.networks.clone(),
        has_own_rules: query.task.wanted.has_own_rules(),
        follow: query.task.follows,
        tally: query.tally(),
    };
    Json(station.queries.all().iter().map(listed).collect())
}

/// Cancel a query
///
/// To cancel another user's takes the right `change`, and is audited.
#[utoipa::path(delete, path = "/api/v1/queries/{id}", operation_id = "cancel_query", tag = "history",
    params(("id" = String, Path)), responses((status = NO_CONTENT, description = "It ends")))]
pub async fn cancel(
    State(station): Shared,
    Extension(caller): Extension<Caller>,
    Path(id): Path<String>,
) -> Result<StatusCode, Problem> {
    let query = station.queries.all().into_iter().find(|query| hex(query.id) == id);
    let query = query.ok_or_else(|| Problem::missing("no query with this id runs at this console"))?;
    let (owner, ending) =
        (query.caller.name().to_owned(), Ending::Cancelled(format!("{} cancelled it", caller.name())));
    let cancelling = async move {
        query.end(ending);
        Ok(StatusCode::NO_CONTENT)
    };
    match caller.right {
        _ if owner == caller.name() => cancelling.await,
        Right::Read => Err(Problem::new(StatusCode::FORBIDDEN, "this token may cancel only its holder's queries")),
        Right::Change => audited(&station, &caller, "query.cancel", format!("{id} of {owner}"), cancelling).await,
    }
}

impl Question {
    fn patience(&self) -> Result<Duration, Problem> {
        match self.timeout.map(Duration::from_millis) {
            Some(Duration::ZERO) => Err(Problem::bad("`timeout` must be above 0")),
            given if self.follow => Ok(given.unwrap_or(Duration::MAX)),
            Some(given) if given > LONGEST => {
                Err(Problem::bad(format!("`timeout` may be at most {} milliseconds", LONGEST.as_millis())))
            }
            given => Ok(given.unwrap_or(USUAL_TIMEOUT)),
        }
    }

    fn task(self, caller: &Caller) -> Result<Task, Problem> {
        let Question { networks, rules: text, files, set, emit, id, on_time, follow: follows, limit, .. } = self;
        let set = set.into_iter().map(|(name, Spelled(value))| (name, value)).collect();
        let wanted = Wanted { networks, text, files, set, emit, is_confined: caller.right < Right::Change };
        if wanted.is_confined && wanted.has_own_rules() {
            return Err(Problem::new(StatusCode::FORBIDDEN, OWN_RULES));
        } else if [wanted.networks.len(), wanted.set.len(), wanted.emit.len()].into_iter().any(|n| n > MAX_NAMES) {
            return Err(Problem::bad(format!("`networks`, `set` and `emit` may have {MAX_NAMES} names at most")));
        } else if limit == Some(0) {
            return Err(Problem::bad("`limit` must be above 0"));
        }
        let times = times(self.from.as_ref(), self.to.as_ref())?;
        let regions = regions(self.area.as_deref(), self.near.as_deref(), self.radius.as_ref())?;
        let max_results = limit.unwrap_or(if follows { u64::MAX } else { USUAL_RESULTS });
        Ok(Task {
            wanted,
            scope: Selection { times, regions, id, on_time, ..Selection::default() },
            follows,
            max_results,
        })
    }
}

const OWN_RULES: &str =
    "this token may run only the repository's networks; `rules` and `files` can read files, and need `--api change`";

/// That wait for the connection, each of some 64 kB. Then the query waits too.
const MAX_PARTS: usize = 4;

/// So that a slip does not keep a seat. `throng query` has no limit.
const USUAL_TIMEOUT: Duration = Duration::from_secs(60);
const LONGEST: Duration = Duration::from_secs(3_600);
const USUAL_RESULTS: u64 = 1_000_000;

const EXHAUSTED: &str = "the console's memory passed `console.max_memory`; ask for less, or use `throng query`";

/// More than it takes to read a pack.
const LEAST_GROWTH: u64 = 128 << 20;

/// Rules grow by some tens of megabytes in this time.
const WEIGH_EVERY: Duration = Duration::from_millis(100);

const CHECK_EVERY: Duration = Duration::from_secs(1);
