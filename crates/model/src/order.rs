use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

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
    path: Path,
}

/// Most are empty. To hand `memcmp` or `memcpy` the pointer of an empty one costs some processors a hundred cycles.
#[derive(Debug, Default, Eq, Serialize, Deserialize)]
#[serde(transparent)]
struct Path(Box<[u8]>);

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
#[derive(Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Rank(SmallVec<[u8; 64]>);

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
        Order { at, phase: Phase::Input, root, depth: 0, path: Path::default() }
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
        Order { at: self.at, phase: self.phase, root: Root { sequence, ..self.root }, depth: 0, path: Path::default() }
    }

    /// Appends bytes that sort as the orders with its root do.
    #[inline]
    pub fn write_derivation(&self, bytes: &mut Vec<u8>) {
        bytes.extend_from_slice(&self.depth.to_be_bytes());
        self.path.bytes().inspect(|path| bytes.extend_from_slice(path));
    }

    /// The order of what follows this event at once, before the events that are already waiting.
    pub fn overtaking(&self, lane: Lane, statement: u16, rank: &Rank) -> Self {
        let path = self.path.then([&(lane as u16).to_be_bytes(), &statement.to_be_bytes(), &rank.0]);
        Order { path, ..*self }
    }

    /// The order of a row that a statement emits in answer to this event or timer.
    pub fn derive(&self, statement: u16, rank: &Rank) -> Self {
        let path = self.path.then([&statement.to_be_bytes(), &rank.0]);
        Order { depth: self.depth.saturating_add(1), path, ..*self }
    }
}

impl Path {
    #[inline]
    fn bytes(&self) -> Option<&[u8]> {
        Some(&*self.0).filter(|bytes| !bytes.is_empty())
    }

    #[inline]
    fn then<const N: usize>(&self, more: [&[u8]; N]) -> Path {
        let mut bytes = Vec::with_capacity(self.0.len() + more.iter().map(|part| part.len()).sum::<usize>());
        self.bytes().inspect(|own| bytes.extend_from_slice(own));
        for part in more {
            bytes.extend_from_slice(part);
        }
        Path(bytes.into())
    }
}

impl Clone for Path {
    #[inline]
    fn clone(&self) -> Self {
        self.bytes().map_or_else(Path::default, |bytes| Path(bytes.into()))
    }
}

impl PartialEq for Path {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.bytes() == other.bytes()
    }
}

impl PartialOrd for Path {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Path {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        self.bytes().cmp(&other.bytes())
    }
}

impl Hash for Path {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

/// The derived one cannot know that it copies plain bytes.
impl Clone for Rank {
    #[inline]
    fn clone(&self) -> Self {
        Rank(SmallVec::from_slice(&self.0))
    }
}

impl Rank {
    /// The rows of a firing come section by section. All ranks of one section must list the same number of events.
    #[inline]
    pub fn new<'a>(section: &[u8], events: impl IntoIterator<Item = &'a Order>) -> Self {
        let mut rank = Rank(SmallVec::from_slice(section));
        for order in events {
            let mut head = [0; 27];
            head[..8].copy_from_slice(&(order.at as u64 ^ 1 << 63).to_be_bytes());
            head[8] = order.phase as u8;
            head[9..17].copy_from_slice(&order.root.origin.to_be_bytes());
            head[17..25].copy_from_slice(&order.root.sequence.to_be_bytes());
            head[25..].copy_from_slice(&order.depth.to_be_bytes());
            rank.0.extend_from_slice(&head);
            order.path.bytes().into_iter().for_each(|path| rank.0.extend_from_slice(path));
        }
        rank
    }

    /// A place within this one.
    #[inline]
    pub fn then(&self, inner: Rank) -> Self {
        if self.0.is_empty() { inner } else { self.with(&inner.0) }
    }

    /// One of the rows that share this place.
    #[inline]
    pub fn counted(&self, count: u32) -> Self {
        self.with(&count.to_be_bytes())
    }

    /// The rank of the mark that closes a firing of a stream, after all its rows.
    pub fn last(stream: usize) -> Self {
        Rank::default().with(&[u8::MAX]).counted(stream as u32)
    }

    #[inline]
    fn with(&self, more: &[u8]) -> Self {
        let mut bytes = SmallVec::from_slice(&self.0);
        bytes.extend_from_slice(more);
        Rank(bytes)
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
