//! What the roles' shells share: the bus, the checkpoint store, and the opening of rules. Internal to Throng: not a
//! stable API.

mod archive;
mod calls;
mod deposits;
mod fields;
mod mail;
mod pulse;
mod shell;
mod tokens;

pub use archive::{Archive, Latest, StateId, decode, encode};
pub use calls::{Call, Line, Outlook};
pub use deposits::Deposit;
pub use fields::sent_fields;
pub use pulse::Pulse;
pub use shell::{Bus, Opener, Shell};
pub use throng_store::vault::Error as StoreError;
pub use tokens::{IssueError, Issued, RENEW_TOKENS_EVERY, Right};
