//! `[console]`.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use bytesize::MB;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

use super::values::{self, SECOND};
use super::{Auth, MAX_HISTORY, MAX_SIZE};

/// Periods are in milliseconds, and sizes in bytes. Paths are as written, and `Repository::path` resolves them.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Console {
    pub listen: SocketAddr,
    pub auth: Option<Auth>,
    pub tls: Option<bool>,
    /// A URL with `{z}`, `{x}` and `{y}`.
    #[serde(deserialize_with = "tiles")]
    pub tiles: Option<String>,
    pub attribution: Option<String>,
    pub backdrop: Option<PathBuf>,
    /// GeoJSON in metres.
    pub floor_plan: Option<PathBuf>,
    pub fences: PathBuf,
    #[serde(deserialize_with = "values::period::<_, SECOND, MAX_HISTORY>")]
    pub position_age: i64,
    #[serde(deserialize_with = "values::size::<_, MIN_RECENT, MAX_SIZE>")]
    pub max_recent: u64,
    /// Past it, queries are ended.
    #[serde(deserialize_with = "memory")]
    pub max_memory: Option<u64>,
}

impl Console {
    /// The scheme, host and port of the tiles.
    pub fn tile_origin(&self) -> Option<&str> {
        self.tiles.as_deref().and_then(origin)
    }
}

impl Default for Console {
    fn default() -> Self {
        Console {
            listen: (Ipv4Addr::LOCALHOST, 4780).into(),
            auth: None,
            tls: None,
            tiles: None,
            attribution: None,
            backdrop: None,
            floor_plan: None,
            fences: "tables/fences.geojson".into(),
            position_age: 600 * SECOND,
            max_recent: 128 * MB,
            max_memory: None,
        }
    }
}

fn tiles<'de, D: Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    let url = String::deserialize(from)?;
    match origin(&url).is_some() && ["{z}", "{x}", "{y}"].iter().all(|part| url.contains(part)) {
        true => Ok(Some(url)),
        false => Err(D::Error::custom("write this as https://HOST/{z}/{x}/{y}.png, with one fixed host")),
    }
}

fn memory<'de, D: Deserializer<'de>>(from: D) -> Result<Option<u64>, D::Error> {
    values::size::<_, MB, MAX_SIZE>(from).map(Some)
}

/// Only what may stand in a header.
fn origin(url: &str) -> Option<&str> {
    let rest = url.strip_prefix("https://").or_else(|| url.strip_prefix("http://"))?;
    let (host, _) = rest.split_once('/')?;
    let is_plain = !host.is_empty() && host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-.:".contains(&byte));
    is_plain.then(|| &url[..url.len() - rest.len() + host.len()])
}

/// Some thousands of events. The bound also catches a size whose unit was left out.
const MIN_RECENT: u64 = MB;
