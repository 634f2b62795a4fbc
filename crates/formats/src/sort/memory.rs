use std::{mem, vec};

use rayon::prelude::*;
use throng_model::{Chunk, Column, Table, Time};

use crate::batch::CLOCK;

/// Events in memory, handed out in order of time, ties in the order of the input. Memory is freed on the way.
pub(crate) enum Replay {
    /// The blocks are chunks as they are.
    InOrder(vec::IntoIter<Chunk>),
    Gathered(Gathered),
}

pub(crate) struct Gathered {
    blocks: Vec<Block>,
    /// The latest first, so that it shrinks from its end.
    places: Vec<Place>,
    types: usize,
}

#[derive(Default)]
struct Block {
    tables: Vec<Table>,
    /// Each event's type, and its row in that type's table.
    rows: Vec<(u32, u32)>,
    /// How many of its events are yet to be handed out.
    left: usize,
}

#[derive(Clone, Copy)]
struct Place {
    time: Time,
    block: u32,
    event: u32,
}

impl Replay {
    /// The blocks are in the file's order, and none is empty.
    pub fn new(blocks: Vec<Chunk>) -> Self {
        let fit = |block: &Chunk| {
            block.times.len() <= MAX_CHUNK_EVENTS && block.times.is_sorted() && !block.types.contains(&CLOCK)
        };
        if blocks.is_sorted_by(|a, b| a.times.last() <= b.times.first()) && blocks.iter().all(fit) {
            return Replay::InOrder(blocks.into_iter());
        }
        let types = blocks.first().map_or(0, |block| block.tables.len());
        let mut places = Vec::with_capacity(blocks.iter().map(|block| block.times.len()).sum());
        let index = |(block, Chunk { times, types: kinds, tables, .. }): (usize, Chunk)| {
            places.extend(times.into_iter().zip(0..).map(|(time, event)| Place { time, block: block as u32, event }));
            let mut counts = vec![0; types];
            let next_row = |ty: u32| counts.get_mut(ty as usize).map_or(0, |count| mem::replace(count, *count + 1));
            let rows: Vec<_> = kinds.iter().copied().zip(kinds.iter().copied().map(next_row)).collect();
            Block { tables, left: rows.len(), rows }
        };
        let blocks = blocks.into_iter().enumerate().map(index).collect();
        places.par_sort_unstable_by_key(|place| std::cmp::Reverse((place.time, place.block, place.event)));
        Replay::Gathered(Gathered { blocks, places, types })
    }

    pub fn next(&mut self) -> Option<Chunk> {
        match self {
            Replay::InOrder(chunks) => chunks.next(),
            Replay::Gathered(sorted) => (!sorted.places.is_empty()).then(|| sorted.next()),
        }
    }
}

impl Gathered {
    fn next(&mut self) -> Chunk {
        let mut chunk = Chunk::default();
        let mut picks: Vec<Vec<(usize, usize)>> = vec![Vec::new(); self.types];
        let mut spent = Vec::new();
        while chunk.times.len() < MAX_CHUNK_EVENTS
            && chunk.clock.is_none()
            && let Some(Place { time, block, event }) = self.places.pop()
        {
            let source = &mut self.blocks[block as usize];
            source.left -= 1;
            spent.extend((source.left == 0).then_some(block as usize));
            match source.rows[event as usize] {
                (CLOCK, _) => chunk.clock = Some(time),
                (ty, row) => {
                    chunk.times.push(time);
                    chunk.types.push(ty);
                    picks[ty as usize].push((block as usize, row as usize));
                }
            }
        }
        chunk.tables = picks.iter().enumerate().map(|(ty, picks)| self.gather(ty, picks)).collect();
        spent.into_iter().for_each(|block| self.blocks[block] = Block::default());
        if self.places.len() < self.places.capacity() / 2 {
            self.places.shrink_to_fit();
        }
        chunk
    }

    fn gather(&self, ty: usize, picks: &[(usize, usize)]) -> Table {
        let Some(&(first, _)) = picks.first() else { return Table::default() };
        let gather = |field: usize| {
            let mut column = Column::Nulls(0);
            picks.iter().for_each(|&(block, row)| column.push(self.blocks[block].tables[ty].columns[field].get(row)));
            column
        };
        let fields = 0..self.blocks[first].tables[ty].columns.len();
        let columns = if picks.len() < MAX_CHUNK_EVENTS / 8 {
            fields.map(gather).collect()
        } else {
            fields.into_par_iter().map(gather).collect()
        };
        Table { columns }
    }
}

/// What an event takes besides its fields: its time and its type, and its place while it is sorted.
pub(super) const BYTES_PER_EVENT: usize = size_of::<Time>() + size_of::<u32>() + size_of::<Place>();

/// A few megabytes: large enough to spread the cost of a chunk, and small enough for progress and Ctrl-C to be prompt.
pub(crate) const MAX_CHUNK_EVENTS: usize = 65_536;
