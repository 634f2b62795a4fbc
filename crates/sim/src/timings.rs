use std::collections::BTreeMap;
use std::time::Duration;

/// Counts of durations. Each is rounded up to three digits, so that any number of them takes some kilobytes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Timings(BTreeMap<Duration, u64>);

impl Timings {
    pub(crate) fn add(&mut self, duration: Duration, times: u64) {
        let micros = duration.as_micros() as u64;
        let grain = 10_u64.pow(micros.max(1).ilog10().saturating_sub(2));
        *self.0.entry(Duration::from_micros(micros.next_multiple_of(grain))).or_default() += times;
    }

    pub fn count(&self) -> u64 {
        self.0.values().sum()
    }

    /// The least that this many in a hundred do not exceed. None if there are none.
    pub fn percentile(&self, percent: u64) -> Option<Duration> {
        let (rank, mut seen) = ((self.count() * percent).div_ceil(100), 0);
        self.0.iter().find_map(|(&duration, count)| {
            seen += count;
            (seen >= rank).then_some(duration)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_rounded_up_to_three_digits() {
        let mut timings = Timings::default();
        assert_eq!(timings.percentile(50), None);
        (0..=100_001).for_each(|micros| timings.add(Duration::from_micros(micros), 1));
        let micros = [0, 50, 99, 100].map(|percent| timings.percentile(percent).unwrap().as_micros());
        assert_eq!((micros, timings.0.len()), ([0, 50_000, 99_100, 101_000], 2_802));
    }
}
