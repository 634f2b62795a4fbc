//! A server's own policy on connections.

use std::net::SocketAddr;

use axum::http::StatusCode;

pub trait Doorman: Send + Sync + 'static {
    /// Held for as long as the connection lasts.
    type Pass: Send + 'static;

    /// Whether a client that has shut its half still gets its answer. If so, an endless answer learns that its client
    /// has gone only from a write that fails.
    const HALF_CLOSE: bool;

    fn admit(&self, client: SocketAddr) -> Option<Self::Pass>;

    /// Whether the connection may go on after an answer of this status.
    fn keeps(&self, pass: &mut Self::Pass, status: StatusCode) -> bool;

    fn note(&self, mishap: Mishap);
}

/// How a connection ended without reaching a route.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mishap {
    /// There was no room for it, or it was not admitted.
    Refused,
    /// It failed its handshake, or asked for nothing.
    Mute,
    /// What it sent was not HTTP, or its head was too large.
    Malformed,
}

/// Admits whoever finds room.
pub struct Open;

impl Doorman for Open {
    type Pass = ();

    const HALF_CLOSE: bool = false;

    fn admit(&self, _: SocketAddr) -> Option<()> {
        Some(())
    }

    fn keeps(&self, (): &mut (), _: StatusCode) -> bool {
        true
    }

    fn note(&self, mishap: Mishap) {
        tracing::debug!(?mishap, "an HTTP connection ended");
    }
}
