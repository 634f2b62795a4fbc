//! Where the mobile nodes are, or were.

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, Query, State};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use throng_model::geo::{distance, parse_distance};
use throng_model::{Area, Row, Schema, Time};
use utoipa::{IntoParams, ToSchema};

use super::events::latest_rules;
use super::scope::{Spelled, limit, point, time};
use super::{Problem, Shared, blocking, json_of, recall, scan};
use crate::Station;
use crate::notices::Presence;
use crate::past::Past;
use crate::positions::{Position, Positions};
use crate::station::Picture;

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
    /// A stored time, in epoch milliseconds or ISO 8601. By default, the present.
    at: Option<Spelled>,
}

#[derive(Deserialize, IntoParams)]
pub struct Moment {
    /// A stored time, in epoch milliseconds or ISO 8601. By default, the present.
    at: Option<Spelled>,
}

#[derive(Serialize, ToSchema)]
pub struct Found {
    /// The time that was asked for, or else the event time that the console has reached.
    at: Option<Time>,
    /// Nodes that have been silent since before this time are left out.
    since: Option<Time>,
    /// How many match, listed or not.
    total: usize,
    /// The last `MNLocationReport` of each, by distance and then by id.
    #[schema(value_type = Vec<Object>)]
    positions: Vec<Box<RawValue>>,
    /// The parts of the store that could not be read.
    missing: Vec<String>,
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

/// What a `Search` asks, once it has been read.
struct Filter {
    area: Option<Area>,
    near: Option<(f64, f64)>,
    radius: Option<f64>,
    /// In lower case.
    part: Option<String>,
    limit: usize,
}

/// How many match, and the reports of those that are listed.
type Matches = (usize, Vec<(Arc<Schema>, Row)>);

/// Find positions, now or at a stored time
///
/// A node counts until it has been silent for `console.position_age`. The conditions may be combined.
#[utoipa::path(get, path = "/api/v1/positions", operation_id = "find_positions", tag = "positions", params(Search),
    responses((status = OK, description = "The nodes that match", body = Found)))]
pub async fn find(State(station): Shared, Query(search): Query<Search>) -> Result<Json<Found>, Problem> {
    answer(station, search, false).await.map(Json)
}

/// Likewise, but of the past that the page's map shows.
pub async fn find_for_page(State(station): Shared, Query(search): Query<Search>) -> Result<Json<Found>, Problem> {
    answer(station, search, true).await.map(Json)
}

async fn answer(station: Arc<Station>, search: Search, is_for_page: bool) -> Result<Found, Problem> {
    let filter = Filter::new(&search)?;
    let found = |at, since, missing, (total, reports): Matches| Found {
        at,
        since,
        total,
        positions: reports.iter().map(|(schema, row)| json_of(schema, row)).collect(),
        missing,
    };
    let Some(at) = time("at", search.at.as_ref())? else {
        let find = move |station: &Station| {
            let (at, matches) = (station.reached(), filter.apply(&station.picture().positions));
            Ok(found(at, at.map(|at| at - station.settings().position_age), Vec::new(), matches))
        };
        return scan(station, find).await;
    };
    let edition = latest_rules(&station).await?;
    let look =
        move |past: &Past| found(Some(at), Some(past.since), past.missing.clone(), filter.apply(&past.positions));
    let find = move |station: &Station| match is_for_page {
        true => Past::show(station, edition, at, look),
        false => Past::positions(station, edition, at, None).map(|past| look(&past)),
    };
    recall(station, |station| find(station).map_err(Problem::unavailable)).await
}

impl Filter {
    fn new(search: &Search) -> Result<Self, Problem> {
        if search.radius.is_some() && search.near.is_none() {
            return Err(Problem::bad("`radius` needs `near`"));
        }
        Ok(Filter {
            area: search.area.as_deref().map(str::parse).transpose().map_err(Problem::bad)?,
            near: search.near.as_deref().map(point).transpose()?,
            radius: search.radius.as_deref().map(parse_distance).transpose().map_err(Problem::bad)?,
            part: search.search.as_deref().map(str::to_lowercase),
            limit: limit(search.limit, 0)?,
        })
    }

    fn apply(&self, positions: &Positions) -> Matches {
        let Filter { area, near, radius, ref part, limit } = *self;
        let matches = |node: &&Position| {
            area.is_none_or(|area| area.holds(node.lat, node.lon))
                && part.as_ref().is_none_or(|part| node.id.to_lowercase().contains(part))
        };
        let away = |node: &Position| near.map_or(0.0, |(lat, lon)| distance(lat, lon, node.lat, node.lon));
        let found = positions.all.iter().filter(matches).map(|node| (away(node), node));
        let mut found: Vec<_> = found.filter(|&(away, _)| radius.is_none_or(|radius| away <= radius)).collect();
        let order = |a: &(f64, &Position), b: &(f64, &Position)| a.0.total_cmp(&b.0).then_with(|| a.1.id.cmp(&b.1.id));
        let total = found.len();
        if total > limit {
            found.select_nth_unstable_by(limit, order);
            found.truncate(limit);
        }
        found.sort_unstable_by(order);
        (total, found.iter().map(|(_, node)| (node.schema.clone(), node.report.clone())).collect())
    }
}

/// Get one node's state
///
/// Of a stored time, only the report and the trail are known.
#[utoipa::path(get, path = "/api/v1/positions/{id}", operation_id = "get_position", tag = "positions",
    params(("id" = String, Path), Moment), responses((status = OK, description = "Its state", body = Node)))]
pub async fn one(
    State(station): Shared,
    Path(id): Path<String>,
    Query(moment): Query<Moment>,
) -> Result<Json<Node>, Problem> {
    let Some(at) = time("at", moment.at.as_ref())? else {
        let look = move || {
            let Picture { positions, notices, .. } = &*station.picture();
            let node =
                positions.get(&id).ok_or_else(|| Problem::missing("no node with this id has lately reported"))?;
            Ok(state(node, notices.nodes.get(&id)))
        };
        return blocking(look).await;
    };
    let edition = latest_rules(&station).await?;
    recall(station, move |station| {
        let past = Past::positions(station, edition, at, Some(id.clone())).map_err(Problem::unavailable)?;
        match past.positions.get(&id) {
            _ if !past.missing.is_empty() => Err(Problem::unavailable(past.missing.join("; "))),
            Some(node) => Ok(state(node, None)),
            None => Err(Problem::missing("no node with this id reported shortly before that time")),
        }
    })
    .await
}

fn state(node: &Position, presence: Option<&Presence>) -> Json<Node> {
    let connections = presence.and_then(|presence| presence.connections.as_ref());
    Json(Node {
        report: json_of(&node.schema, &node.report),
        trail: node.trail(),
        connected: connections.map(|open| !open.is_empty()),
        gateway: connections.and_then(|open| open.last()).map(|(_, gateway)| gateway.clone()),
        groups: presence.map(|presence| presence.groups()).unwrap_or_default(),
    })
}
