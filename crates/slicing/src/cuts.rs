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

    pub fn slices(&self) -> u32 {
        self.0.len() as u32 + 1
    }

    #[inline]
    pub fn slice_of(&self, code: u64) -> u32 {
        self.0.partition_point(|&first| first <= code) as u32
    }
}
