//! Lets processes with the same settings share a host.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;

use crate::limits::PORTS_TRIED;

/// Binds the first free one of [`ports_from`].
pub fn first_free<T>(first: SocketAddr, mut bind: impl FnMut(SocketAddr) -> io::Result<T>) -> io::Result<T> {
    let is_taken = |bound: &io::Result<T>| bound.as_ref().is_err_and(|error| error.kind() == ErrorKind::AddrInUse);
    ports_from(first).map(&mut bind).find(|bound| !is_taken(bound)).unwrap_or_else(|| {
        Err(io::Error::new(ErrorKind::AddrInUse, format!("{first} and the ports after it are all in use")))
    })
}

/// `first`, and the ports after it.
pub fn ports_from(first: SocketAddr) -> impl Iterator<Item = SocketAddr> {
    (first.port()..=first.port().saturating_add(PORTS_TRIED - 1)).map(move |port| SocketAddr::new(first.ip(), port))
}
