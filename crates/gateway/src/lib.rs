//! The gateway role: it bridges mobile nodes into the DDS domain. Internal to Throng: not a stable API.

mod block;
mod export;
mod gateway;
mod intake;
mod ledger;
mod refresh;
mod sender;
mod shell;
mod tables;
mod tail;
mod versions;

pub use block::{Block, Entry};
pub use export::Export;
pub use gateway::{Commit, Gateway, Limits, Opened};
pub use intake::{Admitted, LATE_TYPE, Refusal, admit};
pub use refresh::Source;
pub use shell::{Failure, serve};
pub use tables::Reading;
pub use tail::Journal;
pub use versions::{TooLarge, Version};
