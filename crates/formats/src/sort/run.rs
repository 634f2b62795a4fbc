use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};

use throng_model::{Chunk, Column, Table, Time};

use super::memory::MAX_CHUNK_EVENTS;
use crate::batch::CLOCK;

/// Events in order of time, in a temporary file that has no name, and so goes when the process ends in any way.
pub(super) struct Run {
    file: File,
    last: Time,
}

/// The events of several runs in order of time, ties in the order of the runs.
pub(crate) struct Merge {
    /// Each run, with its next event. One that has ended is closed, which frees its space.
    heads: Vec<Option<(BufReader<File>, Event)>>,
    order: BinaryHeap<Reverse<(Time, usize)>>,
    types: usize,
}

/// On disk: its time, its type and the length of its values, and then those as postcard writes them.
#[derive(Default)]
struct Event {
    time: Time,
    ty: u32,
    values: Vec<u8>,
}

impl Run {
    pub fn new() -> io::Result<Self> {
        Ok(Run { file: tempfile::tempfile()?, last: Time::MIN })
    }

    pub fn last(&self) -> Time {
        self.last
    }

    pub fn extend(&mut self, chunks: impl Iterator<Item = Chunk>) -> io::Result<()> {
        let (mut out, mut event) = (BufWriter::with_capacity(BUFFER_BYTES, &self.file), Event::default());
        for chunk in chunks {
            let mut rows = vec![0; chunk.tables.len()];
            let events = chunk.times.iter().copied().zip(chunk.types.iter().copied());
            for (time, ty) in events.chain(chunk.clock.map(|time| (time, CLOCK))) {
                (event.time, event.ty, self.last) = (time, ty, time);
                event.values.clear();
                if let Some(row) = rows.get_mut(ty as usize) {
                    for column in &chunk.tables[ty as usize].columns {
                        postcard::to_io(&column.get(*row), &mut event.values).map_err(io::Error::other)?;
                    }
                    *row += 1;
                }
                event.write(&mut out)?;
            }
        }
        out.flush()
    }
}

impl Merge {
    pub(super) fn new(runs: impl Iterator<Item = Run>, types: usize) -> io::Result<Self> {
        let mut merge = Merge { heads: Vec::new(), order: BinaryHeap::new(), types };
        for Run { mut file, .. } in runs {
            file.rewind()?;
            let (mut file, mut event) = (BufReader::with_capacity(BUFFER_BYTES, file), Event::default());
            if event.read(&mut file)? {
                merge.order.push(Reverse((event.time, merge.heads.len())));
                merge.heads.push(Some((file, event)));
            }
        }
        Ok(merge)
    }

    pub(super) fn into_run(mut self) -> io::Result<Run> {
        let Run { file, mut last } = Run::new()?;
        let mut out = BufWriter::with_capacity(BUFFER_BYTES, file);
        while self.take(|event| event.write(&mut out).map(|()| last = event.time))? {}
        Ok(Run { file: out.into_inner()?, last })
    }

    pub(super) fn next(&mut self) -> io::Result<Option<Chunk>> {
        let mut chunk = Chunk { tables: vec![Table::default(); self.types], ..Chunk::default() };
        let mut bytes = 0;
        while chunk.times.len() < MAX_CHUNK_EVENTS
            && bytes < MAX_CHUNK_BYTES
            && chunk.clock.is_none()
            && self.take(|event| event.add_to(&mut chunk).map(|()| bytes += event.values.len()))?
        {}
        Ok(Some(chunk).filter(|chunk| !chunk.times.is_empty() || chunk.clock.is_some()))
    }

    /// Hands on the earliest event. False if there is none.
    fn take(&mut self, receive: impl FnOnce(&Event) -> io::Result<()>) -> io::Result<bool> {
        let Some(mut earliest) = self.order.peek_mut() else { return Ok(false) };
        let head = &mut self.heads[earliest.0.1];
        let (file, event) = head.as_mut().expect("only runs with an event left are in the order");
        receive(event)?;
        if event.read(file)? {
            earliest.0.0 = event.time;
        } else {
            *head = None;
            PeekMut::pop(earliest);
        }
        Ok(true)
    }
}

impl Event {
    fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let length = u32::try_from(self.values.len()).map_err(io::Error::other)?;
        let parts: [&[u8]; 4] = [&self.time.to_le_bytes(), &self.ty.to_le_bytes(), &length.to_le_bytes(), &self.values];
        parts.iter().try_for_each(|part| out.write_all(part))
    }

    /// False at the end of the file.
    fn read(&mut self, file: &mut BufReader<File>) -> io::Result<bool> {
        fn bytes<const N: usize>(file: &mut impl Read) -> io::Result<[u8; N]> {
            let mut bytes = [0; N];
            file.read_exact(&mut bytes).map(|()| bytes)
        }
        if file.fill_buf()?.is_empty() {
            return Ok(false);
        }
        (self.time, self.ty) = (Time::from_le_bytes(bytes(file)?), u32::from_le_bytes(bytes(file)?));
        self.values.resize(u32::from_le_bytes(bytes(file)?) as usize, 0);
        file.read_exact(&mut self.values).map(|()| true)
    }

    fn add_to(&self, chunk: &mut Chunk) -> io::Result<()> {
        let Some(Table { columns }) = chunk.tables.get_mut(self.ty as usize) else {
            chunk.clock = Some(self.time);
            return Ok(());
        };
        let (mut rest, mut field) = (&self.values[..], 0);
        while !rest.is_empty() {
            let value;
            (value, rest) = postcard::take_from_bytes(rest).map_err(io::Error::other)?;
            if field == columns.len() {
                columns.push(Column::Nulls(0));
            }
            columns[field].push(value);
            field += 1;
        }
        chunk.times.push(self.time);
        chunk.types.push(self.ty);
        Ok(())
    }
}

/// Large enough that a disk spends its time reading, and not seeking among the runs.
pub(super) const BUFFER_BYTES: usize = 256 << 10;

/// Ends a chunk of large events early.
const MAX_CHUNK_BYTES: usize = 8 << 20;
