//! The results of one graph, from its start on, which each of its users reads at its own pace.

use throng_model::Time;
use throng_slicing::wire::{Cursor, Reply};

pub struct Shelf {
    /// In order, each with its time, and encoded as on the link.
    pub results: Vec<(Time, Vec<u8>)>,
    /// It has all before this.
    pub until: Time,
}

impl Shelf {
    /// None while it has nothing to say.
    pub fn read(&self, after: Cursor, end: Time) -> Option<Reply> {
        let first_at = |time| self.results.partition_point(|(at, _)| *at < time);
        // A graph that was run again on other events may have fewer at that instant.
        let start =
            first_at(after.time).saturating_add(after.count as usize).min(first_at(after.time.saturating_add(1)));
        let (mut events, mut bytes, mut until) = (Vec::new(), 0, self.until.min(end));
        for (at, event) in self.results[start..].iter().take_while(|(at, _)| *at < end) {
            if events.len() == RESULTS_PER_REPLY || bytes >= BYTES_PER_REPLY {
                until = *at;
                break;
            }
            bytes += event.len();
            events.push(event.clone());
        }
        (!events.is_empty() || until >= end).then_some(Reply::Results { after, events, until })
    }
}

/// With one more result of the greatest size, a reply still fits in a frame of the link.
const BYTES_PER_REPLY: usize = 16 << 10;
const RESULTS_PER_REPLY: usize = throng_link::limits::MAX_BATCH_EVENTS;

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn reading_on_from_each_reply_gives_all_before_the_end_once_while_the_shelf_grows() {
        for seed in 0..100 {
            let mut dice = StdRng::seed_from_u64(seed);
            let (mut shelf, end) = (Shelf { results: Vec::new(), until: 0 }, dice.random_range(1..20));
            let (mut after, mut given, mut read) = (Cursor { time: 0, count: 0 }, 0, Vec::new());
            while given < end {
                let (count, padding) = [(0, 0), (3, 0), (1_500, 0), (5, 9_000)][dice.random_range(0..4)];
                for _ in 0..count {
                    let event = [&shelf.results.len().to_be_bytes()[..], &vec![0; padding]].concat();
                    shelf.results.push((shelf.until, event));
                }
                shelf.until += 1;
                let Some(Reply::Results { events, until, .. }) = shelf.read(after, end) else { continue };
                assert!(events.len() <= RESULTS_PER_REPLY && events.concat().len() < BYTES_PER_REPLY + 9_008);
                for event in events {
                    let time = shelf.results[read.len()].0;
                    after = Cursor { time, count: if time == after.time { after.count + 1 } else { 1 } };
                    read.push((time, event));
                }
                assert!(until >= given && shelf.results.get(read.len()).is_none_or(|(next, _)| *next >= until));
                given = until;
            }
            shelf.results.retain(|(time, _)| *time < end);
            assert!(read == shelf.results, "seed {seed}");
        }
    }
}
