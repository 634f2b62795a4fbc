//! The operators that run statements, and the parts that they are made of.

mod accumulator;
mod arrange;
mod context;
mod dispatch;
mod feed;
mod field;
mod groups;
mod index;
mod instance;
mod join;
mod keeper;
mod listing;
mod merge;
mod metronome;
mod pace;
mod partitions;
mod peaks;
mod queue;
mod results;
mod roster;
mod rule;
mod running;
mod scene;
mod subquery;
mod sweep;
mod tuple;
mod whole;
mod window;

pub use accumulator::{Accumulator, empty as empty_aggregates};
pub use dispatch::{Arrival, Held, Operator};
pub use index::{Index, Indexes};
pub use queue::Queue;
pub use sweep::Firing;
pub use tuple::{Entry, Match};
pub use window::{Changes, Clock, Window};
