//! Holds both indexes against all pairs.

use std::sync::atomic::{AtomicUsize, Ordering};

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::cells::{LEAF_POINTS, PARALLEL_POINTS};
use super::sphere::HALF_TURN;
use super::{Grid, MovingGrid, Points, levels};
use crate::geo::{self, EARTH_RADIUS};

#[test]
fn random_scenes_match_all_pairs() {
    for seed in 0..150 {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let len = *[1, 2, 10, LEAF_POINTS + 1, 100, 200].choose(&mut rng).unwrap();
        Scene::random(&mut rng, len).check(1, seed);
    }
}

#[test]
fn pairs_on_and_beside_the_boundary_match_all_pairs() {
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    for (seed, &centre) in (0..).zip(&PLACES) {
        for radius in [1e-3, 1.0, 50.0, 9_999.0, 10_001.0, 3e6, HALF_TURN - 1.0, HALF_TURN] {
            // So many points at the centre that they fill cells of their own, whose bounds are then as tight as can be.
            let mut scene = Scene::default();
            let target_reach = *[0.0, radius / 3.0, -1e4 * radius].choose(&mut rng).unwrap();
            for _ in 0..*[1, LEAF_POINTS + 1].choose(&mut rng).unwrap() {
                scene.push(centre, radius - target_reach, target_reach);
            }
            for _ in 0..12 {
                let bearing = rng.random_range(0.0..360.0);
                for miss in [0.0, 1e-9, 1e-6, 1e-7 * radius, 2e-6 * radius] {
                    let place = travel(centre, bearing, radius + miss * rng.random_range(-3.0..3.0));
                    scene.push(place, radius - target_reach, target_reach);
                }
            }
            scene.check(3, seed);
        }
    }
}

#[test]
fn a_scene_large_enough_for_threads_matches_all_pairs() {
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let mut scene = Scene::default();
    for _ in 0..PARALLEL_POINTS + 500 {
        let (place, error) = (scatter(&mut rng, (10.0, 180.0), 1_200.0), rng.random_range(0.0..25.0));
        scene.push(place, if rng.random_bool(0.7) { 50.0 + error } else { f64::NAN }, error);
    }
    scene.check(97, 0);
}

#[test]
fn a_crowd_that_fills_several_batches_matches_all_pairs() {
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let mut scene = Scene::default();
    (0..1_500).for_each(|_| scene.push(scatter(&mut rng, (-22.9, -43.2), 60.0), 50.0, 0.0));
    scene.check(11, 0);
}

#[test]
fn no_points_give_no_counts() {
    assert_eq!(Grid::new(Scene::default().points()).count(|_, _| true), [0; 0]);
}

#[test]
fn identical_points_are_settled_only_when_the_reach_is_zero() {
    for (reach, count, settled) in [(50.0, 199, 0), (f64::INFINITY, 199, 0), (-1.0, 0, 0), (0.0, 199, 200 * 199)] {
        let mut scene = Scene::default();
        (0..200).for_each(|_| scene.push((45.0, 7.0), reach, 0.0));
        assert_eq!(scene.count_and_settled(), (vec![count; 200], settled), "reach {reach}");
    }
}

#[test]
fn few_pairs_are_settled_whatever_the_mix_of_reaches() {
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let mut scene = Scene::default();
    for i in 0..2_000 {
        let reach = [f64::INFINITY, 5e6, 1e300, f64::NAN].get(i % 100).copied().unwrap_or(25.0);
        scene.push(scatter(&mut rng, (0.0, 0.0), if i % 2 == 0 { 500.0 } else { HALF_TURN }), reach, reach);
    }
    let (_, settled) = scene.count_and_settled();
    assert!(settled < 200, "{settled} pairs were settled");
}

#[test]
fn the_moving_grid_visits_a_tight_superset_as_items_come_and_go() {
    for seed in 0..120 {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let scene = Scene::random(&mut rng, 200);
        let (mut grid, mut present) = (MovingGrid::default(), [false; 200]);
        for step in 0..1_200 {
            // Waves of growth and of decay, so that cells both split and merge.
            let (item, wanted) = (rng.random_range(0..200), rng.random_bool([0.9, 0.05][step / 400 % 2]));
            let (lat, lon, reach) = (scene.lat[item], scene.lon[item], scene.target_reach[item]);
            if !wanted {
                grid.remove(lat, lon, reach, |&other| other == item);
            } else if !present[item] {
                grid.insert(lat, lon, reach, item);
            }
            present[item] = wanted;
            if step % 20 == 0 {
                scene.check_moving(&grid, &present, rng.random_range(0..200), seed);
            }
        }
    }
}

#[test]
fn the_moving_grid_stops_when_told_and_removes_one_item_at_a_time() {
    let mut grid = MovingGrid::default();
    (0..100).for_each(|_| grid.insert(1.0, 2.0, 0.0, ()));
    for left in (0..100).rev() {
        let mut visits = 0;
        assert!(grid.any(1.0, 2.0, 0.0, |()| {
            visits += 1;
            visits > left / 2
        }));
        assert_eq!(visits, left / 2 + 1);
        grid.remove(1.0, 2.0, 0.0, |()| true);
    }
    assert!(!grid.any(1.0, 2.0, f64::INFINITY, |()| true));
}

#[derive(Default)]
struct Scene {
    lat: Vec<f64>,
    lon: Vec<f64>,
    probe_reach: Vec<f64>,
    target_reach: Vec<f64>,
}

impl Scene {
    fn random(rng: &mut ChaCha8Rng, len: usize) -> Self {
        let centres = [*PLACES.choose(rng).unwrap(), *PLACES.choose(rng).unwrap()];
        let scale = *[1e-3, 1.0, 50.0, 50.0, 8e3, 1e6, 1.5e7].choose(rng).unwrap();
        let spread = scale * *[0.0, 0.5, 2.0, 8.0, 1e10].choose(rng).unwrap();
        let (varied, odd) = (rng.random_bool(0.5), *[0.0, 0.0, 0.02, 0.4].choose(rng).unwrap());
        let mut scene = Self::default();
        for i in 0..len {
            let mut reach = |usual: f64| match rng.random_bool(odd) {
                true => *ODD_REACHES.choose(rng).unwrap(),
                false if varied => usual + scale * rng.random_range(-0.5..0.5),
                false => usual,
            };
            let (probe_reach, target_reach) = (reach(scale), reach(0.0));
            let place = match rng.random_range(0..40) {
                0 => *OFF_GLOBE.choose(rng).unwrap(),
                1 => centres[0],
                2..6 if i > 0 => (scene.lat[i - 1], scene.lon[i - 1]),
                6..10 => scatter(rng, centres[1], spread),
                _ => scatter(rng, centres[0], spread),
            };
            scene.push(place, probe_reach, target_reach);
            if varied && rng.random_bool(0.3) {
                let target = rng.random_range(0..=i);
                scene.probe_reach[i] = scene.distance(i, target) - scene.target_reach[target];
            }
        }
        scene
    }

    fn push(&mut self, (lat, lon): (f64, f64), probe_reach: f64, target_reach: f64) {
        self.lat.push(lat);
        self.lon.push(lon);
        self.probe_reach.push(probe_reach);
        self.target_reach.push(target_reach);
    }

    fn points(&self) -> Points<'_> {
        Points { lat: &self.lat, lon: &self.lon, probe_reach: &self.probe_reach, target_reach: &self.target_reach }
    }

    fn distance(&self, i: usize, j: usize) -> f64 {
        geo::distance(self.lat[i], self.lon[i], self.lat[j], self.lon[j])
    }

    fn play_their_roles(&self, probe: usize, target: usize) -> bool {
        let plays = |i: usize, reach: &[f64]| geo::on_globe(self.lat[i], self.lon[i]) && !reach[i].is_nan();
        plays(probe, &self.probe_reach) && plays(target, &self.target_reach)
    }

    /// Checks every `step`th probe, with `<` and with `<=`, at every level of vector instructions.
    fn check(&self, step: usize, seed: u64) {
        let len = self.lat.len();
        let grids: Vec<_> = levels().into_iter().map(|level| Grid::with_level(self.points(), level)).collect();
        for strict in [false, true] {
            let settle = |i: usize, j: usize| {
                assert!(i != j && self.play_their_roles(i, j), "seed {seed}: asked to settle {i} and {j}");
                let (distance, reach) = (self.distance(i, j), self.probe_reach[i] + self.target_reach[j]);
                if strict { distance < reach } else { distance <= reach }
            };
            let counts: Vec<_> = grids.iter().map(|grid| grid.count(settle)).collect();
            let mut found = vec![7];
            for i in (0..len).step_by(step) {
                let in_range = (0..len).filter(|&j| i != j && self.play_their_roles(i, j) && settle(i, j));
                let expected: Vec<_> = in_range.map(|j| j as u32).collect();
                for (grid, counts) in grids.iter().zip(&counts) {
                    assert_eq!(counts[i] as usize, expected.len(), "seed {seed}, probe {i}, {:?}", grid.level);
                }
                grids[i % grids.len()].find(i, settle, &mut found);
                assert_eq!(found, expected, "seed {seed}, probe {i}");
            }
        }
    }

    fn count_and_settled(&self) -> (Vec<u32>, usize) {
        let settled = AtomicUsize::new(0);
        let counts = Grid::new(self.points()).count(|i, j| {
            settled.fetch_add(1, Ordering::Relaxed);
            self.distance(i, j) <= self.probe_reach[i] + self.target_reach[j]
        });
        (counts, settled.into_inner())
    }

    fn check_moving(&self, grid: &MovingGrid<usize>, present: &[bool], probe: usize, seed: u64) {
        let mut visits = vec![0; present.len()];
        let stopped = grid.any(self.lat[probe], self.lon[probe], self.probe_reach[probe], |&item| {
            visits[item] += 1;
            false
        });
        assert!(!stopped);
        for (item, visits) in visits.into_iter().enumerate() {
            let (a, b, distance) = (self.probe_reach[probe], self.target_reach[item], self.distance(probe, item));
            let eligible = present[item] && self.play_their_roles(probe, item);
            // Near the antipode a chord hardly grows with its arc, so a guard of centimetres spans a kilometre.
            let guard = (0.02 / (distance / (2.0 * EARTH_RADIUS)).cos().abs()).min(2e3) + 4e-6 * (a.abs() + b.abs());
            let cancel = a.min(b) <= -1e30 && a.max(b) >= 1e30;
            let must = eligible && distance <= a + b;
            let may = eligible && (distance <= a + b + guard || cancel);
            assert!(
                (u8::from(must)..=u8::from(may)).contains(&visits),
                "seed {seed}: {visits} visits at {distance} m with reaches {a:e} and {b:e}"
            );
        }
    }
}

fn scatter(rng: &mut ChaCha8Rng, centre: (f64, f64), radius: f64) -> (f64, f64) {
    travel(centre, rng.random_range(0.0..360.0), radius * rng.random::<f64>().sqrt())
}

/// Where a great circle leads. It is worked out in space, so that it is precise at the poles too.
fn travel((lat, lon): (f64, f64), bearing: f64, metres: f64) -> (f64, f64) {
    let ((sin_lat, cos_lat), (sin_lon, cos_lon)) = (lat.to_radians().sin_cos(), lon.to_radians().sin_cos());
    let (along, up) = (metres / EARTH_RADIUS).sin_cos();
    let (east, north) = (along * bearing.to_radians().sin(), along * bearing.to_radians().cos());
    let (out, z) = (up * cos_lat - north * sin_lat, up * sin_lat + north * cos_lat);
    let (x, y) = (out * cos_lon - east * sin_lon, out * sin_lon + east * cos_lon);
    (z.atan2(x.hypot(y)).to_degrees(), y.atan2(x).to_degrees())
}

const PLACES: [(f64, f64); 8] = [
    (-22.9, -43.2),
    (22.9, 136.8),
    (90.0, 0.0),
    (-90.0, 77.0),
    (89.9997, -120.0),
    (0.0, 0.0),
    (0.0, -180.0),
    (65.0, 179.9999),
];

const OFF_GLOBE: [(f64, f64); 4] = [(95.0, 0.0), (0.0, -180.1), (f64::NAN, 0.0), (0.0, f64::INFINITY)];

const ODD_REACHES: [f64; 15] = [
    f64::NAN,
    f64::NAN,
    f64::INFINITY,
    f64::NEG_INFINITY,
    0.0,
    -0.0,
    -30.0,
    1e-300,
    4e6,
    HALF_TURN,
    1e12,
    50.0 - 1e12,
    f64::MAX,
    -1e300,
    1e35,
];
