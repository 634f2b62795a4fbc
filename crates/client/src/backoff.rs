use std::time::Duration;

use tokio::time::Instant;

/// How long to wait before trying again. It stays short while a restart is the likely cause, and grows with the outage.
#[derive(Debug, Default)]
pub(crate) struct Backoff {
    outage_began: Option<Instant>,
    attempts: u32,
}

impl Backoff {
    /// `chance`, from 0 to 1, spreads the clients that lost one gateway at one moment.
    pub fn next(&mut self, now: Instant, chance: f64) -> Duration {
        let outage = now - *self.outage_began.get_or_insert(now);
        let ceiling = (outage / OUTAGE_PER_WAIT).clamp(RESTART_WAIT, MAX_WAIT);
        let doubled = FIRST_WAIT.saturating_mul(2u32.saturating_pow(self.attempts));
        self.attempts = self.attempts.saturating_add(1);
        doubled.min(ceiling).mul_f64(0.25 + 0.75 * chance)
    }
}

const FIRST_WAIT: Duration = Duration::from_millis(100);

/// The ceiling early in an outage.
const RESTART_WAIT: Duration = Duration::from_secs(1);

/// Waiting then adds at most a tenth to the outage.
const OUTAGE_PER_WAIT: u32 = 10;

/// The ceiling at last: it spares the radio, yet notices the network's return.
const MAX_WAIT: Duration = Duration::from_secs(30);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_double_then_follow_the_outage_up_to_a_limit() {
        let (start, mut backoff) = (Instant::now(), Backoff::default());
        let mut longest = |seconds| backoff.next(start + Duration::from_secs(seconds), 1.0).as_millis();
        assert_eq!([0, 0, 0, 1, 2, 9].map(&mut longest), [100, 200, 400, 800, 1_000, 1_000]);
        assert_eq!([20, 50, 90, 3_000].map(&mut longest), [2_000, 5_000, 9_000, 30_000]);
        assert!((0..100).all(|_| longest(86_400) == 30_000));
        assert_eq!(Backoff::default().next(start, 0.0).as_millis(), 25);
    }
}
