//! A scenario's events, each with its own time.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::time::Duration;

use serde_json::Value as Json;
use throng_link::EncodedEvent;
use throng_model::time::now;
use throng_scenario::Scenario;
use tokio::time::sleep;

use crate::fleet::Fleet;
use crate::replay::{MAX_UNACKNOWLEDGED, TERMS, client_id};
use crate::{Control, Error, Event, Gateway, Outcome, Value};

/// Sends each event `lead` before its time, or at once if that has passed, through the client that its `id` names.
///
/// No time is changed: rules measure speeds and durations, and a scenario's tables may hold times too.
pub async fn scenario(
    scenario: &Scenario,
    lead: Duration,
    gateways: &[Gateway],
    control: Control,
) -> Result<Outcome, Error> {
    Fleet::run(gateways, control, TERMS, async |fleet| {
        let (mut nodes, mut cues) = (HashMap::new(), Vec::new());
        for event in &scenario.events {
            let event = Event { kind: event.kind.into(), time: event.time, fields: record(&event.fields) };
            let node = match nodes.entry(client_id(&event)) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => {
                    let node = fleet.add(new.key())?;
                    new.insert(node)
                }
            };
            cues.push((node.clone(), event));
        }
        fleet.begin().await;
        for (node, event) in cues {
            let wait = Duration::from_millis(u64::try_from(event.time - now()).unwrap_or(0)).saturating_sub(lead);
            if !wait.is_zero() {
                sleep(wait).await;
            }
            fleet.tally.until(|counts| counts.under_way < MAX_UNACKNOWLEDGED).await;
            node.report([EncodedEvent::new(&event)]).await;
        }
        Ok(())
    })
    .await
}

fn record(object: &Json) -> Vec<(String, Value)> {
    object.as_object().into_iter().flatten().map(|(name, field)| (name.clone(), value(field))).collect()
}

fn value(json: &Json) -> Value {
    match json {
        Json::Null => Value::Null,
        Json::Bool(truth) => Value::Bool(*truth),
        Json::Number(number) => {
            number.as_i64().map(Value::Int).or(number.as_f64().map(Value::Float)).unwrap_or(Value::Null)
        }
        Json::String(text) => Value::Text(text.clone()),
        Json::Array(members) => Value::List(members.iter().map(value).collect()),
        Json::Object(_) => Value::Record(record(json)),
    }
}
