//! How the deployment is doing, and what has been done to it.

use axum::Json;
use axum::extract::{Query, State};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::{IntoParams, ToSchema};

use super::{Problem, Shared, blocking};
use crate::audit::Change;
use crate::network::Network;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
pub struct Latest {
    /// The most to list; 100 by default.
    limit: Option<usize>,
}

#[derive(Serialize, ToSchema)]
pub struct Changes {
    /// Newest first.
    changes: Vec<Change>,
}

/// List the live members
#[utoipa::path(get, path = "/api/v1/status", operation_id = "get_status", tag = "status",
    responses((status = OK, description = "What `throng status --json` prints", body = Object)))]
pub async fn status(State(station): Shared) -> Result<Json<Value>, Problem> {
    let scene = station.scene();
    let layout = scene.edition.as_ref().map(|edition| &*edition.layout);
    station.host.status(&scene.members, layout).map(Json).map_err(Problem::internal)
}

/// Get the agents that run, with their rates, lag and errors
#[utoipa::path(get, path = "/api/v1/network", operation_id = "get_network", tag = "status",
    responses((status = OK, description = "Agents, and the streams between them", body = Network)))]
pub async fn network(State(station): Shared) -> Json<Network> {
    Json(Network::of(&station.scene()))
}

/// List the latest changes that were made through this host's consoles
#[utoipa::path(get, path = "/api/v1/audit", operation_id = "list_changes", tag = "status", params(Latest),
    responses((status = OK, description = "Who changed what", body = Changes)))]
pub async fn audit(State(station): Shared, Query(Latest { limit }): Query<Latest>) -> Result<Json<Changes>, Problem> {
    let audit = station.audit.clone();
    let unreadable = move |cause| Problem::internal(format!("{}: {cause}", station.audit.path.display()));
    let changes = blocking(move || audit.last(limit.unwrap_or(USUAL_LIMIT)).map_err(unreadable)).await?;
    Ok(Json(Changes { changes }))
}

const USUAL_LIMIT: usize = 100;
