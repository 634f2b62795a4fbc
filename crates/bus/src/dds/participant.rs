use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};
use std::thread;
use std::time::{Duration, Instant};

use futures_core::Stream;
use rustdds::dds::CreateResult;
use rustdds::no_key::{DataWriter, SimpleDataReader};
use rustdds::policy::{Durability, History, Reliability, ResourceLimits};
use rustdds::{
    DomainParticipant, DomainParticipantStatusEvent, GUID, LostReason, Publisher, QosPolicies, QosPolicyBuilder,
    RTPSEntity, StatusEvented, Topic, TopicKind, WriteOptionsBuilder,
};
use serde::de::DeserializeOwned;

use super::contacts::Call;
use super::domain::{self, CONNECT_PATIENCE, topic_prefix};
use super::introduction::{self, Introduction};
use super::upkeep::Upkeep;
use super::watchdog;
use crate::limits::{INBOX_SAMPLES, MAX_FLIGHT};
use crate::wire::{Beacon, Inbox, Received, Sample, VERSION, Versioned};
use crate::{Address, Error, Options};

/// One DDS participant, with the bus's readers and writers.
///
/// All of them are best-effort: a reliable rustdds writer stalls on a dead reader for 50 s, and its readers lose
/// samples all the same. Each inbox has a topic of its own, because a writer remembers each sample that it sends to one
/// reader as a gap for all its other readers, for ever.
pub(super) struct Participant {
    pub inbox: Inbox,
    secure: bool,
    topic_prefix: String,
    introduction: Introduction,
    beacon_reader: SimpleDataReader<Received<Beacon>>,
    beacon_writer: DataWriter<Versioned<Beacon>>,
    inbox_reader: SimpleDataReader<Received<Sample>>,
    /// Kept for each inbox's next owner.
    inbox_writers: HashMap<Inbox, DataWriter<Versioned<Sample>>>,
    publisher: Publisher,
    upkeep: Upkeep,
    /// Last, so that it is dropped after its readers and writers.
    dds: DomainParticipant,
}

/// News from DDS discovery, which drops some when busy, so traffic never waits for a match to be reported. A
/// participant is named by the prefix of its GUIDs.
pub(super) enum Change {
    /// Another process can now hear our beacons, or we can hear its.
    BeaconMatched,
    /// Samples can now pass to or from this participant.
    InboxMatched(Prefix),
    Found {
        participant: Prefix,
        /// Where it is, if it introduced itself.
        caller: Option<Inbox>,
    },
    Lost {
        participant: Prefix,
        lease_expired: bool,
    },
}

pub(super) type Prefix = [u8; 12];

/// A sample as it was read; `None` if it could not be decoded.
pub(super) type Reading<T> = Option<Received<T>>;

impl Participant {
    pub fn open(options: &Options) -> Result<Self, Error> {
        domain::join(options, Self::create)
    }

    fn create(dds: DomainParticipant, options: &Options) -> CreateResult<Self> {
        let inbox = Inbox { host: options.interface.octets(), participant: dds.participant_id() };
        let secure = options.security.is_some();
        let introduction = Introduction::new(options.domain, inbox, dds.guid().to_bytes(), secure);
        let topic_prefix = topic_prefix(&options.deployment);
        let beacons =
            dds.create_topic(format!("{topic_prefix}/beacons"), BEACON_TYPE.into(), &qos(BEACONS), TopicKind::NoKey)?;
        let own_inbox = inbox_topic(&dds, &topic_prefix, inbox)?;
        let publisher = dds.create_publisher(&QosPolicies::qos_none())?;
        let subscriber = dds.create_subscriber(&QosPolicies::qos_none())?;
        Ok(Self {
            inbox,
            secure,
            topic_prefix,
            introduction,
            beacon_reader: subscriber.create_simple_datareader_no_key(&beacons, Some(qos(BEACONS)))?,
            beacon_writer: publisher.create_datawriter_no_key(&beacons, Some(writer_qos(1)))?,
            inbox_reader: subscriber.create_simple_datareader_no_key(&own_inbox, Some(qos(INBOX_SAMPLES)))?,
            inbox_writers: HashMap::new(),
            publisher,
            upkeep: Upkeep::new(options),
            dds,
        })
    }

    pub fn is_running(&mut self) -> bool {
        self.upkeep.check(&self.dds, self.beacon_writer.as_async_status_stream())
    }

    /// Makes sure that there is a writer for an inbox. After an error the participant may be deadlocked.
    pub fn connect(&mut self, inbox: Inbox) -> CreateResult<()> {
        if !self.inbox_writers.contains_key(&inbox) {
            let topic = inbox_topic(&self.dds, &self.topic_prefix, inbox)?;
            let publisher = self.publisher.clone();
            let create = move || publisher.create_datawriter_no_key(&topic, Some(writer_qos(WRITER_SAMPLES)));
            let writer = watchdog::within(CONNECT_PATIENCE, create)?;
            self.inbox_writers.insert(inbox, writer);
            self.upkeep.changed(1);
        }
        Ok(())
    }

    pub fn write_beacon(&self, from: Address, neighbours: Vec<Inbox>) {
        if let Err(error) = self.beacon_writer.write((VERSION, Beacon { neighbours, ..self.beacon(from) }), None) {
            tracing::warn!("cannot write a beacon: {error}");
        }
    }

    /// Returns once the goodbye is on the wire, as rustdds discards what it has not sent when it stops. The writer has
    /// room for one unsent sample, so it admits a second goodbye only when the first has gone.
    pub fn write_goodbye(&self, from: Address) {
        let deadline = Instant::now() + GOODBYE_PATIENCE;
        for _ in 0..2 {
            let wait_for_room = WriteOptionsBuilder::new().best_effort_may_block(true).build();
            let goodbye = (VERSION, Beacon { leaving: true, ..self.beacon(from) });
            let mut write = pin!(self.beacon_writer.async_write_with_options(goodbye, wait_for_room));
            while write.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending() && Instant::now() < deadline
            {
                thread::sleep(Duration::from_millis(1));
            }
        }
    }

    pub fn introduce(&mut self, (host, ids): Call) {
        if let Err(error) = self.introduction.send(host, ids) {
            tracing::debug!("cannot announce this participant to {host}: {error}");
        }
    }

    /// Writes a sample for the process that sent this beacon. Before the match it is lost, like any other may be.
    pub fn write_sample(&self, to: &Beacon, sample: Sample) {
        let reader = GUID::from_bytes(to.reader);
        if let Some(writer) = self.inbox_writers.get(&to.inbox) {
            // Without this, a sample between hosts goes to a multicast group that they all read.
            let unicast = WriteOptionsBuilder::new().to_single_reader(reader).build();
            if let Err(error) = writer.write_with_options((VERSION, sample), unicast) {
                tracing::warn!("cannot write a sample for {}: {error}", to.from);
            }
        }
    }

    pub fn read_beacons(&self, waker: &Waker) -> Vec<Reading<Beacon>> {
        read(&self.beacon_reader, waker)
    }

    pub fn read_samples(&self, waker: &Waker) -> Vec<Reading<Sample>> {
        read(&self.inbox_reader, waker)
    }

    pub fn read_changes(&mut self, waker: &Waker) -> Vec<Change> {
        let listener = self.dds.status_listener();
        let mut events = listener.as_async_status_stream();
        let mut changes = Vec::new();
        while let Poll::Ready(Some(event)) = Pin::new(&mut events).poll_next(&mut Context::from_waker(waker)) {
            changes.extend(self.interpret(event));
        }
        changes
    }

    fn beacon(&self, from: Address) -> Beacon {
        let reader = self.inbox_reader.guid().to_bytes();
        Beacon { from, inbox: self.inbox, reader, leaving: false, neighbours: Vec::new() }
    }

    fn interpret(&mut self, event: DomainParticipantStatusEvent) -> Option<Change> {
        use DomainParticipantStatusEvent::*;
        match event {
            RemoteReaderMatched { local_writer, .. } if local_writer == self.beacon_writer.guid() => {
                Some(Change::BeaconMatched)
            }
            RemoteWriterMatched { local_reader, .. } if local_reader == self.beacon_reader.guid() => {
                Some(Change::BeaconMatched)
            }
            RemoteReaderMatched { remote_reader, .. } if remote_reader.entity_id.kind().is_user_defined() => {
                Some(Change::InboxMatched(prefix(remote_reader.to_bytes())))
            }
            RemoteWriterMatched { local_reader, remote_writer } if local_reader == self.inbox_reader.guid() => {
                Some(Change::InboxMatched(prefix(remote_writer.to_bytes())))
            }
            ParticipantDiscovered { dpd } => Some(Change::Found {
                participant: prefix(dpd.guid.to_bytes()),
                caller: dpd.entity_name.as_deref().and_then(introduction::caller),
            }),
            #[cfg(feature = "dds-security")]
            Authentication { participant, .. } => {
                let participant = prefix(GUID::new(participant, self.dds.guid().entity_id).to_bytes());
                Some(Change::Found { participant, caller: introduction::card_owner(participant) })
            }
            ParticipantLost { id, reason } => {
                let participant = prefix(GUID::new(id, self.dds.guid().entity_id).to_bytes());
                Some(Change::Lost { participant, lease_expired: lease_expired(participant, &reason, self.secure) })
            }
            _ => None,
        }
    }
}

/// A calling card always runs out, and has no readers or writers to match again.
pub(super) fn lease_expired(participant: Prefix, reason: &LostReason, secure: bool) -> bool {
    matches!(reason, LostReason::Timeout { .. }) && !(secure && introduction::card_owner(participant).is_some())
}

pub(super) fn prefix(guid: [u8; 16]) -> Prefix {
    std::array::from_fn(|index| guid[index])
}

/// Takes what a reader has, and has `waker` woken when there is more.
fn read<T: DeserializeOwned + 'static>(reader: &SimpleDataReader<Received<T>>, waker: &Waker) -> Vec<Reading<T>> {
    reader.set_waker(Some(waker.clone()));
    let readings = std::iter::from_fn(|| reader.try_take_one().transpose()).take(INBOX_SAMPLES);
    let readings: Vec<_> = readings.map(|reading| reading.ok().map(|change| change.sample)).collect();
    if !readings.is_empty() {
        // We do not wait on these, but once they have piled up rustdds logs a line for each sample.
        reader.drain_read_notifications();
    }
    if readings.len() == INBOX_SAMPLES {
        waker.wake_by_ref();
    }
    readings
}

fn inbox_topic(dds: &DomainParticipant, topic_prefix: &str, inbox: Inbox) -> CreateResult<Topic> {
    let host = Ipv4Addr::from(inbox.host).to_string().replace('.', "_");
    let name = format!("{topic_prefix}/inbox/{host}/{}", inbox.participant);
    dds.create_topic(name, SAMPLE_TYPE.into(), &qos(INBOX_SAMPLES), TopicKind::NoKey)
}

fn qos(depth: usize) -> QosPolicies {
    let depth = depth as i32;
    QosPolicyBuilder::new()
        .reliability(Reliability::BestEffort)
        .durability(Durability::Volatile)
        .history(History::KeepLast { depth })
        .resource_limits(ResourceLimits { max_samples: depth, max_instances: 1, max_samples_per_instance: depth })
        .build()
}

/// Nothing is replayed to a best-effort reader. But a volatile rustdds writer would list, for each new reader, the
/// number of every sample that it has ever written.
fn writer_qos(depth: usize) -> QosPolicies {
    qos(depth).modify_by(&QosPolicyBuilder::new().durability(Durability::TransientLocal).build())
}

const BEACON_TYPE: &str = "throng::bus::Beacon";
const SAMPLE_TYPE: &str = "throng::bus::Sample";

/// A live rustdds thread needs well under a millisecond of this.
const GOODBYE_PATIENCE: Duration = Duration::from_millis(250);

/// Room for two beacons from each participant that a host can have.
const BEACONS: usize = 256;

/// A writer drops its oldest samples past this, sent or not. It holds a whole flight, and as many receipts and repairs.
const WRITER_SAMPLES: usize = 2 * MAX_FLIGHT;
