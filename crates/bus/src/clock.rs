use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use crate::limits::HEARTBEAT;
use crate::protocol::Uptime;

/// Measures uptime, which leaves out suspensions: a process that slept has no evidence that its peers were silent.
pub(crate) struct Clock {
    pub uptime: Uptime,
    instant: Instant,
    wall: SystemTime,
}

impl Clock {
    /// It starts in step with the wall clock, so that all processes have their beats together.
    pub fn start() -> Self {
        let wall = SystemTime::now();
        let phase = wall.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() % HEARTBEAT.as_nanos();
        Self { uptime: Uptime::from_nanos(phase as u64), instant: Instant::now(), wall }
    }

    /// Moves on, and says what happened if it is something that a rustdds participant does not survive.
    pub fn advance(&mut self, instant: Instant, wall: SystemTime) -> Option<&'static str> {
        let elapsed = instant - std::mem::replace(&mut self.instant, instant);
        self.uptime += elapsed.min(MAX_STEP);
        // Only the wall clock runs while the whole machine sleeps.
        match wall.duration_since(std::mem::replace(&mut self.wall, wall)) {
            Ok(passed) if passed.max(elapsed) > MAX_SUSPENSION => Some("the process was suspended"),
            Err(back) if back.duration() > MAX_SETBACK => Some("the system's clock was set back"),
            _ => None,
        }
    }
}

/// The thread wakes at least once a heartbeat, so time beyond this was spent suspended.
const MAX_STEP: Duration = HEARTBEAT.saturating_mul(2);

/// rustdds renews its lease of 50 s every 10 s, and never matches a participant again once that has run out.
const MAX_SUSPENSION: Duration = Duration::from_secs(30);

/// A rustdds reader yields nothing until the wall clock is back where it was. A shorter wait is cheaper than rejoining.
const MAX_SETBACK: Duration = Duration::from_millis(500);

#[cfg(test)]
mod tests {
    use super::*;
    use crate::PEER_TIMEOUT;

    #[test]
    fn suspensions_do_not_count_and_long_ones_need_a_new_participant() {
        let (instant, wall) = (Instant::now(), SystemTime::now());
        let after = |instant_after, wall_after| {
            let mut clock = Clock { uptime: Uptime::ZERO, instant, wall };
            let rejoin = clock.advance(instant + instant_after, wall_after).is_some();
            (clock.uptime, rejoin)
        };
        let (pause, hour) = (2 * PEER_TIMEOUT, Duration::from_secs(3600));
        assert_eq!(after(HEARTBEAT, wall + HEARTBEAT), (HEARTBEAT, false));
        assert_eq!(after(pause, wall + pause), (MAX_STEP, false));
        assert_eq!(after(hour, wall + hour), (MAX_STEP, true));
        assert_eq!(after(HEARTBEAT, wall + hour), (HEARTBEAT, true));
        assert_eq!(after(HEARTBEAT, wall - hour), (HEARTBEAT, true));
    }
}
