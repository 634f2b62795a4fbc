//! The bus's logic, without sockets or a clock. It takes samples and the time, and returns the samples to send.
//!
//! From the bottom up: `repair` makes one ordered stream of payloads out of samples that may be lost, repeated or
//! reordered; `lanes` shares that stream between lanes, with credit; `session` binds both to one peer; `exchange` keeps
//! a session for each peer, and `notices` what the application has yet to hear.

mod beat;
mod exchange;
mod lanes;
mod notices;
mod repair;
mod session;
#[cfg(test)]
mod simulation;

pub(crate) use beat::next_beat;
pub(crate) use exchange::Exchange;
pub(crate) use notices::{Claim, Notice};

/// Time for which this process has been running. It stands still while the process is suspended.
pub(crate) type Uptime = std::time::Duration;
