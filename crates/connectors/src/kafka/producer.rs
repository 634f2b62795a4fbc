use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use futures_util::future::try_join_all;
use rskafka::chrono::DateTime;
use rskafka::client::error::{Error as KafkaError, ProtocolError};
use rskafka::client::partition::{Compression, PartitionClient};
use rskafka::record::Record;
use throng_model::Schema;
use throng_model::time::now;
use throng_repo::{Endpoint, Template};
use throng_store::sink::{Destination, Event, Failure, Writer, Written};
use tokio::runtime::Runtime;
use tokio::time::timeout;

use super::{LONGEST_REQUEST, connect, failure, partition, partitions};
use crate::Error;
use crate::access::{self, LONGEST_CONNECT};
use crate::error::within;
use crate::sink::{away, field_text, json, runtime};

struct Topic {
    endpoint: Endpoint,
    name: String,
    key: Template,
}

struct Producer {
    /// Never empty.
    partitions: Vec<PartitionClient>,
    runtime: Runtime,
    key: Template,
    schema: Arc<Schema>,
}

pub fn destination(endpoint: Endpoint, name: String, key: Template) -> Result<Arc<dyn Destination>, Error> {
    Ok(Arc::new(Topic { endpoint, name, key }))
}

impl Destination for Topic {
    fn open(&self, schema: &Arc<Schema>) -> Result<Box<dyn Writer>, String> {
        let runtime = runtime()?;
        let open = async {
            let (client, mut all) = (connect(&self.endpoint).await?, Vec::new());
            // To ask for it makes it, at a broker that allows that.
            drop(partition(&client, &self.name, 0).await);
            for (_, number) in partitions(&client, std::slice::from_ref(&self.name)).await? {
                all.push(partition(&client, &self.name, number).await?);
            }
            Ok(all)
        };
        let partitions = runtime.block_on(within(LONGEST_CONNECT, open)).map_err(|error| error.to_string())?;
        Ok(Box::new(Producer { partitions, runtime, key: self.key.clone(), schema: schema.clone() }))
    }

    fn most(&self) -> usize {
        RECORDS_PER_WRITE
    }
}

impl fmt::Display for Topic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&access::describe("kafka", &self.endpoint))
    }
}

impl Writer for Producer {
    fn write(&mut self, events: &[Event]) -> Result<Written, Failure> {
        let mut shares = BTreeMap::<usize, Vec<Record>>::new();
        for record in events.iter().map(|event| self.record(event)) {
            // Those with no key stay together, and so in order.
            let hash = murmur2(record.key.as_deref().unwrap_or(self.schema.name.as_bytes()));
            shares.entry((hash & 0x7fff_ffff) as usize % self.partitions.len()).or_default().push(record);
        }
        // Refused before anything is sent, or halving would repeat the other partitions' records.
        let is_large =
            |share: &Vec<Record>| share.iter().map(Record::approximate_size).sum::<usize>() > BYTES_PER_REQUEST;
        if events.len() > 1 && shares.values().any(is_large) {
            return Err(Failure::Refused("too much for one request".into()));
        }
        let produce = |(place, share): (usize, _)| self.partitions[place].produce(share, Compression::NoCompression);
        let all = async { timeout(LONGEST_REQUEST, try_join_all(shares.into_iter().map(produce))).await };
        match self.runtime.block_on(all).map_err(|_| away(Error::Timeout(LONGEST_REQUEST)))? {
            Ok(_) => Ok(Written::default()),
            Err(error @ KafkaError::ServerError { protocol_error, .. }) if ABOUT_A_RECORD.contains(&protocol_error) => {
                Err(Failure::Refused(failure(error).to_string()))
            }
            Err(error) => Err(away(failure(error))),
        }
    }
}

impl Producer {
    fn record(&self, event: &Event) -> Record {
        let key = self.key.fill(|field| field_text(&self.schema, event, field));
        Record {
            key: (!key.is_empty()).then(|| key.into_bytes()),
            value: Some(json(&self.schema, event)),
            headers: [("id".to_owned(), event.id.clone().into_bytes())].into(),
            // Brokers delete by this time, so a replay's events would go at once if it were theirs.
            timestamp: DateTime::from_timestamp_millis(now()).unwrap_or_default(),
        }
    }
}

/// The hash by which Kafka's own clients choose a partition, so that topics with equal keys can be joined.
fn murmur2(key: &[u8]) -> u32 {
    const M: u32 = 0x5bd1_e995;
    let (words, rest) = key.as_chunks::<4>();
    let mut hash = words.iter().fold(0x9747_b28c ^ key.len() as u32, |hash, word| {
        let word = u32::from_le_bytes(*word).wrapping_mul(M);
        hash.wrapping_mul(M) ^ (word ^ word >> 24).wrapping_mul(M)
    });
    if !rest.is_empty() {
        hash = (hash ^ rest.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte))).wrapping_mul(M);
    }
    hash = (hash ^ hash >> 13).wrapping_mul(M);
    hash ^ hash >> 15
}

const ABOUT_A_RECORD: [ProtocolError; 4] = [
    ProtocolError::MessageTooLarge,
    ProtocolError::RecordListTooLarge,
    ProtocolError::InvalidRecord,
    ProtocolError::InvalidTimestamp,
];

/// After a failure, that many may be repeated.
const RECORDS_PER_WRITE: usize = 2_000;

/// Below the megabyte that brokers take by default.
const BYTES_PER_REQUEST: usize = 800_000;
