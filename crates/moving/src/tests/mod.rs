//! Seeded tests of each part against a plain reading of what it promises.

mod choices;
mod flights;
mod geometry;
mod predictions;
mod switches;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::Place;
use crate::predict::plane::{Plane, Point};

/// A town, the antimeridian, both poles, and beside one.
const ORIGINS: [Place; 5] = [
    Place { lat: 33.75, lon: -84.39 },
    Place { lat: -16.8, lon: 179.9995 },
    Place { lat: 90.0, lon: 0.0 },
    Place { lat: -90.0, lon: 77.0 },
    Place { lat: 89.999, lon: -180.0 },
];

/// A generator and an origin for each seed.
fn cases(count: u64) -> impl Iterator<Item = (ChaCha8Rng, Place)> {
    (0..count).map(ChaCha8Rng::seed_from_u64).zip(ORIGINS.into_iter().cycle())
}

fn moved(origin: Place, east: f64, north: f64) -> Place {
    Plane::around(origin).place(Point(east, north))
}

fn near(random: &mut ChaCha8Rng, origin: Place, metres: f64) -> Place {
    moved(origin, random.random_range(-metres..metres), random.random_range(-metres..metres))
}

fn one_of<T: Copy>(random: &mut ChaCha8Rng, choices: &[T]) -> T {
    choices[random.random_range(0..choices.len())]
}
