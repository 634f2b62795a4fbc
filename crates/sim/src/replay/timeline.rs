/// Maps the input's times to milliseconds from the start of the replay.
pub(super) struct Timeline {
    speed: f64,
    /// The latest time so far.
    latest: Option<i64>,
    /// A time and its offset. Measuring from there, and not from event to event, keeps rounding from adding up.
    anchor: (i64, u64),
}

impl Timeline {
    pub fn new(speed: f64) -> Self {
        Timeline { speed, latest: None, anchor: (0, 0) }
    }

    /// Never decreases: an event that is out of order goes with the one before it.
    pub fn offset(&mut self, time: i64) -> u64 {
        let Some(latest) = self.latest else {
            (self.latest, self.anchor) = (Some(time), (time, 0));
            return 0;
        };
        let time = time.max(latest);
        self.latest = Some(time);
        if self.scaled(latest, time) > MAX_GAP_MILLIS {
            self.anchor = (time, self.at(latest) + MAX_GAP_MILLIS);
        }
        self.at(time)
    }

    fn at(&self, time: i64) -> u64 {
        self.anchor.1 + self.scaled(self.anchor.0, time)
    }

    fn scaled(&self, from: i64, to: i64) -> u64 {
        (to.abs_diff(from) as f64 / self.speed).round() as u64
    }
}

/// Nobody wants to sit through a file's nights.
const MAX_GAP_MILLIS: u64 = 60_000;

#[cfg(test)]
mod tests {
    use super::*;

    fn offsets<const N: usize>(speed: f64, times: [i64; N]) -> [u64; N] {
        let mut timeline = Timeline::new(speed);
        times.map(|time| timeline.offset(time))
    }

    #[test]
    fn spacing_is_divided_by_the_speed_without_drift() {
        assert_eq!(offsets(10.0, [-500, -500, 500, 30_500]), [0, 0, 100, 3_100]);
        assert_eq!(offsets(0.5, [7, 8, 5, 10]), [0, 2, 2, 6]);
        let mut timeline = Timeline::new(7.0);
        assert_eq!((0..=7_000).fold(0, |_, time| timeline.offset(time)), 1_000);
    }

    #[test]
    fn long_gaps_become_a_minute() {
        assert_eq!(offsets(2.0, [0, 120_000, 86_400_000, 86_400_010]), [0, 60_000, 120_000, 120_005]);
        assert_eq!(offsets(1e-300, [i64::MIN, 0, i64::MAX]), [0, 60_000, 120_000]);
    }
}
