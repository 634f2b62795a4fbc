//! Carries samples on DDS. This is the only user of rustdds.

mod contacts;
mod departures;
mod domain;
mod endpoints;
mod introduction;
mod participant;
mod plain;
mod raw;
#[cfg(feature = "dds-security")]
mod security;
mod transport;
mod upkeep;
mod watchdog;

pub use domain::topic_prefix;
pub(crate) use plain::{Arrival, Plain, WriterId};
pub use raw::Body;
pub(crate) use transport::{Input, Transport};
