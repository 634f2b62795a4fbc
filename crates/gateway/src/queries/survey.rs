//! Where the events around a user lie.

use throng_moving::{Census, Circle, Place};

/// A sample of the recent events in one circle.
#[derive(Default)]
pub struct Survey {
    pub area: Option<Circle>,
    pub events: u64,
    pub places: Vec<Place>,
}

impl Survey {
    pub fn covers(&self, circle: &Circle) -> bool {
        self.area.is_some_and(|area| area.centre.distance(circle.centre) + circle.radius <= area.radius)
    }
}

impl Census for Survey {
    fn events(&self, circles: &[Circle]) -> Option<u64> {
        let sampled = circles.iter().all(|circle| self.covers(circle)).then(|| self.places.events(circles))??;
        Some(sampled.saturating_mul(self.events) / self.places.len().max(1) as u64)
    }
}
