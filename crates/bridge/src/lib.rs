//! Each event type as a plain typed topic, for other DDS programs. Internal to Throng: not a stable API.
//!
//! `docs/dds.md` has what is promised: the names, the types and their encoding. Each gateway has a [`Bridge`], and one of
//! those serves. Its `Inflow` hands samples to the gateway as a client's events, and its `Outflow` publishes the streams
//! that some program reads.

mod bridge;
mod catalog;
mod decode;
mod encode;
mod feed;
mod idl;
mod inflow;
mod marks;
mod names;
mod outflow;
mod service;
mod structure;
mod tally;

pub use bridge::Bridge;
pub use decode::{Malformed, decode};
pub use encode::encode;
pub use feed::Joiner;
pub use idl::{Clash, idl};
pub use structure::{Structure, Structures};
