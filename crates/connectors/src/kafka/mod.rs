//! Kafka, in both directions.

mod consumer;
mod producer;

pub use consumer::consume;
pub use producer::destination;

use std::sync::Arc;
use std::time::Duration;

use rskafka::BackoffConfig;
use rskafka::client::partition::{PartitionClient, UnknownTopicHandling};
use rskafka::client::{Client, ClientBuilder, Credentials, SaslConfig};
use throng_repo::{Endpoint, Sasl};

use crate::{Error, access};

pub fn check() -> Result<(), Error> {
    Ok(())
}

async fn connect(endpoint: &Endpoint) -> Result<Client, Error> {
    let patience = BackoffConfig { deadline: Some(OWN_RETRIES), ..BackoffConfig::default() };
    let mut builder = ClientBuilder::new(endpoint.hosts.iter().map(ToString::to_string).collect())
        .client_id(endpoint.client_id.as_deref().unwrap_or("throng"))
        .backoff_config(patience);
    if let Some(tls) = &endpoint.tls {
        builder = builder.tls_config(Arc::new(access::tls(tls)?));
    }
    if let Some((name, password)) = access::login(endpoint)? {
        let mechanism = match endpoint.sasl {
            Sasl::Plain => SaslConfig::Plain,
            Sasl::ScramSha256 => SaslConfig::ScramSha256,
            Sasl::ScramSha512 => SaslConfig::ScramSha512,
        };
        builder = builder.sasl_config(mechanism(Credentials::new(name, password)));
    }
    builder.build().await.map_err(failure)
}

/// The numbers of each topic's partitions.
async fn partitions(client: &Client, topics: &[String]) -> Result<Vec<(String, i32)>, Error> {
    let (known, mut all) = (client.list_topics().await.map_err(failure)?, Vec::new());
    for name in topics {
        let topic = known.iter().find(|topic| topic.name == *name && !topic.partitions.is_empty());
        let topic =
            topic.ok_or_else(|| Error::Protocol(format!("it has no topic {name}, or does not show it to us")))?;
        all.extend(topic.partitions.iter().map(|&number| (name.clone(), number)));
    }
    Ok(all)
}

async fn partition(client: &Client, topic: &str, number: i32) -> Result<PartitionClient, Error> {
    client.partition_client(topic, number, UnknownTopicHandling::Error).await.map_err(failure)
}

fn failure(error: rskafka::client::error::Error) -> Error {
    match error {
        rskafka::client::error::Error::ServerError { protocol_error, error_message, .. } => Error::Protocol(
            format!("the broker answered {protocol_error} {}", error_message.unwrap_or_default()).trim().into(),
        ),
        // What comes before the cause tells only of the library's retries.
        other => Error::Protocol(other.to_string().rsplit("Source: ").next().unwrap_or_default().to_owned()),
    }
}

/// The library follows a change of leader by itself. A longer outage is ours to tell of, and to wait out.
const OWN_RETRIES: Duration = Duration::from_secs(1);

/// The library has no limit. It gives a broker 30 s to replicate.
const LONGEST_REQUEST: Duration = Duration::from_secs(40);
