//! Counts neighbours by walking the cells of probes and the cells of targets together.

use std::sync::atomic::{AtomicU32, Ordering};

use super::ball::Verdict;
use super::cells::Cell;
use super::grid::Grid;
use super::pairs::Pairs;
use super::sphere::NO_ROLE;

pub(super) fn count(grid: &Grid, settle: &(dyn Fn(usize, usize) -> bool + Sync)) -> Vec<u32> {
    // Each count is written once, by one thread. Being atomic lets the threads write them in the caller's order.
    let counts: Vec<_> = grid.points.lat.iter().map(|_| AtomicU32::new(0)).collect();
    if !grid.cells.is_empty() {
        Walk { grid, settle, counts: &counts }.visit(0, &mut vec![0], 0, 0, &mut Pairs::default());
    }
    counts.into_iter().map(AtomicU32::into_inner).collect()
}

struct Walk<'a> {
    grid: &'a Grid<'a>,
    settle: &'a (dyn Fn(usize, usize) -> bool + Sync),
    counts: &'a [AtomicU32],
}

impl Walk<'_> {
    /// Counts for the probes of cell `at`. `sure` targets are known to be in range of them all, and the cells in
    /// `open[from..]` are undecided. `open` is a stack, and is left as it was found.
    fn visit(&self, at: usize, open: &mut Vec<usize>, from: usize, mut sure: u32, pairs: &mut Pairs) {
        let probes = &self.grid.cells[at];
        if probes.ball.probe_reach.max == NO_ROLE {
            return;
        }
        let end = open.len();
        for entry in from..end {
            sure += self.sift(probes, open[entry], open);
        }
        match probes.halves(at) {
            None => self.finish(probes, &open[end..], sure, pairs),
            Some([first, second]) if probes.points().len() >= PARALLEL_PROBES => {
                let mut copy = open[end..].to_vec();
                rayon::join(
                    || self.visit(first, open, end, sure, pairs),
                    || self.visit(second, &mut copy, 0, sure, &mut Pairs::default()),
                );
            }
            Some(halves) => halves.into_iter().for_each(|half| self.visit(half, open, end, sure, pairs)),
        }
        open.truncate(end);
    }

    /// Returns how many targets of cell `at` are in range of all the probes, and pushes its undecided parts, cut down
    /// to the size of the probes' cell. For a leaf of probes, those are leaves.
    fn sift(&self, probes: &Cell, at: usize, open: &mut Vec<usize>) -> u32 {
        let targets = &self.grid.cells[at];
        match (probes.ball.judge(&targets.ball), targets.halves(at)) {
            (Verdict::Out, _) => 0,
            (Verdict::In, _) => targets.points().len() as u32,
            (Verdict::Unsure, Some([first, second]))
                if probes.is_leaf() || targets.ball.radius > probes.ball.radius =>
            {
                self.sift(probes, first, open) + self.sift(probes, second, open)
            }
            (Verdict::Unsure, _) => {
                open.push(at);
                0
            }
        }
    }

    fn finish(&self, probes: &Cell, leaves: &[usize], sure: u32, pairs: &mut Pairs) {
        let items = &self.grid.items;
        // A probe meets itself like any other target, and is taken off afterwards. This agrees with every clear
        // verdict.
        let meets_itself = |row: usize| items[row].probe_reach() + items[row].target_reach() > 0.0;
        let settle = |probe: usize, target: usize| {
            if probe == target {
                return meets_itself(probe);
            }
            items[target].target_reach() != NO_ROLE
                && (self.settle)(items[probe].index as usize, items[target].index as usize)
        };
        for (row, found) in probes.points().zip(pairs.count(self.grid, probes, leaves, &settle)) {
            if items[row].probe_reach() != NO_ROLE {
                let others = sure + found - u32::from(meets_itself(row));
                self.counts[items[row].index as usize].store(others, Ordering::Relaxed);
            }
        }
    }
}

/// Fewer probes stay on one thread, since waking another would cost more than it saves.
const PARALLEL_PROBES: usize = 2048;
