//! The gateway role: it bridges mobile nodes into the DDS domain. Internal to Throng: not a stable API.

mod gateway;
mod intake;
mod log;
mod refresh;
mod shell;
mod tables;
mod versions;

pub use gateway::{Gateway, Timing};
pub use intake::{Admitted, Refusal, admit};
pub use refresh::Source;
pub use shell::{Failure, serve};
pub use tables::Reading;
pub use versions::{TooLarge, Version};
