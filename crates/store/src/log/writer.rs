use std::collections::VecDeque;
use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use throng_model::Time;
use tracing::{info, warn};

use super::rewrite::{ROLL, guard};
use super::segment::{self, FRAME_BYTES, Segment};
use super::{Error, Position, Reader, at};
use crate::{Flaw, seal};

/// The one writer of a log.
pub struct Log {
    pub id: u64,
    folder: PathBuf,
    retention: Retention,
    /// Oldest first, without `current`.
    sealed: VecDeque<Segment>,
    current: Segment,
    file: File,
    end: Position,
    /// The latest time of any block.
    reached: Time,
    pub marks: Arc<Marks>,
    _lock: File,
}

/// What the writer shares with a thread that copies the log.
#[derive(Debug)]
pub struct Marks {
    /// All before this is on disk for good.
    pub end: AtomicU64,
    /// Nothing from here on is removed for its age.
    pub copied: AtomicU64,
}

#[derive(Clone, Copy, Debug)]
pub struct Retention {
    /// In milliseconds.
    pub age: i64,
    pub bytes: u64,
}

impl Log {
    /// Makes it if need be. A torn end is moved to a file of its own.
    pub fn open(folder: &Path, retention: Retention) -> Result<Self, Error> {
        fs::create_dir_all(folder.join(KEPT)).map_err(at(folder))?;
        let rewriting = guard(folder)?;
        rewriting.lock().map_err(at(folder))?;
        let lock = File::create(folder.join("lock")).map_err(at(folder))?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => return Err(Error::Locked(folder.to_owned())),
            locked => locked.map_err(|cause| at(folder)(cause.into()))?,
        }
        if !folder.join("id").exists() {
            replace(&folder.join("id"), &rand::random_range(1..=u64::MAX).to_le_bytes())?;
            folder.ancestors().skip(1).take(2).filter(|parent| parent.is_dir()).try_for_each(sync_folder)?;
        }
        let (id, mut sealed) = (Reader::new(folder).id()?, VecDeque::from(Segment::all(folder)?));
        let current = sealed.pop_back().unwrap_or(Segment { start: 0, after: 0 });
        let (path, file) = (current.path(folder), create(folder, current)?);
        let bytes = fs::read(&path).map_err(at(&path))?;
        let (whole, reached) = recover(&path, &bytes, current.after)?;
        if whole < bytes.len() {
            let aside = path.with_extension("torn");
            let kept =
                fs::write(&aside, &bytes[whole..]).map_or("dropped".into(), |()| format!("in {}", aside.display()));
            warn!("{} ends in a torn write; its last {} bytes are {kept}", path.display(), bytes.len() - whole);
        }
        // A block that a killed process wrote may never have been synced, and will now be relied on.
        file.set_len(whole as u64).and_then(|()| file.sync_all()).map_err(at(&path))?;
        let (folder, end) = (folder.to_owned(), current.start + whole as u64);
        let marks = Arc::new(Marks { end: end.into(), copied: Position::MAX.into() });
        Ok(Log { id, folder, retention, sealed, current, file, end, reached, marks, _lock: lock })
    }

    /// Whether there is a log that no gateway has open.
    pub fn is_free(folder: &Path) -> bool {
        folder.join("id").exists() && File::open(folder.join("lock")).ok().is_none_or(|lock| lock.try_lock().is_ok())
    }

    pub fn reader(&self) -> Reader {
        Reader::new(&self.folder)
    }

    pub fn end(&self) -> Position {
        self.end
    }

    /// The latest time of any block.
    pub fn reached(&self) -> Time {
        self.reached
    }

    pub fn bytes(&self) -> u64 {
        self.end - self.sealed.front().unwrap_or(&self.current).start
    }

    /// Returns once the block is on disk. After an error it is not in the log. Nothing in it is later than `time`.
    pub fn append(&mut self, time: Time, block: &[u8]) -> Result<(), Error> {
        let (length, Retention { age, bytes }) = (self.end - self.current.start, self.retention);
        let is_old = self.reached.saturating_sub(self.current.after) > (age / SEGMENTS as i64).min(MAX_SEGMENT_AGE);
        let is_asked = || fs::remove_file(self.folder.join(ROLL)).is_ok();
        if length > 0 && (is_old || length > (bytes / SEGMENTS).min(MAX_SEGMENT_BYTES) || is_asked()) {
            let next = Segment { start: self.end, after: self.reached };
            self.file = create(&self.folder, next)?;
            self.sealed.push_back(std::mem::replace(&mut self.current, next));
        }
        let (offset, reached) = (self.end - self.current.start, self.reached.max(time));
        let frame = segment::frame(reached, block);
        if let Err(cause) = self.file.write_all_at(&frame, offset).and_then(|()| self.file.sync_data()) {
            // If this fails too, the next block is written over it, or the next start cuts it off.
            let _ = self.file.set_len(offset);
            return Err(at(&self.current.path(&self.folder))(cause));
        }
        (self.end, self.reached) = (self.end + frame.len() as u64, reached);
        self.marks.end.store(self.end, SeqCst);
        Ok(())
    }

    /// Removes the segments that are too old or too many, but none with a time from `needed` on.
    pub fn trim(&mut self, now: Time, needed: Time) -> Result<(), Error> {
        // The last two stay, as the last may be empty.
        while let Some(&Segment { after, start }) = self.sealed.get(1).filter(|next| next.after < needed) {
            let is_old = after < now.saturating_sub(self.retention.age) && start <= self.marks.copied.load(SeqCst);
            if !is_old && self.bytes() <= self.retention.bytes {
                break;
            }
            let (rewriting, path) = (guard(&self.folder)?, self.sealed[0].path(&self.folder));
            if rewriting.try_lock().is_err() {
                break;
            }
            remove(&path)?;
            if !is_old {
                info!("removed {} before its time, to keep the log within its size", path.display());
            }
            self.sealed.pop_front();
        }
        Ok(())
    }

    /// Stores a file by a plain name, or with None removes it.
    pub fn keep(&self, name: &str, content: Option<&[u8]>) -> Result<(), Error> {
        let path = self.folder.join(KEPT).join(name);
        content.map_or_else(|| remove(&path), |content| replace(&path, content))
    }

    /// The content of each kept file.
    pub fn kept(&self) -> Result<Vec<Result<Vec<u8>, Error>>, Error> {
        let folder = self.folder.join(KEPT);
        let paths = fs::read_dir(&folder).and_then(|all| all.map(|entry| Ok(entry?.path())).collect());
        let paths: Vec<PathBuf> = paths.map_err(at(&folder))?;
        let read = |path: PathBuf| {
            let bytes = fs::read(&path).map_err(at(&path))?;
            seal::open(&bytes).map(<[u8]>::to_vec).map_err(|flaw| Error::Unreadable { path, offset: 0, flaw })
        };
        Ok(paths.into_iter().filter(|path| path.extension().is_none()).map(read).collect())
    }
}

/// The end of the last whole block, and its time.
fn recover(path: &Path, bytes: &[u8], mut reached: Time) -> Result<(usize, Time), Error> {
    let mut offset = 0;
    loop {
        match (segment::open(&bytes[offset..]), offset) {
            (Ok((time, block)), _) => (offset, reached) = (offset + FRAME_BYTES + block.len(), time),
            (Err(Flaw::Damaged), _) => match segment::next_whole(&bytes[offset..]) {
                Some(skipped) => offset += skipped,
                None => return Ok((offset, reached)),
            },
            (Err(flaw), offset) => return Err(Error::Unreadable { path: path.into(), offset: offset as u64, flaw }),
        }
    }
}

fn create(folder: &Path, segment: Segment) -> Result<File, Error> {
    let path = segment.path(folder);
    let file = OpenOptions::new().create(true).truncate(false).write(true).open(&path).map_err(at(&path))?;
    sync_folder(folder).map(|()| file)
}

/// All of it or nothing.
pub fn replace(path: &Path, content: &[u8]) -> Result<(), Error> {
    replace_with(path, &[&seal::header(content), content])
}

pub(super) fn replace_with(path: &Path, parts: &[&[u8]]) -> Result<(), Error> {
    let draft = path.with_extension("draft");
    let written = File::create(&draft).and_then(|mut file| {
        parts.iter().try_for_each(|part| file.write_all(part))?;
        file.sync_all()?;
        fs::rename(&draft, path)
    });
    written.inspect_err(|_| drop(fs::remove_file(&draft))).map_err(at(path))?;
    path.parent().map_or(Ok(()), sync_folder)
}

fn remove(path: &Path) -> Result<(), Error> {
    match fs::remove_file(path) {
        Err(cause) if cause.kind() != io::ErrorKind::NotFound => Err(at(path)(cause)),
        _ => Ok(()),
    }
}

fn sync_folder(folder: &Path) -> Result<(), Error> {
    File::open(folder).and_then(|folder| folder.sync_all()).map_err(at(folder))
}

const KEPT: &str = "kept";

/// Retention removes whole segments, so a full log has at least this many.
const SEGMENTS: u64 = 16;

/// A seek reads one segment whole.
const MAX_SEGMENT_BYTES: u64 = 16 << 20;
const MAX_SEGMENT_AGE: i64 = 3_600_000;
