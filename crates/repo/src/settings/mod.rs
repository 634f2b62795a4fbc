//! `throng.toml`, and the environment's variables that stand in for its keys.

mod checkpoints;
mod console;
mod edge;
mod history;
mod monitoring;
mod moving;
mod source;
pub(crate) mod values;
mod variable;

use std::collections::BTreeMap;
use std::fmt;
use std::net::Ipv4Addr;
use std::path::PathBuf;

use bytesize::{GB, MB};
use serde::Deserialize;
use serde::de::IgnoredAny;
use toml::Spanned;

pub use console::Console;
pub use edge::{Auth, Downlink, Link, Trackers};
pub use history::History;
pub use monitoring::Monitoring;
pub use moving::Moving;
pub(crate) use source::SettingsFile;
use values::{DAY, HOUR, SECOND};

use crate::connector;
use crate::network::Values;
use crate::storage::Login;
use crate::table::Entry;

/// The public sections but `downlink` and `moving` belong to each host. The others bear on the rules, and travel in a bundle.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    #[serde(rename = "version")]
    _version: IgnoredAny,
    pub(crate) networks: Option<Vec<Spanned<String>>>,
    /// By network, then by name.
    pub(crate) parameters: BTreeMap<Spanned<String>, Values>,
    pub link: Link,
    pub trackers: Trackers,
    pub console: Console,
    pub downlink: Downlink,
    pub moving: Moving,
    pub bus: Bus,
    pub storage: StorageSettings,
    pub history: History,
    pub balancer: BalancerSettings,
    pub monitoring: Monitoring,
    pub(crate) databases: BTreeMap<Spanned<String>, Login>,
    pub(crate) tables: BTreeMap<Spanned<String>, Entry>,
    pub(crate) sinks: BTreeMap<Spanned<String>, connector::Entry>,
    /// They belong to each host too.
    pub(crate) sources: BTreeMap<Spanned<String>, connector::Entry>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Bus {
    pub interface: Interface,
    /// Host names or addresses, for networks without multicast.
    #[serde(deserialize_with = "values::hosts")]
    pub peers: Vec<String>,
    /// The folder of the files for DDS Security, as written.
    pub security: Option<PathBuf>,
    /// Whether a gateway may serve DDS programs with the topics of events.
    pub bridge: bool,
    pub(crate) domain: Option<u16>,
    pub(crate) deployment: Option<String>,
}

/// This host's address for DDS.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub enum Interface {
    Auto,
    Address(Ipv4Addr),
}

/// `[storage]`. Periods are in milliseconds, and sizes in bytes.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct StorageSettings {
    /// As written. `Repository::data_folder` resolves it.
    #[serde(deserialize_with = "values::folder")]
    pub data: PathBuf,
    /// As written. `Repository::checkpoint_store` resolves it.
    pub checkpoints: Option<String>,
    #[serde(deserialize_with = "values::period::<_, MIN_CHECKPOINT_EVERY, MAX_EVERY>")]
    pub checkpoint_every: i64,
    /// How long stored events are kept, unless `history.keep` says otherwise.
    #[serde(deserialize_with = "values::period::<_, MIN_RETENTION, MAX_HISTORY>")]
    pub retention: i64,
    /// For each gateway.
    #[serde(deserialize_with = "values::size::<_, MIN_LOG, MAX_SIZE>")]
    pub max_log: u64,
    /// Logged but not yet sent to nodes. Past it, clients wait.
    #[serde(deserialize_with = "values::size::<_, MIN_BACKLOG, MAX_SIZE>")]
    pub max_backlog: u64,
}

/// `[balancer]`. Periods are in milliseconds.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BalancerSettings {
    /// How long results wait for a gateway that has gone.
    #[serde(deserialize_with = "values::period::<_, 0, MAX_WAIT>")]
    pub patience: i64,
    /// The most input that a changed rule reads again.
    #[serde(deserialize_with = "values::period::<_, 0, MAX_HISTORY>")]
    pub warm_up: i64,
    /// How often a hot spot that cannot be split moves on.
    #[serde(deserialize_with = "values::period::<_, MIN_ROTATE_EVERY, MAX_EVERY>")]
    pub rotate_every: i64,
    /// Whether edits in the repository's folder are deployed by themselves.
    pub follow_edits: bool,
}

impl Settings {
    /// The names of the networks that run.
    pub(crate) fn running(&self) -> Vec<String> {
        let names = |names: &Vec<Spanned<String>>| names.iter().map(|name| name.get_ref().clone()).collect();
        self.networks.as_ref().map_or(vec![DEFAULT_NETWORK.to_owned()], names)
    }

    pub(crate) fn on_host(self, host: &Settings) -> Settings {
        Settings {
            link: host.link.clone(),
            trackers: host.trackers,
            console: host.console.clone(),
            bus: host.bus.clone(),
            storage: host.storage.clone(),
            history: host.history.clone(),
            balancer: host.balancer,
            monitoring: host.monitoring,
            sources: host.sources.clone(),
            ..self
        }
    }
}

impl Interface {
    /// `Auto` is for reaching other hosts, and so is not.
    pub fn is_loopback(self) -> bool {
        matches!(self, Interface::Address(address) if address.is_loopback())
    }
}

impl TryFrom<String> for Interface {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.parse() {
            Ok(address) => Ok(Interface::Address(address)),
            Err(_) if text.eq_ignore_ascii_case("auto") => Ok(Interface::Auto),
            Err(_) => Err(format!("`{text}` is neither an IPv4 address nor \"auto\"")),
        }
    }
}

impl fmt::Display for Interface {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Interface::Auto => f.write_str("auto"),
            Interface::Address(address) => address.fmt(f),
        }
    }
}

impl Default for Bus {
    fn default() -> Self {
        Bus {
            interface: Interface::Address(Ipv4Addr::LOCALHOST),
            peers: Vec::new(),
            security: None,
            bridge: true,
            domain: None,
            deployment: None,
        }
    }
}

impl Default for StorageSettings {
    fn default() -> Self {
        StorageSettings {
            data: "data".into(),
            checkpoints: None,
            checkpoint_every: 5 * SECOND,
            retention: 7 * DAY,
            max_log: 10 * GB,
            max_backlog: 256 * MB,
        }
    }
}

impl Default for BalancerSettings {
    fn default() -> Self {
        BalancerSettings { patience: 10 * SECOND, warm_up: HOUR, rotate_every: 60 * SECOND, follow_edits: true }
    }
}

const DEFAULT_NETWORK: &str = "clusters";

/// Events are held for as long as these waits.
const MAX_WAIT: i64 = DAY;

/// Each checkpoint costs every slice a write to the store.
const MIN_CHECKPOINT_EVERY: i64 = 500;

/// A move takes about this long.
const MIN_ROTATE_EVERY: i64 = SECOND;

/// What comes more rarely is as good as never.
const MAX_EVERY: i64 = DAY;

/// With less, events would expire on their way to the nodes.
const MIN_RETENTION: i64 = SECOND;

/// Ten years: more is a slip of the unit.
const MAX_HISTORY: i64 = 3_660 * DAY;

/// Some thousands of reports. The bound also catches a size whose unit was left out.
const MIN_LOG: u64 = MB;

/// Some hundreds of reports, so that clients do not wait at every batch.
const MIN_BACKLOG: u64 = 64 * bytesize::KB;

/// More than one host's disks, and far from overflowing a sum.
const MAX_SIZE: u64 = bytesize::PB;
