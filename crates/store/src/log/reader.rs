use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use throng_model::Time;

use super::segment::{self, FRAME_BYTES, Segment};
use super::{Error, Position, at};
use crate::{Flaw, seal};

/// Reads a log, also while it is written.
pub struct Reader {
    folder: PathBuf,
    open: Option<(Segment, File)>,
}

impl Reader {
    pub fn new(folder: &Path) -> Self {
        Reader { folder: folder.to_owned(), open: None }
    }

    /// Of the same log.
    pub fn another(&self) -> Self {
        Reader::new(&self.folder)
    }

    /// The id of the log, which tells it from an earlier one in the same place.
    pub fn id(&self) -> Result<u64, Error> {
        let path = self.folder.join("id");
        let bytes = std::fs::read(&path).map_err(at(&path))?;
        let id = seal::open(&bytes).and_then(|id| id.try_into().map_err(|_| Flaw::Damaged));
        id.map(u64::from_le_bytes).map_err(|flaw| Error::Unreadable { path, offset: 0, flaw })
    }

    /// Where the oldest block is that it still has.
    pub fn start(&self) -> Result<Position, Error> {
        Ok(Segment::all(&self.folder)?.first().map_or(0, |segment| segment.start))
    }

    /// No block before the position that this gives has reached `time`.
    pub fn seek(&mut self, time: Time) -> Result<Position, Error> {
        let segments = Segment::all(&self.folder)?;
        let Some(segment) = segments.iter().rfind(|segment| segment.after < time).or(segments.first()) else {
            return Ok(0);
        };
        let (path, mut offset) = (segment.path(&self.folder), 0);
        let bytes = std::fs::read(&path).map_err(at(&path))?;
        while let Ok((reached, block)) = segment::open(&bytes[offset..])
            && reached < time
        {
            offset += FRAME_BYTES + block.len();
        }
        Ok(segment.start + offset as u64)
    }

    /// The block at `position`, which moves past it, or past the damage that an error tells of. None at the end, where
    /// a block may be half written.
    pub fn read(&mut self, position: &mut Position) -> Result<Option<Vec<u8>>, Error> {
        let Some((segment, length)) = self.find(position)? else { return Ok(None) };
        let (path, offset) = (segment.path(&self.folder), *position - segment.start);
        let Some((_, file)) = &self.open else { return Ok(None) };
        let take = |most: u64| {
            let mut bytes = vec![0; most.min(length - offset) as usize];
            file.read_exact_at(&mut bytes, offset).map(|()| bytes).map_err(at(&path))
        };
        let frame = take(seal::length(&take(seal::HEADER_BYTES as u64)?).unwrap_or(0))?;
        let flaw = match segment::open(&frame) {
            Ok((_, block)) => {
                *position += frame.len() as u64;
                return Ok(Some(block.to_vec()));
            }
            Err(flaw) => flaw,
        };
        match segment::next_whole(&take(u64::MAX)?) {
            Some(skipped) => *position += skipped as u64,
            None if flaw == Flaw::Damaged && Segment::all(&self.folder)?.last() == Some(&segment) => return Ok(None),
            None => *position = segment.start + length,
        }
        Err(Error::Unreadable { path, offset, flaw })
    }

    /// Opens the segment that holds a position, and gives its length.
    fn find(&mut self, position: &mut Position) -> Result<Option<(Segment, u64)>, Error> {
        if let Some(found) = self.holding(*position)? {
            return Ok(Some(found));
        }
        let segments = Segment::all(&self.folder)?;
        let later = segments.partition_point(|segment| segment.start <= *position);
        if let Some(&segment) = segments[..later].last() {
            let path = segment.path(&self.folder);
            self.open = match File::open(&path) {
                Err(cause) if cause.kind() == io::ErrorKind::NotFound => None,
                file => Some((segment, file.map_err(at(&path))?)),
            };
        }
        match (self.holding(*position)?, segments.get(later)) {
            (None, Some(next)) => {
                let bytes = next.start - std::mem::replace(position, next.start);
                Err(Error::Missing { folder: self.folder.clone(), bytes })
            }
            (found, _) => Ok(found),
        }
    }

    fn holding(&self, position: Position) -> Result<Option<(Segment, u64)>, Error> {
        let Some((segment, file)) = &self.open else { return Ok(None) };
        let length = file.metadata().map_err(at(&self.folder))?.len();
        Ok((segment.start..segment.start + length).contains(&position).then_some((*segment, length)))
    }
}
