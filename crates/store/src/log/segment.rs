use std::fs;
use std::path::{Path, PathBuf};

use throng_model::Time;

use super::{Error, Position, at};
use crate::{Flaw, seal};

/// One file of a log. Its name holds both fields, so the folder's listing is the log's index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Segment {
    pub start: Position,
    /// No block before it has a later time.
    pub after: Time,
}

impl Segment {
    /// Oldest first.
    pub fn all(folder: &Path) -> Result<Vec<Segment>, Error> {
        let parse = |name: &str| {
            let (start, after) = name.strip_suffix(".log")?.split_once('_')?;
            Some(Segment { start: start.parse().ok()?, after: after.parse().ok()? })
        };
        let mut segments = Vec::new();
        for entry in fs::read_dir(folder).map_err(at(folder))? {
            segments.extend(entry.map_err(at(folder))?.file_name().to_str().and_then(parse));
        }
        segments.sort_unstable();
        Ok(segments)
    }

    pub fn path(&self, folder: &Path) -> PathBuf {
        folder.join(format!("{:020}_{}.log", self.start, self.after))
    }
}

pub fn frame(time: Time, block: &[u8]) -> Vec<u8> {
    let payload = [&time.to_le_bytes(), block].concat();
    [&seal::header(&payload)[..], &payload].concat()
}

/// The time and the block of the frame that `bytes` begin with.
pub fn open(bytes: &[u8]) -> Result<(Time, &[u8]), Flaw> {
    let (time, block) = seal::open(bytes)?.split_first_chunk().ok_or(Flaw::Damaged)?;
    Ok((Time::from_le_bytes(*time), block))
}

/// Where the first whole frame begins, after one that is damaged.
pub fn next_whole(bytes: &[u8]) -> Option<usize> {
    (1..bytes.len()).find(|&place| open(&bytes[place..]) != Err(Flaw::Damaged))
}

/// What a frame adds to its block.
pub const FRAME_BYTES: usize = seal::HEADER_BYTES + size_of::<Time>();
