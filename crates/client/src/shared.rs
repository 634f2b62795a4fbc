//! What a client and its task have in common.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use throng_link::{Greeting, Interests, Tuning};
use tokio::sync::{Notify, Semaphore, watch};
use tokio::task::spawn_blocking;

use crate::inbox::Inbox;
use crate::journal::Journal;
use crate::outbox::Outbox;
use crate::queries::Queries;
use crate::{Cause, Error, Failure, Gateway, LinkState, Socket};

pub(crate) struct Shared {
    pub socket: Socket,
    pub tuning: Tuning,
    /// Those that the application named.
    pub gateways: Vec<Gateway>,
    pub journal: Option<Mutex<Journal>>,
    pub status: watch::Sender<Status>,
    /// The free places in the outbox.
    pub room: Semaphore,
    /// There may be something to write, or the link is to be suspended.
    pub sendable: Notify,
    /// Verdicts, messages, answers or a grant have come.
    pub arrived: Notify,
    /// A batch has left.
    pub launched: Notify,
    /// A pause or an attempt to connect should end now.
    pub woken: Notify,
    /// Messages are given to one caller at a time.
    pub receiving: tokio::sync::Mutex<()>,
    pub books: Mutex<Books>,
}

pub(crate) struct Books {
    pub greeting: Greeting,
    pub outbox: Outbox,
    /// The events from an earlier process for which the outbox has no place.
    pub excess: usize,
    pub inbox: Inbox,
    pub listening: Option<Listening>,
    pub queries: Queries,
    /// The gateways' latest list.
    pub announced: Vec<Gateway>,
}

#[derive(Default)]
pub(crate) struct Listening {
    pub asked: Interests,
    /// Whether this connection has been told them.
    pub is_told: bool,
    /// How often it has been told any, and has not answered.
    pub unanswered: usize,
    /// The answer to what is asked now.
    pub granted: Option<Interests>,
}

#[derive(Debug, Default)]
pub(crate) struct Status {
    pub gateway: Option<Gateway>,
    pub is_suspended: bool,
    /// Whether it has connected, or else has tried each gateway in vain.
    pub first_round: Option<bool>,
    /// For each gateway, what last went wrong there since the client was connected.
    pub failures: Vec<Failure>,
}

impl Shared {
    pub fn books(&self) -> MutexGuard<'_, Books> {
        self.books.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn is_suspended(&self) -> bool {
        self.status.borrow().is_suspended
    }

    /// Waits for something that a gateway will bring about.
    pub async fn until<T>(&self, found: impl Fn() -> Option<T>) -> T {
        loop {
            let arrived = self.arrived.notified();
            if let Some(found) = found() {
                return found;
            }
            arrived.await;
        }
    }

    /// In order of preference.
    pub fn candidates(&self) -> Vec<Gateway> {
        let mut all = self.books().announced.clone();
        all.extend(Vec::from_iter(self.gateways.iter().filter(|own| !all.contains(own)).cloned()));
        all
    }

    pub fn fail(&self, gateway: &Gateway, cause: Cause) {
        let failure = Failure { address: gateway.address().to_owned(), cause };
        tracing::debug!(client = self.books().greeting.hello.id, %failure, "no connection");
        self.status.send_modify(|status| {
            status.gateway = None;
            match status.failures.iter_mut().find(|known| known.address == failure.address) {
                Some(known) => *known = failure,
                None => status.failures.push(failure),
            }
        });
    }

    /// Starts work on the journal, off the runtime's threads. It is done even if nobody waits for it.
    pub fn with_journal<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Shared, &mut Journal) -> Result<T, Error> + Send + 'static,
    ) -> Option<impl Future<Output = Result<T, Error>>> {
        let shared = self.journal.as_ref().map(|_| Arc::downgrade(self))?;
        let task = spawn_blocking(move || {
            let shared = shared.upgrade().ok_or(Error::Closed)?;
            let journal = shared.journal.as_ref().ok_or(Error::Closed)?;
            work(&shared, &mut journal.lock().unwrap_or_else(PoisonError::into_inner))
        });
        Some(async { task.await.unwrap_or(Err(Error::Closed)) })
    }

    /// Notes on disk which events have their verdicts.
    pub fn settle_journal(self: &Arc<Self>) -> Option<impl Future<Output = Result<(), Error>>> {
        self.with_journal(|shared, journal| {
            let first = shared.books().outbox.first_unacknowledged();
            journal.settle(first).inspect_err(|error| tracing::warn!("events may be sent again: {error}"))
        })
    }
}

impl Status {
    pub fn state(&self) -> LinkState {
        match &self.gateway {
            Some(gateway) => LinkState::Connected(gateway.clone()),
            None if self.is_suspended => LinkState::Suspended,
            None if self.failures.is_empty() => LinkState::Connecting,
            None => LinkState::Offline(self.failures.clone()),
        }
    }
}
