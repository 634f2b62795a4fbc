//! The task behind a client: it connects, empties the outbox, and starts over when the connection fails.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use throng_link::{AckReader, EventWriter, Hello, LinkError, Session};
use tokio::sync::{Notify, Semaphore, watch};
use tokio::time::{Instant, sleep, sleep_until};

use crate::backoff::Backoff;
use crate::outbox::Outbox;
use crate::{Cause, Failure, Gateway, Socket};

/// What a client and its task have in common.
pub(crate) struct Shared {
    pub hello: Hello,
    pub socket: Socket,
    pub status: watch::Sender<Status>,
    /// The free places in the outbox.
    pub room: Semaphore,
    /// The outbox may have a batch to send.
    pub sendable: Notify,
    /// Verdicts have come.
    pub settled: Notify,
    /// A batch has left.
    launched: Notify,
    outbox: Mutex<Outbox>,
    gateways: Vec<Gateway>,
    patience: Duration,
}

pub(crate) struct Status {
    pub gateway: Option<Gateway>,
    pub was_welcomed: bool,
    /// For each gateway, what last went wrong there since the client was connected.
    pub failures: Vec<Option<Failure>>,
}

enum End {
    Link(LinkError),
    Stalled,
}

pub(crate) async fn run(shared: Arc<Shared>) {
    let count = shared.gateways.len();
    let mut backoff = Backoff::default();
    let mut index = 0;
    let mut doublings = 0;
    loop {
        if let Some(session) = shared.connect(&mut index).await {
            let (began, first) = (Instant::now(), shared.outbox().first_unacknowledged());
            let end = shared.exchange(session, shared.patience * (1 << doublings)).await;
            shared.outbox().rewind();

            let progressed = shared.outbox().first_unacknowledged() > first;
            if progressed || (shared.outbox().len() == 0 && began.elapsed() > STEADY) {
                (backoff, doublings) = (Backoff::default(), 0);
            }
            // Only a running gateway sends a reset, and going back to it keeps the gateways' loads as they were.
            let step = usize::from(!matches!(end, End::Link(LinkError::Reset)));
            let cause = match end {
                End::Link(error) => Cause::of(error),
                End::Stalled => {
                    doublings = (doublings + u32::from(!progressed)).min(MAX_DOUBLINGS);
                    Cause::Stalled
                }
            };
            shared.fail(index, cause);
            index = (index + step) % count;
        }
        sleep(backoff.next(Instant::now(), rand::random())).await;
    }
}

impl Shared {
    pub fn new(hello: Hello, gateways: Vec<Gateway>, outbox: usize, patience: Duration, socket: Socket) -> Self {
        let status = Status { gateway: None, was_welcomed: false, failures: vec![None; gateways.len()] };
        Shared {
            hello,
            socket,
            status: watch::Sender::new(status),
            room: Semaphore::new(outbox),
            sendable: Notify::new(),
            settled: Notify::new(),
            launched: Notify::new(),
            outbox: Mutex::default(),
            gateways,
            patience,
        }
    }

    pub fn outbox(&self) -> MutexGuard<'_, Outbox> {
        self.outbox.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Tries each gateway once, from `index` round the list, and leaves `index` at the one that answered.
    async fn connect(&self, index: &mut usize) -> Option<Session> {
        for _ in 0..self.gateways.len() {
            let gateway = &self.gateways[*index];
            // Boxed, so that the task does not keep the handshake's memory for the life of the client.
            let dial = Box::pin(self.socket.0.dial(gateway.address(), gateway.fingerprint, &self.hello, self.patience));
            match dial.await {
                Ok(session) => {
                    self.status.send_modify(|status| {
                        status.gateway = Some(gateway.clone());
                        status.was_welcomed = true;
                        status.failures.fill(None);
                    });
                    return Some(session);
                }
                Err(error) => self.fail(*index, Cause::of(error)),
            }
            *index = (*index + 1) % self.gateways.len();
        }
        None
    }

    fn fail(&self, index: usize, cause: Cause) {
        let failure = Failure { address: self.gateways[index].address(), cause };
        tracing::debug!(client = self.hello.id, %failure, "no connection");
        self.status.send_modify(|status| {
            status.gateway = None;
            status.failures[index] = Some(failure);
        });
    }

    async fn exchange(&self, mut session: Session, patience: Duration) -> End {
        // Verdicts that have already arrived count, even if the connection has failed since.
        tokio::select! {
            biased;
            error = self.read(&mut session.acks) => End::Link(error),
            error = self.write(&mut session.events) => End::Link(error),
            () = self.stall(patience) => End::Stalled,
        }
    }

    async fn read(&self, acks: &mut AckReader) -> LinkError {
        loop {
            match acks.next().await.and_then(|ack| Ok(self.outbox().acknowledge(ack, Instant::now())?)) {
                Ok(freed) => self.room.add_permits(freed),
                Err(error) => return error,
            }
            self.sendable.notify_one();
            self.settled.notify_waiters();
        }
    }

    async fn write(&self, events: &mut EventWriter) -> LinkError {
        loop {
            let Some(batch) = self.outbox().next_batch(Instant::now()) else {
                self.sendable.notified().await;
                continue;
            };
            self.launched.notify_one();
            if let Err(error) = events.send(&batch).await {
                return error;
            }
        }
    }

    /// Returns once the gateway has owed a verdict for `patience`.
    async fn stall(&self, patience: Duration) {
        loop {
            let deadline = self.outbox().owed_since().map(|since| since + patience);
            match deadline {
                None => self.launched.notified().await,
                Some(deadline) if deadline > Instant::now() => sleep_until(deadline).await,
                Some(_) => return,
            }
        }
    }
}

/// A connection that had nothing to carry counts as a success once it has lasted this long.
const STEADY: Duration = Duration::from_secs(10);

/// Eight times the default patience lets the largest frame cross a link of 20 kbit/s.
const MAX_DOUBLINGS: u32 = 3;
