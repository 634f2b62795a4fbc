//! Holds each sender to its rate, over all its connections.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use throng_link::Bucket;

use crate::limits::MAX_PAUSE;

#[derive(Debug)]
pub struct Pace {
    /// Events in a second.
    rate: u32,
    senders: Mutex<Senders>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Sender {
    Holder(String),
    /// Without tokens, a client could shed its debt by changing its id, or run up another's.
    Host(IpAddr),
}

#[derive(Debug, Default)]
struct Senders {
    all: HashMap<Sender, Bucket>,
    /// The size at which those with no debt are forgotten.
    next_sweep: usize,
}

impl Pace {
    pub fn new(rate: u32) -> Self {
        Pace { rate, senders: Mutex::default() }
    }

    /// Spends one event, and gives how long the request must wait. None, at no cost, if that would be too long.
    pub fn turn(&self, sender: &Sender, now: Instant) -> Option<Duration> {
        self.with_bucket(sender, now, |bucket| {
            let pause = Some(bucket.debt(now)).filter(|&pause| pause <= MAX_PAUSE)?;
            bucket.spend(1, self.rate, now);
            Some(pause)
        })
    }

    /// For what a request turned out to hold besides. The sender's next requests pay for it.
    pub fn charge(&self, sender: &Sender, events: usize, now: Instant) {
        self.with_bucket(sender, now, |bucket| bucket.spend(events, self.rate, now));
    }

    fn with_bucket<T>(&self, sender: &Sender, now: Instant, act: impl FnOnce(&mut Bucket) -> T) -> T {
        let mut senders = self.senders.lock().unwrap_or_else(PoisonError::into_inner);
        if senders.all.len() >= senders.next_sweep {
            senders.all.retain(|_, bucket| !bucket.is_full(now));
            senders.next_sweep = 2 * senders.all.len() + SWEEP_FROM;
        }
        act(senders.all.entry(sender.clone()).or_insert(Bucket::new(now)))
    }
}

/// Fewer are not worth the search.
const SWEEP_FROM: usize = 1024;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sender_over_its_rate_waits_and_is_then_sent_away_alone() {
        let (pace, now) = (Pace::new(1), Instant::now());
        let [greedy, modest] = ["greedy", "modest"].map(|name| Sender::Holder(name.into()));
        let pauses = [(); 6].map(|()| pace.turn(&greedy, now).map(|pause| pause.as_secs()));
        assert_eq!(pauses, [Some(0), Some(0), Some(1), Some(2), None, None]);
        assert_eq!(pace.turn(&modest, now), Some(Duration::ZERO));
        assert_eq!(pace.turn(&greedy, now + Duration::from_secs(3)), Some(Duration::ZERO));
    }

    #[test]
    fn only_senders_with_no_debt_are_forgotten() {
        let (pace, start, debtor) = (Pace::new(1_000), Instant::now(), Sender::Holder("debtor".into()));
        pace.charge(&debtor, 1_000_000, start);
        for number in 0..20_000 {
            pace.turn(&Sender::Holder(number.to_string()), start + Duration::from_millis(number));
        }
        assert!(pace.senders.lock().unwrap().all.len() < 2 * SWEEP_FROM);
        assert_eq!(pace.turn(&debtor, start + Duration::from_secs(20)), None);
    }
}
