use std::collections::VecDeque;
use std::ops::Range;

use throng_engine::Message;
use throng_epl::StreamId;
use throng_model::{Order, Root, Row, Time, Value};

/// The versions of one reference table, each with the time at which it takes effect. One that has been replaced stays
/// for a while, like the events of the log.
pub struct Versions {
    stream: StreamId,
    /// Oldest first.
    held: VecDeque<(Time, Version)>,
    bytes: usize,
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
    fn message(&self, stream: StreamId, at: Time) -> Message {
        let order = Order::input(at, Root { origin: 0, sequence: stream as u64 });
        Message { stream, order, row: Some(Row::new([Value::Row(self.rows.clone())])) }
    }
}

impl Versions {
    pub fn new(stream: StreamId) -> Self {
        Versions { stream, held: VecDeque::new(), bytes: 0 }
    }

    pub fn is_empty(&self) -> bool {
        self.held.is_empty()
    }

    /// Returns the time at which it takes effect, which is not before `at`. The first has been in force all along.
    pub fn add(&mut self, version: Version, at: Time) -> Time {
        let from = self.held.back().map_or(Time::MIN, |(last, _)| at.max(last + 1));
        self.bytes += version.bytes;
        self.held.push_back((from, version));
        from.max(at)
    }

    /// Those that take effect in this span. The span that opens an epoch begins with the one in force.
    pub fn during(&self, span: Range<Time>, opens: bool) -> impl Iterator<Item = Message> {
        let first = match opens {
            true => self.held.partition_point(|(at, _)| *at <= span.start).saturating_sub(1),
            false => self.held.partition_point(|(at, _)| *at < span.start),
        };
        let timed = self
            .held
            .range(first..)
            .enumerate()
            .map(move |(place, (at, version))| (if opens && place == 0 { span.start } else { *at }, version));
        timed.take_while(move |(at, _)| *at < span.end).map(|(at, version)| version.message(self.stream, at))
    }

    /// Forgets those that were replaced before this time, and later ones if they take too much room. Says how many
    /// were of the latter kind.
    pub fn forget(&mut self, before: Time) -> u64 {
        let mut early = 0;
        while let Some(&(replaced, _)) = self.held.get(1).filter(|(at, _)| *at < before || self.bytes > MAX_HELD_BYTES)
        {
            early += u64::from(replaced >= before);
            self.bytes -= self.held.pop_front().map_or(0, |(_, oldest)| oldest.bytes);
        }
        early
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

    fn sent(versions: &Versions, span: Range<Time>, opens: bool) -> Vec<(Time, Value)> {
        let number = |message: Message| match &message.row.unwrap()[..] {
            [Value::Row(rows)] => (message.order.at, rows[0].clone()),
            other => panic!("{other:?}"),
        };
        versions.during(span, opens).map(number).collect()
    }

    #[test]
    fn an_epoch_opens_with_the_version_in_force() {
        let mut versions = Versions::new(0);
        let added = [(1, 100), (2, 200), (3, 200), (4, 300)].map(|(number, at)| versions.add(version(number, 1), at));
        assert_eq!(added, [100, 200, 201, 300]);
        let at = |time, number| (time, Value::Int(number));
        assert_eq!(sent(&versions, 50..200, true), [at(50, 1)]);
        assert_eq!(sent(&versions, 200..300, false), [at(200, 2), at(201, 3)]);
        assert_eq!(sent(&versions, 200..201, true), [at(200, 2)]);
        assert_eq!(versions.forget(250), 0);
        assert_eq!(sent(&versions, 250..301, true), [at(250, 3), at(300, 4)]);
    }

    #[test]
    fn versions_are_bounded_in_size_and_in_sum() {
        let mut versions = Versions::new(0);
        (1..=6).for_each(|number| _ = versions.add(version(number, MAX_VERSION_BYTES), number));
        assert_eq!(versions.forget(0), 2);
        assert_eq!(sent(&versions, 0..1, true), [(0, Value::Int(3))]);

        let row = Value::Row(Row::new(vec![Value::Int(0); 10]));
        assert!(Version::new(Row::new(vec![row.clone(); 300_000])).is_ok());
        let refusal = Version::new(Row::new(vec![row; 400_000])).unwrap_err().to_string();
        assert!(refusal.starts_with("its 400000 rows take 68 MiB, and a deployment carries at most 60 MiB"));
    }
}
