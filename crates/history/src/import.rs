use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, sync_channel};

use throng_model::time::now;
use throng_model::{Chunk, Root, Schema, StableHasher, Time};
use throng_store::history::{CLOCK, Event, Pack, Packer, Revision, Shapes};
use throng_store::log;

use crate::folder::Part;
use crate::{Error, History};

/// Stores the events of files as history: all of them, or none.
pub struct Import<'a> {
    history: &'a History,
    /// By their places in a chunk.
    schemas: Vec<Arc<Schema>>,
    revision: Arc<Revision>,
    /// When it began, which also orders it among the others.
    at: Time,
    shapes: Shapes,
    packer: Packer,
    /// Oldest first.
    writing: Vec<Receiver<Result<Pack, log::Error>>>,
    packs: Vec<Pack>,
    digest: StableHasher,
    /// The last time, and how many events had it.
    last: Option<(Time, u64)>,
    /// If no event came after it.
    clock: Option<Time>,
    outcome: Imported,
}

#[derive(Debug, Default)]
pub struct Imported {
    pub events: u64,
    pub bytes: u64,
    /// Of types that are not kept.
    pub unkept: u64,
    /// The times of the first event and of the last.
    pub span: Option<(Time, Time)>,
    /// When the first of them expire, if they do.
    pub expires: Option<Time>,
    /// Whether just these events had been imported already, so that nothing was stored.
    pub is_repeat: bool,
}

impl<'a> Import<'a> {
    /// Waits for any other import into this folder.
    pub fn begin(history: &'a History, schemas: Vec<Arc<Schema>>) -> Result<Self, Error> {
        // Damage to another shelf is no reason to refuse it.
        let _ = history.folder.expire();
        let revision = history.folder.shelf(Part::Imports).revise()?;
        Ok(Import {
            history,
            schemas,
            at: revision.index.packs.iter().map(|pack| pack.stored + 1).fold(now(), Time::max),
            revision: Arc::new(revision),
            shapes: Shapes::default(),
            packer: Packer::default(),
            writing: Vec::new(),
            packs: Vec::new(),
            digest: StableHasher::default(),
            last: None,
            clock: None,
            outcome: Imported::default(),
        })
    }

    /// Chunks come in order of time.
    pub fn add(&mut self, chunk: &Chunk) -> Result<(), Error> {
        for (at, kind, row) in chunk.events() {
            let schema = self.schemas[kind].clone();
            if self.history.folder.keep.period_of(&schema.name) == 0 {
                self.outcome.unkept += 1;
                continue;
            }
            (self.outcome.events, self.clock) = (self.outcome.events + 1, None);
            self.outcome.span = Some((self.outcome.span.map_or(at, |(first, _)| first), at));
            self.store(at, &schema, &row)?;
        }
        match chunk.clock {
            Some(at) if self.last.is_none() => self.store(at, &Schema::new(CLOCK, []), &[])?,
            clock => self.clock = clock.or(self.clock),
        }
        Ok(())
    }

    /// `host` is for the messages of those who cannot reach it.
    pub fn commit(mut self, host: &str) -> Result<Imported, Error> {
        self.clock.map_or(Ok(()), |at| self.store(at, &Schema::new(CLOCK, []), &[]))?;
        std::mem::take(&mut self.packer).rest().try_for_each(|pile| self.write(pile))?;
        self.collect(0)?;
        let Import { history, revision, at, mut packs, digest, mut outcome, .. } = self;
        let mut revision = Arc::into_inner(revision).expect("each writer lets go of it before it answers");
        let (import, keep) = (Some(digest.finish()), &history.folder.keep);
        let count = |packs: &[Pack]| packs.iter().filter(|it| it.import == import).map(|it| u64::from(it.events)).sum();
        packs.iter_mut().for_each(|pack| (pack.stored, pack.import) = (at, import));
        let (earlier, now): (u64, u64) = (count(&revision.index.packs), count(&packs));
        outcome.is_repeat = earlier > 0 && earlier == now;
        if outcome.is_repeat || outcome.events == 0 {
            // The first import may have died before it told the other hosts.
            history.declare(Part::Imports, host, Time::MIN)?;
            return Ok(outcome);
        }
        outcome.bytes = packs.iter().map(|pack| pack.bytes).sum();
        outcome.expires = packs.iter().filter_map(|pack| at.checked_add(keep.period_of(&pack.kind))).min();
        // What is left of an earlier import of the same events makes way.
        revision.index.packs.retain(|pack| pack.import != import);
        revision.index.packs.append(&mut packs);
        revision.commit()?;
        history.declare(Part::Imports, host, Time::MIN)?;
        Ok(outcome)
    }

    fn store(&mut self, at: Time, schema: &Schema, row: &[throng_model::Value]) -> Result<(), Error> {
        let sequence = self.last.filter(|(last, _)| *last == at).map_or(0, |(_, count)| count);
        self.last = Some((at, sequence + 1));
        let event = self.shapes.event((at, Root { origin: self.at as u64, sequence }), schema, row);
        self.digest.write_u64(at as u64);
        self.digest.write(schema.name.as_bytes());
        row.iter().for_each(|value| value.hash(&mut self.digest));
        self.packer.add(event).map_or(Ok(()), |pile| self.write(pile))
    }

    /// Packs are compressed while the next are read.
    fn write(&mut self, pile: Vec<Event>) -> Result<(), Error> {
        self.collect(WRITERS - 1)?;
        let (revision, (done, written)) = (self.revision.clone(), sync_channel(1));
        std::thread::spawn(move || {
            let pack = revision.write(&pile);
            drop(revision);
            done.send(pack)
        });
        self.writing.push(written);
        Ok(())
    }

    fn collect(&mut self, left: usize) -> Result<(), Error> {
        for written in self.writing.drain(..self.writing.len().saturating_sub(left)) {
            self.packs.push(written.recv().expect("a writer answers")?);
        }
        Ok(())
    }
}

/// Each has a pack in memory.
const WRITERS: usize = 3;
