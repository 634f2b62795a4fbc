use std::fmt;
use std::sync::Arc;

use throng_link::EncodedEvent;
use tokio::runtime::Handle;
use tokio::task::JoinHandle;

use crate::driver::{self, Shared};
use crate::{Builder, Error, Event, Failure, Gateway, Receipt};

/// A mobile node's link to Throng. Put it in an `Arc` to send from several tasks.
///
/// Dropping it disconnects, and gives up the events that have no verdict yet.
pub struct Client {
    shared: Arc<Shared>,
    driver: JoinHandle<()>,
    owns_socket: bool,
}

impl Client {
    /// Begins to set up the client with this id, of 1 to 256 bytes.
    pub fn builder(id: impl Into<String>) -> Builder {
        Builder::new(id.into())
    }

    pub(crate) fn spawn(shared: Shared, owns_socket: bool, runtime: &Handle) -> Self {
        let shared = Arc::new(shared);
        Client { driver: runtime.spawn(driver::run(shared.clone())), shared, owns_socket }
    }

    /// Puts an event in the outbox, and waits only while that is full. Events reach the gateways in the order in which
    /// they enter it. Cancel-safe: an event whose `send` did not return is not sent.
    ///
    /// # Errors
    /// [`Error::InvalidEvent`] if it takes more than 32 KiB, nests deeper than 16, or has a name that is empty or
    /// longer than 256 bytes.
    pub async fn send(&self, event: impl Into<Event>) -> Result<Receipt, Error> {
        let event = EncodedEvent::new(&event.into().0).map_err(|error| Error::InvalidEvent(error.to_string()))?;
        self.shared.room.acquire().await.map_err(|_| Error::Closed)?.forget();
        let receipt = self.shared.outbox().push(event);
        self.shared.sendable.notify_one();
        Ok(receipt)
    }

    /// Waits until all events sent so far have their verdicts. Without a gateway that is forever, so give it a timeout.
    pub async fn flush(&self) {
        let end = self.shared.outbox().next_sequence();
        loop {
            let settled = self.shared.settled.notified();
            if self.shared.outbox().first_unacknowledged() >= end {
                return;
            }
            settled.await;
        }
    }

    /// Waits until there is a connection, however long that takes.
    pub async fn connected(&self) {
        self.shared.status.subscribe().wait_for(|status| status.gateway.is_some()).await.ok();
    }

    /// Disconnects, and returns how many events were given up without a verdict. To give up none, [`flush`] first.
    ///
    /// [`flush`]: Client::flush
    pub async fn close(mut self) -> usize {
        self.driver.abort();
        (&mut self.driver).await.ok();
        if self.owns_socket {
            self.shared.socket.drain().await;
        }
        self.pending()
    }

    /// The id that this client gives to gateways.
    pub fn id(&self) -> &str {
        &self.shared.hello.id
    }

    /// The number drawn at random for this start. The id, the run and a sequence number identify an event.
    pub fn run(&self) -> u64 {
        self.shared.hello.run
    }

    /// How many events are in the outbox.
    pub fn pending(&self) -> usize {
        self.shared.outbox().len()
    }

    /// The gateway that it is connected to, as far as it knows.
    pub fn gateway(&self) -> Option<Gateway> {
        self.shared.status.borrow().gateway.clone()
    }

    /// Why it is not connected: the latest failure at each gateway. Empty while it is connected.
    pub fn failures(&self) -> Vec<Failure> {
        self.shared.status.borrow().failures.iter().flatten().cloned().collect()
    }

    pub(crate) async fn first_round(&self) -> Result<(), Error> {
        let mut status = self.shared.status.subscribe();
        let tried = status.wait_for(|status| status.was_welcomed || status.failures.iter().all(Option::is_some));
        match tried.await {
            Ok(status) if status.was_welcomed => Ok(()),
            Ok(status) => Err(Error::Unreachable(status.failures.iter().flatten().cloned().collect())),
            Err(_) => Err(Error::Closed),
        }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.driver.abort();
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").field("id", &self.id()).field("gateway", &self.gateway()).finish_non_exhaustive()
    }
}
