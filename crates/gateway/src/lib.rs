//! The gateway role: it bridges mobile nodes into the DDS domain. Internal to Throng: not a stable API.

mod gateway;
mod intake;
mod log;
mod shell;

pub use gateway::{Gateway, Timing};
pub use intake::{Admitted, Refusal, admit};
pub use shell::{Failure, serve};
