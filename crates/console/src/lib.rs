//! The monitoring station and the HTTP API. Internal to Throng: not a stable API.
//!
//! It is a subscriber. A `Feed` keeps the `Recent` events of some streams, and the console's own feed also keeps the
//! `Positions` and the `Notices` up. The routes in `api` read those from the `Station`.
//! What lies further back comes from the store: a `query` runs rules on it, and a `Past` is the map of one time.

mod api;
mod audit;
mod feed;
mod floor;
mod follower;
mod gate;
mod ground;
mod host;
mod network;
mod notices;
mod past;
mod planned;
mod positions;
mod query;
mod recent;
mod report;
mod shell;
mod station;
mod submit;
mod track;
mod trial;
mod view;

pub use api::routes;
pub use host::{Deployed, Edition, Host, Members, Refusal, Versions};
pub use report::Report;
pub use shell::{Failure, serve};
pub use station::Station;
