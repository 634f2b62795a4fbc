use std::collections::HashMap;

use crate::dds::WriterId;

/// Finds the samples that never came, as rustdds reports none.
#[derive(Default)]
pub(super) struct Gaps {
    writers: HashMap<WriterId, Latest>,
    arrivals: u64,
}

struct Latest {
    number: i64,
    arrival: u64,
}

impl Gaps {
    /// How many samples were skipped just before this one. What a writer sent before its first was not for this reader.
    pub fn before(&mut self, writer: WriterId, number: i64) -> u64 {
        self.arrivals += 1;
        let previous = self.writers.insert(writer, Latest { number, arrival: self.arrivals });
        if self.writers.len() > MAX_WRITERS {
            let quietest = self.writers.values().map(|latest| latest.arrival).min();
            self.writers.retain(|_, latest| Some(latest.arrival) != quietest);
        }
        previous.filter(|previous| previous.number < number).map_or(0, |previous| number.abs_diff(previous.number) - 1)
    }
}

/// Far more than write at once. It bounds what is kept of those that have gone.
const MAX_WRITERS: usize = 1024;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gaps_are_found_per_writer_and_the_quietest_writer_is_forgotten() {
        let (mut gaps, writer) = (Gaps::default(), |number: usize| (number as u128).to_le_bytes());
        let arrivals = [(0, 7), (1, 1), (0, 8), (1, 5), (1, 5), (0, 10)];
        assert_eq!(arrivals.map(|(id, number)| gaps.before(writer(id), number)), [0, 0, 0, 3, 0, 1]);
        for id in 2..=MAX_WRITERS {
            gaps.before(writer(id), 1);
        }
        assert_eq!((gaps.before(writer(0), 20), gaps.before(writer(1), 20)), (9, 0));
    }
}
