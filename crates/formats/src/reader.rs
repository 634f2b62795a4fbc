use std::mem;
use std::sync::Arc;

use throng_model::time::format_period;
use throng_model::{Chunk, Schema};

use crate::batch::{Batch, CLOCK, Context};
use crate::blocks::BLOCK_BYTES;
use crate::decode::{self, Decoder};
use crate::error::Fault;
use crate::reorder::{Late, MAX_HELD_EVENTS, Reorder};
use crate::replay::Replay;
use crate::source::Bytes;
use crate::{Cause, Effect, Error, Options, Progress, Source, Summary};

/// An input's events, in chunks, in order of time. It ends after its first error.
///
/// Each clock line ends a chunk, so one that precedes all events has a chunk of its own.
pub struct Reader {
    name: String,
    context: Context,
    tally: Tally,
    state: State,
}

enum State {
    File(Replay),
    /// A stream is not touched before its first chunk is asked for.
    Unread(Bytes),
    Stream(Box<Stream>),
    Ended,
}

struct Stream {
    decoder: Decoder,
    reorder: Reorder,
    /// How the input ended. It is told once the events before it are out.
    end: Option<Result<(), Fault>>,
}

#[derive(Default)]
struct Tally {
    summary: Summary,
    has_clock: bool,
    unbound: Option<String>,
}

impl Reader {
    /// Reads a file to its end, so all its errors come from here. A stream's errors come from the iterator.
    pub fn open(
        source: Source,
        schemas: &[Arc<Schema>],
        options: Options,
        progress: Arc<Progress>,
    ) -> Result<Reader, Error> {
        Self::open_in_blocks(source, schemas, options, progress, BLOCK_BYTES)
    }

    pub(crate) fn open_in_blocks(
        source: Source,
        schemas: &[Arc<Schema>],
        options: Options,
        progress: Arc<Progress>,
        block_bytes: usize,
    ) -> Result<Reader, Error> {
        let name = source.name();
        let open = || -> Result<Reader, Fault> {
            let context = Context::new(schemas, options, !matches!(source, Source::File(_)))?;
            let bytes = source.open(progress.clone())?;
            decode::check_size(progress.bytes_total().unwrap_or(0))?;
            let mut tally = Tally::default();
            let state = match context.stream {
                true => State::Unread(bytes),
                false => State::File(read_file(bytes, block_bytes, &context, &mut tally)?),
            };
            Ok(Reader { name: name.clone(), context, tally, state })
        };
        open().map_err(|Fault { line, cause }| Error { input: name.clone(), line, cause })
    }

    /// How many events there are in all, which only a file can tell.
    pub fn events(&self) -> Option<u64> {
        (!self.context.stream).then_some(self.tally.summary.used)
    }

    /// Complete from the start for a file. For a stream, it covers what has been read.
    pub fn summary(&self) -> &Summary {
        &self.tally.summary
    }

    fn next_chunk(&mut self) -> Result<Option<Chunk>, Fault> {
        let Reader { context, tally, .. } = self;
        // An early return leaves the reader ended.
        let mut stream = match mem::replace(&mut self.state, State::Ended) {
            State::Ended => return Ok(None),
            State::File(mut replay) => {
                let chunk = replay.next();
                self.state = State::File(replay);
                return Ok(chunk);
            }
            State::Unread(bytes) => Box::new(Stream {
                decoder: Decoder::new(bytes, BLOCK_BYTES, context, &mut tally.summary)?,
                reorder: Reorder::new(context.options.lateness, context.targets.len()),
                end: None,
            }),
            State::Stream(stream) => stream,
        };
        loop {
            if let Some(chunk) = stream.reorder.pop() {
                self.state = State::Stream(stream);
                return Ok(Some(chunk));
            }
            if let Some(end) = stream.end {
                return end.map(|()| None);
            }
            stream.end = match stream.decoder.next(context) {
                Ok(Some(batch)) => stream.take(batch, context, tally).err().map(Err),
                Ok(None) => Some(tally.check_usable()),
                Err(fault) => Some(Err(fault)),
            };
            if stream.end.is_some() {
                stream.reorder.end();
            }
        }
    }
}

impl Iterator for Reader {
    type Item = Result<Chunk, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_chunk().map_err(|Fault { line, cause }| Error { input: self.name.clone(), line, cause }).transpose()
    }
}

fn read_file(bytes: Bytes, block_bytes: usize, context: &Context, tally: &mut Tally) -> Result<Replay, Fault> {
    let mut decoder = Decoder::new(bytes, block_bytes, context, &mut tally.summary)?;
    let (mut blocks, mut events) = (Vec::new(), 0);
    while let Some(mut batch) = decoder.next(context)? {
        tally.add(&mut batch);
        events += batch.events.times.len();
        if events > MAX_FILE_EVENTS {
            return Err(Cause::TooLarge(format!("{} million events", MAX_FILE_EVENTS / 1_000_000)).into());
        } else if !batch.events.times.is_empty() {
            blocks.push(batch.events);
        }
    }
    tally.check_usable()?;
    Ok(Replay::new(blocks))
}

impl Stream {
    fn take(&mut self, mut batch: Batch, context: &Context, tally: &mut Tally) -> Result<(), Fault> {
        tally.add(&mut batch);
        let Chunk { times, types, tables, .. } = batch.events;
        let mut rows = vec![0; tables.len()];
        for (place, ((time, ty), line)) in times.into_iter().zip(&types).zip(batch.event_lines).enumerate() {
            let row = rows.get_mut(*ty as usize).map(|row| tables[*ty as usize].row(mem::replace(row, *row + 1)));
            let Err(Late(behind)) = self.reorder.push(time, *ty, row) else { continue };
            let example = || format!("{} behind", format_period(behind));
            tally.summary.count(Effect::Skipped, "", LATE, line, example);
            let lost = if context.options.strict { &types[place..] } else { &types[place..=place] };
            tally.summary.used -= lost.iter().filter(|&&ty| ty != CLOCK).count() as u64;
            if context.options.strict {
                return Err(Cause::Strict(format!("{LATE}: {}", example())).at(line));
            }
        }
        if self.reorder.is_overfull() {
            let note = format!("at most {MAX_HELD_EVENTS} events wait to be reordered, which cut the lateness short");
            tally.summary.note(note);
        }
        Ok(())
    }
}

impl Tally {
    fn add(&mut self, batch: &mut Batch) {
        self.has_clock |= batch.events.times.len() as u64 > batch.summary.used;
        self.unbound = self.unbound.take().or(batch.unbound.take());
        self.summary.append(mem::take(&mut batch.summary));
    }

    /// An input of nothing but clock lines is usable: rules may have timers.
    fn check_usable(&self) -> Result<(), Fault> {
        if self.summary.used > 0 || self.has_clock && self.summary.is_clean() {
            return Ok(());
        }
        let mut causes: Vec<_> = self.summary.findings.iter().filter(|found| found.effect == Effect::Skipped).collect();
        causes.sort_by_key(|finding| std::cmp::Reverse(finding.count));
        let mut text: String = causes.iter().map(|finding| format!("\n  {finding}")).collect();
        match (&self.unbound, causes.first()) {
            (Some(unbound), _) => text += &format!("\n  {unbound}"),
            (None, None) => text += ", only a header",
            (None, Some(main)) if ["position", "id", "time"].iter().any(|about| main.cause.starts_with(about)) => {
                text += "\n  if the wrong columns were read, name the right ones with --columns";
            }
            _ => {}
        }
        text.extend(self.summary.notes.iter().map(|note| format!("\n  note: {note}")));
        Err(Cause::NoUsableRow(text).into())
    }
}

const LATE: &str = "row is late for a stream; raise --lateness, or pass a file, which is sorted";

/// About 10 GB of reports. It stops a file of very short rows, which the limit on bytes would let through.
const MAX_FILE_EVENTS: usize = 200_000_000;
