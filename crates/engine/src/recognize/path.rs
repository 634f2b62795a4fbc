//! Which variable took which row.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use throng_epl::RowAnchor;

/// The rows of a match are neighbours in their partition, which holds them. So a match needs only their numbers, and a
/// variable that takes one more row only counts it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Path {
    /// The number of its first row.
    pub start: usize,
    /// The number after that of its last row.
    pub end: usize,
    runs: SmallVec<[Run; INLINE_RUNS]>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Run {
    variable: u16,
    rows: u32,
}

impl Path {
    pub fn new(start: usize) -> Self {
        Path { start, end: start, runs: SmallVec::new() }
    }

    /// Faster than `clone`, which cannot know that runs are plain bytes.
    pub fn fork(&self) -> Self {
        Path { runs: SmallVec::from_slice(&self.runs), ..*self }
    }

    #[inline]
    pub fn push(&mut self, variable: u16) {
        self.end += 1;
        match self.runs.last_mut() {
            Some(run) if run.variable == variable => run.rows += 1,
            _ => self.runs.push(Run { variable, rows: 1 }),
        }
    }

    #[inline]
    pub fn pop(&mut self) {
        self.end -= 1;
        match self.runs.last_mut() {
            Some(run) if run.rows > 1 => run.rows -= 1,
            _ => drop(self.runs.pop()),
        }
    }

    /// Renumbers it, as this many rows before it are gone.
    pub fn shift(&mut self, rows: usize) {
        self.start -= rows;
        self.end -= rows;
    }

    /// What it counts for against the limit of partial matches.
    pub fn weight(&self) -> usize {
        1 + self.runs.len() / (2 * INLINE_RUNS)
    }

    /// Each variable in turn, with the neighbouring rows that it took.
    pub fn runs(&self) -> impl Iterator<Item = (u16, Range<usize>)> {
        self.runs.iter().scan(self.start, |next, run| {
            let first = std::mem::replace(next, *next + run.rows as usize);
            Some((run.variable, first..*next))
        })
    }

    /// The rows of one variable, or of all.
    pub fn rows(&self, of: Option<usize>) -> impl Iterator<Item = usize> {
        self.runs().filter(move |(variable, _)| is_of(of, *variable)).flat_map(|(_, rows)| rows)
    }

    pub fn count(&self, of: Option<usize>) -> usize {
        self.runs.iter().filter(|run| is_of(of, run.variable)).map(|run| run.rows as usize).sum()
    }

    #[inline]
    pub fn find(&self, anchor: RowAnchor, at_hand: usize) -> Option<usize> {
        match anchor {
            RowAnchor::AtHand => Some(at_hand),
            RowAnchor::First { of, offset } => distance(self.runs.iter(), of, offset).map(|rows| self.start + rows),
            RowAnchor::Last { of, offset } => distance(self.runs.iter().rev(), of, offset).map(|n| self.end - 1 - n),
        }
    }
}

fn is_of(of: Option<usize>, variable: u16) -> bool {
    of.is_none_or(|of| of == usize::from(variable))
}

/// How many rows of any variable come before the one that has `offset` rows of its own variable before it.
#[inline]
fn distance<'a>(runs: impl Iterator<Item = &'a Run>, of: Option<usize>, mut offset: usize) -> Option<usize> {
    let mut passed = 0;
    for run in runs {
        if is_of(of, run.variable) {
            if offset < run.rows as usize {
                return Some(passed + offset);
            }
            offset -= run.rows as usize;
        }
        passed += run.rows as usize;
    }
    None
}

/// Most patterns have no more variables than this, and need no allocation.
const INLINE_RUNS: usize = 4;
