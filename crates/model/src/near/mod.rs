//! Finds the points that lie within reach of each other. `docs/kernel.md` says why the answers are exact.

mod ball;
mod boxes;
mod cells;
mod chains;
mod count;
mod grid;
mod moving;
mod pairs;
mod sphere;
#[cfg(test)]
mod tests;

use fearless_simd::{Level, Simd};

pub use boxes::BoxGrid;
pub use chains::chains;
pub use grid::{Grid, Points};
pub use moving::MovingGrid;

/// Every level of vector instructions that this processor can run, the best last.
pub fn levels() -> Vec<Level> {
    let best = Level::new();
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    let lower = [best.as_sse2().map(Simd::level), best.as_sse4_2().map(Simd::level), best.as_avx2().map(Simd::level)];
    #[cfg(not(any(target_arch = "x86", target_arch = "x86_64")))]
    let lower = [fearless_simd::dispatch!(Level::baseline(), simd => Some(Simd::level(simd)))];
    let mut levels: Vec<_> = lower.into_iter().flatten().chain([best]).collect();
    levels.dedup_by_key(|level| std::mem::discriminant(level));
    levels
}
