//! `[monitoring]`: where each role answers probes and gives its metrics.

use std::net::{Ipv4Addr, SocketAddr};

use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Monitoring {
    pub enabled: bool,
    pub listen: SocketAddr,
}

impl Default for Monitoring {
    fn default() -> Self {
        Monitoring { enabled: true, listen: (Ipv4Addr::LOCALHOST, 9747).into() }
    }
}
