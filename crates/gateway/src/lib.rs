//! The gateway role: it bridges mobile nodes into the DDS domain. Internal to Throng: not a stable API.

mod admission;
mod attachment;
mod block;
mod edge;
mod feed;
mod gateway;
mod ledger;
mod queries;
mod refresh;
mod relay;
mod roll;
mod routine;
mod sender;
mod shell;
mod submission;
mod tables;
mod tail;
mod verdicts;
mod versions;

pub use admission::{Admission, Admitted, Refusal};
pub use block::{Block, Entry};
pub use feed::{Feed, serve_feed};
pub use gateway::{Commit, Gateway, Limits, Opened};
pub use queries::Offer;
pub use refresh::Source;
pub use shell::{Failure, Front, Owed, Provisions, Tender, serve};
pub use tables::Reading;
pub use tail::Journal;
pub use versions::{TooLarge, Version};
