//! The partial matches of one partition.

use std::collections::VecDeque;
use std::sync::Arc;

use hashbrown::HashSet;
use serde::{Deserialize, Serialize};
use smallvec::{SmallVec, smallvec};
use throng_epl::{Expr, Reporting};
use throng_model::Time;

use super::RecognizePlan;
use super::path::Path;
use super::report::Waiting;
use super::view::View;
use crate::eval::Moment;
use crate::operator::{Entry, Match};
use crate::{Limits, Overflow};

/// Its lists are flat, so that nothing recurses as deep as a match is long.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Partition {
    /// From the first that a match or `prev` can read. A row's number is its place here.
    pub rows: VecDeque<Held>,
    /// By first row, and then by preference. All of them end at the last row.
    pub partials: Vec<Partial>,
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
    pub entry: Arc<Entry>,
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
    /// Empty. It is only kept for its memory.
    pub scratch: &'a mut Vec<Partial>,
}

impl Partition {
    pub fn enter(&mut self, entry: &Arc<Entry>, turn: &mut Turn) -> Result<(), Overflow> {
        self.shuffled = self.rows.back().is_some_and(|last| self.shuffled || last.entry.order > entry.order);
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
        let RecognizePlan { clause, automaton, shared, .. } = turn.plan;
        let (rows, moment, most) = (&self.rows, turn.moment, turn.limits.partial_matches);
        let mut verdicts: SmallVec<[Option<bool>; 16]> = smallvec![None; shared.len()];
        let mut takes = |path: &mut Path, variable: u16| {
            let number = usize::from(variable);
            verdicts[number].unwrap_or_else(|| {
                let condition: &Expr = &clause.variables[number].condition;
                path.push(variable);
                let verdict = View::new(clause, rows, path, moment).env().holds(condition);
                path.pop();
                verdicts[number] = shared[number].then_some(verdict);
                verdict
            })
        };
        let variable = |place: u16| automaton.places[usize::from(place)].variable;
        let mut weight = 0;
        for Partial { place, mut path } in self.partials.drain(..).chain([Partial { place: 0, path: Path::new(row) }]) {
            let mut go_on = |place, mut path: Path| {
                path.push(variable(place));
                weight += path.weight();
                turn.scratch.push(Partial { place, path });
            };
            // Only a real choice copies the path: the last way takes it over.
            let mut way = None;
            for &next in &automaton.places[usize::from(place)].next {
                if takes(&mut path, variable(next))
                    && let Some(earlier) = way.replace(next)
                {
                    go_on(earlier, path.fork());
                }
            }
            if let Some(last) = way {
                go_on(last, path);
            }
            if weight > most {
                *turn.scratch = Vec::new();
                return Err(Overflow::PartialMatches(most));
            }
        }
        self.partials.append(turn.scratch);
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
            self.partials.shrink_to(2 * self.partials.len());
        }
    }
}

/// So many rows or partial matches cost less to keep than to look into.
const FEW: usize = 8;
