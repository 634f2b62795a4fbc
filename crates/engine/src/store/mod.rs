//! What statements share by name: variables, named windows, tables and reference tables.

mod latest;
mod table;

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use throng_epl::{Action, Source, StreamId, StreamKind, Window as Spec};
use throng_model::{Bounds, Order, Root, Row, Time, Value};

use crate::eval::{Env, Fields};
use crate::operator::{Changes, Clock, Entry, Indexes, Window};
use crate::past::Archive;
use crate::plan::{Lookup, Probe, copied};
use crate::state::Share;
use crate::{Limits, Overflow, Plan};
pub use latest::Latest;
use table::Rows;

/// No method works out an expression that may read a store while it changes one.
pub struct Stores {
    plan: Arc<Plan>,
    /// By stream.
    all: Vec<Store>,
    /// Whether some variable has been set since the last event.
    unsettled: Cell<bool>,
}

struct Store {
    /// Of a named window.
    spec: Spec,
    content: RefCell<Content>,
    indexes: RefCell<Indexes>,
    /// If it suits a named window, it holds the rows, and the two above stay empty.
    latest: Option<RefCell<Latest>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Content {
    Nothing,
    Variable { current: Value, settled: Value },
    Window(Box<Window>),
    Table(Rows),
    Reference(Vec<Arc<Entry>>),
}

impl Stores {
    pub fn new(plan: &Arc<Plan>, start: Time) -> Self {
        let mut specs = vec![Spec::default(); plan.program.streams.len()];
        for keeper in plan.program.statements.iter().filter(|statement| matches!(statement.action, Action::Keep)) {
            specs[keeper.target] = keeper.sources[0].window.clone();
        }
        let store = |(stream, spec): (StreamId, Spec)| {
            let content = match &plan.program.streams[stream].kind {
                StreamKind::Events | StreamKind::Inlet => Content::Nothing,
                StreamKind::Variable(value) => Content::Variable { current: value.clone(), settled: value.clone() },
                StreamKind::NamedWindow { .. } => Content::Window(Box::new(Window::new(&spec, start))),
                StreamKind::Table(_) => Content::Table(Rows::default()),
                StreamKind::Reference => Content::Reference(Vec::new()),
            };
            let latest = Latest::new(&spec, &plan.filings[stream]).map(RefCell::new);
            Store { spec, content: content.into(), indexes: Indexes::new(&plan.filings[stream]).into(), latest }
        };
        Stores { all: specs.into_iter().enumerate().map(store).collect(), plan: plan.clone(), unsettled: false.into() }
    }

    pub fn archive(&self) -> Option<&Archive> {
        self.plan.archive.as_deref()
    }

    pub fn variable(&self, stream: StreamId, wants_settled: bool) -> Value {
        match &*self.all[stream].content.borrow() {
            Content::Variable { current, settled } => if wants_settled { settled } else { current }.clone(),
            _ => Value::Null,
        }
    }

    pub fn set(&self, stream: StreamId, value: Value) {
        if let Content::Variable { current, .. } = &mut *self.all[stream].content.borrow_mut() {
            *current = value;
            self.unsettled.set(true);
        }
    }

    /// Lets filters see what has been set.
    #[inline]
    pub fn settle(&mut self) {
        if self.unsettled.take() {
            for store in &mut self.all {
                if let Content::Variable { current, settled } = store.content.get_mut() {
                    settled.clone_from(current);
                }
            }
        }
    }

    /// Visits the rows that may satisfy a probe's condition, in their order, until `visit` says to stop.
    pub fn find<E>(
        &self,
        stream: StreamId,
        probe: &Probe,
        known: &Env<impl Fields + ?Sized>,
        mut visit: impl FnMut(&Arc<Entry>) -> Result<(), E>,
    ) -> Result<(), E> {
        let store = &self.all[stream];
        if let (Some(latest), Lookup::Equal { wanted, .. }) = (&store.latest, &probe.lookup) {
            let (key, latest) = (known.key(wanted), latest.borrow());
            return latest.find(&key).map_or(Ok(()), |place| visit(&latest.entry(place)));
        }
        match &*store.content.borrow() {
            // Its rows are there from when they are inserted, which is before anybody hears of them.
            Content::Window(window) if store.spec.batch.is_some() => window.all().iter().try_for_each(visit),
            _ => store.indexes.borrow().find(probe, known).iter().try_for_each(visit),
        }
    }

    /// Reads the shapes of a reference table that lookups with these bounds will.
    pub fn warm(&self, table: StreamId, probe: &Probe, bounds: &[Bounds]) {
        self.all[table].indexes.borrow().warm(probe, bounds);
    }

    #[inline]
    pub fn latest(&self, stream: StreamId) -> Option<&RefCell<Latest>> {
        self.all[stream].latest.as_ref()
    }

    pub fn due(&self, stream: StreamId) -> Option<Time> {
        let store = &self.all[stream];
        if let Some(latest) = &store.latest {
            return latest.borrow().due();
        }
        if let Content::Window(window) = &*store.content.borrow() { window.due(&store.spec) } else { None }
    }

    /// Takes rows out of a named window, and then puts others in.
    pub fn exchange(
        &self,
        stream: StreamId,
        [out, new]: [&[Arc<Entry>]; 2],
        clock: Clock,
        limits: &Limits,
    ) -> Result<Changes, Overflow> {
        if let Some(latest) = self.latest(stream) {
            let (mut latest, mut changes) = (latest.borrow_mut(), Changes::default());
            out.iter().for_each(|entry| latest.delete(entry, &mut changes));
            new.iter().for_each(|entry| latest.insert(entry, &mut changes));
            return limits.check_window(latest.len()).map(|()| changes);
        }
        let (changes, held) = self.change_window(stream, |window, spec, changes| {
            out.iter().for_each(|entry| window.delete(spec, entry, changes));
            new.iter().for_each(|entry| window.insert(spec, entry, clock, changes));
            window.len()
        });
        limits.check_window(held).map(|()| changes)
    }

    /// One step of what is due in a named window, with the first event of its `#groupwin`, if it has one.
    pub fn tick(&self, stream: StreamId, now: Time) -> (Changes, Option<Arc<Entry>>) {
        if let Some(latest) = self.latest(stream) {
            let mut changes = Changes::default();
            latest.borrow_mut().tick(now, &mut changes);
            return (changes, None);
        }
        self.change_window(stream, |window, spec, changes| window.tick(spec, now, changes))
    }

    fn change_window<T: Default>(
        &self,
        stream: StreamId,
        change: impl FnOnce(&mut Window, &Spec, &mut Changes) -> T,
    ) -> (Changes, T) {
        let (store, mut changes) = (&self.all[stream], Changes::default());
        let Content::Window(window) = &mut *store.content.borrow_mut() else { return Default::default() };
        let result = change(window, &store.spec, &mut changes);
        store.indexes.borrow_mut().update(self.filings(stream), &changes);
        (changes, result)
    }

    /// `version` has one field, which lists all the rows.
    pub fn replace(&mut self, stream: StreamId, version: &Row) {
        let entry = |(place, row): (usize, &Value)| {
            let Value::Row(row) = row else { return None };
            Some(Entry::new(Order::input(0, Root { origin: 0, sequence: place as u64 }), row.clone()))
        };
        let rows = if let Some(Value::Row(rows)) = version.first() { &rows[..] } else { &[] };
        *self.all[stream].content.get_mut() = Content::Reference(rows.iter().enumerate().filter_map(entry).collect());
        self.reindex(stream);
    }

    /// What a source would hold had it heard all along of the named window that it copies, if it copies one.
    pub fn copy_for(&self, source: &Source, now: Time) -> Option<Window> {
        let store = &self.all[copied(source)?];
        let Content::Window(window) = store.saved() else { return None };
        let (mut copy, mut rows) = (Window::new(&source.window, now), window.visible(&store.spec));
        rows.sort_unstable();
        for entry in rows.iter().filter(|entry| Env::new(&entry.row, now).holds(&source.filter)) {
            copy.insert(&source.window, entry, Clock { now, seen: now }, &mut Changes::default());
        }
        Some(copy)
    }

    pub fn save(&self) -> Vec<Content> {
        self.all.iter().map(Store::saved).collect()
    }

    pub fn restore(&mut self, contents: Vec<Content>, share: Share) {
        for (stream, mut content) in contents.into_iter().enumerate() {
            let keeps = |row: &Row| share.has_event(stream, row);
            match &mut content {
                Content::Window(window) => window.retain(&self.all[stream].spec, &keeps),
                Content::Table(rows) => rows.0.retain(|_, row| keeps(&row.entry.row)),
                _ => {}
            }
            if let (Content::Window(window), Store { latest: Some(latest), spec, .. }) =
                (&content, &mut self.all[stream])
            {
                window.visible(spec).iter().for_each(|entry| latest.get_mut().insert(entry, &mut Changes::default()));
                continue;
            }
            *self.all[stream].content.get_mut() = content;
            self.reindex(stream);
        }
    }

    fn reindex(&self, stream: StreamId) {
        let store = &self.all[stream];
        let mut rows = match &*store.content.borrow() {
            Content::Window(window) => window.visible(&store.spec),
            Content::Table(rows) => rows.0.values().map(|row| row.entry.clone()).collect(),
            Content::Reference(rows) => rows.clone(),
            Content::Nothing | Content::Variable { .. } => return,
        };
        rows.sort_unstable();
        store.indexes.replace(Indexes::over(self.filings(stream), &rows));
    }

    fn filings(&self, stream: StreamId) -> &[Lookup] {
        &self.plan.filings[stream]
    }
}

impl Store {
    /// A named window is saved in one way, however it is held.
    fn saved(&self) -> Content {
        let mut content = self.content.borrow().clone();
        if let (Content::Window(window), Some(latest)) = (&mut content, &self.latest) {
            for entry in latest.borrow().entries() {
                let now = entry.order.at;
                window.insert(&self.spec, &entry, Clock { now, seen: now }, &mut Changes::default());
            }
        }
        content
    }
}

impl Content {
    pub fn merge(&mut self, other: Content) {
        match (self, other) {
            (Content::Window(window), Content::Window(theirs)) => window.merge(*theirs),
            (Content::Table(rows), Content::Table(theirs)) => rows.0.extend(theirs.0),
            _ => {}
        }
    }
}
