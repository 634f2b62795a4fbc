use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use quinn::{ClientConfig, ConnectionError, Endpoint, EndpointConfig, TokioRuntime, TransportErrorCode};
use rustls::AlertDescription;
use tokio::sync::{Notify, Semaphore};
use tokio::time::timeout;

use crate::tls::{self, Pin};
use crate::wire::Frame;
use crate::{Fingerprint, Hello, LinkError, Session, transport};

/// Opens sessions. Those of one dialer share its UDP socket and its TLS tickets, and take turns to shake hands.
#[derive(Debug, Default)]
pub struct Dialer(Mutex<State>);

#[derive(Debug, Default)]
struct State {
    /// By local address: one for each kind of gateway address in use.
    endpoints: HashMap<IpAddr, Endpoint>,
    routes: HashMap<(SocketAddr, Fingerprint), Arc<Route>>,
}

/// What the sessions to one gateway share.
#[derive(Debug)]
struct Route {
    endpoint: Endpoint,
    config: ClientConfig,
    pin: Arc<Pin>,
    turns: Semaphore,
    sessions_opened: AtomicU64,
    /// Tells those who wait for a turn that the gateway is silent, so that it costs one timeout and not one per turn.
    silent: Notify,
}

impl Dialer {
    /// Connects, says hello and waits for the welcome. `patience` starts when this session's turn comes.
    pub async fn dial(
        &self,
        address: SocketAddr,
        fingerprint: Fingerprint,
        hello: &Hello,
        patience: Duration,
    ) -> Result<Session, LinkError> {
        let hello = Frame::encode_hello(hello)?;
        let route = self.route(address, fingerprint).map_err(|error| LinkError::Socket(Arc::new(error)))?;
        let _turn = tokio::select! {
            biased;
            () = route.silent.notified() => return Err(LinkError::NoAnswer),
            turn = route.turns.acquire() => turn,
        };
        let opened_before = route.sessions_opened.load(Relaxed);
        let Ok(opened) = timeout(patience, route.open(address, fingerprint, &hello)).await else {
            if route.sessions_opened.load(Relaxed) == opened_before {
                route.silent.notify_waiters();
            }
            return Err(LinkError::NoAnswer);
        };
        route.sessions_opened.fetch_add(opened.is_ok().into(), Relaxed);
        opened
    }

    /// Waits briefly until the gateways have been told of the sessions that were dropped. A process that exits sooner
    /// leaves them to find out by their idle timeout.
    pub async fn drain(&self) {
        let endpoints: Vec<_> = self.state().endpoints.values().cloned().collect();
        for endpoint in endpoints {
            timeout(DRAIN_PATIENCE, endpoint.wait_idle()).await.ok();
        }
    }

    fn route(&self, address: SocketAddr, fingerprint: Fingerprint) -> io::Result<Arc<Route>> {
        let mut state = self.state();
        if let Some(route) = state.routes.get(&(address, fingerprint)) {
            return Ok(route.clone());
        }
        let pin = Arc::new(Pin::new(fingerprint));
        let route = Arc::new(Route {
            endpoint: state.endpoint(local_address(address.ip()))?,
            config: transport::client(tls::client(pin.clone())),
            pin,
            turns: Semaphore::new(MAX_HANDSHAKES_PER_GATEWAY),
            sessions_opened: AtomicU64::new(0),
            silent: Notify::new(),
        });
        state.routes.insert((address, fingerprint), route.clone());
        Ok(route)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn endpoint(&mut self, local: IpAddr) -> io::Result<Endpoint> {
        if let Some(endpoint) = self.endpoints.get(&local) {
            return Ok(endpoint.clone());
        }
        let socket = transport::socket((local, 0).into())?;
        let endpoint = Endpoint::new(EndpointConfig::default(), None, socket, Arc::new(TokioRuntime))?;
        self.endpoints.insert(local, endpoint.clone());
        Ok(endpoint)
    }
}

impl Route {
    async fn open(&self, address: SocketAddr, expected: Fingerprint, hello: &[u8]) -> Result<Session, LinkError> {
        let connecting = self.endpoint.connect_with(self.config.clone(), address, tls::SERVER_NAME);
        let connecting = connecting.map_err(|error| LinkError::Transport(error.to_string()))?;
        let denied = TransportErrorCode::crypto(AlertDescription::AccessDenied.into());
        match (connecting.await, self.pin.mismatch()) {
            (Err(ConnectionError::TransportError(error)), Some(found)) if error.code == denied => {
                Err(LinkError::WrongFingerprint { expected, found })
            }
            (connection, _) => Session::open(connection?, hello).await,
        }
    }
}

/// A local deployment stays on loopback, its clients' sockets included.
fn local_address(gateway: IpAddr) -> IpAddr {
    match (gateway.is_ipv4(), gateway.is_loopback()) {
        (true, true) => Ipv4Addr::LOCALHOST.into(),
        (true, false) => Ipv4Addr::UNSPECIFIED.into(),
        (false, true) => Ipv6Addr::LOCALHOST.into(),
        (false, false) => Ipv6Addr::UNSPECIFIED.into(),
    }
}

/// Keeps a gateway's core busy across a network, while the first packets still fit in a default socket buffer.
const MAX_HANDSHAKES_PER_GATEWAY: usize = 64;

/// The goodbye leaves at once. The rest of this time only serves to repeat it.
const DRAIN_PATIENCE: Duration = Duration::from_millis(500);
