//! Where the mobile nodes are now.

use std::collections::BTreeSet;

use axum::Json;
use axum::extract::{Path, Query, State};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use throng_model::geo::{distance, on_globe, parse_distance};
use throng_model::{Area, Time};
use utoipa::{IntoParams, ToSchema};

use super::{Problem, Shared, blocking, json_of, scan};
use crate::Station;
use crate::positions::Position;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
pub struct Search {
    /// WEST,SOUTH,EAST,NORTH. Where WEST is the greater, it crosses the antimeridian.
    #[serde(rename = "box")]
    area: Option<String>,
    /// LAT,LON. The nearest come first.
    near: Option<String>,
    /// From `near`, as in `500` or `1.5km`.
    radius: Option<String>,
    /// A part of the id, in any letter case.
    search: Option<String>,
    /// The most to list; 1,000 by default.
    #[param(maximum = 100_000)]
    limit: Option<usize>,
}

#[derive(Serialize, ToSchema)]
pub struct Found {
    /// The event time that the console has reached.
    at: Option<Time>,
    /// How many match, listed or not.
    total: usize,
    /// The last `MNLocationReport` of each, by distance and then by id.
    #[schema(value_type = Vec<Object>)]
    positions: Vec<Box<RawValue>>,
}

#[derive(Serialize, ToSchema)]
pub struct Node {
    #[schema(value_type = Object)]
    report: Box<RawValue>,
    /// Up to 16 earlier positions as latitude and longitude, oldest first.
    trail: Vec<[f64; 2]>,
    /// Null if it has neither come nor gone since the console started, or has no connection of its own.
    connected: Option<bool>,
    gateway: Option<String>,
    /// Those that it has joined or been put in since the console started.
    groups: BTreeSet<String>,
}

/// Find current positions
///
/// A node counts until it has been silent for `console.position_age`. The conditions may be combined.
#[utoipa::path(get, path = "/api/v1/positions", operation_id = "find_positions", tag = "positions", params(Search),
    responses((status = OK, description = "The nodes that match", body = Found)))]
pub async fn find(State(station): Shared, Query(search): Query<Search>) -> Result<Json<Found>, Problem> {
    let area: Option<Area> = search.area.map(|text| text.parse()).transpose().map_err(Problem::bad)?;
    let near = search.near.as_deref().map(point).transpose()?;
    let radius = search.radius.as_deref().map(parse_distance).transpose().map_err(Problem::bad)?;
    let (part, limit) = (search.search.map(|part| part.to_lowercase()), search.limit.unwrap_or(USUAL_LIMIT));
    if radius.is_some() && near.is_none() {
        return Err(Problem::bad("`radius` needs `near`"));
    } else if limit > MAX_LIMIT {
        return Err(Problem::bad(format!("`limit` may be at most {MAX_LIMIT}")));
    }
    let find = move |station: &Station| {
        let at = station.reached();
        let picture = station.picture();
        let matches = |node: &&Position| {
            area.is_none_or(|area| area.holds(node.lat, node.lon))
                && part.as_ref().is_none_or(|part| node.id.to_lowercase().contains(part))
        };
        let away = |node: &Position| near.map_or(0.0, |(lat, lon)| distance(lat, lon, node.lat, node.lon));
        let found = picture.positions.all.iter().filter(matches).map(|node| (away(node), node));
        let mut found: Vec<_> = found.filter(|&(away, _)| radius.is_none_or(|radius| away <= radius)).collect();
        let order = |a: &(f64, &Position), b: &(f64, &Position)| a.0.total_cmp(&b.0).then_with(|| a.1.id.cmp(&b.1.id));
        let total = found.len();
        if total > limit {
            found.select_nth_unstable_by(limit, order);
            found.truncate(limit);
        }
        found.sort_unstable_by(order);
        let reports: Vec<_> = found.iter().map(|(_, node)| (node.schema.clone(), node.report.clone())).collect();
        drop(picture);
        Ok(Json(Found { at, total, positions: reports.iter().map(|(schema, row)| json_of(schema, row)).collect() }))
    };
    scan(station, find).await
}

/// Get one node's state
#[utoipa::path(get, path = "/api/v1/positions/{id}", operation_id = "get_position", tag = "positions",
    params(("id" = String, Path)), responses((status = OK, description = "Its state", body = Node)))]
pub async fn one(State(station): Shared, Path(id): Path<String>) -> Result<Json<Node>, Problem> {
    blocking(move || state(&station, &id)).await.map(Json)
}

fn state(station: &Station, id: &str) -> Result<Node, Problem> {
    let picture = station.picture();
    let node = picture.positions.get(id).ok_or_else(|| Problem::missing("no node with this id has lately reported"))?;
    let presence = picture.notices.nodes.get(id);
    let connections = presence.and_then(|presence| presence.connections.as_ref());
    Ok(Node {
        report: json_of(&node.schema, &node.report),
        trail: node.trail(),
        connected: connections.map(|open| !open.is_empty()),
        gateway: connections.and_then(|open| open.last()).map(|(_, gateway)| gateway.clone()),
        groups: presence.map(|presence| presence.groups()).unwrap_or_default(),
    })
}

fn point(text: &str) -> Result<(f64, f64), Problem> {
    let read = text.split_once(',').and_then(|(lat, lon)| lat.trim().parse().ok().zip(lon.trim().parse().ok()));
    read.filter(|&(lat, lon)| on_globe(lat, lon))
        .ok_or_else(|| Problem::bad("write `near` as LAT,LON, in degrees on the globe"))
}

const USUAL_LIMIT: usize = 1_000;

/// Some 20 MB.
const MAX_LIMIT: usize = 100_000;
