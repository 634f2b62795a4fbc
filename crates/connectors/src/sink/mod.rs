//! The destinations that take events as JSON.

mod file;
mod mqtt;
mod webhook;

use std::sync::Arc;

use throng_formats::{write_event, write_value};
use throng_model::{Schema, Value};
use throng_repo::Outlet;
use throng_store::sink::{Destination, Event, Failure};
use tokio::runtime::{Builder, Runtime};

use crate::{Error, http, kafka};

/// None for a table, which is the store's business. It reads no secret yet, and does not connect.
pub fn destination(outlet: &Outlet) -> Result<Option<Arc<dyn Destination>>, Error> {
    Ok(Some(match outlet.clone() {
        Outlet::Table { .. } => return Ok(None),
        Outlet::Lines(path) => Arc::new(file::Lines(path)),
        Outlet::Webhook { endpoint, batch } => {
            http::check(&endpoint).map(|()| Arc::new(webhook::Webhook { endpoint, batch }))?
        }
        Outlet::Mqtt { endpoint, topic, retain } => Arc::new(mqtt::Topic { endpoint, topic, retain }),
        Outlet::Kafka { endpoint, topic, key } => kafka::destination(endpoint, topic, key)?,
    }))
}

/// As `run` prints it, with its id first, and with no end of line.
pub(crate) fn json(schema: &Schema, event: &Event) -> Vec<u8> {
    let mut json = [ID_PREFIX, event.id.as_bytes(), b"\""].concat();
    let opening = json.len();
    write_event(&mut json, schema, event.at, &event.row);
    json[opening] = b',';
    json.pop();
    json
}

/// For a template. It is empty if it is null, or if the event is of earlier rules that lacked the field.
pub(crate) fn field_text(schema: &Schema, event: &Event, name: &str) -> String {
    match schema.position(name).and_then(|place| Some((&schema.fields[place].ty, event.row.get(place)?))) {
        None | Some((_, Value::Null)) => String::new(),
        Some((_, Value::Text(text))) => text.to_string(),
        Some((ty, value)) => {
            let mut json = Vec::new();
            write_value(&mut json, ty, value);
            String::from_utf8_lossy(&json).into_owned()
        }
    }
}

/// It has a thread of its own, which keeps a connection alive between writes.
pub(crate) fn runtime() -> Result<Runtime, String> {
    Builder::new_multi_thread().worker_threads(1).enable_all().build().map_err(|error| error.to_string())
}

pub(crate) fn away(error: Error) -> Failure {
    Failure::Away(error.to_string())
}

const ID_PREFIX: &[u8] = b"{\"id\":\"";
