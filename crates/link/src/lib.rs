//! Both ends of the mobile protocol, on QUIC. Internal to Throng: not a stable API.
//!
//! `docs/link.md` specifies the protocol. A gateway runs a [`Server`]. A mobile node opens a [`Session`] through a
//! [`Dialer`]; what it does when a session ends is the business of `throng-client`.

pub mod limits;

mod dialer;
mod event;
mod identity;
mod server;
mod session;
mod stream;
mod tls;
mod transport;
mod wire;

pub use dialer::Dialer;
pub use event::{Event, Hello, Value, Verdict};
pub use identity::{Fingerprint, FingerprintError, Identity, IdentityError};
pub use server::{BindError, Counters, Delivery, Server};
pub use session::{AckReader, EventWriter, LinkError, Session};
pub use wire::{Ack, Batch, EncodedEvent, WireError};
