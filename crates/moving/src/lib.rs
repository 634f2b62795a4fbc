//! Queries that move with their user. Internal to Throng: not a stable API.
//!
//! A *graph* is one network run on the events of one [`Circle`], from a past time and then live: its [`Scope`]. A query
//! has a [`Pilot`], which says which graphs to hold ahead of the user, and when to switch. Whoever runs graphs keeps
//! them in [`Shares`], and [`place`] says who that should be. Nothing here has a socket, a clock or a file.

mod circle;
mod cover;
mod pilot;
mod pipeline;
mod placement;
mod predict;
mod quality;
mod shares;
mod terms;
#[cfg(test)]
mod tests;

pub use circle::{Circle, Need, Place, Scope};
pub use pilot::{Command, FixError, Pilot, Ready, Switch, Ticket};
pub use placement::{Candidate, Cost, Placed, place};
pub use predict::{Fix, Guess, MAX_ROUTE, Navigator, Pace, Predictor, Route, RouteError};
pub use quality::{Census, Quality, Uncounted};
pub use shares::{GraphId, Held, Shares};
pub use terms::{CoverPolicy, Eagerness, SwitchPolicy, Terms, TermsError};
