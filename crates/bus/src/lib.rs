//! Typed, lossless messaging between the processes of a deployment, on DDS. Internal to Throng: not a stable API.
//!
//! Each process joins one [`Bus`], announces a state that all its peers see, and sends messages to single peers on
//! independent lanes. States and messages are any serde types that CDR can carry: CDR does not describe itself, so
//! untagged or flattened types, skipped fields and `deserialize_any` do not work.
//!
//! [`Topics`] serve programs that use another DDS implementation, and a [`Desk`] is a typed pair of them.

mod bus;
mod clock;
mod dds;
mod desk;
mod error;
mod event;
mod interface;
mod limits;
mod peers;
mod protocol;
mod shared;
mod topics;
mod wire;
mod worker;

use std::fmt;
use std::net::Ipv4Addr;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use bus::Bus;
pub use dds::{Body, topic_prefix};
pub use desk::Desk;
pub use error::Error;
pub use event::{Event, Permit};
pub use interface::own_address;
pub use limits::{
    CREDIT_WINDOW, HIGH_MARK, MAX_BACKLOG, MAX_DEPLOYMENT_NAME, MAX_DESK_SAMPLE, MAX_DOMAIN, MAX_EVENT_SAMPLE,
    MAX_MESSAGE, MAX_PEERS, MAX_STATE, MAX_TOPIC_NAME, PEER_TIMEOUT,
};
pub use topics::{Encoding, Losses, Sample, Topic, Topics, Visitor};

/// Where a deployment's processes find each other.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Options {
    /// The DDS domain, up to [`MAX_DOMAIN`].
    pub domain: u16,
    /// Part of the topic names, so that deployments that share a domain never mix.
    pub deployment: String,
    /// An address of this host. With 127.0.0.1 the deployment stays on the host.
    pub interface: Ipv4Addr,
    /// Up to [`MAX_PEERS`] IPv4 addresses or host names, through which processes find each other instead of by
    /// multicast. One host that runs a member is enough, but every process needs a list. A name may stand for many
    /// hosts, or for none yet.
    pub peers: Vec<String>,
    /// A folder of DDS Security files, as `docker/make-dds-security` makes. It needs the feature `dds-security`.
    pub security: Option<PathBuf>,
}

/// Names one [`Bus`]. It is random, so a restarted process is a new peer.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug, Serialize, Deserialize)]
pub struct Address(pub u64);

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

/// One of the independent, ordered streams from one process to another. Any number will do; an idle lane costs nothing.
pub type Lane = u32;

/// Totals since the bus was joined.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counters {
    /// Samples written for single peers, including receipts, heartbeats and repairs.
    pub samples_sent: u64,
    pub samples_received: u64,
    /// The payload of those samples.
    pub bytes_sent: u64,
    pub bytes_received: u64,
    /// Samples sent again, because they were lost or their receipt was overdue.
    pub repaired: u64,
    /// Messages for a peer that went before it confirmed them. Some may have reached it.
    pub dropped: u64,
    /// Samples, states and messages that could not be decoded.
    pub undecodable: u64,
    /// Samples in another version of the bus's wire format.
    pub wrong_version: u64,
}
