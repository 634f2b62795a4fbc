use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use throng_model::Time;
use throng_model::time::now;
use throng_slicing::wire::Holdings;
use throng_store::Bookmark;
use throng_store::history::{CLOCK, Event, Index, Keep, Pack, Selection, Shapes, Shelf};
use throng_store::log::{self, Error, Reader};

use crate::lock;
use crate::tail::Tail;

/// The stored events in one data folder.
#[derive(Clone)]
pub struct Folder {
    data: PathBuf,
    pub(crate) keep: Arc<Keep>,
    pub(crate) codec: Codec,
    /// By log.
    tails: Arc<Mutex<HashMap<u64, Arc<Mutex<Tail>>>>>,
}

/// What it must know of the blocks in a gateway's log.
#[derive(Clone, Copy)]
pub struct Codec {
    /// With a `LateEvent` for each that came late. None if the block cannot be decoded.
    pub events: fn(&[u8], &mut Shapes) -> Option<Vec<Event>>,
    /// The block without the events about a node, if it has any.
    pub without: fn(&[u8], &str) -> Option<Vec<u8>>,
}

/// What is stored of one type.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stock {
    pub kind: String,
    /// Whether rules made these events.
    pub is_derived: bool,
    pub first: Time,
    pub last: Time,
    /// One that is stored twice counts twice.
    pub events: u64,
    /// Of its packs. The last few seconds are only in the logs.
    pub bytes: u64,
}

/// What fills a shelf.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Part {
    Log(u64),
    Imports,
    Derived,
}

impl Folder {
    pub fn new(data: &Path, keep: Keep, codec: Codec) -> Self {
        Folder { data: data.to_owned(), keep: Arc::new(keep), codec, tails: Arc::default() }
    }

    /// Gives it a name if it has none.
    pub fn holdings(&self) -> Result<Holdings, Error> {
        let history = self.data.join(HISTORY);
        let naming = fs::create_dir_all(&history).and_then(|()| File::create(history.join("id.lock")));
        let _naming = naming.and_then(|file| file.lock().map(|()| file)).map_err(|cause| io(&history, cause))?;
        if self.id()? == 0 {
            self.name().write(&rand::random_range(1..=u64::MAX))?;
        }
        let logs = self.parts(&mut Vec::new())?.into_keys().filter_map(Part::log).collect();
        Ok(Holdings { folder: self.id()?, logs })
    }

    /// 0 if it has no name.
    pub(crate) fn id(&self) -> Result<u64, Error> {
        Ok(self.name().read()?.unwrap_or(0))
    }

    pub(crate) fn shelf(&self, part: Part) -> Shelf {
        Shelf::new(&self.data.join(HISTORY).join(match part {
            Part::Log(log) => format!("{log:016x}"),
            Part::Imports => "imports".to_owned(),
            Part::Derived => "derived".to_owned(),
        }))
    }

    /// Each with the folder of its log, if that is still there. A log that cannot be told by its id is `damage`.
    pub(crate) fn parts(&self, damage: &mut Vec<String>) -> Result<BTreeMap<Part, Option<PathBuf>>, Error> {
        let part = |path: &PathBuf| match path.file_name()?.to_str()? {
            "imports" => Some(Part::Imports),
            "derived" => Some(Part::Derived),
            name => u64::from_str_radix(name, 16).ok().map(Part::Log),
        };
        let mut parts: BTreeMap<_, _> =
            folders(&self.data.join(HISTORY))?.iter().filter_map(part).map(|part| (part, None)).collect();
        for path in folders(&self.data.join(LOGS))? {
            let mut reader = Reader::new(&path);
            match reader.id() {
                Ok(log) => drop(parts.insert(Part::Log(log), Some(path))),
                Err(_) if !path.join("id").exists() && matches!(reader.read(&mut 0), Ok(None)) => {}
                Err(error) => damage.push(error.to_string()),
            }
        }
        Ok(parts)
    }

    pub(crate) fn tail(&self, log: u64) -> Arc<Mutex<Tail>> {
        lock(&self.tails).entry(log).or_default().clone()
    }

    /// One that cannot be read is `damage`, and counts as empty.
    pub(crate) fn index(&self, part: Part, damage: &mut Vec<String>) -> Index {
        self.shelf(part).index().inspect_err(|error| damage.push(error.to_string())).unwrap_or_default()
    }

    /// The clock lines of those imports of which some event is selected. Others would start or end a run that they have
    /// no part in.
    pub(crate) fn clocks(&self, index: &Index, selection: &Selection) -> Vec<Pack> {
        let has_some = |pack: &Pack| {
            let (is_bounded, mut events) = (selection.id.is_some() || !selection.regions.is_empty(), Vec::new());
            !is_bounded && [pack.first, pack.last].iter().any(|at| selection.times.contains(at))
                || self.shelf(Part::Imports).read(pack, selection, &mut events).is_err()
                || !events.is_empty()
        };
        let packs = index.packs.iter().filter(|pack| selection.overlaps(pack.first, pack.last));
        let is_wanted =
            |pack: &&Pack| selection.kinds.contains(&pack.kind) && pack.stored >= self.keep.since(&pack.kind, now());
        let counts =
            |clock: &&Pack| packs.clone().filter(|it| it.import == clock.import).filter(is_wanted).any(has_some);
        packs.clone().filter(|pack| selection.clocks && pack.kind == CLOCK).filter(counts).cloned().collect()
    }

    /// With what could not be read.
    pub(crate) fn stock(&self) -> Result<(Vec<Stock>, Vec<String>), Error> {
        let (mut stock, mut damage, now) = (Vec::new(), Vec::new(), now());
        for (part, path) in self.parts(&mut damage)? {
            let (index, is_derived) = (self.index(part, &mut damage), part == Part::Derived);
            let mut add = |kind: &str, [first, last, stored]: [Time; 3], events, bytes| {
                if kind != CLOCK && stored >= self.keep.since(kind, now) {
                    Stock { kind: kind.to_owned(), is_derived, first, last, events, bytes }.add_to(&mut stock);
                }
            };
            index.packs.iter().for_each(|it| add(&it.kind, [it.first, it.last, it.stored], it.events.into(), it.bytes));
            if let Some((log, path)) = part.log().zip(path) {
                let tail = self.tail(log);
                let mut tail = lock(&tail);
                tail.catch_up(&path, &index, self.codec)?;
                tail.events.iter().for_each(|event| add(event.kind(), [event.at, event.at, event.due()], 1, 0));
            }
        }
        Ok((stock, damage))
    }

    /// Takes the events about a node out of the logs, and then out of the shelves, which are filled from those. A
    /// failure spares none of the others.
    pub(crate) fn forget(&self, id: &str) -> Result<(), Error> {
        let rewrite = |path: PathBuf| log::rewrite(&path, &|block| (self.codec.without)(block, id));
        let logs = Vec::from_iter(folders(&self.data.join(LOGS))?.into_iter().map(rewrite));
        Result::<(), _>::from_iter(logs).and(self.for_each_part(|part| {
            let mut revision = self.shelf(part).revise()?;
            let damage = revision.erase(id, part == Part::Derived)?;
            revision.commit()?;
            damage.map_or(Ok(()), Err)
        }))
    }

    /// Removes what has expired, but from a shelf that somebody else is changing.
    pub(crate) fn expire(&self) -> Result<(), Error> {
        self.for_each_part(|part| {
            let Some(mut revision) = self.shelf(part).try_revise()? else { return Ok(()) };
            if revision.expire(&self.keep, now()) { revision.commit() } else { Ok(()) }
        })
    }

    /// It goes on after an error, and gives the first.
    fn for_each_part(&self, change: impl Fn(Part) -> Result<(), Error>) -> Result<(), Error> {
        Vec::from_iter(self.parts(&mut Vec::new())?.into_keys().map(change)).into_iter().collect()
    }

    /// Whether a backup has asked that no shelf change by itself, by writing something to a file.
    pub(crate) fn is_held(&self) -> bool {
        let is_recent =
            |file: &fs::Metadata| file.modified().is_ok_and(|at| at.elapsed().unwrap_or_default() < LONGEST_HOLD);
        fs::metadata(self.data.join(HOLD)).is_ok_and(|file| file.len() > 0 && is_recent(&file))
    }

    fn name(&self) -> Bookmark {
        Bookmark(self.data.join(HISTORY).join("id"))
    }
}

impl Stock {
    pub(crate) fn add_to(self, all: &mut Vec<Stock>) {
        match all.iter_mut().find(|own| own.kind == self.kind && own.is_derived == self.is_derived) {
            None => all.push(self),
            Some(own) => {
                (own.first, own.last) = (own.first.min(self.first), own.last.max(self.last));
                (own.events, own.bytes) = (own.events + self.events, own.bytes + self.bytes);
            }
        }
    }
}

impl Part {
    pub fn log(self) -> Option<u64> {
        if let Part::Log(log) = self { Some(log) } else { None }
    }
}

fn folders(parent: &Path) -> Result<Vec<PathBuf>, Error> {
    match fs::read_dir(parent) {
        Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(Vec::new()),
        Err(cause) => Err(io(parent, cause)),
        Ok(entries) => Ok(entries.flatten().map(|entry| entry.path()).filter(|path| path.is_dir()).collect()),
    }
}

fn io(path: &Path, cause: std::io::Error) -> Error {
    Error::Io { path: path.to_owned(), cause }
}

/// Within the data folder.
pub const LOGS: &str = "logs";
const HISTORY: &str = "history";
const HOLD: &str = "hold";

/// A backup that was killed has left its file behind.
const LONGEST_HOLD: Duration = Duration::from_secs(3_600);
