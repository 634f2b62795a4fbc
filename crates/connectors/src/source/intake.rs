use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use throng_link::{Event, Verdict};
use throng_repo::Inlet;
use throng_store::{Bookmark, Flaw, log};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::spawn_blocking;
use tokio::time::sleep;
use tracing::warn;

use super::decode::{Decoder, Message};
use crate::Error;

/// Turns messages into events, and has them logged.
pub struct Intake {
    pub health: watch::Sender<Health>,
    /// What `commit` will log.
    pub pending: Vec<(u64, Event)>,
    decoder: Decoder,
    submissions: mpsc::Sender<Submission>,
}

/// Events, each with a number that is the same whenever it comes again, and the way back for their verdicts. Those must
/// come only once the events are on disk. If none come, the events are submitted again.
pub type Submission = (Arc<[(u64, Event)]>, oneshot::Sender<Vec<Verdict>>);

#[derive(Clone, Debug, Default)]
pub struct Health {
    pub connected: bool,
    pub messages: u64,
    /// Those that it has not submitted.
    pub repeats: u64,
    pub unreadable: u64,
    /// Records that the broker had deleted before they were read.
    pub missed: u64,
    /// Why the last message was unreadable or its event refused, or empty.
    pub complaint: String,
    /// Why it cannot read at present, or empty.
    pub fault: String,
}

/// How far a source has come. It lies beside its log, so that the two are kept and lost together.
pub struct Place(Bookmark);

impl Intake {
    pub(super) fn new(decoder: Decoder, submissions: mpsc::Sender<Submission>) -> Self {
        Intake { health: watch::Sender::default(), pending: Vec::new(), decoder, submissions }
    }

    pub fn take(&mut self, message: &Message) {
        let mut unreadable = None;
        self.decoder.decode(message, &mut self.pending, &mut |count, why| {
            unreadable = Some((unreadable.take().map_or(0, |(before, _)| before) + count, why));
        });
        self.health.send_modify(|health| health.messages += 1);
        if let Some((count, why)) = unreadable {
            self.count_unreadable(
                count,
                if message.topic.is_empty() { why } else { format!("{why}, on {}", message.topic) },
            );
        }
    }

    pub fn count_unreadable(&self, count: u64, why: String) {
        self.health.send_modify(|health| (health.unreadable, health.complaint) = (health.unreadable + count, why));
    }

    /// Returns once all that it has taken is on disk, or has been refused for good.
    pub async fn commit(&mut self) {
        let mut pending = std::mem::take(&mut self.pending).into_iter();
        while pending.len() > 0 {
            let events: Arc<[_]> = pending.by_ref().take(EVENTS_PER_SUBMISSION).collect();
            let verdicts = loop {
                let (reply, verdicts) = oneshot::channel();
                let _ = self.submissions.send((events.clone(), reply)).await;
                match verdicts.await {
                    Ok(verdicts) => break verdicts,
                    Err(_) => sleep(RETRY).await,
                }
            };
            if let Some(Verdict::Refused(why)) =
                verdicts.into_iter().rfind(|verdict| matches!(verdict, Verdict::Refused(_)))
            {
                self.health.send_modify(|health| health.complaint = why);
            }
        }
    }
}

impl Health {
    pub(crate) fn connect(&mut self) {
        (self.connected, self.fault) = (true, String::new());
    }
}

impl Place {
    /// Each kind has a file of its own, as a source may change its kind and keep its name.
    pub(super) fn new(folder: &Path, inlet: &Inlet) -> Self {
        Place(Bookmark(folder.join(match inlet {
            Inlet::Poll { .. } | Inlet::Lines => "polled",
            Inlet::Mqtt { .. } => "subscribed",
            Inlet::Kafka { .. } => "offsets",
        })))
    }

    /// None at the first start. If it is damaged, nothing has been read.
    pub fn read<T: DeserializeOwned + Default>(&self) -> Result<Option<T>, Error> {
        match self.0.read() {
            Err(damage @ log::Error::Unreadable { flaw: Flaw::Damaged, .. }) => {
                warn!("the source reads again what it can: {damage}");
                Ok(Some(T::default()))
            }
            place => Ok(place?),
        }
    }

    pub async fn write(&self, place: impl Serialize + Send + 'static) -> Result<(), Error> {
        let bookmark = self.0.clone();
        Ok(spawn_blocking(move || bookmark.write(&place)).await.map_err(Error::of)??)
    }
}

/// One commit of the log for each, and some milliseconds of the gateway's loop.
const EVENTS_PER_SUBMISSION: usize = 4_096;

/// As often as a gateway tries a disk that has failed.
const RETRY: Duration = Duration::from_millis(500);
