//! Random numbers that follow from a seed.

use std::hash::{BuildHasher, BuildHasherDefault, Hash};
use std::time::Duration;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use throng_model::StableHasher;

pub fn generator(seed: u64, stream: u64) -> ChaCha8Rng {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    random.set_stream(stream);
    random
}

/// Each purpose has numbers of its own, so that turning one model on changes no other.
pub fn generator_for(seed: u64, purpose: impl Hash) -> ChaCha8Rng {
    generator(seed, BuildHasherDefault::<StableHasher>::default().hash_one(purpose))
}

/// With a mean of 1.
pub fn exponential(random: &mut ChaCha8Rng) -> f64 {
    -(1.0 - random.random::<f64>()).ln()
}

/// With a mean of 0 and a deviation of 1.
pub fn gaussian(random: &mut ChaCha8Rng) -> f64 {
    (2.0 * exponential(random)).sqrt() * random.random_range(0.0..std::f64::consts::TAU).cos()
}

/// Until something that is as likely at any moment.
pub fn wait(mean: Duration, random: &mut ChaCha8Rng) -> Duration {
    mean.mul_f64(exponential(random))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_are_exponential_about_their_mean() {
        let (mean, mut random) = (Duration::from_secs(10), generator_for(1, "test"));
        let waits = Vec::from_iter((0..10_000).map(|_| wait(mean, &mut random)));
        assert!((97_000..103_000).contains(&waits.iter().sum::<Duration>().as_secs()));
        assert!((3_500..3_860).contains(&waits.iter().filter(|&&wait| wait > mean).count()));
    }
}
