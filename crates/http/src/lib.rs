//! An HTTP/1 server for an axum `Router`, which no client can make hold or wait for more than its [`limits`] allow.
//! Internal to Throng: not a stable API.

mod connection;
mod doorman;
pub mod limits;
mod patience;
mod ports;
mod server;

pub use doorman::{Doorman, Mishap};
pub use ports::{first_free, ports_from};
pub use server::Server;
