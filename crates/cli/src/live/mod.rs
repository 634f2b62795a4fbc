//! The commands that take part in a live deployment, or look at one.

pub mod console;
pub mod demo;
pub mod deployment;
pub mod edition;
pub mod gateway;
pub mod health;
pub mod operate;
pub mod roles;
pub mod running;
pub mod send;
pub mod sim;
pub mod source;
pub mod status;
pub mod token;
pub mod up;
pub mod watch;

mod bridge;
mod courier;
mod credentials;
mod edits;
mod entrance;
mod monitor;
mod record;
mod sink;

use anyhow::Result;

pub use edition::moving_networks;

pub fn block_on(command: impl Future<Output = Result<()>>) -> Result<()> {
    let runtime = tokio::runtime::Runtime::new()?;
    let result = runtime.block_on(command);
    // A read of standard input may never return.
    runtime.shutdown_background();
    result
}
