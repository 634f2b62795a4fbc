//! The protocol's bytes, with no sockets and no clock.

mod bytes;
mod downlink;
mod event;
mod frame;
mod grant;
mod query;

pub use event::{EncodedEvent, Field};
pub use frame::{Ack, Batch, Downward};
pub(crate) use frame::{Frame, Kind, Upward};

use crate::limits::*;

/// Why something cannot be written in the protocol, or what is wrong with what a peer wrote.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum WireError {
    #[error("the frame ends in the middle of a value")]
    Truncated,
    #[error("a number does not fit in 64 bits")]
    Overflow,
    #[error("text is not UTF-8")]
    NotUtf8,
    #[error("{what} has {bytes} bytes, but must have 1 to {MAX_NAME_BYTES}")]
    NameLength { what: &'static str, bytes: usize },
    #[error("the event takes more than the limit of {MAX_EVENT_BYTES} bytes")]
    EventTooLarge,
    #[error("lists and records nest deeper than the limit of {MAX_DEPTH}")]
    TooDeep,
    #[error("a reason has {0} bytes, above the limit of {MAX_REASON_BYTES}")]
    ReasonTooLong(usize),
    #[error("a frame has {0} entries, but must have 1 to {MAX_BATCH_EVENTS}")]
    Count(u64),
    #[error("no value has the tag {0}")]
    UnknownTag(u8),
    #[error("a frame of type {0} is out of place")]
    OutOfPlace(u8),
    #[error("a frame starts at sequence number {found}, but {expected} is next")]
    OutOfSequence { expected: u64, found: u64 },
    #[error("an event was acknowledged that had not been sent")]
    NeverSent,
    #[error("a list has {found} entries, above the limit of {limit}")]
    LongList { found: u64, limit: usize },
    #[error("a token has {0} bytes, above the limit of {MAX_TOKEN_BYTES}")]
    TokenTooLong(usize),
    #[error("messages and their receipts do not match")]
    Window,
    #[error("a moving query got an answer that was not due")]
    Unasked,
}

#[cfg(test)]
mod fuzz;
