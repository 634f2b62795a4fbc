//! With many keys, most of an event's time goes to waiting for its key's state to come from memory. Reading the states of
//! the next few events in one tight loop lets those waits overlap.

use std::hash::BuildHasher;
use std::ops::Range;

use smallvec::SmallVec;
use throng_epl::Expr;
use throng_model::Table;

use super::roster::At;
use crate::eval::Env;

/// The next events of a stream.
pub struct Ahead<'a> {
    pub table: &'a Table,
    pub rows: Range<usize>,
}

impl Ahead<'_> {
    /// About as many reads as a processor keeps under way.
    pub const EVENTS: usize = 16;

    /// The hash of each one's key.
    pub fn hashes(&self, key: &[Expr], hasher: &impl BuildHasher) -> SmallVec<[u64; Ahead::EVENTS]> {
        let hash = |row| match key {
            [Expr::Field { field, .. }] => hasher.hash_one(&[self.table.columns[*field].get(row)][..]),
            _ => hasher.hash_one(&Env::new(&At(self.table, row), 0).key(key)[..]),
        };
        self.rows.clone().map(hash).collect()
    }
}
