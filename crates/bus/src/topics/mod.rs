mod gaps;
mod pace;
mod queue;
mod trays;
mod worker;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread::{self, JoinHandle};

use bytes::Bytes;
use tokio::sync::watch;

use self::trays::Trays;
use self::worker::Worker;
use crate::{Body, Error, MAX_DESK_SAMPLE, MAX_EVENT_SAMPLE, Options};

/// Ordinary reliable topics without keys, for programs that use any DDS implementation.
///
/// It has a DDS participant and a thread of its own. Dropping it gives what it has written a quarter of a second to arrive.
pub struct Topics {
    trays: Arc<Trays>,
    encoding: Encoding,
    worker: Option<JoinHandle<()>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Topic<T = String> {
    /// The last part of `throng/DEPLOYMENT/NAME`.
    pub name: T,
    /// The type's full name in IDL, such as `throng::Request`.
    pub type_name: T,
}

/// Of all the types of one participant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    /// `@final`, in XCDR version 1.
    Final,
    /// `@mutable`, in XCDR version 2.
    Mutable,
}

pub struct Sample {
    pub topic: Arc<str>,
    /// The GUID of its writer, and its sequence number there.
    pub writer: [u8; 16],
    pub number: i64,
    /// Its source timestamp, in milliseconds since 1970.
    pub time: Option<i64>,
    pub body: Body,
}

/// A reader or writer that has been discovered on any of the deployment's topics.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Visitor {
    pub topic: Topic,
    pub writes: bool,
    /// Whether its QoS would match.
    pub is_compatible: bool,
}

/// Totals since the topics were opened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Losses {
    /// Samples in another encoding or over [`MAX_DESK_SAMPLE`]; at a desk also those that were not of its type.
    pub undecodable: u64,
    /// Gaps in a writer's sequence numbers, and samples that came when the queue was full.
    pub lost: u64,
    /// Samples to write that found their queue full, or were too large.
    pub dropped: u64,
    /// Times that a writer or the participant was replaced. What was on its way then may be lost uncounted.
    pub interruptions: u64,
}

impl Topics {
    /// The `standing` topic is written for as long as this lives, as only a writer shows whether rustdds still runs.
    pub fn open(options: &Options, encoding: Encoding, standing: Topic, read: Vec<Topic>) -> Result<Self, Error> {
        let (trays, thread) = (Arc::new(Trays::new(standing, read)), thread::Builder::new().name("topics".into()));
        let worker = match encoding {
            Encoding::Final => {
                Worker::<false>::open(trays.clone(), options).map(|worker| thread.spawn(|| worker.run()))
            }
            Encoding::Mutable => {
                Worker::<true>::open(trays.clone(), options).map(|worker| thread.spawn(|| worker.run()))
            }
        };
        Ok(Self { trays, encoding, worker: Some(worker?.map_err(Error::Thread)?) })
    }

    /// Reads it from now on. No reader is closed, as the next would be given rustdds's cache of old samples.
    pub fn read(&self, topic: Topic) {
        if self.trays.lock().read.insert(topic) {
            self.trays.wake_worker();
        }
    }

    /// From now on it passes over these writers' samples up to these sequence numbers, and misses none of those.
    pub fn skip(&self, writers: impl Iterator<Item = ([u8; 16], i64)>) {
        self.trays.lock().skipped = writers.collect();
    }

    /// Keeps writers for just these, and the standing topic. What waits for any other is forgotten.
    pub fn offer(&self, topics: Vec<Topic>) {
        if self.trays.offer(topics) {
            self.trays.wake_worker();
        }
    }

    pub fn visitors(&self) -> watch::Receiver<Vec<Visitor>> {
        let visitors = self.trays.visitors.subscribe();
        self.trays.wake_worker();
        visitors
    }

    /// Waits for the next sample. Each writer's come in order. If it is cancelled, none is lost.
    pub async fn next(&self) -> Sample {
        loop {
            // A flood of samples, good or bad, must not starve the runtime's other tasks and timers.
            tokio::task::coop::consume_budget().await;
            match self.try_next() {
                Some(sample) => return sample,
                None => self.trays.arrivals.notified().await,
            }
        }
    }

    pub fn try_next(&self) -> Option<Sample> {
        self.trays.lock().inbox.pop()
    }

    /// Queues a little-endian sample for an offered topic, or counts it as dropped, and says which. It never blocks.
    pub fn write(&self, topic: &str, sample: impl Into<Bytes>, time: Option<i64>) -> bool {
        let limit = if self.encoding == Encoding::Mutable { MAX_EVENT_SAMPLE } else { MAX_DESK_SAMPLE };
        let (sample, mut contents) = (sample.into(), self.trays.lock());
        let outbox = contents.outboxes.get_mut(topic).filter(|_| sample.len() <= limit);
        let is_queued = outbox.is_some_and(|outbox| outbox.queue.push(sample.len(), (sample, time)));
        contents.losses.dropped += u64::from(!is_queued);
        drop(contents);
        self.trays.wake_worker();
        is_queued
    }

    /// The samples that are queued and not written yet.
    pub fn unwritten(&self) -> usize {
        self.trays.lock().unwritten()
    }

    pub fn losses(&self) -> Losses {
        self.trays.lock().losses
    }
}

impl Drop for Topics {
    fn drop(&mut self) {
        self.trays.closing.store(true, Ordering::SeqCst);
        self.trays.wake_worker();
        if self.worker.take().is_some_and(|worker| worker.join().is_err()) {
            tracing::error!("the thread for DDS programs panicked");
        }
    }
}

impl From<Topic<&str>> for Topic {
    fn from(Topic { name, type_name }: Topic<&str>) -> Self {
        Topic { name: name.into(), type_name: type_name.into() }
    }
}
