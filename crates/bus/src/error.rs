use std::io;
use std::net::Ipv4Addr;
use std::path::PathBuf;

use crate::{Address, Lane, MAX_BACKLOG, MAX_DEPLOYMENT_NAME, MAX_DOMAIN, MAX_PEERS, MAX_TOPIC_NAME};

/// Why a bus could not be joined, a desk could not be opened, or a message was refused.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("DDS domain {0} is out of range: choose one from 0 to {MAX_DOMAIN}")]
    Domain(u16),
    #[error("the deployment's name {0:?} must be 1 to {MAX_DEPLOYMENT_NAME} bytes long")]
    Deployment(String),
    #[error("cannot use the interface {0}: give 127.0.0.1, or the address of one of this host's network interfaces")]
    Interface(Ipv4Addr),
    #[error("cannot choose an interface: this host has no IPv4 network that is up, apart from loopback")]
    NoInterface,
    #[error("cannot choose among the interfaces {0:?} without a route to a peer or a default route: give one of them")]
    SeveralInterfaces(Vec<Ipv4Addr>),
    #[error("the peer {0:?} must be one host's IPv4 address or a host name, without a port")]
    Peer(String),
    #[error(
        "cannot reach the peer {0:?} from the interface 127.0.0.1, which keeps the deployment on this host: choose \
         another interface, or remove the peer"
    )]
    PeerOffHost(String),
    #[error("{0} peers are over the limit of {MAX_PEERS}: list a few hosts, through which the rest are found")]
    TooManyPeers(usize),
    #[error("the topic {0:?} needs a name of its own, of 1 to {MAX_TOPIC_NAME} ASCII letters, digits and underscores")]
    Topic(&'static str),
    #[error("this build has no DDS Security: build it with `--features dds-security`, or give no security folder")]
    SecurityNotBuilt,
    #[error("cannot use {} for DDS Security: {cause}", file.display())]
    SecurityFile { file: PathBuf, cause: String },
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
