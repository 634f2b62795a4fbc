//! Made-up movement, with what rules should find in it. Internal to Throng: not a stable API.

mod cameras;
pub mod chance;
mod floor;
mod noise;
mod party;
mod path;
pub mod plane;
mod plays;
mod road;
mod scenario;
mod stage;

pub use noise::Noise;
pub use scenario::{Event, Scenario, Terms, names};
