use std::sync::Arc;

use throng_model::{Order, Row, Time};

use super::groups::Groups;
use super::join::Join;
use super::metronome::Metronome;
use super::running::Running;
use super::tuple::Change;
use super::whole::Whole;
use super::window::Window;
use super::{Entry, Fired, Output};
use crate::eval::Env;
use crate::plan::{Probe, Step};
use crate::state::{Held, HeldEvent};
use crate::{Area, Overflow};

/// Runs any statement as it is written: windows, then the join, then the results.
pub struct Select {
    step: Arc<Step>,
    /// The slice, and the source by which it owns a row.
    area: Option<(Arc<dyn Area>, usize)>,
    windows: Vec<Window>,
    join: Join,
    running: Running,
    whole: Whole,
    snapshots: Option<Metronome>,

    /// Scratch for the rows that enter, and for those that leave.
    changes: [Vec<Change>; 2],
}

impl Select {
    pub fn new(step: Arc<Step>, probes: &[Vec<Probe>], area: Option<Arc<dyn Area>>, start: Time) -> Self {
        let statement = &step.statement;
        Select {
            area: area.zip(step.anchor()),
            windows: statement.sources.iter().map(|source| Window::new(&source.window)).collect(),
            join: Join::new(probes),
            running: Running::new(statement),
            whole: Whole::new(statement, step.is_batched()),
            snapshots: statement.snapshot.map(|period| Metronome::new(period, start)),

            changes: Default::default(),
            step,
        }
    }

    pub fn due(&self) -> Option<Time> {
        let windows = self.windows.iter().zip(&self.step.statement.sources);
        let expiries = windows.filter_map(|(window, source)| window.due(&source.window));
        expiries.chain(self.snapshots.as_ref().and_then(|snapshots| snapshots.due)).min()
    }

    /// An event enters all the sources that read its stream at once.
    pub fn event(&mut self, stream: usize, order: &Order, row: &Row, out: &mut Output) -> Fired {
        let mut entry = None;
        for (number, (source, window)) in self.step.statement.sources.iter().zip(&mut self.windows).enumerate() {
            if source.stream != stream || !Env::new(row, out.now).holds(&source.filter) {
                continue;
            }
            if self.area.as_ref().is_some_and(|(area, _)| !area.sees(self.step.position(number, row))) {
                window.displace(&source.window, row);
                continue;
            }
            let new = || Entry::new(order.clone(), row.clone());
            window.insert(&source.window, entry.get_or_insert_with(new));
            out.limits.check_window(window.len())?;
        }
        self.update(out.now, out)
    }

    /// A firing of this stream has ended.
    pub fn close(&mut self, stream: usize, out: &mut Output) -> Fired {
        for (source, window) in self.step.statement.sources.iter().zip(&mut self.windows) {
            if source.stream == stream && source.window.instant {
                window.release(&source.window, out.now);
            }
        }
        self.update(out.now, out)
    }

    pub fn tick(&mut self, out: &mut Output) -> Fired {
        for (source, window) in self.step.statement.sources.iter().zip(&mut self.windows) {
            window.tick(&source.window, out.now);
        }
        let fired = self.update(out.now - 1, out)?;
        if !self.snapshots.as_mut().is_some_and(|snapshots| snapshots.fires(out.now)) {
            return Ok(fired);
        }
        let fired = if self.step.statement.sources[0].window.present {
            self.recompute(out)?
        } else {
            let any = self.running.snapshot(&self.step.statement, out)?;
            std::mem::replace(&mut self.whole.had_any, any) || any
        };
        let occupied = !self.running.groups.0.is_empty() || self.windows.iter().any(Window::is_occupied);
        if self.whole.had_any || self.step.changes_with_clock(occupied) {
            self.wake(out.now);
        }
        Ok(fired)
    }

    /// Makes sure of a snapshot at the first multiple after `time`.
    pub fn wake(&mut self, time: Time) {
        self.snapshots.iter_mut().for_each(|snapshots| snapshots.wake_after(time));
    }

    /// Acts on what has entered and left the windows. A snapshot is owed at the first multiple after `seen`.
    fn update(&mut self, seen: Time, out: &mut Output) -> Fired {
        if self.windows.iter().all(|window| window.entered.is_empty() && window.left.is_empty()) {
            return Ok(false);
        }
        self.wake(seen);
        let statement = &self.step.statement;
        let (batched, aggregated) = (self.step.is_batched(), statement.is_aggregated());
        let incremental = !batched && (self.snapshots.is_none() || !statement.sources[0].window.present);
        let [mut entering, mut leaving] = std::mem::take(&mut self.changes);
        if incremental && aggregated {
            self.changed_rows(|window| &window.left, &mut leaving, out)?;
        }
        self.reindex();
        if incremental {
            self.changed_rows(|window| &window.entered, &mut entering, out)?;
        }
        self.forget_changes();
        let fired = if batched {
            self.recompute(out)
        } else {
            self.running.update(&self.step.statement, &entering, &leaving, out)
        };
        self.changes = [entering, leaving];
        self.changes.iter_mut().for_each(Vec::clear);
        fired
    }

    fn reindex(&mut self) {
        for (source, window) in self.windows.iter().enumerate() {
            window.left.iter().for_each(|entry| self.join.remove(source, entry));
            window.entered.iter().for_each(|entry| self.join.insert(source, entry));
        }
    }

    fn forget_changes(&mut self) {
        for window in &mut self.windows {
            window.entered.clear();
            window.left.clear();
        }
    }

    /// The rows that have a changed event. A row with several is found from the first of them.
    fn changed_rows(
        &self,
        changed: impl Fn(&Window) -> &Vec<Arc<Entry>>,
        found: &mut Vec<Change>,
        out: &Output,
    ) -> Result<(), Overflow> {
        let has_changed = |(window, entry): (&Window, &Arc<Entry>)| changed(window).binary_search(entry).is_ok();
        for (cause, window) in self.windows.iter().enumerate() {
            for entry in changed(window) {
                self.join.extend(cause, entry, &mut |row| {
                    if !self.windows[..cause].iter().zip(row).any(has_changed)
                        && accepts(&self.step, &self.area, row, out.now)
                    {
                        found.push(Change { cause, entries: row.into() });
                    }
                    out.limits.check_rows(found.len())
                })?;
            }
        }
        Ok(())
    }

    fn recompute(&mut self, out: &mut Output) -> Fired {
        let statement = &self.step.statement;
        for entry in self.windows[0].visible(&statement.sources[0].window) {
            if !out.wanted && !statement.is_aggregated() {
                break;
            }
            self.join.extend(0, entry, &mut |row| match accepts(&self.step, &self.area, row, out.now) {
                true => self.whole.add(statement, row, 1, out),
                false => Ok(()),
            })?;
        }
        self.whole.finish(statement, out)
    }

    pub fn save(&self) -> Held {
        let mut held = Held::default();
        for (source, (window, spec)) in self.windows.iter().zip(&self.step.statement.sources).enumerate() {
            let event = |waiting, entry: &Arc<Entry>| HeldEvent { source, waiting, entry: Entry::clone(entry) };
            held.events.extend(window.visible(&spec.window).map(|entry| event(false, entry)));
            held.events.extend(window.waiting(&spec.window).map(|entry| event(true, entry)));
        }
        self.whole.save(&mut held);
        held.groups.extend(self.running.groups.0.iter().map(|(key, group)| (key.clone(), group.clone())));
        held
    }

    pub fn restore(&mut self, mut held: Held, now: Time) {
        for waiting in [false, true] {
            for event in held.events.iter().filter(|event| event.waiting == waiting) {
                let entry = Arc::new(event.entry.clone());
                self.windows[event.source].insert(&self.step.statement.sources[event.source].window, &entry);
            }
            for (source, window) in self.step.statement.sources.iter().zip(&mut self.windows) {
                if source.window.is_batch() && !waiting {
                    window.release(&source.window, now);
                }
            }
        }
        self.reindex();
        self.forget_changes();
        if !self.step.is_batched() {
            self.running.groups = Groups(held.groups.drain(..).collect());
        }
        self.whole.restore(&mut held);
        // The flag is that of all the slices that were merged. Left set with no batch here, it would outlast the next
        // firing.
        self.whole.had_any &= !self.step.is_batched() || self.windows.iter().any(Window::has_released);
    }
}

fn accepts(step: &Step, area: &Option<(Arc<dyn Area>, usize)>, row: &[Arc<Entry>], now: Time) -> bool {
    Env::new(row, now).holds(&step.statement.condition)
        && area.as_ref().is_none_or(|(area, anchor)| area.owns(step.position(*anchor, &row[*anchor].row)))
}
