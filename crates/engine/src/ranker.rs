//! Gives the rows of one firing their ranks.

use throng_model::Rank;

/// Where one slice gives all the rows of a firing, they are counted. Otherwise each tells its place by the events that made
/// it, and only those that tell the same are counted. Either way, operators must give them in the order of their ranks.
#[derive(Default)]
pub struct Ranker {
    /// Whether other slices may be giving rows too.
    pub tells: bool,
    /// The part of the firing that is under way.
    pub within: Rank,
    /// By `Series`: the last place, and how many have had it.
    counts: [(Rank, u32); 3],
}

/// Each is counted by itself.
#[derive(Clone, Copy)]
pub enum Series {
    Emitted,
    /// What the statement makes and keeps.
    Kept,
    /// News of a named window.
    Changes,
}

impl Ranker {
    #[inline]
    pub fn new(tells: bool) -> Self {
        Ranker { tells, ..Ranker::default() }
    }

    pub fn next(&mut self, series: Series, told: impl FnOnce() -> Rank) -> Rank {
        let place = if self.tells { self.within.then(told()) } else { self.within.clone() };
        let (last, count) = &mut self.counts[series as usize];
        debug_assert!(*last <= place, "rows must come in the order of their ranks");
        if *last != place {
            (*last, *count) = (place, 0);
        }
        *count += 1;
        last.counted(*count)
    }
}
