//! The page's files, and the routes that only it uses.

use std::path::PathBuf;
use std::sync::Arc;

use axum::extract::{Query, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::{Method, Uri};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use include_dir::{Dir, include_dir};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use throng_member::Right;
use throng_model::Time;

use super::events::latest_rules;
use super::fences::read_json;
use super::scope::{Spelled, time};
use super::{Problem, Shared, blocking, recall, scan};
use crate::gate::Caller;
use crate::past::Past;
use crate::query::Wanted;
use crate::recent::{Item, Tick};
use crate::view::{Crowd, Mark, Patch, View};
use crate::{Station, ground};

#[derive(Deserialize)]
pub struct Window {
    r#box: String,
    width: u32,
    height: u32,
    #[serde(default)]
    trails: bool,
    #[serde(default)]
    slices: bool,
    /// Of the floor plan, in place of the globe.
    #[serde(default)]
    floor: bool,
    /// By default, the present.
    at: Option<Spelled>,
}

#[derive(Serialize)]
struct Map {
    at: Option<Time>,
    present: Option<Time>,
    #[serde(flatten)]
    crowd: Crowd,
    marks: Vec<Mark>,
    slices: Option<Vec<Patch>>,
    missing: Vec<String>,
}

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/page");

pub async fn file(method: Method, uri: Uri) -> Result<Response, Problem> {
    let name = Some(uri.path().trim_start_matches('/')).filter(|name| !name.is_empty()).unwrap_or("index.html");
    let kind = match name.rsplit('.').next() {
        Some("html") => Some("text/html; charset=utf-8"),
        Some("js") => Some("text/javascript; charset=utf-8"),
        Some("css") => Some("text/css; charset=utf-8"),
        Some("svg") => Some("image/svg+xml"),
        _ => None,
    };
    let found = FILES.get_file(name).zip(kind).filter(|_| [Method::GET, Method::HEAD].contains(&method));
    let (file, kind) =
        found.ok_or_else(|| Problem::missing("there is no such route; /api/v1/openapi.json lists them"))?;
    Ok(([(CONTENT_TYPE, kind)], file.contents()).into_response())
}

pub async fn session(State(station): Shared, Extension(caller): Extension<Caller>) -> Json<Value> {
    let settings = station.settings();
    Json(json!({
        "user": caller.name(), "may_change": caller.right == Right::Change, "version": env!("CARGO_PKG_VERSION"),
        "tiles": settings.tiles, "attribution": settings.attribution, "has_backdrop": settings.backdrop.is_some(),
        "has_floor_plan": settings.floor_plan.is_some(),
    }))
}

pub async fn backdrop(State(station): Shared) -> Result<Response, Problem> {
    shapes(station.settings().backdrop.clone(), "backdrop", station).await
}

pub async fn floor(State(station): Shared) -> Result<Response, Problem> {
    shapes(station.settings().floor_plan.clone(), "floor_plan", station).await
}

/// The places in the tables of the folder's rules, other than the fences. While those rules are broken, there are none.
pub async fn tables(State(station): Shared) -> Result<Json<Value>, Problem> {
    recall(station, |station| {
        let mut features = Vec::new();
        if let Ok(planned) = station.plans.get(station, &Wanted { is_confined: true, ..Wanted::default() }) {
            for (stream, rows) in &planned.tables.rows {
                let schema = &planned.plan.program.streams[*stream].schema;
                if station.settings().fences.file_stem() != Some(schema.name.as_ref()) {
                    features.extend(ground::features(schema, rows));
                }
            }
        }
        Ok(Json(json!({ "type": "FeatureCollection", "features": features })))
    })
    .await
}

async fn shapes(file: Option<PathBuf>, key: &str, station: Arc<Station>) -> Result<Response, Problem> {
    let path = station.repository.path(&file.ok_or_else(|| Problem::missing(format!("`console.{key}` is not set")))?);
    blocking(move || {
        let _alone = station.drawing.blocking_lock();
        let shapes = read_json(&path)?.map(|shapes| Json(shapes).into_response());
        shapes.ok_or_else(|| Problem::missing(format!("{} is missing or empty", path.display())))
    })
    .await
}

pub async fn map(State(station): Shared, Query(window): Query<Window>) -> Result<Response, Problem> {
    let size = [window.width, window.height].map(|pixels| pixels.clamp(1, MAX_PIXELS));
    let view = View { area: window.r#box.parse().map_err(Problem::bad)?, size };
    let present = station.reached();
    if let Some(at) = time("at", window.at.as_ref())? {
        let edition = latest_rules(&station).await?;
        let draw = move |station: &Station| {
            let draw = |past: &Past| {
                let marks = view.marks(&edition, past.since, at, |output, from, count| {
                    let all = past.results.get(output).into_iter().flatten();
                    let mut last = Vec::from_iter(all.rev().take(count).take_while(|(at, ..)| *at >= from).cloned());
                    last.reverse();
                    last
                });
                let crowd = view.crowd(if window.floor { &past.things } else { &past.positions }, window.trails);
                let missing = past.missing.clone();
                Json(Map { at: Some(at), present, crowd, marks, slices: None, missing }).into_response()
            };
            Past::show(station, edition.clone(), at, draw).map_err(Problem::unavailable)
        };
        return recall(station, draw).await;
    }
    let draw = move |station: &Station| {
        let scene = station.scene();
        let marks = present.zip(scene.edition.as_ref()).map_or(Vec::new(), |(at, edition)| {
            view.marks(edition, at - station.settings().position_age, at, |output, from, count| {
                let last = station.feed.recent.borrow().last(|name| name == output, Tick::frontier(from), count);
                let kept = last.into_iter().filter(|item| !item.is_erased());
                kept.map(|Item { tick, schema, row, .. }| (tick.at(), schema, row)).collect()
            })
        });
        let picture = station.picture();
        let crowd = view.crowd(if window.floor { &picture.things } else { &picture.positions }, window.trails);
        drop(picture);
        let slices = window.slices.then(|| view.slices(&scene)).flatten();
        Ok(Json(Map { at: present, present, crowd, marks, slices, missing: Vec::new() }).into_response())
    };
    scan(station, draw).await
}

/// Twice an 8K screen.
const MAX_PIXELS: u32 = 16_384;
