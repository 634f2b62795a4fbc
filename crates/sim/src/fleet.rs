use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use throng_client::{Client, Socket, Verdict};
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};

use crate::{Control, Error, Event, Gateway, Outcome, Progress, Recorded};

/// The nodes of one simulation, from the first look at the gateways to the outcome.
pub(crate) struct Fleet {
    gateways: Vec<Gateway>,
    socket: Socket,
    nodes: Vec<Arc<Node>>,
    /// All that holds a node, other than `nodes`.
    tasks: JoinSet<()>,
    pub tally: Arc<Tally>,
}

pub(crate) struct Node {
    id: Arc<str>,
    pub client: Client,
    tally: Arc<Tally>,
}

/// Counts for all nodes.
#[derive(Default)]
pub(crate) struct Tally {
    counts: Mutex<Counts>,
    changed: Notify,
    progress: Arc<Progress>,
    pub record: bool,
}

#[derive(Default)]
pub(crate) struct Counts {
    pub outcome: Outcome,
    nodes: u64,
}

impl Fleet {
    /// Runs `simulation` until it ends, is stopped, or loses its gateways. Then disconnects all nodes.
    pub async fn run(
        gateways: &[Gateway],
        control: Control,
        simulation: impl AsyncFnOnce(&mut Fleet) -> Result<(), Error>,
    ) -> Result<Outcome, Error> {
        let tally = Arc::new(Tally { progress: control.progress, record: control.record, ..Tally::default() });
        let (socket, tasks) = (Socket::new(), JoinSet::new());
        let mut fleet = Fleet { gateways: gateways.to_vec(), socket, nodes: Vec::new(), tasks, tally: tally.clone() };
        let work = async {
            fleet.probe().await?;
            simulation(&mut fleet).await?;
            tokio::select! {
                () = tally.until(Counts::all_acknowledged) => {}
                () = tally.silence(FINAL_PATIENCE) => {}
            }
            Ok(())
        };
        let (mut lost, mut stopped) = (false, false);
        let mut result = Ok(());
        tokio::select! {
            biased;
            () = control.stop.stopped() => stopped = true,
            ended = work => result = ended,
            () = tally.silence(PATIENCE) => lost = true,
        }
        fleet.tasks.shutdown().await;
        if stopped {
            timeout(STOP_PATIENCE, tally.until(Counts::all_acknowledged)).await.ok();
        }
        let failures = fleet.nodes.iter().map(|node| node.client.failures()).max_by_key(Vec::len).unwrap_or_default();
        let outcome = fleet.disband().await;
        if lost { Err(Error::GatewaysLost { failures, outcome: Box::new(outcome) }) } else { result.map(|()| outcome) }
    }

    /// Starts a node, which connects in the background. Nodes take turns in which gateway they prefer.
    pub fn add(&mut self, id: &str) -> Result<Arc<Node>, Error> {
        let (before, from) = self.gateways.split_at(self.nodes.len() % self.gateways.len());
        let client = Client::builder(id).gateways(from.iter().chain(before).cloned()).socket(&self.socket).start()?;
        let node = Arc::new(Node { id: id.into(), client, tally: self.tally.clone() });
        self.nodes.push(node.clone());
        self.tally.update(|counts| counts.nodes += 1);
        let watched = node.clone();
        self.spawn(async move {
            watched.client.connected().await;
            watched.tally.progress.connected.fetch_add(1, Relaxed);
            watched.tally.update(|counts| counts.outcome.connected += 1);
        });
        Ok(node)
    }

    pub fn nodes(&self) -> &[Arc<Node>] {
        &self.nodes
    }

    pub fn spawn(&mut self, task: impl Future<Output = ()> + Send + 'static) {
        self.tasks.spawn(task);
    }

    pub async fn join(&mut self) {
        while self.tasks.join_next().await.is_some() {}
    }

    /// Waits until all nodes have connected, and notes that reporting begins.
    pub async fn begin(&self) {
        self.tally.until(|counts| counts.outcome.connected == counts.nodes).await;
        self.tally.update(|counts| counts.outcome.started_at = throng_model::time::now());
        self.tally.progress.reporting.store(true, Relaxed);
    }

    /// Tries all gateways at once, so that it takes one timeout to learn that none answers.
    async fn probe(&self) -> Result<(), Error> {
        let builder = Client::builder(PROBE_ID).socket(&self.socket);
        if self.gateways.is_empty() {
            return builder.start().map(drop).map_err(Error::from);
        }
        let mut attempts: JoinSet<_> =
            self.gateways.iter().map(|gateway| builder.clone().gateway(gateway.clone()).connect()).collect();
        let mut failures = Vec::new();
        while let Some(Ok(attempt)) = attempts.join_next().await {
            match attempt {
                Ok(_) => {
                    // A handshake that is broken off would count as a refused connection at its gateway.
                    timeout(PROBE_GRACE, attempts.join_all()).await.ok();
                    return Ok(());
                }
                Err(throng_client::Error::Unreachable(failure)) => failures.extend(failure),
                Err(error) => return Err(error.into()),
            }
        }
        failures.sort_by(|a, b| a.address.cmp(&b.address));
        Err(throng_client::Error::Unreachable(failures).into())
    }

    async fn disband(mut self) -> Outcome {
        while !self.nodes.is_empty() {
            self.nodes.truncate(self.nodes.len().saturating_sub(GOODBYES_AT_ONCE));
            sleep(Duration::from_millis(1)).await;
        }
        self.socket.drain().await;
        let mut outcome = std::mem::take(&mut self.tally.counts().outcome);
        outcome
            .recorded
            .sort_unstable_by(|a, b| (a.event.time, &a.client, a.sequence).cmp(&(b.event.time, &b.client, b.sequence)));
        outcome
    }
}

impl Node {
    /// Waits only for room in the outbox. The verdict is counted when it comes.
    pub async fn report(&self, event: Event) {
        let kept = self.tally.record.then(|| event.clone());
        let receipt = self.client.send(event).await;
        self.tally.progress.sent.fetch_add(1, Relaxed);
        self.tally.counts().outcome.sent += 1;
        let receipt = match receipt {
            Ok(receipt) => receipt,
            Err(error) => return self.tally.settle(|outcome| outcome.refuse(error.to_string())),
        };
        let (run, sequence) = (self.client.run(), receipt.sequence());
        let recorded = kept.map(|event| Recorded { client: self.id.clone(), run, sequence, event });
        let tally = self.tally.clone();
        // It ends with the client at the latest.
        tokio::spawn(async move {
            let Ok(verdict) = receipt.await else { return };
            tally.settle(|outcome| match verdict {
                Verdict::OnTime => {
                    outcome.on_time += 1;
                    outcome.recorded.extend(recorded);
                }
                Verdict::Late => outcome.late += 1,
                Verdict::Refused { reason, .. } => outcome.refuse(reason),
                other => outcome.refuse(format!("{other:?}")),
            });
        });
    }
}

impl Tally {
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

    fn update(&self, change: impl FnOnce(&mut Counts)) {
        change(&mut self.counts());
        self.changed.notify_waiters();
    }

    fn settle(&self, verdict: impl FnOnce(&mut Outcome)) {
        self.progress.acked.fetch_add(1, Relaxed);
        self.update(|counts| {
            counts.outcome.acked += 1;
            verdict(&mut counts.outcome);
        });
    }

    /// Returns once the gateways have owed a welcome or a verdict for `patience`, and given none.
    async fn silence(&self, patience: Duration) {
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
    fn all_acknowledged(&self) -> bool {
        self.outcome.acked == self.outcome.sent
    }
}

/// The client that looks whether any gateway answers. It sends nothing.
const PROBE_ID: &str = "sim";

/// How long the other gateways get to answer after the first.
const PROBE_GRACE: Duration = Duration::from_millis(200);

/// Before a simulation gives its gateways up: far longer than a restart or a fail-over.
const PATIENCE: Duration = Duration::from_secs(30);

/// For the last verdicts: time to notice a dead gateway and to fail over past another.
const FINAL_PATIENCE: Duration = Duration::from_secs(10);

/// For the last verdicts, when someone is waiting at the keyboard.
const STOP_PATIENCE: Duration = Duration::from_secs(2);

const SILENCE_CHECK: Duration = Duration::from_millis(250);

/// A goodbye is not repeated, so they must not overflow a gateway's socket buffer.
const GOODBYES_AT_ONCE: usize = 32;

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
            tally.settle(|outcome| outcome.late += 1);
        };
        tokio::join!(gateway, tally.silence(PATIENCE));
        assert_eq!(start.elapsed().as_secs(), 150);
    }
}
