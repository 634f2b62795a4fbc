//! The state of the aggregates that pick or list values by their places: `first`, `last`, `window`, `sorted` and the like.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use throng_epl::AggregateKind;
use throng_model::{Order, Row, Value};

use super::arrange::{Sorting, sorting};
use crate::eval::{Env, Fields};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Listing {
    /// Where no row leaves, only the values that can still be asked for.
    Needed(VecDeque<(Sorting, Value)>),
    /// Several statements may add one row to a table.
    All(BTreeMap<Place, SmallVec<[Value; 1]>>),
}

/// A row's sort key, then the order of its newest event, then those of all its events.
type Place = (Sorting, SmallVec<[Order; 1]>);

impl Listing {
    pub fn new(removable: bool) -> Self {
        if removable { Listing::All(BTreeMap::new()) } else { Listing::Needed(VecDeque::new()) }
    }

    pub fn apply(&mut self, kind: &AggregateKind, env: &Env<impl Fields + ?Sized>, value: Value, enters: bool) {
        let key = if let AggregateKind::Sorted { by, .. } = kind { sorting(by, env) } else { Sorting::new() };
        match self {
            Listing::Needed(values) => {
                values.insert(values.partition_point(|(other, _)| *other <= key), (key, value));
                match *kind {
                    AggregateKind::First(place) => values.truncate(place.saturating_add(1)),
                    AggregateKind::Sorted { first: true, .. } => values.truncate(1),
                    AggregateKind::Last(place) if values.len() - 1 > place => drop(values.pop_front()),
                    _ => {}
                }
            }
            Listing::All(values) => {
                let newest = env.orders().max().filter(|_| env.orders().nth(1).is_some());
                let key = (key, newest.into_iter().chain(env.orders()).cloned().collect());
                if enters {
                    values.entry(key).or_default().push(value);
                } else if let Some(mut same) = values.remove(&key).filter(|same| same.len() > 1) {
                    same.remove(same.iter().position(|other| *other == value).unwrap_or(0));
                    values.insert(key, same);
                }
            }
        }
    }

    pub fn value(&self, kind: &AggregateKind) -> Value {
        match self {
            Listing::Needed(values) => pick(kind, values.iter().map(|(_, value)| value)),
            Listing::All(values) => pick(kind, values.values().flatten()),
        }
    }
}

fn pick<'v>(kind: &AggregateKind, mut values: impl DoubleEndedIterator<Item = &'v Value>) -> Value {
    let picked = match *kind {
        AggregateKind::First(place) => values.nth(place),
        AggregateKind::Last(place) => values.nth_back(place),
        AggregateKind::Sorted { first: true, .. } => values.next(),
        _ => {
            let all: Vec<_> = values.cloned().collect();
            return if all.is_empty() { Value::Null } else { Value::Row(Row::new(all)) };
        }
    };
    picked.cloned().unwrap_or_default()
}
