//! Reads tables from SQLite and PostgreSQL, and stores streams in them. Internal to Throng: not a stable API.
//!
//! Every call blocks, and PostgreSQL brings a runtime of its own, so none may be made on a thread of tokio's.

mod database;
mod error;
mod postgres;
mod sink;
mod sqlite;

pub use database::{Database, Query};
pub use error::Error;
pub use postgres::Server;
pub use sink::{Sink, Tally};
