//! Stages, slices, halos and routing, and what the members of a deployment tell each other, all with no I/O. Internal
//! to Throng: not a stable API.

pub mod wire;

mod cells;
mod cuts;
mod directory;
mod growth;
mod horizon;
mod inbox;
mod keys;
mod layout;
mod local;
mod mail;
mod meter;
mod outbox;
mod policy;
mod replay;
mod router;
mod slice;
mod spatial;
mod strands;
mod succession;
mod thinner;
mod tracker;
mod units;
mod watch;

pub use cells::Cells;
pub use directory::Directory;
pub use growth::{Growth, growth};
pub use inbox::Inbox;
pub use layout::{Input, Kind, Layout, Route, Stage, WhyGlobal};
pub use local::{Local, TooManyResults};
pub use mail::Mail;
pub use meter::Meter;
pub use outbox::Outbox;
pub use policy::{Placed, Worker, place};
pub use replay::{Replay, Spread};
pub use router::Router;
pub use slice::{Saved, Slice};
pub use strands::{MAX_THREADS, has_common_key};
pub use succession::Succession;
pub use thinner::Thinner;
pub use watch::{Seen, Watch};

/// The most slices in one stage. Each slice sends its progress to each slice of the next stage.
pub const MAX_SLICES: usize = 1_024;
