use std::collections::HashSet;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use bytes::Bytes;
use futures_core::Stream;
use rustdds::dds::CreateResult;
use rustdds::no_key::{DataWriter, SimpleDataReader};
use rustdds::policy::{Durability, History, Reliability, ResourceLimits};
use rustdds::{
    DomainParticipant, DomainParticipantStatusEvent, GUID, Publisher, QosPolicies, QosPolicyBuilder, RTPSEntity,
    StatusEvented, TopicKind,
};

use super::domain::{self, CONNECT_PATIENCE, topic_prefix};
use super::participant::{Prefix, lease_expired, prefix};
use super::raw::{Raw, Verbatim};
use super::watchdog;
use crate::limits::MAX_DEPARTURES;
use crate::{Error, Options, Topic};

/// A desk's participant, with one reliable reader and one reliable writer.
///
/// It is not a bus's, because the two are replaced for different reasons, and a flood of requests must not hold up the
/// bus's heartbeats.
pub(crate) struct PlainTopics {
    reader: SimpleDataReader<Option<Raw>, Verbatim>,
    writer: DataWriter<Bytes, Verbatim>,
    answers: rustdds::Topic,
    publisher: Publisher,
    /// The participants whose lease ran out. rustdds will not match their readers and writers again.
    expired: HashSet<Prefix>,
    departures: usize,
    secure: bool,
    /// Whether a reader or writer has matched since this was last cleared.
    pub matched: bool,
    /// Last, so that it is dropped after its reader and writer.
    dds: DomainParticipant,
}

/// One sample from the reader.
pub(crate) struct Arrival {
    /// Its writer and sequence number, unless its encoding is unknown.
    pub origin: Option<(WriterId, i64)>,
    /// `None` if it is too large, or its encoding is unknown.
    pub request: Option<Raw>,
}

pub(crate) type WriterId = [u8; 16];

impl PlainTopics {
    pub fn open(options: &Options, requests: Topic, answers: Topic) -> Result<Self, Error> {
        domain::join(options, move |dds, options| {
            let topic = |topic: Topic, qos| {
                let name = format!("{}/{}", topic_prefix(&options.deployment), topic.name);
                dds.create_topic(name, topic.type_name.into(), &qos, TopicKind::NoKey)
            };
            let (requests, answers) = (topic(requests, reader_qos())?, topic(answers, writer_qos())?);
            let publisher = dds.create_publisher(&QosPolicies::qos_none())?;
            let subscriber = dds.create_subscriber(&QosPolicies::qos_none())?;
            // The writer comes first, so that it is known by the time that a request can be sent.
            let writer = create_writer(&publisher, &answers)?;
            let reader = subscriber.create_simple_datareader_no_key(&requests, Some(reader_qos()))?;
            Ok(Self {
                reader,
                writer,
                answers,
                publisher,
                expired: HashSet::new(),
                departures: 0,
                secure: options.security.is_some(),
                matched: false,
                dds,
            })
        })
    }

    /// Takes some of what has arrived, and has `waker` woken when there is more.
    pub fn read(&self, waker: &Waker) -> Vec<Arrival> {
        self.reader.set_waker(Some(waker.clone()));
        self.reader.drain_read_notifications();
        // A writer's farewell looks like the end of the samples, so one empty look proves nothing.
        let take = || self.reader.try_take_one().transpose();
        let arrivals = std::iter::from_fn(|| take().or_else(take)).take(READ_BATCH).map(|reading| match reading {
            Ok(change) => {
                let origin = (change.writer_guid.to_bytes(), change.sequence_number.into());
                Arrival { origin: Some(origin), request: change.sample }
            }
            Err(_) => Arrival { origin: None, request: None },
        });
        let arrivals: Vec<_> = arrivals.collect();
        if !arrivals.is_empty() {
            waker.wake_by_ref();
        }
        arrivals
    }

    /// Whether the writer had room for it. If not, `waker` is woken when it has.
    pub fn write(&self, answer: Bytes, waker: &Waker) -> bool {
        let write = pin!(self.writer.async_write(answer, None));
        matches!(write.poll(&mut Context::from_waker(waker)), Poll::Ready(Ok(())))
    }

    /// Whether all readers confirm all answers in time.
    pub fn flush(&self, patience: Duration) -> bool {
        self.writer.wait_for_acknowledgments(patience).unwrap_or(false)
    }

    /// Forgets what readers have not confirmed. If that fails the participant may be deadlocked, and is given up.
    pub fn with_new_writer(mut self) -> Option<Self> {
        let (publisher, answers) = (self.publisher.clone(), self.answers.clone());
        match watchdog::within(CONNECT_PATIENCE, move || create_writer(&publisher, &answers)) {
            Ok(writer) => {
                self.writer = writer;
                Some(self)
            }
            Err(error) => {
                tracing::warn!("cannot make a DDS writer for answers: {error}");
                watchdog::abandon(self);
                None
            }
        }
    }

    /// Takes the news from discovery, and says why this participant must be replaced, if it must.
    pub fn read_changes(&mut self, waker: &Waker) -> Option<&'static str> {
        let listener = self.dds.status_listener();
        let mut events = listener.as_async_status_stream();
        let mut returned = false;
        while let Poll::Ready(Some(event)) = Pin::new(&mut events).poll_next(&mut Context::from_waker(waker)) {
            match event {
                DomainParticipantStatusEvent::ParticipantDiscovered { dpd } => {
                    returned |= self.expired.contains(&prefix(dpd.guid.to_bytes()));
                }
                #[cfg(feature = "dds-security")]
                DomainParticipantStatusEvent::Authentication { participant, .. } => {
                    returned |=
                        self.expired.contains(&prefix(GUID::new(participant, self.dds.guid().entity_id).to_bytes()));
                }
                DomainParticipantStatusEvent::ParticipantLost { id, reason } => {
                    self.departures += 1;
                    let participant = prefix(GUID::new(id, self.dds.guid().entity_id).to_bytes());
                    if lease_expired(participant, &reason, self.secure) {
                        self.expired.insert(participant);
                    }
                }
                DomainParticipantStatusEvent::RemoteReaderMatched { local_writer: own, .. }
                | DomainParticipantStatusEvent::RemoteWriterMatched { local_reader: own, .. } => {
                    self.matched |= own.entity_id.kind().is_user_defined();
                }
                _ => {}
            }
        }
        if returned {
            return Some("a participant came back after its lease had run out");
        }
        (self.departures >= MAX_DEPARTURES).then_some("to free what rustdds keeps of departed participants")
    }

    pub fn is_running(&self) -> bool {
        domain::is_running(&self.dds, self.writer.as_async_status_stream())
    }
}

fn create_writer(publisher: &Publisher, topic: &rustdds::Topic) -> CreateResult<DataWriter<Bytes, Verbatim>> {
    publisher.create_datawriter_no_key(topic, Some(writer_qos()))
}

fn reader_qos() -> QosPolicies {
    qos(Durability::Volatile, History::KeepAll, READER_SAMPLES)
}

/// A volatile rustdds writer would list, for each new reader, the number of every sample that it has ever written. And
/// a request can arrive before its sender's reader is known.
fn writer_qos() -> QosPolicies {
    qos(Durability::TransientLocal, History::KeepLast { depth: WRITER_SAMPLES }, WRITER_SAMPLES)
}

fn qos(durability: Durability, history: History, max_samples: i32) -> QosPolicies {
    QosPolicyBuilder::new()
        .reliability(Reliability::Reliable { max_blocking_time: rustdds::Duration::ZERO })
        .durability(durability)
        .history(history)
        .resource_limits(ResourceLimits { max_samples, max_instances: 1, max_samples_per_instance: max_samples })
        .build()
}

/// rustdds drops the oldest samples past this, read or not, and keeps this many even when they are read. It covers a
/// few tenths of a second of a flood, for which the desk's thread may be kept waiting.
const READER_SAMPLES: i32 = 8192;

/// The answers that are kept for late readers, and the most that one reader can leave unconfirmed.
const WRITER_SAMPLES: i32 = 8192;

/// Lets answers out between the parts of a flood of requests.
const READ_BATCH: usize = 1024;
