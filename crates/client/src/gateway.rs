use std::net::SocketAddr;
use std::sync::Arc;

use throng_link::{self as link, Attachment, Authority, Dialer, Target, split_address};

use crate::{Error, Fingerprint};

/// A point of attachment: where a gateway listens, and how to know that it is the real one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Gateway(pub(crate) Target);

/// How to know that a gateway is the real one. It converts from a [`Fingerprint`], which pins one certificate.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Trust(link::Trust);

/// A UDP socket for many clients in one process, which then also share TLS tickets and take turns to connect.
///
/// A client that is given none has its own. Clones are the same socket. It is opened on first use, and belongs to the
/// tokio runtime of that moment.
#[derive(Clone, Debug, Default)]
pub struct Socket(pub(crate) Arc<Dialer>);

impl Gateway {
    /// The gateway at this UDP address, which must prove that it owns the certificate with this fingerprint.
    pub fn new(address: SocketAddr, fingerprint: Fingerprint) -> Self {
        Gateway(Target { address: address.to_string().into(), trust: link::Trust::Pinned(fingerprint) })
    }

    /// The gateway at `HOST:PORT`. A name is resolved at each attempt to connect.
    ///
    /// # Errors
    /// [`Error::Settings`] if the address has another form.
    pub fn at(address: &str, trust: impl Into<Trust>) -> Result<Self, Error> {
        split_address(address).ok_or_else(|| Error::Settings(format!("the address {address:?} is not HOST:PORT")))?;
        Ok(Gateway(Target { address: address.into(), trust: trust.into().0 }))
    }

    /// Where it listens, as `HOST:PORT`.
    pub fn address(&self) -> &str {
        &self.0.address
    }

    /// Another, of which this one has told. It is trusted in the same way.
    pub(crate) fn colleague(&self, Attachment { address, fingerprint }: Attachment) -> Gateway {
        let trust = match &self.0.trust {
            link::Trust::Pinned(_) => link::Trust::Pinned(fingerprint),
            signed => signed.clone(),
        };
        Gateway(Target { address: address.into(), trust })
    }
}

impl Trust {
    /// Any certificate for the gateway's host that one of the authorities in this PEM text has signed.
    ///
    /// # Errors
    /// [`Error::Settings`] if the text has no certificate.
    pub fn authority(pem: &str) -> Result<Self, Error> {
        Trust::signed(Authority::from_pem(pem), "the authority's text has no readable CERTIFICATE section")
    }

    /// Likewise, with the authorities that the operating system trusts.
    ///
    /// # Errors
    /// [`Error::Settings`] if it has none.
    pub fn system() -> Result<Self, Error> {
        Trust::signed(Authority::of_system(), "this system has no root certificates")
    }

    fn signed(authority: Option<Authority>, lack: &str) -> Result<Self, Error> {
        authority.map(|authority| Trust(link::Trust::Signed(authority))).ok_or_else(|| Error::Settings(lack.into()))
    }
}

impl From<Fingerprint> for Trust {
    fn from(fingerprint: Fingerprint) -> Self {
        Trust(link::Trust::Pinned(fingerprint))
    }
}

impl Socket {
    /// A socket that no client uses yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Moves all its clients to a new UDP port, with their connections. See [`Client::network_changed`].
    ///
    /// [`Client::network_changed`]: crate::Client::network_changed
    ///
    /// # Errors
    /// If no new socket can be opened. The old one then stays in use.
    pub fn rebind(&self) -> std::io::Result<()> {
        self.0.rebind()
    }

    /// Waits briefly until the gateways have been told of the clients that were closed. Call it before the process
    /// exits, or they only find out by their idle timeout.
    pub async fn drain(&self) {
        self.0.drain().await;
    }
}
