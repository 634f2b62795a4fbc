use std::sync::Arc;

use foldhash::HashMap;
use throng_epl::Expr;
use throng_model::near::MovingGrid;
use throng_model::{Row, Value};

use super::Entry;
use super::queue::Queue;
use super::tuple::Entries;
use crate::Overflow;
use crate::eval::{Env, Key};
use crate::plan::{Lookup, Probe, Spot};

/// The indexes over a join's sources. They offer rows that may match, in order of arrival, and the statement tests
/// them.
pub struct Join {
    /// By source.
    indexes: Vec<Vec<Index>>,
    /// For each source, its probes, each with the number of its index.
    probes: Vec<Vec<(Probe, usize)>>,
}

enum Index {
    All(Queue),
    ByKey(Vec<Expr>, HashMap<Key, Queue>),
    Grid(Box<Spot>, MovingGrid<Arc<Entry>>),
}

impl Join {
    pub fn new(probes: &[Vec<Probe>]) -> Self {
        let mut indexes: Vec<Vec<Index>> = probes.iter().map(|_| Vec::new()).collect();
        let mut with_index = |probe: &Probe| {
            let indexes = &mut indexes[probe.source];
            let number = indexes.iter().position(|index| index.serves(&probe.lookup)).unwrap_or_else(|| {
                indexes.push(Index::new(&probe.lookup));
                indexes.len() - 1
            });
            (probe.clone(), number)
        };
        let probes = probes.iter().map(|probes| probes.iter().map(&mut with_index).collect()).collect();
        Join { indexes, probes }
    }

    pub fn insert(&mut self, source: usize, entry: &Arc<Entry>) {
        self.indexes[source].iter_mut().for_each(|index| index.insert(entry));
    }

    pub fn remove(&mut self, source: usize, entry: &Entry) {
        self.indexes[source].iter_mut().for_each(|index| index.remove(entry));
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
        let mut near = Vec::new();
        let queue = match (&self.indexes[probe.source][*index], &probe.lookup) {
            (Index::All(all), _) => Some(all),
            (Index::ByKey(_, by_key), Lookup::Equal { wanted, .. }) => by_key.get(&Env::new(&row[..], 0).key(wanted)),
            (Index::Grid(_, grid), Lookup::Near { from, around, .. }) => {
                let [lat, lon, reach] = locate(around, &row[*from].row);
                grid.any(lat, lon, reach, |entry| {
                    near.push(entry.clone());
                    false
                });
                near.sort_unstable_by_key(|entry| entry.serial);
                None
            }
            _ => unreachable!("each probe was given an index that serves it"),
        };
        queue.into_iter().flat_map(Queue::iter).chain(&near).try_for_each(|partner| {
            row[probe.source] = partner.clone();
            self.descend(later, row, visit)
        })
    }
}

impl Index {
    fn new(lookup: &Lookup) -> Index {
        match lookup {
            Lookup::Scan => Index::All(Queue::default()),
            Lookup::Equal { key, .. } => Index::ByKey(key.clone(), HashMap::default()),
            Lookup::Near { spot, .. } => Index::Grid(spot.clone(), MovingGrid::default()),
        }
    }

    fn serves(&self, lookup: &Lookup) -> bool {
        match (self, lookup) {
            (Index::All(_), Lookup::Scan) => true,
            (Index::ByKey(own, _), Lookup::Equal { key, .. }) => own == key,
            (Index::Grid(own, _), Lookup::Near { spot, .. }) => own == spot,
            _ => false,
        }
    }

    fn insert(&mut self, entry: &Arc<Entry>) {
        match self {
            Index::All(all) => all.push(entry.clone()),
            Index::ByKey(key, by_key) => {
                let key = Env::new(&entry.row, 0).key(key);
                if !key.iter().any(Value::is_null) {
                    by_key.entry(key).or_default().push(entry.clone());
                }
            }
            Index::Grid(spot, grid) => {
                let [lat, lon, reach] = locate(spot, &entry.row);
                grid.insert(lat, lon, reach, entry.clone());
            }
        }
    }

    fn remove(&mut self, entry: &Entry) {
        match self {
            Index::All(all) => all.remove(entry.serial),
            Index::ByKey(key, by_key) => {
                let key = Env::new(&entry.row, 0).key(key);
                if let Some(queue) = by_key.get_mut(&key) {
                    queue.remove(entry.serial);
                    if queue.len() == 0 {
                        by_key.remove(&key);
                    }
                }
            }
            Index::Grid(spot, grid) => {
                let [lat, lon, reach] = locate(spot, &entry.row);
                grid.remove(lat, lon, reach, |held| held.serial == entry.serial);
            }
        }
    }
}

fn locate(spot: &Spot, row: &Row) -> [f64; 3] {
    [&spot.lat, &spot.lon, &spot.reach].map(|part| Env::new(row, 0).number(part))
}
