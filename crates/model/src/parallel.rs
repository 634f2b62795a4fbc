//! Loops that use all cores where they are long. Their results do not depend on that.

use std::ops::Range;

use rayon::prelude::*;

pub fn map<T: Send>(range: Range<usize>, each: impl Fn(usize) -> T + Sync + Send) -> Vec<T> {
    if range.len() < MIN_SHARED { range.map(each).collect() } else { range.into_par_iter().map(each).collect() }
}

/// For each part of the range in turn, what `each` gives for it. All but the last have this size.
pub fn parts<T: Send>(range: Range<usize>, size: usize, each: impl Fn(Range<usize>) -> T + Sync + Send) -> Vec<T> {
    let part = |number: usize| each(range.start + number * size..range.end.min(range.start + (number + 1) * size));
    let parts = 0..range.len().div_ceil(size);
    if range.len() < MIN_SHARED { parts.map(part).collect() } else { parts.into_par_iter().map(part).collect() }
}

/// `work` says how many items the tasks have in all.
pub fn each<T: Send>(tasks: &mut [T], work: usize, act: impl Fn(&mut T) + Sync + Send) {
    if work < MIN_SHARED { tasks.iter_mut().for_each(act) } else { tasks.par_iter_mut().for_each(act) }
}

/// Items with equal keys come in any order.
pub fn sort_by_key<T: Send, K: Ord>(items: &mut [T], key: impl Fn(&T) -> K + Sync) {
    // The standard library sorts a part twice as fast as rayon does.
    fn sort<T: Send, K: Ord>(items: &mut [T], key: &(impl Fn(&T) -> K + Sync), threads: usize) {
        if items.len() < MIN_SHARED || threads < 2 {
            return items.sort_unstable_by_key(key);
        }
        let (lower, _, upper) = items.select_nth_unstable_by_key(items.len() / 2, key);
        rayon::join(|| sort(lower, key, threads.div_ceil(2)), || sort(upper, key, threads.div_ceil(2)));
    }
    let threads = if items.len() < MIN_SHARED { 1 } else { rayon::current_num_threads() };
    sort(items, &key, threads);
}

/// Fewer items stay on the calling thread, since waking another would cost more than it saves.
const MIN_SHARED: usize = 8_192;

/// A size of parts that spreads uneven work well.
pub const PART: usize = 1_024;
