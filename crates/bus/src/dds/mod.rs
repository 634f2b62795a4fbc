//! Carries samples on DDS. This is the only user of rustdds.

mod contacts;
mod domain;
mod introduction;
mod participant;
mod plain;
mod raw;
#[cfg(feature = "dds-security")]
mod security;
mod transport;
mod watchdog;

pub(crate) use plain::{Arrival, PlainTopics, WriterId};
pub(crate) use raw::Raw;
pub(crate) use transport::{Input, Transport};
