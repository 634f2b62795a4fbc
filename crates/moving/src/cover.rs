//! The constrained set cover: which of the predicted places get a graph.

use crate::{CoverPolicy, Guess, Place};

pub(crate) struct Cover {
    pub policy: CoverPolicy,
    /// A graph covers the places this near to its centre.
    pub tolerance: f64,
    pub most: usize,
}

impl Cover {
    /// Takes the places in the policy's order, and gives a graph to each that none covers yet, if `budget` can pay for
    /// it. `site` says where a place's graph would be centred, given those chosen so far. Returns the centres.
    pub fn choose(
        &self,
        guesses: &[Guess],
        budget: &mut u64,
        cost: impl Fn(Place) -> u64,
        site: impl Fn(Place, &[Place]) -> Place,
    ) -> Vec<Place> {
        let rank = |guess: &Guess| match self.policy {
            CoverPolicy::Probability => 0.0,
            CoverPolicy::Cost => cost(guess.place) as f64,
            CoverPolicy::Both => (1.0 - guess.probability) * cost(guess.place) as f64,
        };
        let mut ranked: Vec<_> = guesses.iter().map(|guess| (rank(guess), guess)).collect();
        ranked.sort_by(|a, b| a.0.total_cmp(&b.0).then(b.1.probability.total_cmp(&a.1.probability)));
        let mut chosen: Vec<Place> = Vec::new();
        for (_, guess) in ranked {
            if chosen.len() == self.most {
                break;
            }
            if chosen.iter().any(|centre| centre.distance(guess.place) <= self.tolerance) {
                continue;
            }
            let centre = site(guess.place, &chosen);
            if let Some(left) = budget.checked_sub(cost(centre)) {
                *budget = left;
                chosen.push(centre);
            }
        }
        chosen
    }
}
