//! Accepts the connections that the limits have room for.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use throng_link::{Access, Certificate, Fault, Intake, Quotas, Turnstile};
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::Semaphore;
use tokio::task::JoinHandle;
use tokio::time::sleep;
use tokio_rustls::TlsAcceptor;

use crate::connection::Site;
use crate::exchange;
use crate::limits::{HOST_SHARE, MAX_CONNECTIONS};

/// Dropping it frees the address. Requests that are under way still get their answer.
#[derive(Debug)]
pub struct Listener {
    address: SocketAddr,
    acceptor: JoinHandle<()>,
}

impl Listener {
    /// Starts to serve, with TLS if there is a certificate. It must be called inside a tokio runtime.
    pub fn bind(
        address: SocketAddr,
        certificate: Option<&Certificate>,
        access: Arc<Access>,
        intake: Intake,
        quotas: Quotas,
    ) -> io::Result<Listener> {
        let config = certificate.map(|certificate| certificate.server_config("http/1.1"));
        let tls = config.transpose().map_err(io::Error::other)?.map(|config| TlsAcceptor::from(Arc::new(config)));
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        // A gateway that restarts must find its port free.
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        let socket = socket.listen(BACKLOG)?;
        let address = socket.local_addr()?;
        let site = Site { tls, routes: exchange::routes(access, intake.clone(), quotas.events), intake };
        Ok(Listener { address, acceptor: tokio::spawn(accept(socket, Arc::new(site), narrowed(quotas, address))) })
    }

    pub fn local_addr(&self) -> SocketAddr {
        self.address
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.acceptor.abort();
    }
}

/// The link's quotas are for connections that cost no descriptor. On loopback, the one host may be a proxy for all.
fn narrowed(quotas: Quotas, address: SocketAddr) -> Quotas {
    let connections = quotas.connections.min(MAX_CONNECTIONS);
    let share = (!address.ip().is_loopback()).then_some(connections.div_ceil(HOST_SHARE));
    let connections_per_host = quotas.connections_per_host.into_iter().chain(share).min();
    Quotas { connections, connections_per_host, ..quotas }
}

async fn accept(socket: TcpListener, site: Arc<Site>, quotas: Quotas) {
    let (places, turnstile) = (Arc::new(Semaphore::new(quotas.connections)), Turnstile::new(quotas));
    loop {
        let (stream, client) = match socket.accept().await {
            Ok(accepted) => accepted,
            Err(error) => {
                tracing::debug!(%error, "cannot accept a tracker's connection");
                site.intake.count(Fault::RefusedConnection);
                sleep(ACCEPT_PAUSE).await;
                continue;
            }
        };
        let place = places.clone().try_acquire_owned().ok();
        let Some((place, pass)) = place.and_then(|place| Some((place, turnstile.enter(client.ip(), Instant::now())?)))
        else {
            site.intake.count(Fault::RefusedConnection);
            continue;
        };
        let site = site.clone();
        tokio::spawn(async move {
            site.serve(stream, pass).await;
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
    use super::*;

    #[test]
    fn no_host_but_a_local_proxy_can_hold_all_connections() {
        let most = |connections, connections_per_host, address: &str| {
            let quotas = Quotas { connections, connections_per_host, ..Quotas::default() };
            let quotas = narrowed(quotas, address.parse().unwrap());
            (quotas.connections, quotas.connections_per_host)
        };
        assert_eq!(most(100_000, None, "0.0.0.0:5055"), (8192, Some(1024)));
        assert_eq!(most(512, Some(10_000), "[::]:5055"), (512, Some(64)));
        assert_eq!(most(512, Some(3), "0.0.0.0:5055"), (512, Some(3)));
        assert_eq!(most(512, None, "127.0.0.1:5055"), (512, None));
    }
}
