//! Subqueries.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use throng_epl::{Expr, Gives, Op, Subquery};
use throng_model::{Order, Row, Time, Value};

use super::feed::admitted;
use super::groups::Groups;
use super::scene::Scene;
use super::{Arrival, Changes, Entry, Indexes, Window, empty_aggregates};
use crate::eval::Env;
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
        let asker = Entry::new(Order::frontier(scene.now), Row::new(arguments.iter().cloned()));
        let (mut values, mut groups) = (Vec::new(), Groups::default());
        // Says to stop once the answer is known.
        let mut take = |own: &Arc<Entry>, aggregates: &[Value]| {
            let row = [own.clone(), asker.clone()];
            let env = Env::at(&row[..], scene.moment()).with_aggregates(aggregates);
            if env.holds(&query.having) {
                values.push(if query.gives == Gives::Whether { Value::Null } else { env.value(&query.value) });
            }
            match (query.gives, values.len()) {
                (Gives::Whether, 1..) | (Gives::One, 2..) => Err(()),
                _ => Ok(()),
            }
        };
        if let Some(probe) = &plan.probe {
            let visit = |own: &Arc<Entry>| {
                let row = [own.clone(), asker.clone()];
                let env = Env::at(&row[..], scene.moment());
                match env.holds(&query.condition) {
                    true if query.is_aggregated() => {
                        groups.apply(env.key(&query.group_by), &query.aggregates, &env, false, 1)
                    }
                    true => take(own, &[])?,
                    false => {}
                }
                Ok::<_, ()>(())
            };
            let known = [Entry::missing(), asker.clone()];
            let known = Env::at(&known[..], scene.moment());
            let _stopped = scene.find((spot(scene.step, number), &query.source), &self.indexes, probe, &known, visit);
        }
        let groups = if plan.probe.is_some() { &groups } else { &self.groups };
        let _stopped = if query.is_aggregated() && query.group_by.is_empty() && groups.0.is_empty() {
            take(&Entry::missing(), &empty_aggregates(&query.aggregates))
        } else {
            groups
                .in_order()
                .into_iter()
                .try_for_each(|group| take(&group.witness[0], &group.values(&query.aggregates)))
        };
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

/// A subquery's spot follows those of the sources.
fn spot(step: &Step, number: usize) -> usize {
    step.statement.sources.len() + number
}
