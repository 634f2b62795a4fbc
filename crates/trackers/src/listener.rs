//! Accepts the connections that the limits have room for.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Instant;

use axum::http::StatusCode;
use throng_http::{Doorman, Mishap, Server};
use throng_link::{Access, Certificate, Fault, Intake, Pass, Quotas, Turnstile};

use crate::exchange;
use crate::limits::{HOST_SHARE, MAX_CONNECTIONS};

/// Dropping it frees the address. Requests that are under way still get their answer.
#[derive(Debug)]
pub struct Listener(Server);

struct Gate {
    turnstile: Turnstile,
    intake: Intake,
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
        let tls = config.transpose().map_err(io::Error::other)?.map(Arc::new);
        let (routes, quotas) = (exchange::routes(access, intake.clone(), quotas.events), narrowed(quotas, address));
        let gate = Gate { turnstile: Turnstile::new(quotas), intake };
        Server::bind_with(gate, address, tls, routes, quotas.connections).map(Listener)
    }

    pub fn local_addr(&self) -> SocketAddr {
        self.0.local_addr()
    }
}

impl Doorman for Gate {
    type Pass = Pass;

    /// A small device may shut its half as soon as it has sent.
    const HALF_CLOSE: bool = true;

    fn admit(&self, client: SocketAddr) -> Option<Pass> {
        self.turnstile.enter(client.ip(), Instant::now())
    }

    /// Whoever is refused must connect again, and so is held to its host's rate of handshakes.
    fn keeps(&self, pass: &mut Pass, status: StatusCode) -> bool {
        if status.is_success() {
            pass.settle();
        }
        status.is_success()
    }

    fn note(&self, mishap: Mishap) {
        self.intake.count(match mishap {
            Mishap::Refused | Mishap::Mute => Fault::RefusedConnection,
            Mishap::Malformed => Fault::Malformed,
        });
    }
}

/// The link's quotas are for connections that cost no descriptor. On loopback, the one host may be a proxy for all.
fn narrowed(quotas: Quotas, address: SocketAddr) -> Quotas {
    let connections = quotas.connections.min(MAX_CONNECTIONS);
    let share = (!address.ip().is_loopback()).then_some(connections.div_ceil(HOST_SHARE));
    let connections_per_host = quotas.connections_per_host.into_iter().chain(share).min();
    Quotas { connections, connections_per_host, ..quotas }
}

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
