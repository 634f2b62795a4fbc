use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use quinn::{ClientConfig, ConnectionError, Endpoint, EndpointConfig, TokioRuntime, TransportErrorCode};
use rustls::AlertDescription;
use rustls::pki_types::ServerName;
use tokio::net::lookup_host;
use tokio::sync::{Notify, Semaphore};
use tokio::time::timeout;

use crate::tls::{self, Pin};
use crate::wire::Frame;
use crate::{Greeting, LinkError, Session, Trust, transport};

/// Opens sessions. Those of one dialer share its UDP socket and its TLS tickets, and take turns to shake hands.
#[derive(Debug, Default)]
pub struct Dialer(Mutex<State>);

/// A gateway to dial.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    /// `HOST:PORT`.
    pub address: Arc<str>,
    pub trust: Trust,
}

#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    /// It starts when the session's turn comes.
    pub patience: Duration,
    pub keep_alive: Duration,
}

#[derive(Debug, Default)]
struct State {
    /// By local address: one for each kind of gateway address in use.
    endpoints: HashMap<IpAddr, Endpoint>,
    routes: HashMap<(SocketAddr, Target, Duration), Arc<Route>>,
    /// Takes turns among the addresses of a name.
    look_ups: usize,
}

/// What the sessions to one gateway share.
#[derive(Debug)]
struct Route {
    endpoint: Endpoint,
    config: ClientConfig,
    pin: Option<Arc<Pin>>,
    turns: Semaphore,
    sessions_opened: AtomicU64,
    /// Tells those who wait for a turn that the gateway is silent, so that it costs one timeout and not one per turn.
    silent: Notify,
}

impl Dialer {
    /// Connects, says hello and waits for the welcome.
    pub async fn dial(&self, target: &Target, greeting: &Greeting, tuning: Tuning) -> Result<Session, LinkError> {
        let hello = Frame::encode_hello(greeting)?;
        let (host, port) = split_address(&target.address).ok_or(LinkError::Unresolved("it is not HOST:PORT".into()))?;
        let address = timeout(tuning.patience, self.resolve(host, port)).await.map_err(|_| LinkError::NoAnswer)??;
        let route = self.route(address, target, tuning.keep_alive).map_err(|error| LinkError::Socket(error.into()))?;
        let _turn = tokio::select! {
            biased;
            () = route.silent.notified() => return Err(LinkError::NoAnswer),
            turn = route.turns.acquire() => turn,
        };
        let opened_before = route.sessions_opened.load(Relaxed);
        let Ok(opened) = timeout(tuning.patience, route.open(address, host, &hello)).await else {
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

    /// Moves all sessions to new sockets, and so to a new port and to whatever network there is now.
    pub fn rebind(&self) -> io::Result<()> {
        let state = self.state();
        state.endpoints.iter().try_for_each(|(&local, endpoint)| endpoint.rebind(transport::socket((local, 0).into())?))
    }

    async fn resolve(&self, host: &str, port: u16) -> Result<SocketAddr, LinkError> {
        let found = lookup_host((host, port)).await.map_err(|error| LinkError::Unresolved(error.to_string()))?;
        let (found, mut state) = (Vec::from_iter(found), self.state());
        let turn = state.look_ups % found.len().max(1);
        state.look_ups += usize::from(found.len() > 1);
        found.get(turn).copied().ok_or(LinkError::Unresolved("it has no address".into()))
    }

    fn route(&self, address: SocketAddr, target: &Target, keep_alive: Duration) -> io::Result<Arc<Route>> {
        let (mut state, key) = (self.state(), (address, target.clone(), keep_alive));
        if let Some(route) = state.routes.get(&key) {
            return Ok(route.clone());
        }
        if state.routes.len() >= MAX_ROUTES {
            state.routes.clear();
        }
        let (tls, pin) = tls::client(&target.trust);
        let route = Arc::new(Route {
            endpoint: state.endpoint(local_address(address.ip()))?,
            config: transport::client(tls, keep_alive),
            pin,
            turns: Semaphore::new(MAX_HANDSHAKES_PER_GATEWAY),
            sessions_opened: AtomicU64::new(0),
            silent: Notify::new(),
        });
        state.routes.insert(key, route.clone());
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
    async fn open(&self, address: SocketAddr, host: &str, hello: &[u8]) -> Result<Session, LinkError> {
        let name = if self.pin.is_some() { tls::SERVER_NAME } else { host };
        let connecting = self.endpoint.connect_with(self.config.clone(), address, name);
        let connecting = connecting.map_err(|error| LinkError::Transport(error.to_string()))?;
        let denied = TransportErrorCode::crypto(AlertDescription::AccessDenied.into());
        match (connecting.await, self.pin.as_ref().and_then(|pin| Some((pin.expected, pin.mismatch()?)))) {
            (Err(ConnectionError::TransportError(error)), Some((expected, found))) if error.code == denied => {
                Err(LinkError::WrongFingerprint { expected, found })
            }
            (connection, _) => Session::open(connection?, hello).await,
        }
    }
}

/// The host and the port of `HOST:PORT`. An IPv6 address stands in brackets.
pub fn split_address(address: &str) -> Option<(&str, u16)> {
    let (host, port) = address.rsplit_once(':')?;
    let host = match host.strip_prefix('[') {
        Some(inner) => inner.strip_suffix(']').filter(|inner| inner.parse::<Ipv6Addr>().is_ok())?,
        None => Some(host).filter(|host| !host.contains(':') && ServerName::try_from(*host).is_ok())?,
    };
    Some((host, port.parse().ok().filter(|&port| port != 0)?))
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

/// Gateways come and go over a long life. Forgetting them costs only their tickets.
const MAX_ROUTES: usize = 1024;

/// The goodbye leaves at once. The rest of this time only serves to repeat it.
const DRAIN_PATIENCE: Duration = Duration::from_millis(500);
