use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::task::Wake;
use std::thread::Thread;

use bytes::Bytes;
use tokio::sync::{Notify, watch};

use super::queue::Queue;
use crate::{Losses, Sample, Topic, Visitor};

/// What the owner of some topics and their thread have in common.
pub(super) struct Trays {
    contents: Mutex<Contents>,
    standing: Topic,
    /// Wakes the owner when there is a sample.
    pub arrivals: Notify,
    pub visitors: watch::Sender<Vec<Visitor>>,
    pub worker: OnceLock<Thread>,
    pub closing: AtomicBool,
}

#[derive(Default)]
pub(super) struct Contents {
    pub read: BTreeSet<Topic>,
    /// By writer: the sequence number up to which its samples are not wanted.
    pub skipped: BTreeMap<[u8; 16], i64>,
    pub inbox: Queue<Sample>,
    /// By the topic's name.
    pub outboxes: BTreeMap<String, Outbox>,
    pub losses: Losses,
}

pub(super) struct Outbox {
    type_name: String,
    /// With their source timestamps.
    pub queue: Queue<(Bytes, Option<i64>)>,
}

impl Trays {
    pub fn new(standing: Topic, read: Vec<Topic>) -> Self {
        let contents = Mutex::new(Contents { read: read.into_iter().collect(), ..Contents::default() });
        let (arrivals, visitors, worker, closing) = Default::default();
        let trays = Trays { contents, standing, arrivals, visitors, worker, closing };
        trays.offer(Vec::new());
        trays
    }

    pub fn lock(&self) -> MutexGuard<'_, Contents> {
        self.contents.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Says whether that is a change.
    pub fn offer(&self, mut topics: Vec<Topic>) -> bool {
        topics.push(self.standing.clone());
        let mut contents = self.lock();
        let before = contents.written();
        contents.outboxes.retain(|name, _| topics.iter().any(|topic| topic.name == *name));
        for Topic { name, type_name } in topics {
            contents.outboxes.entry(name).or_insert(Outbox { type_name, queue: Queue::default() });
        }
        contents.written() != before
    }

    pub fn wake_worker(&self) {
        if let Some(worker) = self.worker.get() {
            worker.unpark();
        }
    }
}

impl Contents {
    pub fn written(&self) -> Vec<Topic> {
        let topic =
            |(name, outbox): (&String, &Outbox)| Topic { name: name.clone(), type_name: outbox.type_name.clone() };
        self.outboxes.iter().map(topic).collect()
    }

    pub fn unwritten(&self) -> usize {
        self.outboxes.values().map(|outbox| outbox.queue.count()).sum()
    }
}

impl Wake for Trays {
    fn wake(self: Arc<Self>) {
        self.wake_worker();
    }
}
