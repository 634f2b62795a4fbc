//! Finds the points that chains of short steps connect.

use rstar::primitives::GeomWithData;
use rstar::{AABB, PointDistance, RTree, SelectionFunction};

use super::sphere::{chord, position};
use crate::geo;

/// For each latitude and longitude, the number of the first one that steps of at most `metres` lead to. All must be on
/// the globe. A point leaves the tree once it is reached, so a dense crowd costs no more than a thin one.
pub fn chains(points: &[[f64; 2]], metres: f64) -> Vec<usize> {
    let placed = points.iter().enumerate().map(|(number, &[lat, lon])| Placed::new(position(lat, lon), number));
    let mut unreached = RTree::bulk_load(placed.collect());
    let mut labels: Vec<Option<usize>> = vec![None; points.len()];
    for first in 0..points.len() {
        let mut open = Vec::from_iter(labels[first].is_none().then_some(first));
        labels[first].get_or_insert(first);
        while let Some(from) = open.pop() {
            let [lat, lon] = points[from];
            let step = Step { points, from, centre: position(lat, lon), metres, bound: chord(metres) + ROUNDING };
            for reached in unreached.drain_with_selection_function(step) {
                open.extend(labels[reached.data].replace(first).is_none().then_some(reached.data));
            }
        }
    }
    labels.into_iter().flatten().collect()
}

type Placed = GeomWithData<[f64; 3], usize>;

struct Step<'a> {
    points: &'a [[f64; 2]],
    from: usize,
    centre: [f64; 3],
    metres: f64,
    /// No chord that is in reach is longer.
    bound: f64,
}

impl SelectionFunction<Placed> for Step<'_> {
    fn should_unpack_parent(&self, envelope: &AABB<[f64; 3]>) -> bool {
        envelope.distance_2(&self.centre) <= self.bound * self.bound
    }

    fn should_unpack_leaf(&self, leaf: &Placed) -> bool {
        let ([lat_a, lon_a], [lat_b, lon_b]) = (self.points[self.from], self.points[leaf.data]);
        leaf.distance_2(&self.centre) <= self.bound * self.bound
            && geo::distance(lat_a, lon_a, lat_b, lon_b) <= self.metres
    }
}

/// In metres, far above the error of a position.
const ROUNDING: f64 = 1e-4;

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    #[test]
    fn labels_are_those_that_all_pairs_give() {
        for seed in 0..120 {
            let mut random = ChaCha8Rng::seed_from_u64(seed);
            let [lat, lon] = [[-22.9, -43.3], [89.999, 0.0], [10.0, 179.999]][seed as usize % 3];
            let mut near = |centre: f64| centre + f64::from(random.random_range(0..40)) * 5e-5;
            let points = Vec::from_iter((0..seed).map(|_| [near(lat).min(90.0), (near(lon) + 180.0) % 360.0 - 180.0]));
            let gap = |a: usize, b: usize| geo::distance(points[a][0], points[a][1], points[b][0], points[b][1]);
            for metres in [-1.0, 0.0, 20.0, if seed > 1 { gap(0, 1) } else { 1.0 }, f64::INFINITY] {
                let mut slow = Vec::from_iter(0..points.len());
                for (a, b) in (0..points.len()).flat_map(|a| (0..a).map(move |b| (a, b))) {
                    let (kept, gone) = (slow[a].min(slow[b]), slow[a].max(slow[b]));
                    if gap(a, b) <= metres {
                        slow.iter_mut().filter(|label| **label == gone).for_each(|label| *label = kept);
                    }
                }
                assert_eq!(chains(&points, metres), slow, "seed {seed}, {metres} m");
            }
        }
    }
}
