//! Fences, which are the features of one GeoJSON file. Rules read that as a reference table.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::Path;
use std::sync::Arc;

use axum::extract::{self, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use serde_json::{Value, json};
use throng_model::{Geometry, Surface};
use throng_repo::replace_file;

use super::guard::audited;
use super::{Body, Problem, Shared, blocking, unmarked};
use crate::Station;
use crate::gate::Caller;

/// List the fences
#[utoipa::path(get, path = "/api/v1/fences", operation_id = "list_fences", tag = "fences",
    responses((status = OK, description = "A GeoJSON FeatureCollection, with the property `name`", body = Object)))]
pub async fn list(State(station): Shared) -> Result<Response, Problem> {
    blocking(move || {
        let _alone = station.drawing.blocking_lock();
        Ok(Json(read(&station.repository.path(&station.settings().fences))?).into_response())
    })
    .await
}

/// Add a fence, or change its shape
///
/// Rules see it when their table next refreshes.
#[utoipa::path(put, path = "/api/v1/fences/{name}", operation_id = "put_fence", tag = "fences", params(("name" = String, Path)),
    request_body(content = Object, description = "A GeoJSON Polygon or MultiPolygon",
        example = json!({"type": "Polygon", "coordinates": [[[-43.2, -23.0], [-43.1, -23.0], [-43.1, -22.9], [-43.2, -23.0]]]})),
    responses((status = NO_CONTENT, description = "It is saved")))]
pub async fn put(
    State(station): Shared,
    Extension(caller): Extension<Caller>,
    extract::Path(name): extract::Path<String>,
    Body(shape): Body<Value>,
) -> Result<StatusCode, Problem> {
    if name.len() > MAX_NAME_BYTES {
        return Err(Problem::bad(format!("a fence's name may have {MAX_NAME_BYTES} bytes")));
    } else if shape["type"] != "Polygon" && shape["type"] != "MultiPolygon" {
        return Err(Problem::bad("a fence is a GeoJSON Polygon or MultiPolygon"));
    } else if Geometry::parse(&shape.to_string(), Surface::Globe).map_err(Problem::bad)?.area() <= 0.0 {
        return Err(Problem::bad("a fence must have an area"));
    }
    let change = move |name: &str, features: &mut Vec<Value>| {
        match features.iter_mut().find(|feature| feature["properties"]["name"] == name) {
            Some(feature) => feature["geometry"] = shape,
            None => features.push(json!({ "type": "Feature", "properties": { "name": name }, "geometry": shape })),
        }
        Ok(())
    };
    edit(station, caller, "fence.put", name, change).await
}

/// Remove a fence
#[utoipa::path(delete, path = "/api/v1/fences/{name}", operation_id = "remove_fence", tag = "fences",
    params(("name" = String, Path)), responses((status = NO_CONTENT, description = "It is removed")))]
pub async fn remove(
    State(station): Shared,
    Extension(caller): Extension<Caller>,
    extract::Path(name): extract::Path<String>,
) -> Result<StatusCode, Problem> {
    let change = |name: &str, features: &mut Vec<Value>| {
        let removed = features.extract_if(.., |feature| feature["properties"]["name"] == name).count();
        if removed > 0 { Ok(()) } else { Err(Problem::missing("no fence has this name")) }
    };
    edit(station, caller, "fence.remove", name, change).await
}

/// All else in the file stays.
async fn edit(
    station: Arc<Station>,
    caller: Caller,
    action: &'static str,
    name: String,
    change: impl FnOnce(&str, &mut Vec<Value>) -> Result<(), Problem> + Send + 'static,
) -> Result<StatusCode, Problem> {
    let (own, detail, path) = (station.clone(), name.clone(), station.repository.path(&station.settings().fences));
    let rewrite = move || {
        let _alone = own.drawing.blocking_lock();
        let mut collection = read(&path)?;
        collection["features"].as_array_mut().map_or(Ok(()), |features| change(&name, features))?;
        let text = format!("{collection}\n");
        if text.len() as u64 > MAX_FILE_BYTES {
            return Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, too_large(&path)));
        }
        replace_file(&path, text.as_bytes()).map(|()| StatusCode::NO_CONTENT).map_err(Problem::internal)
    };
    audited(&station, &caller, action, detail, blocking(rewrite)).await
}

/// A file that is missing or empty has no fences.
fn read(path: &Path) -> Result<Value, Problem> {
    match read_json(path)? {
        None => Ok(json!({ "type": "FeatureCollection", "features": [] })),
        Some(collection) if collection["features"].is_array() => Ok(collection),
        Some(_) => Err(Problem::internal(format!("{}: it is not a GeoJSON FeatureCollection", path.display()))),
    }
}

/// None if there is no such file, or nothing in it.
pub fn read_json(path: &Path) -> Result<Option<Value>, Problem> {
    let unreadable = |cause: &dyn std::fmt::Display| Problem::internal(format!("{}: {cause}", path.display()));
    let mut bytes = Vec::new();
    match File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        Err(cause) => Err(unreadable(&cause)),
        Ok(length) if length as u64 > MAX_FILE_BYTES => Err(Problem::internal(too_large(path))),
        Ok(_) if unmarked(&bytes).trim_ascii().is_empty() => Ok(None),
        Ok(_) => serde_json::from_slice(unmarked(&bytes)).map(Some).map_err(|cause| unreadable(&cause)),
    }
}

fn too_large(path: &Path) -> String {
    format!("{}: the console takes no more than {} MiB of shapes", path.display(), MAX_FILE_BYTES >> 20)
}

/// As long as an id.
const MAX_NAME_BYTES: usize = 256;

/// A browser draws all of it. Rio's 162 neighbourhoods take 4 MB.
const MAX_FILE_BYTES: u64 = 32 << 20;
