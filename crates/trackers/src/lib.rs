//! Takes positions from tracker apps over HTTP: the OsmAnd protocol and OwnTracks. Internal to Throng: not a stable API.
//!
//! `docs/trackers.md` describes what apps send and what they are told. A gateway runs a [`Listener`], which hands each
//! fix to the same queue as the link's events.

mod answer;
mod credentials;
mod exchange;
mod fix;
mod limits;
mod listener;
mod message;
mod osmand;
mod owntracks;
mod pace;
mod parameters;
mod time;

pub use fix::Unusable;
pub use listener::Listener;
pub use owntracks::report as owntracks_report;
