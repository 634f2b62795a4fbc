//! The routes. Those under `/api` are public, and must keep working in every later release. Those under `/page` are not.

mod events;
mod fences;
mod guard;
mod history;
mod messages;
mod page;
mod positions;
mod problem;
mod queries;
mod rules;
mod scope;
mod send;
mod status;
mod tokens;

use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, FromRequest, Request};
use axum::middleware::{from_fn_with_state, map_response};
use axum::routing::get;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use throng_model::{Row, Schema, Time, Type, Value};
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{ContentBuilder, Info, OpenApi, Ref, ResponseBuilder};
use utoipa::{PartialSchema, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::Station;
use crate::past::LONGEST_READ;
use problem::Problem;

/// An event, as `throng run` prints it.
#[derive(Serialize, ToSchema)]
pub struct Event {
    r#type: String,
    at: Time,
    #[schema(value_type = Object)]
    event: Box<RawValue>,
}

/// A request's JSON, whatever its content type says. Other sites are kept out by `guard`, and `curl -d` works.
struct Body<T>(T);

type Shared = axum::extract::State<Arc<Station>>;

pub fn routes(station: Arc<Station>) -> Router {
    let (api, description) = OpenApiRouter::new()
        .routes(routes!(events::follow, send::send))
        .routes(routes!(positions::find))
        .routes(routes!(positions::one))
        .routes(routes!(queries::list, queries::start))
        .routes(routes!(queries::cancel))
        .routes(routes!(history::stock))
        .routes(routes!(history::events))
        .routes(routes!(history::track, history::forget))
        .routes(routes!(status::status))
        .routes(routes!(status::network))
        .routes(routes!(status::audit))
        .routes(routes!(rules::list))
        .routes(routes!(rules::check))
        .routes(routes!(rules::trial))
        .routes(routes!(rules::deploy))
        .routes(routes!(rules::rollback))
        .routes(routes!(messages::send))
        .routes(routes!(messages::outcome))
        .routes(routes!(fences::list))
        .routes(routes!(fences::put, fences::remove))
        .routes(routes!(tokens::list, tokens::issue))
        .routes(routes!(tokens::revoke))
        .split_for_parts();
    let description = completed(description);
    api.route("/page/session", get(page::session))
        .route("/page/map", get(page::map))
        .route("/page/positions", get(positions::find_for_page))
        .route("/page/backdrop", get(page::backdrop))
        .route("/page/floor", get(page::floor))
        .route("/page/tables", get(page::tables))
        .route_layer(from_fn_with_state(station.clone(), guard::admit))
        .route("/api/v1/openapi.json", get(async move || axum::Json(description)))
        .fallback(page::file)
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(map_response(problem::as_json))
        .layer(from_fn_with_state(station.clone(), guard::protect))
        .with_state(station)
}

/// Adds what all routes have in common.
fn completed(mut api: OpenApi) -> OpenApi {
    api.info = Info::new("Throng", "1");
    api.info.description = Some(ABOUT.into());
    let components = api.components.get_or_insert_default();
    components.add_security_scheme("token", SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)));
    components.schemas.insert(Problem::name().into(), Problem::schema());
    api.security = Some(vec![SecurityRequirement::default(), SecurityRequirement::new("token", [""; 0])]);
    let problem = ContentBuilder::new().schema(Some(Ref::from_schema_name(Problem::name()))).build();
    let refusal = ResponseBuilder::new().description(REFUSALS).content("application/json", problem).build();
    for path in api.paths.paths.values_mut() {
        for operation in [&mut path.get, &mut path.post, &mut path.put, &mut path.delete].into_iter().flatten() {
            operation.responses.responses.insert("default".into(), refusal.clone().into());
        }
    }
    api
}

impl<S: Send + Sync, T: DeserializeOwned> FromRequest<S> for Body<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self, Problem> {
        let read = serde_json::from_slice(unmarked(&bytes(request, state).await?));
        read.map(Body).map_err(|error| Problem::bad(format!("the body: {error}")))
    }
}

async fn bytes(request: Request, state: &(impl Send + Sync)) -> Result<Bytes, Problem> {
    Bytes::from_request(request, state).await.map_err(|rejection| {
        let limit = format!("; a body may have {} MiB", MAX_BODY_BYTES >> 20);
        Problem::new(rejection.status(), rejection.body_text() + &limit)
    })
}

/// Without the byte-order mark that Windows puts first.
fn unmarked(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}

/// Does what may block on a thread of its own.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T, Problem> + Send + 'static) -> Result<T, Problem> {
    tokio::task::spawn_blocking(work).await.map_err(Problem::internal)?
}

/// Likewise for work that goes through all positions, one at a time.
async fn scan<T: Send + 'static>(
    station: Arc<Station>,
    work: impl FnOnce(&Station) -> Result<T, Problem> + Send + 'static,
) -> Result<T, Problem> {
    let alone = station.scanning.clone().lock_owned().await;
    blocking(move || {
        let _alone = alone;
        work(&station)
    })
    .await
}

/// Starts a thread that gives way to all others. A thread's priority cannot be raised again, so tokio's will not do.
fn in_background(work: impl FnOnce() + Send + 'static) -> Result<(), Problem> {
    let thread = std::thread::Builder::new().name("query".into()).spawn(|| {
        throng_history::give_way();
        work();
    });
    thread.map(drop).map_err(|cause| Problem::unavailable(format!("cannot start a thread: {cause}")))
}

/// Reads from the store in the background, a few at a time.
async fn recall<T: Send + 'static>(
    station: Arc<Station>,
    work: impl FnOnce(&Station) -> Result<T, Problem> + Send + 'static,
) -> Result<T, Problem> {
    let reader = tokio::time::timeout(LONGEST_READ, station.readers.clone().acquire_owned()).await;
    let reader = reader.map_err(|_| Problem::unavailable("the console is busy with other readings of history"))?;
    let (sender, answer) = tokio::sync::oneshot::channel();
    in_background(move || {
        let _reader = reader;
        let _ = sender.send(work(&station));
    })?;
    answer.await.map_err(Problem::internal)?
}

pub fn json_of(schema: &Arc<Schema>, row: &Row) -> Box<RawValue> {
    let mut text = Vec::new();
    throng_formats::write_value(&mut text, &Type::Event(schema.clone()), &Value::Row(row.clone()));
    serde_json::from_slice(&text).unwrap_or_default()
}

/// Versions of the rules and the numbers of tokens are written so.
fn hex(number: u64) -> String {
    format!("{number:016x}")
}

const ABOUT: &str = "Times are epoch milliseconds, and distances metres. Off loopback each request needs a token from \
    `throng token issue NAME --api RIGHT`. GET needs the right `read`, as do queries of the repository's networks; \
    all else, and the tokens, need `change`.";

const REFUSALS: &str = "400: the request is malformed. 401: the token is missing or does not hold. 403: it lacks the \
    right, or another site asks. 404: there is no such thing. 413: the request is too large. 503: try again later.";

/// Ten thousand events with many fields, or the largest file of rules.
const MAX_BODY_BYTES: usize = 8 << 20;
