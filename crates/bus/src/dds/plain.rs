use std::collections::HashSet;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_core::Stream;
use rustdds::{DomainParticipant, DomainParticipantStatusEvent, GUID, RTPSEntity, StatusEvented, Timestamp};

use super::departures::Departures;
use super::domain::{self, CONNECT_PATIENCE, topic_prefix};
use super::endpoints::Endpoints;
use super::participant::{Prefix, lease_expired, prefix};
use super::upkeep::Upkeep;
use super::watchdog;
use crate::{Error, Options, Sample, Topic, Visitor};

/// A participant for other programs, with reliable readers and writers.
///
/// It is not a bus's, because the two are replaced for different reasons, and a flood of samples must not hold up the
/// bus's heartbeats.
pub(crate) struct Plain<const MUTABLE: bool> {
    endpoints: Endpoints<MUTABLE>,
    /// The participants whose lease ran out. rustdds will not match their readers and writers again.
    expired: HashSet<Prefix>,
    departures: Departures,
    upkeep: Upkeep,
    secure: bool,
    /// Whether a reader or writer has matched since this was last cleared.
    pub matched: bool,
    /// Likewise, whether the visitors may have changed.
    pub has_news: bool,
    /// Last, so that it is dropped after its readers and writers.
    dds: DomainParticipant,
}

/// One sample from a reader.
pub(crate) struct Arrival {
    /// Its writer and sequence number, unless its encoding is unknown.
    pub origin: Option<(WriterId, i64)>,
    /// `None` if it is too large, or in another encoding.
    pub sample: Option<Sample>,
}

pub(crate) type WriterId = [u8; 16];

impl<const MUTABLE: bool> Plain<MUTABLE> {
    pub fn open(options: &Options, written: Vec<Topic>, read: Vec<Topic>) -> Result<Self, Error> {
        domain::join(options, move |dds, options| {
            let mut endpoints = Endpoints::new(topic_prefix(&options.deployment) + "/");
            let mut upkeep = Upkeep::new(options);
            upkeep.changed(endpoints.align(&dds, written, read)?);
            let (expired, secure) = (HashSet::new(), options.security.is_some());
            let departures = Departures::new(secure);
            Ok(Self { endpoints, expired, departures, upkeep, secure, matched: false, has_news: true, dds })
        })
    }

    pub fn has_just(&self, written: &[Topic], read: &[Topic]) -> bool {
        let Endpoints { readers, writers, .. } = &self.endpoints;
        writers.keys().eq(written.iter().map(|topic| &topic.name))
            && read.iter().all(|topic| readers.contains_key(topic.name.as_str()))
    }

    /// If that fails the participant may be deadlocked, and is given up.
    pub fn equipped(mut self, written: Vec<Topic>, read: Vec<Topic>) -> Option<Self> {
        let equip = move || {
            self.upkeep.changed(self.endpoints.align(&self.dds, written, read)?);
            Ok(self)
        };
        watchdog::within(CONNECT_PATIENCE, equip)
            .inspect_err(|error| tracing::warn!("cannot make a reader or writer for DDS programs: {error}"))
            .ok()
    }

    /// Forgets what its readers have not confirmed.
    pub fn close_writer(&mut self, topic: &str) {
        self.endpoints.writers.remove(topic);
        self.upkeep.changed(1);
    }

    pub fn visitors(&self) -> Vec<Visitor> {
        self.endpoints.visitors(&self.dds)
    }

    /// Takes some of what has arrived, and has `waker` woken when there is more.
    pub fn read(&self, waker: &Waker) -> Vec<Arrival> {
        let mut arrivals = Vec::new();
        for (topic, reader) in &self.endpoints.readers {
            reader.set_waker(Some(waker.clone()));
            reader.drain_read_notifications();
            // A writer's farewell looks like the end of the samples, so one empty look proves nothing.
            let take = || reader.try_take_one().transpose();
            arrivals.extend(std::iter::from_fn(|| take().or_else(take)).take(READ_BATCH).map(|reading| {
                let Ok(change) = reading else { return Arrival { origin: None, sample: None } };
                let (writer, number) = (change.writer_guid.to_bytes(), change.sequence_number.into());
                let time = change.write_options.source_timestamp().and_then(millis);
                let sample = change.sample.map(|body| Sample { topic: topic.clone(), writer, number, time, body });
                Arrival { origin: Some((writer, number)), sample }
            }));
        }
        if !arrivals.is_empty() {
            waker.wake_by_ref();
        }
        arrivals
    }

    /// Whether the writer had room for it. If not, `waker` is woken when it has.
    pub fn write(&self, topic: &str, sample: Bytes, time: Option<i64>, waker: &Waker) -> bool {
        let Some(writer) = self.endpoints.writers.get(topic) else { return false };
        let write = pin!(writer.async_write(sample, time.and_then(timestamp)));
        matches!(write.poll(&mut Context::from_waker(waker)), Poll::Ready(Ok(())))
    }

    /// Whether all readers confirm all samples in time.
    pub fn flush(&self, patience: Duration) -> bool {
        let end = Instant::now() + patience;
        let left = || end.saturating_duration_since(Instant::now());
        self.endpoints.writers.values().all(|writer| writer.wait_for_acknowledgments(left()).unwrap_or(false))
    }

    /// Takes the news from discovery, and says why this participant must be replaced, if it must.
    pub fn read_changes(&mut self, waker: &Waker) -> Option<&'static str> {
        let listener = self.dds.status_listener();
        let mut events = listener.as_async_status_stream();
        let mut returned = false;
        while let Poll::Ready(Some(event)) = Pin::new(&mut events).poll_next(&mut Context::from_waker(waker)) {
            self.has_news = true;
            match event {
                DomainParticipantStatusEvent::ParticipantDiscovered { dpd } => {
                    let participant = prefix(dpd.guid.to_bytes());
                    self.departures.found(participant);
                    returned |= self.expired.contains(&participant);
                }
                #[cfg(feature = "dds-security")]
                DomainParticipantStatusEvent::Authentication { participant, .. } => {
                    returned |=
                        self.expired.contains(&prefix(GUID::new(participant, self.dds.guid().entity_id).to_bytes()));
                }
                DomainParticipantStatusEvent::ParticipantLost { id, reason } => {
                    let participant = prefix(GUID::new(id, self.dds.guid().entity_id).to_bytes());
                    self.departures.lost(participant);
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
        self.departures.are_too_many().then_some("to free what rustdds keeps of departed participants")
    }

    pub fn is_running(&mut self) -> bool {
        let writer = self.endpoints.writers.values().next();
        writer.is_none_or(|writer| self.upkeep.check(&self.dds, writer.as_async_status_stream()))
    }
}

/// A tick is a 2³²nd of a second, so few milliseconds fall on one. Writers round either way, and so a few are added.
fn millis(stamp: Timestamp) -> Option<i64> {
    let is_time = ![Timestamp::ZERO, Timestamp::INVALID, Timestamp::INFINITE].contains(&stamp);
    is_time.then(|| (((u128::from(stamp.to_ticks()) + 2) * 1_000) >> 32) as i64)
}

/// Rounded up, so that no reader finds the millisecond before.
fn timestamp(millis: i64) -> Option<Timestamp> {
    u64::try_from((u128::try_from(millis).ok()? << 32).div_ceil(1_000)).ok().map(Timestamp::from_ticks)
}

/// Lets samples out between the parts of a flood that comes in.
const READ_BATCH: usize = 1024;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_millisecond_survives_as_a_timestamp_however_it_is_rounded() {
        for time in 1_700_000_000_000..1_700_000_001_000 {
            let stamp = timestamp(time).unwrap();
            assert_eq!([stamp, Timestamp::from_ticks(stamp.to_ticks() - 1)].map(millis), [Some(time); 2]);
        }
        assert_eq!((timestamp(-1), timestamp(i64::MAX), millis(Timestamp::INVALID)), (None, None, None));
    }
}
