use throng_model::Time;
use throng_model::time::next_boundary;

/// Fires on the multiples of a period, but sleeps through those at which nothing can come of it, so that an idle gap is
/// free.
pub struct Metronome {
    period: i64,
    pub due: Option<Time>,
}

impl Metronome {
    pub fn new(period: i64, start: Time) -> Self {
        Metronome { period, due: Some(next_boundary(start, period)) }
    }

    /// Makes sure of a firing at the first multiple after `time`.
    #[inline]
    pub fn wake_after(&mut self, time: Time) {
        if self.due.is_none_or(|due| due > time + self.period) {
            self.due = Some(next_boundary(time, self.period));
        }
    }

    /// Whether this is its moment. If so it sleeps until it is woken.
    pub fn fires(&mut self, now: Time) -> bool {
        self.due.take_if(|due| *due == now).is_some()
    }
}
