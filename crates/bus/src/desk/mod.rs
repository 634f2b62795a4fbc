mod gaps;
mod queue;
mod worker;

use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread::{self, JoinHandle};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use self::worker::{Trays, Worker};
use crate::{Error, MAX_DESK_SAMPLE, MAX_TOPIC_NAME, Options, wire};

/// Takes requests `I` from programs that use any DDS implementation, and publishes answers `O`, on two ordinary
/// reliable topics without keys. Every reader gets every answer.
///
/// It has a DDS participant and a thread of its own. Dropping it gives answers a quarter of a second to arrive.
pub struct Desk<I, O> {
    trays: Arc<Trays>,
    worker: Option<JoinHandle<()>>,
    types: PhantomData<fn(O) -> I>,
}

/// One of a desk's topics.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Topic {
    /// The last part of `throng/DEPLOYMENT/NAME`.
    pub name: &'static str,
    /// The type's full name in IDL, such as `throng::Request`.
    pub type_name: &'static str,
}

/// Totals since the desk was opened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeskLosses {
    /// Requests that were not plain CDR of the expected type, or were over [`MAX_DESK_SAMPLE`].
    pub undecodable_requests: u64,
    /// Gaps in a writer's sequence numbers, and requests that found the queue full.
    pub lost_requests: u64,
    /// Answers that found the queue full, could not be encoded, or were over [`MAX_DESK_SAMPLE`].
    pub dropped_answers: u64,
    /// Times that the desk replaced its writer or its participant. What was on its way then may be lost uncounted.
    pub interruptions: u64,
}

impl<I: DeserializeOwned, O: Serialize> Desk<I, O> {
    /// Does not wait for readers or writers.
    pub fn open(options: &Options, requests: Topic, answers: Topic) -> Result<Self, Error> {
        let is_plain = |name: &str| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        for (name, other) in [(requests.name, answers.name), (answers.name, requests.name)] {
            if !(1..=MAX_TOPIC_NAME).contains(&name.len()) || !is_plain(name) || [other, "beacons"].contains(&name) {
                return Err(Error::Topic(name));
            }
        }
        let trays = Arc::new(Trays::default());
        let worker = Worker::open(Arc::clone(&trays), options, requests, answers)?;
        let worker = thread::Builder::new().name("desk".into()).spawn(move || worker.run()).map_err(Error::Thread)?;
        Ok(Self { trays, worker: Some(worker), types: PhantomData })
    }

    /// Waits for the next request. Each writer's come in order. If it is cancelled, no request is lost.
    pub async fn next(&mut self) -> I {
        loop {
            // A flood of requests, good or bad, must not starve the runtime's other tasks and timers.
            tokio::task::coop::consume_budget().await;
            let request = self.trays.lock().requests.pop();
            match request.map(|request| request.decode()) {
                Some(Some(request)) => return request,
                Some(None) => self.trays.lock().losses.undecodable_requests += 1,
                None => self.trays.arrivals.notified().await,
            }
        }
    }

    /// Queues an answer, or counts it as dropped. It never blocks.
    pub fn answer(&self, answer: O) {
        let answer = wire::encode("reply", &answer, MAX_DESK_SAMPLE)
            .inspect_err(|error| tracing::warn!("dropping an answer: {error}"));
        let mut trays = self.trays.lock();
        if !answer.is_ok_and(|answer| trays.answers.push(answer.len(), answer)) {
            trays.losses.dropped_answers += 1;
        }
        drop(trays);
        self.trays.wake_worker();
    }

    pub fn losses(&self) -> DeskLosses {
        self.trays.lock().losses
    }
}

impl<I, O> Drop for Desk<I, O> {
    fn drop(&mut self) {
        self.trays.closing.store(true, Ordering::SeqCst);
        self.trays.wake_worker();
        if self.worker.take().is_some_and(|worker| worker.join().is_err()) {
            tracing::error!("the desk's thread panicked");
        }
    }
}
