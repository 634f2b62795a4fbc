use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

/// Divides a stage into slices. Each key or position has a 64-bit code, and each slice is a range of codes. This holds
/// the first code of each slice but the first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cuts(Vec<u64>);

impl Cuts {
    pub fn even(slices: usize) -> Self {
        Cuts((1..slices).map(|slice| (((slice as u128) << 64) / slices as u128) as u64).collect())
    }

    /// Gives each slice an equal share of these codes.
    pub fn dividing(mut codes: Vec<u64>, slices: usize) -> Self {
        if codes.is_empty() {
            return Cuts::even(slices);
        }
        codes.sort_unstable();
        Cuts((1..slices).map(|slice| codes[slice * codes.len() / slices]).collect())
    }

    /// `firsts` must not decrease.
    pub(crate) fn at(firsts: Vec<u64>) -> Self {
        Cuts(firsts)
    }

    /// The first code of a slice and the last.
    pub(crate) fn bounds(&self, slice: u32) -> [u64; 2] {
        let first = slice.checked_sub(1).map_or(0, |before| self.0[before as usize]);
        [first, self.0.get(slice as usize).map_or(u64::MAX, |next| next.saturating_sub(1)).max(first)]
    }

    pub fn slices(&self) -> u32 {
        self.0.len() as u32 + 1
    }

    /// The slices of an `old` cut that hold the state of one of these. It is never empty, since some state is in every
    /// slice, and the first slice also takes over the events that have no position.
    pub fn overlapping(&self, slice: u32, old: &Cuts) -> RangeInclusive<u32> {
        let first = slice.checked_sub(1).map_or(0, |before| old.slice_of(self.0[before as usize]));
        let last = self.0.get(slice as usize).map_or(u64::MAX, |next| next.saturating_sub(1));
        first..=old.slice_of(last).max(first)
    }

    #[inline]
    pub fn slice_of(&self, code: u64) -> u32 {
        self.0.partition_point(|&first| first <= code) as u32
    }
}
