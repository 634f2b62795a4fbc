use std::sync::Arc;

use super::Entry;
use super::index::Index;
use super::tuple::Entries;
use crate::Overflow;
use crate::eval::Env;
use crate::plan::{Lookup, Probe};

/// The indexes over a join's sources. They offer rows that may match, in order of arrival, and the statement tests
/// them.
pub struct Join {
    /// By source.
    indexes: Vec<Vec<(Lookup, Index<Arc<Entry>>)>>,
    /// For each source, its probes, each with the number of its index.
    probes: Vec<Vec<(Probe, usize)>>,
}

impl Join {
    pub fn new(probes: &[Vec<Probe>]) -> Self {
        let mut indexes: Vec<Vec<(Lookup, _)>> = probes.iter().map(|_| Vec::new()).collect();
        let mut with_index = |probe: &Probe| {
            let indexes = &mut indexes[probe.source];
            let number = indexes.iter().position(|(lookup, _)| lookup.files_like(&probe.lookup)).unwrap_or_else(|| {
                indexes.push((probe.lookup.clone(), Index::new(&probe.lookup)));
                indexes.len() - 1
            });
            (probe.clone(), number)
        };
        let probes = probes.iter().map(|probes| probes.iter().map(&mut with_index).collect()).collect();
        Join { indexes, probes }
    }

    pub fn insert(&mut self, source: usize, entry: &Arc<Entry>) {
        self.indexes[source].iter_mut().for_each(|(lookup, index)| index.insert(lookup, &entry.row, entry.clone()));
    }

    pub fn remove(&mut self, source: usize, entry: &Arc<Entry>) {
        self.indexes[source].iter_mut().for_each(|(lookup, index)| index.remove(lookup, &entry.row, entry));
    }

    /// Offers the rows that have this event for this source.
    pub fn extend(
        &self,
        source: usize,
        entry: &Arc<Entry>,
        visit: &mut impl FnMut(&[Arc<Entry>]) -> Result<(), Overflow>,
    ) -> Result<(), Overflow> {
        if self.probes.len() == 1 {
            return visit(std::slice::from_ref(entry));
        }
        self.descend(&self.probes[source], &mut Entries::from_elem(entry.clone(), self.probes.len()), visit)
    }

    fn descend(
        &self,
        probes: &[(Probe, usize)],
        row: &mut Entries,
        visit: &mut impl FnMut(&[Arc<Entry>]) -> Result<(), Overflow>,
    ) -> Result<(), Overflow> {
        let Some(((probe, index), later)) = probes.split_first() else { return visit(row) };
        let found = self.indexes[probe.source][*index].1.find(&probe.lookup, &Env::new(&row[..], 0));
        found.iter().try_for_each(|partner| {
            row[probe.source] = partner.clone();
            self.descend(later, row, visit)
        })
    }
}
