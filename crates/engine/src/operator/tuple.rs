//! Events as operators hold them, and the rows of `from`.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use throng_model::{Order, Rank, Row, Value};

use crate::eval::Fields;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    /// Rises with `order`, and is cheaper to compare. It means nothing outside one operator.
    #[serde(skip)]
    pub serial: u64,
    pub order: Order,
    pub row: Row,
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
}

impl Change {
    /// Entering rows come first, and within each kind those of one cause stay together.
    pub fn rank(&self, leaving: bool) -> Rank {
        let events = [&self.entries[self.cause]].into_iter().chain(&self.entries);
        Rank::new(&[leaving.into(), self.cause as u8], events.map(|entry| &entry.order))
    }
}

pub fn rank_in_section(section: u8, entries: &[Arc<Entry>]) -> Rank {
    Rank::new(&[section], entries.iter().map(|entry| &entry.order))
}

impl Fields for [Arc<Entry>] {
    #[inline]
    fn field(&self, source: usize, field: usize) -> Value {
        self[source].row[field].clone()
    }

    fn event(&self, source: usize) -> Row {
        self[source].row.clone()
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
