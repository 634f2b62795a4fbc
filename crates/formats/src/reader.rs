use std::sync::Arc;
use std::{io, mem, slice};

use throng_model::time::format_period;
use throng_model::{Chunk, Schema};

use crate::batch::{Batch, CLOCK, Context, Limits};
use crate::error::{Fault, escaped};
use crate::files::Files;
use crate::input::Input;
use crate::reorder::{Late, MAX_HELD_EVENTS, Reorder};
use crate::sort::Sorted;
use crate::source::Opened;
use crate::tally::Tally;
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
    Files(Sorted),
    /// A stream is not touched before its first chunk is asked for.
    Unread(Opened),
    Stream(Box<Stream>),
    Ended,
}

struct Stream {
    input: Input,
    reorder: Reorder,
    /// How the input ended. It is told once the events before it are out.
    end: Option<Result<(), Fault>>,
}

impl Reader {
    /// Reads files to their end, so the errors in them come from here. A stream's errors come from the iterator.
    pub fn open(
        source: Source,
        schemas: &[Arc<Schema>],
        options: Options,
        progress: Arc<Progress>,
    ) -> Result<Reader, Error> {
        Self::open_within(source, schemas, options, progress, Limits::default())
    }

    pub(crate) fn open_within(
        source: Source,
        schemas: &[Arc<Schema>],
        options: Options,
        progress: Arc<Progress>,
        limits: Limits,
    ) -> Result<Reader, Error> {
        let (name, paths, stream) = match source {
            Source::File(path) => (Files::name(slice::from_ref(&path)), vec![path], None),
            Source::Files(paths) => (Files::name(&paths), paths, None),
            Source::Stdin => {
                let opened = Opened::stream(Box::new(io::stdin()), "stdin", progress.clone());
                ("standard input".to_owned(), Vec::new(), Some(opened))
            }
            Source::Stream { name, bytes } => {
                (escaped(&name), Vec::new(), Some(Opened::stream(bytes, &name, progress.clone())))
            }
        };
        let context = Context::new(schemas, options, stream.is_some(), limits);
        let context = context.map_err(|cause| Fault::from(cause).of(&name, None))?;
        let (state, tally) = match stream {
            Some(opened) => (State::Unread(opened), Tally::default()),
            None => {
                Files::new(&paths, &context).read(&progress).map(|(sorted, tally)| (State::Files(sorted), tally))?
            }
        };
        Ok(Reader { name, context, tally, state })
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
            State::Files(mut sorted) => {
                let chunk = sorted.next()?;
                self.state = State::Files(sorted);
                return Ok(chunk);
            }
            State::Unread(opened) => Box::new(Stream {
                input: Input::open(opened, context, &mut tally.summary)?,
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
            stream.end = match stream.input.next(context, &mut || None) {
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
        self.next_chunk().map_err(|fault| fault.of(&self.name, self.tally.summary.place)).transpose()
    }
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

const LATE: &str = "row is late for a stream; raise --lateness, or pass a file, which is sorted";
