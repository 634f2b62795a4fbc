//! Simulated mobile nodes, on the real client. Internal to Throng: not a stable API.

mod asking;
mod attractor;
mod conditions;
mod control;
mod crowd;
mod error;
mod fleet;
mod mishaps;
mod node;
mod noise;
mod outcome;
mod replay;
mod scenario;
mod tally;
mod timings;
mod tokens;
mod waypoint;

pub use asking::{Answered, Asking};
pub use attractor::{Attractor, MAX_ATTRACTORS, attractor};
pub use conditions::{Conditions, Outages};
pub use control::{Control, Progress, Stop};
pub use crowd::{Crowd, MAX_NODES};
pub use error::Error;
pub use outcome::{Links, MAX_RECORDED, Outcome, Recorded};
pub use replay::{MAX_CONNECTIONS, replay};
pub use scenario::scenario;
pub use throng_client::{Gateway, MovingQuery, Trust};
pub use throng_link::{Event, Value};
pub use timings::Timings;
pub use tokens::{TokenList, Tokens};
pub use waypoint::{Waypoint, waypoint};
