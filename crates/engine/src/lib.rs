//! Plans, rewrites and operators: events and time in, events out. Internal to Throng: not a stable API.

pub mod eval;
pub mod plan;

mod agenda;
mod engine;
mod gate;
mod limits;
mod message;
mod operator;
mod output;
mod past;
mod pattern;
mod ranker;
mod readers;
mod recognize;
mod sieve;
mod state;
mod store;

pub use engine::{Area, Engine, Part};
pub use limits::{Fault, Limits, Overflow};
pub use message::{Message, Sink};
pub use operator::At;
pub use past::{Past, Search};
pub use plan::Plan;
pub use state::{Holder, State};
