use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};

use serde::de::{Error as _, IgnoredAny};
use serde::{Deserialize, Deserializer};
use throng_model::time::{format_period, parse_period};
use toml::Spanned;

use crate::network::Values;
use crate::parameter::spell;
use crate::storage::{Login, SinkEntry};
use crate::table::Entry;

/// `throng.toml`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    #[serde(rename = "version")]
    _version: IgnoredAny,
    pub(crate) networks: Option<Vec<Spanned<String>>>,
    /// By network, then by name.
    pub(crate) parameters: BTreeMap<Spanned<String>, Values>,
    pub link: Link,
    pub bus: Bus,
    pub(crate) databases: BTreeMap<Spanned<String>, Login>,
    pub(crate) tables: BTreeMap<Spanned<String>, Entry>,
    pub(crate) sinks: BTreeMap<Spanned<String>, SinkEntry>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Link {
    pub listen: SocketAddr,
    /// In milliseconds.
    #[serde(deserialize_with = "wait")]
    pub lateness: i64,
    #[serde(deserialize_with = "wait")]
    pub max_ahead: i64,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Bus {
    pub interface: Ipv4Addr,
    pub(crate) domain: Option<u16>,
    pub(crate) deployment: Option<String>,
}

impl Default for Link {
    fn default() -> Self {
        Link { listen: (Ipv4Addr::LOCALHOST, 4747).into(), lateness: 2_000, max_ahead: 60_000 }
    }
}

impl Default for Bus {
    fn default() -> Self {
        Bus { interface: Ipv4Addr::LOCALHOST, domain: None, deployment: None }
    }
}

fn wait<'de, D: Deserializer<'de>>(deserializer: D) -> Result<i64, D::Error> {
    match parse_period(&spell(&toml::Value::deserialize(deserializer)?)).map_err(D::Error::custom)? {
        millis if millis > MAX_WAIT => {
            Err(D::Error::custom(format!("this may be at most {}", format_period(MAX_WAIT))))
        }
        millis => Ok(millis),
    }
}

/// A gateway holds each event in memory for as long as these waits.
const MAX_WAIT: i64 = 86_400_000;
