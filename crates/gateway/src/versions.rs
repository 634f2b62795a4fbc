use std::collections::BTreeMap;
use std::ops::Range;

use throng_engine::Message;
use throng_epl::StreamId;
use throng_model::{Order, Root, Row, Time, Value};

/// The versions of one reference table, each with the time at which it takes effect. One that has been replaced stays
/// for a while, like the events of the log.
#[derive(Default)]
pub struct Versions {
    held: BTreeMap<Time, Version>,
}

/// All the rows of a table at one time.
#[derive(Clone, Debug)]
pub struct Version {
    rows: Row,
    bytes: usize,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "its {rows} rows take {} MiB, and a deployment carries at most {} MiB of a table; declare fewer `columns`, or \
     choose rows with a `query`", bytes.div_ceil(1 << 20), MAX_VERSION_BYTES >> 20
)]
pub struct TooLarge {
    rows: usize,
    bytes: usize,
}

impl Version {
    /// Each row is a `Value::Row`.
    pub fn new(rows: Row) -> Result<Self, TooLarge> {
        let mut version = Version { rows, bytes: 0 };
        version.bytes = version.message(0, 0).weight();
        match version.bytes {
            bytes if bytes > MAX_VERSION_BYTES => Err(TooLarge { rows: version.rows.len(), bytes }),
            _ => Ok(version),
        }
    }

    pub fn rows(&self) -> &Row {
        &self.rows
    }

    /// It comes before every event of a client that has the same time.
    pub(crate) fn message(&self, stream: StreamId, at: Time) -> Message {
        let order = Order::input(at, Root { origin: 0, sequence: stream as u64 });
        Message { stream, order, row: Some(Row::new([Value::Row(self.rows.clone())])) }
    }
}

impl Versions {
    pub fn add(&mut self, at: Time, version: Version) {
        self.held.insert(at, version);
    }

    /// The first time from `at` on at which a version would come after all that it has.
    pub fn next_free(&self, at: Time) -> Time {
        self.held.keys().next_back().map_or(at, |last| at.max(last + 1))
    }

    /// Among those whose time counts. Before them, the oldest stands in.
    pub fn in_force(&self, at: Time, counts: impl Fn(Time) -> bool) -> Option<&Version> {
        self.held
            .range(..=at)
            .rfind(|(from, _)| counts(**from))
            .or(self.held.first_key_value())
            .map(|(_, version)| version)
    }

    /// Those that take effect in this span.
    pub fn during(&self, span: Range<Time>) -> impl Iterator<Item = (Time, &Version)> {
        self.held.range(span).map(|(&at, version)| (at, version))
    }

    /// Forgets those that were replaced before this time, and later ones if they take too much room. Gives the times of
    /// all, and how many were of the latter kind.
    pub fn forget(&mut self, before: Time) -> (Vec<Time>, u64) {
        let (mut bytes, mut times, mut early) =
            (self.held.values().map(|held| held.bytes).sum::<usize>(), Vec::new(), 0);
        while let Some(&replaced) = self.held.keys().nth(1).filter(|&&at| at < before || bytes > MAX_HELD_BYTES)
            && let Some((at, oldest)) = self.held.pop_first()
        {
            early += u64::from(replaced >= before);
            bytes -= oldest.bytes;
            times.push(at);
        }
        (times, early)
    }
}

/// A version is one message on the bus, and shares it with a batch of events. It holds 300,000 rows of ten numbers.
const MAX_VERSION_BYTES: usize = throng_bus::MAX_MESSAGE - (4 << 20);

/// Of one table: four of the largest versions, and thousands of a usual one.
const MAX_HELD_BYTES: usize = 256 << 20;

#[cfg(test)]
mod tests {
    use super::*;

    fn version(number: i64, bytes: usize) -> Version {
        Version { rows: Row::new([Value::Int(number)]), bytes }
    }

    fn number(version: Option<&Version>) -> Value {
        version.unwrap().rows[0].clone()
    }

    #[test]
    fn the_version_in_force_is_kept() {
        let mut versions = Versions::default();
        for (number, at) in [(1, 100), (2, 200), (3, 200), (4, 300)] {
            versions.add(versions.next_free(at), version(number, 1));
        }
        assert_eq!(Vec::from_iter(versions.during(200..300).map(|(at, _)| at)), [200, 201]);
        assert_eq!([50, 200, 250].map(|at| number(versions.in_force(at, |_| true))), [1, 2, 3].map(Value::Int));
        assert_eq!(number(versions.in_force(350, |from| from < 300)), Value::Int(3));
        assert_eq!(versions.forget(250), (vec![100, 200], 0));
        assert_eq!(number(versions.in_force(250, |_| true)), Value::Int(3));
    }

    #[test]
    fn versions_are_bounded_in_size_and_in_sum() {
        let mut versions = Versions::default();
        (1..=6).for_each(|number| versions.add(number, version(number, MAX_VERSION_BYTES)));
        assert_eq!(versions.forget(0), (vec![1, 2], 2));

        let row = Value::Row(Row::new(vec![Value::Int(0); 10]));
        assert!(Version::new(Row::new(vec![row.clone(); 300_000])).is_ok());
        let refusal = Version::new(Row::new(vec![row; 400_000])).unwrap_err().to_string();
        assert!(refusal.starts_with("its 400000 rows take 68 MiB, and a deployment carries at most 60 MiB"));
    }
}
