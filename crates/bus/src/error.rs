use std::io;
use std::net::Ipv4Addr;

use crate::{Address, Lane, MAX_BACKLOG, MAX_DEPLOYMENT_NAME, MAX_DOMAIN};

/// Why a bus could not be joined, or a message was refused.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("DDS domain {0} is out of range: choose one from 0 to {MAX_DOMAIN}")]
    Domain(u16),
    #[error("the deployment's name {0:?} must be 1 to {MAX_DEPLOYMENT_NAME} bytes long")]
    Deployment(String),
    #[error("cannot use the interface {0}: give 127.0.0.1, or the address of one of this host's network interfaces")]
    Interface(Ipv4Addr),
    #[error("cannot join DDS domain {domain}: {cause}")]
    Dds { domain: u16, cause: String },
    #[error("cannot start the bus's thread: {0}")]
    Thread(io::Error),
    #[error("cannot encode a {what} as CDR: {cause}")]
    Encode { what: &'static str, cause: String },
    #[error("a {what} of {size} bytes is over the limit of {limit}")]
    TooLarge { what: &'static str, size: usize, limit: usize },
    #[error("lane {lane} to peer {to} is full: its backlog would pass {MAX_BACKLOG} bytes")]
    LaneFull { to: Address, lane: Lane },
}
