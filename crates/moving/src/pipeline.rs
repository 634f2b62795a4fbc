//! Where graphs should be for the next several switches.

use crate::cover::Cover;
use crate::{Census, Circle, Cost, CoverPolicy, Eagerness, Place, Predictor, Ready, Terms};

pub(crate) struct Pipeline {
    terms: Terms,
    tolerance: f64,
    spacing: f64,
    /// The milliseconds that a graph needs to become ready. It rises at once, and falls slowly.
    processing: f64,
    cost: Cost,
    /// Those of the latest graph, which stand in for a census.
    events: u64,
}

impl Pipeline {
    pub fn new(terms: Terms) -> Pipeline {
        let (tolerance, spacing) = (terms.tolerance(), terms.spacing());
        Pipeline { terms, tolerance, spacing, processing: 0.0, cost: Cost::default(), events: 0 }
    }

    pub fn measure(&mut self, ready: &Ready) {
        let took = ready.took.max(0) as f64;
        self.processing = took.max(self.processing + (took - self.processing) * DECAY);
        self.cost.measure(ready.events, took / 1e3);
        self.events = ready.events;
    }

    /// Where events grow denser, graphs will take longer than any has so far.
    pub fn anticipate(&mut self, around: Circle, census: &impl Census) {
        if let Some(events) = census.events(&[around]) {
            let rate = events as f64 * 1e3 / self.terms.interest.max(1) as f64;
            self.processing = self.processing.max(self.cost.processing_time(rate, self.terms.interest) as f64);
        }
    }

    pub fn snap(&self, place: Place) -> Place {
        place.snapped(self.spacing)
    }

    /// The centres that should have a graph. Those that are among `held` keep theirs.
    pub fn plan(&self, anchor: Place, predictor: &impl Predictor, held: &[Place], census: &impl Census) -> Vec<Place> {
        let (terms, pace) = (&self.terms, predictor.pace());
        // What is started now, or at the next fix, is not ready before the user has come this far.
        let lead = pace.speed * (self.processing * MARGIN + pace.period as f64) / 1e3;
        let steps = match terms.eagerness {
            Eagerness::Fixed(0) => return Vec::new(),
            Eagerness::Fixed(steps) => steps,
            Eagerness::Adaptive => {
                let step = terms.sensitivity.max(pace.stride());
                ((lead / step).ceil() as u32).clamp(1, Terms::MAX_EAGERNESS)
            }
        };
        let cover = Cover { policy: terms.cover, tolerance: self.tolerance, most: terms.graphs as usize };
        let cost = |centre| match (terms.cap, terms.cover) {
            (None, CoverPolicy::Probability) => 0,
            _ => census.events(&[Circle { centre, radius: terms.radius }]).unwrap_or(self.events),
        };
        let mut budget = terms.cap.unwrap_or(u64::MAX);
        let mut planned: Vec<Place> = Vec::new();
        // The nearest step comes first, and so has the first call on the budget.
        for guesses in predictor.predict(anchor, terms.sensitivity, steps as usize) {
            // Where a restart would come too late, a graph that has drifted stays as long as it is good enough.
            let imminent = guesses.iter().any(|guess| guess.way <= lead);
            let slack = if imminent { self.tolerance } else { terms.drift.min(self.tolerance) };
            let site = |place: Place, chosen: &[Place]| {
                let free = held.iter().filter(|centre| !planned.contains(centre) && !chosen.contains(centre));
                let nearest = free.map(|centre| (centre.distance(place), *centre)).min_by(|a, b| a.0.total_cmp(&b.0));
                nearest.filter(|(offset, _)| *offset <= slack).map_or_else(|| self.snap(place), |(_, centre)| centre)
            };
            for centre in cover.choose(&guesses, &mut budget, cost, site) {
                if !planned.contains(&centre) {
                    planned.push(centre);
                }
            }
        }
        planned
    }
}

/// Users speed up, and the next graph may be slower than the last.
const MARGIN: f64 = 1.5;

/// One slow graph is forgotten after a few dozen quick ones.
const DECAY: f64 = 0.1;
