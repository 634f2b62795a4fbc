use crate::plane::{Offset, gap};

/// A way of straight legs, each at a steady speed. Before its start and after its end, it stands still.
#[derive(Clone)]
pub struct Path(Vec<(f64, Offset)>);

impl Path {
    pub fn from(time: f64, place: Offset) -> Self {
        Path(vec![(time, place)])
    }

    /// Its last time and place.
    pub fn end(&self) -> (f64, Offset) {
        self.0[self.0.len() - 1]
    }

    pub fn reach(mut self, place: Offset, time: f64) -> Self {
        assert!(time >= self.end().0, "a path goes on in time");
        self.0.push((time, place));
        self
    }

    pub fn go(self, place: Offset, speed: f64) -> Self {
        let (time, last) = self.end();
        self.reach(place, time + gap(last, place) / speed)
    }

    pub fn stay(self, seconds: f64) -> Self {
        let (time, place) = self.end();
        self.reach(place, time + seconds)
    }

    pub fn at(&self, time: f64) -> Offset {
        let next = self.0.partition_point(|(knot, _)| *knot <= time);
        let (Some(&(left, from)), Some(&(arrives, to))) = (self.0.get(next.wrapping_sub(1)), self.0.get(next)) else {
            return self.0[next.saturating_sub(1)].1;
        };
        let share = (time - left) / (arrives - left);
        (from.0 + (to.0 - from.0) * share, from.1 + (to.1 - from.1) * share)
    }
}
