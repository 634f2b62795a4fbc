//! Extends events to whole rows of `from`.

use std::sync::Arc;

use throng_epl::Origin;

use super::arrange::sorting;
use super::scene::Scene;
use super::tuple::{Change, Entries};
use super::{Changes, Entry};
use crate::eval::Env;
use crate::plan::{Joining, OuterProbes, Probe};
use crate::{Area, Limits, Overflow};

pub struct Join<'a> {
    pub scene: &'a Scene<'a>,
    pub area: Option<&'a dyn Area>,
    pub limits: &'a Limits,
}

type Visit<'v> = &'v mut dyn FnMut(&mut Entries) -> Result<(), Overflow>;

impl Join<'_> {
    /// Adds the rows that have an event which entered, or else one which left. A row with several is found from the first
    /// of them.
    #[inline]
    pub fn changed(&self, changes: &[Changes], leaving: bool, found: &mut Vec<Change>) -> Result<(), Overflow> {
        let changed = |source: usize| if leaving { &changes[source].left } else { &changes[source].entered };
        for (cause, own) in changes.iter().enumerate() {
            for entry in changed(cause) {
                let fleeting = leaving && own.entered.binary_search(entry).is_ok();
                self.rows_with(cause, entry, &mut |row| {
                    if !(0..cause).any(|earlier| changed(earlier).binary_search(&row[earlier]).is_ok()) {
                        found.push(Change { cause, entries: row.into(), fleeting });
                    }
                    self.limits.check_rows(found.len())
                })?;
            }
        }
        Ok(())
    }

    /// All the rows that the windows hold, or with `filling` those of a lone source's next batch.
    pub fn all(&self, filling: bool) -> Result<Vec<Change>, Overflow> {
        let (sources, mut found) = (&self.scene.step.statement.sources, Vec::new());
        let is_outer = matches!(self.scene.step.joining(), Joining::Outer(_));
        let moving: Vec<_> =
            (0..sources.len()).filter(|&source| !matches!(sources[source].origin, Origin::Store(_))).collect();
        for (place, &cause) in moving.iter().enumerate().take(if is_outer { usize::MAX } else { 1 }) {
            let window = &self.scene.feeds[cause].window;
            let mut entries = if filling { window.held() } else { window.visible(&sources[cause].window) };
            if let Some(by) = sources[cause].window.sort_keys().filter(|_| sources.len() == 1) {
                entries.reverse();
                entries.sort_by_cached_key(|entry| sorting(by, &Env::new(&entry.row, 0)));
            }
            for entry in &entries {
                self.rows_with(cause, entry, &mut |row| {
                    if moving[..place].iter().all(|&earlier| row[earlier].is_missing()) {
                        found.push(Change { cause, entries: row.into(), fleeting: false });
                    }
                    self.limits.check_rows(found.len())
                })?;
            }
        }
        Ok(found)
    }

    /// Visits, in their order, the rows that have this event, pass `where`, and are this slice's to speak for.
    #[inline]
    pub fn rows_with(
        &self,
        source: usize,
        entry: &Arc<Entry>,
        visit: &mut impl FnMut(&[Arc<Entry>]) -> Result<(), Overflow>,
    ) -> Result<(), Overflow> {
        let (step, count) = (self.scene.step, self.scene.step.statement.sources.len());
        let mut offer = |row: &[Arc<Entry>]| {
            let is_owned = |(area, anchor): (&dyn Area, usize)| area.owns(step.position(anchor, &row[anchor].row));
            let accepted = self.area.zip(step.anchor()).is_none_or(is_owned)
                && Env::at(row, self.scene.moment()).holds(&step.statement.condition);
            if accepted { visit(row) } else { Ok(()) }
        };
        if count == 1 {
            return offer(std::slice::from_ref(entry));
        }
        let mut row = Entries::from_elem(Entry::missing(), count);
        row[source] = entry.clone();
        match step.joining() {
            Joining::Inner(probes) => self.descend(&probes[source], &mut row, &mut |row| offer(row)),
            Joining::Outer(probes) => {
                let mut rows = Vec::new();
                self.around(probes, source, count, &mut row, &mut |row| {
                    rows.push(row.clone());
                    self.limits.check_rows(rows.len())
                })?;
                rows.sort_unstable();
                rows.iter().try_for_each(|row| offer(row))
            }
        }
    }

    fn descend(&self, probes: &[Probe], row: &mut Entries, visit: Visit) -> Result<(), Overflow> {
        let Some((probe, later)) = probes.split_first() else { return visit(row) };
        self.partners(probe, row, &mut |row| self.descend(later, row, visit))
    }

    /// Puts each event that a probe finds into the row in turn.
    fn partners(&self, probe: &Probe, row: &mut Entries, visit: Visit) -> Result<(), Overflow> {
        let known = row.clone();
        let known = Env::at(&known[..], self.scene.moment());
        let take = |partner: &Arc<Entry>| {
            row[probe.source] = partner.clone();
            visit(row)
        };
        let source = (probe.source, &self.scene.step.statement.sources[probe.source]);
        self.scene.find(source, &self.scene.feeds[probe.source].indexes, probe, &known, take)
    }

    /// Visits the rows of the outer join of the sources before `end` that have the event which `row` has for `source`.
    fn around(
        &self,
        probes: &[OuterProbes],
        source: usize,
        end: usize,
        row: &mut Entries,
        visit: Visit,
    ) -> Result<(), Overflow> {
        let mut matched = false;
        if source > 0 {
            self.left_of(probes, source, row, &mut |row| {
                if !self.joins(source, row) {
                    return Ok(());
                }
                matched = true;
                self.rightwards(probes, source + 1, end, row, visit)
            })?;
        }
        if matched || source > 0 && !self.keeps(source)[1] {
            return Ok(());
        }
        row[..source].fill(Entry::missing());
        self.rightwards(probes, source + 1, end, row, visit)
    }

    /// Visits the rows of the sources before this one that may join its event.
    fn left_of(&self, probes: &[OuterProbes], source: usize, row: &mut Entries, visit: Visit) -> Result<(), Overflow> {
        let back = &probes[source].back;
        back.iter().enumerate().try_for_each(|(place, probe)| {
            // Where all the sources are scanned, each row is found from the first that it has.
            let mut once = |row: &mut Entries| {
                if row[..place].iter().all(|entry| entry.is_missing()) { visit(row) } else { Ok(()) }
            };
            self.partners(probe, row, &mut |row| self.around(probes, probe.source, source, row, &mut once))
        })
    }

    fn rightwards(
        &self,
        probes: &[OuterProbes],
        source: usize,
        end: usize,
        row: &mut Entries,
        visit: Visit,
    ) -> Result<(), Overflow> {
        let Some(probe) = probes[..end].get(source).and_then(|probes| probes.forth.as_ref()) else { return visit(row) };
        let mut matched = false;
        self.partners(probe, row, &mut |row| {
            if !self.joins(source, row) {
                return Ok(());
            }
            matched = true;
            self.rightwards(probes, source + 1, end, row, visit)
        })?;
        if matched || !self.keeps(source)[0] {
            return Ok(());
        }
        row[source] = Entry::missing();
        self.rightwards(probes, source + 1, end, row, visit)
    }

    fn joins(&self, source: usize, row: &[Arc<Entry>]) -> bool {
        let join = &self.scene.step.statement.sources[source].join;
        join.as_ref().is_none_or(|join| Env::at(row, self.scene.moment()).holds(&join.on))
    }

    fn keeps(&self, source: usize) -> [bool; 2] {
        self.scene.step.statement.sources[source].join.as_ref().map_or([false; 2], |join| join.keeps)
    }
}
