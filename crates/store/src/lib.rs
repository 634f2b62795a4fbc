//! What Throng keeps: the gateways' logs, history, the object store of plans and checkpoints, and tables and streams in SQLite
//! and PostgreSQL. Internal to Throng: not a stable API.
//!
//! Every call to a database blocks, and PostgreSQL brings a runtime of its own, so none may be made on a thread of
//! tokio's.

pub mod history;
pub mod log;
pub mod sink;
pub mod vault;

mod bookmark;
mod database;
mod error;
mod postgres;
mod seal;
mod sqlite;

pub use bookmark::Bookmark;
pub use database::{Database, Query};
pub use error::Error;
pub use postgres::Server;
pub use seal::Flaw;
