//! Finds the rows whose key comes again. All at once is far quicker than one by one, as each step fits in a core's cache.

use std::ops::Deref;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use throng_model::{Value, parallel};

use crate::eval::{hash_key, is_same_key};

#[derive(Clone, Copy)]
struct Hashed {
    hash: u32,
    row: u32,
}

/// For each row, whether it is the last of its key.
pub fn latest<K: Deref<Target = [Value]>>(rows: usize, key: impl Fn(usize) -> K + Sync) -> Vec<bool> {
    let hasher = foldhash::fast::RandomState::default();
    latest_by(rows, &key, |row| hash_key(&hasher, &key(row)))
}

fn latest_by<K: Deref<Target = [Value]>>(
    rows: usize,
    key: impl Fn(usize) -> K + Sync,
    hash: impl Fn(usize) -> u64 + Sync,
) -> Vec<bool> {
    let successors = successors(rows, hash);
    let successor = |row: usize| Some(successors[row].load(Relaxed) as usize).filter(|&next| next > 0);
    // Keys are read in the order of their rows, and those of regular reports come again in much the same order.
    parallel::map(0..rows, |row| {
        successor(row).is_none_or(|next| {
            let own = key(row);
            !std::iter::successors(Some(next), |&next| successor(next)).any(|next| is_same_key(&own, &key(next)))
        })
    })
}

/// For each row the next whose hash agrees with its own in some forty bits, or 0 if there is none.
fn successors(rows: usize, hash: impl Fn(usize) -> u64 + Sync) -> Vec<AtomicU32> {
    let piles = rows.div_ceil(PILE_ROWS);
    let parts = parallel::parts(0..rows, PART_ROWS, |part| {
        let mut own = Vec::from_iter((0..piles).map(|_| Vec::with_capacity(part.len() / piles * 9 / 8 + 8)));
        for row in part {
            let hash = hash(row);
            own[(((hash >> 32) * piles as u64) >> 32) as usize].push(Hashed { hash: hash as u32, row: row as u32 });
        }
        own
    });
    // Each is written once, by one thread.
    let successors = Vec::from_iter((0..rows).map(|_| AtomicU32::new(0)));
    parallel::each(&mut Vec::from_iter(0..piles), rows, |&mut pile| {
        let mut last = HashTable::with_capacity(rows.min(2 * PILE_ROWS));
        for &own in parts.iter().flat_map(|piles| &piles[pile]) {
            match last.entry(own.wide_hash(), |earlier: &Hashed| earlier.hash == own.hash, Hashed::wide_hash) {
                Entry::Occupied(mut earlier) => {
                    successors[std::mem::replace(&mut earlier.get_mut().row, own.row) as usize].store(own.row, Relaxed);
                }
                Entry::Vacant(slot) => drop(slot.insert(own)),
            }
        }
    });
    successors
}

impl Hashed {
    /// The table takes its buckets from the low bits, and its tags from the high ones.
    #[inline]
    fn wide_hash(&self) -> u64 {
        u64::from(self.hash) << 32 | u64::from(self.hash)
    }
}

/// A pile's table stays in a core's cache.
const PILE_ROWS: usize = 8_192;

/// So many are dealt into piles by one thread.
const PART_ROWS: usize = 131_072;

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    #[test]
    fn the_last_of_each_key_is_found_whatever_the_hashes() {
        let random = &mut ChaCha8Rng::seed_from_u64(1);
        for (rows, kinds) in [(0, 1), (50, 10), (20_000, 1), (PART_ROWS + 9, 50_000)] {
            let numbers = Vec::from_iter((0..rows).map(|_| random.random_range(0..kinds)));
            let keys = Vec::from_iter(numbers.iter().copied().map(Value::Int));
            let last = HashMap::<_, _>::from_iter(keys.iter().zip(0..));
            let expected = Vec::from_iter((0..rows).map(|row| last[&keys[row]] == row));
            assert_eq!(latest(rows, |row| &keys[row..=row]), expected);
            let colliding = |row: usize| (numbers[row] as u64 / 3).wrapping_mul(0x9E37_79B9_7F4A_7C15);
            assert_eq!(latest_by(rows, |row| &keys[row..=row], colliding), expected);
        }
    }
}
