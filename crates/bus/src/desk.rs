use std::marker::PhantomData;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Encoding, Error, Losses, MAX_DESK_SAMPLE, MAX_TOPIC_NAME, Options, Topic, Topics, wire};

/// Takes requests `I` from programs that use any DDS implementation, and publishes answers `O`, on two [`Topics`] of
/// `@final` types. Every reader gets every answer.
pub struct Desk<I, O> {
    topics: Topics,
    answers: &'static str,
    undecodable: u64,
    unencodable: AtomicU64,
    types: PhantomData<fn(O) -> I>,
}

impl<I: DeserializeOwned, O: Serialize> Desk<I, O> {
    /// Does not wait for readers or writers.
    pub fn open(options: &Options, requests: Topic<&'static str>, answers: Topic<&'static str>) -> Result<Self, Error> {
        let is_plain = |name: &str| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        for (name, other) in [(requests.name, answers.name), (answers.name, requests.name)] {
            if !(1..=MAX_TOPIC_NAME).contains(&name.len()) || !is_plain(name) || [other, "beacons"].contains(&name) {
                return Err(Error::Topic(name));
            }
        }
        let topics = Topics::open(options, Encoding::Final, answers.into(), vec![requests.into()])?;
        Ok(Self { topics, answers: answers.name, undecodable: 0, unencodable: AtomicU64::new(0), types: PhantomData })
    }

    /// Waits for the next request. Each writer's come in order. If it is cancelled, no request is lost.
    pub async fn next(&mut self) -> I {
        loop {
            match self.topics.next().await.body.decode() {
                Some(request) => return request,
                None => self.undecodable += 1,
            }
        }
    }

    /// Queues an answer, or counts it as dropped. It never blocks.
    pub fn answer(&self, answer: O) {
        match wire::encode("reply", &answer, MAX_DESK_SAMPLE) {
            Ok(answer) => _ = self.topics.write(self.answers, answer, None),
            Err(error) => {
                tracing::warn!("dropping an answer: {error}");
                self.unencodable.fetch_add(1, Relaxed);
            }
        }
    }

    pub fn losses(&self) -> Losses {
        let losses = self.topics.losses();
        let dropped = losses.dropped + self.unencodable.load(Relaxed);
        Losses { undecodable: losses.undecodable + self.undecodable, dropped, ..losses }
    }
}
