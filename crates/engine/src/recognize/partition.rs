//! The partial matches of one partition.

use std::collections::VecDeque;

use hashbrown::HashSet;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use throng_epl::Reporting;
use throng_model::Time;

use super::RecognizePlan;
use super::path::Path;
use super::report::Waiting;
use super::view::View;
use crate::eval::{Env, Moment};
use crate::operator::{Entry, Match};
use crate::{Limits, Overflow};

/// Its lists are flat, so that nothing recurses as deep as a match is long.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Partition {
    /// From the first that a match or `prev` can read. A row's number is its place here.
    pub rows: VecDeque<Held>,
    /// By first row, and then by preference. All of them end at the last row.
    pub partials: SmallVec<[Partial; 2]>,
    /// By first row.
    pub waiting: Vec<Waiting>,
    /// What it counted for against the limit, when it was last tidied.
    pub weight: usize,
    /// When the first of the waiting matches was due, likewise.
    pub due: Option<Time>,
    /// The fewest partial matches that it has had since the redundant ones were last dropped.
    pruned: usize,
    /// Whether rows have entered against the order of their ids, as those of a sorted batch do.
    shuffled: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Held {
    /// A copy, so that a partition's rows lie together in memory.
    pub entry: Entry,
    pub entered: Time,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Partial {
    pub place: u16,
    pub path: Path,
}

/// What a partition is told when it acts.
pub struct Turn<'a, 'm> {
    pub plan: &'a RecognizePlan,
    pub moment: Moment<'m>,
    pub limits: &'a Limits,
    pub found: &'a mut Vec<Match>,
}

impl Partition {
    pub fn enter(&mut self, entry: &Entry, turn: &mut Turn) -> Result<(), Overflow> {
        self.shuffled =
            turn.plan.windowed && self.rows.back().is_some_and(|last| self.shuffled || last.entry.order > entry.order);
        self.rows.push_back(Held { entry: entry.clone(), entered: turn.moment.now });
        self.step(self.rows.len() - 1, turn)?;
        let at_once = turn.plan.clause.reporting == Reporting::AtOnce;
        if at_once {
            self.report_complete(turn)?;
        } else {
            self.hold_complete(turn);
        }
        self.prune(turn.plan);
        if !at_once {
            self.release(turn.plan, turn.moment, turn.found);
        }
        Ok(())
    }

    pub fn leave(&mut self, entry: &Entry, turn: &mut Turn) -> Result<(), Overflow> {
        let Some(first) = self.partials.first().map(|partial| partial.path.start) else { return Ok(()) };
        if !self.shuffled && entry.order < self.rows[first].entry.order {
            return Ok(());
        }
        match (first..self.rows.len()).find(|&row| self.rows[row].entry.order == entry.order) {
            None => return Ok(()),
            Some(row) if row == first => self.end_partials_before(first + 1),
            // The rows on either side of it become neighbours, so the partial matches are found anew.
            Some(row) => {
                self.rows.remove(row);
                self.waiting.retain(|waiting| !(waiting.path.start..waiting.path.end).contains(&row));
                self.waiting.iter_mut().filter(|w| w.path.start > row).for_each(|waiting| waiting.path.shift(1));
                self.partials.clear();
                for row in first..self.rows.len() {
                    self.step(row, turn)?;
                    self.prune(turn.plan);
                }
            }
        }
        self.release(turn.plan, turn.moment, turn.found);
        Ok(())
    }

    /// Offers a row to each partial match, and to a new one.
    fn step(&mut self, row: usize, turn: &mut Turn) -> Result<(), Overflow> {
        let RecognizePlan { clause, automaton, shared, alone, .. } = turn.plan;
        let (rows, moment, most) = (&self.rows, turn.moment, turn.limits.partial_matches);
        // A bit for each of the first variables: whether its verdict on this row is known, and whether it takes it.
        let (mut known, mut taking) = (0u64, 0u64);
        let mut takes = |path: &mut Path, variable: u16| {
            let number = usize::from(variable);
            let bit = if shared[number] { 1u64.checked_shl(variable.into()).unwrap_or(0) } else { 0 };
            if known & bit != 0 {
                return taking & bit != 0;
            }
            let verdict = match &alone[number] {
                Some(condition) => Env::at(&rows[row].entry.row, moment).holds(condition),
                None => {
                    path.push(variable);
                    let verdict =
                        View::new(clause, rows, path, moment).env().holds(&clause.variables[number].condition);
                    path.pop();
                    verdict
                }
            };
            (known, taking) = (known | bit, if verdict { taking | bit } else { taking });
            verdict
        };
        let variable = |place: u16| automaton.places[usize::from(place)].variable;
        // The ways that branch off, each with how many of the others come before it.
        let (mut weight, mut kept, mut forks) = (0, 0, Vec::new());
        let mut go_on = |Partial { place, path }: &mut Partial| {
            let mut way = None;
            for &next in &automaton.places[usize::from(*place)].next {
                // Only a real choice copies the path: the last way takes it over.
                if takes(path, variable(next))
                    && let Some(earlier) = way.replace(next).filter(|_| weight <= most)
                {
                    let mut path = path.fork();
                    path.push(variable(earlier));
                    weight += path.weight();
                    forks.push((kept, Partial { place: earlier, path }));
                }
            }
            let Some(last) = way else { return false };
            path.push(variable(last));
            (*place, weight, kept) = (last, weight + path.weight(), kept + 1);
            true
        };
        self.partials.retain(&mut go_on);
        let mut fresh = Partial { place: 0, path: Path::new(row) };
        if go_on(&mut fresh) {
            self.partials.push(fresh);
        }
        if weight > most {
            return Err(Overflow::PartialMatches(most));
        }
        if !forks.is_empty() {
            let mut forks = forks.into_iter().peekable();
            for (number, partial) in std::mem::take(&mut self.partials).into_iter().enumerate() {
                self.partials.extend(
                    std::iter::from_fn(|| forks.next_if(|(before, _)| *before == number)).map(|(_, fork)| fork),
                );
                self.partials.push(partial);
            }
        }
        Ok(())
    }

    /// Drops the partial matches that can take no more rows, and now and then those that a preferred one stands in for.
    fn prune(&mut self, plan: &RecognizePlan) {
        self.partials.retain(|partial| !plan.automaton.places[usize::from(partial.place)].next.is_empty());
        self.pruned = self.pruned.min(self.partials.len());
        if self.partials.len() > FEW.max(2 * self.pruned) {
            let mut seen = HashSet::new();
            self.partials
                .retain(|partial| plan.signature(&partial.path).is_none_or(|s| seen.insert((partial.place, s))));
            self.pruned = self.partials.len();
        }
    }

    /// The number of the partial matches that began before this row.
    pub fn partials_before(&self, row: usize) -> usize {
        self.partials.partition_point(|partial| partial.path.start < row)
    }

    pub fn end_partials_before(&mut self, row: usize) {
        self.partials.drain(..self.partials_before(row));
    }

    /// Frees the rows that nothing can read any more, and brings `weight` and `due` up to date.
    pub fn tidy(&mut self, plan: &RecognizePlan) {
        let firsts = [self.partials.first().map(|p| p.path.start), self.waiting.first().map(|w| w.path.start)];
        let first = firsts.into_iter().flatten().min().unwrap_or(self.rows.len());
        let unread = first.saturating_sub(plan.clause.lookback);
        self.weight = self.rows.len() - first;
        (0..unread).for_each(|_| drop(self.rows.pop_front()));
        for Partial { path, .. } in &mut self.partials {
            path.shift(unread);
            self.weight += path.weight();
        }
        for Waiting { path, .. } in &mut self.waiting {
            path.shift(unread);
            self.weight += if plan.clause.all_rows { path.end - path.start } else { path.weight() };
        }
        self.due = self.waiting.iter().filter_map(|waiting| waiting.due).min();
        if self.rows.capacity() > 4 * (self.rows.len() + FEW) {
            self.rows.shrink_to(2 * self.rows.len());
        }
        if self.partials.capacity() > 4 * (self.partials.len() + FEW) {
            self.partials.shrink_to_fit();
        }
    }
}

/// So many rows or partial matches cost less to keep than to look into.
const FEW: usize = 8;
