//! Finds the rows whose key comes again. All at once is far quicker than one by one, as each step fits in a core's cache.

use std::hash::BuildHasher;
use std::hint::black_box;
use std::ops::Deref;

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use throng_model::{Value, parallel};

#[derive(Clone, Copy)]
struct Hashed {
    hash: u32,
    row: u32,
}

/// Tells of each row but the last of its key, in no order.
pub fn superseded<K: Deref<Target = [Value]>>(rows: usize, key: impl Fn(usize) -> K + Sync, tell: impl FnMut(usize)) {
    let (hasher, count) = (foldhash::fast::RandomState::default(), rows.div_ceil(PILE_ROWS));
    let mut piles = Vec::from_iter((0..count).map(|_| Vec::with_capacity(rows.min(PILE_ROWS + PILE_ROWS / 8))));
    for first in (0..rows).step_by(HASHED_AT_ONCE) {
        let hashes = parallel::map(first..rows.min(first + HASHED_AT_ONCE), |row| hasher.hash_one(&*key(row)));
        for (hash, row) in hashes.into_iter().zip(first as u32..) {
            piles[(((hash >> 32) * count as u64) >> 32) as usize].push(Hashed { hash: hash as u32, row });
        }
    }
    parallel::each(&mut piles, rows, |pile| keep_superseded(pile, &key));
    piles.iter().flatten().map(|old| old.row as usize).for_each(tell);
}

fn keep_superseded<K: Deref<Target = [Value]>>(pile: &mut Vec<Hashed>, key: impl Fn(usize) -> K) {
    // Reading the keys in a loop of their own lets the cache misses overlap.
    black_box(pile.iter().filter(|own| key(own.row as usize).first().is_some_and(Value::is_null)).count());
    let mut seen = HashTable::with_capacity(pile.len().min(2 * PILE_ROWS));
    pile.reverse();
    pile.retain(|own| {
        let is_same = |later: &Hashed| later.hash == own.hash && *key(later.row as usize) == *key(own.row as usize);
        match seen.entry(own.wide_hash(), is_same, Hashed::wide_hash) {
            Entry::Occupied(_) => true,
            Entry::Vacant(slot) => {
                slot.insert(*own);
                false
            }
        }
    });
}

impl Hashed {
    /// The table takes its buckets from the low bits, and its tags from the high ones.
    #[inline]
    fn wide_hash(&self) -> u64 {
        u64::from(self.hash) << 32 | u64::from(self.hash)
    }
}

/// A line of the cache for each one's key makes a quarter of a megabyte.
const PILE_ROWS: usize = 4_096;

const HASHED_AT_ONCE: usize = 131_072;

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    #[test]
    fn it_tells_of_all_but_the_last_of_each_key() {
        let random = &mut ChaCha8Rng::seed_from_u64(1);
        for (rows, kinds) in [(0, 1), (50, 10), (20_000, 1), (HASHED_AT_ONCE + 9, 50_000)] {
            let keys = Vec::from_iter((0..rows).map(|_| Value::Int(random.random_range(0..kinds))));
            let (last, mut told) = (HashMap::<_, _>::from_iter(keys.iter().zip(0..)), Vec::new());
            superseded(rows, |row| &keys[row..=row], |row| told.push(row));
            told.sort_unstable();
            assert_eq!(told, Vec::from_iter((0..rows).filter(|&row| last[&keys[row]] != row)));
        }
    }
}
