//! Both ends of the mobile protocol, on QUIC. Internal to Throng: not a stable API.
//!
//! `docs/link.md` specifies the protocol. A gateway runs a [`Server`]. A mobile node opens a [`Session`] through a
//! [`Dialer`]; what it does when a session ends is the business of `throng-client`.

pub mod limits;

mod access;
mod dialer;
mod event;
mod identity;
mod query;
mod server;
mod session;
mod stream;
mod tls;
mod transport;
mod wire;

pub use access::{Access, Denial, Grant, Token, TokenKey};
pub use dialer::{Dialer, Target, Tuning, split_address};
pub use event::{Attachment, Event, Greeting, Hello, Interests, Letter, Receipt, Value, Verdict};
pub use identity::{Certificate, Fingerprint, FingerprintError, Identity, IdentityError};
pub use query::{Answer, Mark, Query, Request, Route, Switch};
pub use server::{
    Arrival, BindError, Brought, Bucket, Caller, Counters, Delivery, Dismissal, Ending, Fault, Intake, Pass, Peer,
    Quotas, Server, Turnstile, host_of,
};
pub use session::{LinkError, Reader, Session, Writer};
pub use tls::{Authority, Trust};
pub use wire::{Ack, Batch, Downward, EncodedEvent, Field, WireError};

/// In milliseconds since the Unix epoch.
fn now() -> i64 {
    std::time::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as i64)
}
