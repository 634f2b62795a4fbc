//! Puts files' events in order of time, ties in the order in which they were read. What does not fit in memory is
//! sorted in parts, which wait in temporary files to be merged.

mod memory;
mod run;

pub(crate) use memory::MAX_CHUNK_EVENTS;

use std::mem;

use throng_model::{Chunk, Column, Value};

use crate::Cause;
use crate::batch::Context;
use memory::Replay;
use run::{Merge, Run};

pub(crate) struct Sorter {
    blocks: Vec<Chunk>,
    bytes: usize,
    limit: usize,
    types: usize,
    /// In the order of the input, and so with levels that never rise. A run's level counts its merges.
    runs: Vec<(u32, Run)>,
    fan_in: usize,
}

pub(crate) enum Sorted {
    InMemory(Replay),
    Merged(Merge),
}

impl Sorter {
    pub fn new(context: &Context) -> Self {
        let limit = context.options.sort_memory.unwrap_or(DEFAULT_SORT_MEMORY);
        let fan_in = (limit / run::BUFFER_BYTES).clamp(2, MAX_FAN_IN);
        Sorter { blocks: Vec::new(), bytes: 0, limit, types: context.targets.len(), runs: Vec::new(), fan_in }
    }

    pub fn push(&mut self, block: Chunk) -> Result<(), Cause> {
        if block.times.is_empty() {
            return Ok(());
        }
        self.bytes += weight(&block);
        self.blocks.push(block);
        if self.bytes > self.limit { self.spill().map_err(Cause::Scratch) } else { Ok(()) }
    }

    /// If any part is on disk, the last goes there too, which leaves the memory to the rules.
    pub fn finish(mut self) -> Result<Sorted, Cause> {
        if self.runs.is_empty() {
            return Ok(Sorted::InMemory(Replay::new(self.blocks)));
        }
        self.spill().map_err(Cause::Scratch)?;
        Merge::new(self.runs.into_iter().map(|(_, run)| run), self.types).map(Sorted::Merged).map_err(Cause::Scratch)
    }

    fn spill(&mut self) -> std::io::Result<()> {
        let Some(first) = self.blocks.iter().flat_map(|block| &block.times).min().copied() else { return Ok(()) };
        // So a file that is in order makes one run.
        let (level, mut run) = match self.runs.pop_if(|(_, run)| run.last() <= first) {
            Some(last) => last,
            None => (0, Run::new()?),
        };
        let mut replay = Replay::new(mem::take(&mut self.blocks));
        self.bytes = 0;
        run.extend(std::iter::from_fn(|| replay.next()))?;
        self.runs.push((level, run));

        // Only neighbours are merged, which keeps ties in order.
        while let Some(start) = self.runs.len().checked_sub(self.fan_in)
            && let level = self.runs[start].0
            && self.runs.last().is_some_and(|(last, _)| *last == level)
        {
            let merge = Merge::new(self.runs.drain(start..).map(|(_, run)| run), self.types)?;
            self.runs.push((level + 1, merge.into_run()?));
        }
        Ok(())
    }
}

impl Sorted {
    pub fn next(&mut self) -> Result<Option<Chunk>, Cause> {
        match self {
            Sorted::InMemory(replay) => Ok(replay.next()),
            Sorted::Merged(merge) => merge.next().map_err(Cause::Scratch),
        }
    }
}

/// About how many bytes a block takes while it is sorted.
fn weight(block: &Chunk) -> usize {
    let column = |column: &Column| match column {
        Column::Nulls(_) => 0,
        Column::Ints(values) => size_of_val(&values[..]),
        Column::Floats(values) => size_of_val(&values[..]),
        Column::Values(values) => {
            let step = values.len().div_ceil(WEIGHED_VALUES).max(1);
            values.iter().step_by(step).map(value_weight).sum::<usize>() * step
        }
    };
    let columns = block.tables.iter().flat_map(|table| &table.columns).map(|each| size_of::<Column>() + column(each));
    size_of_val(&block.tables[..]) + block.times.len() * memory::BYTES_PER_EVENT + columns.sum::<usize>()
}

fn value_weight(value: &Value) -> usize {
    const HEAP_HEADER: usize = 32;
    size_of::<Value>()
        + match value {
            Value::Text(text) if text.len() > size_of::<Value>() => HEAP_HEADER + text.len(),
            Value::Row(row) => HEAP_HEADER + row.iter().map(value_weight).sum::<usize>(),
            Value::Geometry(shape) => shape.weight(),
            _ => 0,
        }
}

/// About twelve million reports, which is a large city's day.
const DEFAULT_SORT_MEMORY: usize = 1 << 30;

/// Each level keeps fewer files open than this, so that two levels, or 4 TiB, stay within the usual limit of 256.
const MAX_FAN_IN: usize = 64;

/// Of each column of a block. To weigh all would slow the reading of every file.
const WEIGHED_VALUES: usize = 64;
