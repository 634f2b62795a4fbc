use std::sync::Arc;
use std::time::Instant;

use throng_bus::Counters;
use throng_slicing::wire::Member;

/// What a member shows to those who watch over its process.
#[derive(Clone)]
pub struct Pulse {
    /// When its work last came round, whether or not it had anything to announce.
    pub beat: Instant,
    /// As last announced.
    pub member: Option<Arc<Member>>,
    pub bus: Counters,
}

impl Default for Pulse {
    fn default() -> Self {
        Pulse { beat: Instant::now(), member: None, bus: Counters::default() }
    }
}
