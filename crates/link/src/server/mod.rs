mod connection;
mod delivery;
mod peer;
mod quota;

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use quinn::{AsyncUdpSocket, Endpoint, Runtime, TokioRuntime};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, watch};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

pub use delivery::{Brought, Caller, Delivery, Fault, Intake};
pub use peer::{Dismissal, Peer};
pub use quota::{Bucket, Pass, Quotas, Turnstile, host_of};

use crate::transport::{self, Close};
use crate::{Access, Certificate, Interests, Receipt, Request, now, tls};

/// The gateway's end of the link. Dropping it closes all connections, without the grace of [`Server::close`].
#[derive(Debug)]
pub struct Server {
    endpoint: Endpoint,
    address: SocketAddr,
    socket: Weak<dyn AsyncUdpSocket>,
    shared: Arc<Shared>,
    queue: mpsc::UnboundedReceiver<(Delivery, OwnedSemaphorePermit)>,
    news: mpsc::Receiver<Arrival>,
    acceptor: JoinHandle<()>,
    /// The acceptor holds the other end, and ends by itself only if the socket fails.
    accepting: watch::Sender<()>,
}

/// What a client did. Its events may overtake the rest, which comes in order.
#[derive(Debug)]
pub enum Arrival {
    Connected(Peer),
    Events(Delivery),
    /// To be answered with [`Peer::grant`].
    Interests {
        connection: u64,
        interests: Interests,
    },
    Receipts {
        connection: u64,
        receipts: Vec<Receipt>,
    },
    /// About a moving query, to be answered with [`Peer::answer`].
    Request {
        connection: u64,
        number: u64,
        request: Request,
    },
    Disconnected {
        connection: u64,
        ending: Ending,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// By the client.
    Closed,
    /// It fell silent.
    Lost,
    Malformed,
    /// By the gateway.
    Dismissed,
}

/// What went wrong since the server started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counters {
    /// Connections that never got as far as a welcome: over a limit, of another version, given up by a client that
    /// expected another certificate, or with no valid hello in time.
    pub refused_connections: u64,
    /// On the link, each one also ended its connection.
    pub malformed_frames: u64,
    /// Connections and requests that were refused or ended for their token.
    pub unauthorized: u64,
}

#[derive(Debug, thiserror::Error)]
pub enum BindError {
    #[error("UDP address {0} is already in use")]
    AddressInUse(SocketAddr),
    #[error("cannot listen on UDP address {address}: {cause}")]
    Other { address: SocketAddr, cause: io::Error },
}

/// What the server and its connections have in common.
#[derive(Debug)]
struct Shared {
    intake: Intake,
    news: mpsc::Sender<Arrival>,
    access: Arc<Access>,
    quotas: Quotas,
    accounts: Mutex<quota::Accounts>,
    next_connection: AtomicU64,
    is_refusing: AtomicBool,
    closing: watch::Sender<bool>,
    connections: AtomicUsize,
}

impl Server {
    /// Starts to accept connections. It must be called inside a tokio runtime.
    pub fn bind(
        address: SocketAddr,
        certificate: &Certificate,
        access: Arc<Access>,
        quotas: Quotas,
    ) -> Result<Server, BindError> {
        Self::start(address, certificate, access, quotas).map_err(|cause| match cause.kind() {
            io::ErrorKind::AddrInUse => BindError::AddressInUse(address),
            _ => BindError::Other { address, cause },
        })
    }

    fn start(
        address: SocketAddr,
        certificate: &Certificate,
        access: Arc<Access>,
        quotas: Quotas,
    ) -> io::Result<Server> {
        let config = transport::server(certificate.server_config(tls::ALPN).map_err(io::Error::other)?);
        let socket = TokioRuntime.wrap_udp_socket(transport::socket(address)?)?;
        let endpoint = Endpoint::new_with_abstract_socket(
            transport::server_endpoint(&certificate.identity()),
            Some(config),
            socket.clone(),
            Arc::new(TokioRuntime),
        )?;
        let address = endpoint.local_addr()?;
        let ((sender, queue), (teller, news)) = (mpsc::unbounded_channel(), mpsc::channel(MAX_NEWS));
        let shared = Arc::new(Shared {
            intake: Intake {
                queue: sender,
                room: Arc::new(Semaphore::new(delivery::MAX_QUEUED_BYTES)),
                faults: Arc::default(),
            },
            news: teller,
            access,
            quotas,
            accounts: Mutex::default(),
            next_connection: AtomicU64::new(first_connection(address)),
            is_refusing: AtomicBool::new(false),
            closing: watch::Sender::new(false),
            connections: AtomicUsize::new(0),
        });
        let (accepting, alive) = watch::channel(());
        let acceptor = tokio::spawn(accept(endpoint.clone(), shared.clone(), alive));
        Ok(Server { endpoint, address, socket: Arc::downgrade(&socket), shared, queue, news, acceptor, accepting })
    }

    pub fn local_addr(&self) -> SocketAddr {
        self.address
    }

    /// The clients that have said hello and are still there.
    pub fn connections(&self) -> usize {
        self.shared.connections.load(Relaxed)
    }

    pub fn counters(&self) -> Counters {
        Counters {
            refused_connections: self.shared.intake.counted(Fault::RefusedConnection),
            malformed_frames: self.shared.intake.counted(Fault::Malformed),
            unauthorized: self.shared.intake.counted(Fault::Unauthorized),
        }
    }

    pub fn intake(&self) -> Intake {
        self.shared.intake.clone()
    }

    /// From now on, new clients are refused, and try their next gateway.
    pub fn refuse_newcomers(&self) {
        self.shared.is_refusing.store(true, Relaxed);
    }

    /// What comes next from any client, or `None` if the socket has failed. Events wait unless `takes_events`.
    /// Cancel-safe.
    ///
    /// A connection's batches come in order. A client that reconnects repeats what it has no verdict for.
    pub async fn next(&mut self, takes_events: bool) -> Option<Arrival> {
        tokio::select! {
            biased;
            news = self.news.recv() => news,
            queued = self.queue.recv(), if takes_events => queued.map(|(delivery, _room)| Arrival::Events(delivery)),
            () = self.accepting.closed() => None,
        }
    }

    /// Sends the verdicts already given, tells the clients to go elsewhere, and frees the address.
    pub async fn close(mut self) {
        self.acceptor.abort();
        self.shared.closing.send_replace(true);
        self.news.close();
        self.queue.close();
        while self.queue.try_recv().is_ok() {}
        wait_until(|| self.connections() == 0).await;
        let socket = self.socket.clone();
        drop(self);
        wait_until(|| socket.strong_count() == 0).await;
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.acceptor.abort();
        self.endpoint.close(Close::ShuttingDown.into(), peer::SHUTTING_DOWN.as_bytes());
    }
}

impl Shared {
    async fn tell(&self, arrival: Arrival) {
        // A server that is closing has no more use for it.
        self.news.send(arrival).await.ok();
    }
}

async fn accept(endpoint: Endpoint, shared: Arc<Shared>, _alive: watch::Receiver<()>) {
    let connections = Arc::new(Semaphore::new(shared.quotas.connections));
    let (handshakes, turnstile) = (Arc::new(Semaphore::new(MAX_HANDSHAKES)), Turnstile::new(shared.quotas));
    while let Some(incoming) = endpoint.accept().await {
        let host = incoming.remote_address().ip();
        let is_busy = handshakes.available_permits() < MAX_HANDSHAKES - MAX_UNPROVEN || turnstile.is_busy(host);
        if is_busy && !incoming.remote_address_validated() {
            // It fails only for an address that has been proven.
            incoming.retry().ok();
            continue;
        }
        let places = || {
            let connection =
                connections.clone().try_acquire_owned().ok().filter(|_| !shared.is_refusing.load(Relaxed))?;
            let handshake = handshakes.clone().try_acquire_owned().ok()?;
            Some(connection::Places { connection, handshake, pass: turnstile.enter(host, Instant::now())? })
        };
        match places() {
            Some(places) => drop(tokio::spawn(connection::serve(Box::new(incoming), shared.clone(), places))),
            None => {
                shared.intake.count(Fault::RefusedConnection);
                incoming.refuse();
            }
        }
    }
}

/// At random, and so far below 2^53 that JSON keeps the numbers after it exact.
fn first_connection(address: SocketAddr) -> u64 {
    (RandomState::new().hash_one((address, now())) >> 12) + 1
}

/// Gives up after [`CLOSE_PATIENCE`]: closing must end whatever the clients do.
async fn wait_until(done: impl Fn() -> bool) {
    let poll = async {
        while !done() {
            sleep(Duration::from_millis(5)).await;
        }
    };
    timeout(CLOSE_PATIENCE, poll).await.ok();
}

/// Connections that have yet to say hello: more than a core completes before their clients give up.
const MAX_HANDSHAKES: usize = 4096;

/// With more handshakes under way, a client must first prove its address, which costs it a round trip. So forged
/// packets cost little.
const MAX_UNPROVEN: usize = 256;

/// Arrivals other than events that wait for [`Server::next`]. Beyond it, their connections wait.
const MAX_NEWS: usize = 4096;

/// For each step of closing: several round trips on a poor link.
const CLOSE_PATIENCE: Duration = Duration::from_secs(2);

#[cfg(test)]
mod tests;
