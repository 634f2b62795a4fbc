//! The statements that change tables, named windows and variables.

use std::sync::Arc;

use throng_epl::{Clause, Effect, Expr, StreamId, StreamKind};
use throng_model::{Rank, Row};

use super::Entry;
use super::running::Rows;
use super::scene::Scene;
use super::tuple::Change;
use crate::Overflow;
use crate::eval::Env;
use crate::output::{Fired, Output, unnested};

/// What one trigger does to a store. All of it is worked out before any of it is done.
#[derive(Default)]
pub struct Edit {
    /// Each with what takes its place, if anything.
    changed: Vec<(Arc<Entry>, Option<Row>)>,
    added: Vec<Row>,
}

impl Edit {
    pub fn deleting(rows: &[Change]) -> Self {
        Edit { changed: rows.iter().map(|row| (row.entries[1].clone(), None)).collect(), added: Vec::new() }
    }

    /// An updated row of a named window is a new one, whose time in the window starts again.
    pub fn apply(self, store: StreamId, out: &mut Output) -> Result<(), Overflow> {
        out.check()?;
        if matches!(out.way.plan.program.streams[store].kind, StreamKind::Table(_)) {
            self.changed.iter().try_for_each(|(old, new)| out.stores.update(store, old, new.as_ref(), out.limits))?;
            return self.added.into_iter().try_for_each(|row| out.put(store, Rank::default, row));
        }
        let (old, updated): (Vec<_>, Vec<_>) = self.changed.into_iter().unzip();
        let new = updated.into_iter().flatten().chain(self.added).map(|row| Entry::new(out.stamp(Rank::default), row));
        let new: Vec<_> = new.collect();
        out.changed(store, out.stores.exchange(store, [&old, &new], out.clock(), out.limits)?)
    }
}

/// `rows` pairs the trigger with each row that matches it. Says whether any row went to another stream.
pub fn merge(scene: &Scene, clauses: &[Clause], trigger: &Arc<Entry>, rows: &[Change], out: &mut Output) -> Fired {
    let (store, mut edit, mut elsewhere) = (scene.step.statement.target, Edit::default(), Vec::new());
    let unmatched = rows.is_empty().then(Entry::missing);
    for old in rows.iter().map(|row| &row.entries[1]).chain(&unmatched) {
        let mut row = [trigger.clone(), old.clone(), old.clone()];
        let holds = |row: &[Arc<Entry>], condition| Env::at(row, scene.moment()).holds(condition);
        let clause =
            clauses.iter().find(|clause| clause.matched == unmatched.is_none() && holds(&row, &clause.condition));
        let (mut deleted, mut updated) = (false, false);
        for (condition, effect) in clause.iter().flat_map(|clause| &clause.effects) {
            match effect {
                _ if !holds(&row, condition) => {}
                Effect::Delete => deleted = true,
                Effect::Update(assignments) => {
                    updated = true;
                    for (field, value) in assignments {
                        let mut values = row[1].row.to_vec();
                        values[*field] = Env::at(&row[..], scene.moment()).value(value);
                        row[1] = Entry::new(old.order.clone(), Row::new(values));
                    }
                }
                Effect::Insert { target, columns } => {
                    for new in unnested(Env::at(&row[..], scene.moment()).row(columns), columns) {
                        if *target == store { edit.added.push(new) } else { elsewhere.push((*target, new)) }
                    }
                    out.limits.check_rows(edit.added.len() + elsewhere.len())?;
                }
            }
        }
        edit.changed.extend((deleted || updated).then(|| (old.clone(), (!deleted).then(|| row[1].row.clone()))));
    }
    let any = !elsewhere.is_empty();
    elsewhere.into_iter().try_for_each(|(target, row)| out.put(target, Rank::default, row))?;
    edit.apply(store, out).map(|()| any)
}

pub fn set(scene: &Scene, assignments: &[(StreamId, Expr)], rows: &[Change], out: &Output) -> Result<(), Overflow> {
    for row in rows {
        for (variable, value) in assignments {
            let value = Env::at(&row.entries[..], scene.moment()).value(value);
            out.check()?;
            scene.stores.set(*variable, value);
        }
    }
    Ok(())
}

/// `into table`. `places` tells which of the table's aggregates each of the statement's is.
pub fn accumulate(scene: &Scene, places: &[usize], rows: &Rows, out: &mut Output) -> Result<(), Overflow> {
    let (statement, limits) = (&scene.step.statement, out.limits);
    for (leaving, change) in
        [false, true].into_iter().flat_map(|leaving| rows[usize::from(leaving)].iter().map(move |row| (leaving, row)))
    {
        let env = Env::at(&change.entries[..], scene.moment());
        let stamp = || out.stamp(|| change.rank(&[leaving.into()]));
        scene.stores.accumulate(statement.target, &env.key(&statement.group_by), stamp, limits, |accumulators| {
            for (aggregate, &place) in statement.aggregates.iter().zip(places) {
                accumulators[place].apply(aggregate, &env, if leaving { -1 } else { 1 });
            }
        })?;
    }
    Ok(())
}
