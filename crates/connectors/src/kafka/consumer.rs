//! Reads all partitions of some topics. It joins no group, and keeps its offsets beside its log.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::time::Duration;

use futures_util::future::try_join_all;
use rskafka::client::Client;
use rskafka::client::error::{Error as KafkaError, ProtocolError};
use rskafka::client::partition::{OffsetAt, PartitionClient};
use rskafka::record::RecordAndOffset;
use throng_model::time::now;
use throng_repo::Endpoint;
use tokio::sync::watch;
use tokio::time::{Instant, sleep};
use tracing::warn;

use super::{LONGEST_REQUEST, connect, failure, partition, partitions};
use crate::Error;
use crate::access::LONGEST_CONNECT;
use crate::error::within;
use crate::source::{Health, Intake, Message, Place};

/// Of the next record, by topic and partition.
type Offsets = BTreeMap<(String, i32), i64>;

pub async fn consume(
    endpoint: &Endpoint,
    topics: &[String],
    from_earliest: bool,
    intake: &mut Intake,
    place: &Place,
) -> Result<Infallible, Error> {
    let client = within(LONGEST_CONNECT, connect(endpoint)).await?;
    let stored: Option<Offsets> = place.read()?;
    // Stored offsets are empty only if they were damaged.
    let from_earliest = from_earliest || stored.as_ref().is_some_and(Offsets::is_empty);
    let mut offsets = stored.unwrap_or_default();
    loop {
        let readers = within(LONGEST_REQUEST, survey(&client, topics, from_earliest, &mut offsets)).await?;
        place.write(offsets.clone()).await?;
        intake.health.send_modify(Health::connect);
        let end = Instant::now() + SURVEY_EVERY;
        while Instant::now() < end {
            let before = offsets.clone();
            for group in readers.chunks(PARTITIONS_AT_ONCE) {
                read(group, &mut offsets, intake).await?;
            }
            match offsets == before {
                true => sleep(IDLE_PAUSE).await,
                false => place.write(offsets.clone()).await?,
            }
        }
    }
}

/// Finds the partitions, and gives each new one its offset.
async fn survey(
    client: &Client,
    topics: &[String],
    from_earliest: bool,
    offsets: &mut Offsets,
) -> Result<Vec<PartitionClient>, Error> {
    let (known, mut readers) = (offsets.clone(), Vec::new());
    for key in partitions(client, topics).await? {
        let reader = partition(client, &key.0, key.1).await?;
        if !known.contains_key(&key) {
            let was_added = known.keys().any(|(topic, _)| *topic == key.0);
            let start = if from_earliest || was_added { OffsetAt::Earliest } else { OffsetAt::Latest };
            offsets.insert(key, reader.get_offset(start).await.map_err(failure)?);
        }
        readers.push(reader);
    }
    Ok(readers)
}

/// The offsets move only past what is on disk.
async fn read(readers: &[PartitionClient], offsets: &mut Offsets, intake: &mut Intake) -> Result<(), Error> {
    let key = |reader: &PartitionClient| (reader.topic().to_owned(), reader.partition());
    let fetches =
        readers.iter().map(|reader| fetch(reader, offsets.get(&key(reader)).copied().unwrap_or(0), &intake.health));
    let fetched = within(LONGEST_REQUEST, try_join_all(fetches)).await?;
    for (reader, (records, _)) in readers.iter().zip(&fetched) {
        for RecordAndOffset { record, .. } in records {
            let (payload, key) =
                (record.value.as_deref().unwrap_or_default(), record.key.as_deref().unwrap_or_default());
            let time = Some(record.timestamp.timestamp_millis()).filter(|&time| time >= 0).unwrap_or_else(now);
            intake.take(&Message { payload, topic: reader.topic(), key, time });
        }
    }
    intake.commit().await;
    offsets.extend(readers.iter().zip(fetched).map(|(reader, (_, next))| (key(reader), next)));
    Ok(())
}

/// With the offset after them.
async fn fetch(
    reader: &PartitionClient,
    offset: i64,
    health: &watch::Sender<Health>,
) -> Result<(Vec<RecordAndOffset>, i64), Error> {
    // A broker answers one request of a connection at a time, so a fetch that waited would hold up the others.
    match reader.fetch_records(offset, 1..FETCH_BYTES, 0).await {
        Ok((records, _)) => {
            let next = records.last().map_or(offset, |last| last.offset.saturating_add(1));
            Ok((records, next))
        }
        Err(KafkaError::ServerError { protocol_error: ProtocolError::OffsetOutOfRange, .. }) => {
            let earliest = reader.get_offset(OffsetAt::Earliest).await.map_err(failure)?;
            let (topic, number) = (reader.topic(), reader.partition());
            warn!("partition {number} of {topic} no longer has offset {offset}, and is read from {earliest}");
            health.send_modify(|health| health.missed += u64::try_from(earliest.saturating_sub(offset)).unwrap_or(0));
            Ok((Vec::new(), earliest))
        }
        Err(error) => Err(failure(error)),
    }
}

/// Together they bound what is in memory.
const FETCH_BYTES: i32 = 1 << 20;
const PARTITIONS_AT_ONCE: usize = 16;

/// A hundredth of the default lateness.
const IDLE_PAUSE: Duration = Duration::from_millis(100);

/// For partitions that were added.
const SURVEY_EVERY: Duration = Duration::from_secs(60);
