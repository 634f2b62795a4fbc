use std::time::Duration;

use crate::protocol::Uptime;

/// When one writer may write.
///
/// A volatile reader skips what was written before both ends had matched. One of Cyclone DDS also skips what it has not
/// got by the writer's first heartbeat, which in a burst is hundreds of samples. So a match is followed by a pause, a
/// single sample, and another pause.
pub(super) struct Pace {
    step: Step,
    /// Samples wait until then.
    pub write_at: Uptime,
    /// Whether a match has yet to have its pause.
    pub has_matched: bool,
    /// Since when the writer has had no room.
    pub stalled_since: Option<Uptime>,
}

#[derive(Clone, Copy, PartialEq)]
enum Step {
    Free,
    One,
    /// All that wait go next, so that a stream of newcomers cannot hold them up.
    Rest,
}

impl Pace {
    /// For a new writer.
    pub fn new(now: Uptime) -> Self {
        Pace { step: Step::One, write_at: now + FIRST_PAUSE, has_matched: false, stalled_since: None }
    }

    /// How many of those that wait may go now.
    pub fn allowance(&mut self, waiting: usize, now: Uptime) -> usize {
        if (self.step == Step::Free || waiting == 0) && std::mem::take(&mut self.has_matched) {
            (self.step, self.write_at) = (Step::One, self.write_at.max(now + MATCH_PAUSE));
        }
        if now < self.write_at || waiting == 0 {
            return 0;
        }
        if self.step == Step::One {
            (self.step, self.write_at) = (Step::Rest, now + MATCH_PAUSE);
            return 1;
        }
        self.step = Step::Free;
        waiting
    }

    pub fn is_stuck(&self, now: Uptime) -> bool {
        self.stalled_since.is_some_and(|since| since + STALL_PATIENCE <= now)
    }
}

/// A dead reader would hold a full writer until its lease ran out. Live ones have this long to catch up.
const STALL_PATIENCE: Duration = Duration::from_secs(2);

/// Time for the other half of a match, or for a heartbeat to arrive.
const MATCH_PAUSE: Duration = Duration::from_millis(150);

/// Time for the readers to find a new writer or participant.
const FIRST_PAUSE: Duration = Duration::from_millis(500);
