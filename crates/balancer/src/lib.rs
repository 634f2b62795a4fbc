//! The balancer role: it assigns slices to processing nodes. Internal to Throng: not a stable API.

mod balancer;
mod shell;

pub use balancer::Balancer;
pub use shell::serve;
