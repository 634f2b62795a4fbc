use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep};

use crate::{Outcome, Progress};

/// Counts for all nodes.
#[derive(Default)]
pub(crate) struct Tally {
    counts: Mutex<Counts>,
    changed: Notify,
    /// Apart from `changed`, which would wake every node at every connection.
    begun: watch::Sender<bool>,
    pub progress: Arc<Progress>,
    pub record: bool,
}

#[derive(Default)]
pub(crate) struct Counts {
    pub outcome: Outcome,
    pub nodes: u64,
    /// The events without a verdict, other than those that were sent in an outage.
    pub under_way: u64,
}

impl Tally {
    pub fn new(progress: Arc<Progress>, record: bool) -> Self {
        Tally { progress, record, ..Tally::default() }
    }

    pub fn begin(&self) {
        self.update(|counts| counts.outcome.started_at = throng_model::time::now());
        self.progress.reporting.store(true, Relaxed);
        self.begun.send_replace(true);
    }

    /// Waits until reporting has begun.
    pub async fn begun(&self) {
        self.begun.subscribe().wait_for(|begun| *begun).await.ok();
    }

    pub fn counts(&self) -> MutexGuard<'_, Counts> {
        self.counts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits for a condition that a connection or a verdict will bring about.
    pub async fn until(&self, holds: impl Fn(&Counts) -> bool) {
        loop {
            let changed = self.changed.notified();
            if holds(&self.counts()) {
                return;
            }
            changed.await;
        }
    }

    pub fn update(&self, change: impl FnOnce(&mut Counts)) {
        change(&mut self.counts());
        self.changed.notify_waiters();
    }

    pub fn send(&self, under_way: u64) {
        self.progress.sent.fetch_add(1, Relaxed);
        let mut counts = self.counts();
        counts.outcome.sent += 1;
        counts.under_way += under_way;
    }

    pub fn settle(&self, events: u64, verdicts: impl FnOnce(&mut Counts)) {
        self.progress.acked.fetch_add(events, Relaxed);
        self.update(|counts| {
            counts.outcome.acked += events;
            verdicts(counts);
        });
    }

    /// Returns once the gateways have owed a welcome or a verdict for `patience`, and given none.
    pub async fn silence(&self, patience: Duration) {
        let (mut since, mut answers) = (Instant::now(), 0);
        while since.elapsed() < patience {
            sleep(SILENCE_CHECK).await;
            let counts = self.counts();
            let owed = counts.outcome.connected < counts.nodes || !counts.all_acknowledged();
            let answered = counts.outcome.connected + counts.outcome.acked;
            if !owed || answered != answers {
                (since, answers) = (Instant::now(), answered);
            }
        }
    }
}

impl Counts {
    pub fn all_acknowledged(&self) -> bool {
        self.outcome.acked == self.outcome.sent
    }
}

const SILENCE_CHECK: Duration = Duration::from_millis(250);

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn silence_counts_only_while_something_is_owed_and_nothing_comes() {
        let (tally, start) = (Tally::default(), Instant::now());
        let gateway = async {
            sleep(Duration::from_secs(100)).await;
            tally.counts().outcome.sent = 2;
            sleep(Duration::from_secs(20)).await;
            tally.settle(1, |counts| counts.outcome.late += 1);
        };
        tokio::join!(gateway, tally.silence(Duration::from_secs(30)));
        assert_eq!(start.elapsed().as_secs(), 150);
    }
}
