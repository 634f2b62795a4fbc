//! The statements that change tables, named windows and variables.

use std::cell::RefCell;
use std::sync::Arc;

use smallvec::SmallVec;
use throng_epl::{Clause, Effect, Expr, StreamId, StreamKind};
use throng_model::{Rank, Row, Value};

use super::Entry;
use super::running::Rows;
use super::scene::Scene;
use super::tuple::Change;
use crate::eval::{Env, Fields};
use crate::output::{Fired, Output, unnested};
use crate::store::Latest;
use crate::{Limits, Overflow};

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

/// A trigger, the row that it meets as the clauses have left it so far, and that row as it was.
struct Meeting<'a> {
    trigger: &'a Row,
    initial: Option<&'a Row>,
    /// Each field at most once.
    assigned: &'a mut Assigned,
}

type Assigned = SmallVec<[(usize, Value); 4]>;

/// What the clauses insert, each row with its target.
type Inserted = Vec<(StreamId, Row)>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fate {
    Kept,
    Updated,
    Deleted,
}

/// `rows` pairs the trigger with each row that matches it. Says whether any row went to another stream.
pub fn merge(scene: &Scene, clauses: &[Clause], trigger: &Row, rows: &[Change], out: &mut Output) -> Fired {
    let (mut edit, mut inserted) = (Edit::default(), Vec::new());
    for old in rows.iter().map(|row| Some(&row.entries[1])).chain(rows.is_empty().then_some(None)) {
        let mut meeting = Meeting { trigger, initial: old.map(|old| &old.row), assigned: &mut Assigned::new() };
        let fate = meeting.follow(scene, clauses, &mut inserted, out.limits)?;
        edit.changed.extend(old.and_then(|old| Some((old.clone(), meeting.successor(fate)?))));
    }
    finish(scene.step.statement.target, edit, inserted, out)
}

/// The same for a window that finds the row by its key, and can change it where it lies if nobody need hear of that.
#[inline]
pub fn merge_by_key(
    scene: &Scene,
    clauses: &[Clause],
    trigger: &Row,
    (window, wanted, rest): (&RefCell<Latest>, &[Expr], &Expr),
    out: &mut Output,
) -> Fired {
    let (store, held, key) = (scene.step.statement.target, window.borrow(), Env::new(trigger, scene.now).key(wanted));
    let passes = |&place: &u32| Env::at(&[trigger, held.row(place)], scene.moment()).holds(rest);
    let place = held.find(&key).filter(|place| !key.iter().any(Value::is_null) && passes(place));
    let (mut assigned, mut inserted) = (Assigned::new(), Vec::new());
    let mut meeting = Meeting { trigger, initial: place.map(|place| held.row(place)), assigned: &mut assigned };
    let fate = meeting.follow(scene, clauses, &mut inserted, out.limits)?;
    let is_renewal = fate == Fate::Updated
        && !meeting.assigned.iter().any(|(field, _)| held.is_in_key(*field))
        && inserted.iter().all(|(target, _)| *target != store);
    let Some(place) = place.filter(|&place| is_renewal && out.goes_unheard(store, held.row(place))) else {
        let changed = Vec::from_iter(place.and_then(|place| Some((held.entry(place), meeting.successor(fate)?))));
        drop(held);
        return finish(store, Edit { changed, added: Vec::new() }, inserted, out);
    };
    drop(held);
    let any = !inserted.is_empty();
    inserted.into_iter().try_for_each(|(target, row)| out.put(target, Rank::default, row))?;
    out.check()?;
    window.borrow_mut().renew(place, out.stamp(Rank::default), &mut assigned);
    out.count_unheard(store);
    Ok(any)
}

fn finish(store: StreamId, mut edit: Edit, mut inserted: Inserted, out: &mut Output) -> Fired {
    edit.added.extend(inserted.extract_if(.., |(target, _)| *target == store).map(|(_, row)| row));
    let any = !inserted.is_empty();
    inserted.into_iter().try_for_each(|(target, row)| out.put(target, Rank::default, row))?;
    edit.apply(store, out).map(|()| any)
}

impl Meeting<'_> {
    /// Works out the effects of the first clause that fits.
    #[inline]
    fn follow(
        &mut self,
        scene: &Scene,
        clauses: &[Clause],
        inserted: &mut Inserted,
        limits: &Limits,
    ) -> Result<Fate, Overflow> {
        let (moment, mut fate) = (scene.moment(), Fate::Kept);
        let fits = |clause: &&Clause| {
            clause.matched == self.initial.is_some() && Env::at(self, moment).holds(&clause.condition)
        };
        let Some(clause) = clauses.iter().find(fits) else { return Ok(fate) };
        for (condition, effect) in &clause.effects {
            match effect {
                _ if !Env::at(self, moment).holds(condition) => {}
                Effect::Delete => fate = Fate::Deleted,
                Effect::Update(assignments) => {
                    fate = fate.max(Fate::Updated);
                    for (field, value) in assignments {
                        let value = Env::at(self, moment).value(value);
                        match self.assigned.iter_mut().find(|(own, _)| own == field) {
                            Some((_, earlier)) => *earlier = value,
                            None => self.assigned.push((*field, value)),
                        }
                    }
                }
                Effect::Insert { target, columns } => {
                    inserted.extend(unnested(Env::at(self, moment).row(columns), columns).map(|row| (*target, row)));
                    limits.check_rows(inserted.len())?;
                }
            }
        }
        Ok(fate)
    }

    /// Nothing if the row stays as it is, and else what takes its place, if anything.
    fn successor(&self, fate: Fate) -> Option<Option<Row>> {
        (fate != Fate::Kept).then(|| self.current().filter(|_| fate == Fate::Updated))
    }

    fn current(&self) -> Option<Row> {
        let initial = self.initial?;
        let changed = || Row::new((0..initial.len()).map(|field| self.field(1, field)));
        Some(if self.assigned.is_empty() { initial.clone() } else { changed() })
    }
}

impl Fields for Meeting<'_> {
    #[inline]
    fn field(&self, source: usize, field: usize) -> Value {
        self.stored(source, field).cloned().unwrap_or_default()
    }

    #[inline]
    fn stored(&self, source: usize, field: usize) -> Option<&Value> {
        match source {
            0 => self.trigger.get(field),
            1 if let Some((_, value)) = self.assigned.iter().find(|(own, _)| *own == field) => Some(value),
            _ => self.initial?.get(field),
        }
    }

    fn event(&self, source: usize) -> Value {
        let row = match source {
            0 => Some(self.trigger.clone()),
            1 => self.current(),
            _ => self.initial.cloned(),
        };
        row.map_or(Value::Null, Value::Row)
    }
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
