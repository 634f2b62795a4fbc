//! Messages to mobile nodes.

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::{Extension, Json};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use throng_courier::{Audience, Request};
use throng_link::{EncodedEvent, Event};
use throng_model::time::now;
use throng_slicing::wire::Verdict;
use tokio::task::spawn_blocking;
use utoipa::ToSchema;

use super::guard::audited;
use super::{Body, Problem, Shared, blocking, hex};
use crate::gate::Caller;
use crate::notices::Outcome;

/// It has one of `node`, `group`, `area` and `all`.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(examples(json!({"node": "bus-7", "body": "return to the depot"})))]
pub struct Message {
    body: String,
    node: Option<String>,
    group: Option<String>,
    /// A shape, in WKT or GeoJSON.
    area: Option<Value>,
    all: Option<bool>,
    /// Its outcomes repeat it. By default, one at random.
    name: Option<String>,
    /// In milliseconds; by default `downlink.expiry`.
    #[schema(minimum = 1)]
    expires_in: Option<i64>,
}

#[derive(Serialize, ToSchema)]
pub struct Stored {
    name: String,
}

/// Send a message to mobile nodes
#[utoipa::path(post, path = "/api/v1/messages", operation_id = "send_message", tag = "messages", request_body = Message,
    responses((status = ACCEPTED, description = "It is on a gateway's disk", body = Stored)))]
pub async fn send(
    State(station): Shared,
    Extension(caller): Extension<Caller>,
    Body(message): Body<Message>,
) -> Result<(StatusCode, Json<Stored>), Problem> {
    let request = request(message)?;
    let event = request.event().map_err(|why| Problem::bad(format!("cannot send the message: {why}")))?.event();
    let (name, own) = (request.name.clone(), station.clone());
    let sending = async move {
        let time = now();
        let event = EncodedEvent::new(&Event { time, ..event }).map_err(Problem::bad)?;
        let (station, expected) = (own.clone(), name.clone());
        spawn_blocking(move || station.picture().notices.expect(&expected, time)).await.map_err(Problem::internal)?;
        match own.submit(THRONG, rand::random(), &[event]).await.map_err(Problem::unavailable)?.pop() {
            Some(Verdict::OnTime) => Ok((StatusCode::ACCEPTED, Json(Stored { name }))),
            Some(Verdict::Refused(why)) => Err(Problem::unavailable(format!("a gateway refused it: {why}"))),
            _ => Err(Problem::unavailable(LATE)),
        }
    };
    let detail = format!("{} to {:?} {}: {}", request.name, request.audience, request.to, request.body);
    audited(&station, &caller, "message.send", detail, sending).await
}

/// Get what has become of a message
///
/// A console knows of the last 10,000 that were sent through it since it started.
#[utoipa::path(get, path = "/api/v1/messages/{name}", operation_id = "get_message", tag = "messages",
    params(("name" = String, Path)), responses((status = OK, description = "Its outcomes so far", body = Outcome)))]
pub async fn outcome(State(station): Shared, Path(name): Path<String>) -> Result<Json<Outcome>, Problem> {
    let outcome = blocking(move || Ok(station.picture().notices.outcome(&name).cloned())).await?;
    outcome.map(Json).ok_or_else(|| Problem::missing("this console has lately sent no message of this name"))
}

fn request(Message { body, node, group, area, all, name, expires_in }: Message) -> Result<Request, Problem> {
    let area = area.map(|area| if let Value::String(text) = area { text } else { area.to_string() });
    let all = all.filter(|&all| all).map(|_| String::new());
    let given = [(Audience::Node, node), (Audience::Group, group), (Audience::Area, area), (Audience::All, all)];
    let mut given = given.into_iter().filter_map(|(audience, to)| Some((audience, to?)));
    let (Some((audience, to)), None) = (given.next(), given.next()) else {
        return Err(Problem::bad("give one of `node`, `group`, `area` and `all`"));
    };
    if expires_in.is_some_and(|millis| millis <= 0) {
        return Err(Problem::bad("`expires_in` must be above 0"));
    }
    let name = name.filter(|name| !name.is_empty()).unwrap_or_else(|| hex(rand::random()));
    Ok(Request { name, audience, to, body, expires_in: expires_in.unwrap_or(0) })
}

/// The sender of Throng's own events. No token has this holder.
const THRONG: &str = "";

const LATE: &str = "it reached a gateway too late, and may not be delivered; check the clock of the console's host";
