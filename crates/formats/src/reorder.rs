use std::collections::BTreeMap;

use throng_model::{Chunk, Row, Table, Time};

use crate::batch::CLOCK;
use crate::sort::MAX_CHUNK_EVENTS;

/// Puts a stream's events in order of time, holding each only until nothing on time can come before it.
///
/// One wrong clock must not make all later rows late. So a row far ahead of the others does not move time by itself: it
/// waits for its turn, as it would in a file. Time follows once several rows in a row are that far ahead, as after an
/// idle gap.
pub(crate) struct Reorder {
    lateness: i64,
    types: usize,
    /// By time, then by arrival. A clock line has no row.
    held: BTreeMap<(Time, u64), (u32, Option<Row>)>,
    arrivals: u64,
    /// The latest time that is believed.
    high: Option<Time>,
    /// Events up to here are final, and rows before here are late.
    floor: Time,
    /// The times of the latest rows, for as long as each is far ahead of `high`.
    ahead: Vec<Time>,
    /// Whether the first row is all that there is to go by, and can still be taken back.
    tentative: bool,
}

/// How many milliseconds a row is behind the stream.
pub(crate) struct Late(pub i64);

impl Reorder {
    pub fn new(lateness: i64, types: usize) -> Self {
        let (held, ahead) = (BTreeMap::new(), Vec::new());
        let lateness = lateness.max(0);
        Reorder { lateness, types, held, arrivals: 0, high: None, floor: Time::MIN, ahead, tentative: false }
    }

    pub fn push(&mut self, time: Time, ty: u32, row: Option<Row>) -> Result<(), Late> {
        let far = self.lateness.saturating_add(FAR_AHEAD);
        if self.tentative && self.high.is_some_and(|first| first - time > far) {
            (self.high, self.floor) = (None, Time::MIN);
        }
        if time < self.floor {
            self.tentative = false;
            return Err(Late(self.high.unwrap_or(self.floor) - time));
        }
        self.tentative = self.arrivals == 0 && ty != CLOCK;
        self.held.insert((time, self.arrivals), (ty, row));
        self.arrivals += 1;

        if ty == CLOCK {
            self.floor = time;
            self.believe(time);
        } else if self.high.is_none_or(|high| time - high <= far) {
            self.ahead.clear();
            self.believe(time);
        } else {
            self.ahead.push(time);
            if self.ahead.len() >= ROWS_TO_JUMP {
                self.ahead.sort_unstable();
                self.believe(self.ahead[0]);
            }
        }
        Ok(())
    }

    /// Moves time, and on through the rows that are no longer far ahead of it.
    fn believe(&mut self, time: Time) {
        let far = self.lateness.saturating_add(FAR_AHEAD);
        let mut high = self.high.map_or(time, |high| high.max(time));
        self.ahead.retain(|&next| {
            let near = next - high <= far;
            high = if near { high.max(next) } else { high };
            !near
        });
        self.high = Some(high);
        self.floor = self.floor.max(high.saturating_sub(self.lateness));
    }

    /// Makes all events final.
    pub fn end(&mut self) {
        self.floor = Time::MAX;
    }

    /// Whether events are about to go out before they are final, for lack of room.
    pub fn is_overfull(&self) -> bool {
        self.held.len() > MAX_HELD_EVENTS
    }

    /// The events that are final, if there are any.
    pub fn pop(&mut self) -> Option<Chunk> {
        let mut chunk = Chunk { tables: vec![Table::default(); self.types], ..Chunk::default() };
        while chunk.times.len() < MAX_CHUNK_EVENTS && chunk.clock.is_none() {
            let overfull = self.is_overfull();
            let Some(first) = self.held.first_entry().filter(|first| overfull || first.key().0 <= self.floor) else {
                break;
            };
            let ((time, _), (ty, row)) = first.remove_entry();
            (self.floor, self.tentative) = (self.floor.max(time), false);
            self.high = self.high.max(Some(time));
            let Some(row) = row else {
                chunk.clock = Some(time);
                continue;
            };
            let table = &mut chunk.tables[ty as usize];
            if table.columns.is_empty() {
                *table = Table::new(row.len());
            }
            table.push(&row);
            chunk.times.push(time);
            chunk.types.push(ty);
        }
        (!chunk.times.is_empty() || chunk.clock.is_some()).then_some(chunk)
    }
}

/// An hour: less than a wrong zone, day or year adds, and more than the gaps in a stream whose reader waits for each
/// row.
const FAR_AHEAD: i64 = 3_600_000 - 1;

/// More than one device with a wrong clock sends between the rows of others, and few enough to wait for after a gap.
const ROWS_TO_JUMP: usize = 4;

/// About half a gigabyte of reports: ten seconds of a million nodes that each report every five.
pub(crate) const MAX_HELD_EVENTS: usize = 2_000_000;
