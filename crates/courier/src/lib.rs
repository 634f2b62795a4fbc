//! The courier: it keeps the messages to mobile nodes until they are taken or expire. Internal to Throng: not a stable API.
//!
//! It is a subscriber like a sink. Who listens and what is sent all come as events in the one order, so a successor that
//! starts from stored mail gives each letter the same number and the same recipients. What became of a letter is
//! published through a gateway, and counts only once it comes back as an event. As it misses nothing
//! across a crash, it also brings history the results that are kept.

mod audience;
mod courier;
mod desk;
mod fields;
mod mailboxes;
mod office;
mod poster;
mod routes;
mod shell;

pub use courier::Setback;
pub use desk::{Audience, Request};
pub use fields::Fields;
pub use office::{Terms, first_number};
pub use poster::Poster;
pub use shell::{Failure, serve};

/// Of a mobile node.
type Id = std::sync::Arc<str>;
