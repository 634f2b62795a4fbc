//! Sources and sinks that speak other systems' protocols. Internal to Throng: not a stable API.
//!
//! `docs/connectors.md` describes them. A source turns messages into events, hands those to a gateway, and only then
//! lets its broker forget them. A sink is a destination for `throng_store::sink`, which spools and retries.

pub mod sink;
pub mod source;

mod access;
mod error;
mod http;
#[cfg_attr(feature = "kafka", path = "kafka/mod.rs")]
#[cfg_attr(not(feature = "kafka"), path = "kafka/absent.rs")]
mod kafka;
mod mqtt;

pub use error::Error;
