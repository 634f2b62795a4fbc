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

pub use boxes::BoxGrid;
pub use chains::chains;
pub use grid::{Grid, Points};
pub use moving::MovingGrid;
