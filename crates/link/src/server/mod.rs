mod connection;
mod delivery;

use std::io;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::Duration;

use quinn::{AsyncUdpSocket, Endpoint, Runtime, TokioRuntime};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, watch};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

pub use delivery::Delivery;

use crate::transport::{self, Close};
use crate::{Identity, tls};

/// The gateway's end of the link. Dropping it closes all connections, without the grace of [`Server::close`].
#[derive(Debug)]
pub struct Server {
    endpoint: Endpoint,
    address: SocketAddr,
    socket: Weak<dyn AsyncUdpSocket>,
    shared: Arc<Shared>,
    queue: mpsc::UnboundedReceiver<Queued>,
    acceptor: JoinHandle<()>,
    /// The acceptor holds the other end, and ends by itself only if the socket fails.
    accepting: watch::Sender<()>,
}

/// What went wrong since the server started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counters {
    /// Connections that never got as far as a welcome: over a limit, of another version, given up by a client that
    /// expected another certificate, or with no valid hello in time.
    pub refused_connections: u64,
    /// Each one also ended its connection.
    pub malformed_frames: u64,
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
    queue: mpsc::UnboundedSender<Queued>,
    /// Bounds the queue, in bytes. It is fair, so that a busy client cannot starve the rest.
    room: Arc<Semaphore>,
    closing: watch::Sender<bool>,
    connections: AtomicUsize,
    refused_connections: AtomicU64,
    malformed_frames: AtomicU64,
}

type Queued = (Delivery, OwnedSemaphorePermit);

impl Server {
    /// Starts to accept connections. It must be called inside a tokio runtime.
    pub fn bind(address: SocketAddr, identity: &Identity) -> Result<Server, BindError> {
        Self::start(address, identity, MAX_CONNECTIONS).map_err(|cause| match cause.kind() {
            io::ErrorKind::AddrInUse => BindError::AddressInUse(address),
            _ => BindError::Other { address, cause },
        })
    }

    fn start(address: SocketAddr, identity: &Identity, max_connections: usize) -> io::Result<Server> {
        let config = transport::server(tls::server(identity.certified_key()).map_err(io::Error::other)?);
        let socket = TokioRuntime.wrap_udp_socket(transport::socket(address)?)?;
        let endpoint = Endpoint::new_with_abstract_socket(
            transport::server_endpoint(identity),
            Some(config),
            socket.clone(),
            Arc::new(TokioRuntime),
        )?;
        let address = endpoint.local_addr()?;
        let (sender, queue) = mpsc::unbounded_channel();
        let shared = Arc::new(Shared {
            queue: sender,
            room: Arc::new(Semaphore::new(MAX_QUEUED_BYTES)),
            closing: watch::Sender::new(false),
            connections: AtomicUsize::new(0),
            refused_connections: AtomicU64::new(0),
            malformed_frames: AtomicU64::new(0),
        });
        let (accepting, alive) = watch::channel(());
        let acceptor = tokio::spawn(accept(endpoint.clone(), shared.clone(), max_connections, alive));
        Ok(Server { endpoint, address, socket: Arc::downgrade(&socket), shared, queue, acceptor, accepting })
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
            refused_connections: self.shared.refused_connections.load(Relaxed),
            malformed_frames: self.shared.malformed_frames.load(Relaxed),
        }
    }

    /// The next batch from any client, or `None` if the socket has failed. Cancel-safe.
    ///
    /// A connection's batches come in order. A client that reconnects repeats what it has no verdict for.
    pub async fn next(&mut self) -> Option<Delivery> {
        tokio::select! {
            biased;
            queued = self.queue.recv() => queued.map(|(delivery, _room)| delivery),
            () = self.accepting.closed() => None,
        }
    }

    /// Sends the verdicts already given, tells the clients to go elsewhere, and frees the address.
    pub async fn close(mut self) {
        self.acceptor.abort();
        self.shared.closing.send_replace(true);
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
        self.endpoint.close(Close::ShuttingDown.into(), connection::SHUTTING_DOWN.as_bytes());
    }
}

async fn accept(endpoint: Endpoint, shared: Arc<Shared>, max_connections: usize, _alive: watch::Receiver<()>) {
    let connections = Arc::new(Semaphore::new(max_connections));
    let handshakes = Arc::new(Semaphore::new(MAX_HANDSHAKES));
    while let Some(incoming) = endpoint.accept().await {
        match (connections.clone().try_acquire_owned(), handshakes.clone().try_acquire_owned()) {
            (Ok(place), Ok(handshake)) => {
                tokio::spawn(connection::serve(incoming, shared.clone(), place, handshake));
            }
            _ => {
                shared.refused_connections.fetch_add(1, Relaxed);
                incoming.refuse();
            }
        }
    }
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

/// Some gigabytes of idle connections. Further clients are refused, and try their next gateway.
const MAX_CONNECTIONS: usize = 100_000;

/// Connections that have yet to say hello: more than a core completes before their clients give up.
const MAX_HANDSHAKES: usize = 4096;

/// Of frames that wait for [`Server::next`]: a report from each of 16,000 nodes. Beyond it, connections are not read,
/// and QUIC's flow control slows their clients.
const MAX_QUEUED_BYTES: usize = 4 * 1024 * 1024;

/// For each step of closing: several round trips on a poor link.
const CLOSE_PATIENCE: Duration = Duration::from_secs(2);

#[cfg(test)]
mod tests;
