use std::fmt;
use std::sync::Arc;

use reqwest::header::CONTENT_TYPE;
use reqwest::{Method, StatusCode};
use throng_model::Schema;
use throng_repo::Endpoint;
use throng_store::sink::{Destination, Event, Failure, Writer, Written};
use tokio::runtime::Runtime;

use super::{away, json, runtime};
use crate::{Error, access, http};

pub struct Webhook {
    pub endpoint: Endpoint,
    pub batch: Option<usize>,
}

struct Poster {
    client: http::Client,
    runtime: Runtime,
    schema: Arc<Schema>,
    sends_lists: bool,
}

impl Destination for Webhook {
    fn open(&self, schema: &Arc<Schema>) -> Result<Box<dyn Writer>, String> {
        // After a redirect, a POST becomes a GET, which would succeed without the event.
        let client = http::Client::new(&self.endpoint, false).map_err(|error| error.to_string())?;
        Ok(Box::new(Poster { client, runtime: runtime()?, schema: schema.clone(), sends_lists: self.batch.is_some() }))
    }

    fn most(&self) -> usize {
        self.batch.unwrap_or(1)
    }
}

impl fmt::Display for Webhook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&access::describe("http", &self.endpoint))
    }
}

impl Writer for Poster {
    fn write(&mut self, events: &[Event]) -> Result<Written, Failure> {
        let request = self.client.request(Method::POST).header(CONTENT_TYPE, "application/json");
        let request = match events {
            [event] if !self.sends_lists => {
                request.header("idempotency-key", &event.id).body(json(&self.schema, event))
            }
            _ => {
                let members = Vec::from_iter(events.iter().map(|event| json(&self.schema, event))).join(&b',');
                request.body([&b"["[..], &members, b"]"].concat())
            }
        };
        let posted = self.runtime.block_on(async {
            // Only a connection whose answer has been read can be used again.
            drop(http::body(self.client.send(request).await?, MAX_ANSWER_BYTES).await);
            Ok(Written::default())
        });
        posted.map_err(|error| match error {
            Error::Status(status, _) if ABOUT_AN_EVENT.contains(&status) => Failure::Refused(error.to_string()),
            Error::Status(_, Some(wait)) => Failure::Busy(error.to_string(), wait),
            _ => away(error),
        })
    }
}

/// Any other may come of a wrong setting, or of a server that is being replaced, and must lose nothing.
const ABOUT_AN_EVENT: [StatusCode; 4] =
    [StatusCode::BAD_REQUEST, StatusCode::CONFLICT, StatusCode::PAYLOAD_TOO_LARGE, StatusCode::UNPROCESSABLE_ENTITY];

/// It is not looked at.
const MAX_ANSWER_BYTES: usize = 1 << 20;
