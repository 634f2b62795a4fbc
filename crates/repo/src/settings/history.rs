//! `[history]`: which events are stored, and for how long.

use std::collections::BTreeMap;

use bytesize::{GB, KB, MB};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

use super::{MAX_HISTORY, MAX_SIZE, MIN_LOG, MIN_RETENTION, values};

/// Sizes are in bytes.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct History {
    /// Whether the networks' outputs are stored.
    pub outputs: bool,
    /// Of each gateway's events, and of the results.
    #[serde(deserialize_with = "values::size::<_, MIN_LOG, MAX_SIZE>")]
    pub max_size: u64,
    /// What may wait for a query that goes on live.
    #[serde(deserialize_with = "values::size::<_, MIN_PUSHED, MAX_PUSHED>")]
    pub max_pushed: u64,
    /// By type or stream.
    pub keep: BTreeMap<String, Kept>,
}

/// In milliseconds: 0 for not at all, and the greatest number for ever.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Kept(pub i64);

impl Default for History {
    fn default() -> Self {
        History { outputs: true, max_size: 10 * GB, max_pushed: 32 * MB, keep: BTreeMap::new() }
    }
}

impl<'de> Deserialize<'de> for Kept {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let value = toml::Value::deserialize(from)?;
        match value.as_str().map(|text| text.trim().to_lowercase()).as_deref() {
            Some("forever") => Ok(Kept(i64::MAX)),
            Some("no") => Ok(Kept(0)),
            _ => values::period::<_, MIN_RETENTION, MAX_HISTORY>(value)
                .map(Kept)
                .map_err(|error| D::Error::custom(format!("{}, or else \"forever\" or \"no\"", error.message()))),
        }
    }
}

/// Some dozens of reports. The bound also catches a size whose unit was left out.
const MIN_PUSHED: u64 = 8 * KB;

/// It is held in memory, for each such query.
const MAX_PUSHED: u64 = 16 * GB;
