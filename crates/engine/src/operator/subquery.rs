//! Subqueries.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use throng_epl::{Expr, Gives, Op, Subquery};
use throng_model::{Order, Row, Time, Value};

use super::feed::admitted;
use super::groups::Groups;
use super::scene::Scene;
use super::{Arrival, Changes, Entry, Indexes, Window, empty_aggregates};
use crate::eval::{Env, Fields};
use crate::output::Output;
use crate::plan::Step;
use crate::state::Share;
use crate::store::Stores;
use crate::{Area, Overflow};

/// What one subquery holds: its events, and either an index over them or their aggregates.
#[derive(Clone, Serialize, Deserialize)]
pub struct Inner {
    window: Window,
    groups: Groups,
    #[serde(skip)]
    indexes: Indexes,
}

/// One of a subquery's events, if it is at one, and then its arguments.
struct Asked<'a> {
    own: Option<&'a Entry>,
    arguments: &'a [Value],
}

impl Inner {
    pub fn new(step: &Step, number: usize, start: Time) -> Self {
        let window = Window::new(&step.statement.subqueries[number].source.window, start);
        Inner { window, groups: Groups::default(), indexes: Indexes::new(&step.subqueries[number].filings) }
    }

    pub fn receive(
        &mut self,
        scene: &Scene,
        number: usize,
        arrival: &Arrival,
        area: Option<&dyn Area>,
        out: &Output,
    ) -> Result<(), Overflow> {
        let (source, mut changes) = (&scene.step.statement.subqueries[number].source, Changes::default());
        if !source.hears(arrival.stream) || scene.leaves_to_past(spot(scene.step, number), source) {
            return Ok(());
        }
        if arrival.closes() && source.window.is_instant() {
            self.window.release(&source.window, out.clock(), &mut changes);
        }
        for entry in admitted(scene, source, arrival) {
            match scene.step.is_in_sight(area, spot(scene.step, number), &entry.row) {
                true => self.window.insert(&source.window, entry, out.clock(), &mut changes),
                false => self.window.displace(&source.window, &entry.row, &mut changes),
            }
        }
        arrival.left().iter().for_each(|entry| self.window.delete(&source.window, entry, &mut changes));
        self.update(scene, number, changes);
        out.limits.check_groups(self.groups.0.len())?;
        out.limits.check_window(self.window.len())
    }

    pub fn due(&self, query: &Subquery) -> Option<Time> {
        self.window.due(&query.source.window)
    }

    pub fn tick(&mut self, scene: &Scene, number: usize) {
        let query = &scene.step.statement.subqueries[number];
        while self.due(query).is_some_and(|due| due <= scene.now) {
            let mut changes = Changes::default();
            self.window.tick(&query.source.window, scene.now, &mut changes);
            self.update(scene, number, changes);
        }
    }

    fn update(&mut self, scene: &Scene, number: usize, mut changes: Changes) {
        let (query, plan) = (&scene.step.statement.subqueries[number], &scene.step.subqueries[number]);
        if plan.probe.is_some() {
            return self.indexes.update(&plan.filings, &changes);
        }
        changes.sort();
        let (fleeting, old): (Vec<_>, Vec<_>) =
            changes.left.iter().partition(|entry| changes.entered.binary_search(entry).is_ok());
        for (entries, weight) in [(old, -1), (changes.entered.iter().collect(), 1), (fleeting, -1)] {
            for env in entries.into_iter().map(|entry| Env::at(std::slice::from_ref(entry), scene.moment())) {
                if env.holds(&query.condition) {
                    self.groups.apply(
                        env.key(&query.group_by),
                        &query.aggregates,
                        &env,
                        query.source.has_departures(),
                        weight,
                    );
                }
            }
        }
    }

    /// Its value for a row that passes it these arguments.
    pub fn ask(&self, scene: &Scene, number: usize, arguments: &[Value]) -> Value {
        let (query, plan) = (&scene.step.statement.subqueries[number], &scene.step.subqueries[number]);
        let mut values = SmallVec::<[Value; 2]>::new();
        // Says to stop once the answer is known.
        let mut take = |env: Env<Asked>| {
            if env.holds(&query.having) {
                values.push(if query.gives == Gives::Whether { Value::Null } else { env.value(&query.value) });
            }
            match (query.gives, values.len()) {
                (Gives::Whether, 1..) | (Gives::One, 2..) => Err(()),
                _ => Ok(()),
            }
        };
        let mut groups = None;
        if let Some(probe) = &plan.probe {
            let mut asker = None;
            let visit = |own: &Arc<Entry>| {
                let row = Asked { own: Some(own), arguments };
                let env = Env::at(&row, scene.moment());
                match env.holds(&query.condition) {
                    // Aggregates may keep their rows.
                    true if query.is_aggregated() => {
                        let make = || Entry::new(Order::frontier(scene.now), Row::new(arguments.iter().cloned()));
                        let row = [own.clone(), asker.get_or_insert_with(make).clone()];
                        let (env, groups) =
                            (Env::at(&row[..], scene.moment()), groups.get_or_insert_with(Groups::default));
                        groups.apply(env.key(&query.group_by), &query.aggregates, &env, false, 1);
                    }
                    true => take(env)?,
                    false => {}
                }
                Ok::<_, ()>(())
            };
            let known = Asked { own: None, arguments };
            let known = Env::at(&known, scene.moment());
            let _stopped = scene.find((spot(scene.step, number), &query.source), &self.indexes, probe, &known, visit);
        }
        if query.is_aggregated() {
            let mut take = |own: Option<&Entry>, aggregates: &[Value]| {
                take(Env::at(&Asked { own, arguments }, scene.moment()).with_aggregates(aggregates))
            };
            let groups = if plan.probe.is_some() { groups.as_ref() } else { Some(&self.groups) };
            let _stopped = match groups.filter(|groups| !groups.0.is_empty()) {
                Some(groups) => (groups.in_order().into_iter())
                    .try_for_each(|group| take(Some(&group.witness[0]), &group.values(&query.aggregates))),
                None if query.group_by.is_empty() => take(None, &empty_aggregates(&query.aggregates)),
                None => Ok(()),
            };
        }
        match (query.gives, &query.value) {
            (Gives::Whether, _) => Value::Bool(!values.is_empty()),
            (Gives::Rows, _) if values.is_empty() => Value::Null,
            (Gives::Array | Gives::Rows, _) => Value::Row(Row::new(values)),
            (Gives::One, _) if values.len() == 1 => values.swap_remove(0),
            (Gives::One, Expr::Call(Op::Row, columns)) if query.is_record => {
                Value::Row(Row::new(vec![Value::Null; columns.len()]))
            }
            (Gives::One, _) => Value::Null,
        }
    }

    pub fn is_idle(&self, query: &Subquery) -> bool {
        self.window.is_idle(&query.source.window) && self.groups.0.is_empty()
    }

    pub fn refill(&mut self, step: &Step, number: usize, stores: &Stores, now: Time) {
        let source = &step.statement.subqueries[number].source;
        if let Some(window) = stores.copy_for(source, now) {
            self.indexes = Indexes::over(&step.subqueries[number].filings, &window.visible(&source.window));
            self.window = window;
        }
    }

    pub fn merge(&mut self, other: Inner) {
        self.window.merge(other.window);
        self.groups.merge(other.groups);
    }

    pub fn retain(&mut self, step: &Step, number: usize, share: Share) {
        let source = &step.statement.subqueries[number].source;
        let keeps = |row: &Row| {
            source.origin.stream().is_none_or(|stream| share.has_event(stream, row))
                && step.is_in_sight(share.area, spot(step, number), row)
        };
        self.window.retain(&source.window, &keeps);
        self.groups.retain(|witness| keeps(&witness[0].row));
        self.indexes = Indexes::over(&step.subqueries[number].filings, &self.window.visible(&source.window));
    }
}

impl Fields for Asked<'_> {
    #[inline]
    fn field(&self, source: usize, field: usize) -> Value {
        self.stored(source, field).cloned().unwrap_or_default()
    }

    #[inline]
    fn stored(&self, source: usize, field: usize) -> Option<&Value> {
        if source == 0 { self.own?.row.get(field) } else { self.arguments.get(field) }
    }

    fn event(&self, source: usize) -> Value {
        match source {
            0 => self.own.map_or(Value::Null, |own| Value::Row(own.row.clone())),
            _ => Value::Row(Row::new(self.arguments.iter().cloned())),
        }
    }
}

/// A subquery's spot follows those of the sources.
fn spot(step: &Step, number: usize) -> usize {
    step.statement.sources.len() + number
}
