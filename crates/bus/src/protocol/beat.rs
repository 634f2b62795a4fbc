//! When an idle process does its chores. To wake for all of them at once costs far less than one by one.

use std::time::Duration;

use super::Uptime;
use crate::limits::HEARTBEAT;

/// Members announce their states on multiples of the heartbeat. A beat comes just after, when it is known whether there
/// is more to say.
pub(crate) fn next_beat(now: Uptime) -> Uptime {
    let beats = (now + NEAR).as_nanos() / HEARTBEAT.as_nanos() + 1;
    Uptime::from_nanos((beats * HEARTBEAT.as_nanos()) as u64) + LAG
}

/// No later than this does the next beat come.
pub(super) const LONGEST_PAUSE: Duration = HEARTBEAT.saturating_add(NEAR).saturating_add(LAG);

/// What is done this little before a multiple counts for that one.
const NEAR: Duration = Duration::from_millis(15);

const LAG: Duration = Duration::from_millis(5);
