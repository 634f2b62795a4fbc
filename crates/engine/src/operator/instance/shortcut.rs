//! Runs a statement that holds no events itself. Its rows get the places that they would have by the long way.

use throng_epl::Action;
use throng_model::{Order, Rank, Row};

use super::sources::{Section, section};
use super::{Instance, Turn};
use crate::eval::Env;
use crate::operator::scene::Scene;
use crate::operator::{Arrival, merge};
use crate::output::{Fired, Output};
use crate::plan::Shortcut;

impl Instance {
    /// Nothing if the statement must go the long way.
    #[inline]
    pub fn cut_short(&mut self, turn: &Turn, arrival: &Arrival, out: &mut Output) -> Option<Fired> {
        let (statement, shortcut) =
            (&turn.step.statement, turn.step.shortcut.as_ref().filter(|_| turn.area.is_none())?);
        let scene = &turn.scene(&self.subqueries, &self.feeds, out);
        let admits = |row: &Row| Env::at(row, scene.moment()).holds(&statement.sources[0].filter);
        let windows = || section(Section::Windows);
        Some(match (shortcut, &statement.action, arrival.event()) {
            (Shortcut::Departures, ..) => out.part(windows, true, |out| {
                let mut left = arrival.left().iter().filter(|entry| admits(&entry.row));
                left.try_fold(false, |any, entry| Ok(project(scene, (&entry.order, &entry.row), true, out)? || any))
            }),
            (Shortcut::Project, _, Some(event)) => match admits(event.1) {
                true => out.part(windows, true, |out| project(scene, event, false, out)),
                false => Ok(false),
            },
            (Shortcut::Fold, _, Some(event)) => {
                let passes = admits(event.1) && Env::at(event.1, scene.moment()).holds(&statement.condition);
                let whole = self.whole.as_mut()?;
                if passes { whole.add_unheld(turn.step, event, out).map(|()| false) } else { Ok(false) }
            }
            (Shortcut::Fold, ..) => {
                let whole = self.whole.as_mut()?;
                match arrival.take_folded() {
                    Some(all) => whole.add_folded(all, out).map(|()| false),
                    None => out.part(windows, true, |out| whole.finish(turn.step, out)),
                }
            }
            (Shortcut::Merge { wanted, rest, .. }, Action::Merge(clauses), Some((order, row))) => {
                let by_key = (out.stores.latest(statement.target)?, &wanted[..], rest);
                let merge = |out: &mut Output| merge::merge_by_key(scene, clauses, row, by_key, out);
                match admits(row) {
                    true => out.part(windows, true, |out| out.part(|| Rank::new(&[0], [order]), false, merge)),
                    false => Ok(false),
                }
            }
            _ => return None,
        })
    }
}

#[inline]
fn project(scene: &Scene, (order, row): (&Order, &Row), leaving: bool, out: &mut Output) -> Fired {
    let (statement, env) = (&scene.step.statement, Env::at(row, scene.moment()).leaving(leaving));
    let passes = env.holds(&statement.condition) && env.holds(&statement.having);
    if passes && out.wanted {
        out.project(statement.target, || Rank::new(&[leaving.into(), 0], [order; 2]), &env, &statement.columns)?;
    }
    Ok(passes)
}
