//! Takes things out of a log, also while it is written, and leaves each block in its place.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::Path;
use std::time::{Duration, Instant};

use super::segment::{self, FRAME_BYTES, Segment};
use super::writer::replace_with;
use super::{Error, Log, at};

/// `shorten` gives the new bytes of a block, if it is to change. They are padded with zeros.
pub fn rewrite(folder: &Path, shorten: &dyn Fn(&[u8]) -> Option<Vec<u8>>) -> Result<(), Error> {
    for segment in Segment::all(folder)? {
        let (path, deadline) = (segment.path(folder), Instant::now() + PATIENCE);
        loop {
            let rewriting = guard(folder)?;
            rewriting.lock().map_err(at(folder))?;
            let is_written = Segment::all(folder)?.last() == Some(&segment) && !Log::is_free(folder);
            let mut bytes = match fs::read(&path) {
                Err(cause) if cause.kind() == ErrorKind::NotFound => break,
                bytes => bytes.map_err(at(&path))?,
            };
            if !change(&mut bytes, shorten) {
                break;
            } else if !is_written {
                replace_with(&path, &[&bytes])?;
                break;
            } else if Instant::now() > deadline {
                return Err(Error::Idle(folder.to_owned()));
            }
            File::create(folder.join(ROLL)).map_err(at(folder))?;
            drop(rewriting);
            std::thread::sleep(PAUSE);
        }
    }
    Ok(())
}

/// Says whether any block changed.
fn change(bytes: &mut [u8], shorten: &dyn Fn(&[u8]) -> Option<Vec<u8>>) -> bool {
    let (mut offset, mut has_changed) = (0, false);
    loop {
        let Ok((time, block)) = segment::open(&bytes[offset..]) else {
            let Some(skipped) = segment::next_whole(&bytes[offset..]) else { return has_changed };
            offset += skipped;
            continue;
        };
        let length = block.len();
        if let Some(mut block) = shorten(block).filter(|block| block.len() <= length) {
            block.resize(length, 0);
            bytes[offset..][..FRAME_BYTES + length].copy_from_slice(&segment::frame(time, &block));
            has_changed = true;
        }
        offset += FRAME_BYTES + length;
    }
}

/// While it is locked, nobody else opens the log, or removes or replaces a segment.
pub(super) fn guard(folder: &Path) -> Result<File, Error> {
    File::create(folder.join("rewrite.lock")).map_err(at(folder))
}

/// A file of this name asks the writer to begin a new segment.
pub(super) const ROLL: &str = "roll";

/// A gateway that serves writes several times a second.
const PATIENCE: Duration = Duration::from_secs(10);
const PAUSE: Duration = Duration::from_millis(200);
