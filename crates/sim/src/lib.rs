//! Simulated mobile nodes, on the real client. Internal to Throng: not a stable API.

mod attractor;
mod control;
mod error;
mod fleet;
mod outcome;
mod replay;

pub use attractor::{Attractor, MAX_ATTRACTORS, MAX_NODES, attractor};
pub use control::{Control, Progress, Stop};
pub use error::Error;
pub use outcome::{MAX_RECORDED, Outcome, Recorded};
pub use replay::{MAX_CONNECTIONS, replay};
pub use throng_client::Gateway;
pub use throng_link::{Event, Value};
