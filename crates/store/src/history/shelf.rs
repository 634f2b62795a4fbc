use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use throng_model::Time;
use throng_model::loose::mentions;
use tracing::{info, warn};

use super::pack::{decode, to_bytes};
use super::{CLOCK, Event, Keep, Pack, Packer, Selection, sort};
use crate::log::{Error, Position, at, replace};
use crate::{Flaw, seal};

/// A folder of packs. Any number of processes may read it while one changes it.
#[derive(Clone, Debug)]
pub struct Shelf {
    folder: PathBuf,
}

/// What a shelf holds. A pack that it does not list does not count.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Index {
    /// Grows with each change.
    pub serial: u64,
    /// If it is filled from a log: how far.
    pub position: Position,
    pub packs: Vec<Pack>,
    /// What could not be read of that log, and when that was found.
    losses: Vec<(String, Time)>,
}

/// A change of a shelf, of which readers see nothing until it is committed. It has the shelf to itself.
pub struct Revision {
    pub index: Index,
    shelf: Shelf,
    /// The files of the index as it is on disk.
    listed: HashSet<PathBuf>,
    _lock: File,
}

impl Shelf {
    pub fn new(folder: &Path) -> Self {
        Shelf { folder: folder.to_owned() }
    }

    pub fn index(&self) -> Result<Index, Error> {
        let path = self.folder.join(INDEX);
        let bytes = match fs::read(&path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound && self.files()?.is_empty() => {
                return Ok(Index::default());
            }
            // The first index comes before the first pack, so a second look settles whether it is lost.
            Err(cause) if cause.kind() == ErrorKind::NotFound => fs::read(&path),
            bytes => bytes,
        };
        let bytes = bytes.map_err(at(&path))?;
        let index = seal::open(&bytes).and_then(|payload| decode(payload).ok_or(Flaw::Damaged));
        index.map_err(|flaw| Error::Unreadable { path, offset: 0, flaw })
    }

    /// Adds the pack's events that the selection covers, in no order. After an error, those of the sound pages are
    /// there. The pack may have been replaced since its index was read.
    pub fn read(&self, pack: &Pack, selection: &Selection, events: &mut Vec<Event>) -> Result<(), Error> {
        pack.read(&self.folder, selection, events)
    }

    /// Waits for whoever else changes it.
    pub fn revise(&self) -> Result<Revision, Error> {
        let lock = self.lock_file()?;
        lock.lock().map_err(at(&self.folder))?;
        self.begin(lock)
    }

    /// None if somebody else changes it.
    pub fn try_revise(&self) -> Result<Option<Revision>, Error> {
        let lock = self.lock_file()?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => Ok(None),
            locked => locked.map_err(|cause| at(&self.folder)(cause.into())).and_then(|()| self.begin(lock)).map(Some),
        }
    }

    fn lock_file(&self) -> Result<File, Error> {
        fs::create_dir_all(&self.folder).and_then(|()| File::create(self.folder.join("lock"))).map_err(at(&self.folder))
    }

    fn begin(&self, lock: File) -> Result<Revision, Error> {
        let index = self.index()?;
        let listed = index.packs.iter().map(|pack| pack.path(&self.folder)).collect();
        let mut revision = Revision { index, shelf: self.clone(), listed, _lock: lock };
        if revision.index.serial == 0 {
            revision.commit()?;
        }
        Ok(revision)
    }

    fn files(&self) -> Result<Vec<PathBuf>, Error> {
        let entries = match fs::read_dir(&self.folder) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.map_err(at(&self.folder))?,
        };
        let paths = entries.flatten().map(|entry| entry.path());
        Ok(paths.filter(|path| path.extension().is_some_and(|ending| ending == "pack")).collect())
    }
}

impl Index {
    pub fn lose(&mut self, what: String, now: Time) {
        self.losses.truncate(MAX_LOSSES - 1);
        self.losses.insert(0, (what, now));
    }

    /// Those whose events would still be kept.
    pub fn losses(&self, keep: &Keep, now: Time) -> impl Iterator<Item = &str> {
        self.losses
            .iter()
            .filter(move |(_, at)| now.saturating_sub(*at) <= keep.longest())
            .map(|(what, _)| what.as_str())
    }
}

impl Revision {
    pub fn add(&mut self, events: impl IntoIterator<Item = Event>) -> Result<(), Error> {
        let mut packer = Packer::default();
        for pile in events.into_iter().filter_map(|event| packer.add(event)) {
            self.index.packs.push(self.write(&pile)?);
        }
        packer.rest().try_for_each(|pile| self.write(&pile).map(|pack| self.index.packs.push(pack)))
    }

    /// Writes one of a [`Packer`]'s piles. The caller lists the pack.
    pub fn write(&self, pile: &[Event]) -> Result<Pack, Error> {
        Pack::write(&self.shelf.folder, pile)
    }

    /// Takes out the packs whose time is up. Unless they were imported, it also keeps them within their size. Says
    /// whether any went.
    pub fn expire(&mut self, keep: &Keep, now: Time) -> bool {
        let (packs, before) = (&mut self.index.packs, self.listed.len());
        packs.retain(|pack| pack.kind == CLOCK || pack.stored >= keep.since(&pack.kind, now));
        // Clock lines go with the last events of their file.
        let imports: HashSet<_> = packs.iter().filter(|pack| pack.kind != CLOCK).map(|pack| pack.import).collect();
        packs.retain(|pack| imports.contains(&pack.import));
        packs.sort_by_key(|pack| std::cmp::Reverse(pack.stored));
        let (mut bytes, alive) = (0, packs.len());
        packs.retain(|pack| {
            bytes += pack.bytes;
            bytes <= keep.max_bytes || pack.import.is_some()
        });
        if packs.len() < alive {
            info!(
                "removed the oldest events in {} before their time, to keep it within its size",
                self.shelf.folder.display()
            );
        }
        packs.len() < before
    }

    /// Makes one pack of several small ones that follow each other, if there are enough. Says whether the index changed.
    ///
    /// A pack expires whole, so none is made to span much of its type's time to live.
    pub fn merge(&mut self, keep: &Keep) -> Result<bool, Error> {
        let mut rows = BTreeMap::<_, Vec<&Pack>>::new();
        let is_small = |pack: &&Pack| pack.import.is_none() && !pack.is_damaged && pack.fullness() < 0.5;
        self.index
            .packs
            .iter()
            .filter(is_small)
            .for_each(|pack| rows.entry((&pack.kind, pack.is_late)).or_default().push(pack));
        let chosen = rows.into_values().find_map(|mut row| {
            row.sort_by_key(|pack| pack.stored);
            let longest = keep.period_of(&row[0].kind) / PACKS_PER_LIFE;
            (0..row.len()).find_map(|first| mergeable(&row[first..], longest))
        });
        let (Some(chosen), mut events) = (chosen, Vec::new()) else { return Ok(false) };
        for pack in &chosen {
            if let Err(error) = self.shelf.read(pack, &Selection::default(), &mut events) {
                if !is_gone(&error) && !matches!(error, Error::Unreadable { .. }) {
                    return Err(error);
                }
                warn!("stored events are lost: {error}");
                self.index.packs.iter_mut().filter(|own| *own == pack).for_each(|own| own.is_damaged = true);
                return Ok(true);
            }
        }
        sort(&mut events);
        let merged = self.write(&events)?;
        self.index.packs.retain(|pack| !chosen.contains(pack));
        self.index.packs.push(merged);
        Ok(true)
    }

    /// Takes out the events about one node. If it `is_thorough`, those too that have a record about it inside.
    /// A damaged pack stays as it is, and the first is told of.
    pub fn erase(&mut self, id: &str, is_thorough: bool) -> Result<Option<Error>, Error> {
        let about = Selection { id: Some(id.to_owned()), ..Selection::default() };
        let goes = |event: &Event| about.covers(event) || is_thorough && event.values.iter().any(|it| mentions(it, id));
        let mut damage = None;
        for pack in std::mem::take(&mut self.index.packs) {
            let mut events = Vec::new();
            let mut read = if is_thorough { Ok(()) } else { self.shelf.read(&pack, &about, &mut events) };
            if read.is_ok() && (is_thorough || !std::mem::take(&mut events).is_empty()) {
                read = self.shelf.read(&pack, &Selection::default(), &mut events);
            }
            if let Err(error) = read {
                events.clear();
                damage = damage.or((!is_gone(&error)).then_some(error));
            }
            if events.extract_if(.., |event| goes(event)).count() == 0 {
                self.index.packs.push(pack);
            } else if !events.is_empty() {
                let mut rest = self.write(&events)?;
                (rest.stored, rest.import) = (pack.stored, pack.import);
                self.index.packs.push(rest);
            }
        }
        Ok(damage)
    }

    /// After an error the shelf is as it was, or as it is meant to be.
    pub fn commit(&mut self) -> Result<(), Error> {
        self.index.serial += 1;
        let listed: HashSet<_> = self.index.packs.iter().map(|pack| pack.path(&self.shelf.folder)).collect();
        self.listed.extend(listed.iter().cloned());
        replace(&self.shelf.folder.join(INDEX), &to_bytes(&self.index))?;
        self.listed = listed;
        self.sweep()
    }

    /// Removes the packs that were replaced, and those of revisions that were never committed.
    fn sweep(&self) -> Result<(), Error> {
        let mut spare = self.shelf.files()?.into_iter().filter(|path| !self.listed.contains(path));
        spare.try_for_each(|path| fs::remove_file(&path).map_err(at(&path)))
    }
}

impl Drop for Revision {
    /// What stays is removed by the next one.
    fn drop(&mut self) {
        let _ = self.sweep();
    }
}

/// The first packs of a row, if they fill one or are many. None of them holds most of the events, so that an event is
/// written again only a few times.
fn mergeable(row: &[&Pack], longest: i64) -> Option<Vec<Pack>> {
    let (mut fullness, since) = (0.0, if row[0].is_late { row[0].stored } else { row[0].first });
    let fits = |pack: &&&Pack| {
        fullness += pack.fullness();
        fullness <= 1.0 && pack.stored.saturating_sub(since) <= longest
    };
    let chosen: Vec<_> = row.iter().take(MOST_MERGED).take_while(fits).collect();
    let (sum, most) =
        chosen.iter().fold((0.0, 0.0_f64), |(sum, most), it| (sum + it.fullness(), most.max(it.fullness())));
    let is_worth_it = sum >= 0.5 || chosen.len() >= FEWEST_MERGED && most <= sum / 3.0;
    is_worth_it.then(|| chosen.into_iter().map(|&pack| pack.clone()).collect())
}

fn is_gone(error: &Error) -> bool {
    matches!(error, Error::Io { cause, .. } if cause.kind() == ErrorKind::NotFound)
}

const INDEX: &str = "index";

/// An expired event stays on the disk for at most this share of its time to live.
const PACKS_PER_LIFE: i64 = 16;

/// The latest are kept. The gateway has logged each.
const MAX_LOSSES: usize = 16;

const FEWEST_MERGED: usize = 12;
const MOST_MERGED: usize = 64;
