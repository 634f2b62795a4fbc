//! Accepts the connections that there is room for.

use std::future::poll_fn;
use std::io;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};
use std::task::Poll;

use axum::Router;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::{Semaphore, watch};
use tokio::task::JoinHandle;
use tokio::time::{Duration, sleep};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;

use crate::connection::Site;
use crate::doorman::{Doorman, Mishap, Open};

/// Each request has its client's `SocketAddr` as an extension. An answer may be endless, as long as its client reads.
///
/// Dropping it frees the address at once. Requests that are under way still get their answer.
#[derive(Debug)]
pub struct Server {
    address: SocketAddr,
    door: Arc<Door>,
    acceptor: JoinHandle<()>,
    /// Connections see it go.
    _open: watch::Sender<()>,
}

#[derive(Debug)]
struct Door {
    /// Not the acceptor's own, which would keep it until the runtime next looks at that task.
    socket: Mutex<Option<TcpListener>>,
    refused: AtomicU64,
}

impl Server {
    /// Starts to serve. It must be called inside a tokio runtime.
    pub fn bind(
        address: SocketAddr,
        tls: Option<Arc<ServerConfig>>,
        routes: Router,
        max_connections: usize,
    ) -> io::Result<Server> {
        Server::bind_with(Open, address, tls, routes, max_connections)
    }

    pub fn bind_with(
        doorman: impl Doorman,
        address: SocketAddr,
        tls: Option<Arc<ServerConfig>>,
        routes: Router,
        max_connections: usize,
    ) -> io::Result<Server> {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        // A process that restarts must find its port free.
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        let socket = socket.listen(BACKLOG)?;
        let address = socket.local_addr()?;
        let door = Arc::new(Door { socket: Mutex::new(Some(socket)), refused: AtomicU64::new(0) });
        let (open, is_open) = watch::channel(());
        let site = Arc::new(Site { tls: tls.map(TlsAcceptor::from), routes, doorman, is_open });
        let acceptor = tokio::spawn(accept(door.clone(), site, max_connections));
        Ok(Server { address, door, acceptor, _open: open })
    }

    pub fn local_addr(&self) -> SocketAddr {
        self.address
    }

    /// How many connections it has turned away.
    pub fn refused(&self) -> u64 {
        self.door.refused.load(Relaxed)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.acceptor.abort();
        self.door.socket.lock().unwrap_or_else(PoisonError::into_inner).take();
    }
}

impl Door {
    async fn next(&self) -> io::Result<(TcpStream, SocketAddr)> {
        poll_fn(|context| match &*self.socket.lock().unwrap_or_else(PoisonError::into_inner) {
            Some(socket) => socket.poll_accept(context),
            None => Poll::Pending,
        })
        .await
    }
}

async fn accept<D: Doorman>(door: Arc<Door>, site: Arc<Site<D>>, max_connections: usize) {
    let places = Arc::new(Semaphore::new(max_connections.min(Semaphore::MAX_PERMITS)));
    let refuse = || {
        door.refused.fetch_add(1, Relaxed);
        site.doorman.note(Mishap::Refused);
    };
    loop {
        let (stream, client) = match door.next().await {
            Ok(accepted) => accepted,
            Err(error) => {
                tracing::debug!(%error, "cannot accept an HTTP connection");
                refuse();
                sleep(ACCEPT_PAUSE).await;
                continue;
            }
        };
        let place = places.clone().try_acquire_owned().ok();
        let Some((place, pass)) = place.and_then(|place| Some((place, site.doorman.admit(client)?))) else {
            refuse();
            continue;
        };
        let site = site.clone();
        tokio::spawn(async move {
            site.serve(stream, client, pass).await;
            drop(place);
        });
    }
}

/// Connections that the kernel holds until they are accepted: a second's worth of handshakes.
const BACKLOG: u32 = 1024;

/// A lack of memory or descriptors would fail again at once.
const ACCEPT_PAUSE: Duration = Duration::from_millis(10);

#[cfg(test)]
mod tests {
    use axum::Extension;
    use axum::body::Body;
    use axum::routing::get;
    use futures_util::stream;
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::sync::mpsc;

    use super::*;
    use crate::first_free;
    use crate::limits::MAX_HEAD_BYTES;

    fn serve(routes: Router, max_connections: usize) -> Server {
        Server::bind(([127, 0, 0, 1], 0).into(), None, routes, max_connections).unwrap()
    }

    async fn ask(server: &Server, headers: &str) -> TcpStream {
        let mut stream = TcpStream::connect(server.local_addr()).await.unwrap();
        stream.write_all(format!("GET / HTTP/1.1\r\nconnection: close\r\n{headers}\r\n").as_bytes()).await.unwrap();
        stream
    }

    async fn answer(mut stream: TcpStream) -> String {
        let mut text = String::new();
        stream.read_to_string(&mut text).await.ok();
        text
    }

    #[tokio::test]
    async fn a_route_knows_its_client_and_never_sees_a_huge_head() {
        let routes = Router::new().route("/", get(async |client: Extension<SocketAddr>| client.to_string()));
        let server = serve(routes, 4);
        let stream = ask(&server, "").await;
        let client = stream.local_addr().unwrap().to_string();
        assert!(answer(stream).await.ends_with(&client));
        let huge = format!("cookie: {}\r\n", "x".repeat(4 * MAX_HEAD_BYTES));
        assert!(answer(ask(&server, &huge).await).await.starts_with("HTTP/1.1 431"));
    }

    #[tokio::test]
    async fn an_endless_answer_holds_its_place_until_its_client_goes() {
        let (streams, mut opened) = mpsc::unbounded_channel();
        let endless = async move || {
            let (lines, mut waiting) = mpsc::channel::<io::Result<&str>>(1);
            streams.send(lines).unwrap();
            Body::from_stream(stream::poll_fn(move |context| waiting.poll_recv(context)))
        };
        let server = serve(Router::new().route("/", get(endless)), 1);
        let mut first = ask(&server, "").await;
        let lines = opened.recv().await.unwrap();
        for _ in 0..3 {
            lines.send(Ok("~")).await.unwrap();
            while first.read_u8().await.unwrap() != b'~' {}
        }
        assert_eq!((answer(ask(&server, "").await).await, server.refused()), (String::new(), 1));
        drop(first);
        lines.closed().await;
    }

    #[tokio::test]
    async fn a_port_is_passed_over_until_its_server_is_dropped() {
        let first = serve(Router::new(), 1);
        let address = first.local_addr();
        let next = || first_free(address, |address| Server::bind(address, None, Router::new(), 1)).unwrap();
        assert!(next().local_addr().port() > address.port());
        assert!(answer(ask(&first, "").await).await.starts_with("HTTP/1.1 404"));
        drop(first);
        assert_eq!(next().local_addr(), address);
    }
}
