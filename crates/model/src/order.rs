use serde::{Deserialize, Serialize};

use crate::Time;

/// An event's id, and its place in the one order that every deployment shares.
///
/// It depends on no gateway and no slice. Comparing fields in turn gives the order of a single process that handles
/// each input event, and then all that it causes, breadth first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Order {
    pub at: Time,
    pub phase: Phase,
    pub root: Root,
    /// How many statements lie between the root and this event.
    depth: u16,
    /// For each of them: its number, then the rank of the row within its firing. A path is a prefix of another of the
    /// same depth only if that one overtakes, so the bytes compare as the steps do.
    path: Box<[u8]>,
}

/// What set things in motion at one time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Phase {
    /// Expiries, releases and snapshots.
    Timer,
    Input,
}

/// The input event from which another derives. For timers, the origin is 0 where named windows expire, and otherwise 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Root {
    /// A hash of the client's id and run, or zero for a file.
    pub origin: u64,
    /// The client's sequence number, or the row's place in the replay.
    pub sequence: u64,
}

/// A row's place within one firing of a statement, told by the events that made it and not by counting rows, because no
/// slice sees all the rows.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Rank(Vec<u8>);

/// What overtakes, in turn. The numbers lie above those of all statements.
#[derive(Clone, Copy, Debug)]
#[repr(u16)]
pub enum Lane {
    /// News of a named window, for its readers.
    Change = 0xFFFE,
    /// A row on its way into a named window.
    Insert = 0xFFFF,
}

impl Root {
    /// `run` tells one start of a client from another.
    pub fn of_client(id: &str, run: u64, sequence: u64) -> Self {
        Root { origin: xxhash_rust::xxh3::xxh3_64_with_seed(id.as_bytes(), run), sequence }
    }
}

impl Order {
    #[inline]
    pub fn input(at: Time, root: Root) -> Self {
        Order { at, phase: Phase::Input, root, depth: 0, path: Box::default() }
    }

    /// Where a frontier lies: after the timers at this time and all that they cause, and before its first input.
    #[inline]
    pub fn frontier(at: Time) -> Self {
        Order::input(at, Root::default())
    }

    /// Named windows expire before any other timer of their time, so that whoever reads them finds them up to date.
    pub fn expiry(at: Time) -> Self {
        Order { phase: Phase::Timer, ..Order::frontier(at) }
    }

    pub fn timer(at: Time) -> Self {
        Order { phase: Phase::Timer, ..Order::input(at, Root { origin: 1, sequence: 0 }) }
    }

    /// The time up to which the timers have had their turn.
    #[inline]
    pub fn timers_done(&self) -> Time {
        self.at - Time::from(self.phase == Phase::Timer && self.root.origin == 0)
    }

    /// Stands in for a true order where one process runs everything, and can simply count.
    #[inline]
    pub fn numbered(&self, sequence: u64) -> Self {
        Order { at: self.at, phase: self.phase, root: Root { sequence, ..self.root }, depth: 0, path: Box::default() }
    }

    /// The order of what follows this event at once, before the events that are already waiting.
    pub fn overtaking(&self, lane: Lane, statement: u16, rank: &Rank) -> Self {
        let path = [&self.path, &(lane as u16).to_be_bytes()[..], &statement.to_be_bytes(), &rank.0].concat().into();
        Order { path, ..*self }
    }

    /// The order of a row that a statement emits in answer to this event or timer.
    pub fn derive(&self, statement: u16, rank: &Rank) -> Self {
        let path = [&self.path, &statement.to_be_bytes()[..], &rank.0].concat().into();
        Order { depth: self.depth.saturating_add(1), path, ..*self }
    }
}

impl Rank {
    /// The rows of a firing come section by section. All ranks of one section must list the same number of events.
    pub fn new<'a>(section: &[u8], events: impl IntoIterator<Item = &'a Order>) -> Self {
        let mut bytes = section.to_vec();
        for order in events {
            bytes.extend((order.at as u64 ^ 1 << 63).to_be_bytes());
            bytes.push(order.phase as u8);
            bytes.extend(order.root.origin.to_be_bytes());
            bytes.extend(order.root.sequence.to_be_bytes());
            bytes.extend(order.depth.to_be_bytes());
            bytes.extend(&order.path);
        }
        Rank(bytes)
    }

    /// A place within this one.
    pub fn then(&self, inner: &Rank) -> Self {
        Rank([&self.0[..], &inner.0].concat())
    }

    /// One of the rows that share this place.
    pub fn counted(&self, count: u32) -> Self {
        Rank([&self.0[..], &count.to_be_bytes()].concat())
    }

    /// The rank of the mark that closes a firing of a stream, after all its rows.
    pub fn last(stream: usize) -> Self {
        Rank(vec![u8::MAX]).counted(stream as u32)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_input_and_all_it_causes_come_before_the_next() {
        let input = |at, sequence| Order::input(at, Root { origin: 0, sequence });
        let row = |event: &Order| Rank::new(&[0], [event]);
        let (early, first, second) = (input(-5, 0), input(7, 1), input(7, 2));
        let expected = [
            early.clone(),
            Order::expiry(7).derive(4, &row(&early)),
            Order::timer(7).derive(3, &row(&early)),
            Order::timer(7).derive(3, &Rank::last(0)),
            first.clone(),
            first.overtaking(Lane::Change, 5, &row(&early)),
            first.overtaking(Lane::Insert, 1, &row(&early)),
            first.derive(0, &row(&early)),
            first.derive(0, &row(&first)),
            first.derive(1, &row(&early)),
            first.derive(0, &row(&early)).derive(2, &Rank::last(0)),
            first.derive(1, &row(&early)).derive(0, &row(&early)),
            second,
        ];
        assert!(expected.windows(2).all(|pair| pair[0] < pair[1]));
    }
}
