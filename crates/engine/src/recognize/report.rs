//! Which complete matches are reported, and when.

use serde::{Deserialize, Serialize};
use throng_epl::{Reporting, Skip};
use throng_model::time::MAX_PERIOD;
use throng_model::{Row, Time};

use super::RecognizePlan;
use super::partition::{Partition, Turn};
use super::path::Path;
use super::view::View;
use crate::Overflow;
use crate::eval::{Env, Moment};
use crate::operator::Match;

/// A complete match that is held back, as a longer one from the same row may take its place.
#[derive(Clone, Serialize, Deserialize)]
pub struct Waiting {
    pub path: Path,
    pub due: Option<Time>,
}

impl Partition {
    /// Reports the matches that end at the last row: all, or the preferred one of each first row that is not skipped.
    pub fn report_complete(&mut self, turn: &mut Turn) -> Result<(), Overflow> {
        let RecognizePlan { clause, automaton, .. } = turn.plan;
        let (mut resume, mut reported) = (0, None);
        for partial in self.partials.iter().filter(|partial| automaton.places[usize::from(partial.place)].accepts) {
            let path = &partial.path;
            if clause.all_matches || path.start >= resume && reported != Some(path.start) {
                self.report(path, turn.plan, turn.moment, turn.found);
                turn.limits.check_rows(turn.found.len())?;
                (resume, reported) = (resumes_at(clause.skip, path), Some(path.start));
            }
        }
        if resume > 0 {
            self.end_partials_before(resume);
        }
        Ok(())
    }

    /// Lets the matches that end at the last row wait.
    pub fn hold_complete(&mut self, turn: &mut Turn) {
        let RecognizePlan { clause, automaton, .. } = turn.plan;
        for partial in self.partials.iter().filter(|partial| automaton.places[usize::from(partial.place)].accepts) {
            let path = &partial.path;
            let after = self.waiting.partition_point(|waiting| waiting.path.start <= path.start);
            let due = match self.waiting[..after].last_mut().filter(|rival| rival.path.start == path.start) {
                Some(rival) if clause.all_matches => rival.due,
                Some(rival) => {
                    if rival.path.end < path.end {
                        rival.path = path.fork();
                    }
                    continue;
                }
                None => clause.interval.as_ref().map(|interval| {
                    let first = &self.rows[path.start];
                    let seconds = Env::<Row>::at(&first.entry.row, turn.moment).number(interval);
                    first.entered + ((seconds * 1_000.0).round() as i64).clamp(0, MAX_PERIOD)
                }),
            };
            self.waiting.insert(after, Waiting { path: path.fork(), due });
        }
    }

    /// Reports the matches that have waited long enough.
    pub fn release(&mut self, plan: &RecognizePlan, moment: Moment, found: &mut Vec<Match>) {
        let (skip, reporting) = (plan.clause.skip, plan.clause.reporting);
        let mut waiting = std::mem::take(&mut self.waiting);
        // With `all matches`, those of one first row go together.
        let (mut resume, mut reported, mut passed_over) = (0, None, None);
        waiting.retain(|Waiting { path, due }| {
            let together = reported == Some(path.start);
            if !together && path.start < resume {
                return false;
            }
            let in_turn = skip != Skip::ToCurrentRow;
            let rivals_from = if in_turn && reporting == Reporting::Maximal { resume } else { path.start };
            let ended = reporting != Reporting::AtInterval
                && self.partials_before(rivals_from) >= self.partials_before(path.start + 1)
                && !(in_turn && passed_over.is_some_and(|earlier| earlier >= resume));
            if !(together || ended || due.is_some_and(|due| due <= moment.now)) {
                passed_over = Some(path.start);
                return true;
            }
            self.report(path, plan, moment, found);
            (resume, reported) = (resumes_at(skip, path), Some(path.start));
            false
        });
        waiting.retain(|waiting| waiting.path.start >= resume);
        self.waiting = waiting;
        self.end_partials_before(resume);
        if plan.first_wins {
            self.end_overlapped();
        }
    }

    /// Ends now what the first waiting match will end anyway, so that a long run does not begin a match at each row.
    fn end_overlapped(&mut self) {
        let Some(start) = self.waiting.first().map(|first| first.path.start) else { return };
        if self.partials_before(start) == 0 {
            let own = self.waiting.partition_point(|waiting| waiting.path.start == start);
            let end = self.waiting[own - 1].path.end;
            self.waiting.drain(own..self.waiting.partition_point(|waiting| waiting.path.start < end));
            self.partials.drain(self.partials_before(start + 1)..self.partials_before(end));
        }
    }

    fn report(&self, whole: &Path, plan: &RecognizePlan, moment: Moment, found: &mut Vec<Match>) {
        let clause = &plan.clause;
        let mut measure = |path: &Path| {
            let row = View { whole, ..View::new(clause, &self.rows, path, moment) }.env().row(&clause.measures);
            found.push(Match { row, witness: Some(self.rows[whole.start].entry.order.clone()) });
        };
        if !clause.all_rows {
            return measure(whole);
        }
        let mut path = Path::new(whole.start);
        for variable in whole.runs().flat_map(|(variable, rows)| rows.map(move |_| variable)) {
            path.push(variable);
            measure(&path);
        }
    }
}

/// The first row at which another match may have begun, once this one is reported.
fn resumes_at(skip: Skip, path: &Path) -> usize {
    match skip {
        Skip::PastLastRow => path.end,
        Skip::ToNextRow => path.start + 1,
        Skip::ToCurrentRow => 0,
    }
}
