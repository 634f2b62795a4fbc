//! The sections that face mobile nodes. Periods are in milliseconds.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use throng_epl::Program;
use throng_model::{Geometry, Surface, Type, system};
use toml::Spanned;

use super::values::{self, DAY, SECOND};
use super::{MAX_HISTORY, MAX_WAIT};
use crate::files::fault;
use crate::{Error, Repository};

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Link {
    pub listen: SocketAddr,
    #[serde(deserialize_with = "values::period::<_, 0, MAX_WAIT>")]
    pub lateness: i64,
    #[serde(deserialize_with = "values::period::<_, 0, MAX_WAIT>")]
    pub max_ahead: i64,
    pub auth: Option<Auth>,
    /// As written. `Repository::path` resolves them.
    pub certificate: Option<PathBuf>,
    pub key: Option<PathBuf>,
    pub advertise: Option<String>,
    /// As written, and known to be an area.
    #[serde(deserialize_with = "region")]
    pub region: Option<String>,
    #[serde(deserialize_with = "count")]
    pub move_rate: u32,
    #[serde(deserialize_with = "count")]
    pub max_connections: u32,
    #[serde(deserialize_with = "count")]
    pub max_rate: u32,
    #[serde(deserialize_with = "count")]
    pub max_connections_per_host: Option<u32>,
    #[serde(deserialize_with = "count")]
    pub max_handshakes_per_host: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Auth {
    Tokens,
    None,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Trackers {
    pub listen: Option<SocketAddr>,
    pub tls: Option<bool>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Downlink {
    streams: Vec<Spanned<String>>,
    own_streams: Vec<Spanned<String>>,
    #[serde(deserialize_with = "values::period::<_, SECOND, MAX_HISTORY>")]
    pub expiry: i64,
    #[serde(deserialize_with = "values::period::<_, SECOND, MAX_HISTORY>")]
    pub event_expiry: i64,
    #[serde(deserialize_with = "values::period::<_, 0, MAX_HISTORY>")]
    pub position_age: i64,
    #[serde(deserialize_with = "values::period::<_, SECOND, MAX_HISTORY>")]
    pub forget: i64,
}

impl Repository {
    /// The streams that mobile nodes may subscribe to, each with whether a node gets only the events with its own id.
    pub fn offered_streams(&self, program: &Program) -> Result<Vec<(String, bool)>, Error> {
        let Downlink { streams, own_streams, .. } = &self.settings.downlink;
        let offer = |(name, is_own): (&Spanned<String>, bool)| {
            let (wanted, file) = (name.get_ref(), &self.settings_file);
            let Some((stream, _)) = program.printable().find(|(_, name)| name == wanted) else {
                let unknown = Error::unknown("", "stream", wanted, program.printable().map(|(_, name)| name));
                return Err(unknown.at(file, name.span()));
            };
            let schema = &program.streams[stream].schema;
            let refuse = |why: &str| Err(fault(file, name.span(), why.to_owned(), None));
            match schema.position("id").map(|place| &schema.fields[place].ty) {
                _ if wanted == system::MESSAGE => refuse("messages go only to those whom they name"),
                _ if is_own && streams.contains(name) => refuse("this stream is in `streams` too"),
                id if is_own && id != Some(&Type::String) => refuse("this stream has no field `id` of the type string"),
                _ => Ok((wanted.clone(), is_own)),
            }
        };
        let all = streams.iter().map(|name| (name, false)).chain(own_streams.iter().map(|name| (name, true)));
        all.map(offer).collect()
    }
}

impl Default for Link {
    fn default() -> Self {
        Link {
            listen: (Ipv4Addr::LOCALHOST, 4747).into(),
            lateness: 2 * SECOND,
            max_ahead: 60 * SECOND,
            auth: None,
            certificate: None,
            key: None,
            advertise: None,
            region: None,
            move_rate: 500,
            max_connections: 100_000,
            max_rate: 10_000,
            max_connections_per_host: None,
            max_handshakes_per_host: None,
        }
    }
}

impl Default for Downlink {
    fn default() -> Self {
        Downlink {
            streams: Vec::new(),
            own_streams: Vec::new(),
            expiry: DAY,
            event_expiry: 60 * SECOND,
            position_age: 600 * SECOND,
            forget: 30 * DAY,
        }
    }
}

pub(super) fn count<'de, D: Deserializer<'de>, T: From<u32>>(from: D) -> Result<T, D::Error> {
    let count = u32::try_from(i64::deserialize(from)?).ok().filter(|count| (1..=MAX_COUNT).contains(count));
    count.map(T::from).ok_or_else(|| D::Error::custom(format!("this must be from 1 to {MAX_COUNT}")))
}

fn region<'de, D: Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    let text = String::deserialize(from)?;
    if text.len() > MAX_REGION_BYTES {
        return Err(D::Error::custom(format!("a region may take at most {MAX_REGION_BYTES} bytes; simplify it")));
    }
    match Geometry::parse(&text, Surface::Globe).map_err(D::Error::custom)?.area() > 0.0 {
        true => Ok(Some(text)),
        false => Err(D::Error::custom("a region must have an area")),
    }
}

/// Far beyond what one host can do.
const MAX_COUNT: u32 = 100_000_000;

/// Some hundreds of corners. A gateway announces it twice a second.
const MAX_REGION_BYTES: usize = 16 << 10;
