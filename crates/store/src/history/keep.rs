use std::collections::BTreeMap;

use throng_model::Time;

/// For how long events are kept once they are stored. Periods are in milliseconds, and 0 keeps nothing.
#[derive(Clone, Debug)]
pub struct Keep {
    pub period: i64,
    /// In place of that.
    pub by_kind: BTreeMap<String, i64>,
    /// For each shelf that fills by itself. Past it, the oldest events go.
    pub max_bytes: u64,
}

impl Keep {
    pub fn period_of(&self, kind: &str) -> i64 {
        self.by_kind.get(kind).copied().unwrap_or(self.period)
    }

    pub fn longest(&self) -> i64 {
        self.by_kind.values().copied().fold(self.period, i64::max)
    }

    /// What was stored before this time has expired.
    pub fn since(&self, kind: &str, now: Time) -> Time {
        match self.period_of(kind) {
            0 => Time::MAX,
            period => now.saturating_sub(period),
        }
    }
}
