use std::net::SocketAddr;
use std::sync::Arc;

use throng_link::Dialer;

use crate::Fingerprint;

/// A point of attachment: where a gateway listens, and how to know that it is the real one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Gateway {
    address: SocketAddr,
    pub(crate) fingerprint: Fingerprint,
}

/// A UDP socket for many clients in one process, which then also share TLS tickets and take turns to connect.
///
/// A client that is given none has its own. Clones are the same socket. It is opened on first use, and belongs to the
/// tokio runtime of that moment.
#[derive(Clone, Debug, Default)]
pub struct Socket(pub(crate) Arc<Dialer>);

impl Gateway {
    /// The gateway at this UDP address, which must prove that it owns the certificate with this fingerprint.
    pub fn new(address: SocketAddr, fingerprint: Fingerprint) -> Self {
        Gateway { address, fingerprint }
    }

    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }
}

impl Socket {
    /// A socket that no client uses yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Waits briefly until the gateways have been told of the clients that were closed. Call it before the process
    /// exits, or they only find out by their idle timeout.
    pub async fn drain(&self) {
        self.0.drain().await;
    }
}
