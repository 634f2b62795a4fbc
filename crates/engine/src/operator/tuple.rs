//! Events as operators hold them, and the rows of `from`.

use std::cmp::Ordering;
use std::sync::{Arc, LazyLock};

use serde::{Deserialize, Serialize};
use smallvec::{SmallVec, smallvec};
use throng_model::{Order, Rank, Row, Time, Value};

use crate::eval::Fields;

/// An event that an operator holds. Its order tells it from all others, and is all that entries are compared by.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    pub order: Order,
    pub row: Row,
    /// The events that came before it, the last first, if `prior` reads them.
    pub priors: Option<Row>,
}

/// What a pattern or a `match_recognize` has found.
pub struct Match {
    pub row: Row,
    /// That of its first event, if it has any. The matches that one tick gives come in the order of these.
    pub witness: Option<Order>,
}

/// One event from each source, in the order of `from`.
pub type Entries = SmallVec<[Arc<Entry>; 2]>;

/// A row of `from`, which can be kept if need be.
pub trait Tuple: Fields {
    fn entries(&self) -> Entries;

    /// Its place among the rows of a whole window or join.
    fn rank(&self) -> Rank;
}

/// A row that enters or leaves a join, because its event of source `cause` does.
pub struct Change {
    pub cause: usize,
    pub entries: Entries,
    /// Whether that event leaves in the very step that brought it.
    pub fleeting: bool,
}

impl Entry {
    #[inline]
    pub fn new(order: Order, row: Row) -> Arc<Entry> {
        Arc::new(Entry { order, row, priors: None })
    }

    /// What an outer join has on a side with no partner. All its fields are null.
    pub fn missing() -> Arc<Entry> {
        static MISSING: LazyLock<Arc<Entry>> = LazyLock::new(|| Entry::new(Order::frontier(Time::MIN), Row::new([])));
        MISSING.clone()
    }

    #[inline]
    pub fn is_missing(&self) -> bool {
        self.order.at == Time::MIN
    }
}

impl PartialEq for Entry {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.order == other.order
    }
}

impl Eq for Entry {}

impl PartialOrd for Entry {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Entry {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        if std::ptr::eq(self, other) { Ordering::Equal } else { self.order.cmp(&other.order) }
    }
}

impl Change {
    /// Within a section, the rows of one cause stay together.
    pub fn rank(&self, section: &[u8]) -> Rank {
        let events = [&self.entries[self.cause]].into_iter().chain(&self.entries);
        Rank::new(&[section, &[self.cause as u8]].concat(), events.map(|entry| &entry.order))
    }
}

pub fn rank_in_section(section: u8, entries: &[Arc<Entry>]) -> Rank {
    Rank::new(&[section], entries.iter().map(|entry| &entry.order))
}

impl Fields for [Arc<Entry>] {
    #[inline]
    fn field(&self, source: usize, field: usize) -> Value {
        self[source].row.get(field).cloned().unwrap_or_default()
    }

    #[inline]
    fn stored(&self, source: usize, field: usize) -> Option<&Value> {
        self[source].row.get(field)
    }

    fn event(&self, source: usize) -> Value {
        if self[source].is_missing() { Value::Null } else { Value::Row(self[source].row.clone()) }
    }

    #[inline]
    fn entry(&self, source: usize) -> Option<&Entry> {
        self.get(source).map(|entry| &**entry)
    }
}

impl Tuple for [Arc<Entry>] {
    fn entries(&self) -> Entries {
        self.into()
    }

    fn rank(&self) -> Rank {
        rank_in_section(0, self)
    }
}

impl Fields for (&Order, &Row) {
    #[inline]
    fn field(&self, _: usize, field: usize) -> Value {
        self.1[field].clone()
    }

    #[inline]
    fn stored(&self, _: usize, field: usize) -> Option<&Value> {
        self.1.get(field)
    }

    fn event(&self, _: usize) -> Value {
        Value::Row(self.1.clone())
    }
}

impl Tuple for (&Order, &Row) {
    fn entries(&self) -> Entries {
        smallvec![Entry::new(self.0.clone(), self.1.clone())]
    }

    fn rank(&self) -> Rank {
        Rank::new(&[0], [self.0])
    }
}
