//! A gateway's log: blocks of bytes in append-only segments, each block with the latest time that the log has reached.
//!
//! A folder holds `id`, the segments, and under `kept/` named files that no retention removes. Every call blocks.

mod reader;
mod rewrite;
mod segment;
mod writer;

use std::io;
use std::path::{Path, PathBuf};

pub use reader::Reader;
pub use rewrite::rewrite;
pub(crate) use writer::replace;
pub use writer::{Log, Marks, Retention};

use crate::Flaw;

/// Counts the bytes since the log began.
pub type Position = u64;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("{}, from byte {offset}: {flaw}", path.display())]
    Unreadable { path: PathBuf, offset: u64, flaw: Flaw },
    #[error("{}: {bytes} bytes are missing from the log", folder.display())]
    Missing { folder: PathBuf, bytes: u64 },
    #[error("{} is in use by another gateway", .0.display())]
    Locked(PathBuf),
    #[error("the gateway that has {} open writes nothing at present; try again once it serves, or stop it", .0.display())]
    Idle(PathBuf),
}

pub(crate) fn at(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::Io { path: path.to_owned(), cause }
}

#[cfg(test)]
mod tests;
