//! The balancer role: it assigns slices to processing nodes, takes checkpoints, and changes the rules. Internal to
//! Throng: not a stable API.

mod balancer;
mod bench;
mod checkpoints;
mod epoch;
mod leveller;
mod roster;
mod shell;
mod sources;
mod versions;

pub use balancer::{Balancer, Periods};
pub use shell::{Edit, serve};
