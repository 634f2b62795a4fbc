//! The events that wait for a destination, on disk.
//!
//! It is a log of batches whose time is the count of events, and a bookmark with the count of those dealt with.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use throng_model::{Order, Time};
use tracing::{error, warn};

use super::{Batch, Shared};
use crate::log::{Error, Log, Position, Reader, Retention};
use crate::{Bookmark, Flaw};

pub struct Spool {
    pub(super) filler: Filler,
    pub(super) drain: Drain,
    /// How many events it was ever given, and how many of them have been dealt with.
    pub(super) counts: [u64; 2],
    /// Of the last of them.
    pub(super) last: Option<Order>,
}

pub(super) struct Filler {
    log: Log,
    folder: PathBuf,
}

pub(super) struct Drain {
    reader: Reader,
    position: Position,
    bookmark: Bookmark,
}

impl Spool {
    /// Makes it if need be. Its files are cut so that they can go in steps well below `max_bytes`.
    pub fn open(folder: &Path, max_bytes: u64) -> Result<Self, Error> {
        let log = Log::open(folder, Retention { age: Time::MAX / 2, bytes: max_bytes })?;
        let (mut reader, bookmark, taken) = (log.reader(), Bookmark(folder.join("done")), log.reached() as u64);
        let mut batch_with = |count: u64| {
            let mut position = reader.seek(count as Time)?;
            Ok(reader.read(&mut position).ok().flatten().and_then(|block| postcard::from_bytes::<Batch>(&block).ok()))
        };
        let done = match bookmark.read::<u64>() {
            Err(damage @ Error::Unreadable { flaw: Flaw::Damaged, .. }) => {
                warn!("all that is in the spool is sent again: {damage}");
                batch_with(0)?.map_or(0, |oldest| oldest.first)
            }
            done => done?.unwrap_or(0).min(taken),
        };
        let last = batch_with(taken)?.map(|batch| batch.order);
        let drain = Drain { position: reader.seek(done as Time + 1)?, reader, bookmark };
        Ok(Spool { filler: Filler { log, folder: folder.to_owned() }, drain, counts: [taken, done], last })
    }

    /// For events that do not follow on from those in it.
    pub fn begun_afresh(self) -> Self {
        Spool { last: None, ..self }
    }
}

impl Filler {
    /// Moves batches from memory to disk, and removes what has been dealt with, until the sink is closed.
    pub fn work(mut self, shared: &Shared) {
        let mut held: Option<Batch> = None;
        loop {
            let mut state = shared.wait(Some(RETRY), |state| state.closed || held.is_none() && !state.queue.is_empty());
            if state.closed {
                return;
            }
            held = held.or_else(|| state.pop());
            let (marked, is_drained, max_bytes) = (state.marked, state.marked == state.saved, state.max_spool);
            drop(state);
            let trimmed = self.log.trim(Time::MAX, marked as Time + 1).map_err(|error| error.to_string());
            let outcome = match &held {
                // The last files of a log stay, and must not keep an empty spool full.
                Some(_) if self.log.bytes() >= max_bytes && !is_drained => Err("it has reached `max_spool`".to_owned()),
                Some(batch) => self.append(batch).map_err(|error| error.to_string()),
                None => Ok(()),
            };
            let saved = held.take_if(|_| outcome.is_ok()).map(|batch| batch.end());
            shared.update(|state| {
                (state.saved, state.tally.spool_bytes) = (saved.unwrap_or(state.saved), self.log.bytes());
                state.spool_fault = outcome.and(trimmed).err().map(|why| format!("its spool takes no more: {why}"));
            });
        }
    }

    fn append(&mut self, batch: &Batch) -> Result<(), Error> {
        let unfit = |cause| Error::Io { path: self.folder.clone(), cause: io::Error::other(cause) };
        self.log.append(batch.end() as Time, &postcard::to_stdvec(batch).map_err(unfit)?)
    }
}

impl Drain {
    /// The events from the count `done` on, as far as they make one batch, and none past `saved`. What is damaged is
    /// skipped, so that the batch begins later.
    pub fn next(&mut self, done: u64, saved: u64) -> Result<Option<Batch>, Error> {
        let mut joined: Option<Batch> = None;
        while joined.as_ref().is_none_or(|batch| batch.end() < saved && !batch.is_full()) {
            let before = self.position;
            let mut batch: Batch = match self.reader.read(&mut self.position) {
                Ok(Some(block)) if let Ok(batch) = postcard::from_bytes(&block) => batch,
                Ok(Some(_)) => continue,
                Ok(None) => break,
                Err(Error::Io { .. }) if joined.is_some() => break,
                Err(error @ Error::Io { .. }) => return Err(error),
                Err(damage) => {
                    error!("events are missing from a spool: {damage}");
                    continue;
                }
            };
            match &mut joined {
                Some(joined) if joined.schema == batch.schema && joined.end() == batch.first => {
                    joined.events.append(&mut batch.events);
                    joined.bytes += batch.bytes;
                }
                Some(_) => {
                    self.position = before;
                    break;
                }
                None if batch.end() <= done => {}
                None => {
                    batch.events.drain(..done.saturating_sub(batch.first) as usize);
                    joined = Some(Batch { first: batch.first.max(done), ..batch });
                }
            }
        }
        Ok(joined)
    }

    pub fn mark(&self, done: u64) -> Result<(), Error> {
        self.bookmark.write(&done)
    }
}

/// Of a spool that is full, or of a disk that failed.
const RETRY: Duration = Duration::from_millis(250);
