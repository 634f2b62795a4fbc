use std::fmt;
use std::mem::replace;
use std::sync::Arc;

use throng_link::{EncodedEvent, Request, Token, WireError};
use tokio::runtime::Handle;
use tokio::task::JoinHandle;
use tokio::time::timeout;

use crate::exchange::PARTING;
use crate::journal::Journal;
use crate::shared::Shared;
use crate::{
    Answers, Builder, Error, Event, Failure, Gateway, Interests, LinkState, LinkStates, Message, MovingQuery, Receipt,
    driver, query,
};

/// A mobile node's link to Throng. Put it in an `Arc` to send from several tasks.
///
/// Dropping it disconnects, and gives up the events that have no verdict yet, unless it has a folder.
pub struct Client {
    id: String,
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
        let (id, shared) = ({ shared.books().greeting.hello.id.clone() }, Arc::new(shared));
        Client { id, driver: runtime.spawn(driver::run(shared.clone())), shared, owns_socket }
    }

    /// Puts an event in the outbox, and waits only while that is full. Events reach the gateways in the order in which
    /// they enter it. An event whose `send` is cancelled is not sent, unless it was being written to the folder.
    ///
    /// # Errors
    /// [`Error::InvalidEvent`] if it takes more than 32 KiB, nests deeper than 16, or has a name that is empty or
    /// longer than 256 bytes. [`Error::Storage`] if it cannot be written to the folder.
    pub async fn send(&self, event: impl Into<Event>) -> Result<Receipt, Error> {
        self.send_encoded(EncodedEvent::new(&event.into().0)).await
    }

    /// For Throng's own crates. The link's types are not a stable API.
    #[doc(hidden)]
    pub async fn send_encoded(&self, event: Result<EncodedEvent, WireError>) -> Result<Receipt, Error> {
        let event = event.map_err(|error| Error::InvalidEvent(error.to_string()))?;
        self.shared.room.acquire().await.map_err(|_| Error::Closed)?.forget();
        let push = |shared: &Shared, event| {
            let receipt = shared.books().outbox.push(event);
            shared.sendable.notify_one();
            receipt
        };
        if self.shared.journal.is_none() {
            return Ok(push(&self.shared, event));
        }
        let stored = self.shared.with_journal(move |shared, journal| {
            journal.push(&event).map(|()| push(shared, event)).inspect_err(|_| shared.room.add_permits(1))
        });
        stored.ok_or(Error::Closed)?.await
    }

    /// Asks for messages from now on, and replaces any earlier interests.
    ///
    /// # Errors
    /// [`Error::Settings`] for more than 50 groups or streams, or a name that is empty or longer than 256 bytes.
    pub fn listen(&self, interests: Interests) -> Result<(), Error> {
        interests.0.check().map_err(|error| Error::Settings(error.to_string()))?;
        let mut books = self.shared.books();
        let listening = books.listening.get_or_insert_default();
        (listening.asked, listening.is_told, listening.granted) = (interests.0, false, None);
        self.shared.sendable.notify_one();
        Ok(())
    }

    /// Waits until a gateway has stored the interests, and gives those of them that are allowed.
    pub async fn granted(&self) -> Interests {
        self.listen_at_all();
        Interests(self.shared.until(|| self.shared.books().listening.as_ref()?.granted.clone()).await)
    }

    /// Waits for the next message, and tells its sender that it was delivered. Each comes once, and in order. It
    /// listens from now on, if it did not. Cancel-safe.
    ///
    /// # Errors
    /// [`Error::Storage`] if the folder cannot be written. The message then stays for the next call.
    pub async fn receive(&self) -> Result<Message, Error> {
        self.listen_at_all();
        let _turn = self.shared.receiving.lock().await;
        let peek = || {
            let letter = self.shared.books().inbox.peek();
            self.shared.sendable.notify_one();
            letter
        };
        let (letter, shared) = (self.shared.until(peek).await, &self.shared);
        let number = letter.number;
        if let Some(stored) = shared.with_journal(move |_, journal| journal.take(number)) {
            stored.await?;
        }
        shared.books().inbox.take(number);
        shared.sendable.notify_one();
        Ok(Message { number, event: letter.event.event() })
    }

    /// Starts a query that moves with this client's own location reports.
    ///
    /// # Errors
    /// [`Error::Query`] if the client has 8 already, or the route has more than 1,024 points. A gateway's refusal comes
    /// from [`Answers::next`].
    pub fn query(&self, MovingQuery(query): MovingQuery) -> Result<Answers, Error> {
        query::check(&Request::Query(query.clone().into()))?;
        let number = self.shared.books().queries.add(query).map_err(Error::Query)?;
        self.shared.sendable.notify_one();
        Ok(Answers { shared: self.shared.clone(), number })
    }

    /// Says goodbye to the gateway, and then sends nothing at all until [`Client::resume`]. Events wait in the outbox,
    /// and messages in the deployment.
    pub async fn suspend(&self) {
        self.set_suspended(true);
        let mut status = self.shared.status.subscribe();
        timeout(2 * PARTING, status.wait_for(|status| status.gateway.is_none())).await.ok();
    }

    /// Connects again at once.
    pub fn resume(&self) {
        self.set_suspended(false);
    }

    /// Tells the client that the device has another network, or one again. A connection carries on from a new socket,
    /// and without one the client tries at once. Without this call it gets there too, only later.
    pub fn network_changed(&self) {
        if let Err(error) = self.shared.socket.rebind() {
            tracing::debug!(%error, "the old socket stays in use");
        }
        self.shared.woken.notify_waiters();
    }

    /// Replaces the token, for the next connection.
    pub fn set_token(&self, token: &str) {
        self.shared.books().greeting.token = Some(Token::new(token));
        self.shared.woken.notify_waiters();
    }

    /// How the link stands.
    pub fn state(&self) -> LinkState {
        self.shared.status.borrow().state()
    }

    /// To wait for changes of [`Client::state`].
    pub fn states(&self) -> LinkStates {
        LinkStates { status: self.shared.status.subscribe(), last: None }
    }

    /// Waits until all events sent so far have their verdicts. Without a gateway that is forever, so give it a timeout.
    pub async fn flush(&self) {
        let end = self.shared.books().outbox.next_sequence();
        self.shared.until(|| (self.shared.books().outbox.first_unacknowledged() >= end).then_some(())).await;
    }

    /// Waits until there is a connection, however long that takes.
    pub async fn connected(&self) {
        self.shared.status.subscribe().wait_for(|status| status.gateway.is_some()).await.ok();
    }

    /// Disconnects, and returns how many events have no verdict. They stay in its folder, and without one are given up.
    /// To leave none, [`flush`] first.
    ///
    /// [`flush`]: Client::flush
    pub async fn close(mut self) -> usize {
        self.suspend().await;
        self.driver.abort();
        (&mut self.driver).await.ok();
        if let Some(settled) = self.shared.settle_journal() {
            // It has been logged, and costs only repeats.
            settled.await.ok();
        }
        if let Some(released) = self.shared.with_journal(release) {
            released.await.ok();
        }
        if self.owns_socket {
            self.shared.socket.drain().await;
        }
        self.pending()
    }

    /// The id that this client gives to gateways.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The number drawn at random for this start, or for its folder's first. The id, the run and a sequence number identify an event.
    pub fn run(&self) -> u64 {
        self.shared.books().greeting.hello.run
    }

    /// How many events are in the outbox.
    pub fn pending(&self) -> usize {
        self.shared.books().outbox.len()
    }

    /// The gateway that it is connected to, as far as it knows.
    pub fn gateway(&self) -> Option<Gateway> {
        self.shared.status.borrow().gateway.clone()
    }

    /// Why it is not connected: the latest failure at each gateway. Empty while it is connected.
    pub fn failures(&self) -> Vec<Failure> {
        self.shared.status.borrow().failures.clone()
    }

    pub(crate) async fn first_round(&self) -> Result<(), Error> {
        let mut status = self.shared.status.subscribe();
        match status.wait_for(|status| status.first_round.is_some()).await {
            Ok(status) if status.first_round == Some(true) => Ok(()),
            Ok(status) => Err(Error::Unreachable(status.failures.clone())),
            Err(_) => Err(Error::Closed),
        }
    }

    fn listen_at_all(&self) {
        self.shared.books().listening.get_or_insert_default();
        self.shared.sendable.notify_one();
    }

    fn set_suspended(&self, is_suspended: bool) {
        if self.shared.status.send_if_modified(|status| replace(&mut status.is_suspended, is_suspended) != is_suspended)
        {
            self.shared.sendable.notify_one();
            self.shared.woken.notify_one();
        }
    }
}

/// A `receive` that was cancelled may have noted a message that it never gave.
fn release(shared: &Shared, journal: &mut Journal) -> Result<(), Error> {
    let taken = shared.books().inbox.taken;
    if journal.content.taken == taken { Ok(()) } else { journal.take(taken) }.and(journal.release())
}

impl Drop for Client {
    fn drop(&mut self) {
        self.driver.abort();
        self.shared.books().queries.end("the client is closed");
        self.shared.arrived.notify_waiters();
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").field("id", &self.id()).field("gateway", &self.gateway()).finish_non_exhaustive()
    }
}
