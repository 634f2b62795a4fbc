//! Bounds on a set of points, which can decide all the pairs of two sets at once.

use super::sphere::{ABSOLUTE_GUARD, NO_ROLE, RELATIVE_GUARD, chord, squared_gap};

#[derive(Clone, Copy, Default)]
pub(super) struct Ball {
    pub centre: [f64; 3],
    pub radius: f64,
    pub probe_reach: Span,
    pub target_reach: Span,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Span {
    pub min: f32,
    pub max: f32,
}

/// What holds for every pair of a probe in one ball and a target in another.
pub(super) enum Verdict {
    In,
    Out,
    Unsure,
}

impl Ball {
    pub fn point(centre: [f64; 3], probe_reach: f32, target_reach: f32) -> Self {
        let only = |reach| Span { min: reach, max: reach };
        Self { centre, radius: 0.0, probe_reach: only(probe_reach), target_reach: only(target_reach) }
    }

    /// This ball must hold a probe.
    #[inline(always)]
    pub fn judge(&self, targets: &Self) -> Verdict {
        let gap = squared_gap(self.centre, targets.centre);
        let blur = self.radius + targets.radius + ABSOLUTE_GUARD;
        let widened = |probe: f32, target: f32, guard: f64| {
            let (probe, target) = (f64::from(probe), f64::from(target));
            chord(probe + target + guard * (probe.abs() + target.abs()))
        };
        let outer = widened(self.probe_reach.max, targets.target_reach.max, RELATIVE_GUARD) + blur;
        if targets.target_reach.max == NO_ROLE || gap > outer * outer.abs() {
            return Verdict::Out;
        }
        let inner = widened(self.probe_reach.min, targets.target_reach.min, -RELATIVE_GUARD) - blur;
        if gap < inner * inner.abs() { Verdict::In } else { Verdict::Unsure }
    }

    /// Moves and sizes the ball to hold these points, of which there must be some.
    pub fn enclose_points(&mut self, [x, y, z]: [&[f64]; 3]) {
        let points = || x.iter().zip(y).zip(z).map(|((&x, &y), &z)| [x, y, z]);
        let sum = points().fold([0.0; 3], |sum, point| [sum[0] + point[0], sum[1] + point[1], sum[2] + point[2]]);
        self.centre = sum.map(|sum| sum / x.len() as f64);
        let gaps = points().map(|point| squared_gap(point, self.centre));
        self.radius = gaps.fold(0.0, |most, gap| if gap > most { gap } else { most }).sqrt();
    }

    /// Moves and sizes the ball to hold two others.
    pub fn enclose_balls(&mut self, a: &Self, b: &Self) {
        let gap = squared_gap(a.centre, b.centre).sqrt();
        let share = if gap > 0.0 { ((gap + b.radius - a.radius) / (2.0 * gap)).clamp(0.0, 1.0) } else { 0.0 };
        self.centre = std::array::from_fn(|axis| a.centre[axis] + share * (b.centre[axis] - a.centre[axis]));
        // Measured from the centre as it was rounded, and rounded up, so that no error adds up over the levels.
        let farthest = |ball: &Self| squared_gap(self.centre, ball.centre).sqrt() + ball.radius;
        self.radius = farthest(a).max(farthest(b)) * (1.0 + 4.0 * f64::EPSILON);
    }
}
