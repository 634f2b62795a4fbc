//! The processing node role: it runs agents on the slices that it is assigned. Internal to Throng: not a stable API.

mod encoder;
mod graphs;
mod node;
mod recovery;
mod shell;

pub use graphs::{Network, Offer};
pub use node::{Errand, Node};
pub use shell::serve;
